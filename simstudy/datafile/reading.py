"""Reading a user's file: as a response and its predictors, or as plain typed columns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.datafile import typed, workbook
from simstudy.datafile.columns import SheetColumn
from simstudy.datafile.delimited import read_delimited
from simstudy.datafile.footer import without_footer
from simstudy.datafile.header import find_header, tidy
from simstudy.datafile.numbers import decimal_mark
from simstudy.datafile.predictors import LeftOut, as_predictor, counts_rows
from simstudy.datafile.sheet import ROW_NAMES, Sheet
from simstudy.datafile.signatures import wrong_format
from simstudy.datafile.spellings import remarks_on_spelling
from simstudy.errors import InputError
from simstudy.estimators.summary import explain, listing
from simstudy.records import Floats

Values: TypeAlias = Floats | pd.Categorical


@dataclass(frozen=True, kw_only=True)
class Request:
    """Which columns to read, and what the file cannot say of itself.

    Attributes:
        response: A column of numbers, by whose name the header is found. A design matrix has none.
        predictors: The only other columns to read. By default, all are read.
        exclude: Columns to leave out.
        categorical: Columns that hold labels, whatever they look like.
        numeric: Columns that hold quantities, whatever they look like.
        missing: What marks a missing value, in place of the usual spellings.
        verbatim: Columns in which only a blank cell is missing.
        decimal: The decimal mark, `point` or `comma`.
        sheet: The name of a workbook's sheet.
        encoding: That of the file's text.
        header: Whether a design matrix has a header.
        footer: How many of the last rows are no data.
        option_spelling: How messages name an option. It is "{}:" for a study file's keys.
    """

    response: str | None
    predictors: Sequence[str] = ()
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    missing: Sequence[str] = ()
    verbatim: Sequence[str] = ()
    decimal: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    footer: int | None = None
    option_spelling: str = "--{}"


class SkippedRow(NamedTuple):
    """A blank row or a row of units, between the header and the last row of data.

    Attributes:
        line: Its line in the file.
        rows_above: How many data rows stand above it.
        bare_text: Its text, if it is an empty line or one of spaces. None if it has cells.
    """

    line: int
    rows_above: int
    bare_text: str | None


@dataclass(frozen=True)
class FileData:
    """The complete rows of a file, ready to fit.

    Attributes:
        response: The response's name, as the file spells it.
        y: Its values. Without a response, this and its name are empty.
        predictors: Columns of numbers, and categorical columns.
        rows: The numbers of these rows among the data rows, counted from 1.
        dropped: The numbers of the rows that have an empty cell.
        skipped: The blank rows and any row of units. They are no data rows, and have no number.
        left_out: Why each column that is no predictor was left out.
        notes: Sentences for the user on what was skipped, or looks doubtful.
    """

    response: str
    y: Floats
    predictors: pd.DataFrame
    rows: NDArray[np.int64]
    dropped: NDArray[np.int64]
    skipped: list[SkippedRow]
    left_out: dict[str, str]
    notes: list[str]


@dataclass(frozen=True)
class FileColumns:
    """Every data row of a file, gaps and all.

    Attributes:
        frame: Columns of floats and categorical columns, with NaN for a gap. Its index holds each row's
            line in the file and is named "line". In a file that has no lines, it holds the rows' numbers
            from 1 and is named "row".
        notes: Sentences for the user on what was skipped, or looks doubtful.
    """

    frame: pd.DataFrame
    notes: list[str]


def read_data(path: Path, request: Request) -> FileData:
    """Read a response and its predictors. Identifiers, dates and incomplete rows are left out, with a note.

    Args:
        path: A file in any of the formats of docs/reference/data-files.md.
        request: Which columns to read, and how.
    """
    with _errors_naming(path, request):
        data = _complete_rows(_Chosen(_read_sheet(path, request), request))
    return replace(data, notes=[_respell_options(note, request) for note in data.notes])


def read_columns(path: Path, request: Request) -> FileColumns:
    """Read a file's columns as they are, with no row or column left out for what it holds.

    A column holds floats if all its cells are numbers or missing, and labels otherwise. Numbers may be
    infinite. A column that the request names has the request's spelling of its name.

    Args:
        path: A file in any of the formats of docs/reference/data-files.md.
        request: Which columns to read, and how. The `response` and the `numeric` columns must hold numbers.
    """
    with _errors_naming(path, request):
        chosen = _Chosen(_read_sheet(path, request), request)
        sheet = chosen.sheet
        asked = [*request.predictors, *request.categorical, *request.numeric]
        if request.response is not None:
            asked.append(request.response)
        spelling = {sheet.position(name): name for name in asked}
        columns = {}
        for position in chosen.response + chosen.others:
            columns[spelling.get(position, sheet.names[position])] = chosen.as_numbers_or_labels(position)
    frame = pd.DataFrame(columns, index=pd.Index(sheet.lines, name=sheet.line_word))
    return FileColumns(frame, [*sheet.notes, *_remarks_on_labels(columns)])


@contextmanager
def _errors_naming(path: Path, request: Request) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path}: {_respell_options(str(error), request)}") from None


def _respell_options(message: str, request: Request) -> str:
    return re.sub(r"(?<=`)--(\w+)", lambda option: request.option_spelling.format(option[1]), message)


def _read_sheet(path: Path, request: Request) -> Sheet:
    suffix = path.suffix.lower()
    header_finder = partial(find_header, response=request.response, has_header=request.header)
    try:
        if suffix in typed.SUFFIXES:
            return typed.read_typed(path, request.encoding)
        if suffix in workbook.SUFFIXES:
            return tidy(workbook.read_workbook(path, header_finder, request.sheet), request.response)
        return tidy(read_delimited(path, header_finder, request.encoding), request.response)
    except InputError as error:
        # `wrong_format` opens the file, so for one that is absent it raises the system's own error.
        raise InputError(wrong_format(path) or str(error)) from None


class _Chosen:
    """The columns that a request chooses from a sheet.

    Attributes:
        sheet: The sheet without its footer.
        response: The response's position, as a list that is empty for a design matrix.
        others: The positions of the other columns to read.
        asked: Those that the request names as predictors.
        categorical: Those that it names as categorical.
        numeric: Those that it names as numeric.
    """

    def __init__(self, sheet: Sheet, request: Request) -> None:
        self.response = [] if request.response is None else [sheet.position(request.response)]
        self.asked = sheet.positions(request.predictors)
        excluded = sheet.positions(request.exclude)
        self.categorical = sheet.positions(request.categorical)
        self.numeric = sheet.positions(request.numeric)
        if set(self.response) & {*self.asked, *self.categorical}:
            raise InputError(f"{request.response!r} is the response, so it cannot be a predictor too.")
        wanted: Sequence[int] = range(len(sheet.names))
        if self.asked:
            wanted = self.asked + self.categorical + self.numeric
        unwanted = self.response + excluded
        self.others = [position for position in dict.fromkeys(wanted) if position not in unwanted]
        self._missing = request.missing
        self._verbatim = sheet.positions(request.verbatim)
        self._mark = self._decimal_mark(sheet, request.decimal)
        response_position = self.response[0] if self.response else -1
        self.sheet = without_footer(sheet, response_position, self._mark, request.footer)

    def column(self, position: int) -> SheetColumn:
        missing = [""] if position in self._verbatim else self._missing
        return SheetColumn(self.sheet, position, self._mark, missing)

    def as_predictor(self, position: int) -> Values | LeftOut:
        column = self.column(position)
        if position in self.categorical:
            return column.as_labels()
        if position in self.numeric:
            return column.as_numbers()
        first_named = 1 if self.sheet.names[0] == ROW_NAMES else 0
        # A lone predictor is never taken for a count of the rows.
        has_other_predictors = len(self.others) > first_named + 1
        is_first = position == first_named and has_other_predictors
        return as_predictor(column, is_asked=bool(self.asked), is_first=is_first)

    def as_numbers_or_labels(self, position: int) -> Values:
        column = self.column(position)
        if position in self.response + self.numeric:
            return column.as_numbers(may_be_infinite=True)
        if position in self.categorical or column.stores_categories or column.value_labels:
            return column.as_labels()
        parsed = column.parsed()
        return column.as_labels() if parsed.is_text.any() else parsed.values

    def _decimal_mark(self, sheet: Sheet, named: str | None) -> str:
        if named:
            return {"point": ".", "comma": ","}.get(named, named)
        if sheet.is_typed:
            return "."
        positions = [position for position in self.response + self.others if position not in self.categorical]
        columns = [sheet.columns[position] for position in positions]
        return decimal_mark(columns, comma_separated=sheet.separator == ",")


def _complete_rows(chosen: _Chosen) -> FileData:
    names = chosen.sheet.names
    response = {names[position]: chosen.column(position).as_numbers() for position in chosen.response}
    predictors, left_out = _predictors(chosen)
    notes = [*chosen.sheet.notes, *_remarks_on_counters(predictors), *_remarks_on_labels(predictors)]
    frame = pd.DataFrame(response | predictors)
    is_complete = frame.notna().to_numpy().all(axis=1)
    rows = np.flatnonzero(is_complete) + 1
    dropped = np.flatnonzero(~is_complete) + 1
    if not rows.size:
        raise InputError(f"every row has an empty cell. Empty cells by column: {_gaps_by_column(frame)}")
    if dropped.size:
        notes.append(_note_on_dropped_rows(frame, dropped))
        frame = frame[is_complete]
    skipped = _skipped_rows(chosen.sheet)
    notes += _remarks_on_blank_rows(skipped)
    if not response:
        return FileData("", np.empty(0), frame, rows, dropped, skipped, left_out, notes)
    ((name, y),) = response.items()
    return FileData(name, y[is_complete], frame.iloc[:, 1:], rows, dropped, skipped, left_out, notes)


def _skipped_rows(sheet: Sheet) -> list[SkippedRow]:
    lines = [line for line in sheet.skipped_lines if line < sheet.lines[-1]]
    rows_above = sheet.lines.searchsorted(lines).tolist()
    return list(map(SkippedRow, lines, rows_above, map(sheet.bare_lines.get, lines)))


def _remarks_on_blank_rows(skipped: list[SkippedRow]) -> Iterator[str]:
    lines = [row.line for row in skipped if row.rows_above]
    if lines:
        places = f"{'line' if len(lines) == 1 else 'lines'} {listing(lines, len(lines))}"
        yield f"The numbers of the data rows do not count blank rows ({places})."


def _predictors(chosen: _Chosen) -> tuple[dict[str, Values], dict[str, str]]:
    """The values of each predictor, and why each other column is left out."""
    predictors = {}
    left_out = {}
    for position in chosen.others:
        name = chosen.sheet.names[position]
        values = chosen.as_predictor(position)
        if isinstance(values, LeftOut):
            left_out[name] = values.reason
        else:
            predictors[name] = values
    if chosen.asked and left_out:
        raise InputError(f"cannot fit {explain(left_out)}. For a dummy per value, use `--categorical`.")
    if not predictors:
        reasons = f" Left out: {explain(left_out)}" if left_out else ""
        raise InputError(f"it has no column to predict from.{reasons}")
    return predictors, left_out


def _gaps_by_column(frame: pd.DataFrame) -> str:
    gaps = frame.isna().sum()
    return explain({name: f"{count:,}" for name, count in gaps.items() if count})


def _note_on_dropped_rows(frame: pd.DataFrame, dropped: NDArray[np.int64]) -> str:
    noun = "data row" if dropped.size == 1 else "data rows"
    return (
        f"Dropped {dropped.size:,} of {len(frame):,} rows for empty cells in {_gaps_by_column(frame)}: "
        f"{noun} {listing(dropped, dropped.size)}."
    )


def _remarks_on_counters(columns: dict[str, Values]) -> Iterator[str]:
    for name, values in columns.items():
        if isinstance(values, np.ndarray) and counts_rows(values):
            yield f"Column {name!r} counts the rows and was kept. Use `--exclude` if it labels them."


def _remarks_on_labels(columns: dict[str, Values]) -> Iterator[str]:
    for name, values in columns.items():
        if isinstance(values, pd.Categorical):
            yield from remarks_on_spelling(name, values)
