"""Measure an .xlsx file before it is opened.

The reader allocates the whole rectangle that a sheet's cells span, and a copy of a shared string
for each cell that uses it. A file of a few kilobytes can ask for gigabytes in either way.
"""

import re
import zipfile
from typing import IO
from xml.parsers import expat

from grod.data.limits import MAX_LINE_CHARS, MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from grod.errors import InputError

_REFERENCE = re.compile(r"([A-Z]{1,8})(\d{1,12})")


def check_workbook_size(stream: IO[bytes], source: str) -> None:
    with zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
        if not any(member.filename.lower().endswith("workbook.xml") for member in members):
            raise InputError(
                f"{source} is not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV."
            )
        meter = _Meter(source)
        meter.add_bytes(sum(member.file_size for member in members))
        # Strings first, because the sheets refer to them.
        for member in sorted(members, key=lambda m: "sharedstrings" not in m.filename.lower()):
            if member.filename.lower().endswith(".xml"):
                with archive.open(
                    member
                ) as part:  # zipfile refuses a part that lies about its size.
                    meter.read(part)


class _Meter:
    def __init__(self, source: str) -> None:
        self.source = source
        self.bytes = self.earlier_cells = 0
        self.string_lengths: list[int] = []
        self.row = self.column = self.height = self.width = 0
        self.length, self.value, self.shared = 0, "", False

    def add_bytes(self, count: int) -> None:
        self.bytes += count
        if self.bytes > MAX_WORKBOOK_BYTES:
            self._refuse(f"unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 10**6} MB")

    def read(self, part: IO[bytes]) -> None:
        self.earlier_cells += self.height * self.width
        self.row = self.height = self.width = 0
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        while block := part.read(1 << 20):
            parser.Parse(block)

    def _refuse(self, problem: str) -> None:
        raise InputError(f"{self.source} {problem}. Save the table as CSV.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag in ("c", "si"):
            self.length, self.value, self.shared = 0, "", attributes.get("t") == "s"
        if tag == "row":
            number = attributes.get("r", "")[:12]
            self.row, self.column = int(number) if number.isdecimal() else self.row + 1, 0
        elif tag == "c":
            self.column += 1
            if reference := _REFERENCE.match(attributes.get("r", "").upper()):
                self.row, self.column = int(reference[2]), 0
                for letter in reference[1]:
                    self.column = 26 * self.column + ord(letter) - ord("A") + 1

    def _text(self, text: str) -> None:
        self.length += len(text)
        self.value = (self.value + text.strip())[:12]
        if self.length > MAX_LINE_CHARS:
            self._refuse(f"has a cell longer than the limit of {MAX_LINE_CHARS:,} characters")

    def _end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "si":
            self.string_lengths.append(self.length)
        elif tag == "c" and self.length:  # A cell with only a style takes no room.
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            if self.earlier_cells + self.height * self.width > MAX_SHEET_CELLS:
                self._refuse(
                    f"spans more than the limit of {MAX_SHEET_CELLS:,} cells, "
                    "perhaps because of a stray cell far from the table"
                )
            if (
                self.shared
                and self.value.isdecimal()
                and int(self.value) < len(self.string_lengths)
            ):
                self.add_bytes(self.string_lengths[int(self.value)])
