"""A finished table, and the formats in which it can be written. Nothing here knows what a study is."""

import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from simstudy.errors import InputError, unknown
from simstudy.reporting.formats.docx import docx_layout, render_docx
from simstudy.reporting.formats.html import render_html
from simstudy.reporting.formats.latex import latex_remarks, render_latex
from simstudy.reporting.formats.latex_tabular import latex_bracket, latex_number
from simstudy.reporting.formats.markdown import render_markdown
from simstudy.reporting.formats.spreadsheet import csv_text, render_csv
from simstudy.reporting.formats.table import BOLD, FEWER, Cell, Column, Row, Table
from simstudy.reporting.formats.text import render_text
from simstudy.reporting.formats.typst import render_typst, typst_layout
from simstudy.reporting.formats.words import Words, joined, plain

__all__ = [
    "BOLD",
    "FEWER",
    "Cell",
    "Column",
    "Row",
    "Table",
    "Words",
    "csv_text",
    "format_of",
    "joined",
    "latex_bracket",
    "latex_number",
    "layout_remark",
    "plain",
    "render",
    "save",
]

SUFFIXES = {
    ".txt": "text",
    ".md": "markdown",
    ".tex": "latex",
    ".typ": "typst",
    ".html": "html",
    ".csv": "csv",
    ".docx": "docx",
}


def render(table: Table, format: str, width: float = math.inf) -> str:
    """The table as text, in any format but Word's.

    Args:
        table: The table.
        format: `text`, `markdown`, `latex`, `typst`, `html` or `csv`.
        width: The room for the format `text`, in characters.
    """
    renderers: dict[str, Callable[[Table], str]] = {
        "text": partial(render_text, width=width),
        "markdown": render_markdown,
        "latex": render_latex,
        "typst": render_typst,
        "html": render_html,
        "csv": render_csv,
    }
    if format == "docx":
        raise InputError("a Word table goes to a file: name one with --output, or with output= in Python.")
    if format not in renderers:
        raise InputError(unknown("format", format, SUFFIXES.values()))
    return renderers[format](table)


def layout_remark(table: Table, format: str) -> str:
    """What is done to fit the table to a page in this format, for the user. It is empty if nothing is.

    Args:
        table: The table.
        format: `docx` or one of `render`'s formats.
    """
    if format == "latex":
        return " ".join(latex_remarks(table))
    if format == "typst":
        return " ".join(typst_layout(table).remarks())
    if format == "docx":
        return " ".join(docx_layout(table).remarks())
    return ""


def format_of(path: str | os.PathLike[str] | None) -> str:
    """The format that a file's name implies. It is text if there is no file, or its name has no suffix."""
    suffix = Path(path or "").suffix.lower() or ".txt"
    if suffix not in SUFFIXES:
        raise InputError(
            f"no format of a table goes with {suffix}. End the file's name in one of {', '.join(SUFFIXES)}, "
            "or name the format."
        )
    return SUFFIXES[suffix]


def save(table: Table, format: str | None, path: str | os.PathLike[str]) -> str:
    """Write the table to a file, and return the file's name.

    Args:
        table: The table.
        format: `docx` or one of `render`'s formats. If it is None, the file's name decides.
        path: The file. One that exists is replaced.
    """
    format = format or format_of(path)
    content = render_docx(table) if format == "docx" else render(table, format).encode()
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
    return os.fspath(path)
