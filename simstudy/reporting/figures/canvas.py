"""Panels, legends and axes, as every kind of figure lays them out."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from simstudy.records.measure import Measure
from simstudy.reporting.figures.data import FigureData, Levels
from simstudy.reporting.figures.style import WIDTH

_CHARACTERS_PER_INCH = 14
_LEGEND_COLUMNS = 8
_LOG_BEYOND = 20  # the ratio of largest to smallest value above which an axis is logarithmic unless told


@dataclass(frozen=True)
class Panel:
    axes: Axes
    cell: Levels
    measure: Measure
    inches: float  # its width, roughly, before the layout is settled
    leftmost: bool


def new_panels(
    source: FigureData, most_columns: int = 4, height: float | None = None, measures: Sequence[Measure] = ()
) -> tuple[Figure, list[Panel]]:
    """A panel for each measure and cell. Where there are several cells, each measure begins a new row."""
    cells, measures = source.panels, measures or source.layout.measures
    in_a_run = len(cells) if len(cells) > 1 else len(measures)
    columns = _columns(source, in_a_run, most_columns)
    rows_per_run = math.ceil(in_a_run / columns)
    rows = rows_per_run * (len(measures) if len(cells) > 1 else 1)
    width = WIDTH if columns > 1 or most_columns == 1 else WIDTH * 0.8
    height = height or min(2.9 if rows == 1 else 2.2, 0.8 * width / columns + 0.55)
    figure = Figure(figsize=(width, rows * height + 0.4), layout="constrained")
    inches = (width - 0.6) / columns
    grid, panels = figure.add_gridspec(rows, columns), []
    for position, (measure, cell) in enumerate((measure, cell) for measure in measures for cell in cells):
        run, offset = divmod(position, in_a_run)
        axes = figure.add_subplot(grid[run * rows_per_run * columns + offset])
        parts = source.title(cell) if columns > 2 else [", ".join(source.title(cell))]
        axes.set_title("\n".join(wrapped(part, inches) for part in parts))
        panels.append(Panel(axes, cell, measure, inches, offset % columns == 0))
    return figure, panels


def _columns(source: FigureData, count: int, most: int) -> int:
    """One for each level of the innermost factor where they fit, and otherwise rows of even length."""
    sizes = [len(source.layout.levels[axis]) for axis in source.panels[0]]
    innermost = next((size for size in reversed(sizes) if size > 1), count)
    return innermost if innermost <= most else math.ceil(count / math.ceil(count / min(most, 3)))


def wrapped(text: str, inches: float) -> str:
    return textwrap.fill(text, max(8, int(inches * _CHARACTERS_PER_INCH)))


def shortened(text: str, inches: float) -> str:
    """Cut from the middle, since long labels tend to differ at their ends."""
    half = int(inches * _CHARACTERS_PER_INCH / 2)
    return text if len(text) <= 2 * half + 1 else f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"


def add_legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    labels = [wrapped(label, figure.get_figwidth() - 1) for label in labels]
    for rows in range(math.ceil(len(labels) / _LEGEND_COLUMNS), len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1.2)
        if columns == 1 or legend.get_window_extent().width < 0.97 * figure.bbox.width:
            break
        legend.remove()
    figure.set_figheight(figure.get_figheight() + 0.17 * (rows - 1))


def add_series_legend(figure: Figure, source: FigureData, *, lines: bool) -> None:
    styles = [series.style.line if lines else series.style.point | {"ls": ""} for series in source.series]
    add_legend(figure, [Line2D([], [], **style) for style in styles], [one.label for one in source.series])


def is_logarithmic(source: FigureData, axis: str, suits: bool) -> bool:
    asked = source.layout.spec.log
    return suits if asked == "auto" else asked in (axis, "both")


def tick_label(value: float) -> str:
    return f"{value:,g}".replace("-", "\N{MINUS SIGN}")


def make_logarithmic(axes: Axes, name: str, values: ArrayLike) -> None:
    """Zero and negative values stay on the axis, which is then linear around zero."""
    numbers = np.asarray(values, dtype=float)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    if not sizes.size:
        return
    axis, set_scale = (axes.xaxis, axes.set_xscale) if name == "x" else (axes.yaxis, axes.set_yscale)
    if np.nanmin(numbers) > 0:
        set_scale("log")
        if (span := sizes.max() / sizes.min()) < 100:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span > 4 else (1, 1.5, 2, 3, 4, 6, 8)))
    else:
        set_scale("symlog", linthresh=10 ** math.floor(math.log10(max(sizes.min(), sizes.max() * 1e-8))))
    axis.set_major_formatter(FuncFormatter(lambda value, _: tick_label(value)))
    axis.set_minor_formatter(NullFormatter())


def finish_y(source: FigureData, panels: Sequence[Panel], values: ArrayLike, label: str) -> None:
    """Give one measure's panels one vertical axis, which suits the `values` drawn in them."""
    first, *others = (panel.axes for panel in panels)
    for axes in others:
        axes.sharey(first)  # before the scale is set, or they would take its ticks alone
    numbers = np.asarray(values, dtype=float)
    numbers = numbers[np.isfinite(numbers)]
    is_rate = panels[0].measure.is_rate and panels[0].measure.times == 1 and source.layout.baseline is None
    spread_out = bool(numbers.size and 0 < numbers.min() * _LOG_BEYOND < numbers.max())
    # Rates stay linear beside a measure that was asked to be logarithmic.
    beside_others = any(not measure.is_rate for measure in source.layout.measures)
    if not (is_rate and beside_others) and is_logarithmic(source, "y", spread_out and not is_rate):
        make_logarithmic(first, "y", numbers)
    first.autoscale(axis="y")
    for panel in panels:
        axes = panel.axes
        axes.grid(axis="y")
        if axes is first or panel.leftmost:
            axes.set_ylabel("\n".join(wrapped(line, 2.1) for line in label.splitlines()))
        else:
            axes.tick_params(labelleft=False)


def by_measure(panels: Sequence[Panel]) -> list[list[Panel]]:
    measures = dict.fromkeys(panel.measure for panel in panels)
    return [[panel for panel in panels if panel.measure == measure] for measure in measures]


def name_steps(panel: Panel, labels: list[str]) -> None:
    """Put these labels at 0, 1, 2, ... along the horizontal axis, slanted where they would collide."""
    room = panel.inches * _CHARACTERS_PER_INCH
    every = math.ceil(2.5 * len(labels) / room)
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    upright = [wrapped(label, panel.inches / len(labels)) for label in labels]
    unbreakable = [*" ".join(labels).split(), *"\n".join(upright).splitlines()]
    crowded = max(map(len, unbreakable), default=0) + 1 > room / len(labels)
    shown = ([wrapped(label, 1.5) for label in labels] if crowded else upright)[::every]
    panel.axes.set_xticks(range(0, len(labels), every), shown, **(slant if crowded else {}))
    panel.axes.set_xlim(-0.5, len(labels) - 0.5)


def dodged(source: FigureData, index: int) -> np.ndarray:
    """Where one series stands at each step, beside the others."""
    return np.arange(len(source.steps())) + 0.8 * ((index + 0.5) / len(source.series) - 0.5)
