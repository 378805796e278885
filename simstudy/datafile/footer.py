"""Finding where the data end and remarks, totals or means begin."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow.compute as pc

from simstudy.datafile.numbers import count_filled, count_words, has_number, is_number, is_word, parse
from simstudy.datafile.sheet import NO_ROWS, Sheet
from simstudy.errors import InputError
from simstudy.records import Floats

_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|sum|mean|average|avg|median)( ?[:(].*)?")
_SPREAD = re.compile(r"(?i)(sd|se|sem|std?\.? ?(dev)?\.?|variance|min|max|n|count)( ?[:(].*)?")
_TOTALS = (np.sum, np.mean, np.median)
_SPREADS = (np.std, partial(np.std, ddof=1))
_RELATIVE_TOLERANCE = 1e-4


def without_footer(sheet: Sheet, response: int, mark: str, rows: int | None) -> Sheet:
    """Drop the last rows if they are no data, with a note.

    Args:
        sheet: The sheet.
        response: The response's position, or -1 for the last column.
        mark: The decimal mark.
        rows: How many to drop. By default these are remarks, and the rows that prove to be summaries.
    """
    if rows is not None:
        end = sheet.row_count - max(rows, 0)
    elif sheet.is_typed:
        end = sheet.row_count
    else:
        end = _end_of_data(sheet, response, mark)
    if end <= 0:
        raise InputError(NO_ROWS)
    if end == sheet.row_count:
        return sheet
    opening = next(filter(None, sheet.row(end)), "")
    return sheet.cut(slice(end), f"Skipped the footer from {sheet.place(end)} on ({opening[:40]!r}).")


def _end_of_data(sheet: Sheet, response: int, mark: str) -> int:
    """The index of the footer's first row, or the count of rows if there is no footer."""
    labels = {}  # By index, of the last rows that look like a footer's, from the bottom up.
    for index in reversed(range(sheet.row_count)):
        label = _footer_label(sheet, index)
        if label is None:
            break
        labels[index] = label
    end = sheet.row_count
    for index, label in labels.items():
        is_last_remark = not label and index == end - 1
        if is_last_remark or (label and _is_summary(sheet, index, label, mark)):
            end = index
    for index, label in reversed(labels.items()):
        if index < end and _TOTAL.fullmatch(label):
            raise InputError(
                f"{sheet.place(index)} is labelled {label!r}, but does not sum up the rows above. Skip "
                f"it with `--footer {sheet.row_count - index}`, or keep every row with `--footer 0`."
            )
    if end and _holds_unlabelled_sums(sheet, end - 1, response, mark):
        return end - 1
    return end


def _footer_label(sheet: Sheet, index: int) -> str | None:
    """Empty for a remark, the label of what may be a summary, and None for a row of data."""
    row = sheet.row(index)
    if not has_number(row):
        filled = count_filled(row)
        is_remark = not filled or (count_words(row) and filled <= (len(row) + 1) / 2)
        return "" if is_remark else None
    label = next(filter(is_word, row), "")
    if not (_TOTAL.fullmatch(label) or _SPREAD.fullmatch(label)):
        return None
    column = sheet.columns[row.index(label)]
    first_use = pc.index(column, column[index]).as_py()
    return label if first_use == index else None  # A label that repeats names a group.


def _is_summary(sheet: Sheet, index: int, label: str, mark: str) -> bool:
    """Whether a row's numbers are what its label says, of the rows above."""
    positions = [position for position, cell in enumerate(sheet.row(index)) if is_number(cell)]
    columns = [parse(sheet.columns[position][: index + 1], mark) for position in positions]
    if _TOTAL.fullmatch(label):
        return sum(_ends_in_statistic(values, _TOTALS) for values in columns) > len(columns) / 2
    return all(_ends_in_statistic(values, _SPREADS) for values in columns)


def _holds_unlabelled_sums(sheet: Sheet, index: int, response: int, mark: str) -> bool:
    """Whether a row holds the sums of those above. It may have no label, or one in another language."""

    def is_sum(position: int) -> bool:
        return _ends_in_sum(parse(sheet.columns[position][: index + 1], mark))

    if not is_sum(response):
        return False
    sums = sum(map(is_sum, range(len(sheet.names))))
    numbers = sum(map(is_number, sheet.row(index)))
    return sums >= max(2, numbers / 3)


def _ends_in_statistic(values: Floats, statistics: Sequence[Callable]) -> bool:
    """Whether the last value is one of these statistics of the others, to as many decimals as it has."""
    last = values[-1]
    above = _finite(values[:-1])
    if above.size < 2:
        return False
    decimals = len(f"{last:.9f}".rstrip("0").partition(".")[2])
    rounding = 0.51 / 10**decimals
    return any(np.isclose(statistic(above), last, _RELATIVE_TOLERANCE, rounding) for statistic in statistics)


def _ends_in_sum(values: Floats) -> bool:
    last = values[-1]
    above = _finite(values[:-1])
    if last == 0 or np.unique(above[:1000]).size < 3:
        return False  # Such columns add up by chance, as in a designed experiment.
    return bool(np.isclose(above.sum(), last, _RELATIVE_TOLERANCE, atol=0))


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]
