"""Factors for the votes of small classes, whose rows lie further apart and so vote less."""

from __future__ import annotations

from typing import Any

import numpy as np

from grod.detector.bank import UNKNOWN

# A class with a tenth of the typical row's class size has its vote raised by 10 ** this.
GAIN_POWER, LARGEST_GAIN = 0.2, 3.0
# A class is rare below this many rows, if it also has under half the typical size.
RARE_BELOW = 30
BOOST_POWER, LARGEST_BOOST = 0.5, 2.6
# The boost fades out as rare rows' left-out own votes rise between these shares of the others'.
FULL_BOOST_BELOW, NO_BOOST_FROM = 0.5, 0.75


def size_gains(sizes: np.ndarray) -> np.ndarray:
    """A factor for each column of votes (K + 1,), given the rows in each."""
    return _factors(_typical(sizes), sizes, GAIN_POWER, LARGEST_GAIN)


def full_boosts(sizes: np.ndarray) -> np.ndarray:
    """A further factor (K + 1,) for rare classes, to be raised to the power of their `need`."""
    return _factors(min(_typical(sizes) / 2, RARE_BELOW), sizes, BOOST_POWER, LARGEST_BOOST)


def need(
    boosts: np.ndarray, targets: Any, votes: np.ndarray, family: np.ndarray
) -> tuple[float, np.ndarray]:
    """From 0 to 1, how far rare classes are outvoted. Those of close paraphrases are not.

    It takes the groups' sparse `targets` and left-out `votes` (G, K + 1), and the `family` of each
    and of any queries. For each of those it also gives the need that is found without its family,
    so that no row's own vote decides how that vote is raised.
    """
    cells = targets.tocoo()
    rows, columns = cells.coords
    own, weights = votes[rows, columns], cells.data * np.log(boosts[columns], dtype=np.float64)
    common = cells.data * ((weights == 0) & (columns != len(boosts) - 1))
    usual = max(float(own @ common) / max(common.sum(), 1), 1e-6)

    def from_sums(total: Any, weight: Any) -> Any:
        share = total / np.maximum(weight, 1e-6) / usual
        return np.interp(share, (FULL_BOOST_BELOW, NO_BOOST_FROM), (1, 0)).astype(np.float32)

    sums = [np.bincount(family[rows], each, len(family)) for each in (weights * own, weights)]
    overall = from_sums(*(each.sum() for each in sums))
    return float(overall), from_sums(*(each.sum() - each[family] for each in sums))


def _typical(sizes: np.ndarray) -> float:
    """The size of the median known row's class."""
    known = np.sort(sizes[:UNKNOWN])
    return known[np.searchsorted(known.cumsum(), known.sum() / 2)]


def _factors(size: float, sizes: np.ndarray, power: float, largest: float) -> np.ndarray:
    factors = ((size / sizes.clip(min=1)) ** power).clip(1, largest)
    factors[UNKNOWN] = 1
    return factors.astype(np.float32)
