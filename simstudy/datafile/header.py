"""Finding the header among titles and units, in a text file or a workbook."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile, zip_longest
from statistics import mode
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.datafile.numbers import PADDING, count_filled, count_words, has_number, is_number, is_word
from simstudy.datafile.sheet import (
    NO_ROWS,
    ROW_NAMES,
    Sheet,
    clean_text,
    name_key,
    no_such_column,
    repeated_name,
)
from simstudy.errors import InputError
from simstudy.estimators.summary import listing
from simstudy.records import Mask

SAMPLE_ROWS = 200  # The header is among so many first rows.

Rows = Sequence[list[str]]


class Header(NamedTuple):
    """The columns' names, and the index of the first row below them."""

    names: list[str]
    first_row: int


HeaderFinder = Callable[[Rows], Header]


def find_header(rows: Rows, response: str | None, has_header: bool | None) -> Header:
    """The row that names the response or, if several do, the one with the most words.

    Args:
        rows: The file's first rows.
        response: The name of a column, or None for a design matrix.
        has_header: Whether a design matrix has a header, if the user has said.
    """
    if not any(map(count_filled, rows)):
        raise InputError("it is empty.")
    if response is None:
        return _header_of_matrix(rows, has_header)
    naming = [index for index, row in enumerate(rows) if name_key(response) in map(name_key, row)]
    if naming:
        index = max(naming, key=lambda index: count_words(rows[index]))
        _refuse_rival_header(rows[index], rows[index + 1 :], response)
        return Header(rows[index], index + 1)
    likeliest = max(rows, key=count_words)
    if not count_words(likeliest):
        raise InputError("it has no header. Add a first row that names the columns.")
    raise no_such_column(response, likeliest)


def _refuse_rival_header(header: list[str], below: Rows, response: str) -> None:
    """Details such as "Response, y" can pass for the header. The true one would then be skipped as units."""
    key = name_key(response)
    position = [name_key(cell) for cell in header].index(key)
    for row in takewhile(lambda row: not has_number(row), below):
        keys = [name_key(cell) for cell in row]
        if key in keys and keys.index(key) != position:
            raise InputError(
                f"two rows above the data name {response!r}, in different columns. "
                "Delete the one that is not the header."
            )


def _header_of_matrix(rows: Rows, has_header: bool | None) -> Header:
    """With no response to look for, the header is a full row of words above the numbers. It may be absent."""
    numeric = [index for index, row in enumerate(rows) if has_number(row)]
    if not numeric:
        raise InputError("it holds no numbers.")
    width = mode(count_filled(rows[index]) for index in numeric)
    first_full_row = next(index for index in numeric if count_filled(rows[index]) >= width)
    candidates = [index for index in range(first_full_row) if _may_name_columns(rows[index], width)]
    if has_header or (candidates and has_header is None):
        index = max(candidates, key=lambda index: count_words(rows[index]), default=numeric[0])
        return Header(rows[index], index + 1)
    numeric_rows = [rows[index] for index in numeric]
    if has_header is None:
        _refuse_doubtful_first_row(numeric_rows)
    names = []
    for number, cells in enumerate(zip_longest(*numeric_rows, fillvalue=""), 1):
        names.append(f"x{number}" if count_filled(cells) else "")
    return Header(names, numeric[0])


def _may_name_columns(row: list[str], width: int) -> bool:
    """Row names have no heading, and numpy adds a #, so the count may be off by one."""
    return not has_number(row) and max(1, width - 1) <= count_words(row) <= width + 1


def _refuse_doubtful_first_row(rows: Rows) -> None:
    first = rows[0]
    if _counts_up_evenly(first) or (len(rows) > 1 and _has_word_above_number(first, rows[1])):
        raise InputError(
            f"the row {listing(first, len(first))} may be a header or data. "
            "Say which, with `--header true` or `--header false`."
        )


def _counts_up_evenly(row: list[str]) -> bool:
    """Such as 0, 1, 2, with which pandas heads columns that have no names."""
    cells = [cell.strip() for cell in row if cell]
    if not all(cell.isdecimal() for cell in cells):
        return False
    steps = {right - left for left, right in pairwise(map(int, cells))}
    return len(steps) == 1 and min(steps) > 0


def _has_word_above_number(row: Sequence[str], below: Sequence[str]) -> bool:
    return any(is_word(cell) and is_number(under) for cell, under in zip(row, below, strict=False))


def tidy(sheet: Sheet, response: str | None) -> Sheet:
    """Drop blank rows, a row of units and stray cells beside the table, and make the names unique.

    Args:
        sheet: The cells of a text file or a workbook.
        response: The response's name, which only one column may have.
    """
    filled = _without_blank_rows(sheet)
    if not filled.row_count:
        raise InputError(NO_ROWS)
    data = _without_units(filled)
    skipped_lines = np.setdiff1d(sheet.lines, data.lines, assume_unique=True).tolist()
    return _with_unique_names(replace(data, skipped_lines=skipped_lines), response)


def _without_blank_rows(sheet: Sheet) -> Sheet:
    blank = np.arange(sheet.row_count)  # The rows that are blank in every column so far.
    for column in sheet.columns:
        blank = blank[_is_blank(column.take(blank))]
        if not blank.size:
            return sheet
    kept = np.delete(np.arange(sheet.row_count), blank)
    return replace(sheet, columns=[column.take(kept) for column in sheet.columns], lines=sheet.lines[kept])


def _without_units(sheet: Sheet) -> Sheet:
    first = sheet.row(0)
    if sheet.row_count == 1 or has_number(first):
        return sheet
    is_ruled = set("".join(first)) == {"-"}
    if is_ruled or _has_word_above_number(first, sheet.row(1)):
        note = f"Skipped {sheet.place(0)}, which holds no number: units, or more of the header."
        return sheet.cut(slice(1, None), note)
    return sheet


def _with_unique_names(sheet: Sheet, response: str | None) -> Sheet:
    """A second column named x becomes "x (2)". A column with no name holds row names, or stray cells."""
    columns: dict[str, pa.ChunkedArray] = {}
    notes = list(sheet.notes)
    names = [clean_text(heading) for heading in sheet.names]
    times_seen = Counter[str]()
    for number, (name, column) in enumerate(zip(names, sheet.columns, strict=True), 1):
        if not name:
            filled = np.count_nonzero(~_is_blank(column))
            if filled > len(column) / 2 and columns:
                raise InputError(f"column {number} has values but no name. Is the header shifted?")
            if filled > len(column) / 2:
                columns[ROW_NAMES] = column
            elif filled:
                notes.append(f"Skipped column {number}, which has no name.")
            continue
        times_seen[name] += 1
        if times_seen[name] == 1:
            columns[name] = column
            continue
        numbered = f"{name} ({times_seen[name]})"
        is_response = response is not None and name_key(name) == name_key(response)
        if is_response or numbered in names:
            raise repeated_name(name, names.count(name))
        columns[numbered] = column
    return replace(sheet, names=list(columns), columns=list(columns.values()), notes=tuple(notes))


def _is_blank(cells: pa.ChunkedArray) -> Mask:
    return pc.equal(pc.utf8_trim(cells, PADDING), "").to_numpy()
