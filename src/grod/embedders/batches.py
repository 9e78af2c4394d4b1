"""Embed any number of inputs, a batch at a time, with a progress bar."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from grod._util.progress import progress
from grod.data import MODALITIES, Examples, Input, Modality
from grod.embedders.base import Embedder
from grod.embeddings import Embeddings
from grod.errors import EmbedderError, option

log = logging.getLogger(__name__)


def batches(inputs: Sequence[Input], modality: Modality, title: str) -> Iterator[Sequence[Input]]:
    step = MODALITIES[modality].batch_rows
    with progress(title, len(inputs)) as advance:
        for start in range(0, len(inputs), step):
            yield (batch := inputs[start : start + step])
            advance(len(batch))


def embed_all(
    embedder: Embedder, inputs: Sequence[Input], title: str = "Encoding", warn: bool = True
) -> Embeddings:
    """Without `warn`, the caller will warn of truncated texts, together with others."""
    found = Embeddings.join([*map(embedder.embed, batches(inputs, embedder.modality, title))])
    if warn:
        warn_of_truncation(sum(found.truncated), len(inputs))
    return found


def embed_finite(
    embedder: Embedder, examples: Examples, title: str = "Encoding", warn: bool = True
) -> Embeddings:
    """Like `embed_all`, for rows that something is fitted on."""
    embeddings = embed_all(embedder, examples.inputs, title, warn)
    for view in embeddings.values():
        check_finite(np.isfinite(view.sum(axis=1)), examples)
    return embeddings


def check_finite(finite: np.ndarray, examples: Examples, start: int = 0) -> None:
    if not finite.all():
        i = start + int(finite.argmin())
        source = examples.sources[i] if examples.sources else examples.source
        raise EmbedderError(
            f"The model's output for row {examples.rows[i]} of {source} is not finite, or its "
            "embedding is all zeros."
        )


def warn_of_truncation(truncated: int, total: int) -> None:
    if truncated:
        log.warning(
            f"{truncated} of {total} texts are longer than the model's {option('max_length')} and "
            "were truncated."
        )
