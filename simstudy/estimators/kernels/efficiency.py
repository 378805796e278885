"""What is needed to tune a loss by the variance of its estimate."""

import math

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.cholesky import factorise
from simstudy.estimators.kernels.linalg import add_multiple, gram_of, weighted_products
from simstudy.estimators.kernels.losses import Loss, weigh_into

_LEAST_SKEWNESS = 0.3


@inner
def _log_determinant(matrix: Matrix) -> float:
    """NaN unless the matrix is positive definite. Overwrites the matrix."""
    if factorise(matrix):
        return np.nan
    result = 0.0
    for j in range(len(matrix)):
        result -= 2.0 * math.log(matrix[j, j])
    return result


@kernel
def least_determinant(Z: Matrix, residuals: Vector, scale: float, loss: Loss, grid: Vector) -> int:
    """The place in the grid of the loss's tuning with the least det(H^-1 S H^-1).

    H is the Hessian and S the covariance of the scores. Returns -1 if they are nowhere positive definite.
    """
    p, n = Z.shape
    weights = np.empty(n)
    curvatures = np.empty(n)
    squared_scores = np.empty(n)
    best = -1
    least = np.inf
    for place in range(grid.size):
        weigh_into(residuals, scale, Loss(loss.kind, grid[place], loss.order), weights, curvatures)
        for i in range(n):
            squared_scores[i] = (weights[i] * residuals[i]) ** 2
        spread = gram_of(Z, squared_scores)
        total_score = weighted_products(Z, weights, residuals)
        for j in range(p):
            add_multiple(spread[j], -total_score[j] / n, total_score)
        value = _log_determinant(spread) - 2.0 * _log_determinant(gram_of(Z, curvatures))
        if value < least:
            best = place
            least = value
    return best


@kernel
def histogram(residuals: Vector, width: float, bins: int) -> Vector:
    """Counts of the absolute residuals in bins of that width. Those beyond the last bin are left out."""
    counts = np.zeros(bins + 1)
    for i in range(residuals.size):
        counts[int(min(abs(residuals[i]) * (1.0 / width), bins))] += 1.0
    return counts[:bins]


@kernel
def is_skewed(residuals: Vector, border: float) -> bool:
    """Whether the skewness of the residuals within the border is notable, and over two standard errors."""
    count = summed = squares = cubes = 0.0
    for i in range(residuals.size):
        inside = abs(residuals[i]) <= border
        value = residuals[i] / border if inside else 0.0
        count += inside
        summed += value
        squares += value**2
        cubes += value**3
    mean = summed / count
    variance = squares / count - mean**2
    third_moment = (cubes - 3.0 * mean * squares) / count + 2.0 * mean**3
    two_standard_errors = 2.0 * math.sqrt(6.0 / count)
    return third_moment**2 > max(_LEAST_SKEWNESS, two_standard_errors) ** 2 * variance**3
