"""A table in HTML, for the report and for notebooks."""

from collections.abc import Iterator
from html import escape

from simstudy.reporting.formats.table import Cell, Span, Table, block_labels


def render_html(table: Table) -> str:
    """A `figure.table` with one `tbody` per block of rows, `td.number` cells and `p.note` footnotes."""
    lines = ['<figure class="table">', f"<figcaption>{escape(table.caption.text)}</figcaption>", "<table>"]
    lines += ["<thead>", *(f"<tr>{row}</tr>" for row in _header_rows(table)), "</thead>"]
    for block in table.blocks():
        lines.append("<tbody>")
        for labels, row in block_labels(block):
            stub = "".join(f'<th scope="row">{escape(label.text)}</th>' for label in labels)
            cells = "".join(map(_cell, row.cells))
            lines.append(f"<tr>{stub}{cells}</tr>")
        lines.append("</tbody>")
    lines.append("</table>")
    lines += [f'<p class="note">{escape(note)}</p>' for note in table.notes_for_bold_type()]
    lines.append("</figure>")
    return "\n".join(lines) + "\n"


def _header_rows(table: Table) -> Iterator[str]:
    corner = f'<td colspan="{len(table.stub)}"></td>' if table.stub else ""
    for spans in table.spans():
        yield corner + "".join(map(_span, spans))
    headings = [f'<th scope="col">{escape(column.heading.text)}</th>' for column in table.stub]
    for column in table.columns:
        headings.append(f'<th scope="col" class="number">{escape(column.heading.text)}</th>')
    yield "".join(headings)


def _span(span: Span) -> str:
    count = len(span.columns)
    if not span.heading.text:
        return f'<td colspan="{count}"></td>'
    return f'<th scope="colgroup" class="span" colspan="{count}">{escape(span.heading.text)}</th>'


def _cell(cell: Cell) -> str:
    number = cell.number or "&ndash;"
    if cell.bold:
        number = f"<strong>{number}</strong>"
    return f'<td class="number">{number}{cell.bracket_text}{cell.mark}</td>'
