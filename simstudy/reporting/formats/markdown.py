"""A table in GitHub's Markdown."""

import re
from functools import lru_cache

from rich.cells import cell_len

from simstudy.reporting.formats.table import Cell, Column, Table, block_labels
from simstudy.reporting.formats.text import flush_left, flush_right

_MARKUP = re.compile(
    r"""
    [\\`*\[\]|~$]
    | (?<![^\W_])_ | _(?![^\W_])  # An underscore inside a word, as in lad_lasso, starts no emphasis.
    | &(?=\#?\w+;)                # An ampersand is markup only where it opens an entity.
    """,
    re.VERBOSE,
)
_HEADING_OR_LIST_MARK = re.compile(r"^(?:[#+=-]|\d+[.)](?= ))")


@lru_cache(maxsize=4096)
def escape_markdown(text: str) -> str:
    """Markdown that shows this text as it is."""
    return _MARKUP.sub(r"\\\g<0>", text).replace("<", "&lt;").replace(">", "&gt;")


def render_markdown(table: Table) -> str:
    """The caption, the table with its bars in line, and each note as a paragraph."""
    header = [_heading(column) for column in table.stub + table.columns]
    body = []
    for block in table.blocks():
        for labels, row in block_labels(block):
            body.append([*(escape_markdown(label.text) for label in labels), *map(_cell, row.cells)])
    widths = []
    for heading, *entries in zip(header, *body, strict=True):
        widths.append(max(cell_len(heading) + 2, *map(cell_len, set(entries))))
    stub_count = len(table.stub)

    def line(entries: list[str]) -> str:
        labels = map(flush_left, entries[:stub_count], widths)
        numbers = map(flush_right, entries[stub_count:], widths[stub_count:])
        return f"| {' | '.join([*labels, *numbers])} |"

    rules = [":-" + "-" * width for width in widths[:stub_count]]
    rules += ["-" * width + "-:" for width in widths[stub_count:]]
    grid = "\n".join([line(header), f"|{'|'.join(rules)}|", *map(line, body)])
    notes = map(_paragraph, table.notes_for_bold_type())
    return "\n\n".join([_paragraph(table.caption.text), grid, *notes]) + "\n"


def _paragraph(text: str) -> str:
    """Text that begins like a heading or a list stays a paragraph."""
    text = escape_markdown(text.strip())
    mark = _HEADING_OR_LIST_MARK.match(text)
    if not mark:
        return text
    punctuation = mark.end() - 1
    return text[:punctuation] + "\\" + text[punctuation:]


def _heading(column: Column) -> str:
    """Markdown has one header row, so spanning headings are repeated in each column."""
    return escape_markdown(": ".join(heading.text for heading in column.headings if heading.text))


def _cell(cell: Cell) -> str:
    number = cell.number or "-"
    if cell.bold:
        number = f"**{number}**"
    return number + cell.bracket_text + cell.mark
