"""What a fit tells its user: the summary, and the warnings about its outliers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.exceptions import NotFittedError

from simstudy import LADLasso, MTELasso
from tests.fitting.regressors import both, diffuse


def test_summary_at_t_zero_is_that_of_least_squares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = 0.03 + X @ [1, 0.04] + rng.normal(size=2000)
    ours = MTELasso(t=0, penalty="none").fit(X, y).summary(alpha=0.1).to_frame()
    theirs = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC1")
    assert list(ours.index) == ["(intercept)", "x0", "x1"]
    assert ours["coef"].to_numpy() == pytest.approx(theirs.params, abs=1e-6)
    assert ours["stderr"].to_numpy() == pytest.approx(theirs.bse, rel=0.02)
    assert ours["p"].to_numpy() == pytest.approx(theirs.pvalues, abs=0.01)
    assert ours[["lower", "upper"]].to_numpy() == pytest.approx(theirs.conf_int(0.1), abs=1e-3)


def test_summary_text(X, y):
    X = X.rename(columns={"dose": "\x1b[31m[b]dose"}, index=lambda i: f"p{i}")
    model = MTELasso().fit(X, y.set_axis(X.index))
    text = str(model.summary())
    for part in (
        "growth",
        "\\x1b[31m[b]dose",
        f"t = {model.t_:.4g}",
        "p3, p10, p29",
        "soil = clay",
        "allow for the search among 5 columns",
    ):
        assert part in text


@both
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_summary_of_an_empty_exact_fit(regressor, fit_intercept, X):
    text = str(regressor(fit_intercept=fit_intercept).fit(X, np.zeros(80)).summary())
    assert "Not selected: dose" in text
    assert "nan" not in text


def test_summary_explains_a_scale_of_zero(X):
    y = (2 * X["dose"]).where(X.index >= 10, 50)
    assert "Most rows lie exactly on the fit" in str(MTELasso().fit(X, y).summary())


def test_summary_needs_a_fit_and_a_level(X, y):
    with pytest.raises(NotFittedError):
        MTELasso().summary()
    with pytest.raises(ValueError, match="alpha must lie between 0 and 1"):
        MTELasso().fit(X, y).summary(alpha=95)


def test_the_summary_counts_a_row_as_often_as_it_was_seen():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    y = 5 * X[:, 0] + rng.normal(size=60) + 50 * (np.arange(60) < 18)
    counts = np.repeat([1, 2, 0, 4], [10, 8, 2, 40])
    summary = MTELasso(force=[1]).fit(X, y, sample_weight=counts).summary()
    assert summary.outliers() == list(range(18))
    assert "Rows: 186 Outliers: 26" in " ".join(str(summary).split())
    assert summary.warnings() == []
    assert "Forced in, with ordinary p-values: x1" in str(summary)


@pytest.mark.parametrize(("slopes", "shrink"), [(0, "auto"), (0, False), (0.4, "auto"), (2, "auto")])
def test_useless_variables_are_seldom_called_significant(slopes, shrink):
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(100):
        X = rng.normal(size=(90, 25))
        model = MTELasso(shrink=shrink).fit(X, slopes * (X[:, 0] + X[:, 1]) + rng.normal(size=90))
        wrong += bool(set(model.summary().established()) - ({"x0", "x1"} if slopes else set()))
    assert wrong <= 7


def test_summary_of_a_shrunken_fit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 200)) + rng.normal(size=(60, 1))
    text = " ".join(
        str(MTELasso().fit(X, 9 * X[:, 3] + X.sum(axis=1) / 2 + rng.normal(size=60)).summary()).split()
    )
    for part in ("Fit: shrunken", "ridge (", "selected by projection", "Firmly established:", "the 30 terms"):
        assert part in text


def test_many_outliers_are_announced(X, y):
    with pytest.warns(UserWarning, match=r"flags 2\d of 80 rows"):
        model = MTELasso().fit(X, y + 40 * (X.index >= 55))
    assert str(model.summary()).splitlines()[1].startswith("WARNING: The fit flags")


@pytest.mark.parametrize(
    "model", [MTELasso(), MTELasso(shrink=False), MTELasso(lam="cv"), LADLasso(), LADLasso(shrink="auto")]
)
@pytest.mark.parametrize("weight", [None, 25])
def test_tests_agree_with_the_printed_errors_and_intervals(model, weight):
    for seed in range(5):
        table = model.fit(*diffuse(seed), sample_weight=weight).summary().to_frame()
        assert table["z"].to_numpy() == pytest.approx(table["coef"] / table["stderr"])
        significant = table[table["p"] < 0.05]
        assert (significant["lower"] * significant["upper"] > 0).all()
        assert (table["p"][table["z"].abs() > 3] < 0.05).all()


@pytest.mark.parametrize(("side", "relation"), [(1, ">="), (-1, "<=")])
@pytest.mark.parametrize("n", [100, 20_000])
def test_a_column_whose_end_is_rejected_is_named(side, relation, n):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 2)), columns=["age", "dose"])
    y = X["age"] + 300 * (side * X["dose"] - 0.7).clip(0) ** 2 + rng.normal(0, 0.2, n)
    with pytest.warns(UserWarning, match=f"rows with dose {relation}") as caught:
        model = MTELasso().fit(X, y)
    assert "age" not in str(caught[0].message)
    assert "WARNING: The fit flags" in str(model.summary())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n", "d"), [(200, 20), (100, 5), (3000, 10)])
def test_a_cluster_of_bad_leverage_points_is_noted_without_a_warning(n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    y = 3 * X[:, 0] + 2 * X[:, 1] + rng.normal(size=n)
    X[: n // 5] += 5
    text = str(MTELasso().fit(X, y).summary())
    assert "WARNING" not in text
    assert f"{n // 5} of the outliers form a group" in text


@pytest.mark.parametrize("far_rows", [0, 30])
def test_curvature_along_several_columns_brings_a_warning(far_rows):
    rng = np.random.default_rng(0)
    size = rng.uniform(-1, 1, 400)
    X = size[:, None] + rng.normal(0, 0.05, (400, 4))
    y = size + 300 * (size - 0.7).clip(0) ** 2 + rng.normal(0, 0.2, 400)
    X[:far_rows] -= 10
    with pytest.warns(UserWarning, match=r"rows with x\d >="):
        MTELasso().fit(X, y)


@pytest.mark.filterwarnings("error")
def test_scattered_outliers_bring_no_warning():
    for seed in range(20):
        X, y = diffuse(seed, n=100, d=20)
        y[:18] += 20
        MTELasso().fit(X, y)
