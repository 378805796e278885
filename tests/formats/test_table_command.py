import re

import docx
import pytest
import typer
from typer.testing import CliRunner

from simstudy import run_study
from simstudy.cli.table import table
from simstudy.errors import InputError


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    study = {
        "seed": 1,
        "replications": 3,
        "grid": {"n": [10, 20, 30]},
        "data": {"n": "$n", "beta": [1, 0], "x": {"normal": {}}, "error": {"normal": {}}},
        "methods": {"A": {"use": "oracle"}, "B, C": {"use": "oracle"}, "D": {"use": "oracle"}},
    }
    return run_study(study, out=tmp_path_factory.mktemp("results"), jobs=1)


def command(*arguments):
    app = typer.Typer()
    app.command()(table)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_takes_the_keys_of_a_table(results):
    options = ["--rows", "method", "--columns", "n,me_mean", "--where", "n=30, 10", "--where", "method=B, C"]
    shown = command(results.folder, "--format", "csv", *options, "--baseline", "A", "--brackets", "none")
    assert shown.stdout == 'method,n=30 me_mean,n=10 me_mean\n"B, C",0.0,0.0\n'
    assert "3 replications" in shown.stderr
    assert command(results.folder, "--digits", 0).stdout == results.table(digits=0)


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "typst", "html", "csv"])
def test_output_serves_every_format(results, tmp_path, format):
    assert command(results.folder, "--format", format, "--output", tmp_path / "t").stdout == ""
    assert (tmp_path / "t").read_text("utf-8") == results.table(format)


@pytest.mark.parametrize("name", ["t.tex", "t.typ", "t.docx"])
def test_the_command_says_when_it_cuts_a_table(results, tmp_path, name):
    output = ["--output", tmp_path / name]
    assert command(results.folder, *output, "--measures", "csr").stderr == ""
    wide = command(results.folder, *output, "--rows", "method", "--columns", "n,measure", "--digits", 6)
    assert "cut into" in wide.stderr


@pytest.mark.parametrize("environment", ["table", "table*", "sidewaystable", "longtable", "tabular"])
def test_the_command_takes_each_environment(results, environment):
    source = command(results.folder, "--format", "latex", "--environment", environment).stdout
    assert re.search(r"\\begin\{(.*?)\}", source)[1] == environment


def test_word_from_the_command_and_from_python(results, tmp_path):
    command(results.folder, "--output", tmp_path / "a.docx")
    results.table("docx", output=tmp_path / "b.docx")
    assert (tmp_path / "a.docx").read_bytes() == (tmp_path / "b.docx").read_bytes()
    assert len(docx.Document(tmp_path / "a.docx").tables[0].rows) == 2 + 9


@pytest.mark.parametrize("name", ["t.xlsx", "t.pdf", "t.doc"])
def test_plain_text_is_never_written_under_the_name_of_another_format(results, tmp_path, name):
    with pytest.raises(InputError, match="no format of a table goes with"):
        results.table(output=tmp_path / name)
    assert not (tmp_path / name).exists()
