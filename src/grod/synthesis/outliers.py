"""Equations 2 to 10: synthetic outliers from one batch.

Shapes depend on the batch's size alone, never on its labels. What a batch does not use is masked.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from grod.synthesis.boundary import boundary_rows, project_pca, project_pca_and_lda
from grod.synthesis.groups import choose_classes, class_slots, mean_weights
from grod.synthesis.mahalanobis import distance_ratios
from grod.synthesis.running import RecentRows

ALPHA_WITH_LDA = 1e-3
ALPHA_WITHOUT_LDA = 0.1
LENGTH_EPSILON = 1e-7


class Outliers(NamedTuple):
    """Candidates (M, d), with gradients, and the mask (M,) of those that count as outliers."""

    points: Tensor
    kept: Tensor


class _Boundary(NamedTuple):
    """Group 0 is the batch with its PCA directions; the others are classes with LDA's."""

    groups: Tensor  # (G, B)
    indices: Tensor  # (G, directions, 2)
    exists: Tensor  # (G, directions)
    filter_groups: Tensor  # the chosen classes, or the batch when there are none
    paper_alpha: Tensor  # a scalar that depends on whether any class was chosen


def extend_outward(boundary: Tensor, centres: Tensor, alpha: Tensor | float) -> Tensor:
    """Equation 6: move rows (..., d) a distance α away from their centres."""
    offsets = boundary - centres
    lengths = torch.linalg.vector_norm(offsets, dim=-1, keepdim=True)
    # A row at its centre has no direction, and a slope of α/1e-7 that overflows half precision.
    return boundary + offsets * (alpha * (lengths > LENGTH_EPSILON) / (lengths + LENGTH_EPSILON))


def sample_around(centres: Tensor, alpha: Tensor | float, num: int) -> Tensor:
    """Equation 7: `num` draws from N(u, α/3·I) for each u in (..., d), as (..., num, d)."""
    shape = (*centres.shape[:-1], num, centres.shape[-1])
    noise = torch.randn(shape, dtype=centres.dtype, device=centres.device)
    return centres.unsqueeze(-2) + noise * (alpha / 3) ** 0.5


def filter_id_like(ratios: Tensor, exists: Tensor, strength: float) -> Tensor:
    """Equation 10: the mask (M,) of candidates whose distance ratio reaches 1 + Λ."""
    excess = ratios - 1
    margin = 10 * strength * excess.where(exists, 0).sum() / exists.sum()
    return exists & (excess >= margin)


def cap_at_random(kept: Tensor, limit: Tensor) -> Tensor:
    """Leave at most `limit` of the mask (M,) set, each with the same chance."""
    order = torch.rand(len(kept), device=kept.device).argsort()
    shuffled = kept[order]
    return kept.scatter(0, order, shuffled & (shuffled.cumsum(dim=0) <= limit))


def synthesize(
    features: Tensor,
    labels: Tensor,
    num_classes: int,
    *,
    alpha: float | None,
    num: int,
    filter_strength: float | None,
    always_lda: bool = False,
    recent: RecentRows | None = None,
) -> Outliers:
    """Outliers for features (B, d), in single or double precision, with labels (B,).

    Rows labelled `num_classes` take no part. `alpha=None` is the paper's rule, and
    `filter_strength=None` keeps every candidate up to the cap. Call it outside autocast.
    With `recent`, which must hold this batch, centres and distances are those of its rows.
    """
    # MPS has no double precision.
    device = torch.device("cpu") if features.device.type == "mps" else features.device
    labels = labels.to(device)
    known = (labels < num_classes)[None]
    rows = features.detach().to(device).to(torch.float64, copy=True)
    batch_mean = mean_weights(known) @ rows
    rows.sub_(batch_mean).mul_(known.T.double())
    gram = rows @ rows.T

    directions = min(num, *features.shape)
    boundary = _find_boundary(gram, labels, num_classes, directions, num, int(always_lda))
    if recent is None:
        centres = torch.addmm(batch_mean, mean_weights(boundary.groups), rows)
    else:
        of_classes, overall = recent.centres(device)
        members = boundary.groups[1:].int().argmax(dim=1)
        centres = torch.cat([overall, of_classes[labels[members].clamp_max(num_classes - 1)]])
    step = boundary.paper_alpha.to(features.dtype).to(features.device) if alpha is None else alpha
    sources = features.index_select(0, boundary.indices.flatten().to(features.device))
    extended = extend_outward(
        sources.view(len(centres), -1, features.shape[1]),
        centres.to(features.dtype).to(features.device)[:, None],
        step,
    )
    points = sample_around(extended, step, num).flatten(end_dim=-2)

    kept = boundary.exists[:, :, None].expand(-1, -1, 2 * num).flatten()
    candidates = points.detach().to(device).double()
    if recent is not None:
        distances, references = recent.distances(candidates)
        distance, nearest = distances.min(dim=0)
        ratios, kept = distance / references[nearest], kept & distance.isfinite()
    if filter_strength is not None:
        if recent is None:
            ratios = distance_ratios(candidates - batch_mean, rows, gram, boundary.filter_groups)
        kept = filter_id_like(ratios, kept, filter_strength)
    kept = cap_at_random(kept, known.sum() // num_classes + 2)
    return Outliers(points, kept.to(features.device))


def _find_boundary(
    gram: Tensor, labels: Tensor, num_classes: int, directions: int, num: int, fewest: int
) -> _Boundary:
    """Equations 2 to 5."""
    batch = (labels < num_classes)[None]
    rank = torch.arange(1, directions + 1, device=gram.device)
    # n rows span n − 1 directions, but even a single row is its own boundary.
    pca_exists = rank + (rank > 1) <= batch.sum(dim=1, keepdim=True)
    slots = class_slots(len(labels), num_classes, num, fewest)
    if slots == 0:
        indices = boundary_rows(project_pca(gram, directions), batch)
        return _Boundary(batch, indices, pca_exists, batch, gram.new_full((), ALPHA_WITHOUT_LDA))

    membership = labels == torch.arange(num_classes, device=gram.device)[:, None]
    chosen = choose_classes(membership, num, slots, fewest)
    pca, lda = project_pca_and_lda(gram, membership, directions)
    in_use = chosen.any(dim=1, keepdim=True)
    lda_exists = in_use & (rank < membership.any(dim=1).sum())
    return _Boundary(
        groups=torch.cat([batch, chosen]),
        indices=torch.cat([boundary_rows(pca, batch), boundary_rows(lda, chosen)]),
        exists=torch.cat([pca_exists, lda_exists]),
        filter_groups=torch.cat([chosen[:1].where(in_use[0], batch), chosen[1:]]),
        paper_alpha=gram.new_full((), ALPHA_WITH_LDA).where(in_use[0, 0], ALPHA_WITHOUT_LDA),
    )
