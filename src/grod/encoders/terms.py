"""The words view: TF-IDF over a long text's tokens and pairs of tokens.

Each of the commonest terms has a column of its own, since hashing them all into a few thousand
columns drowns what two texts share. A term is known only by its hash.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

MOST_COLUMNS = 2048
BUCKETS, MULTIPLIER = 1_000_003, 2_654_435_761
# A term's weight falls to nothing as its rows fall to this many. So a row gains little from having
# counted toward its own terms, which leaving one out relies on.
RARE = 2
# A subject or an opening line says most. A term there counts this much more, which falls by a
# factor of e in this many tokens.
OPENING_WEIGHT, OPENING_TOKENS = 4.0, 32


class Terms:
    def __init__(self, hashes: np.ndarray, weights: np.ndarray) -> None:
        self.tensors = {"hashes": hashes, "weights": weights}
        # All other terms share one more column, which is dropped.
        self.columns = np.full(BUCKETS, len(hashes), np.int16)
        self.columns[hashes] = np.arange(len(hashes))

    @classmethod
    def fit(cls, texts: Sequence[Sequence[Any]]) -> Terms | None:
        """From the windows of distinct texts. None if they have no terms in common."""
        rows = np.zeros(BUCKETS, np.int64)
        for windows in texts:
            rows[np.unique(np.concatenate([*map(_terms_of, windows)]))] += 1
        common = np.flatnonzero(rows > RARE)
        hashes = np.sort(common[np.argsort(-rows[common], kind="stable")[:MOST_COLUMNS]])
        weights = (1 + np.log((len(texts) + 1) / rows[hashes])) * (1 - RARE / rows[hashes])
        return cls(hashes, weights.astype(np.float32)) if len(hashes) else None

    def embed(self, rows: Sequence[Sequence[int]]) -> np.ndarray:
        """(N, W) of each window's token ids."""
        return np.array([*map(self._of_window, rows)], np.float32) * self.tensors["weights"]

    def _of_window(self, ids: Sequence[int]) -> np.ndarray:
        columns, width = self.columns[_terms_of(ids)], len(self.tensors["weights"])
        early = np.exp(np.r_[: len(ids), 1 : len(ids)] / -OPENING_TOKENS)
        counts, opening = (np.bincount(columns, each, width)[:width] for each in (None, early))
        return counts.clip(max=1) + np.log(counts.clip(min=1)) + OPENING_WEIGHT * opening


def hashes(ids: Any) -> list[Any]:
    """Of each token (B, L) and of each pair of neighbours (B, L − 1), as arrays or as symbols."""
    tokens = (ids + 1) * MULTIPLIER % BUCKETS
    left, right = tokens[:, :-1], tokens[:, 1:]
    return [tokens, (left + right * 2 + left * right) % BUCKETS]


def _terms_of(ids: Any) -> np.ndarray:
    return np.concatenate(hashes(np.asarray(ids, np.int64)[None]), axis=1)[0]
