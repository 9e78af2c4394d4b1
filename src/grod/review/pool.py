"""The traffic under review, encoded once, and what a model makes of it."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grod.data import Examples, Input, match_labels
from grod.data.joining import UNKNOWN_LABEL, digests
from grod.detector.decisions import Decisions
from grod.detector.routing import error_interval, selected_interval
from grod.embedders.batches import embed_all
from grod.embeddings import Embeddings
from grod.model import Model
from grod.review.captions import Captions


@dataclass(frozen=True, eq=False)
class Pool:
    """DATA's rows, and after them any inputs that were sampled from earlier traffic."""

    examples: Examples
    inputs: list[Input]
    digests: np.ndarray
    embeddings: Embeddings
    captions: Captions
    read: Sequence[Input]  # the inputs as they were embedded

    @classmethod
    def encode(cls, model: Model, examples: Examples, earlier: Sequence[Input]) -> Pool:
        inputs = [*examples.inputs, *earlier]
        keys = digests(inputs)
        _, first, repeats = np.unique(keys, return_index=True, return_inverse=True)
        read, captions = model.read(inputs), Captions(examples, model.info)
        distinct = embed_all(model.embedder, [read[i] for i in first])
        return cls(examples, inputs, keys, distinct.take(repeats), captions, read)

    @cached_property
    def place_of(self) -> dict[int, int]:
        """The first place of each digest."""
        return dict(zip(*(a.tolist() for a in np.unique(self.digests, True)), strict=True))

    @cached_property
    def repeats(self) -> Counter[int]:
        """How many of DATA's rows have each digest."""
        return Counter(self.digests[: len(self.examples)].tolist())

    def as_read_by(self, model: Model, taught: Iterable[Input]) -> Pool:
        """An update teaches words, and gives tokens to new symbols, which changes embeddings."""
        letters = {c for text in taught if isinstance(text, str) for c in text}
        symbols = {c for c in letters if unicodedata.category(c) == "So"}
        read = model.read(self.inputs)
        stale = [
            i
            for i, (text, before) in enumerate(zip(read, self.read, strict=True))
            if isinstance(text, str) and (text != before or not symbols.isdisjoint(text))
        ]
        if not stale:
            return replace(self, read=read)
        fresh = embed_all(model.embedder, [read[i] for i in stale])
        views = {name: view.copy() for name, view in self.embeddings.items()}
        for name, view in views.items():
            view[stale] = fresh[name]
        return replace(self, read=read, embeddings=Embeddings(views))


@dataclass(frozen=True, eq=False)
class Judged:
    """A model's decision on each place of a pool. Its own examples are scored left out."""

    model: Model
    pool: Pool

    @cached_property
    def decisions(self) -> Decisions:
        scored = self.model.detector.judge(self.pool.digests, self.pool.embeddings)
        return self.model.with_unreadable(scored, self.pool.read)

    @cached_property
    def labels(self) -> np.ndarray:
        return named(self.model, self.decisions.classes)

    def interval(self, wrong: int, routed: int, sample: Sequence[int]) -> dict[str, float]:
        """For the error on a sample of these digests. It is wider if they chose the threshold."""
        rows = self.model.detector.calibration_set
        chose = self.model.calibration.bound and rows and np.isin(sample, rows.digests).any()
        low, high = (selected_interval if chose else error_interval)(wrong, routed)
        return {"low": float(low), "high": float(high)}


def was_removed(model: Model, label: str) -> bool:
    """Whether an update took this class out of the model, so that no old label may restore it."""
    removed = model.info.removed_classes
    return bool(removed) and match_labels([label], removed)[0] >= 0


def named(model: Model, classes: np.ndarray) -> np.ndarray:
    """Each class's label, or the label of unknowns."""
    return np.array([*model.labels, UNKNOWN_LABEL], dtype=object)[classes]
