"""The user's own function from a list of inputs to their vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from grod.data import MODALITIES, ImageRef, Input, Modality
from grod.embedders.base import Access, Embedder
from grod.embedders.outside import PROBE, as_rows, check_probe, without_zeros
from grod.embeddings import Embeddings
from grod.errors import InputError

WHO = "The embedding function"


@dataclass(eq=False)
class FunctionEmbedder(Embedder):
    kind, needs = "function", "function"
    modality: Modality
    function: Callable[[list[Any]], Any] | None
    dimension: int | None = None
    probe: list[float] | None = None

    @classmethod
    def of(cls, function: Callable[[list[Any]], Any], modality: Modality) -> Self:
        embedder = cls(modality, function)
        if MODALITIES[modality].has_words:
            # It may only look its vectors up, and know no other text.
            with suppress(LookupError, ValueError):
                embedder.probe = np.nan_to_num(embedder._rows([PROBE])[0]).tolist()
        return embedder

    @property
    def reads_any_text(self) -> bool:
        return self.probe is not None

    def embed(self, inputs: Sequence[Input]) -> Embeddings:
        rows = self._rows(inputs)
        self.dimension = rows.shape[1]  # The first answer sets it, and every later one must agree.
        return Embeddings({"top": without_zeros(rows)})

    def _rows(self, inputs: Sequence[Input]) -> np.ndarray:
        if self.function is None:
            raise InputError(self.missing())
        # Calling a SentenceTransformer itself does something else.
        function = getattr(self.function, "encode", self.function)
        found = function([x.load() if isinstance(x, ImageRef) else x for x in inputs])
        found = found.toarray() if hasattr(found, "toarray") else found
        return as_rows(found, len(inputs), self.dimension, WHO)

    @classmethod
    def missing(cls) -> str:
        return (
            "This model embeds with a Python function, which is not stored. Open it in Python, "
            "and pass that function again: grod.load(path, backbone=function)."
        )

    def save(self, folder: Path) -> dict[str, Any]:
        return {"dimension": self.dimension, "probe": self.probe}

    @classmethod
    def load(
        cls, folder: Path, modality: Modality, settings: dict[str, Any], access: Access
    ) -> Self:
        embedder = cls(modality, access.function, settings["dimension"], settings["probe"])
        if access.function is not None and embedder.probe is not None:
            check_probe(np.nan_to_num(embedder._rows([PROBE])[0]), embedder.probe, WHO)
        return embedder
