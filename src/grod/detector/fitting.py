"""Fit the votes on a bank, and score each of its rows with its near-copies left out."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from grod._util.arrays import chunks, unit_length
from grod.data.origins import CHECK, TEACHER
from grod.detector import label_targets, style
from grod.detector.bank import Bank
from grod.detector.gains import full_boosts, need, size_gains
from grod.detector.votes import (
    MOST_EXACT_ROWS,
    Arrays,
    VoteScorer,
    joined_views,
    kernel_values,
    place,
)
from grod.embeddings import Embeddings
from grod.errors import InputError

if TYPE_CHECKING:
    from grod.ridge import Family

RIDGE = 0.05
TEACHER_RIDGE = 0.3  # A language model's labels are noisier, and so are fitted less closely.
# The origin, which is unrelated to every input, is a row that gives no class any vote. Without
# it, the class whose rows vary most would claim all that is far from the data.
ORIGIN_RIDGE = 1e-3
# The kernel's width, in median squared distances from a centre to the nearest other one.
BANDWIDTH = 1.25
FEWEST_LANDMARKS = 6_000
# Past this many rows, the points are projected on their principal axes.
PROJECTED_FROM, AXES, ROWS_FOR_AXES = 4_000, 512, 16_000
# Beside the largest vote, an input is familiar by all its votes, and by its nearest centre.
TOTAL_WEIGHT, NEAREST_WEIGHT = 0.3, 0.5
# With the origin at the bank's mean, the total says far more.
TOTAL_WEIGHT_AROUND_MEAN = 1.0
# Label sets say nothing of what is known, so the nearest row and the style distances both count.
TRUST_WITH_LABEL_SETS = 0.8
# The left-out votes are held whole, at 4 bytes each.
MOST_VOTES = 500_000_000
# A template with more variants than this is no single example, and they are left out one by one.
LARGEST_FAMILY = 1000


def check_size(rows: int, classes: int) -> None:
    if rows * classes > MOST_VOTES:
        raise InputError(
            f"{rows:,} rows of {classes:,} classes are too many: rows times classes may be at "
            f"most {MOST_VOTES:,}. Keep fewer rows of the largest classes."
        )


def fit_votes(
    bank: Bank,
    max_rows: int = MOST_EXACT_ROWS,
    families: np.ndarray | None = None,
    queries: Embeddings | None = None,
) -> tuple[VoteScorer, np.ndarray, np.ndarray]:
    """The scorer, and each group's votes (G, K + 1) and OOD score (G,) with its family left out.

    A group of duplicates is one row, whose target is shared among the labels that it was given.
    `queries` are near-copies of the bank's rows, whose answers follow those of the groups. The
    `families` are then those of the bank's rows and of the queries.
    """
    from grod.ridge import bandwidth, solve_exactly, solve_on_landmarks

    if several := bank.marks is not None:
        bank = replace(bank, view_weights=label_targets.view_weights(bank.view_weights))
    first, groups = bank.groups[0], len(bank.groups[0])
    check_size(groups, len(bank.labels))
    families = bank.families if families is None else families
    family = _numbered(families[first], families[len(bank) :])
    trust, tensors, distances = _fit_style(bank, family, queries)
    placement, points, squares = _fit_points(bank, tensors, queries)
    origin = groups + len(bank.names)
    # The places among the points of the groups and the queries. Names and the origin lie between.
    judged = np.r_[:groups, origin + 1 : len(points)]
    exact = origin <= max_rows
    count = min(max_rows, max(FEWEST_LANDMARKS, 2 * (len(bank.labels) + 1)))
    rows = np.arange(origin) if exact else _landmarks(bank.classes[first], count)
    centres, examples = np.append(rows, origin), rows[rows < groups]
    # The distance to a near-copy says nothing about how far a new input will lie.
    examples = examples[np.sort(np.unique(family[examples], return_index=True)[1])]
    examples = rows if bank.unrelated else examples
    sharpness = narrow = 1 / bandwidth(points[examples], squares[examples], BANDWIDTH)
    if several:
        sharpness = 1 / max(label_targets.bandwidth(squares[examples], groups), 1 / narrow)
    tensors = tensors | placement
    tensors["centres"] = points[: origin + 1] if exact else points[centres]
    tensors["sharpness"] = np.array([sharpness], np.float32)
    tensors["centre_terms"] = sharpness * squares[centres, 0]

    def kernel(rows: Any) -> np.ndarray:
        return kernel_values(points[rows], squares[rows], tensors, np)

    def between(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        theirs = {"centres": points[others], "centre_terms": sharpness * squares[others, 0]}
        return kernel_values(points[rows], squares[rows], tensors | theirs, np)

    if several:
        targets, ridge = label_targets.label_targets(bank, between)
        ridges = np.append(np.full(origin, ridge), ORIGIN_RIDGE)
    else:
        targets, ridge, ridges = _targets(bank), RIDGE, _ridges(bank, origin)
    together = _left_out_together(family, judged, groups)
    coefficients, votes = (
        solve_exactly(kernel, targets, ridges, together)
        if exact
        else solve_on_landmarks(kernel, targets, ridge, centres, together)
    )
    votes, sizes = votes[judged] if queries else votes[:groups], targets[:groups].sum(axis=0)
    if several:  # Each label's own cut does for it what these factors do for a class.
        sizes = np.ones_like(sizes)
    # A teacher is asked least about the easiest classes, which does not make them rare.
    untaught = targets[np.setdiff1d(np.arange(groups), _taught_groups(bank))].sum(axis=0)
    gains, boosts = size_gains(sizes), np.minimum(full_boosts(sizes), full_boosts(untaught))
    overall_need, needs = need(boosts, targets[:groups], votes, family)
    if overall_need and boosts.max() > 1:
        tensors["boosts"] = boosts**overall_need
    scorer = VoteScorer(
        tensors | {"coefficients": coefficients * gains},
        dict(bank.view_weights),
        list(distances),
        trust,
        max_rows=max_rows,
        total_weight=TOTAL_WEIGHT_AROUND_MEAN if bank.origin_at_mean else TOTAL_WEIGHT,
        nearest_weight=NEAREST_WEIGHT,
    )
    if several:
        power = 1.0 if bank.unrelated else narrow / sharpness  # Inputs lie far from mere names.
        centres = centres[:-1]
        scorer = replace(scorer, midpoint=0.5, nearest_weight=1.0, nearest_power=power)
    nearest, scores = _nearest_other(kernel, family, judged, centres), np.empty(len(votes))
    for part in chunks(len(votes)):
        own = {view: each[part] for view, each in distances.items()}
        votes[part], scores[part] = scorer.answers(
            votes[part] * gains, nearest[part], own, boosts ** needs[part, None], np
        )
    return scorer, votes, scores


def _ridges(bank: Bank, origin: int) -> np.ndarray:
    """For each target: the groups, the classes' names, and the origin."""
    ridges = np.append(np.full(origin, RIDGE), ORIGIN_RIDGE)
    ridges[_taught_groups(bank)] = TEACHER_RIDGE
    return ridges


def _taught_groups(bank: Bank) -> np.ndarray:
    return bank.groups[1][np.isin(bank.origins, [CHECK, TEACHER])]


def _targets(bank: Bank) -> Any:
    """Sparse rows (G + names + 1, K + 1): the groups, the classes' names, and the origin."""
    from scipy.sparse import csr_array

    (first, group), named, columns = bank.groups, bank.named_classes, len(bank.labels) + 1
    shares = np.append(1 / np.bincount(group)[group], np.ones(len(named))).astype(np.float32)
    rows = np.append(group, len(first) + np.arange(len(named)))
    cells = rows, np.append(bank.classes % columns, named)
    return csr_array((shares, cells), shape=(len(first) + len(named) + 1, columns))


def _numbered(of_groups: np.ndarray, of_queries: np.ndarray) -> np.ndarray:
    """The families of the groups and then of the queries, each as the index of its first group."""
    named, firsts, own, sizes = np.unique_all(of_groups)
    alone = sizes[own] > LARGEST_FAMILY
    numbers = np.where(alone, np.arange(len(own)), firsts[own])
    return np.append(numbers, firsts[np.searchsorted(named, of_queries)])


def _left_out_together(family: np.ndarray, places: np.ndarray, groups: int) -> list[Family]:
    from grod.ridge import Family

    shared = np.flatnonzero(np.bincount(family)[family] > 1)
    shared = shared[family[shared].argsort(kind="stable")]
    members = np.split(shared, np.flatnonzero(np.diff(family[shared])) + 1) if len(shared) else []
    return [Family(places[each[each < groups]], places[each[each >= groups]]) for each in members]


def _nearest_other(
    kernel: Any, family: np.ndarray, places: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """The largest kernel value of each of these points at a centre outside its family."""
    of_points = np.full(max(places.max(initial=0), centres.max()) + 1, -1)
    of_points[places] = family
    parts = (
        kernel(places[rows])[:, : len(centres)].max(
            axis=1, where=family[rows, None] != of_points[centres], initial=0
        )
        for rows in chunks(len(places))
    )
    return np.concatenate([np.empty(0, np.float32), *parts])


def _fit_style(
    bank: Bank, family: np.ndarray, queries: Embeddings | None
) -> tuple[float, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The trust in the votes, what the style distances need, and each family member's distances.

    They are fitted on one row of each family, in views that fine-tuning has not changed.
    """
    if bank.unrelated:  # There are too few rows to have a style.
        lower = bank.unrelated.only("lower").items()
        return 1.0, {f"{name}/mean": unit_length(view).mean(axis=0) for name, view in lower}, {}
    views, first = bank.embeddings, bank.groups[0]
    leaders, led_by = np.unique_inverse(family)
    others = np.setdiff1d(np.arange(len(family)), leaders)
    copies = Embeddings.join(
        [views.take(first[others[others < len(first)]]), queries or Embeddings()]
    )
    untuned = "pretrained" if "pretrained" in views else "top"
    sample = first[: 2 * style.SEPARATION_ROWS]  # Groups are in the order of their digests.
    trust = TRUST_WITH_LABEL_SETS
    if bank.marks is None:
        separation = style.class_separation(views[untuned][sample], bank.classes[sample])
        trust = style.trust_in_votes(separation)
    tensors: dict[str, np.ndarray] = {}
    distances = {}
    for view in (*([untuned] if trust < 1 else []), *views.only("lower")):
        fitted, found = style.fit_distance(
            views[view][first[leaders]], copies[view], led_by[others]
        )
        distances[view] = found[np.append(leaders, others).argsort()]
        tensors |= {f"{view}/{name}": value for name, value in fitted.items()}
    return trust, tensors, distances


def _fit_points(
    bank: Bank, means: Arrays, queries: Embeddings | None
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """The centre and any axes, and a point and a squared length for each target and query."""
    first = bank.groups[0]

    def joined(views: Embeddings) -> np.ndarray:
        return joined_views(views, bank.view_weights, means, np)

    sample = joined(bank.unrelated or bank.embeddings.take(first[:ROWS_FOR_AXES]))
    placement = {"centre": sample.mean(axis=0, dtype=np.float64).astype(np.float32)}
    if len(first) > PROJECTED_FROM and sample.shape[1] > AXES:
        # Uncentred PCA keeps the zero anchor.
        placement["axes"] = np.ascontiguousarray(np.linalg.eigh(sample.T @ sample)[1][:, -AXES:])
    groups = (bank.embeddings.take(first[rows]) for rows in chunks(len(first)))
    parts = [place(joined(views), placement) for views in groups]
    if bank.names:
        parts.append(place(joined(bank.name_embeddings), placement))
    origin = placement["centre"][None] if bank.origin_at_mean else np.zeros_like(sample[:1])
    parts.append(place(origin, placement))
    if queries:
        parts.append(place(joined(queries), placement))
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
