"""Find rows by their words, and inputs by likeness, in a time that hardly grows with them."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from grod.review.growing import Growing

# Scripts that are written without spaces count each character as a word.
_SPACELESS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_SPACELESS}]|[^\W_{_SPACELESS}]+|[\u2600-\u27bf\U0001f000-\U0001faff]")
_ACCENTS = re.compile("[\u0300-\u036f]")
INDEXED_CHARACTERS = 20_000
# New rows are indexed together with the last ones, until there are this many.
SEGMENT_ROWS = 2_000
# Past this many inputs, their principal axes find the candidates, which are then compared whole.
EXACT_UP_TO, AXES, CANDIDATES = 2_000, 64, 600


def words_of(text: str) -> list[str]:
    """Without case or accents."""
    text = text[:INDEXED_CHARACTERS]
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(text.casefold())


class _Segment:
    """The rows of each word, in the words' order, so that those of a prefix are one slice."""

    def __init__(self, texts: Sequence[str], start: int) -> None:
        found = defaultdict(list)
        for row, text in enumerate(texts, start):
            for word in set(words_of(text)):
                found[word].append(row)
        self.words = sorted(found)
        self.starts = np.cumsum([0, *(len(found[word]) for word in self.words)])
        self.rows = np.fromiter(chain.from_iterable(map(found.__getitem__, self.words)), np.intp)

    def starting_with(self, prefix: str) -> np.ndarray:
        first, last = (bisect_left(self.words, each) for each in (prefix, prefix + "\U0010ffff"))
        return self.rows[self.starts[first] : self.starts[last]]


class WordIndex:
    def __init__(self) -> None:
        self._segments: list[_Segment] = []
        self._open: list[str] = []  # the texts of the last segment, while it is small
        self._rows = 0

    def extend(self, texts: Sequence[str]) -> None:
        if not texts:
            return
        if self._open:
            self._segments.pop()
        self._rows += len(texts)
        texts = [*self._open, *texts]
        self._segments.append(_Segment(texts, self._rows - len(texts)))
        self._open = texts if len(texts) < SEGMENT_ROWS else []

    def matching(self, query: str) -> np.ndarray:
        """(N,): whether each of the query's words begins a word of the row."""
        words = set(words_of(query))
        found = np.full(self._rows, bool(words))
        for word in words:
            has = np.zeros(self._rows, bool)
            for segment in self._segments:
                has[segment.starting_with(word)] = True
            found &= has
        return found


class Likeness:
    """Unit-length points, by their places."""

    def __init__(self) -> None:
        self._points, self._sketches = Growing(np.float32), Growing(np.float32)
        self._axes: np.ndarray | None = None
        self._refit_at = EXACT_UP_TO

    @property
    def points(self) -> np.ndarray:
        return self._points.array

    def extend(self, points: np.ndarray) -> None:
        self._points.extend(points)
        if len(self.points) > self._refit_at:
            sample = self.points[:: len(self.points) // EXACT_UP_TO]
            self._axes = np.linalg.eigh(sample.T @ sample)[1][:, -AXES:]
            self._refit_at, self._sketches = 2 * len(self.points), Growing(np.float32)
        if self._axes is not None:
            self._sketches.extend(self.points[len(self._sketches) :] @ self._axes)

    def nearest(self, point: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
        """The places of the `count` most alike of those that are marked (N,), in order."""
        if self._axes is not None and np.count_nonzero(among) > CANDIDATES:
            rough = np.where(among, self._sketches.array @ (point @ self._axes), -np.inf)
            places = np.argpartition(rough, -CANDIDATES)[-CANDIDATES:]
        else:
            places = np.flatnonzero(among)
        return places[np.argsort(-(self.points[places] @ point), kind="stable")[:count]]
