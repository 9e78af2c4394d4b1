"""Split lines into cells, forgiving the quote marks and separators that people leave in text.

Python's csv module lets one stray quote mark swallow the rows after it, without an error. Here a
quote mark opens a cell only if that cell also closes properly.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from grod.data.limits import MAX_CLASSES, MAX_LINE_CHARS

_QUOTED = re.compile(r'(?:[^"]++|"")*+')
_ESCAPED = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_MAX_CELL_LINES = 100_000
_MAX_INNER_QUOTES = 100
_JUDGED_LINES = 50


@dataclass
class Splitter:
    """Splits lines at `separator`. With none, each row is one cell, which may still be quoted."""

    separator: str | None
    # The rest describes well-formed rows, and is what faulty ones are judged against.
    width: int = 0
    padded: bool = False  # spaces around the separators are decoration
    text_position: int | None = None
    key_position: int | None = None  # a column of labels or numbers
    keys: set[str] = field(default_factory=set)
    numbered: bool = False  # the keys are ids, so any number is familiar
    # Counts for the notices.
    spanned: int = 0
    rejoined: int = 0
    separated: int = 0

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """A blank line is a row of no cells."""
        source = iter(lines)
        ahead: deque[str] = deque()
        while (line := ahead.popleft() if ahead else next(source, None)) is not None:
            if not line.strip():
                yield []
                continue
            cells = self._split(line, ahead, source) if '"' in line else self._plain(line)
            if len(cells) > self.width > 1:
                cells = self._rejoin(cells)
            elif len(self.keys) < MAX_CLASSES and (key := self._key(cells)):
                self.keys.add(key)
            yield [cell.strip() for cell in cells] if self.padded else cells

    def _plain(self, line: str) -> list[str]:
        return line.split(self.separator) if self.separator else [line]

    def _split(self, line: str, ahead: deque[str], source: Iterator[str]) -> list[str]:
        cells: list[str] = []
        start = 0
        while start <= len(line):
            end = self._next_separator(line, start)
            cell = line[start:end]
            if cell.lstrip(" ").startswith('"'):
                opening = line.index('"', start)
                if (quote := _next_lone_quote(line, opening + 1)) < len(line):
                    cell, end = self._close_on_line(line, opening, quote) or (cell, end)
                elif spanned := self._close_below(line, opening, ahead, source):
                    cell, line, end = spanned
            cells.append(cell)
            start = end + 1
        return cells

    def _next_separator(self, line: str, start: int) -> int:
        found = line.find(self.separator, start) if self.separator else -1
        return len(line) if found < 0 else found

    def _ends_cell(self, line: str, quote: int) -> int | None:
        """Where the cell ends, if only spaces follow this quote mark in it."""
        end = self._next_separator(line, quote + 1)
        return None if line[quote + 1 : end].strip() else end

    def _close_on_line(self, line: str, opening: int, quote: int) -> tuple[str, int] | None:
        """A quoted cell's text and end, given the next lone quote mark on its line."""
        if end := self._ends_cell(line, quote):
            return line[opening + 1 : quote].replace('""', '"'), end
        # Some programs escape a quote mark with a backslash.
        escaped = _ESCAPED.match(line, opening)
        if escaped and '\\"' in escaped[1] and (end := self._ends_cell(line, escaped.end() - 1)):
            return re.sub(r'\\(["\\])', r"\1", escaped[1]), end
        # Others leave the marks inside as they are: `"he said "hi", twice"`.
        if line[quote - 1] in " (":
            for inner in range(1, _MAX_INNER_QUOTES):
                if (quote := line.find('"', quote + 1)) < 0:
                    break
                if inner % 2 == 0 and (end := self._ends_cell(line, quote)):
                    return line[opening + 1 : quote], end
        return None

    def _close_below(
        self, line: str, opening: int, ahead: deque[str], source: Iterator[str]
    ) -> tuple[str, str, int] | None:
        """A cell with line breaks: its text, the line that it closes on, and where."""
        taken: list[str] = []
        size = 0
        while size <= MAX_LINE_CHARS and len(taken) < _MAX_CELL_LINES:
            if (last := ahead.popleft() if ahead else next(source, None)) is None:
                break
            taken.append(last)
            size += len(last)
            if (quote := _next_lone_quote(last, 0)) < len(last):
                end = self._ends_cell(last, quote)
                if end is None:
                    break
                if self._are_rows([line, *taken]):
                    self.separated += 1
                    break
                self.spanned += 1
                text = "\n".join([line[opening + 1 :], *taken[:-1], last[:quote]])
                return text.replace('""', '"'), last, end
        ahead.extendleft(reversed(taken))
        return None

    def _key(self, cells: list[str]) -> str | None:
        """The row's label or id, allowing for unquoted separators in its text."""
        if self.key_position is None or self.text_position is None or len(cells) < self.width:
            return None
        surplus = len(cells) - self.width if self.key_position > self.text_position else 0
        cell = cells[self.key_position + surplus]
        if cell.startswith(" ") and not self.padded:
            return None  # A word after a comma in a sentence.
        key = as_key(cell)
        return "0" if self.numbered and key.isdecimal() else key

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether lines between two quote marks are rows of their own, and the marks strays."""
        if any('""' in line for line in lines):
            return False  # Only a program that quotes properly doubles its marks.
        keys = [self._key(self._plain(line)) for line in lines if line.strip()]
        # Read as one row, they would have this key, which may be the first of its class.
        own = keys[-1] if (self.key_position or 0) > (self.text_position or 0) else keys[0]
        judged = keys[:_JUDGED_LINES]
        familiar = sum(bool(key) and (key in self.keys or key == own) for key in judged)
        return bool(keys[0] and keys[-1]) and familiar >= max(2, 0.6 * len(judged))

    def _rejoin(self, cells: list[str]) -> list[str]:
        """Put unquoted separators back into the text, if the other cells then make sense."""
        start, surplus = self.text_position, len(cells) - self.width
        if start is None or not self.separator or not "".join(cells[self.width :]).strip():
            return cells
        pieces = cells[start : start + surplus + 1]
        joined = [*cells[:start], self.separator.join(pieces), *cells[start + surplus + 1 :]]
        prose = not self.padded and all(piece.startswith(" ") for piece in pieces[1:])
        # A familiar label vouches for the cut only if it comes after the text.
        after = self.key_position is not None and (self.key_position > start or self.width == 2)
        if not (prose or (after and self._key(joined) in self.keys)):
            return cells
        self.rejoined += 1
        return joined


def as_key(cell: str) -> str:
    return cell.strip()[:100].casefold()


def _next_lone_quote(line: str, start: int) -> int:
    """The position of the next quote mark that is not doubled, or the line's length."""
    match = _QUOTED.match(line, start)
    assert match
    return match.end()
