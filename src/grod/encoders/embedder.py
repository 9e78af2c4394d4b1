"""Inputs to `Embeddings`, on PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from grod._util.processes import ProcessGroup
from grod.data import Input, Modality
from grod.embeddings import Embeddings
from grod.encoders.arithmetic import in_precision, store_by_column
from grod.encoders.base import Encoder
from grod.encoders.batch import Batch
from grod.encoders.lexical import Lexicon, add_symbols, missing_symbols
from grod.encoders.views import Views
from grod.scores import GradientScore


@dataclass(frozen=True, eq=False, repr=False)
class TorchEmbedder:
    xp: ClassVar[Any] = torch  # The model computes its votes with this too.
    views: Views
    head: nn.Module | None = None  # on the CPU
    lexicon: Lexicon | None = None
    # With one of these, each input also takes its step, which gives the `perturbed` features.
    gradient_score: GradientScore | None = None
    # Set only while every process of the group embeds the same inputs.
    processes: ProcessGroup | None = None

    def __post_init__(self) -> None:
        store_by_column([*self.encoder.blocks, *self.views.blocks])

    @property
    def encoder(self) -> Encoder:
        return self.views.encoder

    @property
    def modality(self) -> Modality:
        return self.encoder.modality

    def with_symbols(self, inputs: Sequence[Input]) -> TorchEmbedder:
        """Itself, or a copy that has tokens for any new symbols among these inputs."""
        embedder = deepcopy(self) if missing_symbols(self.encoder, inputs) else self
        add_symbols(embedder.encoder, inputs)
        return embedder

    def embed(self, inputs: Sequence[Input]) -> tuple[Embeddings, list[bool]]:
        if self.processes is None:
            return self._embed_here(inputs)
        own = inputs[self.processes.share(len(inputs))]
        parts = self.processes.collect(self._embed_here(own) if own else (Embeddings(), []))
        return Embeddings.join([part for part, _ in parts]), [c for _, cut in parts for c in cut]

    @torch.no_grad()
    def _embed_here(self, inputs: Sequence[Input]) -> tuple[Embeddings, list[bool]]:
        rows, truncated = self.encoder.prepare(inputs)
        found = self._in_groups(rows, self.views)
        if (head := self.head) is not None:
            found["logits"] = head(found["top"])
            if (score := self.gradient_score) is not None:

                def objective(features: Tensor) -> Tensor:
                    return score.objective(features, head(features.cpu()))

                def step(batch: Batch) -> dict[str, Tensor]:
                    return {"perturbed": self.encoder.perturbed(batch, objective, score.epsilon)}

                found |= self._in_groups(rows, step)
                found["perturbed_logits"] = head(found["perturbed"])
        arrays = {name: values.numpy() for name, values in found.items()}
        if self.lexicon is not None:
            arrays["lexical"] = self.lexicon.embed(rows)
        return Embeddings(arrays), truncated

    def _in_groups(
        self, rows: list[Tensor], encode: Callable[[Batch], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        groups = list(self.encoder.groups([len(row) for row in rows]))
        # Always single precision, so that an input scores the same in any batch.
        with in_precision(self.encoder.device, "float32"):
            batches = (Batch.of([rows[i] for i in group]) for group in groups)
            return in_row_order(groups, map(encode, batches))


def in_row_order(groups: list[list[int]], found: Iterable[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Join the outputs for groups of rows, on the CPU, in the order of the rows' indices."""
    # A pooled token can be a view that keeps every token's state alive, so each is copied at once.
    parts = [{name: rows.float().contiguous() for name, rows in part.items()} for part in found]
    order = torch.tensor([i for group in groups for i in group]).argsort()
    return {name: torch.cat([part[name] for part in parts]).cpu()[order] for name in parts[0]}
