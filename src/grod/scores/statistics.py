"""Statistics of many rows, gathered a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from grod.errors import InputError

# Above this many rows, single-precision features are multiplied as they are, twice as fast.
DOUBLE_PRECISION_ROWS = 20_000


def working_type(features: np.ndarray) -> type[np.floating]:
    many_singles = len(features) > DOUBLE_PRECISION_ROWS and features.itemsize <= 4
    return np.float32 if many_singles else np.float64


def second_moment(parts: Iterable[np.ndarray], width: int) -> np.ndarray:
    """(1/N) Σ x xᵀ (d, d), summed in double precision."""
    moment, rows = np.zeros((width, width)), 0
    with np.errstate(over="ignore", invalid="ignore"):
        for part in parts:
            moment += part.T @ part  # NumPy sees the symmetry and halves the work
            rows += len(part)
    if not np.isfinite(moment).all():
        raise InputError("The features are too large to be squared. Scale them down.")
    return moment / rows


def principal_axes(moment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues (d,), falling, and their eigenvectors (d, d), as columns."""
    values, vectors = np.linalg.eigh(moment)
    return values[::-1].clip(min=0), vectors[:, ::-1]
