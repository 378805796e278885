"""macros.tex is compiled by a real pdflatex."""

import shutil
import subprocess

import pytest

from simstudy.analysis.selection import study_selections
from simstudy.reporting.macros import render_macros

pytestmark = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


def compiled(folder, body, preamble=""):
    """The pages' text. Anything that sticks out of the page or lacks a glyph is a failure."""
    packages = r"\documentclass{article}\usepackage{booktabs,multirow,longtable}"
    (folder / "paper.tex").write_text(f"{packages}{preamble}\\begin{{document}}\n{body}\n\\end{{document}}")
    for _ in range(2):  # The second pass reads the labels, the list of tables and longtable's widths.
        subprocess.run(["pdflatex", "-interaction=batchmode", "paper.tex"], cwd=folder, capture_output=True)
    log = (folder / "paper.log").read_text(errors="replace").splitlines()
    assert [
        line for line in log if line.startswith(("!", "Overfull", "Missing char")) or "too large" in line
    ] == []
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, text=True).split(
        "\f"
    )[:-1]


def test_macros_quote_the_numbers_of_the_tables(dictated, tmp_path):
    tables = {"main": {"digits": 2}, "gain": {"baseline": "a_b & é", "compare": "ratio", "digits": 1}}
    results = dictated({"a_b & é": [1, 2, 3], "20%": [2, 4, 6]}, factors={"n": [100]}, tables=tables)
    (tmp_path / "macros.tex").write_text(render_macros(study_selections(results.analysis)))
    prose = (
        r"A \simvalue{trial/100/a_b & é/me_median} B $\simvalue{trial:gain/100/20<25>/me_median}$ "
        r"C \siminterval{trial/100/20<25>/csr} D \simmcse{trial/100/20<25>/csr} "
        r"E \simused{trial/100/20<25>/csr}"
    )
    (page,) = compiled(tmp_path, prose, preamble=r"\input{macros}\input{macros}")
    assert "A 2.00 B 2.0 C [0.44, 1.00] D 0.25 E 3" in " ".join(page.split())
    with pytest.raises(AssertionError, match="simstudy Error"):
        compiled(tmp_path, r"\simvalue{trial/200/B/csr}", preamble=r"\input{macros}")
