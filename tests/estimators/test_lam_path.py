"""Any loss along a path of lam, against the optimality conditions and scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor

from simstudy.estimators.design import design_of
from simstudy.estimators.kernels.losses import HUBER, TANGENT, Loss, weigh
from simstudy.estimators.lam_path import fit_on_path
from simstudy.estimators.penalty import Penalisation
from simstudy.estimators.rivals.huber_lasso import fit_huber_lasso

LOSSES = {"huber": Loss(HUBER, 1.345), "tangent": Loss(TANGENT, 0.03), "lad": None}
SLOPES = {
    "lasso": lambda size, lam: lam + 0 * size,
    "scad": lambda size, lam: np.clip((3.7 * lam - size) / 2.7, 0, lam),
    "mcp": lambda size, lam: np.maximum(lam - size / 3, 0),
    "ridge": lambda size, lam: lam * size,
    "elastic_net": lambda size, lam: lam * (1 + size) / 2,
}


@pytest.mark.parametrize("d", [6, 150])
@pytest.mark.parametrize("penalty", SLOPES)
@pytest.mark.parametrize("loss", ["huber", "tangent"])
def test_the_fit_is_stationary(regression, loss, penalty, d):
    X, y, beta = regression(n=80, d=d)
    design = design_of(X, y, True)
    scale = 1 / design.y_scale
    fit = fit_on_path(design, LOSSES[loss], scale, design.standardised(beta), Penalisation(penalty, 0.1))
    residuals, coef = design.residuals(fit.coef) / scale, fit.coef[1:] / scale
    level, *gradients = design.Z @ (weigh(residuals, 1.0, LOSSES[loss])[0] * residuals) / len(y)
    slopes = SLOPES[penalty](np.abs(coef), 0.1)
    assert fit.converged and coef.any() and abs(level) < 1e-7
    assert np.max(np.abs(gradients - slopes * np.sign(coef)) - slopes * (coef == 0)) < 1e-7


@pytest.mark.parametrize("d", [8, 150])
@pytest.mark.parametrize("lam", ["cv", "bic", "ebic", "validation"])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_criterion_finds_a_good_lam_among_outliers(regression, loss, lam, d):
    (X, y, beta), held = regression(n=120, d=d), regression(n=120, d=d)[:2]
    design = design_of(X, y, True)
    start = design.standardised(1.1 * beta)
    fit = fit_on_path(
        design, LOSSES[loss], 1.2 / design.y_scale, start, Penalisation("lasso", lam, validation=held)
    )
    errors = (fit.coef - design.standardised(beta)) @ design.Z * design.y_scale
    assert fit.converged and errors.var() < (0.5 if d == 8 else 4)


def test_lad_at_the_chosen_lam_is_scikit_learns(regression):
    design = design_of(*regression()[:2], True)
    fit = fit_on_path(design, None, 0.3, np.zeros(len(design.Z)), Penalisation("lasso", "cv"))
    theirs = QuantileRegressor(alpha=fit.lam / 2).fit(design.Z[1:].T, design.y)
    np.testing.assert_allclose(fit.coef, [theirs.intercept_, *theirs.coef_], atol=1e-8)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "needs validation rows"),
        ({"validation": (np.ones((3, 2)), np.ones(3))}, "6 columns"),
        ({"validation": (np.ones((3, 6)), [1, np.nan, 1])}, "missing"),
        ({"l1_ratio": 0.2}, "l1_ratio belongs to the penalty elastic_net"),
    ],
)
def test_bad_input_is_named(regression, given, message):
    with pytest.raises(ValueError, match=message):
        fit_huber_lasso(*regression()[:2], lam="validation", **given)
