"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from simstudy.datafile.header import SAMPLE_ROWS, HeaderFinder
from simstudy.datafile.numbers import UNSAVED, has_number
from simstudy.datafile.sheet import Sheet
from simstudy.errors import InputError

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_FORMULA_CELL = re.compile(
    rb'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"(?P<attributes>[^>]*)>'
    rb"<f\b[^>]*(?:/>|>[^<]*</f>)"
    rb"(?:<v>(?P<value>[^<]*))?"
)


def read_workbook(path: Path, find_header: HeaderFinder, name: str | None) -> Sheet:
    """The cells below the header.

    Args:
        path: The workbook.
        find_header: Finds the header among a sheet's first rows.
        name: The sheet's name. By default it is the only visible sheet that has the header.
    """
    sheets = {}
    refusals = []
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        for candidate in _candidates(book, name):
            try:
                sheets[candidate] = _read_sheet(path, book, candidate, find_header)
            except InputError as error:
                refusals.append(f"on sheet {candidate!r}, {error}")
    except CalamineError as error:
        raise InputError(f"it is damaged, protected by a password, or no workbook ({error}).") from None
    if len(sheets) > 1:
        raise InputError(f"the sheets {list(sheets)} each hold such data. Choose one with `--sheet`.")
    if not sheets:
        raise InputError("\n".join(refusals))
    (sheet,) = sheets.values()
    return sheet


def _candidates(book: CalamineWorkbook, name: str | None) -> list[str]:
    if name is None:
        return [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if name not in book.sheet_names:
        raise InputError(f"there is no sheet {name!r}. The sheets are: {book.sheet_names}")
    return [name]


def _read_sheet(path: Path, book: CalamineWorkbook, name: str, find_header: HeaderFinder) -> Sheet:
    cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    rows = [list(map(_as_text, row)) for row in cells]
    for row, column in _unsaved_formulas(path, sheet_number=book.sheet_names.index(name) + 1):
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = UNSAVED
    header = find_header(rows[:SAMPLE_ROWS])
    body = rows[header.first_row :]
    if not any(has_number(row) or UNSAVED in row for row in body[:SAMPLE_ROWS]):
        raise InputError("there are no numbers below the header.")
    columns = [pa.chunked_array([column], pa.string()) for column in zip(*body, strict=True)]
    lines = np.arange(header.first_row, len(rows)) + 1
    notes = (f"Read the sheet {name!r}.",) if len(book.sheet_names) > 1 else ()
    return Sheet(header.names, columns, lines, notes)


def _unsaved_formulas(path: Path, sheet_number: int) -> Iterator[tuple[int, int]]:
    """The row and column, from 0, of each formula that a program wrote and no spreadsheet has calculated.

    calamine gives such a cell as empty or 0, which would silently drop a row or change a value.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            xml = archive.read(f"xl/worksheets/sheet{sheet_number}.xml")
            asks_for_calculation = b"fullCalcOnLoad" in archive.read("xl/workbook.xml")
    except (zipfile.BadZipFile, KeyError):  # It is no .xlsx or .xlsm file.
        return
    if b"</f>" not in xml:
        return
    formulas = list(_FORMULA_CELL.finditer(xml))
    # XlsxWriter saves 0 for every formula, and asks for all to be calculated.
    has_only_placeholders = asks_for_calculation and all(cell["value"] == b"0" for cell in formulas)
    for cell in formulas:
        gave_empty_text = cell["value"] == b"" and b't="str"' in cell["attributes"]
        if has_only_placeholders or not (cell["value"] or gave_empty_text):
            yield int(cell["row"]) - 1, _column_number(cell["column"]) - 1


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _as_text(cell: object) -> str:
    """Cells go the way of a text file's, so that both kinds of file give the same fit."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    if text[-4:-3] == ".":
        return text + "0"  # 1.234 could be taken for a thousand, and 1.2340 cannot.
    return text
