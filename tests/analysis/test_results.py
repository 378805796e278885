import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from simstudy.reporting.outputs import Outputs
from simstudy.store.folder import Folder

ERRORS = np.random.default_rng(0).chisquare(4, 60).tolist()


def written(results):
    Outputs(Folder(results.folder)).write(results.analysis)
    files = [path for path in results.folder.rglob("*") if path.suffix in (".csv", ".md", ".tex")]
    return {path.relative_to(results.folder).as_posix(): path.read_text() for path in files}


def test_summary_csv_has_the_promised_layout(dictated):
    results = dictated({"A": [1, 4, "error"], "B": ["crash"] * 3}, factors={"n": [100], "law": ["t"]})
    lines = written(results)["summary.csv"].splitlines()
    assert lines[0] == "n,law,method,measure,value,mcse,used,failed"
    assert [line.split(",")[3] for line in lines[1:]] == [
        "csr",
        "under",
        "over",
        "miss",
        "me_median",
        "me_mad",
    ] * 2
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


def test_writing_the_standard_outputs_imports_nothing_heavy(dictated):
    script = (
        "import sys, simstudy.results as r, simstudy.reporting.outputs as o\n"
        "found = r.load_results(sys.argv[1]); o.Outputs(r.Folder(found.folder)).write(found.analysis)\n"
        "print(*{'pandas', 'scipy.stats', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, dictated({"A": ERRORS}).folder]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == []


def test_summary_csv_is_the_same_where_a_processor_rounds_differently(dictated):
    nudged = np.multiply(ERRORS, 1 + 4e-16).tolist()
    assert nudged != ERRORS
    assert written(dictated({"A": nudged})) == written(dictated({"A": ERRORS}))


def test_a_table_that_was_interrupted_is_whole_when_it_is_asked_for_again(dictated, monkeypatch):
    results = dictated({"A": [1, 4, 9, 16]}, files=2)
    results.summary()
    read = results.analysis.store.batches

    def interrupted(rows):
        yield next(read(rows))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(results.analysis.store, "batches", interrupted)
        results.table(measures="l2")
    assert results.build_table(measures="l2").rows[0].cells[0].numbers["value"] == 2.5
