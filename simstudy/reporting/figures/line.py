"""A measure against a factor, with Monte Carlo bands."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.records import Floats
from simstudy.reporting.figures import canvas, scales
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.captions import definitions, measure_names
from simstudy.reporting.figures.data import Cell, Curve, FigureData
from simstudy.reporting.figures.references import describe_references, draw_references
from simstudy.reporting.figures.style import Style

_MOST_MARKERS = 25


def draw(source: FigureData) -> Figure:
    """A line for each series, or points side by side where the levels are no numbers."""
    figure, panels = canvas.new_panels(source)
    for group in canvas.by_measure(panels):
        values = np.concatenate([_draw_panel(source, panel) for panel in group])
        scales.share_y(source, group, values, source.y_label(group[0].measure))
    _share_x(source, panels)
    canvas.add_series_legend(figure, source, with_lines=_is_numeric(source))
    return figure


def subject(source: FigureData) -> str:
    """The caption's first words."""
    if not source.layout.along:
        return measure_names(source)
    return f"{measure_names(source)} against {source.x_label()}"


def explanation(source: FigureData) -> list[str]:
    """The caption's sentences on how to read the figure."""
    shown = "Bands" if _is_numeric(source) else "Bars"
    return [f"{shown} are 95% Monte Carlo intervals.", describe_references(source), *definitions(source)]


def _is_numeric(source: FigureData) -> bool:
    return bool(source.layout.at or source.layout.positions)


def _draw_panel(source: FigureData, panel: Panel) -> Floats:
    """Returns the values drawn."""
    values = []
    places: list[float] = []
    nominal: list[float] = []
    for number, series in enumerate(source.series):
        cells = [panel.cell | series.cell | step for step in source.steps()]
        curve = source.curve(cells, panel.measure)
        if _is_numeric(source):
            x = _places(source, cells)
            was_run = np.array([source.scenario(cell) is not None for cell in cells])
            is_shown = was_run & np.isfinite(x)
            in_order = [step for step in np.argsort(x) if is_shown[step]]
            _draw_band(panel.axes, x[in_order], curve.take(in_order), series.style)
        else:
            x = scales.side_by_side(source, number, len(cells))
            _draw_points(panel.axes, x, curve, series.style)
        values.append(curve.value)
        places.extend(x)
        nominal.extend(source.nominal(cell, panel.measure) for cell in cells)
    values.append(draw_references(source, panel, places, nominal))
    panel.axes.set_xlabel(source.x_label())
    return np.concatenate(values)


def _share_x(source: FigureData, panels: list[Panel]) -> None:
    """Give every panel the same horizontal axis."""
    if not _is_numeric(source):
        for panel in panels:
            scales.name_steps(panel, source.step_labels())
        return
    combinations = itertools.product(source.panels, source.series, source.steps())
    cells = [panel | series.cell | step for panel, series, step in combinations]
    places = np.unique(_places(source, cells))
    places = places[np.isfinite(places)]
    if places.size:
        for panel in panels:
            scales.number_steps(source, panel, places)


def _places(source: FigureData, cells: list[Cell]) -> Floats:
    """Where these cells lie along a numeric axis."""
    layout = source.layout
    if layout.at:
        return np.array([source.measurement(cell, layout.at).value for cell in cells])
    assert layout.positions
    return np.array([layout.positions[cell[layout.along[0]]] for cell in cells])


def _draw_band(axes: Axes, x: Floats, curve: Curve, style: Style) -> None:
    if len(set(x)) <= 1:  # a band of no width would not show
        _draw_points(axes, x, curve, style)
        return
    axes.fill_between(x, curve.low, curve.high, color=style.colour, alpha=0.16, linewidth=0)
    axes.plot(x, curve.value, markevery=1 + len(x) // _MOST_MARKERS, zorder=style.layer, **style.line)


def _draw_points(axes: Axes, x: Floats, curve: Curve, style: Style) -> None:
    axes.vlines(x, curve.low, curve.high, color=style.colour, linewidth=1)
    axes.plot(x, curve.value, linestyle="", markersize=5, zorder=style.layer + 1, **style.point)
