"""Where "unknown" begins, by split conformal prediction or a bound on wrong routings."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grod._util.checks import check_reject_rate
from grod.detector.decisions import Decisions
from grod.detector.routing import DOUBT_IN_DEVIATIONS, ErrorBound, Traffic
from grod.errors import InputError

# The standard deviation of known inputs' scores, where only names and descriptions vote.
PROVISIONAL_SPREAD = 0.2


def rows_needed(rate: float) -> int:
    """The fewest calibration rows that can guarantee this rate: 19 for 0.05, none for 0."""
    check_reject_rate(rate)
    if rate == 0:
        return 0
    nearest = round(1 / rate)
    return nearest - 1 if 1 / nearest <= rate else nearest


@dataclass(frozen=True, eq=False)
class Calibration:
    """The scores of n known rows, each from a fit without it, and the share to reject.

    With j = ⌊rate·(n + 1)⌋, an input is rejected when it scores strictly above the j-th largest.
    If it is exchangeable with those rows, that happens with probability at most j / (n + 1).
    A `bound` on wrong routings decides instead, and the scores then give only the p-values.
    """

    scores: Any  # (n,), kept as a sorted, read-only array
    reject_rate: float
    left_out: bool = False  # whether any score is of a bank row, with itself left out
    bound: ErrorBound | None = None
    traffic: Traffic | None = None  # what happens to the calibration rows, if they are traffic
    # Classes that were added after the calibration set was given, and have no row in it.
    newer_classes: tuple[str, ...] = ()
    # The threshold of declared classes until enough labelled rows set one. It guarantees nothing.
    provisional: float | None = None
    # (K,): the least probability at which a multi-label model gives each label.
    cuts: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_reject_rate(self.reject_rate)
        scores = np.array(self.scores, dtype=np.float64)
        if scores.ndim != 1:
            raise InputError(f"Calibration needs one score per row, not the shape {scores.shape}.")
        if len(bad := np.flatnonzero(~np.isfinite(scores))):
            raise InputError(f"The score of calibration row {bad[0] + 1} is not a finite number.")
        scores.sort()
        scores.flags.writeable = False
        object.__setattr__(self, "scores", scores)
        object.__setattr__(self, "reject_rate", float(self.reject_rate))

    @property
    def max_error(self) -> float | None:
        return self.bound.max_error if self.bound else None

    @property
    def spread(self) -> float:
        """The standard deviation of known inputs' OOD scores."""
        if self.provisional is not None:
            return PROVISIONAL_SPREAD
        return float(self.scores.std()) if len(self.scores) else 0.0

    @property
    def bounds_labels(self) -> bool:
        """Whether the bound withholds single labels, and the reject rate still rejects inputs.

        A teacher's answer is matched only by the whole set, so a bound against one is on rows.
        """
        return self.cuts is not None and self.bound is not None and self.bound.against == "people"

    @property
    def doubt_weight(self) -> float:
        """The weight of 1 − confidence in the risk under a bound, now or if one were set."""
        return self.bound.doubt_weight if self.bound else DOUBT_IN_DEVIATIONS * self.spread

    @property
    def rows(self) -> int:
        return self.traffic.rows if self.traffic else len(self.scores)

    @property
    def expected_unknown_share(self) -> float | None:
        """The share of inputs like the calibration rows that is called unknown, if any has told."""
        return 1 - self.traffic.routed / self.traffic.rows if self.traffic else self.stated_rate

    @property
    def stated_rate(self) -> float | None:
        """The rate to tell a user. A provisional threshold rejects a share that nobody knows."""
        return self.promised_rate if self.provisional is None else None

    @property
    def promised_rate(self) -> float:
        """The requested rate, or 1 / (n + 1) with too few rows for it, or 0 with no rows.

        Under a bound it is no guarantee, but the share of the known rows that is rejected.
        """
        if self.bound and self.traffic:
            return self.traffic.known_rejected / max(self.traffic.known, 1)
        return self._reachable_rate

    @property
    def _reachable_rate(self) -> float:
        if self.reject_rate == 0 or len(self.scores) == 0:
            return 0.0
        return max(self.reject_rate, 1 / (len(self.scores) + 1))

    @property
    def threshold(self) -> float:
        """Scores strictly above this are rejected. Infinite for a model that rejects none."""
        if self.bound and not self.bounds_labels:
            return self.bound.threshold
        if self.provisional is not None:
            return self.provisional
        rate, slots = self._reachable_rate, len(self.scores) + 1
        # 0.29 * 100 is 28.999…, so settle the floor by the division that the p-values use.
        nearest = round(rate * slots)
        j = nearest if nearest / slots <= rate else nearest - 1
        return float(self.scores[-j]) if j else math.inf

    def risks(self, decisions: Decisions) -> Any:
        """What the threshold is set on: the OOD score, or under a bound `error_risks`."""
        on_rows = self.bound and not self.bounds_labels
        return self.error_risks(decisions) if on_rows else decisions.ood_scores

    def error_risks(self, decisions: Decisions) -> Any:
        """Larger for inputs likelier to be routed wrongly: unknown, or between two classes."""
        return decisions.ood_scores + self.doubt_weight * self.doubts(decisions)

    def doubts(self, decisions: Decisions) -> Any:
        """1 − confidence, or with several labels about how many of them are in doubt."""
        if self.cuts is None:
            return 1 - decisions.confidences
        return (decisions.probabilities * (1 - decisions.probabilities)).sum(axis=1)

    def decide(self, decisions: Decisions) -> Decisions:
        """The one rule, which an export's graph runs too. A NaN or +inf score is never accepted."""
        risks = self.risks(decisions)
        accepted = (risks <= self.threshold) & (risks < math.inf)
        if self.cuts is not None:
            return self._with_labels(replace(decisions, accepted=accepted), self.cuts)
        for each in self.bound.classes.values() if self.bound else ():
            accepted = accepted & ~((decisions.guesses == each.index) & ~(risks <= each.threshold))
        return replace(decisions, accepted=accepted)

    def margins(self, decisions: Decisions) -> list[float | None]:
        """How far inside its threshold each input is, in spreads. None where there is no such."""
        thresholds = np.full(len(decisions), self.threshold)
        for each in self.bound.classes.values() if self.bound and self.cuts is None else ():
            thresholds[decisions.guesses == each.index] = min(each.threshold, self.threshold)
        with np.errstate(divide="ignore", invalid="ignore"):
            found = (thresholds - self.risks(decisions)) / self.spread
        return [x if math.isfinite(x) else None for x in found.tolist()]

    def _with_labels(self, decisions: Decisions, cuts: np.ndarray) -> Decisions:
        if isinstance(decisions.marks, np.ndarray) and not len(decisions):
            return Decisions.of(np.empty((0, len(cuts))), decisions.ood_scores, multi_label=True)
        marks = decisions.probabilities >= cuts
        if not (self.bound and self.bounds_labels):
            return replace(decisions, marks=marks)
        limits = np.full(len(cuts), self.bound.threshold)
        for each in self.bound.classes.values():
            limits[each.index] = each.threshold
        sure = marks & (1 - decisions.probabilities <= limits)
        # An input whose labels are all withheld is not known to have none.
        unsure = marks.any(axis=1) & ~sure.any(axis=1)
        return replace(decisions, accepted=decisions.accepted & ~unsure, marks=sure)

    def rejecting(self, decisions: Decisions, rows: np.ndarray) -> Decisions:
        """Decide, after raising the scores of these rows (N,) past any threshold."""
        if rows.any() and (
            tops := [x for x in (*self.scores[-1:], self.threshold) if x < math.inf]
        ):
            raised = np.maximum(decisions.ood_scores, np.nextafter(max(tops), math.inf))
            decisions = replace(decisions, ood_scores=np.where(rows, raised, decisions.ood_scores))
        return self.decide(decisions)

    def p_values(self, scores: ArrayLike) -> np.ndarray:
        """(1 + the calibration scores at least as large) / (n + 1), and 0 for NaN and +inf.

        Without a bound, a score is rejected exactly when its p-value is at most `promised_rate`.
        """
        values = np.asarray(scores, dtype=np.float64)
        n = len(self.scores)
        at_least_as_large = n - np.searchsorted(self.scores, values, side="left")
        return np.where(values < math.inf, (1 + at_least_as_large) / (n + 1), 0.0)
