"""From a PyTorch model to an export that is shown to give the same answers."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import onnx
from tokenizers import Tokenizer
from torch import nn

from grod.data import Examples, Input
from grod.data.joining import digests
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.detector import Detector
from grod.detector.votes import VoteScorer
from grod.embedders.exported import ExportedEmbedder
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings
from grod.encoders import Encoder
from grod.encoders.text import TextEncoder
from grod.errors import InputError, option
from grod.export.int8 import Change, compare, int8_view_weights, own_calibration_rows, refit
from grod.export.parity import check_batching, check_parity
from grod.export.probes import parity_probes, range_probes
from grod.export.tracing import trace_encoder, trace_head
from grod.graph.engine import Engine
from grod.graph.feeds import Feeder, ImageFeeder, TextFeeder
from grod.graph.joining import whole_graph
from grod.graph.nodes import keep_outputs
from grod.graph.quantise import quantise
from grod.graph.votes import votes_graph
from grod.methods.head_scorer import HeadScorer
from grod.model import Model
from grod.model.calibrating import scored_calibration_set, usable_rows
from grod.model.claims import announce_threshold

log = logging.getLogger(__name__)


def check_exportable(model: Model) -> TransformerEmbedder:
    embedder, scorer = model.embedder, model.detector.scorer
    if not isinstance(embedder, TransformerEmbedder):
        raise InputError("This is an export already. Export the model that it was made from.")
    if isinstance(scorer, HeadScorer) and scorer.step:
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
    weights, scorer = source.view_weights, model.detector.scorer
    encoder = trace_encoder(source, list(weights))
    if isinstance(scorer, VoteScorer):
        scoring, settings = votes_graph(scorer), scorer.graph_settings
    else:
        scoring, settings = trace_head(cast(HeadScorer, scorer), source.embed(probes[:2])), {}

    exported = partial(ExportedEmbedder, model.modality, windows=source.windows)

    def joined(detector: Detector, scoring: bytes, int8: bool) -> Model:
        graph = whole_graph(encoder.SerializeToString(), weights, scoring, detector.calibration)
        embedder = exported(Engine(graph), feeder, int8, weights)
        detector = replace(detector, scorer=embedder.own_scorer(scorer.name, settings))
        return replace(model, embedder=embedder, detector=detector)

    export, change = joined(model.detector, scoring.SerializeToString(), int8=False), None
    check_parity(export, model, probes)
    if int8_rows is not None:
        weights = int8_view_weights(model)
        keep_outputs(encoder.graph, weights)
        texts = range_probes(source.encoder)
        quantise(encoder, [feed.arrays for feed in feeder.feeds(texts)[0]] if texts else [])
        if isinstance(scorer, VoteScorer):
            engine = Engine(encoder.SerializeToString())
            alone = exported(engine, feeder, True, weights, top="top")
            refitted: Any = refit(model, alone, int8_rows, are_own=data is None)
            export = joined(refitted, refitted.scorer.engine.graph, int8=True)
            check_batching(export, probes)
        else:
            export = joined(model.detector, scoring.SerializeToString(), int8=True)
            check_batching(export, probes)
            given = scored_calibration_set(export, int8_rows)
            detector = replace(export.detector, calibration_set=given).recalibrated()
            export = replace(export, detector=detector)
        announce_threshold(export.calibration)
        if export.calibration.provisional is None:
            change = compare(model, export, int8_rows)
    return (export if examples else _without_examples(export)), change


def _without_examples(export: Model) -> Model:
    none, detector, info = digests([]), export.detector, export.info
    bank = detector.bank.take(np.arange(0))
    bank = replace(bank, training_digests=none, names=[], name_embeddings=Embeddings())
    bank = replace(bank, unrelated=Embeddings(), guessed=[], guesses=Embeddings())
    bank = replace(bank, unreadable=none)
    no_rows = CalibrationSet(none, [], Embeddings(), bank.fingerprints)
    return Model(
        export.embedder,
        replace(detector, bank=bank, left_out=None, calibration_set=no_rows),
        replace(info, locations=[], options=replace(info.options, keep_examples=False)),
        export.preparation,
    )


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
