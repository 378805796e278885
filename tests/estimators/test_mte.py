"""MTE against its definition, written out again here, and against outside solvers at its limits."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import median_abs_deviation, norm
from sklearn.linear_model import Lasso

from simstudy.estimators.kernels.losses import TANGENT, Loss, weigh
from simstudy.estimators.kernels.penalties import L1
from simstudy.estimators.kernels.reweighted import Stopping, reweighted_path
from simstudy.estimators.mte import fit_mte
from simstudy.estimators.solvers import smooth
from simstudy.estimators.tuning import min_variance_t, most_efficient_t


def loss(z, t, order):
    """Minus the tangent log-likelihood, over its weight at z = 0."""
    u = norm.pdf(z)
    taylor = np.log(t) - sum((1 - u / t) ** k / k for k in range(1, order + 1))
    return -np.where(u < t, taylor, norm.logpdf(z)) / (1 - max(1 - norm.pdf(0) / t, 0) ** order)


def score(z, t, order):
    return (loss(z + 1e-5, t, order) - loss(z - 1e-5, t, order)) / 2e-5


@pytest.mark.parametrize("order", [1, 2, 3, 7])
@pytest.mark.parametrize("t", [1e-3, 0.05, 0.3, 5.0])
def test_weights_and_curvatures_are_the_derivatives(t, order):
    z = np.linspace(-6, 6, 50)
    weights, curvatures = weigh(2 * z, 2.0, Loss(TANGENT, t, order))
    np.testing.assert_allclose(weights * z, score(z, t, order), atol=1e-7)
    bends = (score(z + 1e-3, t, order) - score(z - 1e-3, t, order)) / 2e-3
    np.testing.assert_allclose(curvatures, bends, atol=1e-4)


@pytest.mark.parametrize(("n", "d"), [(120, 6), (50, 200)])
def test_t_zero_is_scikit_learns_lasso(regression, n, d):
    X, y, _ = regression(n, d, wild=0)
    fit, c = fit_mte(X, y, t=0, penalty="lasso", lam=0.1, scale=1.5), median_abs_deviation(X, scale="normal")
    theirs = Lasso(alpha=0.1 * 1.5, tol=1e-13, max_iter=10**5).fit(X / c, y)
    np.testing.assert_allclose([fit.intercept, *fit.coef * c], [theirs.intercept_, *theirs.coef_], atol=1e-7)


@pytest.mark.parametrize(("t", "order"), [(0.4, 1), (1e9, 2), (1e300, 3), (np.inf, 2)])
def test_large_t_is_the_minimum_l2_distance_fit(regression, t, order):
    X, y, beta = regression()
    fit, A = fit_mte(X, y, t=t, order=order, penalty="none", scale=1.5), sm.add_constant(X)
    direct = minimize(lambda b: -2 * norm.pdf(y - A @ b, scale=1.5).mean(), [2, *beta], tol=1e-10)
    np.testing.assert_allclose([fit.intercept, *fit.coef], direct.x, atol=1e-5)


@pytest.mark.parametrize(("t", "order"), [(0.01, 2), (0.1, 1), (0.5, 3), ("auto", 2), ("min_variance", 2)])
@pytest.mark.parametrize(
    ("penalty", "lam", "d"),
    [
        *((penalty, 0.08, d) for penalty in ("lasso", "scad", "mcp") for d in (6, 200)),
        ("adaptive_lasso", 0.03, 6),
        ("adaptive_lasso", "log_n", 6),
    ],
)
def test_optimality_conditions(regression, penalty, lam, d, t, order):
    X, y, beta = regression(d=d)
    start = beta + 0.02 * (np.arange(d) < 6)
    fit = fit_mte(X, y, t=t, order=order, penalty=penalty, lam=lam, start=start)
    n, s, c = len(y), fit.extras["scale"], median_abs_deviation(X, scale="normal")
    size = np.abs(fit.coef) * c / s
    if lam == "log_n":
        slopes = np.log(n) / n / np.maximum(np.abs(fit.coef), 1e-300)
    elif penalty == "adaptive_lasso":
        slopes = lam / np.abs(start)
    else:
        bent = {"lasso": lam, "scad": (3.7 * lam - size) / 2.7, "mcp": lam - size / 3}[penalty]
        slopes = np.clip(bent, 0, lam) * c / s
    scores = score((y - fit.intercept - X @ fit.coef) / s, fit.extras["t"], order)
    pull, active = X.T @ scores / (n * s), fit.coef != 0
    assert fit.converged and active[:3].all() and not active.all()
    assert scores.mean() == pytest.approx(0, abs=1e-7)
    np.testing.assert_allclose(pull[active], (slopes * np.sign(fit.coef))[active], atol=1e-6)
    assert (np.abs(pull) <= slopes + 1e-6).all()


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2**32), st.floats(1e-3, 3), st.integers(1, 4), st.floats(0, 0.2))
def test_no_pass_makes_the_objective_worse(seed, t, order, lam):
    rng = np.random.default_rng(seed)
    Z, start = rng.standard_t(3, (4, 60)), rng.normal(size=4)
    y = Z[0] + rng.standard_cauchy(60)
    objectives = [loss(y - start @ Z, t, order).sum() + 60 * lam * np.abs(start).sum()]
    for passes in range(1, 16):
        problem = Z, y, Loss(TANGENT, t, order), L1, np.ones(4), np.array([lam]), np.zeros(1)
        [coef], _ = reweighted_path(*problem, start, Stopping(0.0, passes, 4))
        objectives.append(loss(y - coef @ Z, t, order).sum() + 60 * lam * np.abs(coef).sum())
    assert np.diff(objectives).max() <= 1e-9
    assert objectives[-1] < objectives[0]


def test_the_published_rule_for_t(rng):
    grid = np.exp(np.linspace(-7, -2, 20))
    for _ in range(5):
        Z, z = (
            rng.normal(size=(3, 150)),
            rng.normal(size=150) + rng.normal(10, 6, 150) * (np.arange(150) < 30),
        )
        volumes = []
        for t in grid:
            bread = np.linalg.inv(Z * (score(z + 1e-4, t, 2) - score(z - 1e-4, t, 2)) @ Z.T)
            volumes.append(np.linalg.det(bread @ np.cov(Z * score(z, t, 2)) @ bread))
        assert min_variance_t(Z, z, 1.0, 2) == grid[np.argmin(volumes)]
    assert min_variance_t(Z, z.clip(-4, 4), 1.0, 2) == 0
    assert min_variance_t(Z[:, :15].copy(), z[:15], 1.0, 2) == grid.mean()


def test_the_default_t_grows_with_the_tails(rng):
    light, medium, heavy = (most_efficient_t(rng.standard_t(df, 20000), 1.2, 3, 2) for df in (100, 3, 1))
    assert light < medium < heavy


def test_least_squares_standard_errors_are_heteroscedasticity_consistent(regression, rng):
    X, y, _ = regression(n=2000, wild=0)
    y += X[:, 0] * rng.normal(0, 4, len(y))
    fit, theirs = fit_mte(X, y, t=0, penalty="none"), sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3")
    np.testing.assert_allclose([fit.intercept, *fit.coef], theirs.params, atol=1e-10)
    np.testing.assert_allclose([fit.intercept_stderr, *fit.stderr], theirs.bse, rtol=0.005)


def test_refit_is_the_unpenalised_fit_to_the_selected_variables(regression):
    X, y, _ = regression()
    fit = fit_mte(X, y, t=0.03, scale=1, penalty="scad", lam=0.25, refit=True)
    direct = fit_mte(X[:, fit.coef != 0], y, t=0.03, scale=1, penalty="none")
    assert len(direct.coef) == 3
    np.testing.assert_allclose(fit.coef[fit.coef != 0], direct.coef, atol=1e-7)


@pytest.mark.parametrize("penalty", ["lasso", "scad", "ridge", "elastic_net"])
@pytest.mark.parametrize("lam", ["cv", "bic", "ebic", "validation"])
def test_a_tuned_lam_gives_the_fit_at_that_lam(regression, penalty, lam):
    (X, y, beta), held = regression(), regression()[:2]
    tuned = fit_mte(X, y, penalty=penalty, lam=lam, validation=held)
    np.testing.assert_allclose(tuned.coef, beta, atol=0.6)
    np.testing.assert_allclose(
        fit_mte(X, y, penalty=penalty, lam=tuned.extras["lam"]).coef, tuned.coef, atol=1e-4
    )


def test_says_when_it_has_not_converged(regression, monkeypatch):
    monkeypatch.setattr(smooth, "_PASSES", 1)
    assert not fit_mte(*regression()[:2], t=1).converged


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"t": -1}, "t must be 'auto' or 'min_variance' or a number >= 0, not -1"),
        ({"t": np.nan}, "t must be"),
        ({"order": 1.5}, "order must be a whole number"),
        ({"scale": 0}, "scale must be"),
        ({"lam": True}, "lam must be"),
        ({"penalty": None}, "penalty must be"),
        ({"fit_intercept": "no"}, "true or false"),
        ({"start": [1, 2]}, "start has 2 coefficients, but X has 30 columns"),
        ({"shrink": True}, "shrink must be 'auto' or false"),
        ({"force": [30]}, "force names column 30"),
        ({"groups": [1, 2]}, "groups has 2 labels"),
        ({"groups": [1] * 30, "lam": 0.1}, "only where lam is auto"),
        ({"l1_ratio": 0.2}, "belongs to the penalty elastic_net"),
        ({"gamma": 2}, "gamma has no part in the rule lam='auto'"),
        ({"gamma": 2, "penalty": "scad", "lam": 0.1}, "gamma belongs to the penalty adaptive_lasso"),
        ({"penalty": "none"}, "20 rows cannot determine 31 coefficients"),
    ],
)
def test_bad_parameters_are_named(regression, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit_mte(*regression(20, 30)[:2], **parameters)


def test_the_one_standard_error_rule_shrinks_more(regression):
    X, y, _ = regression()
    least, simpler = (fit_mte(X, y, penalty="lasso", lam=rule) for rule in ("cv", "cv_1se"))
    assert simpler.extras["lam"] > least.extras["lam"]
    assert simpler.coef[:3].all()


@pytest.mark.parametrize("gamma", [0.5, 2])
def test_the_adaptive_lassos_exponent_is_a_lasso_on_rescaled_columns(regression, gamma):
    X, y, _ = regression(wild=0)
    X /= median_abs_deviation(X, scale="normal")
    start = sm.OLS(y, sm.add_constant(X)).fit().params[1:]
    fit = fit_mte(X, y, t=0, lam=0.02, gamma=gamma, scale=1, start=start)
    units = np.abs(start) ** gamma
    theirs = Lasso(alpha=0.02, tol=1e-13, max_iter=10**5).fit(X * units, y)
    np.testing.assert_allclose(fit.coef, theirs.coef_ * units, atol=1e-7)
