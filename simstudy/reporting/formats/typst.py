"""A table as a Typst figure, such as a person would type."""

import math
from collections.abc import Iterable, Iterator

from simstudy.reporting.formats.layout import NORMAL, PageLayout, TablePanel, TableStyle, fit
from simstudy.reporting.formats.source import in_columns, indented
from simstudy.reporting.formats.table import NO_VALUE, Cell, Span, Table, block_labels
from simstudy.reporting.formats.widths import wrap_text
from simstudy.reporting.formats.words import Words

_TEXT_WIDTH = 410  # That of Typst's default page, scaled to type of 10 points.
_SHORT_TABLE = 20  # A table of up to so many rows and notes stays on one page.


def typst_layout(table: Table) -> PageLayout:
    """The font and panels with which the table fits Typst's default page."""
    return fit(table, _TEXT_WIDTH)


def render_typst(table: Table) -> str:
    """The figure, under comments that say how it was fitted to the page."""
    layout = typst_layout(table)
    lines = ["// Written by simstudy. Use it with #include."]
    lines += [f"// {remark}" for remark in layout.remarks()]
    may_break = len(table.rows) * len(layout.panels) + len(table.notes) > _SHORT_TABLE
    if may_break:
        lines.append("#show figure: set block(breakable: true)")
        lines.append("#show figure.caption: set block(sticky: true)")
    contents = ["set par(justify: false, first-line-indent: 0pt)"]
    if layout.style.points < NORMAL.points:
        contents.append(f"set text({layout.style.points / 10}em)")
    for panel in layout.panels:
        contents += ["table(", *indented(_arguments(panel, layout.style, may_break)), ")"]
    if table.notes:
        contents += ["set align(left)", f"set text({8 / layout.style.points:.2g}em)"]
        contents += [f"block(above: 0.7em, {_string(note)})" for note in table.notes_for_bold_type()]
    caption = f"caption: figure.caption(position: top, {_string(table.caption.text)}),"
    arguments = ["kind: table,", caption, "{", *indented(contents), "},"]
    lines += ["#figure(", *indented(arguments), f") <{table.label}>", ""]
    return "\n".join(lines)


def _arguments(panel: TablePanel, style: TableStyle, may_break: bool) -> Iterator[str]:
    table = panel.table
    sides = ["left"] * len(table.stub) + ["right"] * len(table.columns)
    yield f"columns: {_columns(panel)},"
    yield f"align: {_array(sides)},"
    yield f"stroke: none, inset: (x: 0pt, y: 0.35em), column-gutter: {style.gap}pt,"
    blocks = table.blocks()
    rows = [[_string(column.heading.text) for column in table.stub + table.columns]]
    for block in blocks:
        for labels, row in block_labels(block):
            shown = row.labels if may_break else labels  # A page may then begin with any row.
            rows.append([*(_string(label.text) for label in shown), *map(_cell, row.cells)])
    lines = _aligned(rows, len(table.stub))
    spanning_rows = [_spanning_row(spans, len(table.stub)) for spans in table.spans()]
    yield "table.header("
    yield from indented([_rule(0.8), *spanning_rows, next(lines), _rule(0.5)])
    yield "),"
    has_gaps = any(len(block) > 1 for block in blocks)
    for block in blocks:
        if has_gaps and block is not blocks[0]:
            yield f"table.cell(colspan: {len(sides)}, inset: 0.15em)[],"
        for _ in block:
            yield next(lines)
    yield _rule(0.8)


def _columns(panel: TablePanel) -> str:
    """Typst finds the widths itself, unless some text is to be wrapped."""
    widths = panel.widths.stub + panel.widths.columns
    if any(_is_wrapped(words, width) for words, width in _texts_with_widths(panel)):
        return _array(f"{math.ceil(width) / 10}em" for width in widths)
    return str(len(widths))


def _texts_with_widths(panel: TablePanel) -> Iterator[tuple[Words, float]]:
    """Each heading and label, with the room that it has."""
    table, widths = panel
    headings = [column.heading for column in table.stub + table.columns]
    yield from zip(headings, widths.stub + widths.columns, strict=True)
    for spans in table.spans():
        for span in spans:
            yield span.heading, widths.across(span.columns)
    # Labels repeat from row to row, and each is measured once.
    yield from {pair for row in table.rows for pair in zip(row.labels, widths.stub, strict=True)}


def _is_wrapped(words: Words, width: float) -> bool:
    return len(wrap_text(words, math.ceil(width))) > 1


def _spanning_row(spans: list[Span], stub_count: int) -> str:
    cells = ['""'] * stub_count
    for span in spans:
        count = len(span.columns)
        if span.heading.text:
            options = f"colspan: {count}, align: center + bottom, stroke: (bottom: 0.3pt)"
            cells.append(f"table.cell({options}, {_string(span.heading.text)})")
        else:
            cells += ['""'] * count
    return ", ".join(cells) + ","


def _cell(cell: Cell) -> str:
    text = cell.number or NO_VALUE
    if cell.bold:
        text = f"*{text}*"
    text = (text + cell.bracket_text).replace("-", "\N{MINUS SIGN}")
    if cell.fewer:
        text += f"#super[{cell.mark}]#h(-0.3em)"  # It hangs, so that the digits stay in line.
    if cell.padding:
        text += f"#hide[{cell.padding}]"
    return f"[{text}]"


def _aligned(rows: list[list[str]], stub_count: int) -> Iterator[str]:
    with_commas = [[f"{entry}," for entry in row] for row in rows]
    return map(" ".join, in_columns(with_commas, stub_count))


def _rule(points: float) -> str:
    return f"table.hline(stroke: {points}pt),"


def _string(text: str) -> str:
    """Typst reads no markup in a string, so users' text stays text."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _array(items: Iterable[str]) -> str:
    return f"({', '.join(items)})"
