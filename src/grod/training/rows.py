"""A run's inputs, tokenised or decoded once, and taken once through the frozen blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from grod._util.processes import ProcessGroup
from grod._util.progress import progress
from grod.data import Input
from grod.embedders.batches import batches, embed_all, warn_of_truncation
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings
from grod.encoders.arithmetic import in_precision
from grod.encoders.batch import Batch, Stage, in_row_order
from grod.encoders.views import Views
from grod.training.store import RowStore


class Rows:
    def __init__(
        self,
        views: Views,
        inputs: Sequence[Input],
        frozen_blocks: int | None,
        processes: ProcessGroup,
        folder: Path | None,
        precision: str | None = None,
        warn: bool = True,
    ) -> None:
        """`frozen_blocks` is how many blocks to run now and never again; None keeps the inputs."""
        self.views, self.encoder, self.inputs = views, views.encoder, inputs
        self.processes, self.precision = processes, precision
        self.stage: Stage = "input"
        self.store = RowStore(folder)
        self._final: Embeddings | None = None  # if no block trains
        if frozen_blocks == len(self.encoder.blocks):
            self._final = embed_all(TransformerEmbedder(views), inputs, warn=warn)
            self.stage = "features"
            for i, row in enumerate(torch.from_numpy(self._final["top"])):
                self.store[i] = row[None]
        else:
            self._prepare(frozen_blocks, warn)

    def _prepare(self, frozen_blocks: int | None, warn: bool) -> None:
        truncated: list[bool] = []
        for inputs in batches(self.inputs, self.encoder.modality, "Preparing"):
            rows, cut = self.encoder.prepare(inputs)
            if frozen_blocks is not None:
                rows = self._through_frozen_blocks(rows, frozen_blocks)
            for index, row in enumerate(rows, len(truncated)):
                self.store[index] = row
            truncated += cut
        if warn:
            warn_of_truncation(sum(truncated), len(self.inputs))

    @torch.no_grad()
    def _through_frozen_blocks(self, rows: list[Tensor], stop: int) -> list[Tensor]:
        done = list(rows)
        for group in self.encoder.groups([len(row) for row in rows]):
            with in_precision(self.encoder.device, self.precision):
                batch = self.encoder.lower(Batch.of([rows[i] for i in group]), stop)
            batch = replace(batch, values=batch.values.float())
            self.stage = batch.stage
            for i, row in zip(group, batch.to(torch.device("cpu")).rows(), strict=True):
                done[i] = row
        return done

    def __iter__(self) -> Iterator[Tensor]:
        return (self.store[i] for i in range(len(self.inputs)))

    def batch(self, indices: Sequence[int]) -> Batch:
        return Batch.of([self.store[i] for i in indices], self.stage)

    def augmented(self, indices: Sequence[int], seeds: Sequence[Sequence[int]]) -> Batch:
        return Batch.of(self.encoder.augment([self.inputs[i] for i in indices], seeds))

    def features(self, indices: Sequence[int], title: str) -> Tensor:
        """These rows' features (N, d), on the CPU."""
        found = self._encoded(indices, title, lambda batch: {"top": self.encoder(batch)})
        return torch.from_numpy(found["top"])

    def embeddings(self, indices: Sequence[int]) -> Embeddings:
        return self._encoded(indices, "Encoding", self.views)

    @torch.no_grad()
    def _encoded(
        self, indices: Sequence[int], title: str, encode: Callable[[Batch], dict[str, Tensor]]
    ) -> Embeddings:
        """The processes share the work."""
        if self._final is not None:
            return self._final.take(list(indices))
        self.encoder.eval()
        own = indices[self.processes.share(len(indices))]
        lengths = [self.store.length(i) for i in own]
        groups = list(self.encoder.groups(lengths, prepared=self.stage == "input"))

        def each_group(advance: Callable[[int], None]) -> Iterator[dict[str, Tensor]]:
            for group in groups:
                yield encode(self.batch([own[i] for i in group]))
                advance(len(group))

        with (
            progress(title, len(own)) as advance,
            in_precision(self.encoder.device, self.precision),
        ):
            found = in_row_order(groups, each_group(advance)) if own else {}
        return Embeddings.join(self.processes.collect(Embeddings(found)))

    def close(self) -> None:
        self.store.close()
