"""What the readers hand to the rest of the package."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from grod.data.images import ImageRef
from grod.data.label_sets import names_in

Modality: TypeAlias = Literal["text", "image", "vector"]
Input: TypeAlias = str | ImageRef | np.ndarray
# A column's name or position, or several whose texts are joined.
Columns: TypeAlias = str | int | Sequence[str | int]


@dataclass(frozen=True)
class Skipped:
    """A row that could not be used."""

    row: int
    reason: str
    path: str | None = None


@dataclass
class Examples:
    """The usable rows of a data set. `rows` count from 1, as in predictions."""

    source: str
    modality: Modality
    inputs: list[Input]
    labels: list[str]  # all "" when read without labels
    rows: list[int]
    text_column: str | list[str] | None = None  # a list when several were joined
    label_column: str | None = None
    skipped: list[Skipped] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    # What the reader found: format, encoding, separator, header, sheet or split.
    layout: dict[str, Any] = field(default_factory=dict)
    merged_labels: dict[str, list[str]] = field(default_factory=dict)
    # Each row's own source, when several were joined.
    sources: list[str] = field(default_factory=list)
    # Where each row's label came from, as in `origins.py`. It is "" where the data does not say.
    origins: list[str] = field(default_factory=list)
    # The cells of the columns that are neither input nor label, nor hold images or vectors.
    other_columns: dict[str, list[Any]] = field(default_factory=dict)
    multi_label: bool = False  # whether each label is a set, as in `label_sets.py`
    # `digests_of` keeps its result here, with the list of inputs that it is true of.
    hashed: tuple[list[Input], np.ndarray] | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.origins = self.origins or [""] * len(self.inputs)

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def class_counts(self) -> Counter[str]:
        """The rows that have each class."""
        if self.multi_label:
            return Counter(name for label in self.labels for name in names_in(label))
        return Counter(filter(None, self.labels))

    def subset(self, indices: Iterable[int]) -> Examples:
        chosen = [int(index) for index in indices]

        def pick(values: list[Any]) -> list[Any]:
            return [values[i] for i in chosen]

        inputs, hashed = pick(self.inputs), self.hashed
        return replace(
            self,
            inputs=inputs,
            hashed=(inputs, hashed[1][chosen]) if hashed and hashed[0] is self.inputs else None,
            labels=pick(self.labels),
            rows=pick(self.rows),
            sources=self.sources and pick(self.sources),
            origins=pick(self.origins),
            other_columns={name: pick(cells) for name, cells in self.other_columns.items()},
        )


@dataclass(frozen=True)
class Record:
    """One row to decide on. It has either an `input` or an `error`."""

    row: int
    input: Input | None
    error: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)
