"""A table in Word. python-docx makes the document and its styles, but is too slow to make the cells."""

import io
from collections.abc import Iterator, Sequence
from html import escape
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from simstudy.reporting.formats.layout import PageLayout, TablePanel, TableStyle, fit
from simstudy.reporting.formats.table import NO_VALUE, UNBROKEN_ROWS, Cell, Span, Table, block_labels
from simstudy.reporting.formats.widths import text_width

_TEXT_WIDTH = 450  # In points. It fits A4 and letter paper, with margins of an inch.
_TWIPS = 20  # In a point. They are Word's unit of length.
_MARK_WIDTH = 3  # In points.

_KEEP_WITH_NEXT = "<w:keepNext/>"
_AT_BOTTOM = '<w:vAlign w:val="bottom"/>'
_BOLD = "<w:rPr><w:b/></w:rPr>"
_SUPERSCRIPT = '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'


def docx_layout(table: Table) -> PageLayout:
    """The font and panels with which the table fits Word's page."""
    return fit(table, _TEXT_WIDTH)


def render_docx(table: Table) -> bytes:
    """A whole document, with the caption, the table and its notes."""
    layout = docx_layout(table)
    parts = [_caption(table)]
    for panel in layout.panels:
        parts += [_table(panel, layout.style), _paragraph("TableNote", "")]
    parts += [_paragraph("TableNote", _run(note)) for note in table.notes_for_bold_type()]
    body = "".join(parts).encode()
    file = io.BytesIO()
    with ZipFile(_empty_document(layout)) as empty, ZipFile(file, "w") as filled:
        for name in empty.namelist():
            content = empty.read(name)
            if name == "word/document.xml":
                content = content.replace(b"<w:body>", b"<w:body>" + body)
            undated = ZipInfo(name)  # So every run writes the same bytes.
            filled.writestr(undated, content, ZIP_DEFLATED)
    return file.getvalue()


def _empty_document(layout: PageLayout) -> io.BytesIO:
    # python-docx is slow to import, and most commands write no Word file.
    import docx
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Inches, Pt, RGBColor

    document = docx.Document()
    document.core_properties.author = ""
    document.core_properties.comments = " ".join(["Written by simstudy.", *layout.remarks()])
    document.sections[0].left_margin = Inches(1)
    document.sections[0].right_margin = Inches(1)
    document.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
    document.styles.add_style("Table Note", WD_STYLE_TYPE.PARAGRAPH)
    for name, points in {"Caption": 10, "Table Text": layout.style.points, "Table Note": 8}.items():
        style = document.styles[name]
        style.font.name = "Times New Roman"
        style.font.size = Pt(points)
        style.font.bold = False
        style.font.color.rgb = RGBColor(0, 0, 0)
        style.paragraph_format.space_before = Pt(1)
        style.paragraph_format.space_after = Pt(1)
        style.paragraph_format.line_spacing = 1
    file = io.BytesIO()
    document.save(file)
    return file


def _caption(table: Table) -> str:
    number = f'<w:fldSimple w:instr=" SEQ Table \\* ARABIC ">{_run("1")}</w:fldSimple>'
    runs = _run("Table ") + number + _run(f": {table.caption.text}")
    return _paragraph("Caption", runs, _KEEP_WITH_NEXT + '<w:spacing w:after="120"/>')


def _table(panel: TablePanel, style: TableStyle) -> str:
    widths = [width * style.scale + style.gap for width in panel.widths.stub + panel.widths.columns]
    squeeze = min(1, _TEXT_WIDTH / sum(widths))  # Word breaks words that are too long, and loses nothing.
    grid = "".join(f'<w:gridCol w:w="{int(width * squeeze * _TWIPS)}"/>' for width in widths)
    margin = (style.gap // 2 - 1) * _TWIPS  # A point is spare, so that rounding breaks no number.
    margins = "".join(f'<w:{side} w:w="{margin}" w:type="dxa"/>' for side in ("left", "right"))
    properties = (
        '<w:tblW w:w="0" w:type="auto"/><w:jc w:val="center"/>'
        f"<w:tblBorders>{_rule('top', eighths=8)}{_rule('bottom', eighths=8)}</w:tblBorders>"
        f"<w:tblCellMar>{margins}</w:tblCellMar>"
    )
    header = "".join(_row(cells, "<w:tblHeader/>") for cells in _header(panel.table))
    body = "".join(_row(cells) for cells in _body(panel.table, style))
    return f"<w:tbl><w:tblPr>{properties}</w:tblPr><w:tblGrid>{grid}</w:tblGrid>{header}{body}</w:tbl>"


def _header(table: Table) -> Iterator[list[str]]:
    corner = [_cell("", _KEEP_WITH_NEXT)] * len(table.stub)
    for spans in table.spans():
        yield corner + [_spanning_cell(span) for span in spans]
    stub = [_heading_cell(column.heading.text, "left") for column in table.stub]
    yield stub + [_heading_cell(column.heading.text, "right") for column in table.columns]


def _spanning_cell(span: Span) -> str:
    paragraph_format = _KEEP_WITH_NEXT
    if span.heading.text:
        # The rule belongs to the paragraph, so that it stops short of the next span's.
        paragraph_format += f"<w:pBdr>{_rule('bottom', eighths=4)}</w:pBdr>"
    paragraph_format += '<w:jc w:val="center"/>'
    cell_format = f'<w:gridSpan w:val="{len(span.columns)}"/>{_AT_BOTTOM}'
    return _cell(_run(span.heading.text), paragraph_format, cell_format)


def _heading_cell(text: str, side: str) -> str:
    cell_format = f"<w:tcBorders>{_rule('bottom', eighths=4)}</w:tcBorders>{_AT_BOTTOM}"
    return _cell(_run(text), f'{_KEEP_WITH_NEXT}<w:jc w:val="{side}"/>', cell_format)


def _body(table: Table, style: TableStyle) -> Iterator[list[str]]:
    for block in table.blocks():
        for labels, row in block_labels(block):
            paragraph_format = ""
            if row is not block[-1] and len(block) <= UNBROKEN_ROWS:
                paragraph_format += _KEEP_WITH_NEXT
            if row is block[0]:
                paragraph_format += '<w:spacing w:before="80"/>'
            stub = [_cell(_run(label.text), paragraph_format) for label in labels]
            yield stub + [_number_cell(cell, paragraph_format, style) for cell in row.cells]


def _number_cell(cell: Cell, paragraph_format: str, style: TableStyle) -> str:
    runs = _run(cell.number or NO_VALUE, _BOLD if cell.bold else "")
    runs += _run(cell.bracket_text) + _run(cell.mark, _SUPERSCRIPT)
    # An indent as wide as the missing digits keeps the decimal points in line. A mark hangs in the gap.
    indent = text_width(cell.padding)
    if cell.fewer:
        indent -= _MARK_WIDTH
    if indent:
        paragraph_format += f'<w:ind w:right="{round(indent * style.points / 10 * _TWIPS)}"/>'
    return _cell(runs, paragraph_format + '<w:jc w:val="right"/>')


def _row(cells: Sequence[str], row_format: str = "") -> str:
    return f"<w:tr><w:trPr><w:cantSplit/>{row_format}</w:trPr>{''.join(cells)}</w:tr>"


def _cell(runs: str, paragraph_format: str, cell_format: str = "") -> str:
    if cell_format:
        cell_format = f"<w:tcPr>{cell_format}</w:tcPr>"
    return f"<w:tc>{cell_format}{_paragraph('TableText', runs, paragraph_format)}</w:tc>"


def _paragraph(style_name: str, runs: str, paragraph_format: str = "") -> str:
    return f'<w:p><w:pPr><w:pStyle w:val="{style_name}"/>{paragraph_format}</w:pPr>{runs}</w:p>'


def _run(text: str, run_format: str = "") -> str:
    if not text:
        return ""
    return f'<w:r>{run_format}<w:t xml:space="preserve">{escape(text, quote=False)}</w:t></w:r>'


def _rule(side: str, eighths: int) -> str:
    """A border, so many eighths of a point thick."""
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="0" w:color="auto"/>'
