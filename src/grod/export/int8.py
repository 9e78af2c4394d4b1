"""Quantising moves the scores: find rows to set the threshold again, and measure what changed."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grod.data import Examples, Input, match_labels
from grod.data.joining import digests
from grod.detector.bank import UNKNOWN
from grod.detector.detector import Detector
from grod.detector.votes import VoteScorer
from grod.embeddings import Embeddings
from grod.errors import InputError, option
from grod.model import Model
from grod.model.finding import find_inputs
from grod.model.model import embed_finite
from grod.model.onnx.embedder import OnnxEmbedder

log = logging.getLogger(__name__)

# Of a bank that calibrates itself, this many rows are encoded again.
MOST_BANK_ROWS = 2000


@dataclass(frozen=True)
class Change:
    rows: int
    same_best_guess: float
    same_decision: float  # the same label, or unknown both times
    accuracy: tuple[float, float] | None  # on the known rows, before and after; None without labels

    def describe(self) -> list[str]:
        lines = [f"int8 beside the original, on {self.rows:,} rows"]
        if self.accuracy is not None:
            before, after = self.accuracy
            moved = f"{100 * (after - before):+.2f} points"
            lines.append(f"  Accuracy         {before:.2%} before, {after:.2%} after ({moved})")
        return [
            *lines,
            f"  Same best guess  {self.same_best_guess:.2%}",
            f"  Same decision    {self.same_decision:.2%}",
        ]


def own_calibration_rows(model: Model, at_hand: Sequence[Input] = ()) -> Examples:
    """The rows that set the threshold, found among these inputs, in the bank or in their files."""
    bank, sample = model.detector.bank, model.detector.sample
    if sample is not None:
        wanted, labels = sample.digests, sample.labels
    else:
        first = bank.groups[0]
        rows = first[~bank.trained[first] & (bank.classes[first] != UNKNOWN)][:MOST_BANK_ROWS]
        wanted, labels = bank.digests[rows], [bank.labels[k] for k in bank.classes[rows]]
    if not len(wanted):
        raise _lost("the model has no calibration rows")
    found = find_inputs(model, wanted.tolist(), at_hand)
    if not (missing := sum(key not in found for key in wanted.tolist())):
        log.info(f"Recalibrating on {len(wanted):,} of the model's own calibration rows.")
        inputs, numbers = [found[k] for k in wanted.tolist()], list(range(1, len(wanted) + 1))
        return Examples("the calibration rows", model.modality, inputs, labels, numbers)
    paths = [each["path"] for each in model.info.locations]
    if not paths:
        raise _lost("the model's calibration rows did not come from a file")
    if gone := [path for path in paths if not os.path.exists(path)]:
        raise _lost(f"{gone[0]}, which held the model's calibration rows, is not there")
    raise _lost(f"{missing} of the model's calibration rows are not in {' or '.join(paths)}")


def spare_views(model: Model) -> list[str]:
    """The views that an int8 export does without.

    A text model's pretrained copy adds a third to each pass, and little to the votes. It stays if
    it gives a style distance, or if the tuned blocks never saw one of the classes.
    """
    scorer, bank = model.detector.scorer, model.detector.bank
    if not (model.modality == "text" and isinstance(scorer, VoteScorer)):
        return []
    all_trained = np.isin(np.arange(len(bank.labels)), bank.classes[bank.trained]).all()
    return ["pretrained"] if all_trained and "pretrained" not in scorer.style_views else []


def refit(detector: Detector, encoder: OnnxEmbedder, examples: Examples) -> Detector:
    """Fit the votes on the int8 encoder's views alone.

    The bank's copies of these rows are encoded again, so that they can be left out.
    """
    if not isinstance(detector.scorer, VoteScorer):
        return detector
    bank, keys = detector.bank, digests(examples.inputs)
    found = np.flatnonzero(bank.find(keys) >= 0)
    views = {name: bank.embeddings[name].copy() for name in encoder.outputs}
    if len(found):
        quantised = embed_finite(encoder, examples.subset(found), "Encoding in int8")
        for name, view in views.items():
            view[bank.find(keys[found])] = quantised[name]
    elif views.keys() == bank.embeddings.keys():
        return detector
    log.info("Fitting the votes again.")
    bank = replace(bank, embeddings=Embeddings(views))
    return Detector.fit(bank, detector.calibration, detector.sample, detector.scorer.max_rows)


def compare(model: Model, quantised: Detector, examples: Examples) -> Change:
    """How the quantised detector, whose calibration rows these are, differs from the model."""
    assert quantised.sample is not None
    keys, original = quantised.sample.digests, model.detector
    before = original.judge(keys, embed_finite(model.embedder, examples, "Running the original"))
    after = quantised.judge(keys, quantised.sample.embeddings)
    old = np.where(original.rejects(before), UNKNOWN, before.guesses)
    new = np.where(quantised.rejects(after), UNKNOWN, after.guesses)
    truth, accuracy = np.array(match_labels(examples.labels, model.labels)), None
    if (known := truth >= 0).any():
        first, second = (float(np.mean(v.guesses[known] == truth[known])) for v in (before, after))
        accuracy = first, second
    same_guess = float(np.mean(before.guesses == after.guesses))
    return Change(len(examples), same_guess, float(np.mean(old == new)), accuracy)


def _lost(reason: str) -> InputError:
    return InputError(
        f"{option('int8')} must set the threshold again, but {reason}. Pass inputs like those "
        f"that calibrated the model with {option('data')}."
    )
