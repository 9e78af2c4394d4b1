"""Group points with no model to say how tight a class is."""

from __future__ import annotations

import warnings

import numpy as np

from grod._util.arrays import chunks, nearest_neighbours, unit_length
from grod.traffic.grouping import UNGROUPED, group_means

# Groups are found in a sample of this many points, on its principal axes. The others then join.
SAMPLE_ROWS, AXES = 6_000, 128
# Each point moves to the mean of its nearest ones, a few times, which widens the gaps.
SMOOTHED_OVER, SMOOTHING_STEPS = 6, 3
# k-means gets this many centres per square root of the rows. It is too many on purpose: a person
# merges two groups by giving them one name, but splits one only row by row.
CENTRES_PER_ROOT = 2.2
# Groups merge if this share of their points' links to neighbours runs between them, or if their
# points are this nearly as alike across the two as within each.
NEIGHBOURS, LINKED_SHARE, ALIKE_SHARE = 10, 0.12, 0.92
# A point stays in its group if this many of its nearest others are there too.
CONSULTED, FEWEST_AGREEING = 5, 2
# A point outside the sample must be nearer to a group than this share of the group's own.
OUTLYING_SHARE = 0.05


def find_topics(features: np.ndarray, repeats: np.ndarray, smallest: int) -> np.ndarray:
    """A group number for each distinct row of features (N, d), or UNGROUPED.

    Each stands for `repeats` rows, and a group has at least `smallest` rows.
    """
    order = np.random.default_rng(0).permutation(len(features))
    sample, others = np.split(order, [SAMPLE_ROWS])
    points = features - features[sample].mean(axis=0)
    axes = np.linalg.eigh(points[sample].T @ points[sample])[1][:, -AXES:]
    points = unit_length(points @ axes)
    groups = np.full(len(points), UNGROUPED)
    if len(sample) >= smallest:
        groups[sample] = _clustered(points[sample], smallest)
    if len(others) and groups.max() > UNGROUPED:
        groups[others] = _joining(points, groups, others)
    # Each point that is left is a group of its own, which stays if it was sent often enough.
    groups = np.where(groups == UNGROUPED, len(points) + np.arange(len(points)), groups)
    return np.where(np.bincount(groups, repeats)[groups] >= smallest, groups, UNGROUPED)


def _clustered(points: np.ndarray, smallest: int) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # In a handful of points, the nearest few would be all of them.
    reach = int(np.clip(len(points) ** 0.5 / 1.5, 2, NEIGHBOURS))
    nearest, smooth = nearest_neighbours(points, reach + 1), points
    for _ in range(SMOOTHING_STEPS):
        smooth = unit_length(smooth[nearest[:, : min(SMOOTHED_OVER, reach)]].mean(axis=1))
    count = min(int(CENTRES_PER_ROOT * len(points) ** 0.5), len(points) // smallest)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Points coincide.
        found = KMeans(count, n_init=3, random_state=0).fit_predict(smooth)
    groups = _merged(points, np.unique_inverse(found)[1], nearest[:, 1:])
    agreeing = groups[nearest[:, 1 : CONSULTED + 1]] == groups[:, None]
    stays = agreeing.mean(axis=1) >= FEWEST_AGREEING / CONSULTED
    groups[stays], groups[~stays] = np.unique_inverse(groups[stays])[1], UNGROUPED
    return groups


def _merged(points: np.ndarray, groups: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Merge the closest pair of groups until none is close. `nearest` (N, k) are the links."""
    sizes = np.bincount(groups).astype(float)
    links = np.zeros((len(sizes), len(sizes)))
    np.add.at(links, (groups[:, None], groups[nearest]), 1)
    links += links.T
    sums = group_means(points, groups) * sizes[:, None]
    while True:
        cosines = sums @ sums.T
        within = (cosines.diagonal() - sizes) / (sizes * (sizes - 1)).clip(min=1)
        within = np.where(sizes > 1, within.clip(min=0.1), 1)
        alike = cosines / np.outer(sizes, sizes).clip(min=1) / np.sqrt(np.outer(within, within))
        linked = links / np.sqrt(np.outer(links.sum(axis=1), links.sum(axis=1))).clip(min=1)
        closeness = np.triu(np.maximum(alike / ALIKE_SHARE, linked / LINKED_SHARE), 1)
        kept, gone = np.unravel_index(closeness.argmax(), closeness.shape)
        if closeness[kept, gone] < 1:
            return groups
        groups[groups == gone] = kept
        for table in (sizes, sums, links, links.T):
            table[kept] += table[gone]
            table[gone] = 0


def _joining(points: np.ndarray, groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    centres = unit_length(group_means(points, groups))
    least = np.array(
        [np.quantile(points[groups == k] @ each, OUTLYING_SHARE) for k, each in enumerate(centres)]
    )
    found = np.full(len(others), UNGROUPED)
    for rows in chunks(len(others)):
        cosines = points[others[rows]] @ centres.T
        best = cosines.argmax(axis=1)
        found[rows] = np.where(cosines.max(axis=1) >= least[best], best, UNGROUPED)
    return found
