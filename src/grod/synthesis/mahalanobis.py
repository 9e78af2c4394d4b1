"""Equations 8 and 9 by Woodbury's identity. Its subtraction cancels: use double precision."""

from __future__ import annotations

import torch
from torch import Tensor

from grod.synthesis.groups import mean_weights

RIDGE = 1e-4
# A group of identical rows has a reference distance of zero, which cannot divide.
SMALLEST_REFERENCE = 1e-6


def ridge_cholesky(matrix: Tensor, ridge: Tensor) -> Tensor:
    """The lower Cholesky factor of matrix + diag(ridge), without waiting for the device."""
    shifted = matrix.clone()
    shifted.diagonal().add_(ridge)
    return torch.linalg.cholesky_ex(shifted).L


def group_distances(
    points: Tensor, rows: Tensor, gram: Tensor, groups: Tensor
) -> tuple[Tensor, Tensor]:
    """Dist (G, M) from points (M, d) to disjoint groups (G, B) of rows (B, d), and equation 8 (G,).

    With W a group's n centred rows, z = x − μ and r = (n − 1)·1e-4,

        Dist = (‖z‖² − (Wz)ᵀ(WWᵀ + rI)⁻¹(Wz)) / 1e-4,

    and the mean Dist of the group's own rows is (n − 1)/n · trace(I − r(WWᵀ + rI)⁻¹). All groups
    share one factorisation, as the blocks of one matrix. `gram` is rows @ rows.T.
    """
    members, weights = groups.double(), mean_weights(groups)
    sizes = members.sum(dim=1)
    ridge = RIDGE * ((sizes - 1) @ members).clamp_min(1)

    # Inner products, named for their two sides. An offset is a row minus its group's mean.
    rows_points = rows @ points.T
    means_points = weights @ rows_points
    means_rows = weights @ gram
    own_mean_row = (means_rows * members).sum(dim=0)
    mean_squares = (means_rows * weights).sum(dim=1)
    offset_own_mean = own_mean_row - mean_squares @ members
    offsets_offsets = (gram - own_mean_row - offset_own_mean[:, None]) * (members.T @ members)
    offsets_z = rows_points - members.T @ means_points - offset_own_mean[:, None]
    z_squares = points.square().sum(dim=1) - 2 * means_points + mean_squares[:, None]

    identity = torch.eye(len(rows), dtype=rows.dtype, device=rows.device)
    factor = ridge_cholesky(offsets_offsets, ridge)
    whitening = torch.linalg.solve_triangular(factor, identity, upper=False)
    distances = (z_squares - members @ (whitening @ offsets_z).square()) / RIDGE
    references = (sizes - 1) * (weights @ (1 - ridge * whitening.square().sum(dim=0)))
    return distances, references


def distance_ratios(points: Tensor, rows: Tensor, gram: Tensor, groups: Tensor) -> Tensor:
    """Equation 9: each point's distance to its nearest group over that group's reference, (M,)."""
    distances, references = group_distances(points, rows, gram, groups)
    distance, nearest = distances.masked_fill(~groups.any(dim=1, keepdim=True), torch.inf).min(0)
    return distance / references.clamp_min(SMALLEST_REFERENCE)[nearest]
