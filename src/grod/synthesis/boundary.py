"""Equations 2 and 3: the rows at the edge of a batch, found from its B×B Gram matrix."""

from __future__ import annotations

import torch
from torch import Tensor

from grod.synthesis.groups import mean_weights
from grod.synthesis.mahalanobis import RIDGE, ridge_cholesky


def leading_eigenvectors(matrices: Tensor, count: int) -> Tensor:
    """From symmetric matrices (..., B, B) to (..., B, count), the largest eigenvalue first.

    On CUDA this is the one place where the host waits for the device.
    """
    # Overflowed features must end in a loss that is not finite, which loss scalers expect,
    # and not in an exception from the solver.
    vectors = torch.linalg.eigh(matrices.nan_to_num(0.0, 0.0, 0.0)).eigenvectors
    return vectors[..., -count:].flip(-1)


def project_pca(gram: Tensor, count: int) -> Tensor:
    """Equation 2: the rows' principal coordinates (B, count), each up to a factor."""
    return leading_eigenvectors(gram, count)


def project_pca_and_lda(gram: Tensor, membership: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Equation 2: principal and Fisher coordinates, (B, count) each, from one solver call.

    Let M hold each row's class mean and W its offset from that mean. Fisher's directions are
    (WᵀW + rI)⁻¹Mᵀv, for the leading eigenvectors v of M(WᵀW + rI)⁻¹Mᵀ, with r = rows · 1e-4.
    Woodbury's identity turns both into B×B products. The Fisher coordinates are those of W:
    they order the rows within a class, and nothing cancels in them.
    """
    averaging = membership.double().T @ mean_weights(membership)
    means_rows = averaging @ gram
    means_means = means_rows @ averaging
    means_offsets = means_rows - means_means
    offsets_offsets = gram - means_rows.T - means_offsets
    factor = ridge_cholesky(offsets_offsets, RIDGE * membership.sum().clamp_min(1).double())
    whitened = torch.linalg.solve_triangular(factor, means_offsets.T, upper=False)
    fisher = torch.addmm(means_means, whitened.T, whitened, alpha=-1)
    pca, mixtures = leading_eigenvectors(torch.stack([gram, fisher]), count)
    return pca, torch.linalg.solve_triangular(factor.T, whitened @ mixtures, upper=True)


def boundary_rows(coordinates: Tensor, groups: Tensor) -> Tensor:
    """Equation 3: indices (G, count, 2) of each group's two extreme rows on each coordinate."""
    outside, values = ~groups[:, None, :], coordinates.T
    largest = values.masked_fill(outside, -torch.inf).argmax(dim=2)
    smallest = values.masked_fill(outside, torch.inf).argmin(dim=2)
    # In batch order, so that the arbitrary sign of an eigenvector changes nothing.
    return torch.stack([largest.minimum(smallest), largest.maximum(smallest)], dim=2)
