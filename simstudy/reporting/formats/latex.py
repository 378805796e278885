"""A table as a LaTeX fragment, such as a person would type: booktabs in one of the usual environments."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simstudy.reporting.formats.latex_pages import Float, divide_among_floats
from simstudy.reporting.formats.latex_tabular import tabular
from simstudy.reporting.formats.layout import NORMAL, PageLayout, TablePanel, TableStyle, fit
from simstudy.reporting.formats.source import indented
from simstudy.reporting.formats.table import Table
from simstudy.reporting.formats.widths import wrap_latex
from simstudy.reporting.formats.words import Words


class _Environment(NamedTuple):
    """A LaTeX environment, with the room that the article class gives it, scaled to type of 10 points."""

    name: str
    width: float
    height: float
    packages: str = "booktabs"
    placement: str = ""


_TABLE = _Environment("table", width=330, height=450, placement="[htbp]")
_ENVIRONMENTS = {
    "auto": _TABLE,  # It alone compiles in every class, with no package but booktabs.
    "table": _TABLE,
    "table*": _Environment("table*", width=465, height=450, placement="[tp]"),
    "sidewaystable": _Environment("sidewaystable", width=465, height=315, packages="booktabs and rotating"),
    "longtable": _Environment("longtable", width=330, height=450, packages="booktabs and longtable"),
    "tabular": _Environment("tabular", width=330, height=450),
}
_COLUMN_WIDTH = 230  # On a page of two columns.
_FONTS = {10: "", 9: r"\small", 8: r"\footnotesize"}
_CONTINUED = r"\tablename~\thetable{} (continued)"
_WAITING_FLOATS = 12  # LaTeX stops with an error if too many floats wait for a page.


def render_latex(table: Table) -> str:
    """The fragment, under comments that name its packages and say how it was fitted to the page."""
    environment = _ENVIRONMENTS[table.environment]
    layout = fit(table, environment.width, wrap_latex)
    floats = divide_among_floats(table, layout, environment.height)
    comments = [f"Written by simstudy. Needs {environment.packages}."]
    if environment is _TABLE and layout.width > _COLUMN_WIDTH:
        comments[0] += " On a page of two columns, use the environment table*."
    comments += _remarks(environment, layout, floats)
    if environment.name == "tabular":
        comments.append("Caption: " + " ".join(table.caption.latex.split()))
        lines = _bare(table, layout)
    elif environment.name == "longtable":
        lines = _longtables(table, layout)
    else:
        lines = _floats(table, layout.style, environment, floats)
    return "\n".join([*(f"% {comment}" for comment in comments), *lines, ""])


def latex_remarks(table: Table) -> list[str]:
    """Sentences that say what is done to fit the table to a page. The fragment has them as comments."""
    environment = _ENVIRONMENTS[table.environment]
    layout = fit(table, environment.width, wrap_latex)
    return _remarks(environment, layout, divide_among_floats(table, layout, environment.height))


def _remarks(environment: _Environment, layout: PageLayout, floats: list[Float]) -> list[str]:
    remarks = layout.remarks()
    if len(floats) == 1 or environment.name == "longtable":
        return remarks
    if environment.name == "tabular":
        advice = "Use longtable or table."
        return [*remarks, f"The table is longer than a page, and a tabular cannot break. {advice}"]
    return [*remarks, f"The table is longer than a page, so it is written as {len(floats)} floats."]


def _floats(table: Table, style: TableStyle, environment: _Environment, floats: list[Float]) -> Iterator[str]:
    for number, contents in enumerate(floats):
        lines = [r"\centering"]
        if number == 0:
            lines += [rf"\caption{{{table.caption.latex}}}", rf"\label{{{table.label}}}"]
        else:
            lines.append(_CONTINUED + r"\par")
        lines.append(r"\smallskip")
        if contents.height > environment.height / 2:
            lines.append(r"\linespread{1}\selectfont % Double spacing would overrun the page.")
        lines += [*_font(style), *_tabulars(contents.panels), *_notes(contents.notes)]
        if number and number % _WAITING_FLOATS == 0:
            yield r"\clearpage"
        # The package endfloat finds a float's end only on a line of its own, with no indent.
        yield rf"\begin{{{environment.name}}}{environment.placement}"
        yield from indented(lines)
        yield rf"\end{{{environment.name}}}"


def _bare(table: Table, layout: PageLayout) -> Iterator[str]:
    """A tabular with no float. The user writes its caption, so our caption's conventions join any notes."""
    tabulars = _tabulars(layout.panels)
    if not table.notes and layout.style == NORMAL:
        yield from tabulars
        return
    notes = [table.conventions, *table.notes] if table.notes else []
    yield r"\begingroup"
    yield from indented([*_font(layout.style), *tabulars, *_notes(notes)])
    yield r"\endgroup"


def _longtables(table: Table, layout: PageLayout) -> Iterator[str]:
    lines = [r"\setlength{\LTcapwidth}{\linewidth}", *_font(layout.style)]
    first, *others = layout.panels
    lines += _longtable(first, rf"\caption{{{table.caption.latex}}}\label{{{table.label}}}")
    for panel in others:
        lines.append(r"\addtocounter{table}{-1}")  # Every longtable counts as a new table.
        lines += _longtable(panel, caption=None)
    yield r"\begingroup"
    yield from [*lines, *_notes(table.notes)]
    yield r"\endgroup"


def _longtable(panel: TablePanel, caption: str | None) -> list[str]:
    types, header, body = tabular(panel, repeat_labels=True)
    lines = []
    if caption:
        lines += [rf"{caption} \\", *header, r"\endfirsthead"]
    lines += [rf"\multicolumn{{{len(types)}}}{{c}}{{{_CONTINUED}}} \\", *header, r"\endhead"]
    lines += [*body, r"\bottomrule"]
    return [rf"\begin{{longtable}}{{{types}}}", *indented(lines), r"\end{longtable}"]


def _tabulars(panels: Sequence[TablePanel]) -> list[str]:
    lines: list[str] = []
    for panel in panels:
        if lines:
            lines.append(r"\par\medskip")
        types, header, body = tabular(panel)
        lines.append(rf"\begin{{tabular}}{{{types}}}")
        lines += indented([*header, *body, r"\bottomrule"])
        lines.append(r"\end{tabular}")
    return lines


def _font(style: TableStyle) -> list[str]:
    if style == NORMAL:
        return []
    return [rf"{_FONTS[style.points]}\setlength{{\tabcolsep}}{{{style.gap // 2}pt}}"]


def _notes(notes: Sequence[Words]) -> list[str]:
    if not notes:
        return []
    paragraphs = (rf"{note.latex.strip()}\par" for note in notes)
    return [r"\par\smallskip\footnotesize\raggedright", *paragraphs]
