"""What the default promises, on few enough data sets to be quick. The bundled studies measure it closely."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from simstudy.estimators.mte import fit_mte

BETA = np.array([1, 1.5, 2, 1, 0, 0, 0, 0])


def correlated(rng, n, d):
    X = rng.normal(size=(n, d))
    for j in range(1, d):
        X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    return X


def wild_errors(rng, n):
    return np.where(rng.random(n) < 0.2, rng.normal(10, 6, n), rng.normal(size=n))


def correct(fit, beta):
    return np.array_equal(fit.coef != 0, beta != 0)


@pytest.mark.parametrize("penalty", ["adaptive_lasso", "none"])
def test_hawkins_bradu_kass(penalty):
    data = pd.read_csv(files("statsmodels.robust.tests") / "results" / "hbk.csv")
    fit = fit_mte(data[["X1", "X2", "X3"]], data["Y"], penalty=penalty)
    assert np.flatnonzero(fit.outliers).tolist() == list(range(10))
    assert fit.weights[10:14].min() > 0.9


def test_stack_loss():
    data = sm.datasets.stackloss.load_pandas()
    fit = fit_mte(data.exog, data.endog, shrink=False)
    assert (np.flatnonzero(fit.outliers) + 1).tolist() == [1, 2, 3, 4, 21]
    assert (fit.coef != 0).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("share", "centre", "rival"),
    [
        (0.3, 3, -BETA),
        (0.3, 3, BETA[::-1]),
        (0.3, 10 * np.eye(8)[0], 0 * BETA),
        (0.4, 100, BETA[::-1]),
        (0.45, 1e12, -BETA),
        (0.45, 1e200, 0 * BETA),
    ],
)
def test_bad_leverage_points(rng, share, centre, rival):
    fits, bad = [], round(200 * share)
    for _ in range(60):
        X = correlated(rng, 200, 8)
        X[:bad] = centre + rng.normal(size=(bad, 8))
        fits.append(fit_mte(X, np.append(X[:bad] @ rival, X[bad:] @ BETA) + rng.normal(size=200)))
    assert np.mean([correct(fit, BETA) for fit in fits]) >= 0.9
    assert np.median([np.abs(fit.coef - BETA).max() for fit in fits]) < 0.25


@pytest.mark.parametrize("d", [8, 20, 500])
def test_a_cluster_that_many_small_coefficients_could_absorb(rng, d):
    beta, right = np.append([3, -2], np.zeros(d - 2)), 0
    for _ in range(20):
        X = rng.normal(size=(200, d))
        y = X @ beta + rng.normal(size=200)
        X[:40] += 5
        right += correct(fit_mte(X, y), beta)
    assert right >= 17


def test_a_large_layer_of_shifted_rows(rng):
    shifts = 10 * (np.arange(100) < 40)
    fits = [fit_mte(X := correlated(rng, 100, 8), X @ BETA + rng.normal(shifts)) for _ in range(60)]
    assert np.mean([abs(fit.intercept) < 0.5 for fit in fits]) >= 0.95


def test_efficiency_selection_and_coverage_under_wild_errors(rng):
    fits = []
    for _ in range(400):
        X = rng.normal(size=(200, 8))
        fits.append(fit_mte(X, X @ BETA + wild_errors(rng, 200)))
    errors, stderr = np.array([(fit.coef - BETA, fit.stderr) for fit in fits]).transpose(1, 0, 2)[..., :4]
    assert np.mean([correct(fit, BETA) for fit in fits]) >= 0.98
    assert np.mean(errors**2) < 1.25 / (0.8 * 200 - 6)
    assert 0.93 <= np.mean(np.abs(errors) < 1.96 * stderr) <= 0.97
    assert np.mean([fit.extras["scale"] for fit in fits]) == pytest.approx(1, abs=0.06)


def test_noise_mostly_gives_the_empty_model_without_shrinking(rng):
    fits = [fit_mte(rng.normal(size=(100, 8)), rng.normal(size=100), shrink=False) for _ in range(400)]
    assert np.mean([not fit.coef.any() for fit in fits]) >= 0.7


def test_noise_gives_slopes_of_under_half_the_error_of_least_squares(rng):
    fits = [fit_mte(rng.normal(size=(100, 8)), rng.normal(size=100)) for _ in range(100)]
    assert np.mean([fit.coef @ fit.coef for fit in fits]) < 0.5 * 8 / 90
    assert np.mean([not fit.coef.any() for fit in fits]) >= 0.2


def test_the_default_finds_the_outliers_of_the_stack_loss_data():
    data = sm.datasets.stackloss.load_pandas()
    assert fit_mte(data.exog, data.endog).outliers[[0, 2, 3, 20]].all()


@pytest.mark.parametrize(("n", "d", "slopes"), [(25, 4, [2, 1]), (40, 10, [2, 0, 1, 0, 1])])
def test_a_fifth_of_a_small_sample_is_shifted(rng, n, d, slopes):
    """Least squares on all the rows has an error of over 2.5."""
    beta = np.append(slopes, np.zeros(d - len(slopes)))
    shifts = 6 * (np.arange(n) < n // 5)
    fits = [fit_mte(X := rng.normal(size=(n, d)), X @ beta + rng.normal(shifts)) for _ in range(150)]
    assert np.mean([np.sum((fit.coef - beta) ** 2) + fit.intercept**2 for fit in fits]) < 1.1


def test_small_clean_samples_are_seldom_called_outlying(rng):
    fits = [fit_mte(X := rng.normal(size=(20, 5)), 3 * X[:, 0] + rng.normal(size=20)) for _ in range(200)]
    assert np.mean([fit.outliers for fit in fits]) < 0.03


@pytest.mark.parametrize(("signs", "leverage"), [(1, 0), (1, 20), (-1, 0)])
def test_more_variables_than_rows(rng, signs, leverage):
    beta, right = np.append(np.linspace(1.5, 3, 10) * signs ** np.arange(10), np.zeros(490)), 0
    for _ in range(20):
        X = correlated(rng, 200, 500)
        y = X @ beta + wild_errors(rng, 200)
        X[:leverage] += 3
        right += correct(fit_mte(X, y), beta)
    assert right >= 17


@pytest.mark.parametrize("d", [40, 70])
def test_a_dense_model_is_not_forced_to_be_sparse(rng, d):
    X = correlated(rng, 100, d)
    assert np.count_nonzero(fit_mte(X, X.sum(axis=1) + rng.normal(size=100)).coef) > 0.8 * d


@pytest.mark.parametrize("jitter", [0, 0.1])
@pytest.mark.parametrize(("height", "most"), [(2.5, 0.4), (7.5, 0.4), (15, 0.14)])
def test_a_pile_of_rows(rng, jitter, height, most):
    """lmrob at 85% efficiency has 0.14 for the highest pile, and 2.9 at worst."""
    beta, errors = np.array([3, 1.5, 0, 0, 2, 0, 0, 0]), []
    for _ in range(60):
        X = rng.normal(size=(100, 8))
        y = X @ beta + rng.normal(size=100)
        X[:20], y[:20] = rng.normal(5 * np.eye(8)[0], jitter, (20, 8)), rng.normal(15 + height, jitter, 20)
        fit = fit_mte(X, y)
        errors.append(np.sum((fit.coef - beta) ** 2) + fit.intercept**2)
    assert np.mean(errors) < most


@pytest.mark.parametrize("shift", [3, 4, 5])
def test_errors_shifted_by_a_few_scales(rng, shift):
    """lmrob at 85% efficiency has 0.40 at worst."""
    shifts = shift * (np.arange(100) < 20)
    fits = [fit_mte(X := rng.normal(size=(100, 8)), X @ (2 * BETA) + rng.normal(shifts)) for _ in range(100)]
    assert np.mean([np.sum((fit.coef - 2 * BETA) ** 2) + fit.intercept**2 for fit in fits]) < 0.4


@pytest.mark.parametrize("n", [200, 20_000])
def test_every_row_left_out_is_reported(rng, n):
    X, bad = correlated(rng, n, 8), np.arange(n) < 0.3 * n
    X[bad] = 3 + rng.normal(size=(bad.sum(), 8))
    fit = fit_mte(X, np.where(bad, X @ BETA[::-1], X @ BETA) + rng.normal(size=n))
    assert correct(fit, BETA) and not fit.weights[bad].any() and fit.outliers[bad].all()


def test_a_far_group_with_a_dummy_of_its_own_is_kept(rng):
    group = np.arange(150) < 40
    X = np.column_stack([rng.normal(8.0 * group[:, None], 1, (150, 2)), group])
    fit = fit_mte(X, X @ [1, 0, 12] + rng.normal(size=150))
    assert fit.outliers.mean() < 0.03 and fit.coef[2] == pytest.approx(12, abs=2.5)


@pytest.mark.parametrize(
    ("n", "d", "skewed", "power"),
    [(20, 3, False, 0), (50, 1, True, 0.5), (50, 3, True, 1), (200, 2, True, 1)],
)
def test_intervals_cover_as_well_as_hc3(rng, n, d, skewed, power):
    covered = []
    for _ in range(1200 if n < 100 else 200):
        X = rng.lognormal(size=(n, d)) if skewed else rng.normal(size=(n, d))
        y = 5 * X.sum(axis=1) + 0.3 * X[:, 0] ** power * rng.normal(size=n)
        ours, theirs = fit_mte(X, y, penalty="none"), sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3")
        covered.append(
            [abs(ours.coef - 5) < 1.96 * ours.stderr, (abs(theirs.params - 5) < 1.96 * theirs.bse)[1:]]
        )
    ours, theirs = np.mean(covered, axis=(0, 2))
    assert ours > theirs - 0.03
