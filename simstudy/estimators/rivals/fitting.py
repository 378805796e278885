"""What the rivals share: least squares, and the fit of a smooth loss with or without a refit."""

import math

import numpy as np

from simstudy.estimators.compiling import Indices, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.estimate import LinearFit, linear_fit
from simstudy.estimators.kernels.cholesky import least_squares_step
from simstudy.estimators.kernels.covariance import sandwich
from simstudy.estimators.kernels.losses import Loss, weigh
from simstudy.estimators.lam_path import fit_on_path
from simstudy.estimators.penalty import Penalisation
from simstudy.estimators.solvers.least_squares import least_squares


def ordinary_least_squares(design: Design) -> Vector:
    weights = np.ones(len(design.y))
    coef = least_squares(design.Z, design.y, weights)
    least_squares_step(design.Z, weights, design.residuals(coef), coef)  # mends the rounding of the first
    return coef


def residual_deviation(design: Design, coef: Vector) -> float:
    residuals = design.residuals(coef)
    df = max(len(design.y) - int(np.count_nonzero(coef)), 1)
    return max(math.sqrt(residuals @ residuals / df), design.least_scale)


def least_squares_fit(design: Design, **extras: float) -> LinearFit:
    """On all of the design's variables, with sandwich standard errors."""
    coef = ordinary_least_squares(design)
    residuals = design.residuals(coef)
    weights = np.ones(len(design.y))
    covariance = sandwich(design.Z, residuals, weights, weights)
    scale = residual_deviation(design, coef)
    return linear_fit(design, coef, residuals, weights, scale, covariance, True, **extras)


def penalised_least_squares_fit(design: Design, coef: Vector, converged: bool, **extras: float) -> LinearFit:
    """It has no standard errors, as in its software."""
    weights = np.ones(len(design.y))
    scale = residual_deviation(design, coef)
    return linear_fit(design, coef, design.residuals(coef), weights, scale, None, converged, **extras)


def smooth_fit(
    design: Design, loss: Loss, scale: float, start: Vector, penalisation: Penalisation, refit: str | bool
) -> LinearFit:
    """The penalised fit from this start. Only one without a penalty, or refitted, has standard errors."""
    if penalisation.is_off:
        penalisation = Penalisation()
    coef, lam, converged = fit_on_path(design, loss, scale, start, penalisation)
    is_shrunken = lam != 0
    if is_shrunken and wants_refit(refit):
        design, coef = selected_for_refit(design, coef)
        coef, _, refit_converged = fit_on_path(design, loss, scale, coef, Penalisation())
        converged = converged and refit_converged
        is_shrunken = False
    residuals = design.residuals(coef)
    weights, curvatures = weigh(residuals, scale, loss)
    covariance = None if is_shrunken else sandwich(design.Z, residuals, weights, curvatures)
    return linear_fit(design, coef, residuals, weights, scale, covariance, converged, lam=lam)


def wants_refit(refit: str | bool) -> bool:
    """No rival's authors refit, so that is what auto means."""
    return refit != "auto" and bool(refit)


def selected_for_refit(design: Design, coef: Vector) -> tuple[Design, Vector]:
    design, coef = design.selected(coef)
    if len(coef) > len(design.y):
        raise ValueError(f"{len(coef)} coefficients are too many to refit on {len(design.y)} rows")
    return design, coef


def weights_on(rows: Indices, n: int) -> Vector:
    """1 for these of n rows, and 0 for the others."""
    weights = np.zeros(n)
    weights[rows] = 1.0
    return weights
