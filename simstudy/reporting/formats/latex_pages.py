"""Dividing a long LaTeX table among floats, since what overruns a float is lost below the foot of the page.

Lengths are in points, for a document whose text is set in 10 points.
"""

from dataclasses import dataclass, replace
from itertools import chain

from simstudy.reporting.formats.latex_tabular import BLOCK_GAP, label_rows, tabular
from simstudy.reporting.formats.layout import PageLayout, TablePanel
from simstudy.reporting.formats.panels import even_parts
from simstudy.reporting.formats.table import UNBROKEN_ROWS, Row, Table, block_labels
from simstudy.reporting.formats.widths import wrap_latex
from simstudy.reporting.formats.words import Words

_LINE = 12
_NOTE_SCALE = 0.85  # \footnotesize
_RULE = 6  # With the space around it.
_AROUND_CAPTION = 20


@dataclass(frozen=True)
class Float:
    """What one float holds under its caption, and how high it is in all."""

    panels: list[TablePanel]
    notes: list[Words]
    height: float


def divide_among_floats(table: Table, layout: PageLayout, page_height: float) -> list[Float]:
    """Fill the fewest floats, evenly. A panel that is longer than a page is cut between blocks of rows.

    Args:
        table: The table.
        layout: Its font and panels.
        page_height: The height of the page's text.
    """
    caption_height = _prose_height(table.caption, layout.room, scale=1) + _AROUND_CAPTION
    note_heights = [_prose_height(note, layout.room, _NOTE_SCALE) for note in table.notes]
    room = page_height - caption_height
    # Short notes stay with the last rows. Long ones may go on in floats of their own.
    room_for_panel = room
    if sum(note_heights) < room / 3:
        room_for_panel -= sum(note_heights)
    pieces = [piece for panel in layout.panels for piece in _pieces(panel, layout, room_for_panel)]
    pieces += [Float([], [note], height) for note, height in zip(table.notes, note_heights, strict=True)]
    floats = []
    for part in even_parts([piece.height for piece in pieces], room):
        own = pieces[part.start : part.stop]
        panels = [panel for piece in own for panel in piece.panels]
        notes = [note for piece in own for note in piece.notes]
        floats.append(Float(panels, notes, caption_height + sum(piece.height for piece in own)))
    return floats


def _prose_height(words: Words, width: float, scale: float) -> float:
    return len(wrap_latex(words, width / scale)) * _LINE * scale


def _pieces(panel: TablePanel, layout: PageLayout, room: float) -> list[Float]:
    """The panel's rows in pieces that each fit the room, under their own copy of the header."""
    line = _LINE * layout.style.scale
    header_height = _header_height(panel, line)
    room_for_rows = room - header_height
    runs = []  # Of rows that stay together.
    for block in panel.table.blocks():
        if len(block) <= UNBROKEN_ROWS and _rows_height(panel, block, line) <= room_for_rows:
            runs.append(block)
        else:
            runs += [[row] for row in block]
    heights = [_rows_height(panel, run, line) for run in runs]
    pieces = []
    parts = even_parts(heights, room_for_rows)
    for part in parts:
        rows = tuple(chain.from_iterable(runs[part.start : part.stop]))
        height = header_height + sum(heights[part.start : part.stop])
        if len(parts) > 1:
            height = max(height, room)  # So two pieces of one panel never share a float.
        pieces.append(Float([TablePanel(replace(panel.table, rows=rows), panel.widths)], [], height))
    return pieces


def _header_height(panel: TablePanel, line: float) -> float:
    """With the bottom rule, and the space between panels."""
    header = tabular(TablePanel(replace(panel.table, rows=()), panel.widths)).header
    row_count = sum(text.endswith(r"\\") for text in header)
    rule_count = len(header) - row_count + 2
    return row_count * line + rule_count * _RULE


def _rows_height(panel: TablePanel, rows: list[Row], line: float) -> float:
    line_count = sum(len(label_rows(labels, panel.widths.stub)) for labels, _ in block_labels(rows))
    gap = BLOCK_GAP if len(rows) > 1 else 0
    return line_count * line + gap
