"""Quantising moves the scores: find rows to set the threshold again, and measure what changed."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grod.data import MODALITIES, Examples, Input, examples_from_lists
from grod.data.joining import digests_of
from grod.data.origins import CHECK
from grod.detector.bank import UNKNOWN, Bank
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.detector import Detector
from grod.detector.votes import VoteScorer
from grod.embedders.batches import embed_finite
from grod.embedders.exported import ExportedEmbedder
from grod.embeddings import Embeddings
from grod.errors import InputError, option
from grod.model import Model
from grod.model.bank_rows import calibration_set_of, label_of
from grod.model.finding import find_inputs
from grod.model.unrelated import UNRELATED_TEXTS

log = logging.getLogger(__name__)

# Of a bank that calibrates itself, this many rows are encoded again.
MOST_BANK_ROWS = 2000


@dataclass(frozen=True)
class Change:
    rows: int
    same_best_guess: float
    same_decision: float  # the same label, or unknown both times
    accuracy: tuple[float, float] | None  # on the known rows, before and after; None without labels
    multi_label: bool = False  # whether a row is right only with its whole label set

    def describe(self) -> list[str]:
        lines = [f"int8 beside the original, on {self.rows:,} rows"]
        if self.accuracy is not None:
            before, after = self.accuracy
            moved = f"{100 * (after - before):+.2f} points"
            name = "Exact match" if self.multi_label else "Accuracy"
            lines.append(f"  {name:<17}{before:.2%} before, {after:.2%} after ({moved})")
        return [
            *lines,
            f"  Same best guess  {self.same_best_guess:.2%}",
            f"  Same decision    {self.same_decision:.2%}",
        ]


def own_calibration_rows(model: Model, at_hand: Sequence[Input] = ()) -> Examples:
    """The rows that set the threshold, found among these inputs, in the bank or in their files."""
    bank, sample = model.detector.bank, model.detector.calibration_set
    if model.calibration.provisional is not None:
        return examples_from_lists(UNRELATED_TEXTS)
    if sample is not None:
        wanted, labels = sample.digests, sample.labels
    else:
        rows = _calibrating_rows(bank)[:MOST_BANK_ROWS]
        if model.calibration.bound:
            rows = np.flatnonzero(np.array(bank.origins) == CHECK)
        wanted, labels = bank.digests[rows], [label_of(bank, row) for row in rows]
    if not len(wanted):
        raise _lost("the model has no calibration rows")
    found = find_inputs(model, wanted.tolist(), at_hand)
    if not (missing := sum(key not in found for key in wanted.tolist())):
        log.info(f"Recalibrating on {len(wanted):,} of the model's own calibration rows.")
        inputs, numbers = [found[k] for k in wanted.tolist()], list(range(1, len(wanted) + 1))
        examples = Examples("the calibration rows", model.modality, inputs, labels, numbers)
        by_teacher = sample.by_teacher if sample else model.calibration.bound
        examples.origins = [CHECK if by_teacher else ""] * len(wanted)
        return model.preparation.read_examples(examples)
    paths = [each["path"] for each in model.info.locations]
    if not paths:
        raise _lost("the model's calibration rows did not come from a file")
    if gone := [path for path in paths if not os.path.exists(path)]:
        raise _lost(f"{gone[0]}, which held the model's calibration rows, is not there")
    raise _lost(f"{missing} of the model's calibration rows are not in {' or '.join(paths)}")


def _calibrating_rows(bank: Bank) -> np.ndarray:
    first = bank.groups[0]
    rows = first[~bank.trained[first] & (bank.classes[first] != UNKNOWN)]
    if len(rows) > MOST_BANK_ROWS:  # They become a calibration set, where every row counts.
        rows = rows[np.sort(np.unique(bank.families[rows], return_index=True)[1])]
    return rows


def int8_view_weights(model: Model) -> dict[str, float]:
    """A text model's pretrained copy adds a third to each pass, and little to the votes.

    It stays only if it gives a style distance, or if the tuned blocks never saw one of the classes.
    """
    scorer, bank = model.detector.scorer, model.detector.bank
    weights = dict(model.embedder.view_weights)
    if MODALITIES[model.modality].has_words and isinstance(scorer, VoteScorer):
        all_trained = bank.sizes_among(bank.trained).all()
        if all_trained and "pretrained" not in scorer.style_views:
            weights["top"] += weights.pop("pretrained", 0)
    return weights


def refit(model: Model, encoder: ExportedEmbedder, examples: Examples, are_own: bool) -> Detector:
    """Fit the votes and set the threshold on the int8 encoder's views of these calibration rows.

    The bank's copies of the rows take those views too, so that they can be left out.
    """
    detector, bank = model.detector, model.detector.bank
    quantised = embed_finite(encoder, examples, "Encoding in int8")
    places = bank.find(digests_of(examples))
    views = {name: bank.embeddings[name].copy() for name in quantised}
    for name, view in views.items():
        view[places[places >= 0]] = quantised[name][places >= 0]
    bank = replace(
        bank,
        embeddings=Embeddings(views),
        name_embeddings=bank.name_embeddings.only(*views),
        unrelated=bank.unrelated.only(*views),
        view_weights=encoder.view_weights,
    )
    given: CalibrationSet | None = calibration_set_of(examples, quantised)
    if are_own and given:
        given = replace(given, unreadable=(detector.calibration_set or bank).unreadable)
    is_whole = detector.calibration.bound or len(_calibrating_rows(bank)) == len(examples)
    if are_own and not detector.calibration_set and is_whole:
        given = None  # The bank goes on calibrating itself, with the rows that updates add.
    if are_own and detector.calibration.provisional is not None:
        bank, given = replace(bank, unrelated=Embeddings(quantised.arrays)), None
    log.info("Fitting the votes again.")
    target = detector.calibration if are_own else replace(detector.calibration, newer_classes=())
    max_rows = detector.scorer.settings["max_rows"]
    return Detector.fit(bank, target, given, max_rows, encoder.compiled)


def compare(model: Model, quantised: Model, examples: Examples) -> Change:
    """How the quantised model, whose calibration rows these are, differs from the original."""
    views = embed_finite(model.embedder, examples, "Running the original")
    before = model.detector.judge(digests_of(examples), views)
    if quantised.detector.calibration_set is None:
        views = quantised.detector.bank.embeddings.take(
            model.detector.bank.find(digests_of(examples))
        )
    else:
        views = quantised.detector.calibration_set.embeddings
    after = quantised.detector.judge(digests_of(examples), views)
    truth, accuracy = model.detector.bank.match(examples.labels), None
    if (known := truth[0] != UNKNOWN).any():
        first, second = (float(np.mean(~each.wrong(*truth)[known])) for each in (before, after))
        accuracy = first, second
    same_guess = float(np.mean(before.guesses == after.guesses))
    same = before.classes == after.classes
    if model.multi_label:
        same = (before.accepted == after.accepted) & (before.given == after.given).all(axis=1)
    return Change(len(examples), same_guess, float(same.mean()), accuracy, model.multi_label)


def _lost(reason: str) -> InputError:
    return InputError(
        f"{option('int8')} must set the threshold again, but {reason}. Pass inputs like those "
        f"that calibrated the model with {option('data')}."
    )
