"""Binary and count responses: their draws, and the oracle's maximum likelihood."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog

from simstudy import Truth
from simstudy.errors import InputError
from simstudy.estimators.catalog import method_function
from simstudy.estimators.rivals.likelihood import SeparationWarning

GLM_FAMILIES = {"binomial": sm.families.Binomial(), "poisson": sm.families.Poisson()}
DESIGN = {"n": 60, "beta": [0.8, 0, -0.5], "intercept": 0.3}
BINARY = DESIGN | {"family": "binomial"}
COUNTS = DESIGN | {"family": "poisson"}


def oracle(X, y, family, **options):
    truth = Truth(np.ones(X.shape[1]), None, np.ones(len(y), bool), family=family)
    return method_function("oracle")(X, y, truth=truth, **options)


@pytest.mark.parametrize("family", GLM_FAMILIES)
def test_every_part_of_the_data_follows_the_replications_own_model(contexts, family):
    rows = {"n": 20_000, "validation": 20_000, "test": 20_000}
    beta = {"random": 2, "value": {"uniform": {"loc": 0.3, "scale": 0.5}}}
    [source] = contexts({"family": family, "d": 3, "beta": beta, "intercept": -0.5, **rows})
    context = source(4)
    truth = context.supply("truth")
    for part in ("data", "validation", "test"):
        X, y = context.supply(part)
        fit = sm.GLM(y, sm.add_constant(X), GLM_FAMILIES[family]).fit()
        assert (np.abs(fit.params - [truth.intercept, *truth.beta]) < 4 * fit.bse).all()
        assert fit.pearson_chi2 / fit.df_resid == pytest.approx(1, abs=0.05)


def test_flips_reverse_exactly_their_rows_and_no_test_row(contexts):
    design = BINARY | {"test": 40, "validation": 30, "outliers": {"fraction": 0.2, "flip": "$flip"}}
    before, after = (each(1) for each in contexts(design, grid={"flip": [False, True]}, same_draws="flip"))
    assert np.array_equal(before.training().y != after.training().y, ~after.training().clean)
    parts = ("data", "validation", "test")
    assert [(before.supply(part).y != after.supply(part).y).sum() for part in parts] == [12, 6, 0]


@pytest.mark.parametrize(("rival", "expected"), [({"intercept": 50}, 1), ({"beta": [0]}, 0)])
def test_a_rival_model_has_the_same_family(draw, rival, expected):
    data = draw(BINARY | {"intercept": -50, "outliers": {"count": 20, **rival}})
    assert (data.y[~data.clean] == expected).all()
    assert not data.y[data.clean].any()


def test_counts_may_be_shifted_by_a_count(draw):
    data = draw(COUNTS | {"outliers": {"count": 6, "shift": 100}})
    assert np.array_equal(data.y >= 100, ~data.clean)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (BINARY | {"error": "normal"}, "error belongs to a linear model"),
        (COUNTS | {"snr": 2}, "snr belongs to a linear model"),
        (BINARY | {"error_scale": 2}, "error_scale belongs to a linear model"),
        (BINARY | {"outliers": {"count": 2, "shift": 1}}, "Write flip: true"),
        (BINARY | {"outliers": {"count": 2, "y": "normal"}}, "must stay 0 or 1"),
        (COUNTS | {"outliers": {"count": 2, "shift": 0.5}}, "must stay a count"),
        (COUNTS | {"outliers": {"count": 2, "error": "normal"}}, "has no added error"),
        (COUNTS | {"outliers": {"count": 2, "flip": True}}, "only a binary response"),
        (DESIGN | {"outliers": {"count": 2, "flip": True}}, "only a binary response"),
        (BINARY | {"outliers": {"count": 2, "flip": True, "beta": [1]}}, "only x can go with it"),
        (DESIGN | {"family": "gamma"}, "'gaussian', 'binomial' or 'poisson'"),
        (DESIGN | {"fixed": ["error"]}, "'x' or 'beta'"),
    ],
)
def test_keys_that_do_not_suit_the_family_are_refused(draw, data, complaint):
    with pytest.raises(InputError, match=complaint):
        draw(data)


def test_naming_the_default_family_changes_no_draw(draw):
    assert np.array_equal(draw(DESIGN | {"family": "gaussian"}).y, draw(DESIGN).y)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("family", GLM_FAMILIES)
@pytest.mark.parametrize("seed", range(5))
def test_the_oracle_agrees_with_statsmodels(seed, family, fit_intercept):
    rng = np.random.default_rng(seed)
    units = np.array([1e-3, 1, 1e3])
    X = rng.normal(0.5, size=(80, 3)) * units
    eta = X @ (rng.normal(size=3) / units)
    y = 1.0 * (rng.logistic(size=80) < eta if family == "binomial" else rng.poisson(np.exp(eta + seed)))
    fit = oracle(X, y, family, fit_intercept=fit_intercept)
    expected = sm.GLM(y, sm.add_constant(X) if fit_intercept else X, GLM_FAMILIES[family]).fit(tol=1e-12)
    assert fit.converged
    np.testing.assert_allclose(fit.coef, expected.params[-3:], rtol=1e-6)
    np.testing.assert_allclose(fit.stderr, expected.bse[-3:], rtol=1e-5)
    assert fit.intercept == pytest.approx(expected.params[0] if fit_intercept else 0, rel=1e-6)


def is_separated(X, y):
    """Some direction puts no row on the wrong side, and a row on the right one (Albert and Anderson 1984)."""
    signed = sm.add_constant(X, has_constant="add") * (2 * y - 1)[:, None]
    return linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun < -1e-7


@pytest.mark.filterwarnings("ignore::simstudy.estimators.rivals.likelihood.SeparationWarning")
def test_the_oracle_fails_to_converge_exactly_where_the_data_are_separated():
    rng = np.random.default_rng(0)
    separated = 0
    for _ in range(300):
        X = np.column_stack([rng.normal(size=(25, 2)), np.arange(25) < 6])  # a dummy gives quasi-separation
        y = 1.0 * (rng.logistic(size=25) < X @ [3, 1, 1])
        fit = oracle(X, y, "binomial")
        assert fit.converged != is_separated(X, y)
        assert np.isfinite(fit.coef).all()
        separated += not fit.converged
    assert 20 < separated < 280  # so both outcomes were tried


@pytest.mark.parametrize("family", GLM_FAMILIES)
def test_a_group_with_no_event_is_separation_too(family):
    X = np.repeat([[0.0], [1.0]], 5, axis=0)
    with pytest.warns(SeparationWarning):
        assert not oracle(X, np.array([0, 0, 0, 0, 0, 1, 0, 1, 1, 0.0]), family).converged
