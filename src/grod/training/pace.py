"""About how long work takes on this machine.

Work is counted in forward passes of one row through the whole encoder, and one such pass is timed.
A pass that keeps gradients counts as `slowdown` passes, because some processors have faster
products only for the others.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import torch

from grod.data import Input
from grod.data.cells import counted
from grod.encoders import Batch, Encoder
from grod.encoders.arithmetic import in_precision
from grod.options import Options
from grod.training.run import FEWEST_PROBE_ROWS

# Forward, and backward for both the inputs and the weights.
PASSES_PER_UPDATE = 3
TIMED_ROWS, ENOUGH_SECONDS = (4, 16, 64, 256), 0.5


@dataclass(frozen=True)
class Pace:
    seconds: float  # for each pass
    slowdown: float

    @classmethod
    def measure(cls, encoder: Encoder, inputs: Sequence[Input]) -> Pace:
        """Times ever more rows, until the time means something."""
        order = np.random.default_rng(0).permutation(len(inputs))
        for count in TIMED_ROWS:
            rows = encoder.prepare([inputs[i] for i in order[:count]])[0]
            # The first pass at a new size also pays for setting up.
            seconds = min(_timed(encoder, rows), _timed(encoder, rows))
            if seconds > ENOUGH_SECONDS:
                break
        return cls(seconds / len(rows), max(1, _timed(encoder, rows, plain=True) / seconds))


def fine_tuning_passes(
    options: Options,
    rows: int,
    validation_rows: int,
    blocks: int,
    *,
    views: int = 1,
    frozen_run_once: bool = True,
    slowdown: float = 1,
    token_share: float = 1,
) -> float:
    """`options` have their defaults filled in. A step reads `token_share` of a row's tokens."""
    assert options.epochs and options.train_layers is not None
    layers = options.train_layers
    tuned = 1 if layers == "all" else min(1, int(layers) / max(blocks, 1))
    cached = 1 - tuned if frozen_run_once else 0
    update = slowdown * (1 - tuned - cached + PASSES_PER_UPDATE * tuned * token_share)
    encoded = min(rows, FEWEST_PROBE_ROWS) + rows + (options.epochs + 1) * validation_rows
    return (
        (rows + validation_rows) * cached
        + options.epochs * rows * views * update
        + encoded * (1 - cached)
    )


def duration(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(max(1, round(seconds)), "second")


@torch.no_grad()
def _timed(encoder: Encoder, rows: list[torch.Tensor], plain: bool = False) -> float:
    started = perf_counter()
    with nullcontext() if plain else in_precision(encoder.device, "float32"):
        for group in encoder.groups([len(row) for row in rows]):
            encoder(Batch.of([rows[i] for i in group])).cpu()
    return perf_counter() - started
