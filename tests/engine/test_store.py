import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import load_results
from simstudy.data.design import Design
from simstudy.engine.work import Work
from simstudy.errors import InputError
from simstudy.running import plan_study
from simstudy.store import cells
from simstudy.store.cells import Cell
from simstudy.store.digests import differ, digest_data
from simstudy.store.rows import Draw, Outcome

STORED = Path(__file__).parent / "stored_study"
QUICK = settings(derandomize=True, deadline=None, max_examples=25, database=None)


def row(replication, coef, digest=1.0):
    draw = Draw(replication, 3, len(coef), digest, digest, b"\xe0")
    return (*draw, *Outcome("ok", coef=np.array(coef, float).tobytes(), intercept=0.0))


def design(d):
    return Design({"n": 3, "d": d, "beta": [1], "x": {"normal": {}}, "error": {"normal": {}}})


SHARES = st.builds(range, st.integers(1, 12), st.integers(13, 25), st.integers(1, 3))


@QUICK
@given(st.lists(st.tuples(st.booleans(), SHARES), max_size=6), st.integers(1, 25))
def test_a_cell_behaves_as_a_dict_however_its_files_overlap(tmp_path_factory, history, count):
    folder, model = tmp_path_factory.mktemp("cell"), {}
    for stamp, (adds, share) in enumerate(history, 1):
        if adds:
            Cell(folder, None).add([row(r, [r, stamp]) for r in share], stamp, {})
            model |= dict.fromkeys(share, stamp)
        else:
            Cell(folder, None).void(share, stamp)
            model = {r: old for r, old in model.items() if r not in share}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "_FITS_PER_BATCH", 4)
        batches = list(Cell(folder, None).batches(count, design(2), {}))
    wanted = range(1, count + 1)
    windows = (
        [[r, model[r]] for r in wanted[start : start + 4] if r in model] for start in range(0, count, 4)
    )
    assert [batch.coef.tolist() for batch in batches] == list(filter(None, windows))
    assert Cell(folder, None).missing(wanted).tolist() == [r for r in wanted if r not in model]


@QUICK
@given(st.integers(1, 4), st.integers(1, 5), st.data())
def test_what_is_left_of_a_task_is_exactly_what_was_not_done(methods, replications, data):
    def fits(work):
        return [(r, method) for r in work.replications for method in work.methods]

    work = Work(None, tuple(range(methods)), np.arange(replications), None)
    done = data.draw(st.integers(0, len(work)))
    assert [fit for rest in work.after(done) for fit in fits(rest)] == fits(work)[done:]


def test_wide_coefficients_are_compact_exact_and_plain_parquet(tmp_path):
    coef = np.zeros((100, 5000))
    coef[:, ::500] = np.random.default_rng(0).normal(size=(100, 10))
    Cell(tmp_path, None).add([row(r, each) for r, each in enumerate(coef, 1)], 1, {})
    [file] = tmp_path.iterdir()
    assert file.stat().st_size < coef.nbytes / 100
    assert (np.stack(pd.read_parquet(file)["coef"]) == coef).all()


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_digests_forgive_rounding_and_nothing_else(scale):
    rng = np.random.default_rng(0)
    X, y = scale * rng.normal(size=(50, 4)), scale * rng.normal(size=50)
    X[0, 0] = np.nan

    def differs(other_X, other_y):
        return differ(np.array(digest_data(X, y)), np.array(digest_data(other_X, other_y)))

    assert not differs(X * (1 + 1e-15 * rng.normal(size=X.shape)), np.nextafter(y, 0))
    nudged = X.copy()
    nudged[7, 2] += 1e-3 * scale
    for other in ((nudged, y), (-X, y), (X[:, ::-1], y), (X, y[::-1]), (X, -y)):
        assert differs(*other)


def test_methods_that_saw_different_data_are_never_summarised_together(project):
    project.study(methods={"A": {"use": "oracle"}, "B": {"use": "mte"}})
    store = plan_study("study.yaml", "out", None).store
    store.manifest.write(store.folder)
    for digest, cell in enumerate(store.cells(), 1):
        cell.add([row(1, [1, 2, 0]), row(2, [1, 2, 0], digest)], 1, {})
    with pytest.raises(InputError, match="did not all see the same data in replication 2"):
        load_results("out").summary()


def test_a_release_that_changes_a_builtin_makes_that_one_stale(project):
    project.study(methods={"A": {"use": "oracle"}, "B": {"use": "lad_lasso"}}, replications=3)
    project.run()
    now = load_results("out").analysis.store.manifest
    older = replace(
        now, code=now.code | {"oracle": now.code["oracle"] | {"simstudy/estimators/oracle.py": "old"}}
    )
    [scenario] = now.study.scenarios
    paths = (
        Path("out/store", manifest.cell_path(scenario, scenario.methods[0])) for manifest in (now, older)
    )
    Path.rename(*paths)
    older.write(Path("out"))
    said = project.cli_run().err
    assert "Stale: A, because the code changed (simstudy/estimators/oracle.py)" in said
    assert "3 reused, 3 to compute" in said


def test_a_study_stored_by_the_first_release_still_opens_without_its_plugins(tmp_path):
    shutil.copytree(STORED / "out", tmp_path / "out")
    assert json.loads((tmp_path / "out/manifest.json").read_text())["simstudy_format"] == 1
    then = pd.read_csv(STORED / "out/summary.csv")
    now = pd.read_csv(io.StringIO(load_results(tmp_path / "out").summary().to_csv(index=False)))
    pd.testing.assert_frame_equal(now.drop(columns="mcse"), then.drop(columns="mcse"))


def test_and_its_fits_are_still_reused_and_reproduced(project):
    shutil.copytree(STORED, project.folder, dirs_exist_ok=True)
    assert "reused, 0 to compute" in project.cli_run().err
    assert project.cli("verify", "out", "--jobs", 1).status == 0
