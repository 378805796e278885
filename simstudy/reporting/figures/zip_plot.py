"""Every replication's interval, ranked by how near it comes to missing the truth."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simstudy.reporting.figures import canvas
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.data import FigureData
from simstudy.reporting.figures.style import GUIDE
from simstudy.study.measures import find_builtin
from simstudy.study.model import METHOD

_COLOURS = {"Holds the true value": "#9CC7E4", "Misses it": "#A63F00"}
_BAND: dict[str, Any] = {"color": "black", "linewidth": 0.6, "dashes": (3, 2)}
_MOST_INTERVALS = 1000


def draw(source: FigureData) -> Figure:
    figure, panels = canvas.new_panels(source)
    for group in canvas.by_measure(panels):
        ends = np.concatenate([_draw_panel(source, panel) for panel in group])
        low, high = np.quantile(ends, [0.002, 0.998]) if len(ends) else (0, 0)
        for panel in group:
            if high > low:
                panel.axes.set_xlim(low - 0.05 * (high - low), high + 0.05 * (high - low))
            if panel.leftmost:
                panel.axes.set_ylabel(source.layout.spec.y_label or "Percentile")
            panel.axes.tick_params(labelleft=panel.leftmost)
    handles = [
        *(Line2D([], [], color=colour, linewidth=3) for colour in _COLOURS.values()),
        Line2D([], [], **_BAND),
    ]
    canvas.add_legend(figure, handles, [*_COLOURS, "Monte Carlo interval of the coverage"])
    return figure


def describe(source: FigureData) -> str:
    return (
        "Each line is one replication's interval less the true value. They are ranked by the true value's "
        "distance "
        "from the middle of the interval, over its length, so the colour changes at the coverage."
    )


def _draw_panel(source: FigureData, panel: Panel) -> np.ndarray:
    """Returns the finite ends drawn."""
    axes, coverage, summary, scenario = panel.axes, panel.measure, source.summary, source.scenario(panel.cell)
    assert scenario is not None
    level = coverage.at(scenario.number).parameters
    lower, upper, truth = (
        summary.values(
            scenario,
            panel.cell[METHOD],
            replace(each, component=coverage.component, parameters=level if each.parameters else {}),
        )
        for each in (find_builtin(summary.study, name) for name in ("lower", "upper", "truth"))
    )
    ends = np.array([lower - truth, upper - truth])
    ends = ends[:, ~np.isnan(ends).any(axis=0)]
    with np.errstate(all="ignore"):
        misses = (ends[0] > 0) | (ends[1] < 0)
        distance = np.nan_to_num(np.abs(ends.sum(axis=0)) / (ends[1] - ends[0]))
    ranks = np.linspace(0, len(misses) - 1, min(len(misses), _MOST_INTERVALS)).round().astype(int)
    shown = np.lexsort([distance, misses])[ranks]
    finite = ends[np.isfinite(ends)]
    reach = 10 * np.abs(finite).max(initial=1)
    colours = np.array(list(_COLOURS.values()))[misses[shown].astype(int)]
    left, right = ends[:, shown].clip(-reach, reach)
    axes.hlines(
        100 * (ranks + 0.5) / max(len(misses), 1),
        left,
        right,
        colors=colours,
        linewidth=min(1.5, max(0.3, 110 / max(len(shown), 1))),
    )
    axes.axvline(0, **GUIDE | {"zorder": 3})
    for end in source.measurement(panel.cell, coverage)[2:4]:
        axes.axhline(100 * end / coverage.at(scenario.number).times, **_BAND)
    name = source.words.name(str(coverage.component)).text
    axes.set(
        ylim=(0, 101),
        xlabel=source.layout.spec.x_label
        or canvas.wrapped(f"Interval less the true {'slope ' * name.isdigit()}{name}", panel.inches),
    )
    return finite
