"""From a trained network to a whole model: fit the score, and set the threshold."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from grod import scores
from grod.data import Examples, match_labels
from grod.data.joining import digests_of
from grod.detector.bank import Bank
from grod.detector.calibration import Calibration
from grod.detector.confidence import fit_temperature
from grod.detector.detector import Detector
from grod.detector.votes import VOTES
from grod.embedders.batches import batches, check_finite, warn_of_truncation
from grod.embedders.transformer import TransformerEmbedder
from grod.embedders.windows import window_count
from grod.embeddings import DENSE_VIEWS, Embeddings
from grod.encoders import TextEncoder, Views
from grod.encoders.lexical import Lexicon
from grod.methods.head_scorer import HeadScorer
from grod.model import Model, ModelInfo
from grod.model.bank_rows import bank_of, calibration_set_of
from grod.model.calibrating import scored_calibration_set
from grod.options import Options
from grod.scores.fused import Fused, ViewRows
from grod.scores.gradient import EPSILONS
from grod.training.run import Trained
from grod.training.voting import Embedded, voting_model
from grod.training.weighing import terms_for, weighed

ROWS_TO_CHOOSE_EPSILON = 64
TEMPERATURES = (math.exp(-8), math.exp(8))


def assemble(trained: Trained, score: str, score_options: dict[str, Any]) -> Model:
    """One training run can serve any number of scores."""
    accuracy, held = None, trained.split.validation
    if held and not held.multi_label:
        guesses = _known_logits(trained).argmax(axis=1)
        accuracy = float(np.mean(guesses == match_labels(held.labels, trained.labels)))
    info = ModelInfo(trained.options, validation_rows=len(held), validation_accuracy=accuracy)
    if score == VOTES:
        return _with_votes(trained, info)
    # A head learns from each text's first window, and so reads no more.
    info = replace(info, options=replace(info.options, max_length=trained.embedder.encoder.size))
    return _with_head(trained, info, score, score_options)


def transformer_model(
    views: Views,
    info: ModelInfo,
    rows: Embedded,
    calibration_rows: Embedded | None,
    training_digests: np.ndarray | None = None,
    tuned_share: float = 0.0,
) -> Model:
    """Like `voting_model`. Of a text, it is given only the dense views of the first window."""
    embedder = replace(embedder_for(views, rows[0], info.options), tuned_share=tuned_share)
    if embedder.lexicon is not None:
        embedder = replace(embedder, terms=terms_for(embedder, rows[0].inputs))
        parts = [read_on(embedder, *each) for each in (rows, calibration_rows) if each]
        if embedder.terms is not None:
            embedder = weighed(embedder, parts, training_digests)
        rows, *given = ((each, found.only(*embedder.view_weights)) for each, found in parts)
        calibration_rows = next(iter(given), None)
    return voting_model(embedder, info, rows, calibration_rows, training_digests)


def embedder_for(views: Views, data: Examples, options: Options) -> TransformerEmbedder:
    """For texts, it has a lexical view and reads in windows."""
    if not isinstance(encoder := views.encoder, TextEncoder):
        return TransformerEmbedder(views)
    # A tokenizer that keeps a text's end has its one window there.
    keeps_end = encoder.processor.truncation_side == "left"
    windows = 1 if keeps_end else window_count(encoder.max_length, options.max_length)
    return TransformerEmbedder(views, Lexicon.fit(encoder, data.inputs), windows=windows)


def read_on(embedder: TransformerEmbedder, examples: Examples, dense: Embeddings) -> Embedded:
    """Every view of whole texts, from the dense views of their first windows."""
    parts, start = [], 0
    for texts in batches(examples.inputs, examples.modality, "Reading on"):
        parts.append(
            embedder.completed(texts, dense.take(slice(start, start := start + len(texts))))
        )
    found = Embeddings.join(parts)
    check_finite(np.isfinite(found["top"].sum(axis=1)), examples)
    warn_of_truncation(sum(found.truncated), len(examples))
    return examples, found


def _with_votes(trained: Trained, info: ModelInfo) -> Model:
    split, held = trained.split, ("validation", "calibration")
    rows = trained.joined("train", "outliers", "withheld", *(() if split.named else held))
    named = trained.joined(*held) if split.named else None
    views, share = trained.embedder.views, trained.embedder.tuned_share
    return transformer_model(views, info, rows, named, trained.training_digests, share)


def _with_head(trained: Trained, info: ModelInfo, name: str, options: dict[str, Any]) -> Model:
    split, temperature = trained.split, 1.0
    if split.validation:
        classes = np.array(match_labels(split.validation.labels, trained.labels))
        temperature = fit_temperature(_known_logits(trained), classes, TEMPERATURES)
    seen = np.append(digests_of(split.train), digests_of(split.validation))
    features, keep = trained.embeddings["train"].only("top"), trained.options.keep_examples
    bank = bank_of(trained.embedder, split.train, features, trained.labels, keep, seen)
    target = Calibration(np.empty(0), trained.options.reject_rate)

    def model_with(**chosen: Any) -> Model:
        score = _fitted(scores.create(name, **options, **chosen), trained, bank)
        scorer = HeadScorer(name, trained.head, score, len(trained.labels), temperature)
        return Model(trained.embedder, Detector(bank, scorer, target), info)

    if name == "godin" and "epsilon" not in options:
        # G-ODIN's rule: the step under which known rows have the lowest scores.
        known = (split.validation or split.train).inputs
        few = known[:: math.ceil(len(known) / ROWS_TO_CHOOSE_EPSILON)]
        candidates = [model_with(epsilon=step) for step in EPSILONS]
        model = min(candidates, key=lambda each: each.run(few).ood_scores.mean())
    else:
        model = model_with()
    rows, embeddings = trained.joined("calibration")
    given = calibration_set_of(rows, embeddings)
    if rows and issubclass(scores.SCORES[name], scores.GradientScore):
        given = scored_calibration_set(model, rows)
    detector = replace(model.detector, calibration_set=given).recalibrated()
    return Model(replace(trained.embedder, processes=None), detector, info)


def _fitted(score: scores.Score, trained: Trained, bank: Bank) -> scores.Score:
    head: Any = trained.head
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
        return ViewRows(
            np.hstack([*found.only(*DENSE_VIEWS).values()]), classes, trained.logits(found)
        )

    return score.fit_views(
        rows("train"),
        rows("validation"),
        rows("withheld"),
        known["top"].shape[1],
        "pretrained" in known,
        trained.unknown_output,
    )


def _known_logits(trained: Trained) -> np.ndarray:
    return trained.logits(trained.embeddings["validation"])[:, : len(trained.labels)]
