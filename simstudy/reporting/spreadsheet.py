"""The summary and any table as CSV, with numbers in full."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence

from simstudy.analysis.summary import SUMMARY_COLUMNS, Summary
from simstudy.reporting.grid import Table

_FORMULA = re.compile(r"\s*[=+@-]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_BRACKET_FIELDS = {"none": (), "mcse": ("mcse",), "interval": ("low", "high")}


def render_summary(summary: Summary) -> str:
    return _csv([[*summary.study.factors, *SUMMARY_COLUMNS], *summary.rows()])


def render_csv(table: Table) -> str:
    """Columns go by their names in the study file. What brackets would hold gets columns of its own."""
    fields = _BRACKET_FIELDS[table.brackets]
    header = [column.name for column in table.stub]
    for column in table.columns:
        header += [column.name, *(f"{column.name} {field}" for field in fields)]
    body = (
        [*row.names, *(getattr(cell.estimate, field) for cell in row.cells for field in ("value", *fields))]
        for row in table.rows
    )
    return _csv([header, *body])


def _csv(rows: Iterable[Sequence[str | float]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_field, row) for row in rows)
    return text.getvalue()


def _field(value: str | float) -> str | float:
    if not isinstance(value, str):
        return "" if math.isnan(value) else value
    # A spreadsheet would run such a label as a formula. After an apostrophe it is text.
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
