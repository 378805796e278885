"""Each rival against an outside implementation or a limiting case."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import huber
from scipy.stats import median_abs_deviation
from sklearn.linear_model import Lasso
from statsmodels.robust.resistant_linear_model import RLMDetSMM

from simstudy.estimators.mte import fit_mte
from simstudy.estimators.rivals.classical import fit_m, fit_mm
from simstudy.estimators.rivals.oracle import fit_oracle
from simstudy.estimators.rivals.other_losses import fit_esl_lasso, fit_huber_lasso, fit_ls_lasso
from simstudy.estimators.rivals.sparse_lts import fit_sparse_lts
from simstudy.records import Truth


def parameters(fit):
    return [fit.intercept, *fit.coef]


@pytest.mark.parametrize(
    ("fit", "limit"),
    [
        (fit_ls_lasso, {}),
        (fit_huber_lasso, {"k": 1e6}),
        (fit_esl_lasso, {"gamma": 1e12}),
        (fit_sparse_lts, {"keep": 1, "reweight": False}),
    ],
)
def test_the_least_squares_limit_is_scikit_learns_lasso(regression, fit, limit):
    X, y, _ = regression()
    X /= median_abs_deviation(X, scale="normal")
    theirs = Lasso(alpha=0.2 * 2, tol=1e-13).fit(X, y)
    ours = fit(X, y, penalty="lasso", lam=0.2, scale=2, **limit)
    np.testing.assert_allclose(parameters(ours), [theirs.intercept_, *theirs.coef_], atol=1e-7)


@pytest.mark.parametrize(
    ("fit", "tuning", "loss"),
    [
        (fit_huber_lasso, {}, lambda r: huber(1.345, r)),
        (fit_esl_lasso, {"gamma": 6}, lambda r: 1 - np.exp(-(r**2) / 6)),
    ],
)
def test_against_direct_minimisation(regression, fit, tuning, loss):
    X, y, beta = regression()
    direct = minimize(lambda b: loss(y - b[0] - X @ b[1:]).sum(), [2, *beta], tol=1e-10)
    np.testing.assert_allclose(parameters(fit(X, y, penalty="none", scale=1, **tuning)), direct.x, atol=1e-5)


def test_penalised_exponential_squared_loss_is_mte_at_large_t(regression):
    X, y, _ = regression()
    shared = {"lam": 0.02, "scale": 1.5}
    esl, mte = fit_esl_lasso(X, y, gamma=2, **shared), fit_mte(X, y, t=np.inf, **shared)
    np.testing.assert_allclose(parameters(esl), parameters(mte), atol=1e-7)


def test_least_trimmed_squares_against_every_subset(regression):
    X, y, _ = regression(n=12, d=2, wild=0.25, beta=(3, -2))
    A = sm.add_constant(X)
    fits = (np.linalg.lstsq(A[rows, :], y[list(rows)]) for rows in combinations(range(12), 9))
    best = min(fits, key=lambda fit: fit[1])[0]
    np.testing.assert_allclose(parameters(fit_sparse_lts(X, y, penalty="none", reweight=False)), best)


@pytest.mark.parametrize(
    ("fit", "theirs"),
    [
        (fit_m, lambda y, A: sm.RLM(y, A).fit()),
        (fit_mm, lambda y, A: RLMDetSMM(y, A).fit(scale_binding=True)),
    ],
)
def test_statsmodels_fits_come_back_in_the_users_units(regression, fit, theirs):
    X, y, _ = regression(d=3)
    ours, expected = fit(X, y), theirs(y, sm.add_constant(X))
    np.testing.assert_allclose(parameters(ours), expected.params, rtol=1e-4)
    np.testing.assert_allclose([ours.intercept_stderr, *ours.stderr], expected.bse, rtol=1e-3)
    assert ours.converged


@pytest.mark.parametrize("clean_rows", [True, False])
def test_the_oracle_is_least_squares_on_the_truth(regression, clean_rows):
    X, y, beta = regression()
    clean = np.arange(len(y)) >= 18
    rows = clean | (not clean_rows)
    fit = fit_oracle(X, y, truth=Truth(beta, None, clean), clean_rows=clean_rows)
    expected = sm.OLS(y[rows], sm.add_constant(X[rows, :3])).fit().params
    np.testing.assert_allclose(parameters(fit), [*expected, 0, 0, 0])


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_oracle_of_no_signal_is_empty(regression, fit_intercept):
    X, y, beta = regression()
    fit = fit_oracle(X, y, truth=Truth(0 * beta, None, np.ones(len(y), bool)), fit_intercept=fit_intercept)
    np.testing.assert_allclose(parameters(fit), [y.mean() * fit_intercept, *0 * beta])


@pytest.mark.parametrize("d", [6, 300])
@pytest.mark.parametrize("fit", [fit_ls_lasso, fit_huber_lasso, fit_esl_lasso, fit_sparse_lts])
def test_default_tuning_does_well_where_the_method_should(regression, fit, d):
    X, y, beta = regression(n=200, d=d, wild=0 if fit is fit_ls_lasso else 0.1)
    result = fit(X, y)
    assert result.coef[:3].all() and np.count_nonzero(result.coef) <= 3 + d / 10 + 2
    assert np.var(X @ (result.coef - beta)) < 0.5
