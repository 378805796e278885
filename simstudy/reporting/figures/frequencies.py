"""A measure that has many components, such as how often each variable is selected, along one axis."""

import numpy as np
from matplotlib.figure import Figure

from simstudy.records import Floats
from simstudy.reporting.figures import canvas, scales
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.captions import definitions
from simstudy.reporting.figures.data import Curve, FigureData
from simstudy.reporting.figures.references import describe_references, draw_references
from simstudy.study.quantities import offer_for

_MOST_NAMED = 60
_MARKS_PER_ROW = 90


def draw(source: FigureData) -> Figure:
    """A point for each component and series."""
    measures = source.layout.measures
    marks = len(measures) * len(source.series)
    columns = min(4, max(1, _MARKS_PER_ROW // marks))
    figure, panels = canvas.new_panels(source, most_columns=columns, measures=measures[:1])
    values = np.concatenate([_draw_panel(source, panel) for panel in panels])
    scales.share_y(source, panels, values, _y_label(source))
    if measures[0].is_rate:
        whole = max(measures[0].at(scenario.number).times for scenario in source.layout.scenarios)
        panels[0].axes.set_ylim(-0.04 * whole, 1.04 * whole)
    canvas.add_series_legend(figure, source, with_lines=False)
    return figure


def subject(source: FigureData) -> str:
    """The caption's first words."""
    return f"{_y_label(source)}, by {_component_noun(source)}"


def explanation(source: FigureData) -> list[str]:
    """The caption's sentences on how to read the figure."""
    bars = "Bars are 95% Monte Carlo intervals." if _is_named(source) else ""
    return [bars, describe_references(source), *definitions(source)]


def _is_named(source: FigureData) -> bool:
    """Whether there is room for the components' names. Otherwise they are numbered from 1."""
    return len(source.layout.measures) <= _MOST_NAMED


def _component_noun(source: FigureData) -> str:
    return source.words.component_noun(source.layout.measures[0])


def _is_usual(source: FigureData) -> bool:
    return source.layout.measures[0].of == offer_for(source.study).figure_measures.get("frequencies")


def _y_label(source: FigureData) -> str:
    measure = source.layout.measures[0]
    if source.spec.y_label:
        return source.spec.y_label
    if _is_usual(source) and not (measure.has_own_name or measure.family in source.study.labels):
        return offer_for(source.study).figure_subjects["frequencies"]
    return source.words.family(measure).text


def _draw_panel(source: FigureData, panel: Panel) -> Floats:
    """Returns the values drawn."""
    axes = panel.axes
    measures = source.layout.measures
    values = []
    places: list[float] = []
    nominal: list[float] = []
    for number, series in enumerate(source.series):
        cell = panel.cell | series.cell
        curve = Curve.of([source.measurement(cell, measure) for measure in measures])
        style = series.style
        if _is_named(source):
            x = scales.side_by_side(source, number, len(measures))
            axes.vlines(x, curve.low, curve.high, color=style.colour, linewidth=0.9)
            axes.plot(x, curve.value, linestyle="", zorder=style.layer, **style.point)
        else:
            x = np.arange(1, len(measures) + 1, dtype=np.float64)
            axes.plot(x, curve.value, linestyle="", markersize=2, zorder=style.layer, **style.point)
        values.append(curve.value)
        places.extend(x)
        nominal.extend(source.nominal(cell, measure) for measure in measures)
    values.append(draw_references(source, panel, places, nominal))
    if _is_named(source):
        for place in range(1, len(measures), 2):
            axes.axvspan(place - 0.5, place + 0.5, color="0.96", linewidth=0, zorder=0)
        scales.name_steps(panel, [source.name(measure.component or measure.name) for measure in measures])
    axes.set_xlabel(source.spec.x_label or _component_noun(source).capitalize())
    return np.concatenate(values)
