"""From a trained network to a whole model: fit the score, and set the threshold."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from grod import scores
from grod._util.checks import check_count
from grod.data import Examples, match_labels
from grod.data.joining import UNKNOWN_LABEL, digests, join_examples
from grod.detector.bank import Bank
from grod.detector.calibration import Calibration
from grod.detector.confidence import fit_temperature
from grod.detector.detector import Detector, Sample
from grod.detector.scorers import HeadScorer
from grod.detector.votes import MOST_EXACT_ROWS, VOTES
from grod.embeddings import DENSE_VIEWS, Embeddings
from grod.encoders.embedder import TorchEmbedder
from grod.encoders.lexical import Lexicon
from grod.errors import InputError
from grod.model import Model, ModelInfo
from grod.model.calibrating import sample_of
from grod.model.class_names import with_class_names
from grod.model.examples import bank_of
from grod.model.model import CHUNK_ROWS
from grod.scores.fused import Fused, ViewRows
from grod.scores.gradient import EPSILONS
from grod.training.run import Trained

ROWS_TO_CHOOSE_EPSILON = 64
TEMPERATURES = (math.exp(-8), math.exp(8))


def assemble(trained: Trained, score: str, score_options: dict[str, Any]) -> Model:
    """One training run can serve any number of scores."""
    accuracy, held = None, trained.split.validation
    if held:
        guesses = _known_logits(trained).argmax(axis=1)
        accuracy = float(np.mean(guesses == match_labels(held.labels, trained.labels)))
    info = ModelInfo(trained.options, validation_rows=len(held), validation_accuracy=accuracy)
    if score == VOTES:
        return _with_votes(trained, info, score_options)
    return _with_head(trained, info, score, score_options)


def most_exact_rows(score_options: dict[str, Any]) -> int:
    """The votes' one option."""
    for name in score_options.keys() - {"max_rows"}:
        raise InputError(f"The score 'votes' has no option '{name}'. Its options are: max_rows.")
    return check_count("max_rows", score_options.get("max_rows", MOST_EXACT_ROWS), 2)


def voting_model(
    embedder: TorchEmbedder,
    info: ModelInfo,
    rows: tuple[Examples, Embeddings],
    named: tuple[Examples, Embeddings] | None,
    training_digests: np.ndarray,
    max_rows: int,
) -> Model:
    """`rows` become the bank, and `named` ones set the threshold. The lexical view is added."""
    examples, encoder = rows[0], embedder.encoder
    lexicon = Lexicon.fit(encoder, examples.inputs) if examples.modality == "text" else None

    def with_lexical(examples: Examples, embeddings: Embeddings) -> Embeddings:
        views, step = embeddings.only(*DENSE_VIEWS), CHUNK_ROWS["text"]
        if lexicon is None:
            return views
        texts = (examples.inputs[i : i + step] for i in range(0, len(examples), step))
        lexical = np.concatenate([lexicon.embed(encoder.prepare(each)[0]) for each in texts])
        return Embeddings({**views, "lexical": lexical})

    labels = sorted(set(examples.labels) - {UNKNOWN_LABEL})
    keep = info.options.keep_examples
    whole = TorchEmbedder(embedder.views, lexicon=lexicon)
    bank = bank_of(examples, with_lexical(*rows), labels, keep, training_digests)
    sample = named and Sample(digests(named[0].inputs), named[0].labels, with_lexical(*named))
    promise = Calibration(np.empty(0), info.options.reject_rate)
    detector = Detector.fit(with_class_names(bank, whole), promise, sample, max_rows)
    return Model(whole, detector, info)


def _joined(trained: Trained, *names: str) -> tuple[Examples, Embeddings]:
    parts = {name: part for name, part in trained.split.parts().items() if name in names}
    examples = join_examples([*parts.values()] or [trained.split.train.subset([])])
    return examples, Embeddings.join([trained.embeddings[name] for name in parts])


def _with_votes(trained: Trained, info: ModelInfo, score_options: dict[str, Any]) -> Model:
    split, held = trained.split, ("validation", "calibration")
    rows = _joined(trained, "train", "outliers", "withheld", *(() if split.named else held))
    named = _joined(trained, *held) if split.named else None
    taught = [*split.train.inputs, *split.outliers.inputs] if trained.options.train_layers else []
    max_rows = most_exact_rows(score_options)
    return voting_model(trained.embedder, info, rows, named, digests(taught), max_rows)


def _with_head(trained: Trained, info: ModelInfo, name: str, options: dict[str, Any]) -> Model:
    split, temperature = trained.split, 1.0
    if split.validation:
        classes = np.array(match_labels(split.validation.labels, trained.labels))
        temperature = fit_temperature(_known_logits(trained), classes, TEMPERATURES)
    seen = digests([*split.train.inputs, *split.validation.inputs])
    features = trained.embeddings["train"].only("top")
    bank = bank_of(split.train, features, trained.labels, trained.options.keep_examples, seen)
    promise = Calibration(np.empty(0), trained.options.reject_rate)

    def model_with(**chosen: Any) -> Model:
        score = _fitted(scores.create(name, **options, **chosen), trained, bank)
        embedder = replace(
            trained.embedder,
            gradient_score=score if isinstance(score, scores.GradientScore) else None,
        )
        scorer = HeadScorer(name, score, len(trained.labels), temperature)
        return Model(embedder, Detector(bank, scorer, promise), info)

    if name == "godin" and "epsilon" not in options:
        # G-ODIN's rule: the step under which known rows look least strange.
        known = (split.validation or split.train).inputs
        few = known[:: math.ceil(len(known) / ROWS_TO_CHOOSE_EPSILON)]
        candidates = [model_with(epsilon=step) for step in EPSILONS]
        model = min(candidates, key=lambda each: each.run(few).ood_scores.mean())
    else:
        model = model_with()
    rows, embeddings = _joined(trained, "calibration")
    sample = Sample(digests(rows.inputs), rows.labels, embeddings)
    assert isinstance(model.embedder, TorchEmbedder)
    if model.embedder.gradient_score is not None:
        sample = sample_of(model.embedder, rows)
    detector = replace(model.detector, sample=sample).recalibrated()
    return Model(replace(model.embedder, processes=None), detector, info)


def _fitted(score: scores.Score, trained: Trained, bank: Bank) -> scores.Score:
    head: Any = trained.embedder.head
    known = trained.embeddings["train"]
    if not isinstance(score, Fused):
        bias = head.bias if isinstance(head, nn.Linear) else None
        return score.fit(
            known["top"],
            bank.classes,
            weight=head.weight,
            bias=bias,
            unknown_output=trained.unknown_output,
        )

    def rows(name: str) -> ViewRows:
        found = trained.embeddings.get(name) or known.take(slice(0))
        classes = np.array(match_labels(getattr(trained.split, name).labels, trained.labels), int)
        return ViewRows(np.hstack([*found.only(*DENSE_VIEWS).values()]), classes, found["logits"])

    return score.fit_views(
        rows("train"),
        rows("validation"),
        rows("withheld"),
        known["top"].shape[1],
        "pretrained" in known,
        trained.unknown_output,
    )


def _known_logits(trained: Trained) -> np.ndarray:
    return trained.embeddings["validation"]["logits"][:, : len(trained.labels)]
