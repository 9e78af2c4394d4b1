"""Read each row of multi-label data as a label set."""

import logging
from collections.abc import Sequence
from typing import Any

from grod.data.cells import counted, is_blank, listing, plain, quoted
from grod.data.choosing import Choice
from grod.data.decided import answer_columns
from grod.data.examples import Examples, Record
from grod.data.indicators import are_labels_0_and_1, column_labels
from grod.data.label_lists import are_marks, as_list, listed, marked_positions
from grod.data.label_sets import NO_LABELS, SEPARATOR, label_set
from grod.data.labels import checked_label, label_key, label_name
from grod.data.one_hot import is_set, marked_classes
from grod.data.origins import origin_column, origin_of
from grod.data.separators import find_separator, split_names
from grod.data.table import Request, Table
from grod.errors import InputError

log = logging.getLogger(__name__)

_NOT_LABELLED = f"it is not labelled; {NO_LABELS} says that no label applies"


class UnusableName(InputError):
    """It refuses the data, since to skip such rows would lose a whole label."""


class SetReader:
    """`records` are all the rows, since one cell seldom shows how its column is written."""

    def __init__(
        self, table: Table, choice: Choice, request: Request, records: Sequence[Record]
    ) -> None:
        self._table, self._choice, self._request = table, choice, request
        self._answers = answer_columns(table.columns)
        self._origin = origin_column(table.columns)
        self._known = set(map(label_key, request.known.names))
        self._blanks = self._rows = 0
        cells = [plain(self._cell(r.columns)) for r in records if r.input is not None]
        # Where a list can be empty, a missing one says something else.
        self._has_lists = any(as_list(cell) is not None for cell in cells)
        lists = [self._listed(cell) for cell in cells if not is_blank(cell)]
        self._columns = self._marked_labels([x or [] for x in lists])
        self.spells_out_sets = bool(choice.one_hot) or any(x is not None for x in lists)
        texts = [x for x in cells if isinstance(x, str) and x.strip() and self._listed(x) is None]
        whole = self._known | {label_key(item) for x in lists for item in x or ()}
        is_own = any(origin_of(r.columns.get(self._origin or "")) for r in records)
        self._separator = self._choose_separator(texts, whole, is_own)
        if request.label_separator or any(split_names(x, self._separator)[1:] for x in texts):
            table.layout["label_separator"] = self._separator

    def _marked_labels(self, rows: list[list[Any]]) -> list[Any] | None:
        """What each position stands for, if the cells are lists of 0 and 1."""
        known = self._request.known.names
        if self._table.fixed or self._choice.more_labels or are_labels_0_and_1(rows, known):
            return None
        return column_labels(len(rows[0]), known) if are_marks(rows) else None

    def _choose_separator(self, texts: list[str], whole: set[str], is_own: bool) -> str | None:
        request, table = self._request, self._table
        if request.label_separator is not None:
            return request.label_separator
        if table.whole_labels or self._has_lists:
            return request.known.separator
        if self._answers or is_own:  # What grod joined says nothing of what a person typed.
            texts = [name for text in texts for name in split_names(text, SEPARATOR)]
        # The names that grod gives to groups have spaces.
        return find_separator(texts, whole, request.known.separator, table.source, not is_own)

    def _cell(self, cells: dict[str, Any]) -> Any:
        choice = self._choice
        first = cells.get(choice.label or "")
        return [first, *map(cells.get, choice.more_labels)] if choice.more_labels else first

    def _listed(self, cell: Any) -> list[Any] | None:
        items = listed(cell)
        is_name = items is not None and isinstance(cell, str) and label_key(cell) in self._known
        return None if is_name else items

    def label(self, record: Record) -> str:
        """Raises InputError with the reason that the row is unusable."""
        names = [name for item in self._items(record.columns) if (name := _name(item))]
        where = f"Row {record.row} of {self._table.source}"
        for name in names:
            if SEPARATOR in name:
                raise UnusableName(
                    f"{where} has the label {quoted(name)}. Rename it, because in multi-label data "
                    f"{quoted(SEPARATOR)} stands between labels."
                )
        real = [name for name in names if label_key(name) != NO_LABELS]
        if real and len(real) < len(names):
            raise UnusableName(
                f"{where} has {quoted(NO_LABELS)} beside {quoted(real[0])}. Remove or rename it, "
                "because it stands for a row with no labels."
            )
        self._rows += 1
        return label_set(real)

    def _items(self, cells: dict[str, Any]) -> list[Any]:
        choice, table = self._choice, self._table
        if choice.one_hot:
            if is_set(cells.get("Unlabeled")):
                raise InputError("it is marked 'Unlabeled'")
            return marked_classes(cells, choice.one_hot)
        given = self._cell(cells)
        cell = plain(given)
        is_own = bool(self._answers or origin_of(cells.get(self._origin or "")))
        if is_blank(cell):
            # A gap in a series of strings is NaN, and None is a caller's own choice.
            missing = cell is None and (self._has_lists or (table.fixed and given is None))
            if is_own or missing or table.whole_labels or choice.label in table.class_columns:
                raise InputError(_NOT_LABELLED)
            self._blanks += 1
            return []
        if (items := self._listed(cell)) is not None:
            if self._columns:
                return [self._columns[k] for k in marked_positions(items)]
            if not items and choice.label in self._answers.values() and self._rejected(cells):
                raise InputError(_NOT_LABELLED)
            return items
        if not isinstance(cell, str):
            return [cell]
        is_joined = is_own or self._request.label_separator is None
        parts = split_names(cell, SEPARATOR if is_joined and not table.whole_labels else None)
        return [name for part in parts for name in self._split(part)]

    def _rejected(self, cells: dict[str, Any]) -> bool:
        return is_set(cells.get(self._answers.get("unknown", "")))

    def _split(self, text: str) -> list[str]:
        if self._known and label_key(text) in self._known:
            return [text]
        return split_names(text, self._separator)

    def report(self, examples: Examples) -> None:
        source = self._table.source
        if "label_separator" in self._table.layout and not self._request.label_separator:
            log.info(f"{source}: labels are separated by {quoted(self._separator)}.")
        if self._choice.one_hot:
            self._report_columns(self._choice.one_hot, examples)
        if self._blanks:
            say = log.warning if 2 * self._blanks > self._rows else log.info
            say(
                f"{source}: a blank cell means that no label applies, in "
                f"{counted(self._blanks, 'row')}. Remove any that are only not labelled yet."
            )

    def _report_columns(self, classes: dict[str, str], examples: Examples) -> None:
        """A label that is lost with its column would otherwise go unnoticed."""
        source, columns, known = self._table.source, self._table.columns, self._request.known
        places = [i for i, name in enumerate(columns) if name in classes]
        among = [name for name in columns[places[0] : places[-1]] if name in self._choice.others]
        if among:
            log.warning(
                f"{source}: these columns lie among those of 0 and 1, but hold other values or "
                f"none, so they are not labels: {listing(map(quoted, among))}."
            )
        here = set(map(label_key, classes.values()))
        if lacking := [name for name in known.names if label_key(name) not in here]:
            log.warning(
                f"{source} has no column for {listing(map(quoted, lacking))}, so its rows count "
                "as lacking those labels."
            )
        unused = [name for name in classes.values() if name not in examples.class_counts]
        if unused and not known.names:
            log.warning(f"{source}: no row has a 1 for {listing(map(quoted, unused))}.")


def _name(item: Any) -> str | None:
    if isinstance(item, dict):  # As GitHub lists an issue's labels.
        item = item.get("name", item.get("label", item))
    if isinstance(item, dict) or as_list(item) is not None:
        raise InputError("its labels are not a list of names")
    if label_name(item) is None:
        return None
    name = checked_label(item)
    return item.strip() if isinstance(item, str) else name
