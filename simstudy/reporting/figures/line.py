"""A measure against a factor, with Monte Carlo bands."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.records import Floats
from simstudy.reporting.figures import canvas
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.source import Source
from simstudy.reporting.figures.style import GUIDE, Style

_MOST_MARKERS = 25


def draw(source: Source) -> Figure:
    figure, panels = canvas.new_panels(source)
    for group in canvas.by_measure(panels):
        values = np.concatenate([_draw_panel(source, panel) for panel in group])
        canvas.finish_y(source, group, values, source.y_label(group[0].measure))
    canvas.add_series_legend(figure, source, lines=_is_numeric(source))
    return figure


def describe(source: Source) -> str:
    shown = "Bands" if _is_numeric(source) else "Bars"
    return f"{shown} are 95% Monte Carlo intervals."


def _is_numeric(source: Source) -> bool:
    return bool(source.layout.at or source.layout.positions)


def _draw_panel(source: Source, panel: Panel) -> Floats:
    """Returns the values drawn."""
    axes, places, values = panel.axes, [], []
    for index, series in enumerate(source.series):
        cells = [panel.cell | series.cell | step for step in source.steps()]
        curve = source.curve(cells, panel.measure)
        if not _is_numeric(source):
            _points(axes, canvas.dodged(source, index), curve, series.style)
        else:
            places.append(x := _places(source, cells))
            kept = [i for i in np.argsort(x) if source.scenario(cells[i]) and np.isfinite(x[i])]
            (_band if len(set(x[kept])) > 1 else _points)(axes, x[kept], curve[:, kept], series.style)
        values.append(curve[0])
    if source.layout.baseline is not None:
        axes.axhline(1, **GUIDE)
    if places:
        _numeric_axis(source, panel, np.concatenate(places))
    else:
        canvas.name_steps(panel, source)
    axes.set_xlabel(source.x_label())
    return np.concatenate(values)


def _places(source: Source, cells: list[dict[str, str]]) -> Floats:
    layout = source.layout
    if layout.at:
        return np.array([source.estimate(cell, layout.at).value for cell in cells])
    return np.array([(layout.positions or {})[cell[layout.along[0]]] for cell in cells])


def _band(axes: Axes, x: Floats, curve: Floats, style: Style) -> None:
    axes.fill_between(x, curve[1], curve[2], color=style.colour, alpha=0.16, linewidth=0)
    axes.plot(x, curve[0], markevery=1 + len(x) // _MOST_MARKERS, **style.line)


def _points(axes: Axes, x: Floats, curve: Floats, style: Style) -> None:
    axes.vlines(x, curve[1], curve[2], color=style.colour, linewidth=1, zorder=3)
    axes.plot(x, curve[0], linestyle="", markersize=5, zorder=4, **style.point)


def _numeric_axis(source: Source, panel: Panel, places: Floats) -> None:
    axes, places = panel.axes, np.unique(places[np.isfinite(places)])
    if not places.size:
        return
    positive = places[places > 0]
    geometric = places[0] >= 0 and len(positive) > 2 and _evenness(np.log(positive)) > 2 * _evenness(positive)
    logarithmic = canvas.is_logarithmic(source, "x", geometric)
    if logarithmic:
        canvas.make_logarithmic(axes, "x", places)
        axes.autoscale(axis="x")
    # Where there is room, the ticks stand at the levels that were run.
    labels = [f"{place:g}".replace("-", "\N{MINUS SIGN}") for place in places]
    gap = _evenness(axes.xaxis.get_transform().transform(places)) if len(places) > 1 else 1
    if not source.layout.at and gap * panel.inches > 0.075 * (max(map(len, labels)) + 1):
        axes.set_xticks(places, labels)
        axes.set_xticks([], minor=True)


def _evenness(places: Floats) -> float:
    """The smallest gap between sorted places, as a share of their range."""
    return float(np.diff(places).min() / np.ptp(places))
