"""A threshold that bounds the share of routed inputs that are wrong."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from grod.errors import InputError, option

# The weight of 1 − confidence in the risk, in standard deviations of the OOD score.
DOUBT_IN_DEVIATIONS = 5.0
# The fixed sequence starts at about this share of the sample, so one early error cannot end it.
FIRST_TESTED_SHARE = 0.15


class OutOfReach(InputError):
    """No threshold keeps the bound on this sample."""


@dataclass(frozen=True)
class Traffic:
    """Counts of what a threshold does to a labelled sample."""

    rows: int
    routed: int
    wrong: int  # of the routed rows
    known: int
    known_rejected: int


@dataclass(frozen=True)
class ErrorBound:
    max_error: float
    confidence: float | None  # None bounds the error on average
    doubt_weight: float
    threshold: float  # on the risk


def error_bounds(wrong: np.ndarray, routed: np.ndarray, confidence: float | None) -> np.ndarray:
    """(w + 1) / (n + 1), or at a given confidence Clopper and Pearson's upper limit."""
    if confidence is None:
        return (wrong + 1) / (routed + 1)
    from scipy.special import betaincinv

    return np.where(wrong < routed, betaincinv(wrong + 1, routed - wrong, confidence), 1.0)


def error_interval(wrong: Any, routed: Any) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval for the share that is wrong. It is 0 to 1 where nothing is routed."""
    z = 1.959964
    half = z * np.sqrt(wrong * (routed - wrong) / np.maximum(routed, 1) + z**2 / 4)
    low, high = ((wrong + z**2 / 2 + side * half) / (routed + z**2) for side in (-1, 1))
    return low.clip(0, 1), high.clip(0, 1)


def routing_curve(risk: np.ndarray, wrong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each threshold, from the safest: the rows that it routes, and those routed wrongly."""
    order = risk.argsort(kind="stable")
    ranked = risk[order]
    # Rows of equal risk are routed together, so a cut falls only where the risk changes.
    routed = np.flatnonzero(np.append(ranked[1:] > ranked[:-1], True)) + 1
    return routed, wrong[order].cumsum()[routed - 1]


def safest_threshold(
    risk: np.ndarray, wrong: np.ndarray, max_error: float, confidence: float | None
) -> float:
    """The largest risk (N,) to route, given which rows (N,) would be `wrong` if routed."""
    routed, errors = routing_curve(risk, wrong)
    passes = error_bounds(errors, routed, confidence) <= max_error
    if confidence is not None:
        tested = np.unique(np.searchsorted(routed, _sequence(len(risk), max_error, confidence)))
        reached = tested[np.logical_and.accumulate(passes[tested])]
        passes = np.isin(np.arange(len(routed)), reached)
    if not passes.any():
        raise _out_of_reach(errors, routed, max_error, confidence)
    return float(np.sort(risk)[routed[passes][-1] - 1])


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
    errors: np.ndarray, routed: np.ndarray, max_error: float, confidence: float | None
) -> OutOfReach:
    rows = int(routed[-1])

    def reachable(target: float) -> bool:
        passes = error_bounds(errors, routed, confidence) <= target
        if confidence is None:
            return bool(passes.any())
        return bool(passes[np.searchsorted(routed, _sequence(rows, target, confidence)[:1])].any())

    steps = (step / 100 for step in range(math.floor(100 * max_error) + 1, 100))
    least = next(filter(reachable, steps), None)
    can = f"The lowest that it can reach is {least:g}." if least else "It can reach no bound."
    # The same traffic, with more of it labelled.
    factors = (1.25, 1.5, 2, 3, 5, 10, 20, 50, 100, 1000)
    large = routed >= (FIRST_TESTED_SHARE * rows if confidence else 1)
    for factor in factors:
        if (error_bounds(factor * errors, factor * routed, confidence) <= max_error)[large].any():
            more = (
                f"About {math.ceil((factor - 1) * rows):,} more labelled rows could reach it, if "
                "they turn out like these."
            )
            break
    else:
        more = (
            "More labels alone would not help, as even its safest rows are wrong too often: "
            "the model must learn from these rows first."
        )
    return OutOfReach(
        f"{option('max_error', max_error)} cannot be promised from a sample of {rows:,} rows, so "
        f"nothing was changed. {can} {more}"
    )
