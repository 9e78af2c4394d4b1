"""What a person reads in place of a vector: the other cells of its row."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from grod.data import Examples, read_examples
from grod.data.cells import is_blank
from grod.data.joining import digests_of
from grod.errors import InputError
from grod.model import ModelInfo

# A label would sway the person, and a log's `model` is a digest.
ANSWERS, LOG_ANSWERS = {"label", "origin"}, {"model", "decision", "best_guess"}
JUDGED_ROWS = 200


class Table:
    def __init__(self, examples: Examples, label_column: str | None) -> None:
        self.examples = examples
        hidden = ANSWERS | (LOG_ANSWERS if "best_guess" in examples.other_columns else set())
        self.columns = {
            name: cells
            for name, cells in examples.other_columns.items()
            if name != label_column and name.lower() not in hidden
        }
        spaces = {
            name: sum(cell.count(" ") for cell in cells[:JUDGED_ROWS] if isinstance(cell, str))
            for name, cells in self.columns.items()
        }
        # The column with the most words is most likely what was embedded.
        self.prose = max(filter(spaces.get, spaces), key=spaces.__getitem__, default=None)

    def caption(self, index: int) -> tuple[str, dict[str, str]]:
        cells = {k: str(v[index]) for k, v in self.columns.items() if not is_blank(v[index])}
        row = f"Row {self.examples.rows[index]:,} of {Path(self.examples.source).name}"
        return cells.pop(self.prose, row) if self.prose else row, cells


class Captions:
    """From DATA, or else from the files that the model's own examples came from."""

    def __init__(self, traffic: Examples, info: ModelInfo) -> None:
        self._traffic, self._info = traffic, info

    def of(self, digest: int) -> tuple[str, dict[str, str]] | None:
        """The row's text, or else its number, and its remaining cells by their columns."""
        table, index = self._places.get(digest, (None, 0))
        return table.caption(index) if table else None

    @cached_property
    def _places(self) -> dict[int, tuple[Table, int]]:
        places: dict[int, tuple[Table, int]] = {}
        tables = [Table(each, self._info.label_column) for each in self._data()]
        for table in sorted(tables, key=lambda table: table.prose is None):
            for index, digest in enumerate(digests_of(table.examples).tolist()):
                places.setdefault(digest, (table, index))
        return places

    def _data(self) -> Iterator[Examples]:
        yield self._traffic
        for location in self._info.locations:
            if os.path.isabs(path := location["path"]) and os.path.isfile(path):
                with suppress(InputError):
                    columns = (location["column"], None)
                    yield read_examples(path, labelled=False, modality="vector", prefer=columns)
