"""Panels and legends, as every kind of figure lays them out."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simstudy.records.measure import Measure
from simstudy.reporting.figures.data import Cell, FigureData
from simstudy.reporting.figures.style import WIDTH

CHARACTERS_PER_INCH = 14

_LEGEND_COLUMNS = 8
# The sizes below are in inches.
_LEGEND_HEIGHT = 0.4
_LEGEND_ROW_HEIGHT = 0.17
_Y_LABEL_WIDTH = 0.6
_PANEL_TEXT_HEIGHT = 0.55
_TALLEST_LONE_ROW = 2.9
_TALLEST_ROW = 2.2


class Panel(NamedTuple):
    """One pair of axes.

    Attributes:
        axes: Where it is drawn.
        cell: The levels that it is for.
        measure: What it shows.
        inches: Its width, roughly, before the layout is settled.
        is_leftmost: Whether it begins a row.
    """

    axes: Axes
    cell: Cell
    measure: Measure
    inches: float
    is_leftmost: bool


def new_panels(
    source: FigureData, most_columns: int = 4, height: float | None = None, measures: Sequence[Measure] = ()
) -> tuple[Figure, list[Panel]]:
    """A titled panel for each measure and cell. Where there are several cells, each measure begins a new row.

    Args:
        source: What the figure draws.
        most_columns: How many panels may stand side by side.
        height: That of a row, in inches. By default it suits the panels' width.
        measures: Those that get panels. By default, all the figure's.
    """
    contents = list(itertools.product(measures or source.layout.measures, source.panels))
    block_size = len(source.panels) if len(source.panels) > 1 else len(contents)
    columns = _columns(source, block_size, most_columns)
    rows_per_block = math.ceil(block_size / columns)
    rows = rows_per_block * len(contents) // block_size
    width = WIDTH
    if columns == 1 and most_columns > 1:
        width *= 0.8
    if height is None:
        tallest = _TALLEST_LONE_ROW if rows == 1 else _TALLEST_ROW
        height = min(tallest, 0.8 * width / columns + _PANEL_TEXT_HEIGHT)

    figure = Figure(figsize=(width, rows * height + _LEGEND_HEIGHT), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    inches = (width - _Y_LABEL_WIDTH) / columns
    panels = []
    for position, (measure, cell) in enumerate(contents):
        block, place = divmod(position, block_size)
        row, column = divmod(place, columns)
        axes = figure.add_subplot(grid[block * rows_per_block + row, column])
        title_lines = source.title(cell)
        if columns <= 2:
            title_lines = [", ".join(title_lines)]
        axes.set_title("\n".join(wrapped(line, inches) for line in title_lines))
        panels.append(Panel(axes, cell, measure, inches, is_leftmost=column == 0))
    return figure, panels


def _columns(source: FigureData, count: int, most: int) -> int:
    """One for each level of the innermost factor where they fit, and otherwise rows of even length."""
    sizes = [len(source.layout.levels[axis]) for axis in source.panels[0]]
    innermost = next((size for size in reversed(sizes) if size > 1), count)
    if innermost <= most:
        return min(innermost, count)
    rows = math.ceil(count / min(most, 3))
    return math.ceil(count / rows)


def by_measure(panels: Sequence[Panel]) -> list[list[Panel]]:
    """The panels in groups that show the same measure, and so share an axis."""
    groups: dict[Measure, list[Panel]] = {}
    for panel in panels:
        groups.setdefault(panel.measure, []).append(panel)
    return list(groups.values())


def wrapped(text: str, inches: float) -> str:
    """The text in lines that are about so many inches wide."""
    return textwrap.fill(text, max(8, int(inches * CHARACTERS_PER_INCH)))


def shortened(text: str, inches: float) -> str:
    """Cut from the middle, since long labels tend to differ at their ends."""
    half = int(inches * CHARACTERS_PER_INCH / 2)
    if len(text) <= 2 * half + 1:
        return text
    return f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"


def add_legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Put a legend under the panels, in as few rows as fit the figure's width.

    Args:
        figure: The figure, which grows to make room.
        handles: What each entry looks like.
        labels: What each entry says.
    """
    labels = [wrapped(label, figure.get_figwidth() - 1) for label in labels]
    for rows in range(math.ceil(len(labels) / _LEGEND_COLUMNS), len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1.2)
        if columns == 1 or legend.get_window_extent().width < 0.97 * figure.bbox.width:
            break
        legend.remove()
    figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_HEIGHT * (rows - 1))


def add_series_legend(figure: Figure, source: FigureData, *, with_lines: bool) -> None:
    """Put a legend of the series under the panels, with their markers and, if asked for, their lines."""
    handles = [Line2D([], [], **series.style.line) for series in source.series]
    if not with_lines:
        for handle in handles:
            handle.set_linestyle("")
    add_legend(figure, handles, [series.label for series in source.series])
