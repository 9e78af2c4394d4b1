"""JSON and JSON Lines, and the ways in which people lay examples out in them."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from grod.data.cells import listing, plain, quoted
from grod.data.formats import exports
from grod.data.formats.assistants import EXAMPLE_KEYS
from grod.data.formats.columnar import choose_split
from grod.data.formats.encoding import join_lines, whole_lines
from grod.data.formats.grid import grid_table
from grod.data.formats.shapes import Malformed, Records, has, resembling, search
from grod.data.inputs import is_image_object, is_vector
from grod.data.labels import one_label
from grod.data.limits import MAX_COLUMNS, MAX_JSON_CHARS, MAX_LINE_CHARS, MAX_NESTING, TOO_DEEP
from grod.data.names import LABEL_NAMES, TEXT_NAMES, rank
from grod.data.server_log import log_lines_for
from grod.data.table import Request, Row, Table, peek
from grod.errors import InputError

log = logging.getLogger(__name__)

_DECODER = json.JSONDecoder(strict=False)  # Hand-made files have raw tabs in their strings.
_VALUE_START = re.compile(r"[^\s,]")
_OPENING = re.compile(r"""\{\s*"|\[\s*[{\["]""")
_LABEL_SEPARATORS = {"Rasa": "+", "seq.in": "#"}  # between several labels on one row


def looks_like_json(head: list[str]) -> bool:
    """Whether the first lines of a file with another name, or of a pipe, are JSON."""
    filled = [line.strip() for line in head if line.strip()]
    if not _OPENING.match("".join(line[:200] for line in filled)):
        return False
    if filled[0].endswith(("[", "{", ",")) or len(filled[0]) >= MAX_LINE_CHARS:
        return True
    return 2 * sum(isinstance(value, dict | list) for value in _parse_lines(filled)) > len(filled)


def json_table(
    lines: Iterator[str], source: str, layout: dict[str, Any], suffix: str, request: Request
) -> Table:
    head, lines = peek(lines, 10)
    if _is_json_lines([line for line in head if line.strip()][:3], suffix):
        layout["format"] = "JSON Lines"
        values = _parse_lines(whole_lines(_without_torn_end(lines, source), source))
        return log_lines_for(_records_table(values, source, layout, request), request)
    layout["format"] = "JSON"
    try:
        document = parse_json(text := join_lines(lines, MAX_JSON_CHARS, source))
    except InputError as error:
        raise InputError(f"{error} Save it as JSON Lines, which may be any size.") from error
    except ValueError as error:
        format = exports.recognise_text(text)
        like = f"resembles the {format} format, but " if format else ""
        raise InputError(f"{source} {like}is not readable JSON: {error}.") from error
    return document_table(document, source, layout, request)


def parse_json(text: str) -> Any:
    """The document, or a list if several follow one another. Raises ValueError."""
    values = _parse(text)
    return values[0] if len(values) == 1 else values


def _without_torn_end(lines: Iterator[str], source: str) -> Iterator[str]:
    """A log that is being written, or whose writer was killed, may end in half a line."""
    for number, line in enumerate(lines, 1):
        ended = line.endswith("\n") or len(line) > MAX_LINE_CHARS
        if ended or not isinstance(next(_parse_lines([line]), None), ValueError):
            yield line
        else:
            log.warning(f"{source}: skipped line {number}, the last, which is cut short.")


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
        while start := _VALUE_START.search(text, position):
            value, position = _DECODER.raw_decode(text, start.start())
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
    if platform := exports.recognise(document):
        layout["format"] = platform.name
        return export_table(platform.read(document), source, layout, request)
    while isinstance(document, dict):
        document = _unwrap(document, source, layout)
    if not isinstance(document, list):
        raise InputError(f"{source} holds no list of examples.")
    return _records_table(chain.from_iterable(map(_ungroup, document)), source, layout, request)


def export_table(records: Records, source: str, layout: dict[str, Any], request: Request) -> Table:
    """The table of another tool's export, whose format `layout` names."""
    with resembling(source, layout["format"]):  # A fault anywhere refuses it before any output.
        if not (found := list(records)):
            raise Malformed("it holds no examples")
    separator = _LABEL_SEPARATORS.get(layout["format"].split()[0])
    separator = separator and (request.label_separator or separator)
    for record in found if separator else ():
        for key in record.keys() & {"intent", "label"}:
            record[key] = one_label(x) if all(x := record[key].split(separator)) else record[key]
    if fallbacks := {str(r.get("intent")) for r in found if r.pop("fallback", None) is True}:
        layout["fallbacks"] = sorted(fallbacks)
    return replace(_records_table(found, source, layout, request), whole_labels=True)


def _unwrap(document: dict[Any, Any], source: str, layout: dict[str, Any]) -> Any:
    """One step from a mapping towards a list of records."""
    values = list(document.values())
    nested = {
        key: value for key, value in document.items() if isinstance(value, list | dict) and value
    }
    texts = [key for key in document if rank(key, TEXT_NAMES) in (0, 1)]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]  # pandas, orient="split"
    if any(isinstance(document[key], str) for key in texts):
        return [document]
    if not nested:
        return [
            {"text": key, "label": v}
            for key, v in document.items()
            if not isinstance(v, list | dict)
        ]
    if all(isinstance(value, dict) and _is_flat(value.values()) for value in values):
        if texts or all(key.isdecimal() for key in values[0]):  # pandas, orient="columns"
            indices = dict.fromkeys(chain.from_iterable(values))
            return [{key: column.get(i) for key, column in document.items()} for i in indices]
        return values  # records by id
    if all(isinstance(value, list) and _is_flat(value) for value in values):
        return _from_lists(document, bool(texts), source)
    lists = [
        key for key, value in nested.items() if isinstance(value, list) and not _is_flat(value)
    ]
    usual = [key for key in nested if key in ("data", "common_examples", "intents", "examples")]
    options = usual[:1] or lists or list(nested)
    layout["key"] = choose_split(options, source, "Save the one you want in a file of its own.")
    return nested[layout["key"]]


def _from_lists(lists: dict[str, list[Any]], has_text: bool, source: str) -> list[Any]:
    """Lists by name are either columns, or the texts of each class."""
    if len(lists) == 1:
        return next(iter(lists.values()))
    if not (has_text and any(key == "id" or rank(key, LABEL_NAMES) in (0, 1, 2) for key in lists)):
        return [{"text": text, "label": label} for label, texts in lists.items() for text in texts]
    if len(set(map(len, lists.values()))) > 1:
        raise InputError(f"{source}: the lists {listing(map(quoted, lists))} differ in length.")
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _is_flat(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, list | dict) for value in values)


def _ungroup(record: Any) -> list[Any]:
    """`{"intent": "greet", "examples": ["hi", "hello"]}` is two examples."""
    if isinstance(record, dict) and "text" not in record:
        for key in EXAMPLE_KEYS:
            if isinstance(texts := record.get(key), list) and _is_flat(texts):
                rest = {k: v for k, v in record.items() if not isinstance(v, list | dict)}
                return [{**rest, key: text} for text in texts or [None]]
    return [record]


def _records_table(
    records: Iterable[Any], source: str, layout: dict[str, Any], request: Request
) -> Table:
    first, records = peek(records, 5)  # The very first may be a comment, or damaged.
    tools = (p for p in exports.RECORD_PLATFORMS if has(first, *p.keys))
    if tool := next((p for p in tools if search(f"[?{p.known_by}]", first)), None):
        layout["format"] = tool.name
        records = tool.with_labels(records, request)
    sample, records = peek(records, request.sample_rows)
    if request.modality == "vector" and sample and is_vector(sample[0]):
        sample, records = peek(({"vector": record} for record in records), 1)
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

    rows = (row(number, record) for number, record in enumerate(records, 1))
    typed, whole = ["label"] if tool else [], bool(tool and tool.answered)
    return Table(source, columns, rows, layout, class_columns=typed, whole_labels=whole)


def _flatten(record: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    """`{"data": {"text": …}}` has the column `data.text`."""
    cells: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict) and value and not is_image_object(value):
            cells |= _flatten(value, f"{prefix}{key}.")
        else:
            cells[f"{prefix}{key}"] = plain(value)
    return cells
