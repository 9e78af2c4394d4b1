"""From a PyTorch model to an export that is shown to give the same answers."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import onnx
from onnx import compose
from tokenizers import Tokenizer
from torch import nn

from grod.data import Examples, Input
from grod.data.joining import digests
from grod.detector.detector import Detector, Sample
from grod.detector.scorers import GraphScorer, HeadScorer
from grod.detector.votes import VoteScorer
from grod.embeddings import DENSE_VIEWS, Embeddings
from grod.encoders import Encoder
from grod.encoders.embedder import TorchEmbedder
from grod.encoders.text import TextEncoder
from grod.errors import InputError, option
from grod.export.bank import quantise_bank
from grod.export.int8 import Change, compare, own_calibration_rows, refit, spare_views
from grod.export.parity import check_batching, check_parity
from grod.export.probes import parity_probes, range_probes
from grod.export.quantise import quantise
from grod.export.tracing import trace_encoder, trace_scoring
from grod.model import Model, Outputs
from grod.model.calibrating import sample_of, usable_rows
from grod.model.onnx.decision import set_decision
from grod.model.onnx.embedder import OnnxEmbedder
from grod.model.onnx.engine import Engine
from grod.model.onnx.feeds import Feeder, ImageFeeder, TextFeeder
from grod.model.onnx.nodes import keep_outputs
from grod.model.summary import announce_promise

log = logging.getLogger(__name__)


def check_exportable(model: Model) -> TorchEmbedder:
    embedder, scorer = model.embedder, model.detector.scorer
    if not isinstance(embedder, TorchEmbedder):
        raise InputError("This is an export already. Export the model that it was made from.")
    if embedder.gradient_score is not None:
        raise InputError(
            f"The score '{scorer.name}' cannot be exported: it needs the gradient of each input, "
            f"which ONNX does not compute. Train with another {option('score')}, such as knn."
        )
    weights = [*embedder.encoder.tower.parameters(), *embedder.views.parameters()]
    size = sum(each.nbytes for each in weights) + sum(v.nbytes for v in scorer.tensors.values())
    if size >= onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError("This model cannot be exported: one ONNX file holds less than 2 GB.")
    return embedder


def export_model(
    model: Model,
    int8: bool = False,
    data: Examples | None = None,
    examples: bool = True,
    at_hand: Sequence[Input] = (),
) -> tuple[Model, Change | None]:
    """The export and, for int8, how it differs from the model.

    int8 sets the threshold again: on `data`, or else on the model's own calibration rows, which
    are looked for in `at_hand` and then in their files.
    """
    source, int8_rows = check_exportable(model), None
    if data is not None:
        if not int8:
            raise InputError(f"{option('data')} is only for {option('int8')}.")
        int8_rows = usable_rows(model, data, as_traffic=model.calibration.bound is not None)
    elif int8:
        int8_rows = own_calibration_rows(model, at_hand)
    if source.encoder.device.type != "cpu":  # Tracing makes its example inputs there.
        source = replace(source, views=deepcopy(source.views))
        nn.ModuleList([source.views, source.encoder]).cpu()
    feeder, probes = _feeder(source.encoder), parity_probes(source.encoder)
    log.info("Converting to ONNX.")
    views = source.embed(probes[:2])[0].only(*DENSE_VIEWS, "lexical")
    encoder = trace_encoder(source, list(views))

    def exported(detector: Detector, int8: bool) -> OnnxEmbedder:
        assert isinstance(detector.scorer, VoteScorer | HeadScorer)
        scoring = trace_scoring(detector.scorer, source.head, len(model.labels), views)
        if int8:
            scoring = quantise_bank(scoring, detector)
        engine = Engine(_joined(encoder, scoring, detector))
        return OnnxEmbedder(model.modality, engine, feeder, int8, detector.calibration)

    embedder = exported(model.detector, int8=False)
    check_parity(embedder, model, probes)
    detector, change = _in_graph(model.detector), None
    if int8_rows is not None:
        spare = spare_views(model)
        views = views.only(*(name for name in views if name not in spare))
        keep_outputs(encoder.graph, views)
        texts = range_probes(source.encoder)
        quantise(encoder, [feed.arrays for feed in feeder.feeds(texts)[0]] if texts else [])
        alone = replace(
            embedder, engine=Engine(encoder.SerializeToString()), outputs={n: n for n in views}
        )
        refitted = refit(model.detector, alone, int8_rows)
        embedder = exported(refitted, int8=True)
        check_batching(embedder, probes)
        detector = replace(
            _in_graph(refitted), sample=sample_of(embedder, int8_rows)
        ).recalibrated()
        announce_promise(detector.calibration)
        change = compare(model, detector, int8_rows)
    export = Model(embedder, detector, model.info)
    return (export if examples else _without_examples(export)), change


def _in_graph(detector: Detector) -> Detector:
    """With the scorer inside the graph, the rows need only what explains and recalibrates."""
    sample = detector.sample
    if sample is not None and sample.embeddings:
        outputs = Outputs.of(detector.scorer, sample.embeddings)
        answers = {"probabilities": outputs.probabilities, "ood_score": outputs.ood_scores}
        sample = replace(sample, embeddings=Embeddings(answers))
    bank = replace(detector.bank, embeddings=detector.bank.embeddings.only("top"))
    return replace(detector, bank=bank, scorer=GraphScorer(detector.scorer.name), sample=sample)


def _without_examples(export: Model) -> Model:
    none, detector, info = digests([]), export.detector, export.info
    bank = replace(detector.bank.take(np.arange(0)), training_digests=none)
    return Model(
        export.embedder,
        replace(detector, bank=bank, left_out=None, sample=Sample(none, [], Embeddings())),
        replace(info, locations=[], options=replace(info.options, keep_examples=False)),
    )


def _joined(encoder: onnx.ModelProto, scoring: onnx.ModelProto, detector: Detector) -> bytes:
    whole = onnx.ModelProto()
    whole.CopyFrom(encoder)
    graph = whole.graph
    # The two traces number their values alike.
    tail = compose.add_prefix_graph(
        scoring.graph, "scoring/", rename_inputs=False, rename_outputs=False
    )
    graph.node.extend(tail.node)
    graph.initializer.extend(tail.initializer)
    del graph.output[:]
    graph.output.extend(tail.output)
    set_decision(graph, detector.calibration)
    return whole.SerializeToString()


def _feeder(encoder: Encoder) -> Feeder:
    processor = encoder.processor
    if not isinstance(encoder, TextEncoder):
        return ImageFeeder(processor.to_json_string())
    if not hasattr(processor, "backend_tokenizer"):
        raise InputError(
            f"This model cannot be exported: its {type(processor).__name__} has no tokenizer.json."
        )
    tokenizer = Tokenizer.from_str(processor.backend_tokenizer.to_str())
    tokenizer.enable_truncation(encoder.max_length, direction=processor.truncation_side)
    pad_token = tokenizer.id_to_token(encoder.pad_id) or "[PAD]"
    tokenizer.enable_padding(pad_id=encoder.pad_id, pad_token=pad_token)
    return TextFeeder(tokenizer.to_str(), encoder.prompt)
