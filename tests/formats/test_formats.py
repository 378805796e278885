"""Each format but LaTeX, as other programs read it."""

import csv
import io
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import docx
import pytest
import typst
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from simstudy.errors import InputError
from simstudy.reporting.formats import Cell, Row, Words, csv_text, plain, render, save
from simstudy.reporting.formats.markdown import escape_markdown

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
needs_pdftotext = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")


def parsed(html):
    return ElementTree.fromstring(f"<body>{html}</body>")


def labels(table):
    return [row.labels[0].text for row in table.rows]


def test_labels_stay_text_in_markdown(tables):
    page = parsed(MARKDOWN.render(render(tables.awkward, "markdown")))
    assert [row[0].text for row in page.find("table/tbody")] == labels(tables.awkward)
    assert [note.text for note in page.findall("p")[1:]] == [
        *labels(tables.awkward),
        "Bold: the best method.",
    ]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab1_*`~[]()<>&#;|\\!$:", min_size=1, max_size=8))
def test_any_text_stays_text_in_a_markdown_cell(text):
    cell = parsed(MARKDOWN.render(f"| a |\n| - |\n| {escape_markdown(text)} |")).find("table/tbody/tr/td")
    assert (cell.text, len(cell)) == (text, 0)


def test_labels_stay_text_in_html(tables):
    page = parsed(render(tables.awkward, "html"))
    assert [row[0].text for row in page.findall("figure/table/tbody/tr")] == labels(tables.awkward)


def test_a_spreadsheet_finds_no_formula_and_numbers_stay_numbers():
    (row,) = csv.reader(io.StringIO(csv_text([["=1+1", "@a", 'a,"b', "-0.5", "-x", float("nan")]])))
    assert row == ["'=1+1", "'@a", 'a,"b', "-0.5", "'-x", ""]


def test_csv_has_the_named_numbers_in_full(tables):
    row = Row((), (), (Cell({"value": 1 / 3, "sd": 0.25, "mcse": 0.1}, "0.3"),))
    table = replace(tables.no_labels, rows=(row,), csv_numbers=("sd", "low"))
    assert render(table, "csv") == f"Value,Value sd,Value low\n{1 / 3},0.25,\n"


def test_a_caption_cannot_steer_the_terminal(tables):
    assert "\x1b" not in render(replace(tables.usual, title=plain("\x1b[2Jgone")), "text")


def test_declared_latex_reaches_latex_alone(tables):
    table = replace(tables.usual, title=Words("beta", r"$\hat\beta$"))
    formats = ["text", "markdown", "latex", "typst", "html"]
    assert [format for format in formats if r"\hat" in render(table, format)] == ["latex"]


@pytest.mark.parametrize("width", [60, 100, 1000])
def test_a_narrow_terminal_gets_panels_with_every_number(tables, assert_complete, width):
    text = render(tables.wide, "text", width)
    assert max(map(len, text.splitlines())) <= width
    assert_complete(text, [tables.wide])


def test_word_has_spans_bold_and_notes(tables, tmp_path):
    save(tables.usual, None, tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    spans, names, best, second, *_ = (row.cells for row in document.tables[0].rows)
    assert (spans[-1].text, spans[-1].grid_span) == ("Model error", 2)
    assert [cell.text for cell in names[:3] + second[:3]] == ["n", "Method", "CSR", "", "LAD", "1.006†"]
    assert [row[2].paragraphs[0].runs[0].bold for row in (best, second)] == [True, None]
    assert document.paragraphs[0].text.endswith("A trial. 1,000 replications.")
    assert document.paragraphs[-1].text == "Bold: the best method."


def test_labels_stay_text_in_word(tables, tmp_path):
    save(tables.awkward, "docx", tmp_path / "t")
    (table,) = docx.Document(str(tmp_path / "t")).tables
    assert [row.cells[0].text for row in table.rows[2:]] == labels(tables.awkward)


@needs_pdftotext
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_no_number_breaks_on_a_word_page(tables, tmp_path, pages_of, assert_complete):
    for name, table in vars(tables).items():
        save(table, None, tmp_path / f"{name}.docx")
    command = [
        "soffice",
        f"-env:UserInstallation={tmp_path.as_uri()}/profile",
        "--headless",
        "--convert-to",
        "pdf",
    ]
    subprocess.run([*command, *tmp_path.glob("*.docx")], cwd=tmp_path, capture_output=True, check=True)
    for name, table in vars(tables).items():
        assert_complete("".join(pages_of(tmp_path / f"{name}.pdf")), [table])


@pytest.fixture
def typeset(tmp_path, pages_of):
    def run(tables, setup=""):
        for i, table in enumerate(tables):
            save(replace(table, name=f"study:{i}"), None, tmp_path / f"{i}.typ")
        body = "".join(f'\nSee @tab:study:{i}\n#include "{i}.typ"' for i in range(len(tables)))
        (tmp_path / "paper.typ").write_text(setup + body)
        assert typst.compile_with_warnings(tmp_path / "paper.typ", tmp_path / "paper.pdf")[1] == []
        return pages_of(tmp_path / "paper.pdf")

    return run


@needs_pdftotext
@pytest.mark.parametrize("setup", ["", '#set page("us-letter", margin: 1in)\n#set text(12pt)'])
def test_typst_keeps_every_number_on_the_page(tables, typeset, assert_complete, setup):
    assert_complete("".join(typeset(vars(tables).values(), setup)), vars(tables).values())


@needs_pdftotext
def test_typst_repeats_the_header_of_a_long_table(tables, typeset):
    pages = typeset([tables.long])
    assert [page.count("Model error") for page in pages] == [1, 1]
    assert pages[0].split()[:3] == ["See", "Table", "1"]


def test_typst_is_a_plain_table(tables):
    source = render(tables.usual, "typst")
    assert "let " not in source
    assert '"", "LAD", [1.018], [1.019], [1.020], [1.021], [1.022], [1.023],' in " ".join(source.split())


@needs_pdftotext
def test_labels_stay_text_in_typst(tables, typeset):
    lines = {line.replace(" ", "") for line in "\n".join(typeset([tables.awkward])).splitlines()}
    assert {label.replace(" ", "") for label in labels(tables.awkward) if label.isascii()} <= lines


def test_refusals(tables, tmp_path):
    with pytest.raises(InputError, match="--output"):
        render(tables.usual, "docx")
    with pytest.raises(InputError, match="Did you mean 'typst'"):
        save(tables.usual, "typs", tmp_path / "t.typ")
    with pytest.raises(InputError, match=r"cannot write .*No such file"):
        save(tables.usual, None, tmp_path / "absent" / "t.tex")
    assert not list(tmp_path.iterdir())
