"""Every scenario at once, with steps underneath that show each factor's level."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.records import Floats
from simstudy.reporting.figures import canvas, scales
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.captions import definitions, measure_names
from simstudy.reporting.figures.data import Cell, FigureData
from simstudy.reporting.figures.references import describe_references, draw_references
from simstudy.reporting.figures.style import WIDTH

_PANEL_HEIGHT = 2.3
_FACTOR_HEIGHT = 0.36
_MOST_MARKERS = 100


def draw(source: FigureData) -> Figure:
    """A panel of steps for each measure, above one that shows the factors' levels."""
    contents = list(itertools.product(source.layout.measures, source.panels))
    factors_height = max(_FACTOR_HEIGHT * len(source.layout.along), 0.01)
    heights = [_PANEL_HEIGHT] * len(contents) + [factors_height]
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.6), layout="constrained")
    *above, below = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    panels = []
    for axes, (measure, cell) in zip(above, contents, strict=True):
        panels.append(Panel(axes, cell, measure, WIDTH, is_leftmost=True))
    loop = _loop(source)
    for group in canvas.by_measure(panels):
        values = np.concatenate([_draw_panel(source, panel, loop) for panel in group])
        scales.share_y(source, group, values, source.y_label(group[0].measure))
    _draw_factors(source, below, loop)
    canvas.add_series_legend(figure, source, with_lines=True)
    return figure


def subject(source: FigureData) -> str:
    """The caption's first words."""
    return f"{measure_names(source)} in every scenario"


def explanation(source: FigureData) -> list[str]:
    """The caption's sentences on how to read the figure."""
    return [
        "The steps underneath give each scenario's levels, rising in the order listed.",
        "Bands are 95% Monte Carlo intervals.",
        describe_references(source),
        *definitions(source),
    ]


def _loop(source: FigureData) -> list[Cell]:
    """The combinations that were run, with the last factor changing fastest."""
    layout = source.layout
    ranks = {axis: {label: rank for rank, label in enumerate(layout.levels[axis])} for axis in layout.along}
    by_ranks = {}
    for scenario in layout.scenarios:
        cell = {axis: scenario.levels[axis] for axis in layout.along}
        by_ranks[tuple(ranks[axis][label] for axis, label in cell.items())] = cell
    return [by_ranks[key] for key in sorted(by_ranks)]


def _draw_panel(source: FigureData, panel: Panel, loop: list[Cell]) -> Floats:
    """Returns the values drawn. Scenario i spans i to i + 1 along the axis."""
    axes = panel.axes
    outer_factors = source.layout.along[:-1]
    # A gap where the innermost factor starts over saves a thicket of vertical lines.
    gaps = [2 * place for place in _changes(loop, outer_factors)]

    def as_steps(left: Floats, right: Floats) -> Floats:
        return np.insert(np.column_stack([left, right]).ravel(), gaps, np.nan)

    centres = np.arange(len(loop)) + 0.5
    edges = as_steps(centres - 0.5, centres + 0.5)
    values = []
    nominal: list[float] = []
    for series in source.series:
        cells = [panel.cell | series.cell | cell for cell in loop]
        curve = source.curve(cells, panel.measure)
        value, low, high = (as_steps(heights, heights) for heights in curve)
        style = series.style
        axes.fill_between(edges, low, high, color=style.colour, alpha=0.11, linewidth=0)
        axes.plot(edges, value, color=style.colour, dashes=style.dashes, linewidth=0.8)
        if len(loop) <= _MOST_MARKERS:
            axes.plot(centres, curve.value, linestyle="", markersize=2.8, **style.point)
        values.append(curve.value)
        nominal.extend(source.nominal(cell, panel.measure) for cell in cells)
    values.append(draw_references(source, panel, centres.tolist() * len(source.series), nominal))
    for place in _changes(loop, outer_factors[:1]):
        axes.axvline(place, color="0.75", linewidth=0.5, zorder=0)
    axes.set_title(", ".join(source.title(panel.cell)))
    return np.concatenate(values)


def _changes(loop: list[Cell], factors: tuple[str, ...]) -> list[int]:
    """The places at which any of these factors takes another level."""
    levels = [[cell[factor] for factor in factors] for cell in loop]
    return [place for place in range(1, len(loop)) if levels[place] != levels[place - 1]]


def _draw_factors(source: FigureData, axes: Axes, loop: list[Cell]) -> None:
    """Each factor has a strip of height 1, with its words in the upper half and its steps in the lower."""
    for row, factor in enumerate(source.layout.along):
        bottom = -row - 1
        labels = source.layout.levels[factor]
        heights = dict(zip(labels, bottom + np.linspace(0.05, 0.5, len(labels)), strict=True))
        axes.stairs([heights[cell[factor]] for cell in loop], baseline=None, color="0.25", linewidth=0.8)
        text = f"{source.name(factor)}: {', '.join(map(source.name, labels))}"
        axes.text(0, bottom + 0.6, canvas.shortened(text, WIDTH), fontsize=7.5, va="baseline")
    axes.set(xlim=(0, len(loop)), ylim=(-max(len(source.layout.along), 1), 0), xticks=[], yticks=[])
    axes.set_xlabel(source.spec.x_label or f"{len(loop):,} scenarios")
    axes.spines[:].set_visible(False)
