"""The traffic under review, and every other input that has a label, each encoded once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from grod._util.progress import progress
from grod.data import MODALITIES, Examples, ImageRef, Input
from grod.data.origins import FEEDBACK
from grod.embeddings import Embeddings
from grod.errors import EmbedderError, InputError
from grod.review.growing import Growing
from grod.review.remembering import untuned
from grod.review.searching import Likeness, WordIndex
from grod.review.sources import Arrivals, Given, Row, Source

Embed = Callable[[Sequence[Input]], Embeddings]
Points = dict[int, tuple[Input, np.ndarray]]


class Pool:
    """It only grows. A distinct input has a *place*, and a row of DATA has an *index*."""

    def __init__(self, source: Source) -> None:
        self.source, self.modality = source, source.modality
        self.inputs: list[Input] = []
        self.digests = Growing(np.int64)
        self.place_of: dict[int, int] = {}
        self.rows: list[Row] = []
        self.places = Growing(np.intp)  # of the rows
        self.repeats: Counter[int] = Counter()
        self.newest: dict[int, int] = {}  # the index of each digest's last row
        # By digest and then by who gave it, the latest.
        self.given: dict[int, dict[str, Given]] = {}
        # The same by the row's index, where feedback outranks the teacher.
        self.given_to: dict[int, Given] = {}
        self.words, self.likeness = WordIndex(), Likeness()
        self.skipped, self.was_trimmed, self.changes = 0, False, 0
        self._index_of: dict[str | int, int] = {}

    def encode(self, inputs: Mapping[int, Input], embed: Embed) -> Points:
        """The slow half of adding inputs, which changes nothing. Unusable ones are left out."""
        new = [(key, item) for key, item in inputs.items() if key not in self.place_of]
        found: Points = {}
        step = MODALITIES[self.modality].batch_rows
        with progress("Encoding", len(new)) as advance:
            for start in range(0, len(new), step):
                found |= _points(new[start : start + step], embed)
                advance(len(new[start : start + step]))
        return found

    def add(self, points: Points, arrivals: Arrivals | None = None) -> None:
        new = {key: each for key, each in points.items() if key not in self.place_of}
        if new:
            self.likeness.extend(np.stack([point for _, point in new.values()]))
            self.digests.extend([*new])
            self.place_of |= {key: len(self.inputs) + i for i, key in enumerate(new)}
            self.inputs += [item for item, _ in new.values()]
        if arrivals:
            self._add_rows(arrivals)
        self.changes += bool(new or (arrivals and (arrivals.rows or arrivals.given)))

    def _add_rows(self, arrivals: Arrivals) -> None:
        rows = [row for row in arrivals.rows if row.digest in self.place_of]
        self.skipped += arrivals.skipped + len(arrivals.rows) - len(rows)
        self.was_trimmed |= arrivals.trimmed
        for index, row in enumerate(rows, len(self.rows)):
            self.repeats[row.digest] += 1
            self.newest[row.digest] = self._index_of[row.id or row.number] = index
            if isinstance(row.input, ImageRef):  # A log deletes its oldest copies first.
                self.inputs[self.place_of[row.digest]] = row.input
        self.places.extend([self.place_of[row.digest] for row in rows])
        self.words.extend([*map(_searched, rows)])
        self.rows += rows
        for each in (each for each in arrivals.given if each.row.digest in self.place_of):
            self.given.setdefault(each.row.digest, {})[each.by] = each
            index = self.index_of(each.row, -1)
            if index >= 0 and (each.by == FEEDBACK or self.given_to.get(index, each).by == each.by):
                self.given_to[index] = each

    def index_of(self, row: Row, default: int) -> int:
        """That of the row which a later label is for."""
        return self._index_of.get(row.id or row.number, default)

    def examples(self, indices: Iterable[int]) -> Examples:
        """These rows, numbered by their indices."""
        chosen = [int(index) for index in indices]
        inputs, places = [self.rows[i].input for i in chosen], self.places.array[chosen]
        hashed = inputs, self.digests.array[places]
        labels = [""] * len(chosen)
        return Examples(self.source.name, self.modality, inputs, labels, chosen, hashed=hashed)


def inputs_of(arrivals: Arrivals) -> dict[int, Input]:
    rows = [*(each.row for each in arrivals.given), *arrivals.rows]
    return {row.digest: row.input for row in reversed(rows)}


def is_gone(item: Input) -> bool:
    """Whether it is a photo whose file has been deleted."""
    source = item.source if isinstance(item, ImageRef) else None
    return isinstance(source, Path) and not source.is_file()


def _points(batch: list[tuple[int, Input]], embed: Embed) -> Points:
    try:
        views = embed([item for _, item in batch])
    except EmbedderError:
        raise
    except InputError:
        if not any(isinstance(item, ImageRef) for _, item in batch):
            raise
        found: Points = {}
        for each in batch if len(batch) > 1 else ():  # A photo went between reading and now.
            with suppress(InputError):
                found |= _points([each], embed)
        return found
    finite = np.all([np.isfinite(view.sum(axis=1)) for view in views.values()], axis=0)
    points = untuned(views)
    return {key: (item, points[i]) for i, (key, item) in enumerate(batch) if finite[i]}


def _searched(row: Row) -> str:
    name = Path(row.input.name or "").name if isinstance(row.input, ImageRef) else row.caption
    text = row.input if isinstance(row.input, str) else name
    return " ".join([row.id, *row.cells.values(), text])
