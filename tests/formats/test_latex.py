"""The LaTeX is compiled by a real pdflatex, with no packages but those promised, and converted by pandoc."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from simstudy.reporting.formats import Cell, Row, Words, layout_remark, plain, render
from simstudy.reporting.formats.latex_text import escape_latex

ENVIRONMENTS = ["auto", "table", "table*", "sidewaystable", "longtable", "tabular"]
ARTICLE = r"\documentclass{article}\usepackage{booktabs}"
WITH_PACKAGES = ARTICLE + r"\usepackage{longtable,rotating}"
TWO_COLUMNS = r"\documentclass[twocolumn]{article}\usepackage{booktabs}"
BEAMER = r"\documentclass{beamer}\usepackage{booktabs,longtable,caption}"
FAILURES = plain("LAD: 12 of 3,000 fits failed and are left out.")


@pytest.fixture
def compiled(tmp_path, pages_of):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")

    def run(body, preamble=ARTICLE, passes=1):
        """The pages' text. Anything that sticks out of the page or lacks a glyph is a failure."""
        name = re.search(r"\{(.*?)\}", preamble)[1]
        if subprocess.run(["kpsewhich", f"{name}.cls"], capture_output=True).returncode:
            pytest.skip(f"needs the LaTeX class {name}")
        source = f"{preamble}\\begin{{document}}\n{body}\n\\end{{document}}"
        (tmp_path / "paper.tex").write_text(source, "utf-8")
        for _ in range(passes):
            subprocess.run(["pdflatex", "-interaction=batchmode", "paper"], cwd=tmp_path, capture_output=True)
        log = (tmp_path / "paper.log").read_text(errors="replace")
        assert re.findall("(?m)^(?:!|Overfull|Missing char|.*too large).*", log) == []
        return pages_of(tmp_path / "paper.pdf")

    return run


@pytest.fixture
def converted():
    if not shutil.which("pandoc"):
        pytest.skip("needs pandoc")

    def run(source):
        command = ["pandoc", "--from=latex", "--to=html", "--wrap=none"]
        return subprocess.check_output(command, input=source, encoding="utf-8")

    return run


def latex(table, **changes):
    return render(replace(table, **changes), "latex")


def test_the_source_is_what_a_person_would_type(tables):
    table = replace(tables.usual, rows=tables.usual.rows[1:4], notes=(FAILURES,))
    assert latex(table).splitlines()[1:] == [
        r"\begin{table}[htbp]",
        r"  \centering",
        r"  \caption{A trial. 1,000 replications.}",
        r"  \label{tab:trial}",
        r"  \smallskip",
        r"  \begin{tabular}{llrrrrrr}",
        r"    \toprule",
        r"    & & & & & & \multicolumn{2}{c}{Model error} \\",
        r"    \cmidrule{7-8}",
        r"    n   & Method   &                 CSR &               Under &                Over &"
        r"                Miss &              Median &                 MAD \\",
        r"    \midrule",
        r"    100 & LAD      & 1.006$^\dagger\!\!$ & 1.007$^\dagger\!\!$ & 1.008$^\dagger\!\!$ &"
        r" 1.009$^\dagger\!\!$ & 1.010$^\dagger\!\!$ & 1.011$^\dagger\!\!$ \\[3pt]",
        r"    200 & Proposed &               1.012 &               1.013 &               1.014 &"
        r"               1.015 &               1.016 &               1.017 \\",
        r"        & LAD      &               1.018 &               1.019 &               1.020 &"
        r"               1.021 &               1.022 &               1.023 \\",
        r"    \bottomrule",
        r"  \end{tabular}",
        r"  \par\smallskip\footnotesize\raggedright",
        r"  LAD: 12 of 3,000 fits failed and are left out.\par",
        r"\end{table}",
    ]


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_no_table_defines_a_macro(tables, environment):
    for table in vars(tables).values():
        assert not re.search(r"\\([gex]?def|let|(re)?newcommand)\b", latex(table, environment=environment))


def test_what_is_done_to_fit_a_table_is_said_in_the_file_and_to_the_user(tables):
    assert layout_remark(tables.usual, "latex") == ""
    for table, words in [
        (tables.wordy, "smaller font"),
        (tables.wide, "panels"),
        (tables.long, "written as 3 floats"),
        (replace(tables.long, environment="tabular"), "a tabular cannot break"),
        (replace(tables.usual, stub=(), rows=(Row((), (), (Cell(number="1" * 99),) * 6),)), "still too wide"),
    ]:
        assert words in layout_remark(table, "latex")
        assert re.search(f"(?m)^% .*{words}", latex(table))


@pytest.mark.parametrize(
    ("preamble", "environment"),
    [
        (r"\documentclass{article}", "auto"),
        (r"\documentclass[11pt]{article}", "auto"),
        (r"\documentclass[12pt]{article}\linespread{1.9}", "auto"),
        (r"\documentclass{article}\usepackage{endfloat}", "auto"),
        (r"\documentclass{amsart}", "auto"),
        (r"\documentclass{llncs}", "auto"),
        (r"\documentclass[review,12pt]{elsarticle}", "auto"),
        (r"\documentclass[preprint]{revtex4-2}", "auto"),
        (r"\documentclass[twocolumn]{article}", "table*"),
        (r"\documentclass[twocolumn]{article}\usepackage{endfloat}", "table*"),
        (r"\documentclass{IEEEtran}", "table*"),
        (r"\documentclass[reprint]{revtex4-2}", "table*"),
        (r"\documentclass[5p]{elsarticle}", "table*"),
        (r"\documentclass[12pt]{article}\usepackage{rotating}", "sidewaystable"),
        (r"\documentclass[11pt]{article}\usepackage{longtable}", "longtable"),
    ],
)
def test_every_table_fits_and_keeps_every_number(tables, compiled, assert_complete, preamble, environment):
    shapes = vars(tables).values()
    body = "\\clearpage\n".join(latex(table, environment=environment) for table in shapes)
    text = "".join(compiled(f"Text.\n\n{body}", preamble + r"\usepackage{booktabs}"))
    assert_complete(text, shapes)
    assert "robust" in text  # The end of a label that wraps.


@pytest.mark.parametrize("options", ["[twocolumn]{article}", "{IEEEtran}", "[reprint]{revtex4-2}"])
def test_a_table_fits_one_of_two_columns_unless_its_comment_says_otherwise(tables, compiled, options):
    sources = [latex(tables.long.with_columns(range(count))) for count in range(1, 7)]
    narrow = [source for source in sources if "use the environment table*" not in source]
    assert 0 < len(narrow) < len(sources)
    pages = compiled("".join(narrow), rf"\documentclass{options}\usepackage{{booktabs}}")
    assert "".join(pages).count("Proposed") == 30 * len(narrow)


def test_slides_hold_a_short_table_and_a_longtable(tables, compiled, assert_complete):
    short = r"\begin{frame}{Title}\footnotesize" + "\n" + latex(tables.usual) + r"\end{frame}"
    long = latex(tables.long, environment="longtable")
    long = r"\begin{frame}[allowframebreaks]{Title}\footnotesize" + "\n" + long + r"\end{frame}"
    assert_complete("".join(compiled(short + long, BEAMER)), [tables.usual, tables.long])


@pytest.mark.parametrize("environment", ["auto", "sidewaystable", "longtable"])
def test_a_long_table_repeats_its_header_and_takes_one_number(tables, compiled, environment):
    body = latex(tables.long_and_wide, environment=environment) + latex(tables.usual)
    pages = compiled(body, WITH_PACKAGES)
    assert sum("(continued)" in page for page in pages) > 1
    assert all("Method" in page for page in pages if "Proposed" in page)
    assert set(re.findall(r"Table (\d)", "".join(pages))) == {"1", "2"}


def test_latex_holds_a_table_of_more_pages_than_it_has_floats(tables, compiled):
    source = latex(tables.long, rows=tables.long.rows * 40, environment="table*")
    assert "".join(compiled(source, TWO_COLUMNS)).count("Proposed") == 1200


def test_notes_longer_than_a_page_are_all_printed(tables, compiled):
    assert "".join(compiled(latex(tables.usual, notes=(FAILURES,) * 150))).count("12 of 3,000") == 150


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_marks_and_counts_of_failures_are_printed_in_every_environment(tables, compiled, environment):
    text = "".join(compiled(latex(tables.usual, environment=environment, notes=(FAILURES,)), WITH_PACKAGES))
    assert FAILURES.text in " ".join(text.split())
    assert text.count("†") == 6


def test_captions_and_references(tables, compiled):
    own = r"\begin{table}[h]\caption{Mine}" + latex(tables.usual, environment="tabular") + r"\end{table}"
    others = [latex(tables.usual, environment=name, name=name) for name in ("longtable", "table")]
    pages = compiled(own + "".join(others) + r"See \ref{tab:table}?", WITH_PACKAGES, passes=2)
    text = " ".join("".join(pages).split())
    assert re.findall(r"Table \d: \w+", text) == ["Table 1: Mine", "Table 2: A", "Table 3: A"]
    assert text.count("1,000 replications") == 3
    assert "See 3?" in text


def test_a_tabular_without_notes_is_nothing_else(tables):
    lines = latex(tables.usual, environment="tabular", notes=()).splitlines()
    assert lines[1:3] == ["% Caption: A trial. 1,000 replications.", r"\begin{tabular}{llrrrrrr}"]
    assert lines[-1] == r"\end{tabular}"


def test_declared_latex_is_measured_and_broken_only_outside_braces_and_mathematics(tables, compiled):
    formula = r"$0.7\,N(0, 1) + 0.3\,N(0, 10^2)$"
    label = Words("mix", rf"[a] \emph{{two laws}} {formula} or \(a + b\) with {formula} and {formula}")
    rows = tuple(Row((str(i),), (label,), row.cells) for i, row in enumerate(tables.usual.rows))
    text = "".join(compiled(latex(tables.usual, stub=tables.usual.stub[:1], rows=rows)))
    assert text.count("[a] two laws") == 6


def test_awkward_labels_are_printed_as_they_are(tables, compiled):
    text = "".join(compiled(r"\listoftables" + latex(tables.awkward), passes=2))
    for label in ("20% & up", "<b>", "a|b", "=1+1", "[x]", "*x*", r"\input{x}", "a--b", "≤", "why?", "(x)"):
        assert text.count(label) == 4  # In the list of tables, the caption, the rows and the notes.


def test_no_character_stops_pdflatex(compiled):
    codes = [*range(0x20, 0x530), *range(0x1D00, 0x2800), 0x3008, 0x6F22, 0xFB01, 0xFF05, 0x1D6FD]
    pages = compiled(r"\raggedright " + "\n".join(escape_latex(f"a{chr(code)}") for code in codes))
    assert "[U+6F22]" in "".join(pages)


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_pandoc_keeps_every_number_in_a_cell(tables, converted, assert_complete, environment):
    shapes = vars(tables).values()
    page = converted("\n".join(latex(table, environment=environment) for table in shapes))
    assert_complete(" ".join(re.findall("<td.*?</td>", page)), shapes)


@pytest.mark.parametrize("environment", ["auto", "longtable"])
def test_pandoc_keeps_labels_marks_signs_and_notes(tables, converted, environment):
    cells = (Cell(number="-0.5", bold=True, fewer=True), Cell(number="7", padding=".00")) * 3
    rows = (*tables.usual.rows[2:], Row(("800", "x"), (plain("800"), plain('Жук "a"')), cells))
    page = converted(latex(tables.usual, rows=rows, notes=(FAILURES,), environment=environment))
    entries = [re.sub(r"<.*?>|\s", "", cell) for cell in re.findall("<t[dh][ >].*?</t[dh]>", page)]
    assert entries[-8:] == ["800", 'Жук"a"', *["\N{MINUS SIGN}0.5†", "7"] * 3]
    assert {"200", "400"} <= set(entries)
    assert "A trial. 1,000 replications.</caption>" in page
    assert FAILURES.text in page
