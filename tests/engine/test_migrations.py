"""What earlier releases stored opens whole and is reused, and their data sections keep their draws."""

import io
import json
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simstudy import load_results
from simstudy.estimators.catalog import METHODS
from simstudy.plugins.dependencies import digest_now
from simstudy.records.keys import digest_bytes
from simstudy.store.migrations.format2 import NewDigests
from simstudy.store.parquet import checksum, from_parquet, to_parquet

STORES = Path(__file__).parents[1] / "stores"
EVERY_STORE = sorted(path.parent.relative_to(STORES).as_posix() for path in STORES.glob("*/*/out"))
NEEDS_R = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")

# Measures whose definitions have changed on purpose since these were stored.
REDEFINED = {
    "format2/estimands": r"emp_se_median|reject|p\[",  # now refused; no normal test replaces a p of NaN
    "format2/folds": "rmspe|trimmed_rmspe|mape",  # now pooled over a pass
}


def assert_same_summary(results, name, but=()):
    """Every stored figure is still there. Later releases may show further measures."""
    now = pd.read_csv(io.StringIO(results.summary().to_csv(index=False)))
    then = pd.read_csv(STORES / name / "out/summary.csv")
    then = then[~then["measure"].str.match(REDEFINED.get(name, "$")) & ~then["method"].isin(but)]
    keys = list(then.columns[: then.columns.get_loc("value")])
    now = then[keys].merge(now, how="left", on=keys)
    columns = [*keys, "value", "used", "failed"]
    assert len(then)
    pd.testing.assert_frame_equal(now[columns], then[columns].reset_index(drop=True), rtol=1e-9)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def changed_since_release(out):
    """The labels of the built-in methods whose versions have risen."""
    methods = load_results(out).study.scenarios[0].methods
    return [each.label for each in methods if each.call.use in METHODS and METHODS[each.call.use].version > 1]


@pytest.mark.parametrize("name", EVERY_STORE)
def test_a_store_opens_unchanged_and_without_its_plugins(project, name):
    shutil.copytree(STORES / name / "out", "alone/out")
    before = contents("alone")
    assert_same_summary(load_results("alone/out"), name)
    assert project.cli("table", "alone/out").status == 0
    assert project.cli("diff", "alone/out", "alone/out").status == 0
    assert contents("alone") == before


@pytest.mark.parametrize(
    "name", [name for name in EVERY_STORE if (STORES / name / "replications.json").exists()]
)
def test_every_field_of_every_fit_is_kept(name):
    then = pd.read_json(STORES / name / "replications.json", precise_float=True)
    then = then.loc[:, ~then.columns.str.match(REDEFINED.get(name, "$"))]
    now = load_results(STORES / name / "out").replications(coefficients=True)
    now = pd.read_json(io.StringIO(now.to_json(orient="records", double_precision=15)), precise_float=True)
    fitted = then["status"] == "ok"
    pd.testing.assert_frame_equal(now[then.columns][fitted], then[fitted], rtol=1e-9)
    pd.testing.assert_frame_equal(*(each[["replication", "status", "message"]] for each in (now, then)))


@pytest.mark.parametrize(
    "name",
    [
        *("format1/first", "format1/awkward", "format2/regression", "format2/real", "format2/folds"),
        "format2/estimands",
        pytest.param("format2/in_r", marks=NEEDS_R),
    ],
)
def test_its_fits_are_reused_and_reproduced(project, name):
    shutil.copytree(STORES / name, project.folder, dirs_exist_ok=True)
    study = Path("study.yaml")
    study.write_text(study.read_text().replace(", emp_se_median", ""))
    refitted = changed_since_release("out")
    before = project.fits().query("method not in @refitted")
    project.checks = True
    assert project.cli_run().status == 0
    assert json.loads(Path("out/manifest.json").read_text())["simstudy_format"] == 3
    # A fit that was made again would have taken another time.
    pd.testing.assert_series_equal(
        project.fits().query("method not in @refitted")["seconds"], before["seconds"]
    )
    assert_same_summary(load_results("out"), name, but=refitted)
    project.cli("compact", "out", "--yes")
    assert_same_summary(load_results("out"), name, but=refitted)
    assert project.cli("verify", "out", "--jobs", 1, "--sample", 2).status == 0


def test_scikit_learns_fits_outlive_the_estimators_that_shared_their_process(project):
    shutil.copytree(STORES / "format2/real", project.folder, dirs_exist_ok=True)
    for path in project.files():
        batch, note = from_parquet(path.read_bytes())
        for dependencies in note["dependencies"]:
            dependencies["builtin estimators"] = "an old source"
        content = to_parquet(batch, note)
        path.unlink()
        path.with_stem(path.stem[:-8] + checksum(content)).write_bytes(content)
    assert "10 reused, 10 to compute" in project.cli_run().err


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the stored function is bytecode of Python 3.11")
def test_a_notebooks_fits_are_reused(project):
    shutil.copytree(STORES / "format2/notebook", project.folder, dirs_exist_ok=True)
    assert project.cli("verify", "out", "--jobs", 1).status == 0
    before = project.fits()["seconds"]
    exec(Path("session.py").read_text(), {"__name__": "__main__"})
    pd.testing.assert_series_equal(project.fits()["seconds"], before)


@pytest.mark.parametrize("name", ["format1/awkward", "format2/regression"])
def test_compacting_converts_and_leaves_nothing_old(project, name):
    shutil.copytree(STORES / name, project.folder, dirs_exist_ok=True)
    assert project.cli("compact", "out", "--yes").status == 0
    assert all(path.name.endswith(".v3.parquet") for path in contents("out/store"))
    assert_same_summary(load_results("out"), name)


def test_an_archive_is_compared_and_works_unpacked(project):
    archive = STORES / "format2/regression.zip"
    assert project.cli("diff", archive, STORES / "format2/regression/out").status == 0
    with zipfile.ZipFile(archive) as opened:
        opened.extractall()
    assert_same_summary(load_results("results/study"), "format2/regression")
    stale = 40 * len(changed_since_release("results/study"))
    assert f"{240 - stale} reused" in project.cli_run(out="results/study").err


def test_old_files_count_under_a_new_manifest_or_none(project):
    shutil.copytree(STORES / "format2/real", project.folder, dirs_exist_ok=True)
    Path("out/manifest.json").unlink()
    stale = 10 * len(changed_since_release(STORES / "format2/real/out"))
    assert f"{20 - stale} reused" in project.cli_run().err
    shutil.rmtree("out/store")
    shutil.copytree(STORES / "format2/real/out/store", "out/store")
    assert f"{20 - stale} reused" in project.cli_run().err


def test_a_method_that_gave_p_values_keeps_its_missing_ones():
    store = load_results(STORES / "format2/estimands/out").analysis.store
    fits = store.batch(store.current.counted)
    assert (fits.numbers("has_p[mean]") == 1).all()
    assert np.isnan(fits.numbers("has_p[variance]")).all()


def test_outputs_that_an_unfinished_run_had_marked_are_replaced(project):
    shutil.copytree(STORES / "format2/real", project.folder, dirs_exist_ok=True)
    notice = b"Out of date: the study is being run again, or that run did not finish."
    Path("out/table.md").write_bytes(b"**" + notice + b"**\n\n" + Path("out/table.md").read_bytes())
    Path("out/OUT-OF-DATE.txt").write_bytes(notice)
    Path("out/summary.csv").rename("out/summary.out-of-date.csv")
    project.run()
    assert "Out of date" not in Path("out/table.md").read_text("utf-8")
    assert not [path for path in Path("out").iterdir() if "out-of-date" in path.name.lower()]


def test_a_file_with_windows_line_endings_is_still_known(tmp_path):
    (tmp_path / "k.csv").write_bytes(b"1\r\n2\r\n")
    now = digest_now("file k.csv", str(tmp_path), {})
    assert NewDigests(str(tmp_path)).of("file k.csv", digest_bytes(b"1\r\n2\r\n")) == now
    assert NewDigests(str(tmp_path)).of("file k.csv", digest_bytes(b"1\r\n3\r\n")) != now


def test_released_designs_and_methods_keep_their_random_streams(project):
    shutil.copytree(STORES / "format1/designs", project.folder, dirs_exist_ok=True)
    project.run("again")
    for column in ("coef", "me"):
        np.testing.assert_allclose(
            *(np.stack(project.fits(out)[column]) for out in ("again", "out")), rtol=1e-9
        )
