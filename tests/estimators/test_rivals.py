"""Each rival against Python's packages, a closed form or a limiting case."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import comb, huber
from scipy.stats import median_abs_deviation
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge

from simstudy.estimators.catalog import METHODS, method_function
from simstudy.records import Truth

FIT = {name: method_function(name) for name in METHODS}
PENALISED = ["ls_lasso", "huber_lasso", "esl_lasso", "sparse_lts"]
SELECTING = [*PENALISED, "relaxed_lasso", "forward_stepwise"]
RIVALS = [*SELECTING, "m", "mm"]


def parameters(fit):
    return np.append(fit.intercept, fit.coef)


def theirs(model):
    return np.append(model.intercept_, model.coef_)


def least_squares(X, y, columns):
    coef, kept = np.zeros(X.shape[1] + 1), [0, *np.add(columns, 1, dtype=int, casting="unsafe")]
    coef[kept] = np.linalg.lstsq(sm.add_constant(X)[:, kept], y)[0]
    return coef


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("ls_lasso", {}),
        ("huber_lasso", {"k": 1e6}),
        ("esl_lasso", {"gamma": 1e12}),
        ("sparse_lts", {"keep": 1, "reweight": False}),
    ],
)
def test_with_a_scale_lam_is_in_mtes_units(regression, name, limit):
    X, y, _ = regression()
    X /= median_abs_deviation(X, scale="normal")
    ours = FIT[name](X, y, penalty="lasso", lam=0.2, scale=2, **limit)
    np.testing.assert_allclose(parameters(ours), theirs(Lasso(alpha=0.2 * 2, tol=1e-13).fit(X, y)), atol=1e-7)


@pytest.mark.parametrize(
    ("name", "tuning", "loss"),
    [
        ("huber_lasso", {}, lambda r: huber(1.345, r)),
        ("esl_lasso", {"gamma": 6}, lambda r: 1 - np.exp(-(r**2) / 6)),
    ],
)
def test_against_direct_minimisation(regression, name, tuning, loss):
    X, y, beta = regression()
    direct = minimize(lambda b: loss(y - b[0] - X @ b[1:]).sum(), [2, *beta], tol=1e-10)
    np.testing.assert_allclose(
        parameters(FIT[name](X, y, penalty="none", scale=1, **tuning)), direct.x, atol=1e-5
    )


@pytest.mark.parametrize("d", [6, 200])
def test_a_ridge_with_a_scale_is_scikit_learns(regression, d):
    X, y, _ = regression(d=d)
    X /= median_abs_deviation(X, scale="normal")
    ours = FIT["huber_lasso"](X, y, k=1e6, penalty="ridge", lam=0.3, scale=2)
    np.testing.assert_allclose(parameters(ours), theirs(Ridge(0.3 * len(y)).fit(X, y)), atol=1e-7)


def test_zou_and_hasties_elastic_net_is_the_naive_one_rescaled(regression):
    X, y, _ = regression(wild=0)
    X[:, 5] = X[:, 0]
    naive = ElasticNet(0.2 + 0.5, l1_ratio=0.2 / 0.7, tol=1e-13).fit(X / X.std(axis=0), y)
    ours = FIT["ls_lasso"](X, y, penalty="elastic_net", lam=0.2, lam2=0.5)
    np.testing.assert_allclose(ours.coef, 1.5 * naive.coef_ / X.std(axis=0), atol=1e-7)
    assert ours.coef[5] == pytest.approx(ours.coef[0])
    assert np.mean(y - X @ ours.coef) == pytest.approx(ours.intercept)


@pytest.mark.parametrize("criterion", ["bic", "ebic", "validation"])
def test_the_chosen_lam_is_the_best_of_glmnets_grid(regression, criterion):
    (X, y, _), (X_held, y_held, _) = regression(n=50, d=12, wild=0), regression(d=12, wild=0)
    Z = X / X.std(axis=0)
    lams = np.abs(Z.T @ (y - y.mean())).max() / 50 * np.geomspace(1, 1e-4, 100)

    def cost(lam):
        model = Lasso(lam, tol=1e-12).fit(Z, y)
        if criterion == "validation":
            return np.mean((y_held - model.predict(X_held / X.std(axis=0))) ** 2)
        size = np.count_nonzero(np.abs(model.coef_) > 1e-12)
        extra = 2 * np.log(comb(12, size)) * (criterion == "ebic")
        return 50 * np.log(np.mean((y - model.predict(Z)) ** 2)) + size * np.log(50) + extra

    fit = FIT["ls_lasso"](X, y, lam=criterion, validation=(X_held, y_held))
    assert fit.extras["lam"] == pytest.approx(min(lams, key=cost))


def test_the_relaxed_lasso_blends_the_lasso_with_least_squares(regression):
    X, y, _ = regression(n=40, d=90, wild=0)
    lasso, refitted = (FIT["ls_lasso"](X, y, lam=0.4, refit=refit) for refit in (False, True))
    np.testing.assert_allclose(parameters(refitted), least_squares(X, y, lasso.coef.nonzero()[0]), atol=1e-9)
    blend = 0.3 * parameters(lasso) + 0.7 * parameters(refitted)
    np.testing.assert_allclose(parameters(FIT["relaxed_lasso"](X, y, lam=0.4, gamma=0.3)), blend, atol=1e-9)


@pytest.mark.parametrize("d", [7, 60])
def test_forward_stepwise_against_trying_every_variable(regression, d):
    X, y, _ = regression(n=30, d=d)
    chosen = []
    for size in range(7):
        fit = FIT["forward_stepwise"](X, y, size=size)
        np.testing.assert_allclose(parameters(fit), least_squares(X, y, chosen), atol=1e-9)
        scores = {
            j: LinearRegression().fit(X[:, [*chosen, j]], y).score(X[:, [*chosen, j]], y) for j in range(d)
        }
        chosen.append(max(scores, key=scores.get))


def test_esl_has_the_authors_penalty_and_their_gamma(regression):
    X, y, _ = regression(n=200)
    fit, start, A = FIT["esl_lasso"](X, y, scale=1), FIT["mm"](X, y), sm.add_constant(X)
    first, gamma = y - A @ parameters(start), fit.extras["gamma"]
    inside = np.abs(first) < 2.5 * median_abs_deviation(first, scale="normal")

    def variance(gamma):
        weights = np.exp(-(first**2) / gamma)
        bread = np.linalg.inv(A.T * (weights * (1 - 2 * first**2 / gamma)) @ A)
        robust = np.mean(1 - weights * inside) <= 0.5
        return np.linalg.det(bread @ np.cov(A.T * weights * first) @ bread) if robust else np.inf

    assert gamma == pytest.approx(min(np.arange(0.1, 10, 0.2), key=variance), abs=0.21)
    residuals = y - A @ parameters(fit)
    gradient = X.T @ (np.exp(-(residuals**2) / gamma) * residuals) * 2 / gamma
    assert list(fit.coef.nonzero()[0]) == [0, 1, 2]
    np.testing.assert_allclose(gradient[:3], np.log(200) / start.coef[:3], rtol=1e-5)


def test_least_trimmed_squares_against_every_subset(regression):
    X, y, _ = regression(n=12, d=2, wild=0.25, beta=(3, -2))
    A = sm.add_constant(X)
    fits = (np.linalg.lstsq(A[rows, :], y[list(rows)]) for rows in combinations(range(12), 9))
    best = min(fits, key=lambda fit: fit[1])[0]
    np.testing.assert_allclose(parameters(FIT["sparse_lts"](X, y, penalty="none", reweight=False)), best)


@pytest.mark.parametrize(
    ("norm", "loss"), [("huber", sm.robust.norms.HuberT), ("bisquare", sm.robust.norms.TukeyBiweight)]
)
def test_m_is_statsmodels_rlm(regression, norm, loss):
    X, y, _ = regression(d=3)
    ours, expected = FIT["m"](X, y, norm=norm), sm.RLM(y, sm.add_constant(X), M=loss()).fit()
    np.testing.assert_allclose(parameters(ours), expected.params, rtol=1e-4)
    np.testing.assert_allclose([ours.intercept_stderr, *ours.stderr], expected.bse, rtol=1e-3)
    assert ours.converged


@pytest.mark.parametrize("clean_rows", [True, False])
def test_the_oracle_is_least_squares_on_the_truth(regression, clean_rows):
    X, y, beta = regression()
    clean = np.arange(len(y)) >= 18
    rows = clean | (not clean_rows)
    fit = FIT["oracle"](X, y, truth=Truth(beta, None, clean), clean_rows=clean_rows)
    np.testing.assert_allclose(parameters(fit), least_squares(X[rows], y[rows], [0, 1, 2]))


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_oracle_of_no_signal_is_empty(regression, fit_intercept):
    X, y, beta = regression()
    fit = FIT["oracle"](X, y, truth=Truth(0 * beta, None, np.ones(len(y), bool)), fit_intercept=fit_intercept)
    np.testing.assert_allclose(parameters(fit), [y.mean() * fit_intercept, *0 * beta])


@pytest.mark.parametrize("d", [6, 150])
@pytest.mark.parametrize("criterion", ["cv", "bic", "ebic", "validation"])
@pytest.mark.parametrize("name", SELECTING)
def test_every_criterion_does_well_where_the_method_should(regression, name, criterion, d):
    wild = 0.1 if name in PENALISED[1:] else 0
    (X, y, beta), held = regression(n=140, d=d, wild=wild), regression(d=d, wild=wild)[:2]
    fit = FIT[name](X, y, validation=held, **{"size" if name == "forward_stepwise" else "lam": criterion})
    assert fit.converged and fit.coef[:3].all()
    assert np.var(X @ (fit.coef - beta)) < (0.3 if d == 6 else 1.5)


@pytest.mark.parametrize("lam", ["auto", "log_n", 0.1])
@pytest.mark.parametrize("penalty", ["adaptive_lasso", "scad", "mcp"])
@pytest.mark.parametrize("name", PENALISED)
def test_every_penalty_does_well_where_the_method_should(regression, name, penalty, lam):
    X, y, beta = regression(wild=0 if name == "ls_lasso" else 0.1)
    fit = FIT[name](X, y, penalty=penalty, lam=lam)
    assert fit.converged and np.var(X @ (fit.coef - beta)) < 0.6  # predicting 0 gives 10


@pytest.mark.parametrize("name", RIVALS)
def test_units_and_origins_do_not_matter(regression, name):
    X, y, _ = regression(n=60)
    units = np.geomspace(1e-6, 1e6, 6)
    plain, moved = FIT[name](X, y), FIT[name]((X + 50) * units, 1e4 * y - 1e6)
    np.testing.assert_allclose(moved.coef * units / 1e4, plain.coef, atol=1e-4)


AWKWARD = {
    "constant column": lambda X, y: (np.column_stack([X, np.full(len(y), 3.0)]), y),
    "repeated column": lambda X, y: (np.column_stack([X, X[:, 0]]), y),
    "full set of dummies": lambda X, y: (np.column_stack([X, np.eye(3)[np.arange(len(y)) % 3]]), y),
    "rare dummy": lambda X, y: (np.column_stack([X, np.arange(len(y)) == 5]), y),
    "constant response": lambda X, y: (X, np.full(len(y), 2.0)),
    "exact fit": lambda X, y: (X, 2 * X[:, 0]),
    "only constant columns": lambda X, y: (np.ones_like(X), y),
    "three rows": lambda X, y: (X[:3, :1], y[:3]),
}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("name", RIVALS)
def test_awkward_data_gives_a_sane_fit(regression, name, case, fit_intercept):
    X, y = AWKWARD[case](*regression(n=40, d=3, wild=0)[:2])
    with np.errstate(all="raise", under="ignore"):
        fit = FIT[name](X, y, fit_intercept=fit_intercept)
    residuals = y - fit.intercept - X @ fit.coef
    assert np.median(np.abs(residuals)) <= 1.5 * np.median(np.abs(y)) + 1e-9
    assert np.abs(fit.coef).max() < 100 and (fit_intercept or fit.intercept == 0)


@pytest.mark.parametrize("name", ["esl_lasso", "sparse_lts", "mm"])
def test_rows_that_are_very_far_out_do_no_harm(regression, name):
    X, y, beta = regression(wild=0)
    X[:20] += 1e9
    assert np.var(X[20:] @ (FIT[name](X, y).coef - beta)) < 1


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("mm", {}, "cannot determine 31 coefficients"),
        ("ls_lasso", {"penalty": "none"}, "cannot determine 31 coefficients"),
        ("ls_lasso", {"lam2": 1}, "lam2 needs the penalty elastic_net"),
        ("ls_lasso", {"penalty": "ridge", "refit": True}, "too many to refit"),
        ("sparse_lts", {"penalty": "ridge"}, "penalty must be"),
        ("forward_stepwise", {"size": "validation"}, "needs validation rows"),
    ],
)
def test_what_cannot_be_fitted_is_named(regression, name, given, message):
    with pytest.raises(ValueError, match=message):
        FIT[name](*regression(n=20, d=30)[:2], **given)


@pytest.mark.parametrize("slopes", [np.ones(5), np.ones(150), (-1.0) ** np.arange(150)])
def test_cutting_the_path_short_changes_no_choice(rng, monkeypatch, slopes):
    """With alternating signs the variables hide each other, and the error falls only near the path's end."""
    X = rng.normal(size=(600, 250))
    X[:, 1:] += 0.9 * X[:, :-1]
    signal = X[:, : len(slopes)] @ slopes
    y = signal + signal.std() / 3 * rng.normal(size=600)
    short = FIT["ls_lasso"](X, y).extras["lam"]
    monkeypatch.setattr("simstudy.estimators.criteria._SMALL_MODEL", 1000)
    assert short == FIT["ls_lasso"](X, y).extras["lam"]


@pytest.mark.parametrize("name", ["ls_lasso", "huber_lasso", "relaxed_lasso", "forward_stepwise"])
def test_the_copies_of_a_row_share_its_fold(rng, name):
    """Otherwise each held-out row is also fitted, and a model that interpolates noise looks the best."""
    X = np.repeat(rng.normal(size=(40, 60)), 3, axis=0)
    y = np.repeat(rng.normal(size=40), 3)
    assert np.count_nonzero(FIT[name](X, y).coef) < 15


@pytest.mark.parametrize(("name", "given"), [("m", {}), ("mm", {}), ("ls_lasso", {"penalty": "none"})])
def test_standard_errors_come_with_their_degrees_of_freedom(regression, name, given):
    assert FIT[name](*regression(n=30, d=4)[:2], **given).df == 25
