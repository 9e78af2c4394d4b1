"""The words view: TF-IDF over a long text's tokens and pairs of tokens.

Each of the commonest terms has a column of its own, since hashing them all into a few thousand
columns drowns what two texts share. A term is known only by its hash. The maths is written once,
for a model and for the trace of an export.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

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
        self._weights = torch.tensor(weights)
        # All other terms share one more column, which is dropped.
        self._columns = torch.full((BUCKETS,), len(hashes), dtype=torch.int16)
        self._columns[torch.tensor(hashes)] = torch.arange(len(hashes), dtype=torch.int16)

    @classmethod
    def fit(cls, texts: Sequence[Sequence[Tensor]]) -> Terms | None:
        """From the windows of distinct texts. None if they have no terms in common."""
        rows = np.zeros(BUCKETS, np.int64)
        for windows in texts:
            rows[torch.cat([_hashes(ids[None])[0] for ids in windows]).unique().numpy()] += 1
        common = np.flatnonzero(rows > RARE)
        hashes = np.sort(common[np.argsort(-rows[common], kind="stable")[:MOST_COLUMNS]])
        weights = (1 + np.log((len(texts) + 1) / rows[hashes])) * (1 - RARE / rows[hashes])
        return cls(hashes, weights.astype(np.float32)) if len(hashes) else None

    def embed(self, rows: Sequence[Tensor]) -> np.ndarray:
        """(N, W) of each window's token ids."""
        ids = pad_sequence(list(rows), batch_first=True, padding_value=-1)
        return self.of_padded(ids.clamp(min=0), ids >= 0).numpy()

    def of_padded(self, ids: Tensor, mask: Tensor) -> Tensor:
        """(B, W) of token ids (B, L) that are padded on the right."""
        present = torch.cat([mask, mask[:, 1:]], dim=1).float()
        places = torch.ones_like(ids).cumsum(dim=1) - 1
        early = (torch.cat([places, places[:, 1:]], dim=1).float() / -OPENING_TOKENS).exp()
        columns = self._columns[_hashes(ids)].long()

        def summed(values: Tensor) -> Tensor:
            sums = values.new_zeros(ids.shape[0], len(self._weights) + 1)
            return sums.scatter_add(1, columns, values)[:, :-1]

        counts = summed(present)
        frequencies = counts.clamp(max=1) + counts.clamp(min=1).log()
        return (frequencies + OPENING_WEIGHT * summed(present * early)) * self._weights


def _hashes(ids: Tensor) -> Tensor:
    """(B, 2L − 1): of each token, and then of each pair of neighbours."""
    tokens = (ids + 1) * MULTIPLIER % BUCKETS
    pairs = (tokens[:, :-1] + tokens[:, 1:] * 2 + tokens[:, :-1] * tokens[:, 1:]) % BUCKETS
    return torch.cat([tokens, pairs], dim=1)
