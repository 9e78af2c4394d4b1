"""CSV, TSV and other delimited text, and text with one input a line."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from grod.data.cells import counted, listing, quoted
from grod.data.formats.grid import count_names, find_header, grid_table, usual_width
from grod.data.formats.splitting import (
    NO_SEPARATOR,
    is_quoted_properly,
    split_loosely,
    split_records,
)
from grod.data.inputs import is_image_name
from grod.data.limits import MAX_CLASSES
from grod.data.table import Request, Row, Table, peek

log = logging.getLogger(__name__)

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
# Rarest in prose first, which is the order in which ties are settled.
_SEPARATORS = "\t;|,"
_SNIFFED_LINES = 300
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_NUMBERS = re.compile(r"[-+\d.einaf ]+")
_OPENS_VECTOR = re.compile(rf'"\[{_NUMBERS.pattern}$')


def delimited_table(
    lines: Iterator[str], source: str, layout: dict[str, Any], suffix: str, request: Request
) -> Table:
    sample, lines = peek(_whole_vectors(lines), request.sample_rows)
    separator: str | None
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        separator = hint[1]
        next(lines)
        sample = sample[1:]
    else:
        declared = suffix in TABLE_SUFFIXES
        separator = _find_separator(sample[:_SNIFFED_LINES], declared, request)
        if separator is None and not declared and not (sample and _is_named(sample[0], request)):
            return _lines_table(lines, sample, source, layout, request)
    shape = _fit_shape(separator, sample, request)
    layout |= {"format": "delimited text", "separator": separator}
    return grid_table(_rows(shape, lines, source), source, layout, request)


def _whole_vectors(lines: Iterator[str]) -> Iterator[str]:
    """NumPy wraps a printed vector over so many lines that a sample of lines could hold no row."""
    held: list[str] = []
    for line in lines:
        held.append(line)
        if not (_OPENS_VECTOR.search(line[-200:]) or (len(held) > 1 and _NUMBERS.fullmatch(line))):
            yield "\n".join(held)
            held = []
    yield from held


def _is_named(line: str, request: Request) -> bool:
    """In plain lines, a first line such as `feedback` is more likely an input than a header."""
    return line.strip('" ').lower() in ("text", "path", *map(str.lower, request.names))


def _lines_table(
    lines: Iterator[str], sample: list[str], source: str, layout: dict[str, Any], request: Request
) -> Table:
    column = "path" if sample and all(is_image_name(x) for x in sample if x.strip()) else "text"
    rows = (Row(number, {column: line}) for number, line in enumerate(lines, 1))
    return Table(source, [column], rows, {**layout, "format": "one input a line"})


def _find_separator(lines: list[str], declared: bool, request: Request) -> str | None:
    """The separator that cuts the lines most evenly, or None for a single column."""
    first = next((line for line in lines if line.strip()), "")
    best, best_score = None, 0.0
    for separator in _SEPARATORS:
        rows = [row for row, _ in split_records(lines, separator) if any(map(str.strip, row))]
        if not rows:
            continue
        header = find_header(rows, request)
        named = 0 if header is None else count_names(rows[header], rows[header + 1 :], request)
        body = rows[header or 0 :]
        width = len(body[0]) if named else usual_width(body)
        if width < 2:
            continue
        even = sum(len(row) == width for row in body) / len(body)
        cut = sum(len(row) > 1 for row in body) / len(body)
        # The sample may end inside a quoted cell, so two familiar names on top are proof enough.
        if (header == 0 and named >= 2) or (named and cut >= (0.5 if declared else 0.9)):
            score = 2 + even
        elif cut >= 0.8 and _is_table(body, separator, declared, request):
            score = even + (cut >= 0.95 and _has_key(body)) / 2
        else:
            continue
        if score > best_score:
            best, best_score = separator, score
    # Under a lone `text`, commas are punctuation.
    lone = count_names([first.strip('"')], [], request) and not request.labelled
    return None if lone and best_score < 2 else best


def _is_table(rows: list[list[str]], separator: str, declared: bool, request: Request) -> bool:
    """Whether rows without a familiar header are cells, and not sentences with punctuation."""
    if request.labelled or any(
        map(str.isdecimal, (*request.text_columns, request.vector_column or ""))
    ):
        return True
    spaced = sum(
        all(cell.startswith(" ") for cell in row[1:]) and not row[0].endswith(" ") for row in rows
    )
    prose = separator in ",;" and spaced > len(rows) / 2
    if declared:
        return not prose or (len(rows) >= 10 and _has_key(rows))
    even = all(len(row) == len(rows[0]) for row in rows)
    if separator == "\t":
        return even and len(rows) > 1 and all(row[0].strip() for row in rows)
    return even and not prose and len(rows) >= 4 and _has_key(rows)


def _has_key(rows: list[list[str]]) -> bool:
    """Whether the first or the last cells are labels or numbers."""
    ends = ({_key(row[end]) for row in rows} for end in (0, -1))
    return any(_is_key(values, len(rows)) and values != {""} for values in ends)


def _is_key(values: set[str], rows: int) -> bool:
    return len(values) <= 0.6 * rows or sum(map(str.isdecimal, values)) >= 0.8 * len(values)


def _key(cell: str) -> str:
    return cell.strip()[:100].casefold()


@dataclass
class _Shape:
    """What a well-formed row looks like, so that a faulty one can be mended."""

    separator: str
    width: int
    padded: bool = False  # spaces around the separators are decoration
    valid: bool = True  # the sample has no stray quote marks
    spaced_quotes: bool = False  # quoted cells follow such spaces
    text_position: int = 0
    label_position: int | None = None
    labels: set[str] = field(default_factory=set)
    multi_label: bool = False

    def label(self, cells: list[str]) -> str | None:
        fits = len(cells) == self.width and self.label_position is not None
        return _key(cells[self.label_position or 0]) if fits else None

    def rejoin(self, cells: list[str]) -> list[str]:
        """Put unquoted separators back into the text, if the other cells then make sense."""
        if self.width < 2 or not "".join(cells[self.width :]).strip():
            return cells
        last = self.width - 1
        if self.multi_label and self.label_position == last and _key(cells[last]) in self.labels:
            return [*cells[:last], self.separator.join(cells[last:])]
        start = self.text_position
        end = start + len(cells) - self.width + 1
        joined = [*cells[:start], self.separator.join(cells[start:end]), *cells[end:]]
        prose = not self.padded and all(piece.startswith(" ") for piece in cells[start + 1 : end])
        # A familiar label vouches for the cut only if it comes after the text.
        after = (self.label_position or 0) > start or self.width == 2
        return joined if prose or (after and self.label(joined) in self.labels) else cells

    def is_row(self, line: str) -> bool:
        return self.label(self.rejoin(line.split(self.separator))) in self.labels


def _fit_shape(separator: str | None, sample: list[str], request: Request) -> _Shape:
    if separator is None:
        return _Shape(NO_SEPARATOR, 1)
    rows = [cells for cells, _ in split_records(sample, separator)]
    header = find_header(rows, request)
    body = rows if header is None else rows[header + 1 :]
    width = usual_width(body) if header is None else len(rows[header])
    regular = [row for row in body if len(row) == width and any(row)]
    evidence = regular if header is None else rows[header : header + 1]
    spaced = sum(row[-1].startswith(" ") or row[0].endswith(" ") for row in evidence)
    valid = is_quoted_properly(sample[header or 0 :], separator)
    shape = _Shape(
        separator, width, spaced > len(evidence) / 2, valid, multi_label=request.multi_label
    )
    shape.spaced_quotes = shape.padded and any(f'{separator} "' in line for line in sample)
    values = [set(map(_key, column)) - {""} for column in zip(*regular, strict=True)]
    if values:
        shape.text_position = max(range(width), key=lambda i: sum(map(len, values[i])))
        others = [i for i in range(width) if i != shape.text_position and values[i]]
        # Labels before ids, and the last first: an unquoted separator displaces what follows it.
        others.sort(key=lambda i: (len(values[i]) > 0.6 * len(regular), -i))
        if others:
            shape.label_position, shape.labels = others[0], values[others[0]]
    return shape


def _rows(shape: _Shape, lines: Iterator[str], source: str) -> Iterator[list[str]]:
    """Blank lines at the very end of a table are not rows."""
    blanks, rejoined, line_number = 0, 0, 1
    doubtful = []
    for cells, raw in split_records(lines, shape.separator, shape.spaced_quotes):
        rows = [cells]
        if len(raw) > 1 and all(shape.is_row(line) for line in raw if line.strip()):
            doubtful.append(line_number)
            if not shape.valid:
                rows = [split_loosely(line, shape.separator) for line in raw]
        line_number += len(raw)
        if not cells:
            blanks += 1
            continue
        yield from ([] for _ in range(blanks))
        blanks = 0
        for row in rows:
            mended = shape.rejoin(row)
            rejoined += mended is not row
            if len(shape.labels) < MAX_CLASSES and mended is row and (label := shape.label(row)):
                shape.labels.add(label)
            yield [cell.strip() for cell in mended] if shape.padded else mended
    if doubtful:
        outcome = "one cell, as is valid" if shape.valid else "rows, as other marks are stray"
        log.warning(
            f"{source}: a quote mark on line {listing(doubtful)} opens several lines that look "
            f"like rows. They were read as {outcome}."
        )
    if rejoined:
        cell = "the text or the labels" if shape.multi_label else "the text"
        log.warning(
            f"{source}: in {counted(rejoined, 'row')}, an unquoted "
            f"{quoted(shape.separator)} was read as part of {cell}."
        )
