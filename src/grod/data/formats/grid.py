"""Rows of cells to a table: find the title, and the header or its absence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from grod.data import names
from grod.data.cells import is_blank, is_number, restore_formula
from grod.data.decided import answer_columns
from grod.data.inputs import is_image_name
from grod.data.labels import fold, label_key
from grod.data.limits import MAX_COLUMNS
from grod.data.origins import origin_column, origin_of
from grod.data.table import Request, Row, Table, peek, unique_names
from grod.errors import InputError

_MAX_TITLE_ROWS = 20
_JUDGED_COLUMNS = 20
# Beside these names, the others may be any classes at all, as one-hot columns have.
_LEADING_NAMES = {"text", "filename"}


def grid_table(
    grid: Iterable[Sequence[Any]], source: str, layout: dict[str, Any], request: Request
) -> Table:
    sample, remaining = peek(grid, request.sample_rows)
    if usual_width(sample) > MAX_COLUMNS:
        raise InputError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns.")
    start = find_header(sample, request)
    layout["header"] = start is not None
    if start is None:
        columns = [str(position) for position in range(usual_width(sample))]
    else:
        above = [cell for row in sample[:start] for cell in row if not is_blank(cell)]
        if above:
            layout["title"] = " ".join(map(str, above))
        header, body = list(sample[start]), sample[start + 1 :]
        # Separators at the ends of the lines leave a last column with no name and no values.
        while is_blank(header[-1]) and not any(_filled(row[len(header) - 1 :]) for row in body):
            header.pop()
        # R leaves the column of row numbers without a name.
        longer = all(_filled(row[len(header) :]) == 1 and is_number(str(row[0])) for row in body)
        if (
            longer
            and len(body) > 1
            and not any(str(row[-1]).startswith(" ") for row in body)
            and len(header) > 1
        ):
            header.insert(0, None)
        columns = unique_names(header)
        for _ in range(start + 1):
            next(remaining)
    return Table(source, columns, _rows(remaining, columns, start is not None), layout)


def usual_width(rows: Sequence[Sequence[Any]]) -> int:
    widths = Counter(len(row) for row in rows if _filled(row))
    return widths.most_common(1)[0][0] if widths else 1


def find_header(rows: Sequence[Sequence[Any]], request: Request) -> int | None:
    """The header's index, if there is one. Rows above it are a title."""
    width = usual_width(rows)
    usual_fill = Counter(filter(None, map(_filled, rows))).most_common(1)
    # A title can pass for a header too, so two familiar names further down beat any guess.
    guess, first = None, True
    for index in [i for i, row in enumerate(rows) if _filled(row)][:_MAX_TITLE_ROWS]:
        row, body = rows[index], rows[index + 1 :]
        lone = _filled(row) == 1
        if lone and usual_fill[0][0] > 1:
            continue
        known = count_names(row, body, request)
        if known > 1 or (known and lone and (first or _after_gap(rows, index))):
            return index
        # Above columns of 0 and 1 there may be a row that names groups of them.
        fuller = index > 0 and _filled(row) > _filled(rows[index - 1])
        if known and fuller and _key(row[0]) in _LEADING_NAMES:
            return index
        if known and first:
            guess, first = index, False
        if len(row) < width:
            continue
        if any(_column(body, i)[_key(cell)] > 1 for i, cell in enumerate(row[:_JUDGED_COLUMNS])):
            break  # Its values come again below, so the data has begun.
        if first and not lone and _stands_out(row, body):
            guess = index
        first = first and bool(body) and not _filled(body[0])  # A gap follows a title.
    return guess


def count_names(row: Sequence[Any], body: Sequence[Sequence[Any]], request: Request) -> int:
    """How many cells are expected column names, in a row that could be a header at all."""
    expected = {fold(name) for name in request.names}
    cells = [(i, cell) for i, cell in enumerate(row) if isinstance(cell, str) and cell.strip()]
    leading = _LEADING_NAMES if len(cells) > 2 else set()
    given = sum(fold(cell) in expected | leading for _, cell in cells)
    usual = [(i, c) for i, c in cells if fold(c) in expected or names.is_column_name(c)]
    if not usual or (len(usual) < 2 and not given and not all(_could_name(c) for _, c in cells)):
        return 0
    # `question` and `feedback` are also classes, and then they come again below.
    others = [other for other in body if list(other) != list(row)]
    again = {i for i, cell in cells[:_JUDGED_COLUMNS] if _key(cell) in _column(others, i)}
    fresh = [cell for i, cell in usual if i not in again]
    sure = len(fresh) > 1 or any(
        fold(cell) in {"text", "label", *expected, *leading} for cell in fresh
    )
    return len(fresh) if sure or not again else 0


def _after_gap(rows: Sequence[Sequence[Any]], index: int) -> bool:
    return 0 < index <= 4 and not _filled(rows[index - 1])


def _filled(row: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in row)


def _column(rows: Sequence[Sequence[Any]], position: int) -> Counter[str]:
    cells = (row[position] for row in rows if position < len(row))
    return Counter(_key(cell) for cell in cells if not is_blank(cell))


def _key(cell: Any) -> str:
    return label_key(cell[-100:] if isinstance(cell, str) else cell)


def _could_name(cell: Any) -> bool:
    if not isinstance(cell, str) or is_number(cell) or is_image_name(cell):
        return False
    return len(cell) <= 50 and len(cell.split()) <= 4 and not re.search(r"[!.,]\s*$", cell)


def _stands_out(row: Sequence[Any], body: Sequence[Sequence[Any]]) -> bool:
    """Whether a row of unfamiliar names differs from the rows below as a header does."""
    cells = [(i, cell) for i, cell in enumerate(row) if not is_blank(cell)]
    if [str(cell) for cell in row] == [str(i) for i in range(len(row))] and len(body) > 1:
        return True  # pandas writes positions for the names that a frame lacks.
    evidence = False
    nameable = all(_could_name(cell) for _, cell in cells)
    for position, cell in cells[:_JUDGED_COLUMNS]:
        values = _column(body, position)
        if _key(cell) in values:
            return False
        total = values.total()
        if total >= 2 and all(is_number(v) or is_image_name(v) for v in values):
            evidence |= _could_name(cell)
        # Good-Turing: the share of values seen once is the chance that a data row's is new.
        once = sum(count == 1 for count in values.values())
        evidence |= nameable and total >= 4 and once <= 0.1 * total
        sentences = sum(count for value, count in values.items() if value.count(" ") >= 2)
        evidence |= nameable and total >= 3 and sentences >= 0.95 * total and " " not in cell
    return evidence


def _rows(grid: Iterator[Sequence[Any]], columns: list[str], header: bool) -> Iterator[Row]:
    origin, predicted = origin_column(columns), "label" in answer_columns(columns)
    for number, values in enumerate(grid, 1):
        cells = dict.fromkeys(columns, "") | dict(zip(columns, values, strict=False))
        error = None
        if len(values) > len(columns) and _filled(values[len(columns) :]):
            error = (
                f"it has {len(values)} cells where {len(columns)} are expected; "
                "put quotes around text that holds the separator"
            )
        elif header and len(columns) > 1 and list(values[: len(columns)]) == columns:
            error = "it repeats the header"
        if predicted or (origin and origin_of(cells[origin])):
            cells = {k: restore_formula(v) if isinstance(v, str) else v for k, v in cells.items()}
        yield Row(number, cells, error)
