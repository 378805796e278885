"""The default where no sparse model is clear-cut, against scikit-learn's cross-validated lasso."""

import numpy as np
import pytest
from scipy.stats import false_discovery_control, pearsonr
from scipy.stats import t as student
from sklearn.linear_model import LassoCV

from simstudy.estimators.lad_lasso import fit_lad_lasso
from simstudy.estimators.mte import fit_mte
from simstudy.estimators.projection import correlation_shrinkage, forward_selection, simes_p
from simstudy.estimators.selection import clear_count


def draw(rng, n, beta, correlation, snr):
    places = np.arange(len(beta))
    covariance = correlation ** np.abs(places[:, None] - places)
    X = rng.normal(size=(n, len(beta))) @ np.linalg.cholesky(covariance).T
    return X, X @ beta + rng.normal(0, np.sqrt(beta @ covariance @ beta / snr), n), covariance


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("n", "beta", "correlation", "snr", "most"),
    [
        (100, np.repeat([1.0, 0.0], 5), 0.35, 0.25, 1.15),
        (120, np.ones(60), 0.5, 3, 0.9),
        (120, 1 / np.arange(1, 31), 0.5, 3, 1.3),
        (50, np.sin(np.arange(100) / 8), 0.98, 20, 0.8),
    ],
    ids=["weak", "dense", "decaying", "spectrum"],
)
def test_wild_responses_cost_nothing_against_a_lasso_on_the_clean_rows(rng, n, beta, correlation, snr, most):
    errors, wild = [], n // 10
    for _ in range(12):
        X, y, covariance = draw(rng, n, beta, correlation, snr)
        theirs = LassoCV(alphas=30).fit(X[wild:], y[wild:]).coef_
        y[:wild] += 10 * y.std()
        fit = fit_mte(X, y)
        errors.append([(coef - beta) @ covariance @ (coef - beta) for coef in (fit.coef, theirs)])
        assert fit.outliers[:wild].all() and fit.outliers[wild:].mean() < 0.1
    assert np.divide(*np.sum(errors, axis=0)) < most


@pytest.mark.parametrize("kind", ["shifted", "cluster", "scattered"])
def test_a_shrunken_fit_resists_heavy_contamination(rng, kind):
    beta, errors = np.repeat([0.25, 0.0], 10), []
    for _ in range(15):
        X, y, _ = draw(rng, 150, beta, 0.5, 1.6)
        y[:45] += {"shifted": 8, "cluster": -15, "scattered": 0}[kind]
        X[:45] = {"shifted": X[:45], "cluster": X[:45] + 3, "scattered": rng.normal(0, 6, (45, 20))}[kind]
        fit = fit_mte(X, y)
        errors.append(np.sum((fit.coef - beta) ** 2) + fit.intercept**2)
    assert np.median(errors) < 0.3


def test_shrink_false_keeps_the_sparse_fit(rng):
    X, y, _ = draw(rng, 120, np.ones(60), 0.5, 3)
    shrunken, sparse = fit_mte(X, y), fit_mte(X, y, shrink=False)
    assert shrunken.extras["shrunken"] and np.count_nonzero(shrunken.coef) > 40
    assert sum(shrunken.blend.values()) == pytest.approx(1)
    assert not sparse.extras["shrunken"] and np.count_nonzero(sparse.coef) < 40


@pytest.mark.parametrize("d", [12, 150])
def test_a_shrunken_fit_is_free_of_units(rng, d):
    X, y, _ = draw(rng, 60, np.ones(d), 0.7, 3)
    units = rng.choice([-1e4, 1e-3, 1], d)
    plain, moved = fit_mte(X, y), fit_mte((X + 7) * units, 3 - 20 * y)
    assert plain.blend
    np.testing.assert_allclose(moved.coef * units / -20, plain.coef, rtol=1e-5, atol=1e-8)


def test_rounding_does_not_choose_among_refits_that_tie(rng):
    for _ in range(100):
        X, y, _ = draw(rng, 25, np.array([1.0, 0.5, 0.1]), 0.5, 2)
        np.testing.assert_allclose(fit_mte(X / 7 + 1, y).coef / 7, fit_mte(X, y).coef, atol=1e-8)


def test_intervals_of_a_shrunken_fit_allow_for_its_bias(rng):
    beta = 1 / np.arange(1, 21)
    fits = [fit for _ in range(60) if (fit := fit_mte(*draw(rng, 100, beta, 0.5, 1)[:2])).blend]
    covered = np.concatenate([(np.abs(fit.coef - beta) < 1.96 * fit.stderr)[fit.coef != 0] for fit in fits])
    assert len(fits) > 30 and covered.mean() >= 0.93


def test_a_nearly_constant_column_is_not_extrapolated(rng):
    X, y, _ = draw(rng, 80, np.ones(30), 0.5, 3)
    X[:, 0] = 0.005 * (np.arange(80) < 2)
    fit = fit_mte(X, y)
    assert fit.blend and abs(fit.coef[0]) * 0.005 < 0.5 * fit.extras["scale"]


@pytest.mark.parametrize(
    ("z", "clear"),
    [([20, 12, 3, 1], 2), ([20, 12, 4.7, 2.6], 2), ([9, 8, 7, 6], 4), ([6, 5, 4, 3], 0), ([5, 1], 0)],
)
def test_which_variables_are_clear(z, clear):
    assert clear_count([value**2 for value in z], len(z), n=100, d=8) == clear


def test_forward_selection_against_trying_every_variable(rng):
    A = rng.normal(size=(7, 30)).cumsum(axis=0)
    A /= np.linalg.norm(A, axis=1, keepdims=True)
    target = rng.normal(size=7) @ A

    def distance(variables):
        return np.linalg.lstsq(A[variables].T, target)[1].sum()

    order = forward_selection(A @ A.T, A @ target, target @ target, tolerance=0.05 * target @ target)
    for step, entrant in enumerate(order):
        others = set(range(7)) - set(order[:step])
        assert entrant == min(others, key=lambda j: distance([*order[:step], j]))
    assert distance(order) <= 0.05 * target @ target
    assert forward_selection(A[:2] @ A[:2].T, A[:2] @ target, target @ target, tolerance=1e-9) is None


def test_the_shrinkage_of_correlations_is_their_variance_over_their_square(rng):
    X, _, _ = draw(rng, 40, np.ones(60), 0.8, 1)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    products = (Z[:, :, None] * Z[:, None, :])[:, ~np.eye(60, dtype=bool)]
    expected = np.sum(products.var(axis=0) / 40) / np.sum(products.mean(axis=0) ** 2)
    assert correlation_shrinkage(Z.T / np.sqrt(40), 40) == pytest.approx(expected)


def test_simes_p_is_the_least_false_discovery_rate(rng):
    X, y, _ = draw(rng, 40, np.ones(12), 0.3, 0.2)
    tests = pearsonr(X, y[:, None])
    assert simes_p(tests.statistic, 38) == pytest.approx(
        false_discovery_control(tests.pvalue).min(), rel=0.01
    )


@pytest.mark.parametrize(("n", "d"), [(100, 8), (40, 80)])
def test_without_a_signal_about_half_of_the_models_are_empty(rng, n, d):
    fits = [fit_mte(rng.normal(size=(n, d)), rng.normal(size=n)) for _ in range(200)]
    assert 0.37 < np.mean([not fit.coef.any() for fit in fits]) < 0.63


def test_effects_that_cancel_in_every_correlation_are_found(rng):
    for _ in range(10):
        common, contrast, noise = rng.normal(size=(3, 80))
        y = contrast + 1.5 * noise
        common -= y * np.polyfit(y, common, 1)[0]
        X = np.column_stack([30 * common + contrast, 30 * common - contrast])
        assert fit_mte(X, y).coef.all()


def test_weak_signals_give_small_models(rng):
    beta = np.append(np.ones(8), np.zeros(42))
    fits = [fit_mte(*draw(rng, 100, beta, 0.35, 1)[:2]) for _ in range(20)]
    assert np.mean([np.count_nonzero(fit.coef) for fit in fits]) < 20
    assert np.mean([fit.coef[:8] != 0 for fit in fits]) > 0.8


@pytest.mark.parametrize(("n", "d"), [(30, 8), (80, 20), (50, 90)])
def test_the_order_of_the_columns_does_not_matter(rng, n, d):
    for _ in range(15):
        X, y, _ = draw(rng, n, 1 / np.arange(1, d + 1), 0.5, 2)
        y[: n // 10] += 15
        np.testing.assert_allclose(fit_mte(X[:, ::-1], y).coef[::-1], fit_mte(X, y).coef, atol=1e-3)


def test_the_published_rule_for_t_weighs_the_rows_of_a_shrunken_fit(rng):
    X, y, _ = draw(rng, 100, 1 / np.arange(1, 11), 0.5, 1)
    assert fit_mte(X, y, t="min_variance").weights.min() == 1  # no residual is extreme, so t is 0
    y[:10] += 30
    fit = fit_mte(X, y, t="min_variance")
    assert fit.blend and fit.outliers[:10].all()
    assert np.isclose(fit.extras["t"], np.exp(np.linspace(-7, -2, 20))).any()


def test_groups_of_a_shrunken_fit_are_all_in_or_all_out(rng):
    for _ in range(10):
        X, y, _ = draw(rng, 80, np.append([0.5, 0, 0.3, 0.3], np.zeros(20)), 0.3, 1)
        fit = fit_mte(X, y, groups=np.arange(24) // 2)
        np.testing.assert_array_equal(fit.coef[::2] != 0, fit.coef[1::2] != 0)
    assert fit.blend and not fit.coef.all()


@pytest.mark.parametrize(
    ("fit", "given", "d"),
    [(fit_mte, {}, 20), (fit_mte, {}, 150), (fit_mte, {"shrink": False}, 20), (fit_lad_lasso, {}, 20)],
)
def test_intervals_cover_the_selected_slopes_of_correlated_variables(rng, fit, given, d):
    covered = []
    for _ in range(60):
        X, _, _ = draw(rng, 100, np.ones(d), 0.95, 1)
        beta = np.append(rng.uniform(0, 2, 3), np.zeros(d - 3))
        result = fit(X, X @ beta + rng.normal(size=100), **given)
        inside = np.abs(result.coef - beta) <= student.ppf(0.975, result.df) * result.stderr
        covered.extend(inside[(result.coef != 0) & (beta != 0)])
    assert np.mean(covered) >= 0.92


def test_twenty_clean_rows_are_not_trimmed_to_a_chance_fit(rng):
    beta = np.full(8, 0.85)
    fits = [fit_mte(*draw(rng, 20, beta, 0.5, 1.6)[:2]) for _ in range(150)]
    assert np.mean([fit.outliers.sum() >= 4 for fit in fits]) < 0.08


@pytest.mark.parametrize("x_shift", [0, 4])
def test_many_rows_with_weak_effects_and_outliers(rng, x_shift):
    beta = 0.3 / np.arange(1, 21)
    X, y, _ = draw(rng, 1500, beta, 0.5, 0.4)
    X[:300] += x_shift
    y[:300] -= 6
    fit = fit_mte(X, y)
    assert fit.blend
    assert fit.outliers[:300].mean() > 0.97
    assert np.sum((fit.coef - beta) ** 2) + fit.intercept**2 < 0.04
