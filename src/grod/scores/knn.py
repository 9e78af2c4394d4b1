"""The distance to stored known features."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grod._util.arrays import chunks, unit_length
from grod._util.checks import check_count
from grod.errors import InputError
from grod.scores.base import FitData, Score, as_double
from grod.scores.sampling import sample_rows

log = logging.getLogger(__name__)

LARGEST_DEFAULT_K = 50
# A chunk of queries meets this many stored rows at a time.
BLOCK_ROWS = 8192


class NearestNeighbour(Score):
    """KNN (Sun et al. 2022): 2 − 2·cos to the k-th nearest stored row.

    That is their squared distance at unit length. At most `max_rows` rows are stored, at four
    bytes per feature. A stored row is its own neighbour, so calibrate on other rows.
    """

    needs = "features"
    fitted = ("stored", "kth")
    stored: Tensor  # (M, d), float32, of unit length
    kth: int

    def __init__(self, k: int | None = None, max_rows: int = 100_000) -> None:
        super().__init__()
        self.k = None if k is None else check_count("k", k)
        self.max_rows = check_count("max_rows", max_rows)

    def _fit(self, known: FitData) -> dict[str, Any]:
        features, classes = known.features, known.classes
        chosen = np.arange(len(features))
        if len(features) > self.max_rows:
            log.info(f"The score 'knn' stores {self.max_rows} of the {len(features)} rows.")
            chosen = sample_rows(features, classes, self.max_rows)
        if self.k is not None and self.k > len(chosen):
            raise InputError(
                f"The option 'k' ({self.k}) cannot exceed the {len(chosen)} rows that 'knn' stores."
            )
        stored = torch.empty(len(chosen), features.shape[1], dtype=torch.float32)
        for rows in chunks(len(chosen)):
            stored[rows] = unit_length(as_double(features[chosen[rows]]))
        # A k near a class's size would make that whole class look unknown. Without labels,
        # assume ten classes.
        smallest = len(chosen) // 10 if classes is None else np.bincount(classes[chosen]).min()
        default = int(np.clip(smallest // 10, 1, LARGEST_DEFAULT_K))
        return {"stored": stored.numpy(), "kth": self.k or default}

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        queries = unit_length(features)
        # Searching in single precision is fast. Measuring in double precision keeps the batch's
        # rounding out of the score.
        neighbours = self.stored[self._kth_nearest(queries.float())].double()
        return (2 - 2 * (queries * neighbours).sum(dim=1)).clamp_min(0)

    def _kth_nearest(self, queries: Tensor) -> Tensor:
        """For each query, the index (N,) of a stored row."""
        cosines, indices = [], []
        for start in range(0, len(self.stored), BLOCK_ROWS):
            block = self.stored[start : start + BLOCK_ROWS]
            best = (queries @ block.T).topk(min(self.kth, len(block)), dim=1)
            cosines.append(best.values)
            indices.append(best.indices + start)
        places = torch.cat(cosines, dim=1).topk(self.kth, dim=1).indices[:, -1:]
        return torch.cat(indices, dim=1).gather(1, places)[:, 0]
