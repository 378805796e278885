"""A table of text cells, and where it begins and ends among titles, units and footers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.datafile.numbers import MISSING_NUMBERS, PADDING, blank_out, is_missing, is_number, parse
from simstudy.errors import InputError
from simstudy.estimators.summary import listing

SAMPLE_ROWS = 200
ROW_NAMES = "the unnamed first column"
_SUMMARY_LABEL = re.compile(
    r"((grand|sub) ?)?(totals?|sum|mean|average|avg|median|sd|std\.? ?dev\.?)( ?[:(].*)?", re.IGNORECASE
)

Row = Sequence[str]


@dataclass(frozen=True)
class Table:
    """`lines` holds each row's number in the file, and `notes` says what was skipped."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int64]
    notes: list[str] = field(default_factory=list)

    def row(self, index: int) -> list[str]:
        return [column[index].as_py().strip(PADDING) for column in self.columns]

    def first(self, count: int, note: str) -> Self:
        columns = [column[:count] for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[:count], notes=[*self.notes, note])

    def position(self, name: str) -> int:
        """Find a column by name, forgiving letter case and spaces where only one fits."""
        if name in self.names:
            return self.names.index(name)
        matches = [j for j, other in enumerate(self.names) if name_key(other) == name_key(name)]
        if len(matches) != 1:
            raise no_such_column(name, self.names)
        return matches[0]


def clean_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    return clean_text(name).casefold().removeprefix("# ")


def no_such_column(name: str, names: Row) -> InputError:
    by_key = {name_key(other): other for other in names if other.strip()}
    close = get_close_matches(name_key(name), by_key, n=1)
    hint = f" Did you mean {by_key[close[0]]!r}?" if close else ""
    filled = [other for other in names if other.strip()]
    return InputError(f"there is no column {name!r}.{hint} The columns are: {listing(filled, len(filled))}")


def find_header(rows: Sequence[Row], response: str) -> int:
    """The header is the wordiest of the first rows that name the response."""
    key = name_key(response)
    naming = [i for i, row in enumerate(rows) if key in map(name_key, row)]
    if naming:
        return max(naming, key=lambda i: _count_words(rows[i]))
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError("it is empty.")
    likeliest = max(rows, key=_count_words)
    if not _count_words(likeliest):
        raise InputError("it has no header. Add a first row that names the columns.")
    raise no_such_column(response, likeliest)


def tidy(table: Table, response: str) -> Table:
    """Keep the data rows and the named columns."""
    table = _without_blank_rows(table)
    table = _without_footer(_without_units(table))
    if not table.lines.size:
        raise InputError("it has no rows of data below the header.")
    return _with_unique_names(_without_unnamed_columns(table), response)


def without_totals(table: Table, response: int, mark: str) -> Table:
    """Drop a last row of sums, whatever its label: the response and another column both add up to it."""

    def adds_up(j: int) -> bool:
        values = parse(blank_out(table.columns[j], MISSING_NUMBERS), mark)
        above = values[:-1][np.isfinite(values[:-1])]
        varied = np.unique(above[:1000]).size > 2  # a few zeros and ones add up by chance
        return varied and bool(np.isclose(above.sum(), values[-1], rtol=1e-4, atol=0))

    if adds_up(response) and any(adds_up(j) for j in range(len(table.names)) if j != response):
        note = f"Skipped line {table.lines[-1]}, which holds the totals of the columns."
        return table.first(table.lines.size - 1, note)
    return table


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def _count_words(row: Row) -> int:
    return sum(map(_is_word, row))


def _is_blank(cells: pa.ChunkedArray) -> NDArray[np.bool_]:
    return pc.equal(pc.utf8_trim(cells, PADDING), "").to_numpy()


def _without_blank_rows(table: Table) -> Table:
    blank = np.flatnonzero(_is_blank(table.columns[0]))
    for column in table.columns[1:]:
        if not blank.size:
            return table
        blank = blank[_is_blank(column.take(blank))]
    keep = np.ones(table.lines.size, dtype=bool)
    keep[blank] = False
    mask = pa.array(keep)
    return replace(table, columns=[column.filter(mask) for column in table.columns], lines=table.lines[keep])


def _without_units(table: Table) -> Table:
    if table.lines.size < 2:
        return table
    first, second = table.row(0), table.row(1)
    above_numbers = [cell for cell, below in zip(first, second, strict=True) if is_number(below)]
    only_dashes = not "".join(first).strip("-")
    if any(map(is_number, first)) or not (only_dashes or _count_words(above_numbers)):
        return table
    note = f"Skipped line {table.lines[0]}, which holds no number: units, or more of the header."
    return Table(table.names, [column[1:] for column in table.columns], table.lines[1:], [*table.notes, note])


def _without_footer(table: Table) -> Table:
    end = table.lines.size
    while end and _is_footer(table, end - 1):
        end -= 1
    if end == table.lines.size:
        return table
    opening = next(filter(None, table.row(end)))
    return table.first(end, f"Skipped the footer from line {table.lines[end]} on ({opening[:40]!r}).")


def _is_footer(table: Table, index: int) -> bool:
    row = table.row(index)
    filled = [cell for cell in row if cell]
    if _SUMMARY_LABEL.fullmatch(filled[0]):
        column = table.columns[row.index(filled[0])]
        return pc.index(column, column[index]).as_py() == index  # a group's label would have come before
    return _is_word(filled[0]) and not any(map(is_number, filled)) and len(filled) * 2 <= len(row)


def _without_unnamed_columns(table: Table) -> Table:
    names: list[str] = []
    columns, notes = [], list(table.notes)
    for number, (name, column) in enumerate(zip(map(clean_text, table.names), table.columns, strict=True), 1):
        if not name:
            filled = np.count_nonzero(~_is_blank(column))
            if filled * 2 <= len(column):
                notes += [f"Skipped column {number}, which has no name."] if filled else []
                continue
            if names:
                raise InputError(f"column {number} has values but no name. Is the header shifted?")
        names.append(name or ROW_NAMES)
        columns.append(column)
    return Table(names, columns, table.lines, notes)


def _with_unique_names(table: Table, response: str) -> Table:
    response = table.names[table.position(response)]
    if table.names.count(response) > 1:
        raise InputError(f"{table.names.count(response)} columns are named {response!r}. Rename all but one.")
    seen: Counter[str] = Counter()
    names = []
    for name in table.names:
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return replace(table, names=names)
