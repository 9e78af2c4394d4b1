"""Read a long text a window at a time, and pool the windows' views. Imports no torch."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from grod._util.clipping import clip
from grod.embeddings import DENSE_VIEWS, Embeddings

# What is read of a text by default, in tokens, unless that takes too many windows.
USUAL_LIMIT, MOST_USUAL_WINDOWS = 1024, 8


class Tokenizing(Protocol):
    max_length: int  # of a window, with its special tokens and its prompt
    prompt: str

    def token_ids(self, text: str, special: bool) -> list[int]:
        """Of the whole text, with the tokenizer's special tokens or without."""


def window_count(size: int, limit: int | None) -> int:
    """How many windows of this size hold the limit."""
    if limit is None:
        return min(math.ceil(USUAL_LIMIT / size), MOST_USUAL_WINDOWS)
    return math.ceil(limit / size)


@dataclass(eq=False)
class Windows:
    """The first window is the truncated text, so a text that fits in it costs nothing more."""

    tokenizer: Tokenizing
    count: int

    @cached_property
    def _frame(self) -> tuple[list[int], list[int], int]:
        """The special tokens before and after a text, and the number of the prompt's tokens."""
        ids = self.tokenizer.token_ids
        framed, bare = ids("a", True), ids("a", False)
        start = next(i for i in range(len(framed)) if framed[i : i + len(bare)] == bare)
        prompt = ids(self.tokenizer.prompt.rstrip(), False)
        return framed[:start], framed[start + len(bare) :], len(prompt)

    def later(self, text: str) -> tuple[list[list[int]], bool]:
        """The windows after the first, each framed as that is, and whether text is left over."""
        before, after, prompt = self._frame
        room = self.tokenizer.max_length - len(before) - len(after) - prompt
        if self.count == 1 or room < 1:
            return [], True
        bare, stop = partial(self.tokenizer.token_ids, special=False), prompt + self.count * room
        ids = bare(clip(self.tokenizer.prompt + text, stop, lambda part: len(bare(part))))
        starts = range(prompt + room, min(len(ids), stop), room)
        return [[*before, *ids[:prompt], *ids[i : i + room], *after] for i in starts], len(
            ids
        ) > stop

    def read_on(
        self,
        texts: Sequence[str],
        first: Embeddings,
        encode: Callable[[list[list[int]]], Mapping[str, np.ndarray]],
    ) -> Embeddings:
        """The texts' views, given those of their first windows and a function for the others'.

        The n-th window weighs 1/n. A dense view is a mean, in which lengths count too, and the
        others are sums.
        """
        truncated, rows, windows = list(first.truncated), [], []
        places: list[int] = []
        for row in np.flatnonzero(truncated).tolist():
            later, truncated[row] = self.later(texts[row])
            rows += [row] * len(later)
            windows += later
            places += range(2, 2 + len(later))
        if not windows:
            return first
        long, starts = np.unique(rows, return_index=True)
        weights = 1 / np.array(places, np.float32)[:, None]
        lengths = np.array([[len(ids) / self.tokenizer.max_length] for ids in windows], np.float32)
        views = {}
        for name, found in encode(windows).items():
            view = views[name] = first[name].copy()
            shares = weights * lengths if name in DENSE_VIEWS else weights
            view[long] += np.add.reduceat(shares * found, starts)
            if name in DENSE_VIEWS:
                view[long] /= 1 + np.add.reduceat(shares, starts)
        return Embeddings(first.arrays | views, truncated)
