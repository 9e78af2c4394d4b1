"""JSON and JSON Lines, and the ways in which people lay examples out in them."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from grod.data.cells import listing, plain, quoted
from grod.data.formats.columnar import choose_split
from grod.data.formats.encoding import join_lines, whole_lines
from grod.data.formats.grid import grid_table
from grod.data.inputs import is_image_object
from grod.data.limits import MAX_COLUMNS, MAX_JSON_CHARS, MAX_NESTING
from grod.data.names import LABEL_NAMES, TEXT_NAMES, rank
from grod.data.table import Request, Row, Table, peek
from grod.errors import InputError

TOO_DEEP = f"it is nested deeper than the limit of {MAX_NESTING} levels"
_DECODER = json.JSONDecoder(strict=False)  # Hand-made files have raw tabs in their strings.
_SPACE = re.compile(r"[\s,]*")


def looks_like_json(head: list[str]) -> bool:
    start = "".join(line[:200] for line in head[:20])
    return (
        re.match(r'\s*(\{\s*"[^"]*"\s*:|\[\s*(\{\s*"|\[\s*"|"[^"]*"\s*[,\]]))', start) is not None
    )


def json_table(
    lines: Iterator[str], source: str, layout: dict[str, Any], suffix: str, request: Request
) -> Table:
    head, lines = peek(lines, 3)
    while head and sum(bool(line.strip()) for line in head) < 3:
        longer, lines = peek(lines, 2 * len(head))
        if len(longer) == len(head):
            break
        head = longer
    if _is_json_lines([line for line in head if line.strip()][:3], suffix):
        layout["format"] = "JSON Lines"
        return _records_table(_parse_lines(whole_lines(lines, source)), source, layout, request)
    layout["format"] = "JSON"
    try:
        values = _parse(join_lines(lines, MAX_JSON_CHARS, source))
    except InputError as error:
        raise InputError(f"{error} Save it as JSON Lines, which may be any size.") from error
    except ValueError as error:
        raise InputError(f"{source} is not readable JSON: {error}.") from error
    return document_table(values[0] if len(values) == 1 else values, source, layout, request)


def _is_json_lines(head: list[str], suffix: str) -> bool:
    declared = suffix in (".jsonl", ".ndjson")
    if len(head) < 2:
        return declared and not "".join(head).lstrip().startswith("[")
    if head[0].strip() in ("[", "{") or head[0].rstrip().endswith(("[", "{")):
        return False
    whole = [not isinstance(value, ValueError) for value in _parse_lines(head)]
    return whole[0] or (not head[0].lstrip().startswith("[") and (declared or all(whole[1:])))


def _parse(text: str) -> list[Any]:
    """Every JSON value in the text. Raises ValueError."""
    values, position = [], 0
    try:
        while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    level = values
    for _ in range(MAX_NESTING + 1):
        nested = [
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        ]
        if not (level := list(chain.from_iterable(nested))):
            return values
    raise ValueError(TOO_DEEP)


def _parse_lines(lines: Iterable[str]) -> Iterator[Any]:
    """A value for each line, or a ValueError in its place. Blank lines at the end are not rows."""
    blanks = 0
    for line in lines:
        if not line.strip():
            blanks += 1
            continue
        yield from (None for _ in range(blanks))
        blanks = 0
        try:
            yield from _parse(line) or [None]
        except ValueError as error:
            yield ValueError(f"the line is not readable JSON: {getattr(error, 'msg', error)}")


def document_table(document: Any, source: str, layout: dict[str, Any], request: Request) -> Table:
    """Find the examples in a parsed JSON or YAML document."""
    while isinstance(document, dict):
        document = _unwrap(document, source, layout)
    if not isinstance(document, list):
        raise InputError(f"{source} holds no list of examples.")
    return _records_table(chain.from_iterable(map(_ungroup, document)), source, layout, request)


def _unwrap(document: dict[Any, Any], source: str, layout: dict[str, Any]) -> Any:
    """One step from a mapping towards a list of records."""
    keys, values = [str(key) for key in document], list(document.values())
    nested = {str(k): v for k, v in document.items() if isinstance(v, list | dict) and v}
    has_text = any(rank(key, TEXT_NAMES) in range(len(TEXT_NAMES)) for key in keys)
    has_label = any(rank(key, LABEL_NAMES) in range(len(LABEL_NAMES)) for key in keys)
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]  # pandas, orient="split"
    if not nested:
        if has_text or not values:
            return [document] if values else []
        return [{"text": key, "label": value} for key, value in document.items()]
    if all(isinstance(v, dict) and _is_flat(v.values()) for v in values):
        if all(str(key).isdecimal() for key in values[0]) or has_text:  # pandas, orient="columns"
            return [{k: v.get(index) for k, v in document.items()} for index in values[0]]
        return values  # records by id
    if all(isinstance(v, list) and _is_flat(v) for v in values):
        if len(values) == 1 and "label" not in keys:
            return values[0]
        if has_text and (has_label or "id" in keys):
            if len(set(map(len, values))) > 1:
                raise InputError(
                    f"{source}: the lists {listing(map(quoted, keys))} differ in length."
                )
            return [dict(zip(keys, row, strict=True)) for row in zip(*values, strict=True)]
        return [
            {"text": text, "label": label} for label, texts in document.items() for text in texts
        ]
    lists = [
        key for key, value in nested.items() if isinstance(value, list) and not _is_flat(value)
    ]
    usual = [key for key in nested if key in ("data", "common_examples", "intents", "examples")]
    options = usual[:1] or lists or list(nested)
    layout["key"] = choose_split(options, source, "Save the one you want in a file of its own.")
    return nested[layout["key"]]


def _is_flat(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, list | dict) for value in values)


def _ungroup(record: Any) -> list[Any]:
    """`{"intent": "greet", "examples": ["hi", "hello"]}` is two examples."""
    if isinstance(record, dict) and "text" not in record:
        for key in ("examples", "patterns", "utterances", "texts", "sentences"):
            if isinstance(texts := record.get(key), list) and _is_flat(texts):
                rest = {k: v for k, v in record.items() if not isinstance(v, list | dict)}
                return [{**rest, key: text} for text in texts or [None]]
    return [record]


def _records_table(
    records: Iterable[Any], source: str, layout: dict[str, Any], request: Request
) -> Table:
    sample, records = peek(records, request.sample_rows)
    if sample and all(isinstance(record, list) for record in sample if record is not None):
        grid = (record if isinstance(record, list) else [] for record in records)
        return grid_table(grid, source, layout, request)
    keyed = [record for record in sample if isinstance(record, dict)]
    columns = list(dict.fromkeys(key for record in keyed for key in _flatten(record))) or ["text"]
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns.")

    def row(number: int, record: Any) -> Row:
        cells = dict.fromkeys(columns)
        if isinstance(record, dict):
            return Row(number, cells | _flatten(record))
        if isinstance(record, ValueError):
            return Row(number, cells, str(record))
        if keyed and record is not None:
            return Row(number, cells, "it is not an object, as the other rows are")
        return Row(number, cells if keyed else {"text": record})

    return Table(source, columns, (row(n, r) for n, r in enumerate(records, 1)), layout)


def _flatten(record: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    """`{"data": {"text": …}}` has the column `data.text`."""
    cells = {}
    for key, value in record.items():
        if isinstance(value, dict) and value and not is_image_object(value):
            cells |= _flatten(value, f"{prefix}{key}.")
        else:
            cells[f"{prefix}{key}"] = plain(value)
    return cells
