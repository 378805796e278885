"""The scale of the rows that follow the model, which contamination does not inflate."""

import math

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.linalg import dot, least_squares_step, residuals_of, solve_lower, zeros
from simstudy.estimators.kernels.order import select_size

CUTOFF = 2.75  # in scales
_KEPT_VARIANCE = 1 - CUTOFF * math.sqrt(2 / math.pi) * math.exp(-(CUTOFF**2) / 2) / math.erf(
    CUTOFF / math.sqrt(2)
)


@inner
def _student(quantile: float, dof: float) -> float:
    """The t quantile that matches a normal one (Wallace's approximation)."""
    return math.sqrt(dof * math.expm1(min(quantile**2 * (dof + 0.5) / dof**2, 10.0)))


@inner
def _truncated_scale(squares: float, dof: float) -> float:
    return math.sqrt(squares / (max(dof, 1.0) * _KEPT_VARIANCE))


@kernel
def is_exact(residuals: Vector, fitted: int, rounding: float) -> bool:
    """Whether most rows lie on the plane, and far more of them than any plane can be put through."""
    count = 0
    for i in range(residuals.size):
        count += abs(residuals[i]) <= rounding
    return 2 * count > residuals.size and count > 2 * fitted


@kernel
def inlier_scale(residuals: Vector, fitted: int, rounding: float) -> float:
    """The standard deviation of the residuals within CUTOFF of itself, grown from the smaller half of them."""
    if is_exact(residuals, fitted, rounding):
        return 0.0
    least = select_size(residuals, min((residuals.size + fitted) // 2, residuals.size - 1))
    earlier, border = -1, CUTOFF * least
    for _ in range(50):
        count, squares = 0, 0.0
        for i in range(residuals.size):
            inside = abs(residuals[i]) <= border
            count += inside
            squares += residuals[i] ** 2 if inside else 0.0
        scale = _truncated_scale(squares, count - fitted)
        if abs(count - earlier) <= 1e-4 * count:
            break
        earlier, border = count, max(_student(CUTOFF, max(count - fitted, 1.0)) * scale, least)
    return scale


@kernel
def grow_inliers(Z: Matrix, y: Vector, coef: Vector) -> None:
    """From the best-fitted half, refit by least squares and admit the rows within the prediction interval.

    Growing from below stops at the first gap, where shrinking from an inflated scale would take in near outliers.
    The interval widens with leverage only up to three times its average, so that it never admits a far cluster.
    """
    p, n = Z.shape
    residuals, inside, values = residuals_of(Z, y, coef), zeros(n), np.empty(p)
    needed = min((n + p) // 2 + 1, n)
    border = max(select_size(residuals, needed - 1), 1e-9)
    for i in range(n):
        inside[i] = abs(residuals[i]) <= border
    for _ in range(30):
        factor, count, squares = least_squares_step(Z, inside, residuals, coef), dot(inside, inside), 0.0
        residuals = residuals_of(Z, y, coef)
        for i in range(n):
            squares += (inside[i] * residuals[i]) ** 2
        scale = _truncated_scale(squares, count - p)
        border = max(_student(CUTOFF, max(count - p, 1.0)) * scale, select_size(residuals, needed - 1), 1e-9)
        widest, changes = math.sqrt(1.0 + 3.0 * p / max(count - p, 1.0)), 0
        for i in range(n):
            admitted = abs(residuals[i]) <= border
            if not admitted and not inside[i] and abs(residuals[i]) <= border * widest:
                for j in range(p):
                    values[j] = Z[j, i]
                solve_lower(factor, values)
                admitted = residuals[i] ** 2 <= border**2 * (1.0 + dot(values, values))
            changes += admitted != inside[i]
            inside[i] = admitted
        if changes <= 0.002 * n:
            break
