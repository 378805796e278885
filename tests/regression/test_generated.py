"""The validation and test rows of a generator come from the replication's own model, or are refused."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from simstudy import Dataset, run_study
from simstudy.errors import InputError
from simstudy.kinds.regression.datasets import checked_dataset
from simstudy.kinds.regression.fits import fit_values
from simstudy.kinds.regression.generated import outline_dataset
from simstudy.plugins.returns import BadReturn
from simstudy.records import Rows
from simstudy.study.load import load_study

CODE = """
import numpy as np
from simstudy import Dataset

def draw(rng, model, random=True, family="gaussian", n=100):
    beta = 2 * rng.normal(size=3) if random else np.array([2.0, 0, 1])
    X = rng.normal(size=(n, 3))
    signal = X @ beta
    noise = rng.normal(size=n)
    clean = None
    y = {
        "linear": signal + noise,
        "noiseless": signal,
        "skewed": signal + np.exp(noise),
        "wild": signal + np.exp(X[:, 0]) * rng.standard_cauchy(n),
        "logistic": 1.0 * (rng.logistic(size=n) < signal),
        "counts": rng.poisson(np.exp(signal.clip(max=30))),
        "censored": np.maximum(signal + noise, 0),
        "exponential": np.exp(signal + noise),
        "smooth": np.tanh(signal) + noise,
    }.get(model, signal + noise)
    if model.endswith("leverage"):
        X[:20] += 10
        clean = np.arange(n) >= 20 if model == "flagged leverage" else None
    return Dataset(X, y, beta, "identity", clean, family=family)

def curved(rng):
    X = rng.normal(size=(200, 2))
    return Dataset(X, X[:, 0] ** 2, None)

def gap(fit, truth, test):
    \"""The share of test rows that the true slopes misclassify, less the share that they should.\"""
    signal = test.X @ truth.beta
    return np.mean((signal > 0) != test.y) - np.mean(1 / (1 + np.exp(np.abs(signal))))
"""


@pytest.fixture(autouse=True)
def own_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(CODE)


def study(**data):
    return {"replications": 5, "data": {"use": "own.py:draw", **data}, "methods": {"Oracle": "oracle"}}


def test_a_logistic_generator_with_random_slopes_has_test_rows_from_its_own_model():
    given = study(model="logistic", family="binomial", test=5000) | {"measures": ["own.py:gap"]}
    results = run_study(given, "out", jobs=1, checks=False)
    fits = results.replications()
    assert fits["gap"].abs().max() < 0.02
    assert fits["misclassification"].max() < 0.4
    assert "y from the binomial model" in " ".join(results.table("markdown").split())


def test_a_generator_with_no_true_slopes_is_judged_and_tuned_on_test_rows():
    tree = {"use": "sklearn.tree:DecisionTreeRegressor", "max_depth": {"tune": [1, 8], "by": "oracle"}}
    ridge = {"use": "sklearn.linear_model:Ridge", "alpha": {"tune": [1, 1e9], "by": "oracle"}}
    data = {"use": "own.py:curved", "test": 2000}
    results = run_study(study() | {"data": data, "methods": {"Tree": tree, "Ridge": ridge}}, "out", jobs=1)
    errors = results.replications().groupby("method")["rmspe"].mean()
    assert errors["Ridge"] == pytest.approx(np.sqrt(2), abs=0.1)  # the sd of a chi-square with 1 df
    assert errors["Tree"] < 0.6
    table = results.table("markdown")
    assert "must all draw from one model" in table
    assert "CSR" not in table and "real data" not in table
    with pytest.raises(InputError, match="only test rows can judge"):
        load_study(study(use="own.py:curved"))
    with pytest.raises(InputError, match="must be told the truth"):
        load_study(study(**data))


def test_a_model_that_is_linear_only_on_its_training_rows_is_judged_by_its_own_predictions():
    class Clipped(LinearRegression):
        def predict(self, X):
            return super().predict(X).clip(0, 9)

    X = np.arange(10.0)[:, None]
    test = Rows(np.array([[-5.0], [20.0]]), np.zeros(2))
    values = fit_values(Clipped().fit(X, X[:, 0]), X, (), lambda: test)
    assert values["predictions"].tolist() == [0, 9]


@pytest.mark.parametrize("n", [30, 256, 5000])
@pytest.mark.parametrize("order", ["none", "fixed", "serial", "grid", "classes", "outliers first"])
def test_rows_in_an_order_are_told_from_those_in_none(order, n):
    rng = np.random.default_rng(n)
    fixed = rng.normal(size=(n, 20))

    def draw():
        X = fixed.copy() if order == "fixed" else rng.standard_t(2, size=(n, 20))
        y = rng.normal(size=n)
        if order == "serial":
            y = np.convolve(rng.normal(size=n + 9), np.ones(10), "valid")
        if order == "grid":
            X[:, 3] = np.arange(n) / n
        if order == "classes":
            y = np.repeat([0, 1], n // 2)
        return Dataset(X, y, None, clean=np.arange(n) >= n / 4 if order == "outliers first" else None)

    outline = outline_dataset(draw(), iter(draw, None))
    assert outline["is_ordered"] == (order not in ("none", "fixed", "serial"))


def test_ordered_rows_are_held_out_only_as_whole_calls():
    with pytest.raises(InputError, match="multiple of 100"):
        load_study(study(model="flagged leverage", random=False, test=150))
    load_study(study(model="flagged leverage", random=False, test=200))


def test_a_linear_model_may_refuse_rows_beyond_its_data():
    class Guarded(LinearRegression):
        def predict(self, X):
            assert X.min() >= 0
            return super().predict(X)

    X = np.arange(10.0)[:, None]
    assert fit_values(Guarded().fit(X, X[:, 0]), X, (), lambda: None)["coef"] == pytest.approx([1])


@pytest.mark.parametrize("part", ["test", "validation"])
def test_it_is_refused_if_it_does_not_name_its_family(part):
    with pytest.raises(InputError, match=f"cannot supply {part} rows.*name its family"):
        load_study(study(model="logistic", **{part: 50}))


@pytest.mark.parametrize("n", [20, 100, 3000])
@pytest.mark.parametrize(
    ("model", "is_linear"),
    [
        *[(model, True) for model in ("linear", "noiseless", "skewed", "wild", "flagged leverage")],
        *[(model, False) for model in ("logistic", "counts", "censored", "exponential", "smooth")],
    ],
)
def test_trial_draws_tell_a_linear_model_from_others(model, is_linear, n):
    own = {}
    exec(CODE, own)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        first, *further = (own["draw"](rng, model, n=n) for _ in range(41))
        assert outline_dataset(first, further)["can_move_rows"] == is_linear


def test_tables_say_when_rows_were_moved_onto_other_slopes():
    def notes(**data):
        return " ".join(load_study(study(**data)).sections[0].notes)

    assert "assumes that the errors do not depend on the coefficients" in notes(model="linear", test=9)
    assert notes(model="linear") == notes(model="logistic", random=False, test=9) == ""


def test_a_linear_rival_model_is_refused_for_whole_responses():
    with pytest.raises(InputError, match="a rival model is linear"):
        load_study(study(model="logistic", random=False, outliers={"count": 3, "beta": [1]}))


@pytest.mark.parametrize(
    ("y", "family", "complaint"),
    [
        ([0, -1], "binomial", "response -1, and a binomial response is 0 or 1"),
        ([0, 0.5], "poisson", "a poisson response is a count"),
        ([0, 1], "logistic", "none of gaussian, binomial, poisson"),
        ([0, 1], "gaussian", "no second moment"),
    ],
)
def test_a_data_set_must_suit_its_family(y, family, complaint):
    with pytest.raises(BadReturn, match=complaint):
        checked_dataset(Dataset(np.eye(2), y, [1, 1], family=family))
