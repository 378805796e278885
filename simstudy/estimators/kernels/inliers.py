"""The scale of the rows that follow the model, which contamination does not inflate."""

import math

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel, leaf
from simstudy.estimators.kernels.cholesky import least_squares_step, leverages_of
from simstudy.estimators.kernels.linalg import residuals_of, total
from simstudy.estimators.kernels.order import half_rank, select_size

CUTOFF = 2.75  # in scales; it keeps 99.4% of a normal law
_DENSITY_AT_CUTOFF = math.exp(-(CUTOFF**2) / 2) / math.sqrt(2 * math.pi)
_KEPT_VARIANCE = 1 - 2 * CUTOFF * _DENSITY_AT_CUTOFF / math.erf(CUTOFF / math.sqrt(2))
# Rows that were picked for their small residuals understate the scale, so they count for less.
_DF_DISCOUNT = 0.7
_LEAST_DF = 2.5
_LEAST_BORDER = 1e-9
# The inliers have settled when no more than these shares of them change.
_SETTLED_COUNT = 1e-4
_SETTLED_ROWS = 0.002


@inner
def _border(scale: float, df: float) -> float:
    """CUTOFF scales, widened to a quantile of Student's t by Wallace's approximation."""
    df = max(_DF_DISCOUNT * df, _LEAST_DF)
    return scale * math.sqrt(df * math.expm1(CUTOFF**2 * (df + 0.5) / df**2))


@leaf
def _truncated_scale(squares: float, df: float) -> float:
    return math.sqrt(squares / (max(df, 1.0) * _KEPT_VARIANCE))


@inner
def is_exact(residuals: Vector, fitted: int, rounding: float) -> bool:
    """Whether most rows lie on the plane, and far more of them than any plane can be put through."""
    count = 0
    for i in range(residuals.size):
        count += abs(residuals[i]) <= rounding
    return 2 * count > residuals.size and count > 2 * fitted


@kernel
def inlier_scale(residuals: Vector, fitted: int, rounding: float) -> float:
    """The standard deviation of the residuals within CUTOFF of itself, grown from the smaller half."""
    if is_exact(residuals, fitted, rounding):
        return 0.0
    middle = select_size(residuals, half_rank(residuals.size, fitted))
    border = CUTOFF * middle
    earlier_count = -1
    for _ in range(50):
        count = 0
        squares = 0.0
        for i in range(residuals.size):
            inside = abs(residuals[i]) <= border
            count += inside
            squares += residuals[i] ** 2 if inside else 0.0
        scale = _truncated_scale(squares, count - fitted)
        if abs(count - earlier_count) <= _SETTLED_COUNT * count:
            break
        earlier_count = count
        border = max(_border(scale, count - fitted), middle)
    return scale


@kernel
def deviance(residuals: Vector, scale: float) -> float:
    """Minus twice the log-likelihood of a normal model in which every row past CUTOFF costs the same."""
    result = 2.0 * residuals.size * math.log(scale)
    for i in range(residuals.size):
        result += min(abs(residuals[i]) / scale, CUTOFF) ** 2
    return result


@kernel
def grow_inliers(Z: Matrix, y: Vector, coef: Vector, rounding: float) -> None:
    """From the best-fitted half, refit `coef` by least squares and admit the rows that the fit predicts.

    Growing from below stops at the first gap, where shrinking from an inflated scale takes in near outliers.
    """
    p, n = Z.shape
    residuals = residuals_of(Z, y, coef)
    if is_exact(residuals, p, rounding):
        return
    half = half_rank(n, p)
    border = max(select_size(residuals, half), _LEAST_BORDER)
    inside = np.empty(n)
    for i in range(n):
        inside[i] = abs(residuals[i]) <= border
    for _ in range(30):
        factor = least_squares_step(Z, inside, residuals, coef)
        residuals = residuals_of(Z, y, coef)
        df = max(total(inside) - p, 1.0)
        squares = 0.0
        for i in range(n):
            squares += (inside[i] * residuals[i]) ** 2
        border = _border(_truncated_scale(squares, df), df)
        border = max(border, select_size(residuals, half), _LEAST_BORDER)
        leverages = leverages_of(Z, factor)
        changes = 0
        for i in range(n):
            # The residual of a row outside the fit includes the error of its prediction.
            variance = 1.0 + (1.0 - inside[i]) * leverages[i]
            admitted = residuals[i] ** 2 <= border**2 * variance
            changes += admitted != inside[i]
            inside[i] = admitted
        if changes <= _SETTLED_ROWS * n:
            break
