"""A server's log has a line for each input, and another for each label that was given later."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from grod.data.origins import ORIGIN_COLUMN, by_person, origin_of
from grod.data.table import Request, Row, Table, peek

_DECIDED = {"time", "id", "decision", "best_guess"}
_GIVEN = ("label", ORIGIN_COLUMN)


def log_lines_for(table: Table, request: Request) -> Table:
    """A log's labels where labels are asked for, and otherwise each of its inputs once."""
    if not set(table.columns) >= _DECIDED:
        return table
    if request.labelled and request.label_column in (None, "label"):
        rows: Iterable[Row] = _labelled(table.rows)
    else:
        rows = (row for row in table.rows if not _is_label_line(row.cells))
    sample, rows = peek(rows, request.sample_rows)
    given = [name for name in _GIVEN if any(row.cells.get(name) is not None for row in sample)]
    columns = [name for name in table.columns if name not in _GIVEN] + given
    unused = set(_GIVEN) - set(given)
    return replace(table, columns=columns, rows=(_without(unused, row) for row in rows))


def _is_label_line(cells: dict[str, Any]) -> bool:
    return cells.get("best_guess") is None and cells.get(ORIGIN_COLUMN) is not None


def _labelled(rows: Iterable[Row]) -> list[Row]:
    """A later label of an answer replaces an earlier one. With no such line, all rows are kept."""
    given: dict[tuple[str, bool], Row] = {}
    by_hand, everything = [], []
    for row in rows:
        if _is_label_line(cells := row.cells):
            given[str(cells.get("id")), by_person(origin_of(cells[ORIGIN_COLUMN]))] = row
        elif row.error or cells.get("label") is not None:
            by_hand.append(row)
        if not given:
            everything.append(row)
    return sorted([*given.values(), *by_hand], key=lambda r: r.number) if given else everything


def _without(names: set[str], row: Row) -> Row:
    cells = {
        name: cell for name, cell in row.cells.items() if name not in names or cell is not None
    }
    return row._replace(cells=cells)
