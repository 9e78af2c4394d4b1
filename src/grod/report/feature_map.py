"""Lay a sample of features out in two dimensions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from grod.report.findings import Findings

MOST_KNOWN_POINTS, MOST_UNKNOWN_POINTS, FEWEST_POINTS = 1200, 300, 5


@dataclass(frozen=True)
class FeatureMap:
    known: np.ndarray  # (N, 2)
    classes: np.ndarray  # (N,)
    unknown: list[np.ndarray]  # (M, 2) for each set


def map_features(findings: Findings) -> FeatureMap | None:
    """A t-SNE of unit-length features. None if too few of them differ."""
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(findings.classes))[:MOST_KNOWN_POINTS]
    parts = [findings.known.features[chosen]]
    for each in findings.ood.values():
        share = max(1, MOST_UNKNOWN_POINTS // len(findings.ood))
        parts.append(each.features[rng.permutation(len(each.examples))[:share]])
    features = normalize(np.concatenate(parts))
    if len(np.unique(features.round(4), axis=0)) < FEWEST_POINTS:
        return None
    layout = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=500, random_state=0)
    known, *unknown = np.split(layout.fit_transform(features), np.cumsum([*map(len, parts)])[:-1])
    return FeatureMap(known, findings.classes[chosen], unknown)
