"""A threshold that bounds the share of routed inputs that are wrong."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from grod.data.cells import counted, quoted
from grod.errors import InputError, option

# The weight of 1 − confidence in the risk, in standard deviations of the OOD score.
DOUBT_IN_DEVIATIONS = 5.0
# That weight against a teacher, in votes. It mostly differs on inputs between two classes.
DOUBT_AGAINST_TEACHER = 4.0
# The fixed sequence starts at about this share of the sample, so one early error cannot end it.
FIRST_TESTED_SHARE = 0.15


class OutOfReach(InputError):
    """No threshold keeps the bound on this sample."""


@dataclass(frozen=True)
class Traffic:
    """Counts of what a threshold does to a labelled sample."""

    rows: int
    routed: int
    wrong: int  # of the routed rows, or of the labels that they are `given`
    known: int
    known_rejected: int
    given: int | None = None  # under a bound on labels
    true_labels: int = 0

    @property
    def answers(self) -> int:
        """What `wrong` is a part of."""
        return self.routed if self.given is None else self.given

    @property
    def recall(self) -> float:
        return (self.answers - self.wrong) / max(self.true_labels, 1)

    @property
    def unknowns_caught(self) -> float | None:
        """The share of the unknown rows that is rejected."""
        unknown = self.rows - self.known
        return (self.rows - self.routed - self.known_rejected) / unknown if unknown else None


@dataclass(frozen=True)
class ClassBound:
    """A bound on the share that is wrong of the inputs routed to one class."""

    max_error: float
    index: int = -1  # the class's
    threshold: float = math.inf  # on the risk, and never above the overall one
    routed: int = 0  # of the calibration rows
    wrong: int = 0


@dataclass(frozen=True)
class ErrorBound:
    max_error: float
    confidence: float | None  # With None, `max_error` is a target and no guarantee.
    doubt_weight: float
    threshold: float  # on the risk
    classes: dict[str, ClassBound] = field(default_factory=dict)
    # Whose labels an answer is wrong by. Agreeing with a teacher is not being right.
    against: Literal["people", "teacher"] = "people"


def error_bounds(wrong: np.ndarray, routed: np.ndarray, confidence: float | None) -> np.ndarray:
    """(w + 1) / (n + 1), or at a given confidence Clopper and Pearson's upper limit."""
    if confidence is None:
        return (wrong + 1) / (routed + 1)
    from scipy.special import betaincinv

    return np.where(wrong < routed, betaincinv(wrong + 1, routed - wrong, confidence), 1.0)


def error_interval(wrong: Any, routed: Any, z: float = 1.959964) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval for the share that is wrong. It is 0 to 1 where nothing is routed."""
    half = z * np.sqrt(wrong * (routed - wrong) / np.maximum(routed, 1) + z**2 / 4)
    low, high = ((wrong + z**2 / 2 + side * half) / (routed + z**2) for side in (-1, 1))
    return low.clip(0, 1), high.clip(0, 1)


def selected_interval(wrong: int, routed: int) -> tuple[float, float]:
    """A 95% interval at a threshold that was chosen for having few errors on these same rows.

    That choice flatters the error, so this is Wilson's 99% interval.
    """
    low, high = error_interval(wrong, routed, z=2.575829)
    return float(low), float(high)


def routing_curve(risk: np.ndarray, wrong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each threshold, from the safest: the rows that it routes, and those routed wrongly."""
    order = risk.argsort(kind="stable")
    ranked = risk[order]
    # Rows of equal risk are routed together, so a cut falls only where the risk changes.
    routed = np.flatnonzero(np.append(ranked[1:] > ranked[:-1], True)) + 1
    return routed, wrong[order].cumsum()[routed - 1]


def safest_threshold(
    risk: np.ndarray,
    wrong: np.ndarray,
    max_error: float,
    confidence: float | None,
    rows: int | None = None,
) -> float:
    """The largest risk (N,) to route, given which cases (N,) would be `wrong` if routed.

    There is one case for each of the `rows`, unless a row may have several labels.
    """
    routed, errors, passes = _tested(risk, wrong, max_error, confidence)
    if rows and not len(risk):
        raise OutOfReach(f"The model gives no label to any of the {rows:,} rows of this sample.")
    if not len(risk):
        raise OutOfReach(f"{option('max_error')} needs a labelled random sample of traffic.")
    if not passes.any():
        raise _out_of_reach(errors, routed, rows or len(risk), max_error, confidence)
    return float(np.sort(risk)[routed[passes][-1] - 1])


def class_threshold(
    name: str, risk: np.ndarray, wrong: np.ndarray, rows: int, bound: ErrorBound
) -> float:
    """The same for the rows whose best guess is this class, of `rows` in all.

    Only a threshold within the overall one is taken, so no other class is affected.
    """
    max_error, confidence = bound.classes[name].max_error, bound.confidence
    within = int((risk <= bound.threshold).sum())
    routed, errors, passes = _tested(risk, wrong, max_error, confidence)
    if (passes := passes & (routed <= within)).any():
        count = routed[passes][-1]
        is_no_stricter = count == within and confidence is None
        return bound.threshold if is_no_stricter else float(np.sort(risk)[count - 1])
    least = math.log(1 - confidence, 1 - max_error) if confidence else 1 / max_error - 1
    fewest, kept = math.ceil(least - 1e-9), routed <= within
    more = f"Label at least {fewest:,} more rows of traffic that the model routes to it."
    if within:
        more = _more_labels(errors[kept], routed[kept], rows, max_error, confidence)
    raise OutOfReach(
        f"A bound of {100 * max_error:g}% for {quoted(name)} cannot be reached, so nothing was "
        f"changed. It needs at least {counted(fewest, 'row')} routed to that class without an "
        f"error, and {within:,} of the {rows:,} rows are routed there, "
        f"{errors[kept].max(initial=0):,} of them wrongly. {more}"
    )


def _tested(
    risk: np.ndarray, wrong: np.ndarray, max_error: float, confidence: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `routing_curve`, and which of its thresholds keep the bound."""
    if not len(risk):
        return np.empty(0, int), np.empty(0, int), np.empty(0, bool)
    routed, errors = routing_curve(risk, wrong)
    passes = error_bounds(errors, routed, confidence) <= max_error
    if confidence is not None:
        tested = np.unique(np.searchsorted(routed, _sequence(len(risk), max_error, confidence)))
        reached = tested[np.logical_and.accumulate(passes[tested])]
        passes = np.isin(np.arange(len(routed)), reached)
    return routed, errors, passes


def _sequence(rows: int, max_error: float, confidence: float) -> np.ndarray:
    """How many rows each test routes: for each count of errors, the fewest that can pass.

    It depends on no label, which is what lets Learn then Test stop at the first failure.
    """
    from scipy.stats import binom

    routed = np.arange(1, rows + 1)
    allowed = binom.ppf(1 - confidence, routed, max_error) - 1
    steps = routed[np.diff(allowed, prepend=-1) > 0]
    return steps[max(np.searchsorted(steps, FIRST_TESTED_SHARE * rows, "right") - 1, 0) :]


def _out_of_reach(
    errors: np.ndarray, routed: np.ndarray, rows: int, max_error: float, confidence: float | None
) -> OutOfReach:
    def reachable(target: float) -> bool:
        passes = error_bounds(errors, routed, confidence) <= target
        if confidence is None:
            return bool(passes.any())
        first = _sequence(int(routed[-1]), target, confidence)[:1]
        return bool(passes[np.searchsorted(routed, first)].any())

    steps = (step / 100 for step in range(math.floor(100 * max_error) + 1, 100))
    least = next(filter(reachable, steps), None)
    can = f"The lowest that it can reach is {least:g}." if least else "It can reach no bound."
    return OutOfReach(
        f"{option('max_error', max_error)} cannot be reached with a sample of {rows:,} rows, so "
        f"nothing was changed. {can} {_more_labels(errors, routed, rows, max_error, confidence)}"
    )


def _more_labels(
    errors: np.ndarray, routed: np.ndarray, rows: int, max_error: float, confidence: float | None
) -> str:
    """What the same traffic would give, with more of it labelled."""
    large = routed >= (FIRST_TESTED_SHARE * routed[-1] if confidence else 1)
    for more in np.unique(np.ceil(rows * np.geomspace(0.02, 1000, 200)).astype(int)):
        factor = 1 + more / rows
        if (error_bounds(factor * errors, factor * routed, confidence) <= max_error)[large].any():
            return f"About {more:,} more labelled rows could reach it, if they turn out like these."
    return (
        "More labels alone would not help, as even its safest rows are wrong too often: the model "
        "must learn from these rows first."
    )
