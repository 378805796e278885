"""Cutting a table that is too wide into panels, which stand one under another. Any unit of length will do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from simstudy.reporting.formats.table import Cell, Span, Table
from simstudy.reporting.formats.words import Words


@dataclass(frozen=True)
class Widths:
    """The widths of a table's columns.

    Attributes:
        stub: Those of the columns of row labels.
        columns: Those of the columns of numbers.
        gap: The space between two columns.
    """

    stub: list[float]
    columns: list[float]
    gap: float

    def across(self, columns: range) -> float:
        """From the left edge of the first of these columns of numbers to the right edge of the last."""
        return sum(self.columns[columns.start : columns.stop]) + self.gap * (len(columns) - 1)

    @property
    def before_numbers(self) -> float:
        """The row labels, with the gap after each."""
        return sum(self.stub) + self.gap * len(self.stub)

    @property
    def total(self) -> float:
        return self.before_numbers + self.across(range(len(self.columns)))


def widest_cells(table: Table, cell_width: Callable[[Cell], float]) -> list[float]:
    """For each column of numbers, the width of its widest cell."""
    columns = zip(*(row.cells for row in table.rows), strict=True)
    return [max(map(cell_width, cells)) for cells in columns]


def measure(
    table: Table, words_width: Callable[[Words], float], cell_widths: Sequence[float], gap: float
) -> Widths:
    """Make each column as wide as its widest entry, and wider where a spanning heading needs it.

    Args:
        table: The table.
        words_width: The width of a label or heading.
        cell_widths: The width of the widest cell in each column of numbers.
        gap: The space between two columns.
    """
    stub = []
    for place, column in enumerate(table.stub):
        labels = {column.heading, *(row.labels[place] for row in table.rows)}
        stub.append(max(map(words_width, labels)))
    columns = []
    for column, cell_width in zip(table.columns, cell_widths, strict=True):
        columns.append(max(cell_width, words_width(column.heading)))
    widths = Widths(stub, columns, gap)
    for spans in reversed(table.spans()):
        for span in spans:
            lack = words_width(span.heading) - widths.across(span.columns)
            widths.columns[span.columns.start] += max(0, lack)
    return widths


def cut_into_panels(table: Table, widths: Widths, room: float) -> list[range]:
    """The columns of numbers in each panel. Every panel repeats the row labels.

    Columns under one spanning heading stay together if they fit. If not, they get panels of their own.

    Args:
        table: The table.
        widths: The widths of its columns.
        room: The width of the page or terminal.
    """
    return _cut(range(len(table.columns)), table.spans(), widths, room - widths.before_numbers)


def _cut(columns: range, header_rows: list[list[Span]], widths: Widths, room: float) -> list[range]:
    if len(columns) == 1 or widths.across(columns) <= room:
        return [columns]
    panels = []
    groups = _groups(columns, header_rows)
    for fits, run in groupby(groups, key=lambda group: widths.across(group) <= room):
        neighbours = list(run)
        if fits:
            sizes = [widths.across(group) + widths.gap for group in neighbours]
            for part in even_parts(sizes, room + widths.gap):
                panels.append(range(neighbours[part[0]].start, neighbours[part[-1]].stop))
        else:
            for group in neighbours:
                panels += _cut(group, header_rows[1:], widths, room)
    return panels


def _groups(columns: range, header_rows: list[list[Span]]) -> list[range]:
    """The columns under each of the highest headings. A column that nothing spans is a group by itself."""
    if not header_rows:
        return [range(column, column + 1) for column in columns]
    groups = []
    for span in header_rows[0]:
        shared = range(max(span.columns.start, columns.start), min(span.columns.stop, columns.stop))
        if shared and span.heading.text:
            groups.append(shared)
        elif shared:
            groups += _groups(shared, header_rows[1:])
    return groups


class _Division(NamedTuple):
    """A way to divide some items into parts. Of two such tuples, the smaller is the better way."""

    parts: int
    sum_of_squares: float  # Of the parts' sizes. It is least where they are equal.
    last_length: int


def even_parts(sizes: Sequence[float], room: float) -> list[range]:
    """Divide items, in their order, into the fewest parts that fit, and make those as even as possible.

    Args:
        sizes: The size of each item. One that exceeds the room is a part by itself.
        room: The most that a part may hold.
    """
    best = [_Division(0, 0.0, 0)]  # best[k] divides the first k items.
    for stop in range(1, len(sizes) + 1):
        candidates: list[_Division] = []
        size = 0.0
        for start in reversed(range(stop)):
            size += sizes[start]
            if size > room and candidates:
                break
            before = best[start]
            # Rounding lets parts of equal size tie, and the shorter one then comes last.
            sum_of_squares = before.sum_of_squares + round(size**2)
            candidates.append(_Division(before.parts + 1, sum_of_squares, stop - start))
        best.append(min(candidates))
    parts = []
    stop = len(sizes)
    while stop:
        start = stop - best[stop].last_length
        parts.append(range(start, stop))
        stop = start
    return parts[::-1]
