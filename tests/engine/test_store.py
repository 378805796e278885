import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import load_results
from simstudy.errors import InputError
from simstudy.records.batch import Batch
from simstudy.records.digests import differ, digest_array
from simstudy.store.compact import compact, plan_compaction
from simstudy.store.manifest import Manifest
from simstudy.store.store import Block, Store
from simstudy.study.load import load_study
from simstudy.workers.work import Work

QUICK = settings(derandomize=True, deadline=None, max_examples=25, database=None)
SHARES = st.builds(range, st.integers(1, 12), st.integers(13, 25), st.integers(1, 3))


def store_in(folder, replications=100):
    study = {
        "replications": replications,
        "data": {"n": 3, "beta": [1]},
        "methods": {"A": "oracle", "B": "mte"},
    }
    return Store(folder, load_study(study), {})


def add(store, fits, run=1, cell=0, digest=1.0):
    rows = [{"replication": r, "coef": np.array(coef, float), "digest_x": digest} for r, coef in fits.items()]
    store.add([Block(store.cells.all[cell].key, Batch.of(rows), {})], run, {})


@QUICK
@given(
    st.lists(st.tuples(st.sampled_from(["add", "discard", "compact"]), SHARES), max_size=6),
    st.integers(1, 25),
)
def test_a_cell_behaves_as_a_dict_however_its_files_overlap(tmp_path_factory, history, count):
    folder, model = tmp_path_factory.mktemp("store"), {}
    for run, (action, share) in enumerate(history, 1):
        store = store_in(folder)
        if action == "add":
            add(store, {r: [r, run] for r in share}, run)
            model |= dict.fromkeys(share, run)
        elif action == "discard":
            store.discard(np.flatnonzero(np.isin(store.index["replication"], share)), run)
            model = {r: old for r, old in model.items() if r not in share}
        else:
            compact(store, plan_compaction(store))
    store = store_in(folder, count)
    stored = [row["coef"].tolist() for row in store.values(store.current.counted)]
    assert stored == [[r, model[r]] for r in range(1, count + 1) if r in model]


@QUICK
@given(st.integers(1, 4), st.integers(1, 5), st.data())
def test_what_is_left_of_a_task_is_exactly_what_was_not_done(jobs, replications, data):
    def steps(work):
        return [(r, job) for r in work.replications for job in work.jobs][work.done :]

    work = Work("", "", None, None, {}, tuple(range(jobs)), np.arange(replications))
    first, second = sorted(data.draw(st.integers(0, len(work))) for _ in "12")
    assert steps(work.after(first).after(second - first)) == steps(work)[second:]


def test_wide_coefficients_are_compact_exact_and_plain_parquet(tmp_path):
    coef = np.zeros((100, 5000))
    coef[:, ::500] = np.random.default_rng(0).normal(size=(100, 10))
    add(store_in(tmp_path), dict(enumerate(coef, 1)))
    [file] = tmp_path.glob("store/*")
    assert file.stat().st_size < coef.nbytes / 100
    assert (np.stack(pd.read_parquet(file)["coef"]) == coef).all()


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_digests_forgive_rounding_and_nothing_else(scale):
    rng = np.random.default_rng(0)
    X, y = scale * rng.normal(size=(50, 4)), scale * rng.normal(size=50)
    X[0, 0] = np.nan

    def differs(other_X, other_y):
        return any(differ(digest_array(a), digest_array(b)) for a, b in ((X, other_X), (y, other_y)))

    assert not differs(X * (1 + 1e-15 * rng.normal(size=X.shape)), np.nextafter(y, 0))
    nudged = X.copy()
    nudged[7, 2] += 1e-3 * scale
    for other in ((nudged, y), (-X, y), (X[:, ::-1], y), (X, y[::-1]), (X, -y)):
        assert differs(*other)


def test_methods_that_saw_different_data_are_never_summarised_together(tmp_path):
    store = store_in(tmp_path)
    Manifest(store.study, {}, 1).write(tmp_path)
    for cell in (0, 1):
        add(store, {2: [1]}, cell=cell, digest=1.0 + cell)
    with pytest.raises(InputError, match="did not all see the same data in replication 2"):
        load_results(tmp_path).summary()


def test_many_scenarios_share_few_files(project):
    project.study(grid={"n": list(range(10, 310))}, data={"n": "$n", "beta": [1]}, replications=2)
    project.run()
    assert len(project.files()) < 10
