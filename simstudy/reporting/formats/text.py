"""A table for the terminal."""

import math
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from simstudy.reporting.formats.panels import Widths, cut_into_panels, measure, widest_cells
from simstudy.reporting.formats.table import Cell, Span, Table, block_labels

GAP = "  "
PROSE_WIDTH = 88


def render_text(table: Table, width: float = math.inf) -> str:
    """The table as plain text. Columns that do not fit `width` characters go into further panels below."""
    has_marks = any(cell.fewer for row in table.rows for cell in row.cells)
    panels = [table]
    if width < math.inf:
        cuts = cut_into_panels(table, _widths(table, has_marks), width)
        panels = [table.with_columns(columns) for columns in cuts]
    prose_width = int(min(width, PROSE_WIDTH))
    paragraphs = [textwrap.fill(table.caption.text, prose_width)]
    for panel in panels:
        paragraphs.append("\n".join(line.rstrip() for line in _lines(panel, has_marks)))
    paragraphs.append("\n".join(textwrap.fill(note.text, prose_width) for note in table.notes))
    return "\n\n".join(paragraphs).strip() + "\n"


def flush_left(text: str, width: float) -> str:
    """Like `str.ljust`, but by width on the screen, where a Chinese character counts twice."""
    return text + " " * _spare(text, width)


def flush_right(text: str, width: float) -> str:
    """Like `str.rjust`, but by width on the screen."""
    return " " * _spare(text, width) + text


def _centred(text: str, width: float) -> str:
    indent = " " * (_spare(text, width) // 2)
    return flush_left(indent + text, width)


def _spare(text: str, width: float) -> int:
    used = len(text) if text.isascii() else cell_len(text)
    return int(width) - used


def _cell(cell: Cell, has_marks: bool) -> str:
    """Where any cell of the table has a mark, every cell leaves room for one."""
    star = "*" if cell.bold else ""
    after_number = cell.mark.ljust(len(cell.padding) + has_marks)
    return star + (cell.number or "-") + cell.bracket_text + after_number


def _widths(table: Table, has_marks: bool) -> Widths:
    cell_widths = widest_cells(table, lambda cell: len(_cell(cell, has_marks)))
    return measure(table, lambda words: cell_len(words.text), cell_widths, len(GAP))


def _lines(table: Table, has_marks: bool) -> Iterator[str]:
    widths = _widths(table, has_marks)

    def line(labels: Sequence[str], cells: Sequence[str]) -> str:
        return GAP.join([*map(flush_left, labels, widths.stub), *map(flush_right, cells, widths.columns)])

    rule = "-" * int(widths.total)
    yield rule
    for spans in table.spans():
        yield from _spanning_lines(spans, widths)
    stub_headings = [column.heading.text for column in table.stub]
    yield line(stub_headings, [column.heading.text for column in table.columns])
    yield rule
    for block in table.blocks():
        for labels, row in block_labels(block):
            yield line([label.text for label in labels], [_cell(cell, has_marks) for cell in row.cells])
    yield rule


def _spanning_lines(spans: list[Span], widths: Widths) -> list[str]:
    """The headings, and the rules under them."""
    headings = []
    rules = []
    for span in spans:
        width = int(widths.across(span.columns))
        headings.append(_centred(span.heading.text, width))
        stroke = "-" if span.heading.text else " "
        rules.append(stroke * width)
    indent = " " * int(widths.before_numbers)
    return [indent + GAP.join(headings), indent + GAP.join(rules)]
