"""Excel workbooks."""

import logging
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from grod.data.cells import listing, quoted
from grod.data.formats.grid import count_names, find_header, grid_table
from grod.data.formats.workbook_size import check_workbook_size
from grod.data.table import Request, Table
from grod.errors import InputError

log = logging.getLogger(__name__)

_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, ExpatError, EOFError, RuntimeError)


def workbook_table(stream: IO[bytes], source: str, request: Request) -> Table:
    try:
        if zipfile.is_zipfile(stream):
            check_workbook_size(stream, source)
        stream.seek(0)
        with CalamineWorkbook.from_filelike(stream) as workbook:
            sheets = {
                info.name: workbook.get_sheet_by_name(info.name)
                for info in workbook.sheets_metadata
                if info.visible == SheetVisibleEnum.Visible and info.typ == SheetTypeEnum.WorkSheet
            }
    except _DAMAGE as error:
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
        rows = sheet.to_python(nrows=50)
        header = find_header(rows, request)
        if header is not None and (body := rows[header + 1 :]):
            wanted = 2 if request.labelled else 1
            if count_names(rows[header], body, request) >= wanted:
                return name
    return max(sheets, key=lambda name: sheets[name].height)


def _grid(sheet: Any) -> Iterator[list[Any]]:
    """The used range as it looks: whole numbers without ".0", a merged label on all its rows."""
    rows, (top, left) = sheet.to_python(), sheet.start
    for (first, column), (last, end) in sheet.merged_cell_ranges or []:
        if column == end and first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    for row in rows:
        yield [int(v) if isinstance(v, float) and v.is_integer() else v for v in row]
