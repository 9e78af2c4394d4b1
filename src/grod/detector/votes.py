"""The default score: each class's vote, by kernel ridge regression on the bank.

A vote is near 1 inside its class, lower between classes, and 0 for an unrelated input.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from grod._util.arrays import chunks, squared_lengths, unit_length
from grod.detector import style
from grod.detector.bank import UNKNOWN, Bank
from grod.detector.confidence import softmax
from grod.detector.decisions import Decisions
from grod.embeddings import Embeddings
from grod.errors import InputError

Arrays = Mapping[str, Any]

VOTES = "votes"
# A row of the lower view that is this close to the mean is rounding, and is not stretched.
SHORTEST_LOWER = 0.01
RIDGE = 0.05
# The origin, which is unrelated to every input, is a row that gives no class any vote. Without
# it, the class whose rows vary most would claim all that is far from the data.
ORIGIN_RIDGE = 1e-3
# The kernel's width, in median squared distances from a centre to the nearest other one.
BANDWIDTH = 1.25
# A class with a tenth of the typical row's class size has its vote raised by 10 ** this.
GAIN_POWER, LARGEST_GAIN = 0.2, 3.0
MOST_EXACT_ROWS, FEWEST_LANDMARKS = 16_000, 6_000
# Past this many rows, the points are projected on their principal axes.
PROJECTED_FROM, AXES, ROWS_FOR_AXES = 4_000, 512, 16_000
# Beside the largest vote, an input is familiar by all its votes, and by its nearest centre.
TOTAL_WEIGHT, NEAREST_WEIGHT = 0.3, 0.5
# The left-out votes are held whole, at 4 bytes each.
MOST_VOTES = 500_000_000
# One standard deviation of a style distance, in votes.
DISTANCE_WEIGHT = 0.25
# Whatever the classes, the lower view's distance counts from this many standard deviations on.
EXCESS_FROM = 3.5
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

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "tensors"}

    def score(self, embeddings: Embeddings) -> Decisions:
        with np.errstate(invalid="ignore"):  # A broken row stays NaN, and is reported as such.
            return self.decisions(*self.forward(embeddings, np))

    def decisions(self, votes: np.ndarray, scores: np.ndarray) -> Decisions:
        with np.errstate(invalid="ignore"):
            probabilities = softmax(votes[:, :UNKNOWN], self.temperature)
        return Decisions.of(probabilities, scores.astype(np.float64))

    def forward(self, views: Mapping[str, Any], xp: Any) -> tuple[Any, Any]:
        """The votes (N, K + 1), the last for real unknowns, and the OOD scores (N,)."""
        tensors = self.tensors
        points = _placed(_joined(views, self.weights, tensors, xp), tensors)
        kernel = _kernel(*points, tensors, xp)
        votes = kernel @ tensors["coefficients"]
        distances = {
            view: style.distance(
                views[view], *(tensors[f"{view}/{k}"] for k in ("mean", "whitening", "offset"))
            )
            for view in self.style_views
        }
        return votes, self._ood_scores(votes, xp.amax(kernel, axis=1), distances, xp)

    def _ood_scores(self, votes: Any, nearest: Any, distances: Mapping[str, Any], xp: Any) -> Any:
        known = votes[:, :UNKNOWN]
        familiarity = xp.amax(known, axis=1) + self.total_weight * known.sum(axis=1)
        scores = votes[:, UNKNOWN] - self.trust * (familiarity + self.nearest_weight * nearest)
        for view, distance in distances.items():
            scores = scores + DISTANCE_WEIGHT * (1 - self.trust) * distance
            if view == "lower":
                excess = (distance - EXCESS_FROM).clip(min=0)
                scores = scores + DISTANCE_WEIGHT / 2 * self.trust * excess
        return scores


def _joined(views: Arrays, weights: Mapping[str, float], tensors: Arrays, xp: Any) -> Any:
    """Rows whose squared distance is the weighted sum of the views' squared distances."""
    parts = []
    for name, weight in weights.items():
        unit = unit_length(views[name])
        if name == "lower":
            unit = unit_length(unit - tensors["lower/mean"], SHORTEST_LOWER)
        parts.append(weight**0.5 * unit)
    return xp.concatenate(parts, axis=1)


def _placed(joined: Any, tensors: Arrays) -> tuple[Any, Any]:
    """The points and their squared lengths, which still count what a projection drops."""
    # Centred, so that single precision is spent on the differences.
    points = joined - tensors["centre"]
    return (points @ tensors["axes"] if "axes" in tensors else points), squared_lengths(points)


def _kernel(points: Any, squares: Any, tensors: Arrays, xp: Any) -> Any:
    """exp(−d / w) between the points (N, r) and the centres (M, r)."""
    sharpness = tensors["sharpness"]
    exponents = (2 * sharpness * points) @ tensors["centres"].T
    exponents -= sharpness * squares
    exponents -= tensors["centre_terms"]
    return xp.exp(exponents)


def check_size(rows: int, classes: int) -> None:
    if rows * classes > MOST_VOTES:
        raise InputError(
            f"{rows:,} rows of {classes:,} classes are too many: rows times classes may be at "
            f"most {MOST_VOTES:,}. Keep fewer rows of the largest classes."
        )


def fit_votes(
    bank: Bank, max_rows: int = MOST_EXACT_ROWS
) -> tuple[VoteScorer, np.ndarray, np.ndarray]:
    """The scorer, and each group's votes (G, K + 1) and OOD score (G,) with itself left out.

    A group of duplicates is one row, whose target is shared among the labels that it was given.
    """
    from grod.ridge import bandwidth, solve_exactly, solve_on_landmarks

    first = bank.groups[0]
    groups, targets = len(first), _targets(bank)
    check_size(groups, len(bank.labels))
    trust, tensors, distances = _fit_style(bank)
    placement, points, squares = _fit_points(bank, tensors)
    origin = len(points) - 1
    exact = origin <= max_rows
    count = min(max_rows, max(FEWEST_LANDMARKS, 2 * targets.shape[1]))
    rows = np.arange(origin) if exact else _landmarks(bank.classes[first], count)
    centres, examples = np.append(rows, origin), rows[rows < groups]
    sharpness = 1 / bandwidth(points[examples], squares[examples], BANDWIDTH)
    tensors = tensors | placement
    tensors["centres"] = points if exact else points[centres]
    tensors["sharpness"] = np.array([sharpness], np.float32)
    tensors["centre_terms"] = sharpness * squares[centres, 0]

    def kernel(rows: Any) -> np.ndarray:
        return _kernel(points[rows], squares[rows], tensors, np)

    coefficients, votes = (
        solve_exactly(kernel, targets, np.append(np.full(origin, RIDGE), ORIGIN_RIDGE))
        if exact
        else solve_on_landmarks(kernel, targets, RIDGE, centres)
    )
    gains = _gains(targets[:groups].sum(axis=0))
    scorer = VoteScorer(
        tensors | {"coefficients": coefficients * gains},
        dict(bank.view_weights),
        list(distances),
        trust,
        max_rows=max_rows,
        total_weight=TOTAL_WEIGHT,
        nearest_weight=NEAREST_WEIGHT,
    )
    votes = votes[:groups]
    votes *= gains
    nearest = _nearest_other(kernel, groups, centres)
    return scorer, votes, scorer._ood_scores(votes, nearest, distances, np).astype(np.float64)


def _targets(bank: Bank) -> Any:
    """Sparse rows (G + names + 1, K + 1): the groups, the classes' names, and the origin."""
    from scipy.sparse import csr_array

    (first, group), named, columns = bank.groups, bank.named_classes, len(bank.labels) + 1
    shares = np.append(1 / np.bincount(group)[group], np.ones(len(named))).astype(np.float32)
    rows = np.append(group, len(first) + np.arange(len(named)))
    cells = rows, np.append(bank.classes % columns, named)
    return csr_array((shares, cells), shape=(len(first) + len(named) + 1, columns))


def _nearest_other(kernel: Any, groups: int, centres: np.ndarray) -> np.ndarray:
    """Each group's largest kernel value (G,) at a centre other than itself."""
    own = np.arange(groups)
    parts = (
        kernel(own[rows]).max(axis=1, where=own[rows, None] != centres, initial=0)
        for rows in chunks(groups)
    )
    return np.concatenate([*parts])


def _fit_style(bank: Bank) -> tuple[float, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The trust in the votes, what the style distances need, and each group's own distances.

    They are fitted on views that fine-tuning has not changed.
    """
    views, first = bank.embeddings, bank.groups[0]
    untuned = "pretrained" if "pretrained" in views else "top"
    sample = first[: 2 * style.SEPARATION_ROWS]  # Groups are in the order of their digests.
    trust = style.trust_in_votes(
        style.class_separation(views[untuned][sample], bank.classes[sample])
    )
    tensors: dict[str, np.ndarray] = {}
    distances = {}
    for view in (*([untuned] if trust < 1 else []), *views.only("lower")):
        fitted, distances[view] = style.fit_distance(views[view][first])
        tensors |= {f"{view}/{name}": value for name, value in fitted.items()}
    return trust, tensors, distances


def _fit_points(bank: Bank, means: Arrays) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """The centre and any axes, and a point and a squared length for each target."""
    first = bank.groups[0]

    def joined(views: Embeddings) -> np.ndarray:
        return _joined(views, bank.view_weights, means, np)

    sample = joined(bank.embeddings.take(first[:ROWS_FOR_AXES]))
    placement = {"centre": sample.mean(axis=0, dtype=np.float64).astype(np.float32)}
    if len(first) > PROJECTED_FROM and sample.shape[1] > AXES:
        # Uncentred PCA keeps the zero anchor.
        placement["axes"] = np.ascontiguousarray(np.linalg.eigh(sample.T @ sample)[1][:, -AXES:])
    groups = (bank.embeddings.take(first[rows]) for rows in chunks(len(first)))
    parts = [_placed(joined(views), placement) for views in groups]
    if bank.names:
        parts.append(_placed(joined(bank.name_embeddings), placement))
    parts.append(_placed(np.zeros_like(sample[:1]), placement))
    points, squares = map(np.concatenate, zip(*parts, strict=True))
    return placement, points, squares


def _landmarks(classes: np.ndarray, count: int) -> np.ndarray:
    """`count` groups, in proportion by class, and at least one of each class if they fit."""
    _, own, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    order = own.argsort(kind="stable")
    share_before = (np.arange(len(order)) - (sizes.cumsum() - sizes)[own[order]]) / sizes[
        own[order]
    ]
    return np.sort(order[share_before.argsort(kind="stable")[:count]])


def _gains(sizes: np.ndarray) -> np.ndarray:
    """A factor for each column of votes. A small class's rows lie further apart, and vote less."""
    known = np.sort(sizes[:UNKNOWN])
    typical = known[np.searchsorted(known.cumsum(), known.sum() / 2)]
    gains = ((typical / sizes.clip(min=1)) ** GAIN_POWER).clip(1, LARGEST_GAIN)
    gains[UNKNOWN] = 1
    return gains.astype(np.float32)
