"""A table in a format chosen by name."""

import math
from collections.abc import Callable
from functools import partial

from simstudy.errors import InputError
from simstudy.reporting.grid import Table
from simstudy.reporting.html import render_html
from simstudy.reporting.latex import render_latex
from simstudy.reporting.markdown import render_markdown
from simstudy.reporting.spreadsheet import render_csv
from simstudy.reporting.text import render_text
from simstudy.study.problems import unknown


def render(table: Table, format: str, width: float = math.inf) -> str:
    """`width` is the room for the text format, in characters."""
    renderers: dict[str, Callable[[Table], str]] = {
        "text": partial(render_text, width=width),
        "markdown": render_markdown,
        "latex": render_latex,
        "html": render_html,
        "csv": render_csv,
    }
    if format not in renderers:
        raise InputError(unknown("format", format, renderers))
    return renderers[format](table)
