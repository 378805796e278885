"""The least squares paths, against their optimality conditions and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet

from simstudy.estimators.solvers.path import LeastSquaresPath


def problem(rng, n, d, correlation):
    X = np.sqrt(1 - correlation) * rng.normal(size=(d, n)) + np.sqrt(correlation) * rng.normal(size=n)
    return np.vstack([np.ones(n), X + 3]), X[:3].sum(axis=0) + rng.normal(size=n) + 5


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.integers(8, 80),
    st.integers(3, 300),
    st.sampled_from([0, 0.5, 0.995]),
    st.sampled_from([0, 0.02, 0.5, 1]),
    st.booleans(),
)
def test_every_point_is_optimal(n, d, correlation, l1_ratio, warm):
    rng = np.random.default_rng([n, d])
    Z, y = problem(rng, n, d, correlation)
    Z[-1] = Z[-2]
    weights, factors = rng.random(n) * (np.arange(n) % 5 > 0), rng.uniform(0.5, 2, d + 1)
    factors[:2], factors[2] = 0, np.inf
    path = LeastSquaresPath(Z, y, weights, factors)
    lams = max(path.largest_l1, 0.01) / max(l1_ratio, 0.01) * np.geomspace(1, 1e-3, 1 + n % 30)[:, None]
    l1, l2 = lams * l1_ratio, lams * (1 - l1_ratio)
    coefs = path.solve(l1[:, 0], l2[:, 0], rng.normal(size=d + 1) if warm else None)
    assert not coefs[:, 2].any()
    gradients = np.delete((y - coefs @ Z) * weights @ Z.T / weights.sum(), 2, axis=1)
    coefs, factors = np.delete(coefs, 2, axis=1), np.delete(factors, 2)
    slack = np.abs(gradients - factors * (l2 * coefs + l1 * np.sign(coefs))) - l1 * factors * (coefs == 0)
    assert slack.max() < 1e-7


@pytest.mark.parametrize(("n", "d"), [(100, 10), (30, 120)])
def test_standardised_fit_is_scikit_learns(rng, n, d):
    Z, y = problem(rng, n, d, 0.3)
    factors, spreads = np.append(0, np.ones(d)), Z[1:].std(axis=1)
    [coef] = LeastSquaresPath(Z, y, np.ones(n), factors, standardise=True).solve(0.06, 0.04)
    theirs = ElasticNet(0.1, l1_ratio=0.6, tol=1e-13, max_iter=10**5).fit(Z[1:].T / spreads, y)
    np.testing.assert_allclose(coef, [theirs.intercept_, *theirs.coef_ / spreads], atol=1e-7)


def test_the_path_starts_empty_and_can_end_early(rng):
    Z, y = problem(rng, 50, 200, 0)
    path = LeastSquaresPath(Z, y, np.ones(50), np.append(0, np.ones(200)))
    sizes = np.count_nonzero(path.solve(path.largest_l1 * np.geomspace(1, 0.01, 100), most=10)[:, 1:], axis=1)
    assert sizes[0] == 0 < sizes[1]
    assert sizes[:-1].max() <= 10 < sizes[-1]


def test_free_variables_are_fitted_exactly_even_if_one_is_redundant(rng):
    Z = rng.normal(size=(7, 40)).cumsum(axis=0)
    Z[3] = Z[0] - 2 * Z[1]
    y = Z.sum(axis=0) + rng.normal(size=40)
    weights = rng.uniform(size=40) * (np.arange(40) > 4)
    factors = np.array([0.0, 0, 1, 0, 1, 0, 1])
    [coef] = LeastSquaresPath(Z, y, weights, factors).solve(0.05)
    gradients = Z @ (weights * (y - coef @ Z)) / weights.sum()
    assert coef[3] == 0
    assert np.count_nonzero(coef) == 6
    np.testing.assert_allclose(gradients, 0.05 * factors * np.sign(coef), atol=1e-9)
