"""Exponential squared loss with the adaptive lasso, tuned as by Wang, Jiang, Huang and Zhang (2013)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Matrix, Vector
from simstudy.estimators.criteria import Criterion, Validation
from simstudy.estimators.design import Design, design_of
from simstudy.estimators.estimate import LinearFit
from simstudy.estimators.kernels.bisquare import descend_bisquare
from simstudy.estimators.kernels.efficiency import least_determinant
from simstudy.estimators.kernels.losses import EXPONENTIAL, Loss
from simstudy.estimators.kernels.order import MAD_TO_SD
from simstudy.estimators.parameters import POSITIVE, SMOOTH_PENALTY, builtin
from simstudy.estimators.penalty import Penalisation
from simstudy.estimators.rivals.fitting import smooth_fit
from simstudy.estimators.rivals.mm import s_estimate
from simstudy.estimators.rivals.trimming import Trimming

_GAMMAS = np.arange(0.1, 10, 0.2)
_OUTLYING = 2.5  # in MADs


@builtin(gamma=POSITIVE.also("auto"), penalty=SMOOTH_PENALTY)
def fit_esl_lasso(
    X: ArrayLike,
    y: ArrayLike,
    *,
    gamma: str | float = "auto",
    penalty: str = "adaptive_lasso",
    lam: str | float = "auto",
    l1_ratio: float = 0.5,
    folds: int = 10,
    refit: str | bool = "auto",
    scale: str | float = "auto",
    fit_intercept: bool = True,
    validation: Validation = None,
) -> LinearFit:
    """Minimise sum_i (gamma / 2) (1 - exp(-(r_i / s)^2 / gamma)) + n sum_j p(|b_j|), from the MM-estimate.

    The authors' ln(n) / n belongs to the loss without its factor gamma / 2, and to the adaptive lasso alone.

    Args:
        X: One row for each observation.
        y: The response.
        gamma: The width of the loss. It is not the adaptive lasso's exponent, which here is 1.
        penalty, lam, l1_ratio, folds, validation: As `Penalisation` has them.
        refit: Whether to fit the selected variables again without the penalty.
        scale: s, in the units of y.
        fit_intercept: Whether the model has one.
    """
    penalisation = Penalisation(penalty, lam, l1_ratio, folds=folds, validation=validation)
    penalisation.check()
    design = design_of(X, y, fit_intercept)
    if penalisation.is_off:
        design.require_enough_rows()
    start = _start(design, penalisation)
    residuals = design.residuals(start)
    mad = max(MAD_TO_SD * float(np.median(np.abs(residuals - np.median(residuals)))), design.least_scale)
    inliers = residuals[np.abs(residuals) < _OUTLYING * mad]
    if not isinstance(scale, str):
        spread = scale / design.y_scale
    elif len(inliers):  # outliers inflate the MAD, and would inflate gamma and the penalty with it
        spread = max(math.sqrt(inliers @ inliers / len(inliers)), design.least_scale)
    else:
        spread = mad
    if isinstance(gamma, str):
        gamma = _least_variance_gamma(design.Z[design.support(start)], residuals / spread, inliers / spread)
    if lam == "auto":
        n = len(design.y)
        lam = gamma / 2 * math.log(n) / n if penalisation.is_adaptive else "cv"
    loss = Loss(EXPONENTIAL, float(gamma))
    fit = smooth_fit(design, loss, spread, start, penalisation._replace(lam=lam), refit)
    fit.extras["gamma"] = float(gamma)
    return fit


def _start(design: Design, penalisation: Penalisation) -> Vector:
    """The MM-estimate. With too few rows for it, which the authors' method does not cover, sparse LTS."""
    p, n = design.Z.shape
    if 2 * p > n and not penalisation.is_off:
        _, fit = Trimming(design, design.unit_factors()).tuned(Criterion("bic"))
        return fit.coef
    coef, scale = s_estimate(design)
    descend_bisquare(design.Z, design.y, scale, coef)
    return coef


def _least_variance_gamma(Z: Matrix, residuals: Vector, inliers: Vector) -> float:
    """Of those that keep the breakdown point: the mean loss is at most 1/2, with outliers counted in full."""
    total_losses = len(residuals) - np.exp(-(inliers**2) / _GAMMAS[:, None]).sum(axis=1)
    allowed = _GAMMAS[total_losses <= len(residuals) / 2]
    if not len(allowed):
        return float(_GAMMAS[-1])
    place = least_determinant(Z, residuals, 1.0, Loss(EXPONENTIAL), allowed)
    return float(allowed[max(place, 0)])
