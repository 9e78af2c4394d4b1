"""Read inputs one at a time, with a record for every row."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grod.data.cells import is_blank, quoted
from grod.data.choosing import Choice, choose_columns
from grod.data.examples import Columns, Modality, Record
from grod.data.fields import input_of
from grod.data.formats.objects import as_inputs, is_table_object
from grod.data.images import ImageRef
from grod.data.inputs import is_image_object
from grod.data.modalities import MODALITIES
from grod.data.modalities.text import join_texts
from grod.data.sources import open_table
from grod.data.table import Request, Row, Table, column_names, describe_layout, make_request, peek
from grod.errors import InputError

log = logging.getLogger(__name__)

_STREAM_SAMPLE_ROWS = 200
# Embedded images are large and easy to recognise, so few are held while columns are chosen.
_IMAGE_SAMPLE_ROWS = 8


def stream_records(
    source: Any,
    modality: Modality,
    *,
    text_column: Columns | None = None,
    vector_column: str | int | None = None,
    encoding: str | None = None,
    prefer: Columns | None = None,
) -> Iterator[Record]:
    """One record per row of anything that `read_examples` reads, or of one image file.

    A problem with the source as a whole raises InputError before the first record.
    """
    request = make_request(
        labelled=False,
        modality=modality,
        text_column=text_column,
        vector_column=vector_column,
        prefer=(prefer, None),
        encoding=encoding,
        sample_rows=_STREAM_SAMPLE_ROWS,
    )
    with open_records(source, request) as (_, _, records):
        yield from MODALITIES[modality].check_records(records)


def records_from_inputs(
    inputs: Any, modality: Modality, *, prefer: Columns | None = None
) -> Iterator[Record]:
    """One record per item of a sequence, or per row of a frame or dataset."""
    if is_table_object(inputs) or isinstance(inputs, os.PathLike):
        return stream_records(inputs, modality, prefer=prefer)
    items = enumerate(as_inputs(inputs, "the inputs", modality), 1)
    records = (
        _record(row, value, modality, None, {}, column_names(prefer)) for row, value in items
    )
    return MODALITIES[modality].check_records(records)


@contextmanager
def open_records(source: Any, request: Request) -> Iterator[tuple[Table, Choice, Iterator[Record]]]:
    """Open a source, choose its columns and say what was chosen."""
    with open_table(source, request) as table:
        sample, rows = peek(table.rows, _IMAGE_SAMPLE_ROWS)
        if not sample:
            raise InputError(f"{table.source} has no rows.")
        embedded = any(is_image_object(cell) for row in sample for cell in row.cells.values())
        if not table.fixed and (request.takes_labels or not embedded):
            sample, rows = peek(rows, request.sample_rows)
        choice = choose_columns(table, sample, request)
        log.info(f"Reading {table.source}: {_describe(table, choice)}.")
        yield table, choice, (to_record(row, table, choice) for row in rows)


def to_record(
    row: Row, table: Table, choice: Choice, fields: Sequence[str] | None = None
) -> Record:
    error = row.error
    if error is None and not table.fixed and all(map(is_blank, row.cells.values())):
        error = "the row is empty"
    if error is not None:
        return Record(row.number, None, error, row.cells)
    cells = row.cells
    value = cells.get(choice.input)
    try:
        if choice.joined:
            value = join_texts([value, *map(cells.get, choice.joined)])
        elif choice.search and not is_blank(value):
            found = choice.search.find(value)
            value = ImageRef(found) if found else str(value)
    except InputError as error:
        return Record(row.number, None, str(error), cells)
    return _record(row.number, value, choice.modality, table.folder, cells, fields)


def _record(
    row: int,
    value: Any,
    modality: Modality,
    folder: Path | None,
    cells: dict[str, Any],
    fields: Sequence[str] | None = None,
) -> Record:
    """With `fields`, the value may be an object that holds the input under those names."""
    try:
        value = value if fields is None else input_of(value, fields, modality)
        return Record(row, MODALITIES[modality].decode(value, folder), None, cells)
    except InputError as error:
        return Record(row, None, str(error), cells)


def _describe(table: Table, choice: Choice) -> str:
    found = describe_layout(table.layout)
    if table.fixed:
        return found
    labels = " + ".join(map(quoted, (choice.label, *choice.more_labels)))
    label = f", label column {labels}" if choice.label else ""
    inputs = " + ".join(map(quoted, (choice.input, *choice.joined)))
    return f"{found}; {choice.modality} column {inputs}{label}"
