"""The default score: each class's vote, by kernel ridge regression on the bank.

A vote is near 1 inside its class, lower between classes, and 0 for an unrelated input.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from grod._util.arrays import squared_lengths, unit_length
from grod.detector import style
from grod.detector.bank import UNKNOWN
from grod.detector.confidence import sigmoid, softmax
from grod.detector.decisions import Decisions
from grod.embeddings import Embeddings

Arrays = Mapping[str, Any]

VOTES = "votes"
# A row of the lower view that is this close to the mean is rounding, and is not stretched.
SHORTEST_LOWER = 0.01
MOST_EXACT_ROWS = 16_000  # Past this many rows, the centres are a sample of landmarks.
# One standard deviation of a style distance, in votes.
DISTANCE_WEIGHT = 0.25
# Whatever the classes, the lower view's distance counts from this many standard deviations on.
EXCESS_FROM = 3.5
# The power of a rare class's boost that the OOD score takes. All of it would let unknowns in.
BOOST_IN_SCORE = 0.5
# The temperature when too few rows can fit it.
USUAL_TEMPERATURE = 0.065


@dataclass(frozen=True, eq=False)
class VoteScorer:
    """Its maths takes `xp`, which is NumPy, torch, or the symbols of an export's graph."""

    name: ClassVar[str] = VOTES
    tensors: Mapping[str, Any]
    weights: dict[str, float]  # of the views
    style_views: list[str]
    trust: float  # in the votes, against the style distances
    temperature: float = USUAL_TEMPERATURE
    max_rows: int = MOST_EXACT_ROWS
    total_weight: float = 0.0
    nearest_weight: float = 0.0
    # With several labels a row, the vote at which a label's probability is one half.
    midpoint: float | None = None
    nearest_power: float = 1.0  # which turns their wide kernel into a narrow one

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "tensors"}

    @property
    def graph_settings(self) -> dict[str, Any]:
        """Those that an export keeps beside its graph."""
        several = {} if self.midpoint is None else {"midpoint": self.midpoint}
        return {"max_rows": self.max_rows, **several}

    def score(self, embeddings: Embeddings) -> Decisions:
        with np.errstate(invalid="ignore"):  # A broken row stays NaN, and is reported as such.
            return self.decisions(*self.forward(embeddings, np))

    def decisions(self, votes: np.ndarray, scores: np.ndarray) -> Decisions:
        with np.errstate(invalid="ignore"):
            if self.midpoint is None:
                probabilities = softmax(votes[:, :UNKNOWN], self.temperature)
            else:
                probabilities = sigmoid(votes[:, :UNKNOWN] - self.midpoint, self.temperature)
        return Decisions.of(probabilities, scores.astype(np.float64), self.midpoint is not None)

    def forward(self, views: Mapping[str, Any], xp: Any) -> tuple[Any, Any]:
        """The votes (N, K + 1), the last for real unknowns, and the OOD scores (N,)."""
        tensors = self.tensors
        points = place(joined_views(views, self.weights, tensors, xp), tensors)
        kernel = kernel_values(*points, tensors, xp)
        votes = kernel @ tensors["coefficients"]
        distances = {
            view: style.distance(
                views[view], *(tensors[f"{view}/{k}"] for k in ("mean", "whitening", "offset"))
            )
            for view in self.style_views
        }
        if self.midpoint is not None:  # The last centre is the origin, which would cap the score.
            kernel = kernel[:, :-1]
        return self.answers(votes, xp.amax(kernel, axis=1), distances, tensors.get("boosts"), xp)

    def answers(
        self, votes: Any, nearest: Any, distances: Arrays, boosts: Any, xp: Any
    ) -> tuple[Any, Any]:
        """The votes times any `boosts` of rare classes, and the OOD scores."""
        if self.midpoint is None:
            known = votes[:, :UNKNOWN]
            raised = known if boosts is None else known * boosts[..., :UNKNOWN] ** BOOST_IN_SCORE
            familiarity = xp.amax(raised, axis=1) + self.total_weight * known.sum(axis=1)
            familiarity = familiarity + self.nearest_weight * nearest
        else:  # A known input may have no label, so its votes do not show that it is known.
            familiarity = self.nearest_weight * nearest**self.nearest_power
        scores = votes[:, UNKNOWN] - self.trust * familiarity
        for view, distance in distances.items():
            scores = scores + DISTANCE_WEIGHT * (1 - self.trust) * distance
            if view == "lower":
                excess = (distance - EXCESS_FROM).clip(min=0)
                scores = scores + DISTANCE_WEIGHT / 2 * self.trust * excess
        return votes if boosts is None else votes * boosts, scores


def joined_views(views: Arrays, weights: Mapping[str, float], tensors: Arrays, xp: Any) -> Any:
    """Rows whose squared distance is the weighted sum of the views' squared distances."""
    parts = []
    for name, weight in weights.items():
        unit = unit_length(views[name])
        if name == "lower":
            unit = unit_length(unit - tensors["lower/mean"], SHORTEST_LOWER)
        parts.append(weight**0.5 * unit)
    return xp.concatenate(parts, axis=1)


def place(joined: Any, tensors: Arrays) -> tuple[Any, Any]:
    """The points and their squared lengths, which still count what a projection drops."""
    # Centred, so that single precision is spent on the differences.
    points = joined - tensors["centre"]
    return (points @ tensors["axes"] if "axes" in tensors else points), squared_lengths(points)


def kernel_values(points: Any, squares: Any, tensors: Arrays, xp: Any) -> Any:
    """exp(−d / w) between the points (N, r) and the centres (M, r)."""
    sharpness = tensors["sharpness"]
    exponents = (2 * sharpness * points) @ tensors["centres"].T
    exponents -= sharpness * squares
    exponents -= tensors["centre_terms"]
    return xp.exp(exponents)
