"""The rows that set a threshold, and the thresholds that keep a bound on them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from grod.detector.bank import UNASKED, no_digests
from grod.detector.calibration import Calibration
from grod.detector.decisions import Decisions
from grod.detector.routing import ClassBound, ErrorBound, Traffic, class_threshold, safest_threshold
from grod.embeddings import Embeddings
from grod.errors import InputError, option

# An input's score differs from batch to batch by rounding. Calibration scores are raised by this
# share of their spread, so that a calibration row which comes again is never on the threshold.
ROUNDING_MARGIN = 1e-3


@dataclass(frozen=True, eq=False)
class CalibrationSet:
    """Rows that the user gave to set the threshold. They go on doing so after an update."""

    digests: np.ndarray  # (N,)
    labels: list[str]  # "" for a known row of no stated class. Any other non-class is an unknown.
    embeddings: Embeddings  # none in a model of format 1
    fingerprints: np.ndarray  # (N, W), as the bank's
    # The answers for these rows, if they are at hand. Some exports keep these and no embeddings.
    decisions: Decisions | None = None
    unreadable: np.ndarray = field(default_factory=no_digests)  # the digests of such rows
    by_teacher: bool = False  # whether the labels are a teacher's checks
    # Kept where the model keeps its examples, so that a new encoder can read the rows again.
    texts: list[str] = field(default_factory=list)


class CalibrationRows(NamedTuple):
    """The rows that may calibrate: the encoder never saw them, nor any near-copy of them."""

    families: np.ndarray
    classes: np.ndarray
    known: np.ndarray
    decisions: Decisions  # with the row's family left out of the bank
    readable: np.ndarray  # The others are rejected at any threshold.
    marks: np.ndarray | None = None  # as the bank's

    def traffic(self, calibration: Calibration, by_label: bool | None = None) -> Traffic:
        """It counts wrong labels, and not wrong rows, if that is what a bound is on."""
        decided = calibration.decide(self.decisions)
        routed = decided.accepted & self.readable
        wrong, rejected = routed & decided.wrong(self.classes, self.marks), self.known & ~routed
        found = Traffic(len(routed), *(int(c.sum()) for c in (routed, wrong, self.known, rejected)))
        if self.marks is None or not (calibration.bounds_labels if by_label is None else by_label):
            return found
        given, true = decided.marks & routed[:, None] & (self.marks != UNASKED), self.marks == 1
        counts = {"given": given, "wrong": given & ~true, "true_labels": true}
        return replace(found, **{name: int(each.sum()) for name, each in counts.items()})

    def bound(self, target: Calibration, labels: list[str], margin: float) -> ErrorBound:
        """The target's bound, with thresholds that keep it on these rows."""
        bound = target.bound
        assert bound is not None
        if target.bounds_labels:
            return self._bound_on_labels(target, bound, labels)
        if bound.classes and self.marks is not None:
            raise InputError(f"{option('class_max_error')} needs labels that people gave.")
        found = target.decide(self.decisions)
        risks, wrong = target.risks(found), found.wrong(self.classes, self.marks)
        cases = tuple(each[self.readable] for each in (found.guesses, risks, wrong))
        return _tested(bound, labels, cases, int(self.readable.sum()), margin)

    def _bound_on_labels(
        self, target: Calibration, bound: ErrorBound, labels: list[str]
    ) -> ErrorBound:
        """Each label that the model would give without a bound is one case."""
        assert self.marks is not None
        found = replace(target, bound=None).decide(self.decisions)
        given = found.given & self.readable[:, None] & (self.marks != UNASKED)
        risks = (1 - found.probabilities[given]) * (1 + ROUNDING_MARGIN)
        cases = np.nonzero(given)[1], risks, self.marks[given] == 0
        return _tested(bound, labels, cases, len(given), 0.0)


def _tested(
    bound: ErrorBound, labels: list[str], cases: tuple[np.ndarray, ...], rows: int, margin: float
) -> ErrorBound:
    """The `cases` are the classes that would be given, their risks, and which are wrong."""
    guesses, risks, wrong = cases
    overall = safest_threshold(risks, wrong, bound.max_error, bound.confidence, rows)
    bound, classes = replace(bound, threshold=overall), {}
    for name, each in bound.classes.items():
        own = guesses == (index := labels.index(name))
        threshold = class_threshold(name, risks[own], wrong[own], rows, bound) + margin
        routed = own & (risks <= threshold)
        counts = int(routed.sum()), int(wrong[routed].sum())
        classes[name] = ClassBound(each.max_error, index, threshold, *counts)
    return replace(bound, threshold=overall + margin, classes=classes)
