"""A small classification problem on which every score should work."""

from dataclasses import dataclass

import numpy as np

from grod.metrics import ood_metrics
from grod.scores import create


@dataclass
class Case:
    features: np.ndarray
    labels: np.ndarray
    weight: np.ndarray
    bias: np.ndarray
    known: np.ndarray
    unknown: np.ndarray

    @property
    def queries(self):
        return np.concatenate([self.known, self.unknown])

    def logits(self, features):
        return features @ self.weight.T + self.bias

    def fit(self, name, unknown_output=None, **options):
        return create(name, **options).fit(
            self.features,
            self.labels,
            weight=self.weight,
            bias=self.bias,
            unknown_output=unknown_output,
        )

    def auroc(self, score):
        return ood_metrics(score.score(self.known), score.score(self.unknown))["auroc"]


def make_case(rows=150, width=24, classes=3, seed=0):
    """Each class raises its own few coordinates. Unknown rows raise ones that no class does."""
    rng = np.random.default_rng(seed)
    centres = 3.0 * (np.arange(width) % (2 * classes) == np.arange(2 * classes)[:, None])

    def draw(groups):
        return centres[groups] + 0.5 + rng.normal(scale=0.4, size=(len(groups), width))

    labels, asked = np.arange(rows) % classes, np.arange(30) % classes
    weight = (centres[:classes] + rng.normal(scale=0.1, size=(classes, width))) * 3 / width
    bias = rng.normal(scale=0.1, size=classes)
    return Case(draw(labels), labels, weight, bias, draw(asked), draw(asked + classes))
