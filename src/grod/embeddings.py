"""What an embedder hands to a detector."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

# In the order in which a score that reads several joins them.
DENSE_VIEWS = ("top", "pretrained", "lower")


@dataclass(frozen=True, eq=False)
class Embeddings(Mapping[str, np.ndarray]):
    """Views by name, each an array with one row for each input.

    `top` is the pooled output, and `pretrained` the same before fine-tuning. `lower` is the mean
    token of a lower layer, `lexical` a text's spelling, and `words` a long text's terms.
    """

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    # Whether each input was too long to be read whole. It is empty where that is not known.
    truncated: Sequence[bool] = ()

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    def take(self, rows: Any) -> Embeddings:
        return Embeddings({name: array[rows] for name, array in self.items()})

    def only(self, *names: str) -> Embeddings:
        return replace(self, arrays={name: self[name] for name in names if name in self})

    def adding(self, **views: np.ndarray) -> Embeddings:
        return replace(self, arrays=self.arrays | views)

    @classmethod
    def join(cls, parts: Sequence[Embeddings]) -> Embeddings:
        """The parts' rows, one after another. A part with no arrays adds none."""
        parts = [part for part in parts if part]
        if len(parts) < 2:
            return parts[0] if parts else cls()
        arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return cls(arrays, [cut for part in parts for cut in part.truncated])
