"""The rows of a LaTeX table, written out with their ampersands in line.

Only commands that pandoc reads are used. It takes a number after `\\addlinespace` for a length, drops what is
in `\\rlap`, and gives up a table that has a `\\parbox`. So long labels are broken into rows here.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from simstudy.reporting.formats.layout import TablePanel
from simstudy.reporting.formats.source import in_columns
from simstudy.reporting.formats.table import Cell, Row, Span, block_labels, in_brackets
from simstudy.reporting.formats.widths import wrap_latex
from simstudy.reporting.formats.words import Words

BLOCK_GAP = 3  # In points.
_IN_TEXT = "$%s$"
_ANYWHERE = r"\ensuremath{%s}"
_MARK = r"$^\dagger\!\!$"  # The negative spaces let it hang, so that the digits stay in line.


class Tabular(NamedTuple):
    """A table's column types, the lines from its top rule to its middle rule, and the lines of its body."""

    types: str
    header: list[str]
    body: list[str]


class _TextRow(NamedTuple):
    entries: list[str]
    has_gap_below: bool = False


def tabular(panel: TablePanel, repeat_labels: bool = False) -> Tabular:
    """Write a panel's rows.

    Args:
        panel: The panel.
        repeat_labels: Whether every row has all its labels, as it must where a page may end after any.
    """
    table = panel.table
    header = [r"\toprule"]
    for spans in table.spans():
        header += _spanning_lines(panel, spans)
    headings = [column.heading for column in table.stub + table.columns]
    heading_rows = _heading_rows(headings, panel.widths.stub + panel.widths.columns)
    rows = [*map(_TextRow, heading_rows), *_body_rows(panel, repeat_labels)]
    lines = _aligned(rows, len(table.stub))
    header += [*lines[: len(heading_rows)], r"\midrule"]
    types = "l" * len(table.stub) + "r" * len(table.columns)
    return Tabular(types, header, lines[len(heading_rows) :])


def label_rows(labels: Sequence[Words], widths: Sequence[float]) -> list[list[str]]:
    """One row of labels, or several if any of them has to be broken to fit its width."""
    columns = [_lines(label, width) for label, width in zip(labels, widths, strict=True)]
    return [list(row) for row in zip_longest(*columns, fillvalue="")] or [[]]


def latex_number(number: str, maths: str = _ANYWHERE) -> str:
    """A formatted number with a true minus sign and powers of ten.

    Args:
        number: The number as plain text, or nothing where there is no value.
        maths: The template for its mathematical signs. The default works in text and in mathematics.
    """
    if not number:
        return "--"
    digits, _, exponent = number.partition("e")
    if digits.startswith("-"):
        digits = maths % "-" + digits[1:]
    if exponent:
        return digits + maths % rf"{{}}\times10^{{{int(exponent)}}}"
    return digits.replace("inf", maths % r"\infty")


def latex_bracket(bracket: tuple[str, ...], maths: str = _ANYWHERE) -> str:
    """A standard error or an interval in its brackets. `maths` is as for `latex_number`."""
    if not bracket:
        return ""
    return in_brackets([latex_number(number, maths) for number in bracket])


def _lines(words: Words, width: float) -> list[str]:
    # The margin allows for rounding, since the width may be a sum that was made to equal this text's.
    return [line.text for line in wrap_latex(words, width + 0.01)]


def _heading_rows(headings: Sequence[Words], widths: Sequence[float]) -> list[list[str]]:
    """Like `label_rows`, but short headings stand at the bottom."""
    columns = [_lines(heading, width) for heading, width in zip(headings, widths, strict=True)]
    height = max(map(len, columns))
    lowered = [[""] * (height - len(lines)) + lines for lines in columns]
    return [list(row) for row in zip(*lowered, strict=True)]


def _spanning_lines(panel: TablePanel, spans: list[Span]) -> Iterator[str]:
    stub_count = len(panel.table.stub)
    widths = [panel.widths.across(span.columns) for span in spans]
    for texts in _heading_rows([span.heading for span in spans], widths):
        entries = [""] * stub_count
        for span, text in zip(spans, texts, strict=True):
            if text:
                entries.append(rf"\multicolumn{{{len(span.columns)}}}{{c}}{{{text}}}")
            else:
                entries += [""] * len(span.columns)
        yield "& ".join(f"{entry} " if entry else "" for entry in entries) + r"\\"
    # Rules that would touch are trimmed. Others are not, because pandoc prints the option as text.
    would_touch = any(left.heading.text and right.heading.text for left, right in pairwise(spans))
    trim = "(lr)" if would_touch else ""
    rules = []
    for span in spans:
        if span.heading.text:
            first = stub_count + span.columns.start + 1
            last = stub_count + span.columns.stop
            rules.append(rf"\cmidrule{trim}{{{first}-{last}}}")
    yield " ".join(rules)


def _body_rows(panel: TablePanel, repeat_labels: bool) -> list[_TextRow]:
    blocks = panel.table.blocks()
    has_gaps = any(len(block) > 1 for block in blocks)
    rows: list[_TextRow] = []
    for block in blocks:
        if rows and has_gaps:
            rows[-1] = _TextRow(rows[-1].entries, has_gap_below=True)
        for labels, row in block_labels(block):
            rows += _text_rows(panel, row, row.labels if repeat_labels else labels)
    return rows


def _text_rows(panel: TablePanel, row: Row, labels: Sequence[Words]) -> Iterator[_TextRow]:
    first, *others = label_rows(labels, panel.widths.stub)
    yield _TextRow(first + [_cell(cell) for cell in row.cells])
    for rest_of_labels in others:
        yield _TextRow(rest_of_labels + [""] * len(row.cells))


def _cell(cell: Cell) -> str:
    text = latex_number(cell.number, _IN_TEXT)
    if cell.bold and "$" in text:
        text = rf"\textbf{{\boldmath {text}}}"
    elif cell.bold:
        text = rf"\textbf{{{text}}}"
    if cell.bracket:
        text += " " + latex_bracket(cell.bracket, _IN_TEXT)
    if cell.fewer:
        text += _MARK
    if cell.padding:
        text += rf"\phantom{{{cell.padding}}}"
    return text


def _aligned(rows: list[_TextRow], stub_count: int) -> list[str]:
    padded = in_columns([row.entries for row in rows], stub_count)
    lines = []
    for row, entries in zip(rows, padded, strict=True):
        line = " & ".join(entries) + r" \\"
        if line.lstrip().startswith(("[", "*")):
            line = "{}" + line  # Or it would be read as an option of the line break before it.
        if row.has_gap_below:
            line += f"[{BLOCK_GAP}pt]"
        lines.append(line)
    return lines
