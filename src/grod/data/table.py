"""The one shape that every format is read into."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from grod.data.cells import listing, quoted
from grod.data.examples import Columns, Modality
from grod.errors import InputError, option

T = TypeVar("T")


class Row(NamedTuple):
    number: int
    cells: dict[str, Any]
    error: str | None = None


class KnownLabels(NamedTuple):
    """The labels of a model, or of the data that was read first."""

    names: tuple[Any, ...] = ()  # in the order of an indicator matrix's columns
    separator: str | None = None
    of_model: bool = False


NOTHING_KNOWN = KnownLabels()


@dataclass(frozen=True)
class Request:
    """What the caller knows about the data before it is opened."""

    labelled: bool = True
    modality: Modality | None = None
    text_columns: tuple[str, ...] = ()
    vector_column: str | None = None
    label_column: str | None = None
    # The columns that a model was trained with.
    trained_texts: tuple[str, ...] = ()
    trained_label: str | None = None
    encoding: str | None = None
    # A model's classes. With them, labels that are not asked for are taken if they seem true.
    classes: tuple[str, ...] = ()
    # How many rows guesses are based on. Output waits for them, so streams use few.
    sample_rows: int = 5_000
    multi_label: bool = False
    label_separator: str | None = None
    known: KnownLabels = NOTHING_KNOWN

    def __post_init__(self) -> None:
        separator = self.label_separator
        if separator is not None and not (separator and isinstance(separator, str)):
            raise InputError(f"{option('label_separator')} must be some text, such as ';'.")
        if separator is not None and not self.multi_label:
            raise InputError(
                f"{option('label_separator')} is for several labels. {self.multi_label_advice}"
            )

    @property
    def multi_label_advice(self) -> str:
        flag = option("multi_label", True)
        if self.known.of_model:
            return f"This model gives each input one label. For several, train one with {flag}."
        return f"To give each input any number of labels, use {flag}."

    @property
    def takes_labels(self) -> bool:
        return self.labelled or bool(self.classes)

    @property
    def names(self) -> list[str]:
        """Column names that the header is likely to hold."""
        given = (*self.text_columns, self.vector_column, self.label_column)
        trained = (*self.trained_texts, self.trained_label)
        return [name for name in (*given, *trained) if name and not name.isdecimal()]


@dataclass
class Table:
    """Named columns, and rows that can be read once."""

    source: str
    columns: list[str]
    rows: Iterator[Row]
    layout: dict[str, Any]
    # The file, from whose folder relative image paths start.
    path: Path | None = None
    # Formats without a choice of columns say what they hold: input, label and modality.
    fixed: tuple[str, str | None, Modality] | None = None
    # Columns whose own type says that they hold classes.
    class_columns: list[str] = field(default_factory=list)
    # The input, in a format that holds vectors and leaves only the label to choose.
    vector_column: str | None = None
    # The format has its own way to list labels, so a string is one name and a blank is unlabelled.
    whole_labels: bool = False

    @property
    def folder(self) -> Path | None:
        return self.path and self.path.parent


def make_request(
    *,
    text_column: Columns | None = None,
    vector_column: str | int | None = None,
    label_column: str | int | None = None,
    prefer: tuple[Columns | None, str | None] = (None, None),
    **rest: Any,
) -> Request:
    """From the arguments of `read_examples`, and any other fields."""
    if text_column is not None and vector_column is not None:
        raise InputError(f"Give {option('text_column')} or {option('vector_column')}, not both.")
    return Request(
        vector_column=None if vector_column is None else str(vector_column),
        text_columns=column_names(text_column),
        label_column=None if label_column is None else str(label_column),
        trained_texts=column_names(prefer[0]),
        trained_label=prefer[1],
        **rest,
    )


def column_names(columns: Columns | None) -> tuple[str, ...]:
    if columns is None:
        return ()
    if isinstance(columns, Iterable) and not isinstance(columns, str):
        return tuple(map(str, columns))
    return (str(columns),)


def describe_layout(layout: dict[str, Any]) -> str:
    """As in "CSV, utf-8, separator ';', no header"."""
    parts = [layout[key] for key in ("format", "encoding") if key in layout]
    for key in ("sheet", "split", "key", "separator"):
        if layout.get(key) is not None:
            parts.append(f"{key} {quoted(layout[key])}")
    if "label_separator" in layout:
        parts.append(f"labels separated by {quoted(layout['label_separator'])}")
    if "header" in layout:
        parts.append("with a header" if layout["header"] else "no header")
    if layout.get("title"):
        parts.append(f"below the title {quoted(layout['title'])}")
    if "one_hot" in layout:
        parts.append(f"one-hot labels in {len(layout['one_hot']):,} columns")
    if "dimensions" in layout:
        parts.append(f"vectors of {layout['dimensions']:,} dimensions")
    if "images" in layout:
        parts.append(f"images in {listing(quoted(name, 200) for name in layout['images'])}")
    return ", ".join(parts)


def peek(items: Iterable[T], count: int | None) -> tuple[list[T], Iterator[T]]:
    """The first items, and an iterator that still yields all of them."""
    remaining = iter(items)
    head = list(islice(remaining, count))
    return head, chain(head, remaining)


def unique_names(names: Iterable[Any]) -> list[str]:
    """Column names, with a position for a blank one and a suffix for a repeated one."""
    taken: dict[str, int] = {}
    for position, raw in enumerate(names):
        name = base = ("" if raw is None else str(raw)).strip() or str(position)
        while name in taken:
            taken[base] += 1
            name = f"{base}_{taken[base]}"
        taken[name] = 1
    return list(taken)
