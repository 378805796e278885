import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks import published
from simstudy.analysis.monte_carlo import Estimate
from simstudy.errors import InputError
from simstudy.measure_names import STANDARD_MEASURES, own_measure
from simstudy.reporting.outputs import write_outputs
from simstudy.results import load_results

ERRORS = np.random.default_rng(0).chisquare(4, 60).tolist()


def written(results):
    write_outputs(results.analysis, results.folder)
    files = [path for path in results.folder.rglob("*") if path.suffix in (".csv", ".md", ".tex")]
    return {path.relative_to(results.folder).as_posix(): path.read_text() for path in files}


def test_summary_csv_has_the_promised_layout(dictated):
    results = dictated({"A": [1, 4, "error"], "B": ["crash"] * 3}, factors={"n": [100], "law": ["t"]})
    lines = written(results)["summary.csv"].splitlines()
    assert lines[0] == "n,law,method,measure,value,mcse,used,failed"
    assert [line.split(",")[3] for line in lines[1:]] == [*STANDARD_MEASURES] * 2
    assert lines[5].startswith("100,t,A,me_median,2.5,")
    assert lines[5].endswith(",2,1")
    assert lines[7] == "100,t,B,csr,,,0,3"


def test_the_data_frame_is_the_file(dictated):
    results = dictated({"A": ERRORS, "B": ["error"] * 60}, factors={"n": [100, 200], "law": ["t", "normal"]})
    written(results)
    pd.testing.assert_frame_equal(results.summary(), pd.read_csv(results.folder / "summary.csv"))


def test_replications_has_one_row_per_stored_fit(dictated):
    frame = dictated({"A": [4, "error", None, 9]}, factors={"status": ["x"]}).replications(coefficients=True)
    assert frame.replication.tolist() == [1, 2, 4]
    assert (frame.status.tolist(), frame.status_fit.tolist()) == (["x"] * 3, ["ok", "error", "ok"])
    np.testing.assert_equal(frame.me.to_numpy(), [4, np.nan, 9])
    assert frame.coef[2].tolist() == [4, 0]


def test_replications_are_in_order_where_the_number_of_slopes_varies(dictated):
    frame = dictated({"A": [1, {"coef": [3], "beta": [1]}, 9]}).replications()
    assert frame[["replication", "me"]].to_numpy().tolist() == [[1, 1], [2, 4], [3, 9]]


def test_outputs_do_not_depend_on_how_or_how_many_fits_were_stored(dictated):
    tables = {
        "ratios": {"baseline": "B", "compare": "ratio"},
        "best": {"bold": True, "measures": ["l2_mean"]},
    }
    methods = {"A": ERRORS, "B": [*ERRORS[:0:-1], "error"]}
    whole = written(dictated({label: fits[:40] for label, fits in methods.items()}, tables=tables))
    assert whole == written(dictated(methods, tables=tables, replications=40, files=7))
    others = {f"tables/{name}.{kind}" for name in tables for kind in ("md", "tex")}
    assert whole.keys() == {"summary.csv", "table.md", "table.tex", "macros.tex", *others}


def test_a_table_that_the_study_no_longer_has_is_kept_and_named(dictated, caplog):
    results = dictated({"A": [1]})
    (results.folder / "tables").mkdir()
    (results.folder / "tables/old.tex").write_text("old")
    assert written(results)["tables/old.tex"] == "old"
    assert "old.tex is no table of this study" in caplog.text


def test_a_users_measure_is_unfinished_until_it_is_stored(dictated):
    results = dictated(
        {"A": [1, 1, 1]}, measures=[own_measure("worst")], own_measures={"worst": "own.py:worst"}
    )
    assert "Unfinished: 3 fits" in results.table()
    store, (scenario,) = results.analysis.store, results.study.scenarios
    cell = store.cell(scenario, scenario.methods[0])
    values = [(1, 2.0, ""), (2, np.nan, "ZeroDivisionError"), (3, 5.0, "")]
    cell.add_values(store.manifest.measure_keys["worst"], cell.parts[0], values)
    results = load_results(results.folder)
    assert results.summary().iloc[-1][["measure", "value", "used"]].tolist() == ["worst", 3.5, 2]
    assert "Unfinished" not in results.table()
    assert "worst is undefined in 1 of 3 fits of A" in results.table()


def test_writing_the_standard_outputs_imports_nothing_heavy(dictated):
    script = (
        "import sys, simstudy.results as r, simstudy.reporting.outputs as o\n"
        "found = r.load_results(sys.argv[1]); o.write_outputs(found.analysis, found.folder); found.table()\n"
        "print(*{'pandas', 'scipy.stats', 'scipy.special', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, dictated({"A": ERRORS}).folder]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == []


@pytest.mark.parametrize(
    ("measure", "value", "mcse", "theirs", "verdict"),
    [
        ("me_median", 0.01249, 1e-9, 0.012, "agrees"),
        ("me_median", 0.0555, 0.001, 0.053, "agrees"),
        ("me_median", 0.0570, 0.001, 0.053, "borderline"),
        ("me_median", 0.0280, 0.0007, 0.021, "differs"),
        ("csr", 1.0, 0.001, 1.0, "agrees"),
        ("csr", 1.0, 0.001, 0.998, "agrees"),
        ("csr", 0.95, 0.007, 0.989, "differs"),
    ],
)
def test_the_published_comparison_allows_for_rounding_and_both_errors(measure, value, mcse, theirs, verdict):
    assert (
        published.Comparison("100", "LAD", measure, Estimate(value, mcse, used=1000), theirs).verdict
        == verdict
    )


def test_the_published_comparison_covers_every_cell(dictated, capsys):
    results = dictated({"Proposed": ERRORS, "LAD": ERRORS}, factors={"n": [100, 200, 400]})
    published.main(results.folder)
    frame = pd.read_csv(results.folder / "comparison.csv")
    assert frame.groupby("verdict").measure.unique()["differs"].tolist() == ["me_median", "me_mad"]
    assert "24 of 36 cells agree" in capsys.readouterr().out
    with pytest.raises(InputError, match="not Table 1"):
        published.compare(dictated({"A": ERRORS}).analysis)
