"""How often each variable is selected, or any measure with one value for each variable."""

import numpy as np
from matplotlib.figure import Figure

from simstudy.reporting.figures import canvas
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.data import FigureData

_MOST_NAMED = 60
_MARKS_PER_ROW = 90


def draw(source: FigureData) -> Figure:
    measures = source.layout.measures
    columns = min(4, max(1, _MARKS_PER_ROW // (len(measures) * len(source.series))))
    figure, panels = canvas.new_panels(source, most_columns=columns, measures=measures[:1])
    values = np.concatenate([_draw_panel(source, panel) for panel in panels])
    canvas.finish_y(source, panels, values, y_label(source))
    if measures[0].is_rate and measures[0].times == 1:
        panels[0].axes.set_ylim(-0.04, 1.04)
    canvas.add_series_legend(figure, source, lines=False)
    return figure


def describe(source: FigureData) -> str:
    return "Bars are 95% Monte Carlo intervals." if len(source.layout.measures) <= _MOST_NAMED else ""


def y_label(source: FigureData) -> str:
    measure = source.layout.measures[0]
    return source.layout.spec.y_label or (
        "Selection frequency" if measure.of == "selected" else source.words.name(measure.family).text
    )


def _draw_panel(source: FigureData, panel: Panel) -> np.ndarray:
    axes, measures, drawn = panel.axes, source.layout.measures, []
    is_named, places = len(measures) <= _MOST_NAMED, np.arange(len(measures))
    for index, series in enumerate(source.series):
        value, low, high = np.hstack(
            [source.curve([panel.cell | series.cell], measure) for measure in measures]
        )
        x = places + (0.7 * ((index + 0.5) / len(source.series) - 0.5) if is_named else 1)
        if is_named:
            axes.vlines(x, low, high, color=series.style.colour, linewidth=0.9)
        axes.plot(
            x,
            value,
            linestyle="",
            markersize=3.8 if is_named else 2,
            zorder=series.style.layer,
            **series.style.point,
        )
        drawn.append(value)
    if is_named:
        for place in places[1::2]:
            axes.axvspan(place - 0.5, place + 0.5, color="0.96", linewidth=0, zorder=0)
        canvas.name_steps(
            panel, [source.words.name(measure.component or measure.name).text for measure in measures]
        )
    axes.set_xlabel(source.layout.spec.x_label or "Variable")
    return np.concatenate(drawn)
