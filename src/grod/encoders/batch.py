"""Rows of different lengths, laid end to end with no padding."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

# What the rows hold: token ids or pixels, the hidden states that enter block N, or features.
Stage = Literal["input", "features"] | int


@dataclass(frozen=True)
class Batch:
    values: Tensor  # ids (T,), pixels (B, 3, H, W), hidden states (T, d) or features (B, d)
    lengths: Tensor  # (B,), each row's share of `values`; on the CPU, so it is read with no sync
    stage: Stage = "input"

    @classmethod
    def of(cls, rows: Sequence[Tensor], stage: Stage = "input") -> Batch:
        return cls(torch.cat(list(rows)), torch.tensor([len(row) for row in rows]), stage)

    def rows(self) -> tuple[Tensor, ...]:
        return self.values.split(self.lengths.tolist())

    def to(self, device: torch.device) -> Batch:
        return replace(self, values=send(self.values, device))


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device; to a GPU through pinned memory, so that the host does not wait."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class Layout:
    """Moves between packed tokens (T, ...) and the padded grid (B, L, ...)."""

    def __init__(self, lengths: Tensor, device: torch.device) -> None:
        """The indices are made when first used, since rows of one length need few of them."""
        self.lengths, self._device = lengths, device
        counts = lengths.tolist()
        self.shape = (len(counts), max(counts))
        self.ragged = min(counts) < max(counts)

    @cached_property
    def mask(self) -> Tensor:
        return send(self._real, self._device)

    @cached_property
    def positions(self) -> Tensor:
        return send(self._real.nonzero()[:, 1], self._device)

    @cached_property
    def starts(self) -> Tensor:
        return send(self.lengths.cumsum(0) - self.lengths, self._device)

    @cached_property
    def _real(self) -> Tensor:
        return torch.arange(self.shape[1]) < self.lengths[:, None]

    @cached_property
    def _sources(self) -> Tensor:
        columns = torch.arange(self.shape[1], device=self._device)
        return (self.starts[:, None] + columns * self.mask).flatten()

    @cached_property
    def _cells(self) -> Tensor:
        return send(self._real.flatten().nonzero()[:, 0], self._device)

    def pad(self, packed: Tensor) -> Tensor:
        """Padding repeats the row's first token, and must be masked."""
        cells = packed.index_select(0, self._sources) if self.ragged else packed
        return cells.view(*self.shape, *cells.shape[1:])

    def unpad(self, padded: Tensor) -> Tensor:
        cells = padded.flatten(0, 1)
        return cells.index_select(0, self._cells) if self.ragged else cells

    def first(self, packed: Tensor) -> Tensor:
        return packed.index_select(0, self.starts)


def groups_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in groups of similar length, each within `budget` once padded. For inference only."""
    group: list[int] = []
    for i in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and (len(group) + 1) * lengths[i] > budget:
            yield group
            group = []
        group.append(i)
    if group:
        yield group


def in_row_order(
    groups: list[list[int]], found: Iterable[dict[str, Tensor]]
) -> dict[str, np.ndarray]:
    """Join the outputs for groups of rows, in the order of the rows' indices."""
    # A pooled token can be a view that keeps every token's state alive, so each is copied at once.
    parts = [{name: rows.float().contiguous() for name, rows in part.items()} for part in found]
    order = torch.tensor([i for group in groups for i in group]).argsort()
    return {k: torch.cat([part[k] for part in parts]).cpu()[order].numpy() for k in parts[0]}
