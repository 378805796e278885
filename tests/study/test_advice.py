"""A newcomer's mistake gets advice that leads to what was meant, and never a guess at another thing."""

import re

import numpy as np
import pandas as pd
import pytest

from simstudy import Estimate, load_results, run_study
from simstudy.datafile.sheet import no_such_column
from simstudy.errors import InputError, suggestion
from simstudy.kinds.estimation.results import result_values
from simstudy.plugins.plugin import describe_error
from simstudy.plugins.returns import BadReturn
from simstudy.study.load import load_study

LAW = "normal: {mean: 0, sd: 1}"
METHOD = "{use: mte, t: 0.03}"
CODE = """
def draw(rng, n=5): return rng.normal(size=n)
def without_rng(n): return [0] * n
def mean(data): return data.mean()
def backwards(y, X): return X.T @ y
"""


@pytest.fixture
def estimation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(CODE)
    data = {"use": "mine.py:draw", "truth": {"mu": 0}}
    return {"replications": 2, "data": data, "methods": {"A": "mine.py:mean"}}


@pytest.mark.parametrize(
    ("typed", "known"),
    [("power", "lower"), ("lm", "m"), ("conditions", "definitions"), ("shape", "scale"), ("me", "me")],
)
def test_another_word_is_no_typo_and_nothing_suggests_itself(typed, known):
    assert suggestion(typed, [known]) == ""


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("power", "called 'reject'"),
        ("EDR", "called 'reject'"),
        ("rbias", "called 'relative_bias'"),
        ("relprec", "called 'relative_precision'"),
        ("becover", "called 'bias_eliminated_coverage'"),
        ("se", "called 'model_se'"),
        ("RE", "of: mse, relative_to"),
        ("stderr_medain", "mean 'stderr_median'"),
        ("me_median", "needs a regression"),
    ],
)
def test_measures_of_simdesign_and_rsimsum(estimation, typed, advice):
    with pytest.raises(InputError, match=advice):
        load_study(estimation | {"measures": [typed]})


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("seed: 1", "nsim: 1", "called 'replications'"),
        ("seed: 1", "tables: {rows: [n]}", "main: {rows: ...}"),
        ("seed: 1", "discard: seconds > 1 | !converged", "Write and, or and not"),
        ("seed: 1", "n_jobs: 1", "--jobs"),
        ("  beta:", "  sd: 2\n  beta:", "called 'error_scale'"),
        ("  beta:", "  seed: 2\n  beta:", "top of the file"),
        ("  beta:", "  outliers: 0.1\n  beta:", "the keys: fraction"),
        ("  beta:", "  d: [5, 9]\n  beta:", "under grid"),
        ("[1, 2, 0]", "c(1, 2, 0)", "brackets and commas"),
        (LAW, "chisq: {df: 3}", "called 'chi2'"),
        (LAW, "expon: {rate: 3}", "1 / rate"),
        (LAW, "gamma: {shape: 3}", "calls it a"),
        (LAW, "normal: {var: 4}", "square root"),
        (METHOD, "{use: ls_lasso, lam: [1, 2]}", "under grid"),
        (METHOD, "sklearn.linear_model.Lasso", "mean 'sklearn.linear_model:Lasso'"),
        (METHOD, "'sklearn:Lasso'", "its whole module"),
        (LAW, "t(3): {}", "{t: {df: 3}}"),
        (LAW, "lognorm: {meanlog: 1}", "exp(meanlog)"),
        (METHOD, "own.py", "own.py:fit"),
        (METHOD, "own.py::fit", "one colon"),
    ],
)
def test_habits_from_other_software(refusal, old, new, advice):
    assert advice in refusal({old: new})


@pytest.mark.parametrize("typed", ["lm", "ridge", "elastic_net", "scad"])
def test_the_method_that_is_advised_exists(load, refusal, typed):
    advised = re.search(r"\{use: .*?\}", refusal({METHOD: typed}))[0]
    assert load({METHOD: advised}).method_labels[0] == "A"


def test_parameters_in_the_wrong_place(estimation):
    data = {"use": "mine.py:without_rng", "n": 5, "truth": {"mu": 0}}
    with pytest.raises(InputError, match="takes rng first"):
        load_study(estimation | {"data": data})
    with pytest.raises(InputError, match="Swap the two"):
        load_study(estimation | {"data": {"n": 9, "beta": [1]}, "methods": {"A": "mine.py:backwards"}})


@pytest.mark.parametrize(
    ("result", "advice"),
    [
        ((1.0, 0.1), r"Estimate\(value, stderr\)"),
        ({"estimate": 1.0, "se": 0.1}, "called value, stderr"),
        (Estimate(0, lower=1, upper=-1), "lower end comes first"),
        (True, "For a test"),
        (np.True_, "For a test"),
        (Estimate(p=np.nan), "returned nan as its p-value"),
    ],
)
def test_results_of_the_wrong_form(result, advice):
    with pytest.raises(BadReturn, match=advice):
        result_values(result, ["mu"])


def test_a_wrong_field_of_an_estimate():
    with pytest.raises(TypeError) as caught:
        Estimate(1, se=2)
    assert "Here it is called 'stderr'" in describe_error(caught.value)


def test_a_study_and_its_folder_are_mistaken_for_each_other(estimation, tmp_path):
    (tmp_path / "mine.yaml").write_text(str(estimation))
    run_study("mine.yaml", jobs=1)
    for typed in ("mine.yaml", "mine", "results"):
        with pytest.raises(InputError, match=r"Did you mean 'results.mine'"):
            load_results(typed)
    for typed, advice in {"mine": "mean 'mine.yaml'", "results": "is a folder", "mine.py": "is code"}.items():
        with pytest.raises(InputError, match=advice):
            load_study(typed)


def test_a_formula_for_a_column():
    assert "Formulas are not read" in str(no_such_column("y~a+b", ["y", "a", "b"]))


def test_a_split_as_one_number(estimation):
    with pytest.raises(InputError, match="the keys: train"):
        load_study(estimation | {"data": {"file": "d.csv", "response": "y", "split": 0.7}})


@pytest.mark.parametrize(
    ("name", "values"), [("Method", list("aaaabb")), ("model", list("aaabbb")), ("n", [5, 9] * 3)]
)
def test_imported_groups_are_never_pooled_unasked(tmp_path, name, values):
    path = tmp_path / "fits.csv"
    others = {"ok": [1, 1, 1, 0, 1, 1], "seed": range(6), "version": 2, "label": [f"_{v}" for v in values]}
    pd.DataFrame({"b": np.arange(6) / 7, name: values} | others).to_csv(path, index=False)
    estimates = {"file": str(path), "estimate": "b"}
    with pytest.raises(InputError, match=f"'{name}' divides the rows"):
        load_study({"estimates": estimates})
    assert len(load_study({"estimates": estimates | {"by": [name]}}).scenarios) == 2
