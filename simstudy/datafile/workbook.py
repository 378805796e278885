"""Excel and OpenDocument workbooks."""

from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from simstudy.datafile.numbers import is_number
from simstudy.datafile.table import SAMPLE_ROWS, Table, find_header
from simstudy.errors import InputError

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_workbook(path: Path, response: str, sheet: str | None) -> Table:
    """The table on the given sheet, or on the only visible one with a column named `response`."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        return _find_table(book, response, sheet)
    except CalamineError as error:
        raise InputError(f"it is damaged, protected by a password, or no workbook ({error}).") from None


def _find_table(book: CalamineWorkbook, response: str, sheet: str | None) -> Table:
    if sheet is not None:
        if sheet not in book.sheet_names:
            raise InputError(f"there is no sheet {sheet!r}. The sheets are: {book.sheet_names}")
        return _read_sheet(book, sheet, response)
    tables, refusals = {}, []
    for entry in book.sheets_metadata:
        if entry.visible == SheetVisibleEnum.Visible:
            try:
                tables[entry.name] = _read_sheet(book, entry.name, response)
            except InputError as error:
                refusals.append(f"on sheet {entry.name!r}, {error}")
    if len(tables) > 1:
        raise InputError(f"the sheets {list(tables)} each name {response!r}. Choose one with --sheet.")
    if not tables:
        raise InputError("\n".join(refusals))
    return tables.popitem()[1]


def _read_sheet(book: CalamineWorkbook, name: str, response: str) -> Table:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    head = [list(map(_as_text, row)) for row in rows[:SAMPLE_ROWS]]
    header = find_header(head, response)
    if not any(is_number(cell) for row in head[header + 1 :] for cell in row):
        raise InputError("there are no numbers below the header.")
    columns = [
        pa.chunked_array([list(map(_as_text, cells))], pa.string())
        for _, *cells in zip_longest(*rows[header:], fillvalue="")
    ]
    notes = [f"Read the sheet {name!r}."] if len(book.sheet_names) > 1 else []
    return Table(head[header], columns, np.arange(header + 1, len(rows)) + 1, notes)


def _as_text(cell: object) -> str:
    """Cells go the way of a text file's, so that both kinds of file give the same fit."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return (
            text + "0" if text[-4:-3] == "." else text
        )  # 1.234 could be taken for a thousand; 1.2340 cannot
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
