"""The exact LAD solver against scipy's linear programming."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.stats import median_abs_deviation

from simstudy.estimators.lad_lasso import fit_lad_lasso
from simstudy.estimators.solvers import lad
from simstudy.estimators.solvers.lad import minimise_lad


def least_objective(X, y, penalties):
    """By the dual: the most that y'a can be with |a_i| <= 1 and |X'a|_j <= penalties_j."""
    return -linprog(-y, A_ub=np.vstack([X.T, -X.T]), b_ub=np.tile(penalties, 2), bounds=(-1, 1)).fun


def assert_solves(X, y, penalties, start):
    assert minimise_lad(X.T.copy(), y, penalties, start)
    objective = np.abs(y - X @ start).sum() + penalties @ np.abs(start)
    assert objective == pytest.approx(least_objective(X, y, penalties), rel=1e-8, abs=1e-8)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 9), st.booleans(), st.booleans())
def test_ties_degenerate_vertices_and_repeated_columns(seed, n, d, repeated, penalised):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-1, 2, (n, d)).astype(float), rng.integers(-2, 3, n).astype(float)
    X[:, -1] = X[:, 0] if repeated else X[:, -1]
    assert_solves(X, y, rng.integers(0, 4, d) * float(penalised), rng.normal(size=d) * (seed % 2))


@pytest.mark.parametrize("kind", ["continuous", "tied", "skewed", "rare dummies"])
@pytest.mark.parametrize(
    ("n", "d", "lam"),
    [(3000, 6, 0), (3000, 6, 40), (600, 50, 5), (300, 125, 0), (300, 140, 0.5), (40, 300, 6)],
)
def test_problems_that_are_reduced_first(rng, kind, n, d, lam):
    X = rng.normal(size=(n, d))
    X = {"tied": X.round(), "skewed": np.exp(2 * X), "rare dummies": 1.0 * (X > 2)}.get(kind, X)
    X[:, 0] = 1
    y = X[:, :3].sum(axis=1) + rng.standard_t(2, n)
    penalties = np.append(0.0, np.full(d - 1, lam))
    assert_solves(X, y.round() if kind == "tied" else y, penalties, np.zeros(d))


def test_so_many_rows_that_a_sample_goes_first(rng):
    group = rng.integers(0, 2, 250_001)
    y = 2 * group + rng.standard_cauchy(len(group))
    fit = fit_lad_lasso(group[:, None], y, penalty="none")
    least = sum(np.abs(part - np.median(part)).sum() for part in (y[group == 0], y[group == 1]))
    assert fit.converged and np.abs(y - fit.intercept - fit.coef * group).sum() == pytest.approx(
        least, rel=1e-12
    )


@pytest.mark.parametrize("penalty", ["lasso", "adaptive_lasso"])
def test_a_given_lam_means_what_the_manual_says(regression, penalty):
    X, y, _ = regression()
    fit = fit_lad_lasso(X, y, penalty=penalty, lam=0.05)
    slopes = median_abs_deviation(X, scale="normal")
    if penalty == "adaptive_lasso":
        slopes = fit.extras["scale"] / np.abs(fit_lad_lasso(X, y, penalty="none").coef)
    slopes *= len(y) * 0.05
    objective = np.abs(y - fit.intercept - X @ fit.coef).sum() + slopes @ np.abs(fit.coef)
    assert objective == pytest.approx(least_objective(sm.add_constant(X), y, np.append(0, slopes)))


def test_standard_errors_agree_with_statsmodels(regression):
    X, y, _ = regression(n=4000, wild=0)
    fit, theirs = fit_lad_lasso(X, y, penalty="none"), sm.QuantReg(y, sm.add_constant(X)).fit(vcov="iid")
    np.testing.assert_allclose([fit.intercept_stderr, *fit.stderr], theirs.bse, rtol=0.12)


def test_says_when_the_penalty_has_not_settled(regression, monkeypatch):
    X, y, _ = regression()
    assert fit_lad_lasso(X, y, lam="log_n").converged
    monkeypatch.setattr(lad, "_LINEARISATIONS", 1)
    assert not fit_lad_lasso(X, y, lam="log_n").converged


def test_the_manuals_parameters_give_the_lad_lasso_of_wang_li_and_jiang(rng):
    X = rng.normal(size=(60, 6))
    y = X @ [2, 1, 0.5, 0, 0, 0] + 2 * rng.standard_t(3, 60)
    penalties = np.log(60) / np.abs(fit_lad_lasso(X, y, penalty="none", fit_intercept=False).coef)
    coef = fit_lad_lasso(X, y, scale=1, lam=np.log(60) / 60, fit_intercept=False).coef
    objective = np.abs(y - X @ coef).sum() + penalties @ np.abs(coef)
    assert objective == pytest.approx(least_objective(X, y, penalties))
