"""Text files whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from simstudy.datafile.header import SAMPLE_ROWS, HeaderFinder
from simstudy.datafile.numbers import count_filled, has_number, is_number
from simstudy.datafile.sheet import Sheet
from simstudy.errors import InputError

SEPARATORS = "\t;,| "  # The space stands for any run of spaces and tabs, as in R's read.table.
OPENERS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SAMPLE_CHARACTERS = 100_000
_SAMPLE_CELLS = 200  # Of each row.
_LEAST_SAMPLE_LINES = 12
_BLOCK_BYTES = 2**26


class _Row(NamedTuple):
    cells: list[str]
    last_line: int  # Counted from 1. A cell in quotation marks may hold line breaks.


def read_delimited(path: Path, find_header: HeaderFinder, encoding: str) -> Sheet:
    """The cells below the header.

    Args:
        path: The file, which may be compressed.
        find_header: Finds the header among the first rows.
        encoding: The text's encoding.
    """
    text = _read_text(path, encoding)
    separator = _find_separator(_first_lines(text))
    if separator == " ":
        text = text.replace("\t", " ")
    head = _first_lines(text)
    rows = _split(head, separator)
    cells = [row.cells for row in rows]
    header = find_header(cells)
    names = _aligned_names(header.names, cells[header.first_row :], separator)
    skipped_lines = rows[header.first_row - 1].last_line if header.first_row else 0
    skipped_bytes = len("".join(head[:skipped_lines]).encode())
    body = memoryview(text.encode())[skipped_bytes:]
    bare_lines = dict(_bare_lines(text))
    del text  # A large file is held once, and not twice.
    sheet = _read_body(body or b"\n", names, separator, first_line=skipped_lines + 1)
    return replace(sheet, bare_lines=bare_lines)


def _bare_lines(text: str) -> Iterator[tuple[int, str]]:
    """The number and text of each line, after the first, that is empty or holds only spaces."""
    line = 1
    counted_to = 0
    for match in re.finditer(r"\n( *)(?=\n)", text):
        line += text.count("\n", counted_to, match.end())
        counted_to = match.end()
        yield line, match[1]


def _read_text(path: Path, encoding: str) -> str:
    opener = OPENERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rt", encoding=encoding) as file:
            return file.read().removeprefix("\N{BYTE ORDER MARK}")
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}.") from None
    except UnicodeError:
        raise InputError(
            f"it is not {encoding} text. Save it as CSV UTF-8, or name its encoding. Excel on Windows "
            "writes `--encoding cp1252` in western Europe and the Americas, or `--encoding utf-16`."
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"it is damaged, or is no {path.suffix} file ({error}).") from None


def _first_lines(text: str) -> list[str]:
    """Enough to find the separator and the header, and fewer where the lines are very long."""
    lines = islice(re.finditer(".*\n|.+", text), SAMPLE_ROWS)
    return [
        line[0]
        for index, line in enumerate(lines)
        if index < _LEAST_SAMPLE_LINES or line.start() < _SAMPLE_CHARACTERS
    ]


def _split(lines: list[str], separator: str) -> list[_Row]:
    csv.field_size_limit(2**31 - 1)
    stripped = (line.strip(" \n") + "\n" for line in lines)
    reader = csv.reader(stripped, delimiter=separator, skipinitialspace=True)
    return [_Row(cells, reader.line_num) for cells in reader]


def _find_separator(lines: list[str]) -> str:
    separator = max(SEPARATORS, key=lambda candidate: _evidence(_split(lines, candidate)))
    if separator == "\t" and _mixes_tabs_with_spaces(lines):
        return " "
    return separator


def _evidence(rows: list[_Row]) -> tuple[int, bool]:
    """How many characters are in cells that are numbers, and then whether any row was split at all.

    A wrong separator leaves numbers stuck together, or cuts them at their decimal commas.
    """
    cells = [cell for row in rows if len(row.cells) > 1 for cell in row.cells[:_SAMPLE_CELLS]]
    # The comma of "1, 2" is a separator, though "1," could be a number.
    numbers = [cell.strip(", \t") for cell in filter(is_number, cells)]
    return sum(map(len, numbers)), bool(cells)


def _mixes_tabs_with_spaces(lines: list[str]) -> bool:
    """Whether the rows make a table when split at any white space, and do not when split at tabs alone."""
    table = _last_table(lines)
    if not table:
        return False
    by_spaces = _split([line.replace("\t", " ") for line in table], " ")
    widths = [len(row.cells) for row in by_spaces]
    header_lacks_row_names = "\t" not in table[0] and widths[0] == widths[-1] - 1
    if len(set(widths[1:] if header_lacks_row_names else widths)) > 1:
        return False
    by_tabs = _split([line.rstrip() for line in table], "\t")
    if len({len(row.cells) for row in by_tabs}) > 1:
        return True
    return any(_holds_several_numbers(cell) for row in by_tabs for cell in row.cells)


def _last_table(lines: list[str]) -> list[str]:
    """The last run of lines that hold numbers, with the line above them. Titles and remarks are left out."""
    table = []
    for line in reversed(lines):
        if has_number(line.split()):
            table.append(line)
        elif table and line.strip():
            table.append(line)
            break
    return table[::-1]


def _holds_several_numbers(cell: str) -> bool:
    parts = cell.split()
    return len(parts) > 1 and all(map(is_number, parts)) and not is_number(cell)  # 1 200 is one number.


def _aligned_names(header: list[str], below: list[list[str]], separator: str) -> list[str]:
    """Allow for numpy's leading #, and for R's write.table, which gives the row names no heading."""
    rows = [row for row in below if any(row)]
    width = mode(map(len, rows or [header]))
    if width == len(header) - 1 and header[0] == "#" and separator == " ":
        return header[1:]
    may_be_decimal_commas = separator == "," and len(header) == 1
    if width == len(header) + 1 and not may_be_decimal_commas:
        full_rows = [row for row in rows if len(row) == width]
        fills_last_column = any(row[-1] for row in full_rows)
        has_distinct_names = len({row[0] for row in full_rows}) == len(full_rows)
        if fills_last_column and has_distinct_names:
            return ["", *header]
    return header


def _read_body(body: memoryview | bytes, names: list[str], separator: str, first_line: int) -> Sheet:
    table, ragged = _parse(body, len(names), separator)
    row_count = len(table) + len(ragged)
    regular = np.delete(np.arange(row_count), list(ragged))
    line_count = np.count_nonzero(np.frombuffer(body, np.uint8)[:-1] == ord("\n")) + 1
    has_breaks_in_cells = line_count > row_count
    lines = first_line + np.arange(row_count)
    if has_breaks_in_cells:
        breaks = np.zeros(row_count, dtype=np.int64)
        breaks[regular] = sum(pc.count_substring(column, "\n").to_numpy() for column in table.columns)
        breaks[list(ragged)] = [text.count("\n") for text in ragged.values()]
        lines[1:] += np.cumsum(breaks)[:-1]
    if ragged:
        rows = [_fit_row(text, len(names), separator, lines[index]) for index, text in ragged.items()]
        columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        table = pa.concat_tables([table, pa.table(columns, table.column_names)])
        table = table.take(np.argsort(np.append(regular, list(ragged))))  # Back into the file's order.
    sheet = Sheet(names, table.columns, lines, separator=separator)
    if has_breaks_in_cells:
        _refuse_swallowed_rows(sheet, separator)
    return sheet


def _parse(body: memoryview | bytes, width: int, separator: str) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have `width` cells, and the text of each other row by its index."""
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    keys = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body),
            # Only a single thread knows the number of a ragged row.
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"its rows cannot be told apart. Is a quotation mark left open? ({error})") from None
    return table, ragged


def _fit_row(text: str, width: int, separator: str, line: int) -> list[str]:
    """Give a row of another length the header's, where that cannot put a value in the wrong column."""
    cells = _split(text.split("\n"), separator)[0].cells
    if len(cells) != width and not has_number(cells):
        cells = [text] if count_filled(cells) else []  # A remark, whatever separators it holds.
    elif count_filled(cells[width:]) or (separator == " " and len(cells) < width):
        raise InputError(
            f"line {line} has {len(cells)} cells, but the header has {width}. "
            f"A cell that contains the separator {separator!r} needs quotation marks."
        )
    return cells[:width] + [""] * (width - len(cells))


def _refuse_swallowed_rows(sheet: Sheet, separator: str) -> None:
    """A quotation mark left open takes the rows below it into one cell."""
    for column in sheet.columns:
        for index in np.flatnonzero(pc.match_substring(column, "\n").to_numpy()):
            later_lines = column[index].as_py().split("\n")[1:]
            rows = [line.split(separator) for line in later_lines]
            if any(len(row) == len(sheet.names) and has_number(row) for row in rows):
                raise InputError(f"{sheet.place(int(index))} opens a quotation mark and does not close it.")
