"""Methods share a process and a draw, and none can tell."""

import random
import textwrap
from collections import Counter

import numpy as np
import pytest

from simstudy import run_study
from simstudy.plugins.patches import object_changes_libraries, source_changes_libraries
from simstudy.plugins.seeding import seed_numba
from simstudy.study.load import load_study

DRAW = """
        def draw(rng):
            X = rng.normal(size=(20, 3))
            note(f"draw {X[0, 0]}")
            return Dataset(X, X[:, 0] + rng.normal(size=20), [1, 0, 0], np.eye(3))
"""


def draws(project):
    """How many data sets were drawn once, twice and so on, besides the trial draws of reading the study."""
    lines = [line for line in project.calls() if line.startswith("draw")]
    load_study("study.yaml")
    return Counter((Counter(lines) - Counter(project.calls())).values())


def coefficients(project, out, label):
    return np.stack(project.fits(out).query("method == @label")["coef"]).tolist()


def test_each_data_set_is_drawn_once_for_all_methods_and_measures(project):
    project.code(
        DRAW
        + """
        def spoils(X, y):
            X[:] = y[:] = 0
            return [0, 0, 0]

        def inside(fit, truth, data, others):
            fit.coef[:] = data.X[:] = truth.beta[:] = 0
            return others["OLS"].coef[0] + data.y[0]
    """
    )
    methods = {"Spoils": "own.py:spoils", "OLS": "own.py:ols", "Half": {"use": "own.py:ols", "shrink": 0.5}}
    study = {"data": {"use": "own.py:draw", "test": 20}, "methods": methods, "replications": 30}
    project.study(measures=["own.py:inside", "rmspe", "me"], **study)
    project.run()
    # Training and test rows. The first two data sets are drawn again, to see that the generator repeats.
    assert draws(project) == {1: 2 * 30 - 2, 2: 2}

    project.study(**study)
    project.run("later")
    project.study(measures=["own.py:inside", "rmspe", "me"], **study)
    project.run("later")
    assert project.outputs("later") == project.outputs()
    project.calls()
    project.run()
    assert "fit" not in project.calls()


def test_methods_that_lack_different_replications_share_those_that_both_lack(project):
    project.code(DRAW)
    project.study(data={"use": "own.py:draw"}, replications=5)
    project.run()
    project.calls()
    methods = {"OLS": "own.py:ols", "Half": {"use": "own.py:ols", "shrink": 0.5}}
    project.study(data={"use": "own.py:draw"}, methods=methods, replications=12)
    project.run()
    assert draws(project) == {1: 12 - 2, 2: 2}
    assert project.equals_fresh()


def test_a_measure_sees_its_own_data_though_the_generator_fills_the_same_array_again(project):
    project.code("""
        ARRAY = np.zeros(5)

        def draw(rng):
            return Sample(rng.standard_normal(out=ARRAY), {"mean": 0})

        def mean(data):
            return data.mean()

        def gap(fit, data):
            return fit["mean"].value - data.mean()
    """)
    project.methods("mean", data={"use": "own.py:draw"}, measures=["own.py:gap"])
    assert set(project.run().replications()["gap"]) == {0}


@pytest.mark.parametrize(
    ("data", "use"),
    [
        ("{'next': lambda: rng.normal()}", "data['next']()"),
        ("SimpleNamespace(rng=rng)", "data.rng.normal()"),
        ("pd.DataFrame({'visits': [list(rng.normal(size=3))]})", "data['visits'][0].pop()"),
        ("(value for value in rng.normal(size=3))", "sum(data)"),
        ("patsy.dmatrix('x', {'x': rng.normal(size=3)})", "data[0, data.design_info.slice('x')]"),
    ],
    ids=["closure", "generator", "list in a cell", "iterator", "design matrix"],
)
def test_data_that_cannot_be_copied_are_the_same_for_each_method(project, data, use):
    project.code(f"""
        from types import SimpleNamespace
        import pandas as pd
        import patsy

        def draw(rng):
            return Sample({data}, {{"mean": 0}})

        def first(data):
            return {use}

        def second(data):
            return {use}
    """)
    project.methods("first", "second", data={"use": "own.py:draw"}, replications=3)
    first, second = project.run().replications().groupby("method")["estimate[mean]"].apply(list)
    assert first == second and len(set(first)) == 3


def test_a_measure_that_crashes_loses_only_its_own_value(project):
    project.code("""
        def deadly(fit, data):
            if data.y[0] > 1:
                os._exit(3)
            return data.y[0]
    """)
    project.study(measures=["own.py:deadly"], replications=6)
    fits = project.run().replications()
    is_deadly = [project.data(replication).training().y[0] > 1 for replication in range(1, 7)]
    assert 0 < sum(is_deadly) < 6
    assert fits["deadly"].isna().tolist() == is_deadly
    assert set(fits["status"]) == {"ok"}


def test_a_library_is_imported_once_in_a_run(project, monkeypatch, tmp_path_factory):
    installed = tmp_path_factory.mktemp("site-packages", numbered=False)
    (installed / "heavy.py").write_text("import os\nprint('import', file=open(os.environ['CALLS'], 'a'))")
    monkeypatch.syspath_prepend(installed)
    project.code("        import heavy\n" + DRAW + "        def first(fit): return fit.coef[0]")
    methods = {"OLS": "own.py:ols", "Half": {"use": "own.py:ols", "shrink": 0.5}}
    project.study(data={"use": "own.py:draw"}, methods=methods, measures=["own.py:first"])
    project.run()
    assert project.calls().count("import") == 1


NEIGHBOURS = {
    "state": "np.random.seed(0); random.seed(0); KEPT.random(); SEEN.add(1); warnings.simplefilter('error')",
    "errors": "np.seterr(all='raise'); warnings.showwarning = print",
    "patch": "np.linalg.norm = lambda *_: 7",
    "setting": "import decimal; decimal.DefaultContext.prec = 2; os.environ['SCALE'] = '2'",
}


@pytest.mark.parametrize("deed", NEIGHBOURS.values(), ids=NEIGHBOURS)
def test_no_method_depends_on_its_neighbours(project, deed):
    project.code(f"""
        KEPT = np.random.default_rng(0)
        SEEN = set()

        def fit(X, y, is_neighbour=False):
            if is_neighbour:
                {deed}
                return [0, 0, 0]
            np.log(np.zeros(1))
            # Only some replications use the global generators.
            drawn = np.random.random() + random.random() if y[0] > 1 else 0
            return [np.linalg.norm(y) * int(os.getenv("SCALE", 1)), drawn + KEPT.random(), len(SEEN)]
    """)
    project.study(methods={"Mine": "own.py:fit"})
    project.run("alone")
    project.study(methods={"Other": {"use": "own.py:fit", "is_neighbour": True}, "Mine": "own.py:fit"})
    project.run()
    assert coefficients(project, "out", "Mine") == coefficients(project, "alone", "Mine")
    assert project.fits().query("method == 'Mine'")["warnings"].str.contains("divide by zero").all()


def test_a_generator_that_is_used_only_now_and_then_is_seeded_for_every_fit(project):
    project.code("""
        MADE = None

        def rarely(X, y):
            global MADE
            if y[0] > 1:
                return [0, 0, 0]
            MADE = MADE or np.random.default_rng()
            return [np.random.random(), random.random(), MADE.random()]
    """)
    project.methods("rarely", replications=20)
    project.run()
    drawn = np.array(coefficients(project, "out", "rarely"))
    assert not drawn[0].any() and drawn.any()
    last = np.flatnonzero(drawn[:, 0])[-1] + 1
    assert "It agrees" in project.cli("replay", "out", "--replication", last).out
    assert project.cli("verify", "out", "--sample", 20, "--jobs", 1).status == 0


def test_a_notebooks_function_that_patches_a_library_reaches_no_other(tmp_path):
    def patches(X, y):
        np.mean = lambda values: 7
        return [0.0]

    def mean(X, y):
        return [np.mean(y * 0)]

    assert object_changes_libraries(patches) and not object_changes_libraries(mean)
    study = {"replications": 3, "data": {"n": 5, "beta": [1]}, "methods": {"A": patches, "B": mean}}
    fits = run_study(study, tmp_path, jobs=1).replications(coefficients=True)
    assert not np.stack(fits["coef"]).any()


IMPORTS = """
import importlib, logging, os, sys, warnings
import numpy as np, pandas as pd, scipy.special, sklearn
from unittest import mock
from scipy import stats
from sklearnex import patch_sklearn
"""


@pytest.mark.parametrize(
    "code",
    [
        "np.float = float",
        "def f(): stats.norm.ppf = abs",
        "del np.mean",
        "np.pi += 1",
        "np.sum, x = 1, 2",
        "setattr(np.linalg, 'solve', abs)",
        "linalg = np.linalg; linalg.solve = abs",
        "for module in (np, pd): module.x = 1",
        "importlib.import_module('math').pi = 3",
        "sys.modules['math'].pi = 3",
        "sys.modules['math'] = None",
        "vars(np)['pi'] = 3",
        "np.__dict__.update(pi=3)",
        "os.environ['A'] = 'b'",
        "os.chdir('..')",
        "pd.options.mode.copy_on_write = True",
        "pd.set_option('a', 1)",
        "sklearn.set_config(assume_finite=True)",
        "scipy.special.seterr(all='raise')",
        "patch_sklearn()",
        "mock.patch('numpy.mean').start()",
        "np.random.normal = abs",
        "warnings.warn = print",
        "def swap(module): module.solve = abs\nswap(np.linalg)",
    ],
)
def test_changes_to_a_library_are_seen(code):
    assert source_changes_libraries((IMPORTS + code).encode())


def test_ordinary_code_changes_no_library():
    code = """
        sys.path.insert(0, "lib")
        warnings.filterwarnings("ignore")
        warnings.resetwarnings()
        np.seterr(all="ignore")
        os.environ["OMP_NUM_THREADS"] = "1"
        os.environ.setdefault("MKL_NUM_THREADS", "1")
        logging.basicConfig()
        np.random.seed(1)

        class Mine:
            def fit(self, X, y):
                self.coef_ = np.append(X, y)
                setattr(self, "n", 1)

        def fit(data, model):
            frame = pd.DataFrame(data)
            frame.columns = ["a"]
            frame.set_index("a", inplace=True)
            data.y -= os.environ["SHIFT"]
            both = np.r_[data.y, 1]
            both[0] = 0
            np.fill_diagonal(both, 1)
            model.set_params(alpha=1)
    """
    assert not source_changes_libraries((IMPORTS + textwrap.dedent(code)).encode())


def test_numbas_generators_are_seeded_as_compiled_code_would():
    import numba

    @numba.njit
    def draw(seed):
        if seed:
            np.random.seed(seed)
            random.seed(seed ^ 0x5BD1E995)
        return np.random.normal(), random.random()

    expected = draw(2**32 - 5)
    seed_numba(2**32 - 5)
    assert draw(0) == expected
