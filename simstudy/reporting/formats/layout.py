"""Fitting a table to the width of a printed page, for LaTeX, Typst and Word alike.

Lengths are in points, for a document whose text is set in 10 points.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from simstudy.reporting.formats.panels import Widths, cut_into_panels, measure, widest_cells
from simstudy.reporting.formats.table import Table
from simstudy.reporting.formats.widths import Line, cell_width, wrap_text
from simstudy.reporting.formats.words import Words

Wrap = Callable[[Words, float], list[Line]]


class TableStyle(NamedTuple):
    """How tightly a table is set."""

    points: int  # The font's size.
    scale: float  # Its characters' width, as a share of the normal font's. Small type is wide for its size.
    gap: int  # The space between two columns.
    longest_line: int  # A wider label or heading is wrapped.


NORMAL = TableStyle(points=10, scale=1.0, gap=12, longest_line=150)
STYLES = (
    NORMAL,
    TableStyle(points=10, scale=1.0, gap=8, longest_line=150),
    TableStyle(points=9, scale=0.93, gap=8, longest_line=120),
    TableStyle(points=8, scale=0.85, gap=6, longest_line=100),
    TableStyle(points=8, scale=0.85, gap=6, longest_line=55),
)


class TablePanel(NamedTuple):
    """Some of a table's columns, with their widths at the normal size of type."""

    table: Table
    widths: Widths


@dataclass(frozen=True)
class PageLayout:
    """How a table is fitted to a page.

    Attributes:
        style: Its font and spacing.
        panels: Its panels, or the whole table as one.
        room: The width of the page's text.
    """

    style: TableStyle
    panels: list[TablePanel]
    room: float

    @property
    def width(self) -> float:
        """That of the widest panel, with half a gap on each side."""
        widest = max(panel.widths.total for panel in self.panels)
        return widest * self.style.scale + self.style.gap

    @property
    def overhang(self) -> float:
        return max(0, self.width - self.room)

    def remarks(self) -> list[str]:
        """Sentences that say what was done to fit the table, and whether that was enough."""
        steps = []
        if self.style.points < NORMAL.points:
            steps.append("set in a smaller font")
        if len(self.panels) > 1:
            steps.append(f"cut into {len(self.panels)} panels")
        remarks = []
        if steps:
            remarks.append(f"To fit the width of a page, the table is {' and '.join(steps)}.")
        if self.overhang:
            remarks.append("It is still too wide. Shorten its labels, or put fewer factors in its rows.")
        return remarks


def fit(table: Table, room: float, wrap: Wrap = wrap_text) -> PageLayout:
    """The layout that stays on the page with the fewest panels, in the loosest style that does so.

    Args:
        table: The table.
        room: The width of the page's text.
        wrap: Breaks labels and headings into lines, and measures them.
    """
    cell_widths = widest_cells(table, cell_width)
    layouts = []
    for style in STYLES:
        layout = _in_style(table, cell_widths, style, room, wrap)
        if len(layout.panels) == 1 and not layout.overhang:
            return layout
        layouts.append(layout)
    return min(layouts, key=lambda layout: (layout.overhang, len(layout.panels)))


def _in_style(
    table: Table, cell_widths: list[float], style: TableStyle, room: float, wrap: Wrap
) -> PageLayout:
    def words_width(words: Words) -> float:
        return max(line.width for line in wrap(words, style.longest_line))

    # Text is always measured at the normal size. For a smaller font, the page and the gaps grow instead.
    gap = style.gap / style.scale
    widths = measure(table, words_width, cell_widths, gap)
    cuts = cut_into_panels(table, widths, room / style.scale - gap)
    if len(cuts) == 1:
        return PageLayout(style, [TablePanel(table, widths)], room)
    # Each panel is measured again, since it repeats in full any spanning heading that was cut.
    panels = []
    for columns in cuts:
        part = table.with_columns(columns)
        own_cell_widths = cell_widths[columns.start : columns.stop]
        panels.append(TablePanel(part, measure(part, words_width, own_cell_widths, gap)))
    return PageLayout(style, panels, room)
