"""What the votes are fitted to when a row may have several labels."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from grod._util.arrays import chunks
from grod.detector.bank import UNASKED, UNKNOWN, Bank

Between = Callable[[np.ndarray, np.ndarray], np.ndarray]  # the kernel between two lists of rows

# Labels combine freely, so the kernel is wide, and the votes nearly add up over an input's parts.
# Its width, in mean squared distances between two rows, narrows between these numbers of rows.
BANDWIDTHS, BANDWIDTH_ROWS = (2.0, 1.25), (200, 2000)
# A name is nothing but its label, which is only a part of what a row says.
NAME_VOTE = 2.5
# A label often hangs on a single word.
VIEW_FACTORS = {"lexical": 3.0, "lower": 1.5}
# The first suits labels that follow from the input, and the last those that people disagree on.
RIDGES = (0.02, 0.1, 0.5)
TRIAL_ROWS, FEWEST_JUDGED = 1000, 30
# While an unasked label is guessed, its absence is fitted this loosely.
UNASKED_RIDGE = 1.0
# The guess rises from 0 to 1 between these shares of the vote of the rows that have the label.
GUESSED_BETWEEN = (0.3, 0.7)
GUESSING_ROUNDS = 3
# Those shares make up for the many rows that pull the vote down. Few rows do not, and need more.
STRICTER_BY, MANY_UNASKED = 0.35, 0.7


def bandwidth(squares: np.ndarray, rows: int) -> float:
    """The points are centred, so their mean squared distance is twice that of their `squares`."""
    factor = np.interp(np.log1p(rows), np.log(BANDWIDTH_ROWS), BANDWIDTHS)
    return float(factor * 2 * squares.mean())


def view_weights(weights: Mapping[str, float]) -> dict[str, float]:
    return {name: weight * VIEW_FACTORS.get(name, 1) for name, weight in weights.items()}


def group_marks(bank: Bank) -> np.ndarray:
    """(G, K): the share of each group's rows that has the label, or NaN if none was asked."""
    assert bank.marks is not None
    given, asked = np.zeros((2, len(bank.groups[0]), len(bank.labels)), np.float32)
    np.add.at(given, bank.groups[1], bank.marks == 1)
    np.add.at(asked, bank.groups[1], bank.marks != UNASKED)
    return np.divide(given, asked, out=np.full_like(given, np.nan), where=asked > 0)


def label_targets(bank: Bank, between: Between) -> tuple[Any, float]:
    """Sparse rows (G + names + 1, K + 1) of the groups, the names and the origin, and a ridge."""
    from scipy.sparse import csr_array

    first, named, count = bank.groups[0], bank.named_classes, len(bank.labels)
    targets = np.zeros((len(first) + len(named) + 1, count + 1), np.float32)
    targets[: len(first), :count] = group_marks(bank)
    targets[: len(first), count] = bank.classes[first] == UNKNOWN
    targets[len(first) + np.arange(len(named)), named] = NAME_VOTE
    unasked = np.isnan(targets)
    patterns, pattern = np.unique(np.packbits(unasked, axis=0), axis=1, return_inverse=True)
    for index in np.flatnonzero(patterns.any(axis=0)):
        columns = np.flatnonzero(pattern == index)
        targets[:, columns] = _guessed(targets[:, columns], len(first), between)
    return csr_array(targets), _best_ridge(targets, bank.trained[first], between)


def _left_out(
    targets: np.ndarray, rows: np.ndarray, ridges: Any, between: Between
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.sparse import csr_array

    from grod.ridge import solve_exactly

    return solve_exactly(lambda part: between(rows[part], rows), csr_array(targets[rows]), ridges)


def _guessed(targets: np.ndarray, groups: int, between: Between) -> np.ndarray:
    """Columns that are NaN in the same rows, filled in from a fit in which those count little.

    Taking them for absent would outvote a new label wherever old rows should have had it.
    """
    is_unasked, targets = np.isnan(targets[:, 0]), np.nan_to_num(targets)
    unasked, asked = np.flatnonzero(is_unasked), np.flatnonzero(~is_unasked[:groups])
    asked = asked[np.argsort(~targets[asked].any(axis=1), kind="stable")]
    tried = unasked[:TRIAL_ROWS]  # Groups are in the order of their digests.
    rows = np.r_[tried, asked[:TRIAL_ROWS], groups : len(targets)]
    ridges = np.where(is_unasked[rows], UNASKED_RIDGE, RIDGES[0])
    having = targets[rows] * (rows < groups)[:, None]
    shift = np.interp(len(unasked) / groups, (0, MANY_UNASKED), (STRICTER_BY, 0))
    ramp = np.add(GUESSED_BETWEEN, shift)
    for _ in range(GUESSING_ROUNDS):
        coefficients, left_out = _left_out(targets, rows, ridges, between)
        # One imagined row with a full vote keeps a label of very few rows from spreading.
        usual = ((np.vecdot(having.T, left_out.T) + 1) / (having.sum(axis=0) + 1)).clip(min=0.1)
        targets[tried] = np.interp(left_out[: len(tried)] / usual, ramp, (0, 1))
    rest = unasked[len(tried) :]
    for part in map(rest.__getitem__, chunks(len(rest))):
        votes = between(part, rows) @ coefficients
        targets[part] = np.interp(votes / usual, ramp, (0, 1))
    return targets


def _best_ridge(targets: np.ndarray, trained: np.ndarray, between: Between) -> float:
    """By the left-out squared error of rows that the encoder never saw."""
    judged = np.flatnonzero(~trained)[:TRIAL_ROWS]
    if len(judged) < FEWEST_JUDGED:
        return RIDGES[1] if trained.any() else RIDGES[0]
    rows = np.r_[judged, np.flatnonzero(trained)[:TRIAL_ROWS], len(trained) : len(targets)]

    def error(ridge: float) -> float:
        votes = _left_out(targets, rows, ridge, between)[1][: len(judged)]
        return float(np.square(votes - targets[judged]).sum())

    return min(RIDGES, key=error)
