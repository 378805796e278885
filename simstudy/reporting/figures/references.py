"""The lines against which a figure's values are read."""

from collections.abc import Sequence

import numpy as np

from simstudy.records import Floats
from simstudy.reporting.figures.canvas import Panel
from simstudy.reporting.figures.data import FigureData
from simstudy.reporting.figures.style import GUIDE, REFERENCE
from simstudy.study.model import METHOD


def draw_references(
    source: FigureData, panel: Panel, places: Sequence[float] = (), defaults: Sequence[float] = ()
) -> Floats:
    """Draw the figure's `reference` or else the default one, and return the heights drawn.

    Args:
        source: What the figure draws.
        panel: Where to draw.
        places: Where the panel's points lie along the horizontal axis.
        defaults: For each point, the value that it should be near, or NaN. If these differ, each gets a
            short mark in place of a line.
    """
    if source.layout.baseline is not None:
        panel.axes.axhline(1, **GUIDE)
    if source.spec.reference is not None:
        heights = np.array(source.spec.reference, float)
    else:
        heights = np.unique([value for value in defaults if not np.isnan(value)])
        if len(heights) > 1:
            panel.axes.plot(places, defaults, "_", color=REFERENCE["color"], markersize=12)
            return heights
    for height in heights:
        panel.axes.axhline(height, **REFERENCE)
    return heights


def describe_references(source: FigureData) -> str:
    """A sentence for the caption of a figure whose default references are the nominal values."""
    if source.spec.reference is not None:
        return describe_stated_references(source)
    layout = source.layout
    cells = [each.levels | {METHOD: method} for each in layout.scenarios for method in layout.levels[METHOD]]
    nominal = (source.nominal(cell, measure) for measure in layout.measures for cell in cells)
    if all(map(np.isnan, nominal)):
        return ""
    return "Grey dashes mark the nominal level."


def describe_stated_references(source: FigureData) -> str:
    """A sentence for the caption that gives the figure's `reference`, if it has one."""
    if not source.spec.reference:
        return ""
    return f"Grey dashes mark {' and '.join(f'{value:g}' for value in source.spec.reference)}."
