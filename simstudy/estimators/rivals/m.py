"""Huber's M-estimate, as MASS's rlm and statsmodels' RLM compute it."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Matrix, Vector
from simstudy.estimators.design import design_of
from simstudy.estimators.estimate import LinearFit, linear_fit
from simstudy.estimators.kernels.cholesky import inverse_of
from simstudy.estimators.kernels.m_estimate import reweight
from simstudy.estimators.parameters import builtin, one_of
from simstudy.estimators.solvers.least_squares import gram_factor

_CORNERS = {"huber": 1.345, "bisquare": 4.685}  # each is 95% efficient


@builtin(norm=one_of("huber", "bisquare"))
def fit_m(X: ArrayLike, y: ArrayLike, *, norm: str = "huber", fit_intercept: bool = True) -> LinearFit:
    """Reweighted least squares from the least squares fit, with the MAD of each pass as the scale.

    Args:
        X: One row for each observation.
        y: The response.
        norm: The loss, huber or bisquare.
        fit_intercept: Whether the model has one.
    """
    design = design_of(X, y, fit_intercept)
    design.require_enough_rows()
    coef = np.zeros(len(design.Z))
    weights = np.ones(len(design.y))
    is_bisquare = norm == "bisquare"
    scale, converged = reweight(
        design.Z, design.y, _CORNERS[norm], is_bisquare, design.exact_scale, coef, weights
    )
    residuals = design.residuals(coef)
    curvatures = 5 * weights - 4 * np.sqrt(weights) if is_bisquare else 1.0 * (weights == 1)
    covariance = _covariance(design.Z, weights * residuals, curvatures)
    return linear_fit(design, coef, residuals, weights, scale, covariance, converged)


def _covariance(Z: Matrix, scores: Vector, curvatures: Vector) -> Matrix:
    """Huber's, with his correction for small samples."""
    p, n = Z.shape
    mean_curvature = max(curvatures.sum(), 1) / n
    correction = 1 + p / n * (curvatures @ curvatures / n / mean_curvature**2 - 1)
    variance = (correction / mean_curvature) ** 2 * (scores @ scores) / max(n - p, 1)
    return variance * inverse_of(gram_factor(Z, np.ones(n)))
