"""The spread of a measure's values over the replications, as boxes."""

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from simstudy.records import Floats
from simstudy.reporting.figures import canvas, scales
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.data import FigureData
from simstudy.reporting.figures.references import describe_stated_references, draw_references

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_BOXES_PER_ROW = 64


def draw(source: FigureData) -> Figure:
    """A box for each series at each level along the axis."""
    boxes = len(source.steps()) * len(source.series)
    figure, panels = canvas.new_panels(source, most_columns=min(4, max(1, _BOXES_PER_ROW // boxes)))
    for group in canvas.by_measure(panels):
        values = np.concatenate([_draw_panel(source, panel) for panel in group])
        scales.share_y(source, group, values, source.spec.y_label or source.words.each_fit(group[0].measure))
    canvas.add_series_legend(figure, source, with_lines=False)
    return figure


def subject(source: FigureData) -> str:
    """The caption's first words."""
    return " and ".join(map(source.words.each_fit, source.layout.measures)) + " over the replications"


def explanation(source: FigureData) -> list[str]:
    """The caption's sentences on how to read the figure."""
    sentences = [
        "Markers are medians, boxes span the quartiles, and whiskers the 5th to the 95th percentile."
    ]
    layout = source.layout
    if any(measure.at(each.number).quantity.pool for measure in layout.measures for each in layout.scenarios):
        sentences.append("Errors of prediction have one value for each whole pass through the folds.")
    words = source.words
    for measure in layout.measures:
        if measure.parameters:
            sentences.append(f"{words.family(measure).text}: {words.each_fit_definition(measure)}.")
    return [*dict.fromkeys(sentences), describe_stated_references(source)]


def _draw_panel(source: FigureData, panel: Panel) -> Floats:
    """Returns the values drawn."""
    axes = panel.axes
    values = []
    half_width = min(0.32 / len(source.series), 0.12)
    for number, series in enumerate(source.series):
        cells = [panel.cell | series.cell | step for step in source.steps()]
        quantiles = np.array([_quantiles(source.values(cell, panel.measure)) for cell in cells]).T
        low, first_quartile, median, third_quartile, high = quantiles
        x = scales.side_by_side(source, number, len(cells))
        colour = series.style.colour
        axes.vlines(x, low, first_quartile, color=colour, linewidth=0.8)
        axes.vlines(x, third_quartile, high, color=colour, linewidth=0.8)
        for centre, bottom, top in zip(x, first_quartile, third_quartile, strict=True):
            across = [centre - half_width, centre + half_width]
            axes.fill_between(across, bottom, top, facecolor=to_rgba(colour, 0.2), edgecolor=colour, lw=0.7)
        axes.plot(x, median, linestyle="", **series.style.point)
        values.append(quantiles.ravel())
    values.append(draw_references(source, panel))
    scales.name_steps(panel, source.step_labels())
    axes.set_xlabel(source.x_label())
    return np.concatenate(values)


def _quantiles(values: Floats) -> Floats:
    if not values.size:
        return np.full(len(_QUANTILES), np.nan)
    with np.errstate(invalid="ignore"):
        quantiles = np.quantile(values, _QUANTILES)
    return np.where(np.isfinite(quantiles), quantiles, np.nan)
