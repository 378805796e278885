"""Penalised Huber regression, tuned by cross-validation of its own loss as in Yi and Huang (2017)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Vector
from simstudy.estimators.criteria import Validation
from simstudy.estimators.design import Design, design_of
from simstudy.estimators.estimate import LinearFit
from simstudy.estimators.kernels.losses import HUBER, Loss
from simstudy.estimators.kernels.m_estimate import reweight
from simstudy.estimators.kernels.order import residual_mad
from simstudy.estimators.lam_path import fit_on_path
from simstudy.estimators.parameters import POSITIVE, SMOOTH_PENALTY, builtin
from simstudy.estimators.penalty import Penalisation
from simstudy.estimators.rivals.fitting import smooth_fit

_PILOT_LAM = 0.7  # times the root of ln(d) / n
_RESCALINGS = 20
_SETTLED_SCALE = 0.97  # of the one before


@builtin(k=POSITIVE, penalty=SMOOTH_PENALTY)
def fit_huber_lasso(
    X: ArrayLike,
    y: ArrayLike,
    *,
    k: float = 1.345,
    penalty: str = "lasso",
    lam: str | float = "auto",
    l1_ratio: float = 0.5,
    gamma: float = 1.0,
    folds: int = 10,
    refit: str | bool = "auto",
    scale: str | float = "auto",
    fit_intercept: bool = True,
    validation: Validation = None,
) -> LinearFit:
    """Minimise sum_i huber_k(r_i / s) + n sum_j p(|b_j|). The default k is 95% efficient.

    Args:
        X: One row for each observation.
        y: The response.
        k: The corner of the loss, in scales.
        penalty, lam, l1_ratio, gamma, folds, validation: As `Penalisation` has them. auto is cv.
        refit: Whether to fit the selected variables again without the penalty.
        scale: s, in the units of y.
        fit_intercept: Whether the model has one.
    """
    penalisation = Penalisation(penalty, "cv" if lam == "auto" else lam, l1_ratio, gamma, folds, validation)
    penalisation.check()
    design = design_of(X, y, fit_intercept, drop_redundant=penalisation.is_off or penalisation.is_adaptive)
    if penalisation.is_off:
        design.require_enough_rows()
    p, n = design.Z.shape
    loss = Loss(HUBER, float(k))
    if 2 * p <= n or penalisation.is_off:
        start = np.zeros(p)
        spread, _ = reweight(design.Z, design.y, float(k), False, design.least_scale, start, np.ones(n))
    else:
        start, spread = _scaled_lasso(design, loss)
    if not isinstance(scale, str):
        spread = scale / design.y_scale
    return smooth_fit(design, loss, spread, start, penalisation, refit)


def _scaled_lasso(design: Design, loss: Loss) -> tuple[Vector, float]:
    """The lasso near the level of the noise, and the MAD of its residuals, each renewed from the other."""
    p, n = design.Z.shape
    penalisation = Penalisation("lasso", _PILOT_LAM * math.sqrt(math.log(p + 1) / n))
    coef = np.zeros(p)
    scale = 1.0
    for _ in range(_RESCALINGS):
        coef = fit_on_path(design, loss, scale, coef, penalisation).coef
        before = scale
        scale = max(residual_mad(design.residuals(coef), int(np.count_nonzero(coef))), design.least_scale)
        if scale > _SETTLED_SCALE * before:
            break
    return coef, scale
