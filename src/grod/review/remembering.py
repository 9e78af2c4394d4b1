"""Encode each input once, however many models are fitted and tried on it."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from grod._util.arrays import unit_length
from grod.data import Input, input_key
from grod.detector.bank import Bank
from grod.detector.decisions import Decisions, Scorer
from grod.detector.votes import VOTES
from grod.embedders import Embedder
from grod.embeddings import Embeddings
from grod.errors import InputError
from grod.model import Model
from grod.preparation.legibility import symbols
from grod.review.growing import Growing

# Two embedders are the same if a few inputs come out at least this alike.
SAME_COSINE, PROBES = 0.9999, 4


@dataclass
class Memory:
    places: dict[Hashable, int] = field(default_factory=dict)
    views: dict[str, Growing] = field(
        default_factory=lambda: defaultdict(lambda: Growing(np.float32))
    )
    probes: list[Input] = field(default_factory=list)
    # It guards the embedder too, whose tokenizer serves one thread at a time.
    lock: Any = field(default_factory=threading.RLock)


@dataclass(eq=False)
class Remembering:
    """It stands in for an embedder, and hands on whatever is not about embedding."""

    real: Embedder
    memory: Memory = field(default_factory=Memory)
    head: Scorer | None = None  # a trained head, whose score may need a view of its own

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def embed(self, inputs: Sequence[Input]) -> Embeddings:
        memory = self.memory
        with memory.lock:
            keys = [*map(self._key, inputs)]
            if new := {k: x for k, x in zip(keys, inputs, strict=True) if k not in memory.places}:
                found = self._encode([*new.values()])
                for name, view in found.items():
                    memory.views[name].extend(view)
                start = len(memory.places)
                memory.places |= {key: start + i for i, key in enumerate(new)}
                memory.probes = [*memory.probes, *new.values()][-PROBES:]
            rows = [memory.places[key] for key in keys]
            arrays = {name: view.array[rows] for name, view in memory.views.items()}
        return Embeddings(arrays, [False] * len(rows))

    def run(self, inputs: Sequence[Input], scorer: Scorer) -> tuple[Embeddings, Decisions]:
        return (embeddings := self.embed(inputs)), scorer.score(embeddings)

    def with_symbols(self, inputs: Sequence[Input]) -> Remembering:
        with self.memory.lock:
            real = self.real.with_symbols(inputs)
        return self if real is self.real else replace(self, real=real)

    def _encode(self, inputs: Sequence[Input]) -> Embeddings:
        return self.real.run(inputs, self.head)[0] if self.head else self.real.embed(inputs)

    def _key(self, item: Input) -> Hashable:
        """An update teaches words, and gives tokens to new symbols, which changes embeddings."""
        if not isinstance(item, str):
            return input_key(item)
        own = symbols(item)
        return (str(item), frozenset(own & self._tokens)) if own else str(item)

    @cached_property
    def _tokens(self) -> set[str]:
        return set(self.real.tokens())

    def agrees_with(self, other: Remembering) -> bool:
        """Whether the other embeds as this one does, so that it may share the memory."""
        with self.memory.lock:
            if not (probes := self.memory.probes) or self.head or other.head:
                return False
            try:
                ours, theirs = self.embed(probes), other._encode(probes)
            except InputError:  # It takes other inputs, or a photo is gone.
                return False
        return {k: v.shape for k, v in ours.items()} == {
            k: v.shape for k, v in theirs.items()
        } and all(
            np.allclose(view, theirs[name], atol=1e-6)
            or np.vecdot(unit_length(view), unit_length(theirs[name])).min() >= SAME_COSINE
            for name, view in ours.items()
        )


def remembering(model: Model) -> Model:
    scorer = model.detector.scorer
    embedder = Remembering(model.embedder, head=None if scorer.name == VOTES else scorer)
    return replace(model, embedder=cast(Embedder, embedder))


def stand_in(embedder: Embedder) -> Remembering:
    return cast(Remembering, embedder)


def unwrapped(model: Model) -> Model:
    """With the embedder itself, to be saved."""
    return replace(model, embedder=stand_in(model.embedder).real)


def untuned(embeddings: Embeddings | Bank) -> np.ndarray:
    """Unit rows in which to look for likeness. Fine-tuning drops what its classes do not need."""
    views = embeddings.embeddings if isinstance(embeddings, Bank) else embeddings
    return unit_length(views["pretrained" if "pretrained" in views else "top"])
