"""A table as a LaTeX fragment that needs booktabs, and longtable where it runs over pages."""

import re
from dataclasses import dataclass

from simstudy.reporting.grid import Cell, Row, Table, block_labels

LINE_POINTS = 345  # The narrowest usual text width: the article class at 10pt.
PAGE_LINES = 42
NOTE_LINE_CHARACTERS = 85
UNBROKEN_ROWS = 20


@dataclass(frozen=True)
class Size:
    """A font size, the width of a digit in it, and the space on each side of a column, in points."""

    command: str
    digit: float
    padding: int


SIZES = (Size("", 5.0, 6), Size(r"\small", 4.62, 4), Size(r"\footnotesize", 4.25, 3))


def render_latex(table: Table) -> str:
    """The largest font that fits the line is taken. Columns that still do not fit go into further panels."""
    size, panels = _fit(table)
    environment = table.environment
    if environment == "auto":
        environment = "longtable" if _lines(table, len(panels)) > PAGE_LINES else "table"
    font = rf"{size.command}\setlength{{\tabcolsep}}{{{size.padding}pt}}"
    caption = rf"\caption[{{{table.title.latex}}}]{{{table.caption.latex}}}\label{{tab:{table.name}}}"
    if environment == "longtable":
        lines = [
            r"\begingroup",
            font,
            r"\setlength{\LTcapwidth}{\linewidth}\setlength{\LTpost}{\medskipamount}",
        ]
        for position, panel in enumerate(panels):
            if position:
                lines.append(r"\addtocounter{table}{-1}")
            lines += _longtable(panel, caption if position == 0 else "")
        lines += [*_notes(table), r"\endgroup"]
    else:
        tabulars = "\n\\par\\bigskip\n".join("\n".join(_tabular(panel)) for panel in panels)
        lines = [r"\begingroup\centering", font, tabulars, r"\par\medskip", *_notes(table), r"\endgroup"]
        if environment == "table":
            lines = [r"\begin{table}[htbp]", caption, r"\medskip", *lines, r"\end{table}"]
    packages = "booktabs and longtable" if environment == "longtable" else "booktabs"
    return "\n".join([f"% Written by simstudy. Needs {packages}.", *lines]) + "\n"


def latex_number(number: str) -> str:
    """A formatted number with a true minus sign and powers of ten, for text or for mathematics."""
    number = re.sub(r"e\+?(-?)0*(\d+)", r"\\ensuremath{{}\\times10^{\1\2}}", number)
    return re.sub("^-", r"\\ensuremath{-}", number).replace("inf", r"\ensuremath{\infty}") or "--"


def latex_bracket(bracket: tuple[str, ...]) -> str:
    return ("", "({})", "[{}, {}]")[len(bracket)].format(*map(latex_number, bracket))


def _cell(cell: Cell) -> str:
    number = latex_number(cell.number)
    if cell.bold:
        number = rf"\textbf{{\boldmath {number}}}" if "math" in number else rf"\textbf{{{number}}}"
    mark = r"\rlap{$^\dagger$}" if cell.fewer else ""
    return f"{number} {latex_bracket(cell.bracket)}".strip() + mark


def _width(text: str) -> float:
    """Roughly, in digits."""
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in " .,:;'[]ijlI":
        return 0.6
    if character in "mwMW=%-" or ord(character) > 0xFF:
        return 1.7
    return 1.45 if character.isupper() else 1.0


def _fit(table: Table) -> tuple[Size, list[Table]]:
    stub = [
        max(_width(words.text) for words in (column.headings[-1], *(row.labels[i] for row in table.rows)))
        for i, column in enumerate(table.stub)
    ]
    widths = [
        max([_width(column.headings[-1].text), *(_cell_width(row.cells[i]) for row in table.rows)])
        for i, column in enumerate(table.columns)
    ]
    for spans in table.spans():
        shares = [_width(heading.text) / count for heading, count in spans for _ in range(count)]
        widths = list(map(max, widths, shares))
    for size in SIZES:
        room = LINE_POINTS - sum(width * size.digit + 2 * size.padding for width in stub)
        panels = table.panels([width * size.digit + 2 * size.padding for width in widths], room)
        if len(panels) == 1:
            break
    return size, panels


def _cell_width(cell: Cell) -> float:
    return _width(cell.number) * (1.15 if cell.bold else 1) + _width(cell.bracket_text)


def _lines(table: Table, panels: int) -> float:
    prose = sum(len(words.text) // NOTE_LINE_CHARACTERS + 1 for words in (table.caption, *table.notes))
    return prose + panels * (len(table.rows) + len(table.blocks()) / 2 + len(table.spans()) + 3)


def _alignment(table: Table) -> str:
    return "l" * len(table.stub) + "r" * len(table.columns)


def _tabular(table: Table) -> list[str]:
    begin = rf"\begin{{tabular}}{{{_alignment(table)}}}"
    return [begin, *_header(table), *_body(table, keep_together=False), r"\bottomrule", r"\end{tabular}"]


def _longtable(table: Table, caption: str) -> list[str]:
    continued = r"\caption[]{(continued)}"
    return [
        rf"\begin{{longtable}}{{{_alignment(table)}}}",
        *(rf"{caption or continued}\\", *_header(table), r"\endfirsthead"),
        *(rf"{continued}\\", *_header(table), r"\endhead"),
        *(r"\bottomrule", r"\endfoot"),
        *_body(table, keep_together=True),
        r"\end{longtable}",
    ]


def _header(table: Table) -> list[str]:
    lines = [r"\toprule"]
    for spans in table.spans():
        cells, rules, start = [""] * len(table.stub), "", len(table.stub) + 1
        for heading, count in spans:
            cells.append(rf"\multicolumn{{{count}}}{{c}}{{{heading.latex}}}")
            rules += rf"\cmidrule(lr){{{start}-{start + count - 1}}}" if heading.text else ""
            start += count
        if rules:
            lines += [_line(cells), rules]
    return [*lines, _line([column.headings[-1].latex for column in table.stub + table.columns]), r"\midrule"]


def _body(table: Table, *, keep_together: bool) -> list[str]:
    lines: list[str] = []
    for block in table.blocks():
        if lines:
            lines.append(r"\addlinespace")
        lines += _block(block, keep_together and len(block) <= UNBROKEN_ROWS)
    return lines


def _block(block: list[Row], unbroken: bool) -> list[str]:
    return [
        _line([*(label.latex for label in labels), *map(_cell, row.cells)])
        + ("*" if unbroken and row is not block[-1] else "")
        for labels, row in block_labels(block)
    ]


def _line(cells: list[str]) -> str:
    line = " & ".join(cells)
    # A label given as LaTeX may begin like an option of the command before it.
    return ("{}" if line.startswith(("[", "*", "(")) else "") + line + r" \\"


def _notes(table: Table) -> list[str]:
    return [r"\footnotesize\raggedright", *(note.latex + r"\par" for note in table.notes)]
