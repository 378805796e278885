import sys

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from simstudy import load_results, run_study
from simstudy.errors import InputError
from simstudy.kinds.regression.context import RegressionData
from simstudy.plugins.syntax import read_source


def test_nothing_that_a_plugin_does_reaches_another_method_or_the_output(project):
    project.run("alone")
    project.write("vandal.py", """
        import os, warnings
        import numpy as np

        print("loading")
        np.seterr(all="raise")
        warnings.simplefilter("error")
        np.linalg.lstsq = np.median = None

        def fit(X, y, sizes):
            sizes.append(1)
            X[:], y[:] = 0, 0
            np.random.seed(0)
            os.write(1, b"fitting")
            os.chdir("/")
            return [len(sizes)] * 3
    """)  # fmt: skip
    project.study(methods={"Vandal": {"use": "vandal.py:fit", "sizes": []}, "OLS": {"use": "own.py:ols"}})
    done = project.cli_run()
    assert "loading" not in done.out and "fitting" not in done.out
    assert "fitting" in done.err
    fits = load_results("out").replications(coefficients=True).groupby("method")["coef"].apply(np.stack)
    assert (fits["Vandal"] == 1).all()
    assert (fits["OLS"] == np.stack(load_results("alone").replications(coefficients=True)["coef"])).all()
    assert "vandal" not in sys.modules


def fixed_design(project, design, *methods):
    project.write("settings.py", "import numpy as np; np.random.seed(1)")
    project.write("design.py", f"import numpy as np; {design}; Z = np.random.normal(size=5)")
    project.write("fixed.py", """
        import numpy as np
        OWN = np.random.normal(size=5)
        from design import Z

        def draw(rng):
            return Z, OWN

        def same_file(data):
            return abs(data[0] - Z).max() + abs(data[1] - OWN).max()
    """)  # fmt: skip
    project.write("importing.py", "from fixed import same_file\ndef f(data): return same_file(data)")
    project.write("sharing.py", "from design import Z\ndef f(data): return abs(data[0] - Z).max()")
    project.write("unrelated.py", """
        import numpy as np
        START = np.random.normal(size=5)

        def f(data):
            return min(abs(part - START).min() for part in data)
    """)  # fmt: skip
    project.study(data={"use": "fixed.py:draw", "truth": {"gap": 0}}, methods={use: use for use in methods})
    return project.run().replications().groupby("method", sort=False)["estimate[gap]"].max().tolist()


def test_a_draw_at_the_top_of_the_generators_file_is_the_same_for_those_who_use_it_alone(project):
    *shared, unrelated = fixed_design(
        project, "pass", "fixed.py:same_file", "importing.py:f", "unrelated.py:f"
    )
    assert shared == [0, 0]
    assert unrelated > 0


def test_a_shared_module_that_draws_needs_a_seed(project):
    with pytest.raises(InputError, match=r"design\.py draws other random numbers"):
        fixed_design(project, "pass", "sharing.py:f")
    assert fixed_design(project, "import settings", "sharing.py:f", "fixed.py:same_file") == [0, 0]


def test_a_strict_generator_does_not_fail_a_model_whose_predictions_warn(project):
    project.write("strict.py", """
        import warnings, simstudy
        warnings.simplefilter("error")

        def draw(rng):
            return simstudy.Dataset(rng.normal(size=(9, 1)), rng.normal(size=9), None)
    """)  # fmt: skip
    project.code("""
        import warnings
        class Model:
            def fit(self, X, y):
                return self

            def predict(self, X):
                warnings.warn("careful")
                return X[:, 0]
    """)
    project.study(data={"use": "strict.py:draw", "test": 9}, methods={"A": "own.py:Model"})
    assert set(project.run().replications()["status"]) == {"ok"}


def test_a_file_may_make_warnings_errors_but_cannot_hide_them(project):
    project.write("strict.py", """
        import warnings
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", FutureWarning)

        def fit(X, y):
            warnings.warn("soon", FutureWarning)
            try:
                warnings.warn("now")
            except UserWarning:
                return [1, 1, 1]
            return [0, 0, 0]
    """)  # fmt: skip
    project.code("""
        import warnings
        def lax(X, y):
            warnings.warn("now")
            return [2, 2, 2]
    """)
    project.study(methods={"Strict": "strict.py:fit", "Lax": "own.py:lax"})
    project.run()
    seen = {(fit.coef[0], fit.warnings) for fit in project.fits().itertuples()}
    assert seen == {(1, "FutureWarning: soon"), (2, "UserWarning: now")}


def test_files_and_helpers_of_the_same_name_stay_apart(project):
    project.write("a/random.py", """
        def f(X, y):
            import helper
            return [helper.VALUE]
    """)  # fmt: skip
    project.write("b/random.py", """
        import numpy as np, helper, simstudy
        def f(rng):
            return simstudy.Dataset(np.ones((2, 1)), np.ones(2), [helper.VALUE], [[1]])
    """)  # fmt: skip
    project.write("a/helper.py", "VALUE = 10")
    project.write("b/helper.py", "VALUE = 7")
    project.study(data={"use": "b/random.py:f"}, methods={"A": {"use": "a/random.py:f"}})
    assert set(project.run().replications()["me"]) == {(10 - 7) ** 2}


def test_an_edit_in_the_middle_of_a_run_does_not_reach_it(project):
    project.write("sly.py", """
        import os, pathlib
        def f(X, y):
            if not os.path.exists("edited"):
                pathlib.Path("edited").touch()
                pathlib.Path(__file__).write_text("def f(X, y): return [2, 2, 2]")
                os._exit(1)
            return [1, 1, 1]
    """)  # fmt: skip
    project.study(methods={"Sly": {"use": "sly.py:f"}})
    assert (np.stack(project.run().replications(coefficients=True)["coef"][1:]) == 1).all()


def test_a_scikit_learn_class_with_a_parameter_on_the_grid(project):
    lasso = {"use": "sklearn.linear_model:Lasso", "alpha": "$alpha"}
    study = {
        "seed": 1,
        "replications": 3,
        "data": {"n": 20, "beta": [1, 2, 0]},
        "grid": {"alpha": [0.1, 0.5]},
    }
    results = run_study(
        study | {"methods": {"Lasso": lasso, "Hasty": lasso | {"max_iter": 1}}}, "out", jobs=1
    )
    fits = results.replications(coefficients=True)
    data = RegressionData(results.study.sections[0], None, {}, [])(2).training()
    expected = Lasso(alpha=0.5).fit(data.X, data.y)
    [fit] = fits.query("method == 'Lasso' and alpha == 0.5 and replication == 2").itertuples()
    np.testing.assert_allclose([*fit.coef, fit.intercept], [*expected.coef_, expected.intercept_])
    assert not fits.query("method == 'Hasty' and alpha == 0.1")["converged"].any()


def test_the_truth_may_differ_in_each_replication_and_measures_need_no_refit(project):
    code = """
        def draw(rng, spread):
            n, d = rng.integers(8, 30), rng.integers(2, 4)
            scale, beta = rng.choice([1, spread]), rng.normal(size=d)
            X = scale * rng.normal(size=(n, d))
            return Dataset(X, X @ beta + rng.normal(size=n), beta, scale**2 * np.eye(d), X[:, 0] > 0)

        def full(X, y):
            extras = {"positive": X[:, 0] > 0, "model": object, "n": np.int64(len(y))}
            return Fit(ols(X, y), 0.5, np.ones(X.shape[1]), X[:, 0] <= 0, extras=extras)

        def by_hand(fit, truth):
            assert (fit.extras["positive"] == truth.clean).all() and (fit.outliers == ~truth.clean).all()
            assert (fit.intercept, fit.stderr[0], fit.extras["n"]) == (0.5, 1, len(truth.clean))
            return FACTOR * (fit.coef - truth.beta) @ truth.second_moment @ (fit.coef - truth.beta)

        def picky(fit, truth):
            return 1 / (len(fit.coef) - 2)
    """
    project.code(code.replace("FACTOR", "1"))
    data = {"data": {"use": "own.py:draw", "spread": 3}, "replications": 30}
    project.methods("full", **data)
    project.run()
    project.calls()

    project.methods("full", measures=["own.py:by_hand", "own.py:picky"], **data)
    assert "had no value of picky. The first: ZeroDivisionError" in project.cli_run().err
    fits = load_results("out").replications(coefficients=True)
    np.testing.assert_allclose(fits["by_hand"], fits["me"])
    assert list(fits["picky"].isna()) == [len(coef) == 2 for coef in fits["coef"]]

    project.code(code.replace("FACTOR", "2"))
    assert "the measure by_hand was" in project.cli("verify", "out", "--sample", 1, "--jobs", 1).out
    project.calls()
    assert "Stale: the measure by_hand" in project.cli_run().err
    assert not project.calls()
    (project.folder / "own.py").unlink()
    fits = load_results("out").replications()
    np.testing.assert_allclose(fits["by_hand"], 2 * fits["me"])


@pytest.mark.parametrize(
    ("source", "use", "complaint"),
    [
        ("", "absent.py:f", "there is no file"),
        ("def g(X, y): pass", "bad.py:f", "there is no 'f' in it. It defines: g"),
        ("x = 1\nimport no_such_library", "bad.py:f", r"No module named 'no_such_library'.*bad.py, line 2"),
        ("def f(X, y:", "bad.py:f", r"SyntaxError.*bad.py, line 1"),
        ("import os; os._exit(4)", "bad.py:f", "exited with status 4 while importing"),
        ("def f(X): pass", "bad.py:f", "cannot be called as a method"),
        ("def f(X, y, truth): pass", "bad.py:f", "needs the parameter 'truth'"),
        ("", "lad_laso", "Did you mean 'lad_lasso'"),
    ],
)
def test_a_plugin_that_cannot_be_loaded_is_refused_before_any_fit(project, source, use, complaint):
    project.write("bad.py", source)
    project.study(methods={"Bad": {"use": use}})
    with pytest.raises(InputError, match=complaint):
        project.run()
    assert not (project.folder / "out").exists()


def test_a_measure_may_take_parameters_ask_for_rows_and_return_several_numbers(project):
    project.code("""
        def keyed(X, y):
            return Fit(ols(X, y), extras={np.int64(1): 2})

        def errors(fit, data, test, power=1):
            parts = {"in": data, "out": test}
            return {name: np.mean(abs(y - X @ fit.coef) ** power) for name, (X, y) in parts.items()}

        def me(fit, truth, others):
            return others["OLS"].coef[0] - fit.coef[0] + fit.extras.get("1", 0)
    """)
    data = {"n": 20, "beta": [1, 2, 0], "test": 9}
    measures = [{"use": "own.py:errors", "power": 2}, "own.py:me", "rmspe"]
    project.study(data=data, methods={"OLS": "own.py:ols", "Keyed": "own.py:keyed"}, measures=measures)
    fits = project.run().replications()
    np.testing.assert_allclose(fits["errors[out]"], fits["rmspe"] ** 2)
    rows = project.data(1).training()
    assert fits["errors[in]"][0] == pytest.approx(np.linalg.lstsq(rows.X, rows.y)[1][0] / 20)
    assert fits["me_measure"].tolist() == [0] * 10 + [2] * 10
    assert (fits["me"] > 0).all()


def test_a_generator_may_give_a_structured_second_moment_and_have_further_rows(project):
    project.code("""
        def draw(rng, n):
            X, beta = rng.normal(size=(n, 3)), rng.normal(size=3)
            return Dataset(X, X @ beta, beta, {"ar1": 0.5})

        def ones(X, y):
            return Fit(np.ones(3), extras={"spoiled": int((abs(y) > 50).sum())})

        def by_hand(fit, truth, test):
            assert len(test.y) == 25 and np.allclose(test.y, test.X @ truth.beta)
            return (1 - truth.beta) @ 0.5 ** abs(np.subtract.outer(*[range(3)] * 2)) @ (1 - truth.beta)
    """)
    data = {"use": "own.py:draw", "n": 10, "test": 25, "outliers": {"fraction": 0.2, "shift": 100}}
    project.methods("ones", data=data, measures=["own.py:by_hand", "extras.spoiled"])
    fits = project.run().replications()
    np.testing.assert_allclose(fits["me"], fits["by_hand"])
    assert set(fits["extras.spoiled"]) == {2}


SOURCE = """
import math
LIMIT = 3
def helper(x): return math.sqrt(x)
def other(x): return 1
def f(x): return helper(x) + LIMIT
"""


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("sqrt", "exp", True),
        ("LIMIT = 3", "LIMIT = 3.0", True),
        ("import math", "import cmath as math", True),
        ("import math", "import math\nfrom numpy import *", True),
        ("def other", "@register\ndef other", True),
        ("return 1", "return 2", False),
        ("import math", '"""Words."""\nimport math  # more words\nimport json\n\n', False),
        ("+ LIMIT\n", "+ (LIMIT)\r\nif __name__ == '__main__':\n    print(f(1))", False),
    ],
)
def test_a_fingerprint_changes_with_all_that_can_change_a_result(old, new, matters):
    before, after = (
        read_source(text.encode(), "", "f").digest for text in (SOURCE, SOURCE.replace(old, new))
    )
    assert (before != after) == matters


@pytest.mark.parametrize(
    "call", ["globals()[x](x)", "getattr(sys.modules[__name__], x)(x)", "eval(x)", "ols('y ~ other(x)')"]
)
def test_functions_that_may_be_reached_by_name_count(call):
    source = SOURCE.replace("helper(x) +", f"{call} +")
    edited = source.replace("return 1", "return 2")
    assert read_source(source.encode(), "", "f").digest != read_source(edited.encode(), "", "f").digest


def test_a_librarys_compiled_files_are_used_wherever_python_keeps_them(project, outside, monkeypatch):
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(outside))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    project.code("def late(X, y):\n    import wave\n    return ols(X, y)")
    project.methods("late")
    project.run()
    [compiled] = outside.rglob("wave.*.pyc")
    written = compiled.stat().st_mtime_ns
    project.run("again")
    assert compiled.stat().st_mtime_ns == written
