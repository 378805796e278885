"""A table, or any rows, as CSV, with numbers in full."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence

from simstudy.reporting.formats.table import Table

_FORMULA = re.compile(r"\s*[=+@-]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def render_csv(table: Table) -> str:
    """Columns go by their names in the study file. What brackets would hold gets columns of its own."""
    header = [column.name for column in table.stub]
    for column in table.columns:
        header += [column.name, *(f"{column.name} {name}" for name in table.csv_numbers)]
    names = ("value", *table.csv_numbers)
    rows: list[Sequence[str | float]] = [header]
    for row in table.rows:
        numbers = [cell.numbers.get(name, math.nan) for cell in row.cells for name in names]
        rows.append([*row.names, *numbers])
    return csv_text(rows)


def csv_text(rows: Iterable[Sequence[str | float]]) -> str:
    """The rows as CSV. NaN is an empty field, and no text can be taken for a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_field, row) for row in rows)
    return text.getvalue()


def _field(value: str | float) -> str | float:
    if not isinstance(value, str):
        return "" if math.isnan(value) else value
    if _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"  # After an apostrophe, a spreadsheet reads it as text.
    return value
