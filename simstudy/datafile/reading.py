"""From a file to a response and its predictors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.datafile import workbook
from simstudy.datafile.columns import (
    DATES,
    IDENTIFIER,
    Column,
    LeftOut,
    counts_rows,
    is_coded_date,
    is_identifier,
)
from simstudy.datafile.delimited import read_delimited
from simstudy.datafile.numbers import decimal_mark
from simstudy.datafile.table import ROW_NAMES, Table, tidy, without_totals
from simstudy.errors import InputError
from simstudy.estimators.summary import explain, listing
from simstudy.records import Floats

Values: TypeAlias = Floats | pd.Categorical


@dataclass(frozen=True, kw_only=True)
class Request:
    """Which columns to read, and what the file cannot say of itself."""

    response: str
    predictors: Sequence[str] = ()
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Data:
    """The complete rows. `rows` and `dropped` number the data rows from 1; blank lines do not count."""

    response: str
    y: Floats
    predictors: pd.DataFrame
    rows: NDArray[np.int64]
    dropped: NDArray[np.int64]
    left_out: dict[str, str]
    notes: list[str]


def read_data(path: Path, request: Request) -> Data:
    try:
        if path.suffix.lower() in workbook.SUFFIXES:
            table, separator = workbook.read_workbook(path, request.response, request.sheet), None
        else:
            table, separator = read_delimited(path, request.response, request.encoding)
        return _interpret(tidy(table, request.response), request, separator)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _interpret(table: Table, request: Request, separator: str | None) -> Data:
    response = table.position(request.response)
    chosen, categorical = _choose(table, request, response)
    mark = request.decimal or decimal_mark(
        [table.columns[j] for j in (response, *chosen) if j not in categorical],
        comma_separated=separator == ",",
    )
    table = without_totals(table, response, mark)

    def column(j: int) -> Column:
        return Column(table.names[j], table.columns[j], table.lines, mark, request.missing)

    y = column(response).as_response()
    found = {
        table.names[j]: column(j).as_labels() if j in categorical else column(j).as_predictor()
        for j in chosen
    }
    if not request.predictors:
        found |= dict(_not_quantities(found, table.names))
    left_out = {name: values.reason for name, values in found.items() if isinstance(values, LeftOut)}
    predictors = {name: values for name, values in found.items() if not isinstance(values, LeftOut)}
    if request.predictors and left_out:
        raise InputError(f"cannot fit {explain(left_out)}. For a dummy per value, use --categorical.")
    if not predictors:
        reasons = f" Left out: {explain(left_out)}" if left_out else ""
        raise InputError(f"it has no column to predict from.{reasons}")
    return _complete_rows(table, table.names[response], y, predictors, left_out)


def _choose(table: Table, request: Request, response: int) -> tuple[list[int], list[int]]:
    """The positions of the candidate predictors, and of those that the user calls categorical."""
    asked, categorical = _positions(table, request.predictors), _positions(table, request.categorical)
    if response in asked + categorical:
        raise InputError(f"{table.names[response]!r} is the response, so it cannot be a predictor too.")
    wanted = dict.fromkeys(asked + categorical if asked else range(len(table.names)))
    unwanted = {response, *_positions(table, request.exclude)}
    return [j for j in wanted if j not in unwanted], categorical


def _positions(table: Table, entries: Sequence[str]) -> list[int]:
    """Each entry is one column's name, or several with commas between them."""
    names = [name for entry in entries for name in ([entry] if entry in table.names else entry.split(","))]
    return [table.position(name) for name in names]


def _not_quantities(found: dict[str, Values | LeftOut], names: list[str]) -> Iterator[tuple[str, LeftOut]]:
    """The numeric columns that only label the rows. A lone predictor is never taken for a row counter."""
    first = next(name for name in names if name != ROW_NAMES)
    several = sum(not isinstance(values, LeftOut) for values in found.values()) > 1
    for name, values in found.items():
        if not isinstance(values, np.ndarray):
            continue
        if is_identifier(name, values, leading=several and name == first):
            yield name, IDENTIFIER
        elif is_coded_date(name, values):
            yield name, DATES


def _complete_rows(
    table: Table, response: str, y: Floats, predictors: dict[str, Values], left_out: dict[str, str]
) -> Data:
    frame, notes = pd.DataFrame(predictors), list(table.notes)
    empty = frame.isna()
    complete = ~(np.isnan(y) | empty.to_numpy().any(axis=1))
    rows, dropped = np.flatnonzero(complete) + 1, np.flatnonzero(~complete) + 1
    if dropped.size:
        counts = {response: np.isnan(y).sum(), **empty.sum()}
        causes = explain({name: f"{count:,}" for name, count in counts.items() if count})
        if not rows.size:
            raise InputError(f"every row has an empty cell. Empty cells by column: {causes}")
        notes.append(
            f"Dropped {dropped.size:,} of {y.size:,} rows for empty cells in {causes}: "
            f"data row{'s' * (dropped.size > 1)} {listing(dropped, dropped.size)}."
        )
        y, frame = y[complete], frame[complete]
    return Data(response, y, frame, rows, dropped, left_out, notes + _doubts(predictors))


def _doubts(predictors: dict[str, Values]) -> list[str]:
    """What was fitted as it stands, though the user may have meant otherwise."""
    doubts = []
    for name, values in predictors.items():
        if isinstance(values, np.ndarray):
            if counts_rows(values):
                doubts.append(
                    f"Column {name!r} counts the rows and was kept. If it only labels them, --exclude it."
                )
        elif values.categories.str.casefold().has_duplicates:
            doubts.append(f"Column {name!r} has labels that differ only in letter case. Each is a level.")
    return doubts
