"""Inputs that are embeddings already."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from grod.data import Modality
from grod.embedders.base import Access, Embedder
from grod.embeddings import Embeddings
from grod.errors import InputError


@dataclass(eq=False)
class VectorEmbedder(Embedder):
    kind, modality = "vectors", "vector"
    dimension: int

    def embed(self, inputs: Sequence[np.ndarray]) -> Embeddings:
        for size in {len(vector) for vector in inputs} - {self.dimension}:
            raise InputError(
                f"The model takes vectors of {self.dimension:,} values, but was given one of "
                f"{size:,}. Embed the inputs as its training data was embedded."
            )
        return Embeddings({"top": np.stack(inputs)})

    def save(self, folder: Path) -> dict[str, Any]:
        return {"dimension": self.dimension}

    @classmethod
    def load(
        cls, folder: Path, modality: Modality, settings: dict[str, Any], access: Access
    ) -> Self:
        return cls(settings["dimension"])
