"""Each replication's estimate against its standard error, which shows the wild ones."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from simstudy.records import Floats
from simstudy.reporting.figures import canvas, scales
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.data import FigureData
from simstudy.reporting.figures.references import describe_stated_references, draw_references
from simstudy.study.model import METHOD

_MOST_VECTOR_POINTS = 2000  # beyond this, a PDF is slow to open


class _Points(NamedTuple):
    stderr: Floats
    estimate: Floats


def draw(source: FigureData) -> Figure:
    """A panel for each method and scenario, with a point for each replication."""
    figure, panels = canvas.new_panels(source)
    for group in canvas.by_measure(panels):
        points = [_points(source, panel) for panel in group]
        heights = [_draw_panel(source, panel, own) for panel, own in zip(group, points, strict=True)]
        label = source.spec.y_label or f"Estimate of {source.estimand(group[0].measure)}"
        scales.share_y(source, group, np.concatenate(heights), label)
        _share_x(source, group, np.concatenate([own.stderr for own in points]))
    return figure


def subject(source: FigureData) -> str:
    """The caption's first words."""
    estimands = " and ".join(map(source.estimand, source.layout.measures))
    return f"Estimates of {estimands} against their standard errors"


def explanation(source: FigureData) -> list[str]:
    """The caption's sentences on how to read the figure."""
    sentences = ["Each point is one replication that has a finite estimate and standard error."]
    if source.spec.reference is not None:
        return [*sentences, describe_stated_references(source)]
    truths = [
        source.true_value(cell, measure) for cell in source.panels for measure in source.layout.measures
    ]
    if not np.isnan(truths).all():
        sentences.append("Grey dashes mark the true value.")
    return sentences


def _points(source: FigureData, panel: Panel) -> _Points:
    stderr = source.of_estimand(panel.cell, "stderr", panel.measure)
    estimate = source.of_estimand(panel.cell, "estimate", panel.measure)
    has_both = np.isfinite(stderr) & np.isfinite(estimate)
    return _Points(stderr[has_both], estimate[has_both])


def _draw_panel(source: FigureData, panel: Panel, points: _Points) -> Floats:
    """Returns the heights drawn."""
    axes = panel.axes
    axes.plot(
        points.stderr,
        points.estimate,
        "o",
        color=source.style(METHOD, panel.cell[METHOD]).colour,
        markersize=2.8,
        markeredgewidth=0,
        alpha=0.5,
        rasterized=len(points.stderr) > _MOST_VECTOR_POINTS,
    )
    if not len(points.stderr):
        axes.text(0.5, 0.75, "No estimate with\na standard error", transform=axes.transAxes, ha="center")
    axes.set_xlabel(source.spec.x_label or "Standard error")
    references = draw_references(source, panel, [0], [source.true_value(panel.cell, panel.measure)])
    return np.concatenate([points.estimate, references])


def _share_x(source: FigureData, panels: list[Panel], stderr: Floats) -> None:
    first, *others = (panel.axes for panel in panels)
    for axes in others:
        axes.sharex(first)
    if scales.is_logarithmic(source, "x", scales.is_spread_out(stderr)):
        scales.make_logarithmic(first, "x", stderr)
    else:
        first.locator_params(axis="x", nbins=max(2, int(panels[0].inches * 2)))
    first.autoscale(axis="x")
