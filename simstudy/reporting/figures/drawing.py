"""Draws a study's figures, captions them, and renders each as PDF and PNG."""

from dataclasses import dataclass
from io import BytesIO

import matplotlib.style
from matplotlib.figure import Figure

from simstudy.analysis.summary import Summary
from simstudy.reporting.captions import data_notes
from simstudy.reporting.figures import (
    distribution,
    frequencies,
    line,
    nested_loop,
    scatter,
    selection,
    zip_plot,
)
from simstudy.reporting.figures.canvas import wrapped
from simstudy.reporting.figures.captions import fixed_levels, shortfalls, undefined_values
from simstudy.reporting.figures.data import FigureData
from simstudy.reporting.figures.style import SETTINGS
from simstudy.reporting.words import with_full_stop
from simstudy.study.figures import study_figures

# Each module has three functions of a `FigureData`: `draw`, and for the caption `subject` and `explanation`.
_KINDS = {
    "line": line,
    "distribution": distribution,
    "selection": selection,
    "nested_loop": nested_loop,
    "frequencies": frequencies,
    "zip": zip_plot,
    "scatter": scatter,
}


@dataclass(frozen=True)
class DrawnFigure:
    """A finished figure, which is so many `inches` wide."""

    name: str
    caption: str
    inches: float
    png: bytes
    pdf: bytes


def draw_figures(summary: Summary) -> list[DrawnFigure]:
    """The figures that the study file names, or else the default ones."""
    layouts = study_figures(summary.study, summary.expand)
    # The user's own matplotlib settings neither change our figures nor are changed by them.
    with matplotlib.style.context(["default", SETTINGS]):
        return [_rendered(name, FigureData(summary, layout)) for name, layout in layouts.items()]


def _rendered(name: str, source: FigureData) -> DrawnFigure:
    figure = draw_figure(source)
    png = BytesIO()
    figure.savefig(png, format="png")
    figure.set_layout_engine(None)  # laying out is the slow part, and it is done
    pdf = BytesIO()
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return DrawnFigure(name, caption(source), figure.get_figwidth(), png.getvalue(), pdf.getvalue())


def draw_figure(source: FigureData) -> Figure:
    """Draw one figure. It says itself which fits it lacks, since it may travel without its caption."""
    figure = _KINDS[source.spec.kind].draw(source)
    warning = " ".join(shortfalls(source))
    if warning:
        figure.suptitle(
            wrapped(warning, figure.get_figwidth()), x=0.99, ha="right", fontsize=7, style="italic"
        )
    return figure


def caption(source: FigureData) -> str:
    """What the figure shows, how to read it, and what it leaves out."""
    kind = _KINDS[source.spec.kind]
    stated = source.spec.caption and source.spec.caption.text
    parts = [
        stated or kind.subject(source),
        fixed_levels(source),
        *kind.explanation(source),
        *shortfalls(source),
        *undefined_values(source),
        *data_notes(source.layout.scenarios),
    ]
    return " ".join(with_full_stop(part) for part in parts if part)
