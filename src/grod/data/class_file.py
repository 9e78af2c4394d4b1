"""Classes that the user declares: names, each with a description or without one."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from grod.data.arguments import is_whole_data
from grod.data.cells import is_blank, listing, plain, quoted
from grod.data.formats.objects import as_items
from grod.data.joining import UNKNOWN_LABEL
from grod.data.labels import checked_label, label_key
from grod.data.limits import MAX_CLASSES
from grod.data.modalities import MODALITIES
from grod.data.names import LABEL_NAMES, TEXT_NAMES, rank
from grod.data.sources import open_table
from grod.data.table import Request, Table
from grod.errors import InputError, option

log = logging.getLogger(__name__)

Entry = tuple[int, Any, Any]  # a row's number, its name and its description


def read_classes(classes: Any, encoding: str | None = None) -> tuple[str, dict[str, str]]:
    """What to call the source, and each class's description, which may be "".

    `classes` is a table or its path, a mapping from names to descriptions, or a list of names.
    """
    if is_whole_data(classes):
        request = Request(text_columns=("description",), label_column="label", encoding=encoding)
        with open_table(classes, request) as table:
            return table.source, _checked(_entries(table), table.source)
    source = option("classes")
    if isinstance(classes, Mapping):
        return source, _checked(((i, *pair) for i, pair in enumerate(classes.items(), 1)), source)
    names = enumerate(as_items(classes, source), 1)
    return source, _checked(((row, name, None) for row, name in names), source)


def _entries(table: Table) -> Iterable[Entry]:
    label, description = _columns(table)
    for row in table.rows:
        if row.error is not None:
            raise InputError(f"Cannot read row {row.number} of {table.source}: {row.error}.")
        if not all(is_blank(plain(cell)) for cell in row.cells.values()):
            yield row.number, row.cells.get(label), row.cells.get(description or "")


def _columns(table: Table) -> tuple[str, str | None]:
    columns = table.columns
    if len(columns) == 1 and not table.fixed:
        return columns[0], None
    if columns == ["0", "1"]:
        return "0", "1"
    by_key = {label_key(name): name for name in columns}
    ranked = sorted((r, name) for name in columns if (r := rank(name, LABEL_NAMES)) is not None)
    label = ranked[0][1] if ranked else by_key.get("name")
    description, others = by_key.get("description"), [x for x in columns if x != label]
    has_texts = any(rank(name, TEXT_NAMES) is not None for name in others)
    if label is None or (description is None and has_texts):
        raise InputError(
            f"{option('classes')} takes a table with the column 'label' and, optionally, "
            f"'description', but {table.source} has {listing(map(quoted, columns))}."
        )
    if description is None:
        log.warning(
            f"{table.source} has no column 'description', so only the names are read, and not "
            f"{listing(map(quoted, others))}."
        )
    return label, description


def _checked(entries: Iterable[Entry], source: str) -> dict[str, str]:
    descriptions: dict[str, str] = {}
    rows: dict[str, int] = {}
    for row, label, given in entries:
        try:
            name = checked_label(label)
            text = "" if is_blank(plain(given)) else str(MODALITIES["text"].decode(given))
        except InputError as error:
            raise InputError(f"Cannot use row {row} of {source}: {error}.") from None
        if (first := rows.setdefault(label_key(name), row)) != row:
            raise InputError(
                f"{source} lists the class {quoted(name)} twice, in rows {first} and {row}. Give "
                "each class one row."
            )
        if label_key(name) == UNKNOWN_LABEL:
            raise InputError(
                f"Row {row} of {source} is {UNKNOWN_LABEL}, which is no class but the answer for "
                "inputs that fit none. Leave it out."
            )
        if len(rows) > MAX_CLASSES:
            raise InputError(f"{source} lists more than the limit of {MAX_CLASSES:,} classes.")
        descriptions[name] = " ".join(text.split())
    if not descriptions:
        raise InputError(f"{source} lists no class.")
    return descriptions
