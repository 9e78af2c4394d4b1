"""How much each kind of evidence counts in the fused score."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from grod._util.arrays import chunks
from grod.metrics import ood_metrics

EVIDENCE = (
    "kernel",
    "logit",
    "tuned distance",
    "lower distance",
    "lower excess",
    "pretrained distance",
    "unknown output",
)
# Between these values of `class_detectability`, the weight moves from the distances to the votes.
HARD_BELOW, EASY_FROM = 0.35, 0.55
# The lower layer's distance counts again from this many standard deviations on.
EXCESS_FROM = 3.5
# With real unknowns: the log odds that one unit of the prior score is worth, and how far a weight
# is expected to stray from it.
PRIOR_SLOPE, PRIOR_SPREAD = 2.0, 0.5
MOST_EFFECTIVE_UNKNOWNS = 200


def class_detectability(
    stored: np.ndarray, stored_classes: np.ndarray, held: np.ndarray, held_classes: np.ndarray
) -> float:
    """From 0 to 1: how well the nearest neighbour spots a row once its class is left out.

    Rows are of unit length. Topics and objects score high. Classes that cut across the encoder's
    clusters, such as sentiments, score low.
    """
    with_class, without_class = [], []
    for part in chunks(len(held)):
        cosines = held[part] @ stored.T
        others = held_classes[part, None] != stored_classes
        with_class.append(-cosines.max(axis=1))
        without_class.append(-cosines.max(axis=1, where=others, initial=-1))
    auroc = ood_metrics(np.concatenate(with_class), np.concatenate(without_class))["auroc"]
    return max(2 * auroc - 1, 0.0)


def prior_weights(detectability: float, views: Collection[str]) -> np.ndarray:
    """Separate classes let the classifiers speak. Mixed ones leave it to the untuned distances."""
    trust = float(np.interp(detectability, (HARD_BELOW, EASY_FROM), (0, 1)))
    weights = dict.fromkeys(EVIDENCE, 0.0) | {
        "kernel": trust * detectability,
        "logit": trust * 0.2 * detectability,
        "tuned distance": trust * 0.5 * (1 - detectability),
        "lower excess": trust * 0.5 * ("lower" in views),
    }
    for view in ("pretrained", "lower"):
        weights[f"{view if view in views else 'tuned'} distance"] += 1 - trust
    return np.array([weights[name] for name in EVIDENCE])


def weights_for_unknowns(prior: np.ndarray, known: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Logistic regression on evidence (N, E), held near the prior. No weight is negative."""
    rows = np.concatenate([known, unknown])
    rows = np.column_stack([rows, np.ones(len(rows))])
    targets = np.repeat([0.0, 1.0], [len(known), len(unknown)])
    effective = min(len(known), len(unknown), MOST_EFFECTIVE_UNKNOWNS)
    shares = effective / np.where(targets, len(unknown), len(known))
    start = np.append(PRIOR_SLOPE * prior, 0.0)
    stiffness = np.append(np.full(len(prior), PRIOR_SPREAD**-2), 0.0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = rows @ weights, weights - start
        value = shares @ (np.logaddexp(0, odds) - targets * odds) + stiffness @ moved**2 / 2
        return value, rows.T @ (shares * (expit(odds) - targets)) + stiffness * moved

    bounds = [(0, np.inf)] * len(prior) + [(-np.inf, np.inf)]
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x[:-1] / PRIOR_SLOPE
