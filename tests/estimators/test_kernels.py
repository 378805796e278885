"""The building blocks against numpy."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import median_abs_deviation

from simstudy.estimators.design import design_of
from simstudy.estimators.kernels.cholesky import factorise, inverse_of, leverages_of
from simstudy.estimators.kernels.linalg import gram_of
from simstudy.estimators.kernels.order import median, select, select_size
from simstudy.estimators.kernels.stepwise import eliminate, least_rises

quick = settings(derandomize=True, deadline=None, max_examples=60)


@quick
@given(st.lists(st.floats(-1e300, 1e300) | st.sampled_from([0.0, 1.0]), min_size=1), st.integers(0))
def test_select(values, rank):
    assert select(np.array(values), rank % len(values)) == sorted(values)[rank % len(values)]


@quick
@given(st.integers(1, 6000), st.floats(0, 1), st.sampled_from(["normal", "tied", "sorted", "periodic"]))
def test_order_statistics_of_many_values(n, share, kind):
    values = np.random.default_rng(n).normal(size=n)
    periodic = values + 9 * (np.arange(n) % round(n ** (1 / 3)) == 0)
    values = {"tied": values.round(), "sorted": np.sort(values), "periodic": periodic}.get(kind, values)
    assert select_size(values, int(share * (n - 1))) == np.sort(np.abs(values))[int(share * (n - 1))]
    assert median(values, 0.0, False) == np.median(values)
    assert median(values, 0.5, True) == np.median(np.abs(values - 0.5))


@quick
@given(st.integers(1, 160), st.integers(200, 2500))
def test_gram_inverse_and_leverages(p, n):
    rng = np.random.default_rng([p, n])
    Z, weights = rng.normal(size=(p, n)), rng.random(n)
    gram, inverse = gram_of(Z, weights), np.linalg.inv(Z * weights @ Z.T)
    np.testing.assert_allclose(gram, Z * weights @ Z.T, atol=1e-9)
    assert factorise(gram) == 0
    np.testing.assert_allclose(inverse_of(gram), inverse, atol=1e-12)
    np.testing.assert_allclose(leverages_of(Z, gram), np.sum(Z * (inverse @ Z), axis=0))


def test_elimination_against_refitting(rng):
    Z, y = rng.normal(size=(7, 40)).cumsum(axis=0), rng.normal(size=40)
    order, rises = eliminate(np.linalg.inv(Z @ Z.T), np.linalg.lstsq(Z.T, y)[0], 1)
    squares = [np.linalg.lstsq(Z[order[:size]].T, y)[1].item() for size in range(1, 8)]
    assert order[0] == 0
    np.testing.assert_allclose(rises, -np.diff(squares))


def test_the_worth_of_a_variable_beside_its_best_substitute(rng):
    Z, y = rng.normal(size=(6, 40)).cumsum(axis=0), rng.normal(size=40)

    def squares(*rows):
        return np.linalg.lstsq(Z[list(rows)].T, y)[1].item()

    others = [(), (2,), (3,), (4,), (5,)]
    expected = [min(squares(1 - j, *extra) - squares(0, 1, *extra) for extra in others) for j in (0, 1)]
    np.testing.assert_allclose(least_rises(Z, y, np.ones(40), np.arange(2))[1], expected)


def test_threads_can_make_the_first_fits_together():
    script = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from simstudy.estimators.mte import fit_mte
X = np.random.default_rng(0).normal(size=(50, 3))
print(*ThreadPoolExecutor(8).map(lambda _: round(fit_mte(X, 2 * X[:, 0]).coef[0]), range(8)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["2"] * 8


@pytest.mark.parametrize("n", [2, 3, 40, 41, 2500, 2501])
def test_short_and_long_columns_are_standardised_by_median_and_mad(rng, n):
    X = rng.exponential(size=(n, 200))
    design = design_of(X, X[:, 0], fit_intercept=True, drop_redundant=False)
    np.testing.assert_allclose(design.centres[:-1], np.median(X, axis=0))
    np.testing.assert_allclose(design.scales[:-1], median_abs_deviation(X, scale="normal"))
    X[1, 150] = np.nan
    with pytest.raises(ValueError, match=r"X\[1, 150\] is missing"):
        design_of(X, X[:, 0], fit_intercept=True)
