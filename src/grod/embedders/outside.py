"""Checks on embeddings that a function or a server makes, which grod neither holds nor controls."""

from __future__ import annotations

from typing import Any

import numpy as np

from grod._util.arrays import squared_lengths, unit_length
from grod.errors import EmbedderError

# A model stores this text's embedding, which shows whether the same embedder is answering.
PROBE = "Hello, could you please help me with the order that I paid for last week?"
# Between unit vectors. It is a cosine of 0.99, which leaves room for other hardware and precision.
LARGEST_DRIFT = 0.14


def as_rows(found: Any, count: int, dimension: int | None, who: str) -> np.ndarray:
    """A float32 array (count, dimension)."""
    try:
        rows = np.array(found.tolist() if hasattr(found, "detach") else found, dtype=np.float32)
    except (ValueError, TypeError):
        raise EmbedderError(f"{who} did not give rows of numbers, all of one length.") from None
    if rows.ndim != 2 or not rows.shape[1]:
        raise EmbedderError(f"{who} gave the shape {rows.shape}, and not one vector per input.")
    if len(rows) != count:
        raise EmbedderError(f"{who} gave {len(rows):,} vectors for {count:,} inputs.")
    if dimension not in (None, rows.shape[1]):
        raise _changed(who, f"vectors of {rows.shape[1]:,} values in place of {dimension:,}")
    return rows


def check_probe(found: np.ndarray, stored: list[float], who: str) -> None:
    now, then = unit_length(np.array([found, stored], np.float64))
    if not np.linalg.norm(now - then) <= LARGEST_DRIFT:
        raise _changed(who, "another vector for the same text")


def without_zeros(rows: np.ndarray) -> np.ndarray:
    """A vector whose length is zero, or overflows, has no direction. It becomes NaN."""
    with np.errstate(over="ignore"):
        squares = squared_lengths(rows)
    return np.where((squares > 0) & (squares < np.inf), rows, np.float32("nan"))


def _changed(who: str, sign: str) -> EmbedderError:
    return EmbedderError(
        f"{who} has changed since this model was trained: it gives {sign}. Use the original "
        "embedding model, or train again."
    )
