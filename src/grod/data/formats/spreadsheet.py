"""Excel and OpenDocument workbooks."""

import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from grod.data.cells import listing, quoted
from grod.data.formats.grid import count_names, find_header, grid_table
from grod.data.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from grod.data.table import Request, Table, peek
from grod.errors import InputError

log = logging.getLogger(__name__)

# A cell that is not self-closing, and so may hold a value.
_CELL = re.compile(rb"""<(?:\w+:)?c\b[^<>]*?\sr\s*=\s*["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")


def workbook_table(stream: IO[bytes], source: str, request: Request) -> Table:
    try:
        if zipfile.is_zipfile(stream):
            _check_size(stream, source)
        stream.seek(0)
        with CalamineWorkbook.from_filelike(stream) as workbook:
            sheets = {
                sheet.name: workbook.get_sheet_by_name(sheet.name)
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
                and sheet.typ == SheetTypeEnum.WorkSheet
            }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{source} is not a readable workbook: {quoted(error, 200)}.") from error
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.start is not None}
    if not sheets:
        raise InputError(f"{source} has no rows.")
    name = _choose_sheet(sheets, request)
    if len(sheets) > 1:
        others = listing(quoted(other) for other in sheets if other != name)
        log.warning(
            f"{source}: reading the sheet {quoted(name)}, and not {others}. "
            "To read another, save it as a file of its own."
        )
    return grid_table(_grid(sheets[name]), source, {"format": "workbook", "sheet": name}, request)


def _choose_sheet(sheets: dict[str, Any], request: Request) -> str:
    """The first sheet with a familiar header, or else the longest: covers and notes are short."""
    for name, sheet in sheets.items():
        rows = peek(_grid(sheet), 50)[0]
        header = find_header(rows, request)
        if header is not None and rows[header + 1 :]:
            wanted = 2 if request.labelled else 1
            if count_names(rows[header], rows[header + 1 :], request) >= wanted:
                return name
    return max(sheets, key=lambda name: sheets[name].height)


def _grid(sheet: Any) -> Iterator[list[Any]]:
    """The used range. Workbooks store every number as a float."""
    for row in sheet.to_python():
        yield [int(v) if isinstance(v, float) and v.is_integer() else v for v in row]


def _check_size(stream: IO[bytes], source: str) -> None:
    """The reader unpacks everything, and allocates the whole rectangle that a sheet's cells span."""
    with zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
        if not any(m.filename.lower().endswith(("workbook.xml", "content.xml")) for m in members):
            raise InputError(f"{source} is an archive, not an .xlsx or .ods workbook. Unpack it.")
        if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{source} unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 10**6} MB. "
                "Save the sheet as CSV."
            )
        cells = 0
        for member in members:
            # Reading to the end also proves the stated size, through the checksum.
            with archive.open(member) as part:
                cells += _spanned_cells(part)
            if cells > MAX_SHEET_CELLS:
                raise InputError(
                    f"{source} spans more than the limit of {MAX_SHEET_CELLS:,} cells. Delete "
                    "stray cells far from the table, or save the sheet as CSV."
                )


def _spanned_cells(part: IO[bytes]) -> int:
    height, width, tail = 0, 0, b""
    while block := part.read(1 << 20):
        found = _CELL.findall(tail + block)
        tail = block[-300:]
        height = max([height, *(int(row[:12]) for row in {row for _, row in found})])
        width = max([width, *map(_column_number, {letters for letters, _ in found})])
    return height * width


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters[:8].upper():
        number = 26 * number + letter - ord("A") + 1
    return number
