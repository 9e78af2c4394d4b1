"""Small steps that work on NumPy arrays and on traced tensors alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

# No step works on more rows than this at once.
CHUNK_ROWS = 1024


def chunks(rows: int) -> Iterator[slice]:
    for start in range(0, rows, CHUNK_ROWS):
        yield slice(start, min(start + CHUNK_ROWS, rows))


def squared_lengths(rows: Any) -> Any:
    """(N, d) to (N, 1)."""
    return (rows * rows).sum(axis=1, keepdims=True)


def unit_length(rows: Any, shortest: float = 1e-12) -> Any:
    """Each row over its length, or over `shortest` if that is more."""
    return rows / squared_lengths(rows).clip(min=shortest**2) ** 0.5


def nearest_neighbours(points: np.ndarray, count: int) -> np.ndarray:
    """(N, count): each unit-length point's nearest ones, in order, and so starting with itself."""
    count, found = min(count, len(points)), []
    for rows in chunks(len(points)):
        distances = -points[rows] @ points.T
        best = np.argpartition(distances, count - 1, axis=1)[:, :count]
        found.append(np.take_along_axis(best, np.take_along_axis(distances, best, 1).argsort(), 1))
    return np.concatenate(found)
