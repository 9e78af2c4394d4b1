"""Small steps that work on NumPy arrays and on traced tensors alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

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
