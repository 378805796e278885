"""Every replication's interval, ranked by how near it comes to missing the truth."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simstudy.records import Floats
from simstudy.reporting.figures import canvas
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.captions import definitions
from simstudy.reporting.figures.data import FigureData
from simstudy.reporting.figures.style import GUIDE

_HOLDS = "#9CC7E4"
_MISSES = "#A63F00"
_BAND: dict[str, Any] = {"color": "black", "linewidth": 0.6, "dashes": (3, 2)}
_MOST_INTERVALS = 1000
_SHARE_CUT_OFF = 0.002  # at each side, so that a few wild intervals do not squeeze the rest


class _Intervals(NamedTuple):
    """The ends of each replication's interval, less the true value."""

    lower: Floats
    upper: Floats


def draw(source: FigureData) -> Figure:
    """A panel for each method and scenario, with a line for each replication's interval."""
    figure, panels = canvas.new_panels(source)
    for group in canvas.by_measure(panels):
        intervals = [_intervals(source, panel) for panel in group]
        left, right = _x_limits(intervals)
        for panel, own in zip(group, intervals, strict=True):
            panel.axes.set(xlim=(left, right), ylim=(0, 101))
            _draw_intervals(panel.axes, own)
            _draw_coverage(source, panel)
            _label_axes(source, panel)
    legend = {
        "Holds the true value": Line2D([], [], color=_HOLDS, linewidth=3),
        "Misses it": Line2D([], [], color=_MISSES, linewidth=3),
        "Monte Carlo interval of the coverage": Line2D([], [], **_BAND),
    }
    canvas.add_legend(figure, list(legend.values()), list(legend))
    return figure


def subject(source: FigureData) -> str:
    """The caption's first words."""
    return "Intervals for " + " and ".join(dict.fromkeys(map(source.estimand, source.layout.measures)))


def explanation(source: FigureData) -> list[str]:
    """The caption's sentences on how to read the figure."""
    sentences = [
        "Each line is one replication's interval less the true value.",
        "They are ranked by the true value's distance from the middle of the interval, over its length, so "
        "the colour changes at the coverage.",
    ]
    if any(source.summary.planned[each.number] > _MOST_INTERVALS for each in source.layout.scenarios):
        sentences.append(f"A panel shows at most {_MOST_INTERVALS:,} intervals, at evenly spaced ranks.")
    return sentences + definitions(source)


def _intervals(source: FigureData, panel: Panel) -> _Intervals:
    truth = source.of_estimand(panel.cell, "truth", panel.measure)
    lower = source.of_estimand(panel.cell, "lower", panel.measure) - truth
    upper = source.of_estimand(panel.cell, "upper", panel.measure) - truth
    is_given = ~(np.isnan(lower) | np.isnan(upper))
    return _Intervals(lower[is_given], upper[is_given])


def _x_limits(intervals: list[_Intervals]) -> tuple[float, float]:
    """They hold 0, and nearly all of the finite ends."""
    ends = np.concatenate([np.concatenate(own) for own in intervals])
    ends = ends[np.isfinite(ends)]
    if not ends.any():
        return -1, 1
    left = min(np.quantile(ends, _SHARE_CUT_OFF), 0)
    right = max(np.quantile(ends, 1 - _SHARE_CUT_OFF), 0)
    margin = 0.05 * (right - left) or 1
    return left - margin, right + margin


def _draw_intervals(axes: Axes, intervals: _Intervals) -> None:
    lower, upper = intervals
    count = len(lower)
    if not count:
        return
    misses = (lower > 0) | (upper < 0)
    with np.errstate(all="ignore"):
        distance = np.nan_to_num(np.abs(lower + upper) / (upper - lower))
    ranks = np.linspace(0, count - 1, min(count, _MOST_INTERVALS)).round().astype(int)
    shown = np.lexsort([distance, misses])[ranks]
    left, right = axes.get_xlim()  # an infinite end cannot be drawn
    starts = lower[shown].clip(left, right)
    ends = upper[shown].clip(left, right)
    percentiles = 100 * (ranks + 0.5) / count
    colours = np.where(misses[shown], _MISSES, _HOLDS)
    thickness = np.clip(110 / len(shown), 0.3, 1.5)
    axes.hlines(percentiles, starts, ends, colors=colours.tolist(), linewidth=thickness)
    # A line of no length would not show, and a dropped variable has the interval [0, 0].
    is_point = starts == ends
    if is_point.any():
        axes.scatter(starts[is_point], percentiles[is_point], s=3, c=colours[is_point], linewidths=0)


def _draw_coverage(source: FigureData, panel: Panel) -> None:
    """The true value, and the Monte Carlo interval of the coverage in percent, whatever its `times`."""
    scenario = source.scenario(panel.cell)
    assert scenario is not None
    coverage = source.measurement(panel.cell, panel.measure)
    panel.axes.axvline(0, **GUIDE | {"zorder": 3})
    for end in (coverage.low, coverage.high):
        panel.axes.axhline(100 * end / panel.measure.at(scenario.number).times, **_BAND)


def _label_axes(source: FigureData, panel: Panel) -> None:
    label = f"Interval less the true value of {source.estimand(panel.measure)}"
    if len({measure.family for measure in source.layout.measures}) > 1:
        label += f" ({source.words.family(panel.measure).text})"
    panel.axes.set_xlabel(source.spec.x_label or canvas.wrapped(label, panel.inches))
    if panel.is_leftmost:
        panel.axes.set_ylabel(source.spec.y_label or "Percentile")
    panel.axes.tick_params(labelleft=panel.is_leftmost)
