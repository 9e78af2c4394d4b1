"""From votes to labels, when a row may have several: their probabilities, and each one's cut."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from grod.detector.confidence import sigmoid
from grod.detector.votes import VoteScorer

# The votes at which a cut may lie, and how many of these steps each row is blurred over.
STEPS, BLUR = np.linspace(0.0, 1.0, 101), 3.0
# A label with this many rows lies halfway between its own best cut and the common one.
ROWS_FOR_OWN_CUT = 30
FEWEST_ROWS, USUAL_CUT = 20, 0.37


def with_cuts(
    scorer: VoteScorer, votes: np.ndarray, marks: np.ndarray
) -> tuple[VoteScorer, np.ndarray]:
    """The scorer with its probabilities fitted, and the least probability (K,) of each label.

    The `votes` (N, K) are left-out ones. The true `marks` are NaN where nobody was asked.
    """
    from scipy.ndimage import gaussian_filter1d

    asked = ~np.isnan(marks)
    steps, columns = np.digitize(votes[asked], STEPS), np.nonzero(asked)[1]
    shape = len(STEPS) + 1, votes.shape[1]
    cells = np.ravel_multi_index((steps, columns), shape)
    rows, having = (
        np.bincount(cells, each, np.prod(shape)).reshape(shape).astype(float)
        for each in (None, marks[asked])
    )
    sizes = having.sum(axis=0)
    if len(votes) < FEWEST_ROWS or not 0 < sizes.sum() < asked.sum():
        return replace(scorer, midpoint=USUAL_CUT), np.full(votes.shape[1], 0.5)
    midpoint, temperature = _platt_scaling(rows.sum(axis=1), having.sum(axis=1))
    given, right = (
        gaussian_filter1d(each, BLUR, axis=0)[::-1].cumsum(axis=0)[::-1][1:]
        for each in (rows, having)
    )
    common = _best_cut(right.sum(axis=1) / (given.sum(axis=1) + sizes.sum()))
    own = _best_cut(right / (given + sizes).clip(min=1))
    # A label that was asked only of rows that have it shows nothing of where it ends.
    evidence = np.minimum(sizes, asked.sum(axis=0) - sizes)
    cuts = common + (own - common) * evidence / (evidence + ROWS_FOR_OWN_CUT)
    scorer = replace(scorer, midpoint=midpoint, temperature=temperature)
    return scorer, sigmoid(cuts - midpoint, temperature)


def _best_cut(f1: np.ndarray) -> np.ndarray:
    """The middle of the cuts that are as good as the best, along the first axis."""
    best = f1 >= f1.max(axis=0) - 1e-4
    return STEPS @ best / best.sum(axis=0)


def _platt_scaling(rows: np.ndarray, having: np.ndarray) -> tuple[float, float]:
    """The midpoint and temperature of a logistic curve, from counts at each step of the votes."""
    from scipy.optimize import minimize

    votes = np.append(STEPS, 1 + STEPS[1]) - STEPS[1] / 2
    # Platt's smoothing: n right rows justify a probability of about 1 − 1/n, and not of 1.
    yes, no = having.sum(), (rows - having).sum()
    targets = having * (yes + 1) / (yes + 2) + (rows - having) / (no + 2)

    def loss(curve: np.ndarray) -> float:
        odds = (votes - curve[0]) / curve[1]
        return float(rows @ np.logaddexp(0, odds) - targets @ odds)

    found = minimize(loss, (0.5, 0.1), method="Nelder-Mead", bounds=[(0, 2), (0.03, 1)]).x
    return float(found[0]), float(found[1])
