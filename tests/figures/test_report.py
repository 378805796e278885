import json
import re
from html import unescape

import pytest

from simstudy.analysis.selection import study_selections
from simstudy.reporting.macros import render_macros
from simstudy.reporting.outputs import Outputs
from simstudy.reporting.report.design import data_parts as parts_of
from simstudy.reporting.report.design import method_parts
from simstudy.results import load_results
from simstudy.store.folder import Folder
from simstudy.study.kinds import find_kind
from simstudy.study.load import load_study

AWKWARD = r"""
name: awkward
aims: <script>alert(1)</script>
replications: 10
data: {use: own.py:draw, n: 20}
methods:
  <b>$\frac$ 20% & up: own.py:fragile
  _never: own.py:broken
"""


def data_parts(study):
    return parts_of(study, find_kind(study.kind).describe(study.sections))


def write_report(summary, folder):
    return Outputs(Folder(folder)).write_report(summary)


def words(html):
    return unescape(re.sub(r"<[^>]*>", "", html)).replace("\N{THIN SPACE}", " ")


def cases(parts):
    return {part.name: [(when, words(text)) for when, text in part.cases] for part in parts}


@pytest.fixture(scope="module")
def awkward(run):
    results = run(AWKWARD)
    *figures, page = write_report(results.analysis, results.folder)
    return results, figures, page.read_text(encoding="utf-8")


def test_the_page_stands_alone_and_figures_are_saved_twice(awkward):
    _, figures, page = awkward
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^#"]+)"', page)} == {"data:"}
    assert [path.name for path in figures] == [
        "model_error.pdf",
        "model_error.png",
        "selection.pdf",
        "selection.png",
    ]
    assert page.count("data:image/png") == 2
    assert b"/Type3" not in figures[0].read_bytes()


def test_users_text_stays_text(awkward):
    page = awkward[2]
    assert not re.search("<script|<b>|<i>no", page)
    assert r"<b>$\frac$ 20% & up" in unescape(page)


def test_failures_are_counted_and_quoted(awkward):
    results, _, page = awkward
    fits = results.replications()
    failed = fits[fits.status != "ok"]
    assert f"{len(failed)} of 20 fits failed" in page
    assert f"{len(failed) - 10} failed, first in replication {failed.replication.iloc[0]}" in page
    assert "close call" in page
    assert "own.py:draw with n = 20" in page


def test_the_same_results_give_the_same_bytes(awkward, tmp_path):
    results, figures, _ = awkward
    again = write_report(results.analysis, tmp_path)
    assert [path.read_bytes() for path in again[:-1]] == [path.read_bytes() for path in figures]


def test_an_unfinished_study_says_so(run):
    folder = run(
        "{replications: 4, data: {n: 9, beta: [1]}, methods: {A: own.py:shrunk}, figures: {f: {}}}"
    ).folder
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["study"]["replications"] |= {"min": 6, "max": 6}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    page = write_report(load_results(folder).analysis, folder)[-1].read_text(encoding="utf-8")
    assert "This study is unfinished: 4 of 6 fits" in page
    assert "Unfinished: 4 of 6 fits" in page
    macros = render_macros(study_selections(load_results(folder).analysis))
    assert r"\PackageWarning{simstudy}{These numbers are of an unfinished run}" in macros


def test_table1s_design_in_formulas():
    study = load_study("table1")
    told = {name: found[0][1] for name, found in cases(data_parts(study)).items()}
    assert told["Rows, n"] == "100; 200; 400"
    assert told["Slopes, \N{GREEK SMALL LETTER BETA}"] == "(1, 1.5, 2, 1, 0, 0, 0, 0)"
    assert told["Covariates, x"] == "0.8 N(0, I) + 0.2 N(2·1, [0.5^|i\N{MINUS SIGN}j|])"
    assert told["Errors, \N{GREEK SMALL LETTER EPSILON}"] == "0.8 N(0, 1) + 0.2 N(10, 6²) [contaminant]"
    proposed = method_parts(study)[0]
    assert "t = min_variance" in proposed.cases[0][1]
    assert "order = 2" in proposed.note
    assert "t = auto" not in proposed.note


def test_each_part_names_only_the_factors_that_change_it(summary):
    errors = cases(data_parts(summary.study))["Errors, \N{GREEK SMALL LETTER EPSILON}"]
    assert errors == [("noise = low", "N(0, 0.5²)"), ("noise = high", "N(0, 2²)")]
    assert [when for when, _ in cases(method_parts(summary.study))["Shrunk"]] == ["by = 0", "by = 0.1"]


@pytest.mark.parametrize(
    ("key", "part"), [("snr", "Errors are rescaled to the signal-to-noise ratio"), ("test", "Test rows")]
)
def test_a_part_that_only_some_scenarios_have_says_which(key, part):
    study = {
        "replications": 1,
        "grid": {"n": [10, 20], "extra": {"without": None, "with": 5}},
        "data": {"n": "$n", "beta": [1], key: "$extra"},
        "methods": {"A": "oracle"},
    }
    assert cases(data_parts(load_study(study)))[part] == [("extra = with", "5")]


def test_discarded_fits_are_not_called_kept_and_a_divisor_goes_by_its_label(run):
    results = run(
        """
        replications: 20
        data: {n: 9, beta: [1, 0.3]}
        methods: {A: own.py:shrunk, B: own.py:shrunk}
        labels: {A: Alpha}
        measures: [{name: ratio, of: me, relative_to: A}]
        discard: model_size > 1
        figures: {f: {}}
        """
    )
    discarded = sum(tally.discarded for tally in results.analysis.tallies)
    page = words(write_report(results.analysis, results.folder)[-1].read_text(encoding="utf-8"))
    assert f"{discarded} of 40 fits are discarded, since model_size > 1. Such fits are left out" in page
    assert "Discarded" in page
    assert f"Alpha200{discarded // 2}00" in "".join(page.split())  # fits, failed, discarded, and the rest
    assert "over that of Alpha on the same data" in page
    assert "that of A " not in page
