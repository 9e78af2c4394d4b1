"""Which rows each step trains on. A step's batch depends only on the seed and its number."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from grod.encoders import Batch
from grod.training.rows import Rows

# Separate random streams, so that no two uses of a seed coincide.
ORDER, OUTLIERS, VIEWS, DROPOUT, METHOD, SPANS = range(6)
SPAN_TOKENS = 8


@dataclass(frozen=True)
class Step:
    batch: Batch  # this process's rows
    idle: bool  # with fewer rows than processes, `batch` is a stand-in that must not count
    labels: Tensor  # of every process's rows


@dataclass
class Batches:
    rows: Rows  # the training rows come first
    labels: Tensor  # of the training rows: classes (N,), or marks (N, K + 1)
    outliers: range  # where the real outliers are in `rows`
    outlier_label: int
    outliers_per_step: int
    batch_size: int
    views: int
    seed: int
    most_tokens: int | None = None  # of a row that the frozen blocks have read whole

    @property
    def per_epoch(self) -> int:
        return math.ceil(len(self.labels) / self.batch_size)

    def outlier_labels(self, count: int) -> Tensor:
        classes = torch.full((count,), self.outlier_label)
        return classes if self.labels.ndim == 1 else one_hot(classes, self.outlier_label + 1)

    def step(self, number: int) -> Step:
        epoch, position = divmod(number, self.per_epoch)
        # Batches are drawn at random, never by length, which would change GROD's statistics.
        known = _epoch_batches(len(self.labels), self.per_epoch, self.seed, epoch)[position]
        rng = np.random.default_rng([self.seed, OUTLIERS, number])
        unknown = rng.choice(len(self.outliers), self.outliers_per_step, replace=False)
        indices = [*known.tolist(), *(self.outliers[i] for i in unknown)] * self.views
        labels = torch.cat([self.labels[known], self.outlier_labels(len(unknown))])

        share = range(len(indices))[self.rows.processes.share(len(indices))]
        places = share or range(1)
        own = [indices[place] for place in places]
        if self.views > 1 and self.rows.encoder.augments:
            batch = self.rows.augmented(own, [(self.seed, VIEWS, number, p) for p in places])
        else:
            batch = self.rows.batch(own)
        if self.most_tokens and isinstance(batch.stage, int):
            seeds = ((self.seed, SPANS, number, place) for place in places)
            cut = map(partial(random_spans, most=self.most_tokens), batch.rows(), seeds)
            batch = Batch.of(list(cut), batch.stage)
        return Step(batch, not share, torch.cat([labels] * self.views))

    def steps(self, numbers: range) -> Iterator[Step]:
        """On an accelerator, the host builds the next batch while this one runs."""
        if self.rows.processes.device.type == "cpu" or not numbers:
            yield from map(self.step, numbers)
            return
        with ThreadPoolExecutor(1) as pool:
            ahead = pool.submit(self.step, numbers[0])
            for number in numbers[1:]:
                ready, ahead = ahead, pool.submit(self.step, number)
                yield ready.result()
            yield ahead.result()


def random_spans(tokens: Tensor, seed: Sequence[int], most: int) -> Tensor:
    """Short spans of a long row, in order. The first and the last stay, since some are pooled.

    A step costs less, and the encoder cannot learn a long text by heart.
    """
    if len(tokens) <= most:
        return tokens
    spans = tokens.split(SPAN_TOKENS)
    inner = np.random.default_rng(seed).permutation(np.arange(1, len(spans) - 1))
    return torch.cat([spans[i] for i in (0, *sorted(inner[: most // SPAN_TOKENS - 2]), -1)])


@lru_cache(maxsize=1)
def _epoch_batches(rows: int, batches: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Batches of nearly equal size, so that no tiny last batch gets a full-sized update."""
    return np.array_split(np.random.default_rng([seed, ORDER, epoch]).permutation(rows), batches)


def seed_torch(device: torch.device, *key: int) -> None:
    """Seed the generators in use. `torch.manual_seed` visits every backend, which is slow."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
