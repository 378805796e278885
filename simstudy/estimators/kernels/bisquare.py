"""Reweighting steps on Tukey's bisquare loss, towards an S-estimate or an M-estimate.

A loss's `reach` is its corner times the scale: the residual from which it is constant.
"""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.cholesky import factorise, least_squares_step, solve_factored
from simstudy.estimators.kernels.linalg import (
    add_fitted,
    add_multiple,
    copied,
    copy_into,
    residuals_of,
    row_products,
)
from simstudy.estimators.kernels.order import select_size

S_CORNER = 1.54764  # for a breakdown point of one half
M_CORNER = 4.685061  # for 95% efficiency
_EXACT = 1e-10  # a smaller scale is 0
_PASSES = 500
_M_TOLERANCE = 1e-7  # in scales
_LONGEST_STEP = 5.0  # times the reweighting step
_PAIRS = 128  # products of two variables that are formed at a time
# Tolerances for a scale that only sets weights, and for one that ranks fits.
_WEIGHING_TOLERANCE = 0.4
_RANKING_TOLERANCE = 0.1


@inner
def _total_loss(residuals: Vector, reach: float) -> tuple[float, float]:
    """The summed loss, which is 1 for a residual beyond `reach`, and minus its derivative in ln(reach)."""
    precision = 1.0 / reach
    loss = slope = 0.0
    for i in range(residuals.size):
        square = (residuals[i] * precision) ** 2
        rest = 1.0 - square if square < 1.0 else 0.0
        loss += 1.0 - rest * rest * rest
        slope += (1.0 - rest) * rest * rest
    return loss, 6.0 * slope


@inner
def _fill_weights(residuals: Vector, reach: float, weights: Vector) -> None:
    precision = 1.0 / reach
    for i in range(residuals.size):
        square = (residuals[i] * precision) ** 2
        weights[i] = (1.0 - square) ** 2 if square < 1.0 else 0.0


@kernel
def m_scale(residuals: Vector, fitted: int, guess: float, tolerance: float) -> float:
    """The scale at which the loss sums to half the degrees of freedom, by safeguarded Newton steps.

    `guess` may be 0.
    """
    target = 0.5 * max(residuals.size - fitted, 0.5)
    scale = guess or max(1.5 * select_size(residuals, residuals.size // 2), _EXACT)
    low = 0.0
    high = np.inf
    for _ in range(200):
        loss, slope = _total_loss(residuals, S_CORNER * scale)
        if loss > target:
            low = scale
        else:
            high = scale
        relative_step = (loss - target) / (slope + 1e-300)
        moved = scale * (1.0 + min(max(relative_step, -0.9), 4.0))
        if abs(moved - scale) < tolerance * scale or high <= _EXACT:
            return max(moved, _EXACT)
        scale = moved if low < moved < high else np.sqrt(low * high)
    return scale


@inner
def _step(Z: Matrix, residuals: Vector, reach: float, coef: Vector) -> float:
    """Lower the loss by a reweighting step, lengthened as its curvature suggests. Returns its mean square."""
    n = residuals.size
    weights = np.empty(n)
    _fill_weights(residuals, reach, weights)
    step = np.zeros(coef.size)
    least_squares_step(Z, weights, residuals, step)
    moves = np.zeros(n)
    add_fitted(moves, 1.0, Z, step)
    movement = curvature = 0.0
    for i in range(n):
        movement += weights[i] * moves[i] ** 2
        curvature += (5.0 * weights[i] - 4.0 * np.sqrt(weights[i])) * moves[i] ** 2
    length = movement / max(curvature, movement / _LONGEST_STEP) if movement else 1.0
    further = copied(residuals)
    add_multiple(further, -length, moves)
    add_multiple(residuals, -1.0, moves)
    if _total_loss(further, reach)[0] <= _total_loss(residuals, reach)[0] + 1e-13 * n:
        copy_into(residuals, further)
    else:
        length = 1.0
    add_multiple(coef, length, step)
    return movement / n


@kernel
def refine(Z: Matrix, y: Vector, fits: Matrix, steps: int, tolerance: float) -> Vector:
    """Lower each fit's M-scale until it falls by less than `tolerance` of itself, and return the scales."""
    scales = np.empty(len(fits))
    scale_tolerance = max(np.sqrt(tolerance), 1e-7)
    for k in range(len(fits)):
        residuals = residuals_of(Z, y, fits[k])
        scale = m_scale(residuals, len(Z), 0.0, scale_tolerance)
        for _ in range(steps):
            _step(Z, residuals, S_CORNER * scale, fits[k])
            before = scale
            scale = m_scale(residuals, len(Z), scale, scale_tolerance)
            if scale >= (1.0 - tolerance) * before:
                break
        scales[k] = scale
    return scales


@kernel
def descend_bisquare(Z: Matrix, y: Vector, scale: float, coef: Vector) -> bool:
    """The M-step. Says whether it converged."""
    residuals = residuals_of(Z, y, coef)
    for _ in range(_PASSES):
        if _step(Z, residuals, M_CORNER * scale, coef) <= (_M_TOLERANCE * scale) ** 2 + 1e-28:
            return True
    return False


@inner
def _grams(Z: Matrix, weights: Matrix) -> Matrix:
    """The lower triangle of Z W Z' for each row of weights, row after row, by products of matrices."""
    p, n = Z.shape
    entries = p * (p + 1) // 2
    grams = np.empty((len(weights), entries))
    pairs = np.empty((_PAIRS, n))
    done = waiting = 0
    for j in range(p):
        for k in range(j + 1):
            for i in range(n):
                pairs[waiting, i] = Z[j, i] * Z[k, i]
            waiting += 1
            if waiting == _PAIRS or done + waiting == entries:
                part = row_products(weights, pairs[:waiting])
                for fit in range(len(weights)):
                    copy_into(grams[fit, done:], part[fit])
                done += waiting
                waiting = 0
    return grams


@kernel
def step_together(Z: Matrix, y: Vector, fits: Matrix, steps: int) -> Vector:
    """Take steps from many fits at once, and return their rough M-scales.

    Products of whole matrices make this several times quicker than `refine`.
    """
    p, n = Z.shape
    scales = np.zeros(len(fits))
    weights = np.empty((len(fits), n))
    residuals = np.empty((len(fits), n))
    factor = np.empty((p, p))
    for step in range(steps + 1):
        is_last = step == steps or p == 0
        tolerance = _RANKING_TOLERANCE if is_last else _WEIGHING_TOLERANCE
        np.dot(fits, Z, residuals)
        for k in range(len(fits)):
            for i in range(n):
                residuals[k, i] = y[i] - residuals[k, i]
            guess = scales[k] if step else scales[max(k - 1, 0)]
            scales[k] = m_scale(residuals[k], p, guess, tolerance)
        if is_last:
            break
        for k in range(len(fits)):
            _fill_weights(residuals[k], S_CORNER * scales[k], weights[k])
            for i in range(n):
                residuals[k, i] *= weights[k, i]
        grams = _grams(Z, weights)
        moves = row_products(residuals, Z)
        for k in range(len(fits)):
            for j in range(p):
                first = j * (j + 1) // 2
                copy_into(factor[j], grams[k, first : first + j + 1])
            factorise(factor)
            solve_factored(factor, moves[k])
            add_multiple(fits[k], 1.0, moves[k])
    return scales
