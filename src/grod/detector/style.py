"""Notice a change of style or domain, which votes miss when the classes are not topics."""

from __future__ import annotations

from typing import Any

import numpy as np

from grod._util.arrays import chunks, squared_lengths, unit_length

SEPARATION_ROWS = 1500
# Between these separations, the weight moves from the distances to the votes.
MIXED_BELOW, SEPARATE_FROM = 0.1, 0.3
# Rows of equal spread in every direction that join the covariance, for each of its columns.
PRIOR_ROWS_PER_COLUMN = 0.1
SMALLEST_SPREAD = 1e-6


def class_separation(features: np.ndarray, classes: np.ndarray) -> float:
    """2 · AUROC − 1 for telling, by their cosine, whether two rows share a class.

    Intents and objects are well above 0.3. Classes that cut across the encoder's clusters, such as
    sentiments, are near 0.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(classes >= 0))[:SEPARATION_ROWS]
    points, pairs = unit_length(features[rows].astype(np.float64)), np.triu_indices(len(rows), 1)
    cosines, alike = (points @ points.T)[pairs], classes[rows][pairs[0]] == classes[rows][pairs[1]]
    if alike.all() or not alike.any():
        return 1.0
    others = np.sort(cosines[~alike])
    return float(2 * np.searchsorted(others, cosines[alike] + 1e-9).mean() / len(others) - 1)


def trust_in_votes(separation: float) -> float:
    return float(np.interp(separation, (MIXED_BELOW, SEPARATE_FROM), (0, 1)))


def fit_distance(
    view: np.ndarray, copies: np.ndarray | None = None, originals: np.ndarray | None = None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """One Gaussian over the view's rows (N, d) at unit length.

    Returns what `distance` needs, and each row's `distance` from a fit without it. Those of any
    `copies` (C, d) follow, each from a fit without the row that `originals` (C,) names.
    """
    count, width = view.shape
    parts = list(chunks(count))

    def unit(rows: Any) -> np.ndarray:
        return unit_length(view[rows].astype(np.float64))

    mean = sum(unit(rows).sum(axis=0) for rows in parts) / count
    scatter = sum((centred := unit(rows) - mean).T @ centred for rows in parts)
    variances, axes = np.linalg.eigh(scatter)
    prior = max(PRIOR_ROWS_PER_COLUMN * variances.sum() / count, SMALLEST_SPREAD**2)
    whitening = axes / np.sqrt(variances.clip(min=0) + prior)
    squares = np.concatenate([squared_lengths((unit(rows) - mean) @ whitening) for rows in parts])
    # Sherman–Morrison, for the mean and the scatter without the row.
    shift = count / max(count - 1, 1)
    left_out = np.sqrt(shift**2 * squares[:, 0] / (1 - shift * squares[:, 0]).clip(min=1e-9))
    # Rows that are all alike would otherwise make rounding look unknown.
    centre, spread = left_out.mean(), max(left_out.std(), 0.01 * left_out.mean(), width**-0.5 / 1e3)
    if copies is not None and originals is not None:
        own = (unit(originals) - mean) @ whitening
        theirs = (unit_length(copies.astype(np.float64)) - mean) @ whitening + (shift - 1) * own
        along = np.vecdot(own, theirs) ** 2 / (1 - shift * squares[originals, 0]).clip(min=1e-9)
        left_out = np.append(left_out, np.sqrt(np.vecdot(theirs, theirs) + shift * along))
    fitted = {"mean": mean, "whitening": whitening / spread, "offset": np.array([centre / spread])}
    return {k: v.astype(np.float32) for k, v in fitted.items()}, (left_out - centre) / spread


def distance(view: Any, mean: Any, whitening: Any, offset: Any) -> Any:
    """The Mahalanobis distance (N,), in standard deviations above that of the bank's rows."""
    return squared_lengths((unit_length(view) - mean) @ whitening)[:, 0] ** 0.5 - offset
