"""The fused score's kernel votes, which fade away from the fitted rows."""

from __future__ import annotations

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from grod._util.arrays import chunks, squared_lengths
from grod.ridge import bandwidth, solve_exactly
from grod.scores.statistics import principal_axes, second_moment

RIDGE = 0.1
# Stored rows are projected on this many principal axes, which cuts the cost and lost no AUROC.
AXES = 256
# Below this, the rows are all alike, and rounding would decide their votes.
LEAST_BANDWIDTH = 1e-4
# Above this many rows, single precision halves the time and the memory.
DOUBLE_PRECISION_ROWS = 1000


def fit_kernel(rows: np.ndarray, classes: np.ndarray) -> dict[str, np.ndarray]:
    """What `votes` needs, from rows (M, d) of unit length and their classes (M,)."""
    dtype = np.float32 if len(rows) > DOUBLE_PRECISION_ROWS else np.float64
    moment = second_moment((rows[part] for part in chunks(len(rows))), rows.shape[1])
    axes = principal_axes(moment)[1][:, :AXES]
    centres = (rows @ axes).astype(dtype)
    squares, mixed = squared_lengths(centres), np.random.default_rng(0).permutation(len(rows))
    width = bandwidth(centres[mixed], squares[mixed], 1)
    width = width if width > LEAST_BANDWIDTH else 1.0

    def kernel(part: np.ndarray) -> np.ndarray:
        return np.exp((2 * centres[part] @ centres.T - squares[part] - squares.T) / width)

    targets = csr_array(classes[:, None] == np.unique(classes), dtype=dtype)
    return {
        "axes": (axes * (2 / width)).astype(dtype),
        "centres": centres,
        "offsets": -(1 + squares[:, 0]) / width,
        "coefficients": solve_exactly(kernel, targets, RIDGE)[0],
    }


def votes(
    queries: Tensor, axes: Tensor, centres: Tensor, offsets: Tensor, coefficients: Tensor
) -> Tensor:
    """(N, classes) for unit queries (N, d): near 1 inside a class, and near 0 far from all."""
    exponents = torch.addmm(offsets, queries.to(axes.dtype) @ axes, centres.T)
    return (exponents.exp_() @ coefficients).double()
