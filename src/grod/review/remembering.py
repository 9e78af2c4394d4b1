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
    # The fields of a fixed scorer's decisions, by the same places.
    answers: dict[str, Growing] = field(default_factory=dict)
    probes: list[Input] = field(default_factory=list)
    # It guards the embedder too, whose tokenizer serves one thread at a time.
    lock: Any = field(default_factory=threading.RLock)


@dataclass(eq=False)
class Remembering:
    """It stands in for an embedder, and hands on whatever is not about embedding."""

    real: Embedder
    memory: Memory = field(default_factory=Memory)
    # A scorer that cannot learn. It may need more than the embeddings, so its answers are kept too.
    fixed: Scorer | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def embed(self, inputs: Sequence[Input]) -> Embeddings:
        with self.memory.lock:
            rows = self._places(inputs)
            arrays = {name: view.array[rows] for name, view in self.memory.views.items()}
        return Embeddings(arrays, [False] * len(rows))

    def run(self, inputs: Sequence[Input], scorer: Scorer) -> tuple[Embeddings, Decisions]:
        embeddings = self.embed(inputs)
        if scorer is not self.fixed:
            return embeddings, scorer.score(embeddings)
        with self.memory.lock:
            rows, answers = self._places(inputs), self.memory.answers
            return embeddings, Decisions(**{k: each.array[rows] for k, each in answers.items()})

    def with_symbols(self, inputs: Sequence[Input]) -> Remembering:
        with self.memory.lock:
            real = self.real.with_symbols(inputs)
        return self if real is self.real else replace(self, real=real)

    def _places(self, inputs: Sequence[Input]) -> list[int]:
        memory, keys = self.memory, [*map(self._key, inputs)]
        if new := {k: x for k, x in zip(keys, inputs, strict=True) if k not in memory.places}:
            self._remember([*new.values()])
            start = len(memory.places)
            memory.places |= {key: start + i for i, key in enumerate(new)}
        return [memory.places[key] for key in keys]

    def _remember(self, inputs: list[Input]) -> None:
        memory = self.memory
        if self.fixed is None:
            views = self.real.embed(inputs)
        else:
            views, decisions = self.real.run(inputs, self.fixed)
            for name, array in vars(decisions).items():
                memory.answers.setdefault(name, Growing(array.dtype)).extend(array)
        for name, view in views.items():
            memory.views[name].extend(view)
        memory.probes = [*memory.probes, *inputs][-PROBES:]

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
            if not (probes := self.memory.probes) or self.fixed or other.fixed:
                return False
            try:
                ours, theirs = self.embed(probes), other.real.embed(probes)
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
    can_learn = scorer.name == VOTES and "max_rows" in scorer.settings
    embedder = Remembering(model.embedder, fixed=None if can_learn else scorer)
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
