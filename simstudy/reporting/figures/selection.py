"""The shares of a study's outcomes, which add up to 1, as stacked bars."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from simstudy.records.measure import Measure
from simstudy.reporting.figures import canvas
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.data import Cell, FigureData
from simstudy.study.measures import find_builtin
from simstudy.study.quantities import offer_for

# They differ in lightness and in hatching as well as in hue.
_FILLS: list[dict[str, Any]] = [
    {"facecolor": "#CFE6F5"},
    {"facecolor": "#E69F00", "hatch": "//////"},
    {"facecolor": "#0072B2", "hatch": "....."},
    {"facecolor": "#222222"},
]
_EDGE: dict[str, Any] = {"edgecolor": "0.2", "linewidth": 0.4, "clip_on": False}
_INCHES_PER_ROW = 0.15
_TALLEST = 20


class _Outcome(NamedTuple):
    label: str
    measure: Measure
    look: dict[str, Any]


class _Row(NamedTuple):
    """A bar or, with no `cell`, a heading."""

    label: str
    cell: Cell | None


def draw(source: FigureData) -> Figure:
    """A stacked bar for each series at each level."""
    rows = _rows(source)
    outcomes = _outcomes(source)
    figure, panels = canvas.new_panels(source, height=min(_INCHES_PER_ROW * len(rows) + 0.75, _TALLEST))
    for panel in panels:
        _draw_bars(source, panel, rows, outcomes)
        _label_axes(source, panel, rows)
    handles = [Patch(**outcome.look) for outcome in outcomes]
    canvas.add_legend(figure, handles, [outcome.label for outcome in outcomes])
    return figure


def subject(source: FigureData) -> str:
    """The caption's first words."""
    return offer_for(source.study).figure_subjects["selection"]


def explanation(source: FigureData) -> list[str]:
    """The caption's sentences on how to read the figure."""
    return [f"{outcome.label}: {source.words.definition(outcome.measure)}." for outcome in _outcomes(source)]


def _outcomes(source: FigureData) -> list[_Outcome]:
    outcomes = []
    for (name, label), fill in zip(offer_for(source.study).outcomes.items(), _FILLS, strict=False):
        # The study may have a measure of its own under this name, such as the same rate in percent.
        measure = replace(find_builtin(source.study, name), name=f"the outcome {name}")
        outcomes.append(_Outcome(label, measure, fill | _EDGE))
    return outcomes


def _rows(source: FigureData) -> list[_Row]:
    rows = []
    for step in source.steps():
        if step:
            rows.append(_Row(source.level_words(step), None))
        rows += [_Row(series.label, step | series.cell) for series in source.series]
    return rows


def _draw_bars(source: FigureData, panel: Panel, rows: list[_Row], outcomes: list[_Outcome]) -> None:
    places = np.array([place for place, row in enumerate(rows) if row.cell])
    cells = [panel.cell | row.cell for row in rows if row.cell]
    left = np.zeros(len(cells))
    for outcome in outcomes:
        shares = np.nan_to_num(source.curve(cells, outcome.measure).value)
        occurs = shares > 0
        panel.axes.barh(places[occurs], shares[occurs], height=0.8, left=left[occurs], **outcome.look)
        left += shares


def _label_axes(source: FigureData, panel: Panel, rows: list[_Row]) -> None:
    axes = panel.axes
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6), xlabel=source.spec.x_label or "Share of fits")
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "", "0.5", "", "1"])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    if not panel.is_leftmost:
        axes.set_yticks([])
        return
    axes.set_ylabel(source.spec.y_label or "")
    axes.set_yticks(range(len(rows)), [canvas.shortened(row.label, 2.5) for row in rows])
    for tick, row in zip(axes.get_yticklabels(), rows, strict=True):
        if row.cell is None:
            tick.set_fontweight("bold")
