"""Yohai's MM-estimate, with the constants and the standard errors of robustbase's lmrob."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Matrix, Vector
from simstudy.estimators.design import Design, design_of
from simstudy.estimators.estimate import LinearFit, linear_fit
from simstudy.estimators.kernels.bisquare import (
    M_CORNER,
    S_CORNER,
    descend_bisquare,
    refine,
    step_together,
)
from simstudy.estimators.kernels.cholesky import factorise, inverse_of
from simstudy.estimators.kernels.linalg import gram_of
from simstudy.estimators.kernels.planes import random_planes
from simstudy.estimators.parameters import builtin
from simstudy.estimators.rivals.fitting import weights_on
from simstudy.estimators.solvers.least_squares import gram_factor, least_squares
from simstudy.estimators.solvers.trimmed import central_rows

# How many fits enter each round of the search.
_PLANES = 500
_STEPPED_ONCE = 112
_STEPPED_AGAIN = 16
_REFINED = 3
_PLANES_THROUGH_REJECTED = 32

# The starts are compared on a sample of so many rows.
_SAMPLE = 1000
_SAMPLE_PER_VARIABLE = 10
_CELLS = 10**7  # bounds the memory of the fits that take their steps together


@builtin()
def fit_mm(X: ArrayLike, y: ArrayLike, *, fit_intercept: bool = True) -> LinearFit:
    """The bisquare M-estimate at 95% efficiency, from the S-estimate and with its scale.

    Args:
        X: One row for each observation.
        y: The response.
        fit_intercept: Whether the model has one.
    """
    design = design_of(X, y, fit_intercept)
    design.require_enough_rows()
    start, scale = s_estimate(design)
    coef = start.copy()
    converged = descend_bisquare(design.Z, design.y, scale, coef)
    residuals = design.residuals(coef)
    roots = np.maximum(1 - (residuals / (M_CORNER * scale)) ** 2, 0.0)
    covariance = _covariance(design.Z, residuals, roots, design.residuals(start) / (S_CORNER * scale))
    return linear_fit(design, coef, residuals, roots**2, scale, covariance, converged)


def s_estimate(design: Design) -> tuple[Vector, float]:
    """The coefficients and their scale. Random planes compete in rounds of reweighting steps."""
    p, n = design.Z.shape
    size = max(_SAMPLE, _SAMPLE_PER_VARIABLE * p)
    sample = design
    if n > size:
        sample = design.only_rows(np.random.default_rng(0).choice(n, size, replace=False))
    # With half the rows spoiled, so many planes include a clean one in all but one fit of 10,000.
    enough = 10 * 2**p
    if enough <= _PLANES:
        fits = _ranked(sample, _planes(design, enough), steps=1)[:_STEPPED_AGAIN]
    else:
        fits = _ranked(sample, _planes(design, _PLANES), steps=0)[:_STEPPED_ONCE]
        fits = _ranked(sample, fits, steps=1)[:_STEPPED_AGAIN]
        fits = np.vstack([fits, _fits_to_rejected_rows(sample, fits[0]), _central_fits(sample)])
    fits = _ranked(sample, fits, steps=2)[:_REFINED]
    rough_scales = refine(design.Z, design.y, fits, 100, 1e-3)
    best = fits[[rough_scales.argmin()]]
    [scale] = refine(design.Z, design.y, best, 500, 1e-8)
    return best[0], max(float(scale), design.least_scale)


def _planes(design: Design, count: int) -> Matrix:
    return random_planes(np.ascontiguousarray(design.Z.T), design.y, count)


def _ranked(design: Design, fits: Matrix, steps: int) -> Matrix:
    """After that many steps, in order of their scales."""
    batch = min(max(_CELLS // (len(design.Z) ** 2 + 1), 16), 192)
    scales = [
        step_together(design.Z, design.y, fits[first : first + batch], steps)
        for first in range(0, len(fits), batch)
    ]
    return fits[np.concatenate(scales).argsort()]


def _fits_to_rejected_rows(design: Design, leader: Vector) -> Matrix:
    """A fit that follows the outliers rejects mostly clean rows, so planes through these are tried too."""
    count = max(len(design.y) // 3, len(design.Z))
    rejected = design.only_rows(np.abs(design.residuals(leader)).argsort()[-count:])
    return _ranked(design, _planes(rejected, _PLANES_THROUGH_REJECTED), steps=1)[: _STEPPED_AGAIN // 4]


def _central_fits(design: Design) -> Matrix:
    p, n = design.Z.shape
    halves = central_rows(design.Z, design.y, (n + p + 1) // 2)
    return np.array([least_squares(design.Z, design.y, weights_on(rows, n)) for rows in halves])


def _covariance(Z: Matrix, residuals: Vector, roots: Vector, start_residuals: Vector) -> Matrix:
    """Croux, Dhaene and Hoorelbeke's, which allows for the error of the scale.

    `roots` are those of the weights, and `start_residuals` are the S-estimate's over the reach of its loss.
    """
    weights = roots**2
    curvatures = roots * (5 * roots - 4)
    hessian = gram_of(Z, curvatures)
    if factorise(hessian):  # not positive definite, so the weights stand in for the curvatures
        hessian = gram_factor(Z, weights)
    inverse = inverse_of(hessian)

    start_roots = np.maximum(1 - start_residuals**2, 0.0)
    scale_scores = 0.5 - start_roots**3
    scale_slope = 6 * (1 - start_roots) @ start_roots**2
    through_scale = Z @ (curvatures * residuals) / (scale_slope or np.inf)
    influences = inverse @ (Z * (weights * residuals) - through_scale[:, None] * scale_scores)
    covariance = influences @ influences.T

    # lmrob takes the mean loss for 1/2, though it is p / 2n less, and that can leave a negative variance.
    shift = inverse @ through_scale
    as_in_lmrob = covariance - len(Z) / 2 * shift * shift[:, None]
    return as_in_lmrob if (as_in_lmrob.diagonal() > 0).all() else covariance
