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

Voted = tuple[np.ndarray, np.ndarray]  # left-out votes (N, K), and marks that are NaN if unasked


def with_cuts(
    scorer: VoteScorer, votes: np.ndarray, marks: np.ndarray, every_row: Voted | None = None
) -> tuple[VoteScorer, np.ndarray]:
    """The scorer with its probabilities fitted, and the least probability (K,) of each label.

    After fine-tuning, few rows are unseen. They set the common cut, and `every_row`, with those
    that were trained on, sets how far each label's lies from it.
    """
    rows, having = _histograms(votes, marks)
    if len(votes) < FEWEST_ROWS or not 0 < having.sum() < rows.sum():
        return replace(scorer, midpoint=USUAL_CUT), np.full(votes.shape[1], 0.5)
    midpoint, temperature = _platt_scaling(rows.sum(axis=1), having.sum(axis=1))
    common, offsets = _cuts(rows, having)
    if every_row is not None:
        offsets = _cuts(*_histograms(*every_row))[1]
    scorer = replace(scorer, midpoint=midpoint, temperature=temperature)
    return scorer, sigmoid(common + offsets - midpoint, temperature)


def _histograms(votes: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By step of the votes and by label: the rows that were asked, and those that have it."""
    asked, shape = ~np.isnan(marks), (len(STEPS) + 1, votes.shape[1])
    cells = np.ravel_multi_index((np.digitize(votes[asked], STEPS), np.nonzero(asked)[1]), shape)
    rows, having = (
        np.bincount(cells, each, np.prod(shape)).reshape(shape).astype(float)
        for each in (None, marks[asked])
    )
    return rows, having


def _cuts(rows: np.ndarray, having: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cut with the best micro-F1, and each label's own (K,) from there, shrunk."""
    from scipy.ndimage import gaussian_filter1d

    sizes = having.sum(axis=0)
    given, right = (
        gaussian_filter1d(each, BLUR, axis=0)[::-1].cumsum(axis=0)[::-1][1:]
        for each in (rows, having)
    )
    common = _best_cut(right.sum(axis=1) / (given.sum(axis=1) + sizes.sum()).clip(min=1))
    own = _best_cut(right / (given + sizes).clip(min=1))
    # A label that was asked only of rows that have it shows nothing of where it ends.
    evidence = np.minimum(sizes, rows.sum(axis=0) - sizes)
    return common, (own - common) * evidence / (evidence + ROWS_FOR_OWN_CUT)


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
