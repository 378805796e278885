"""Covariance matrices of the estimates, and their return to the user's units."""

import math

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.cholesky import factorise, inverse_of, leverages_of
from simstudy.estimators.kernels.linalg import add_multiple, dot, fill, gram_of, row_products, total
from simstudy.estimators.kernels.order import select_size

_DECISIVE_LEVERAGE = 0.99
_LEAST_CURVATURE = 0.1  # of the mean weight
_LARGEST_SIZE = 3.0  # in scales, that a residual or a cell counts for in a trend
_EXACT = 1e-9  # a smaller residual is 0
_BANDWIDTH = 1.94  # times n^(-1/3) is twice Hall and Sheather's bandwidth for the median, at 95%


@kernel
def sandwich(Z: Matrix, residuals: Vector, weights: Vector, curvatures: Vector) -> Matrix:
    """H^-1 S H^-1, with each score corrected for its row's leverage as in HC3.

    A row that alone decides a coefficient has no residual, and lends it the typical variance. Where H
    is not positive definite, the weighted Gram matrix times the mean curvature stands in for it.
    """
    p, n = Z.shape
    factor = gram_of(Z, weights)
    factorise(factor)
    hessian = gram_of(Z, curvatures)
    inflation = 1.0
    if factorise(hessian):
        hessian = factor
        inflation = 1.0 / max(total(curvatures) / total(weights), _LEAST_CURVATURE) ** 2

    squared_scores = np.empty(n)
    for i in range(n):
        squared_scores[i] = inflation * (weights[i] * residuals[i]) ** 2
    typical = dot(squared_scores, weights) / max(dot(weights, weights) - p, 1.0)
    leverages = leverages_of(Z, factor)
    for i in range(n):
        leverage = weights[i] * leverages[i]
        if leverage < _DECISIVE_LEVERAGE:
            squared_scores[i] /= (1.0 - leverage) ** 2
        else:
            squared_scores[i] = weights[i] * typical
    bread = inverse_of(hessian)
    return row_products(row_products(bread, gram_of(Z, squared_scores)), bread)


@kernel
def spread_trend(Z: Matrix, residuals: Vector, scale: float, border: float) -> float:
    """The largest z-value of the residuals' size against a variable, or against the length of the row.

    Rows beyond `border` scales take no part.
    """
    p, n = Z.shape
    inside = np.empty(n)
    sizes = np.empty(n)
    for i in range(n):
        inside[i] = abs(residuals[i]) <= border * scale
        sizes[i] = inside[i] * min(abs(residuals[i]) / scale, _LARGEST_SIZE)
    count = total(inside)
    add_multiple(sizes, -total(sizes) / count, inside)
    lengths = np.zeros(n)
    values = np.empty(n)
    largest = 0.0
    for j in range(p + 1):
        if j == p:
            values = lengths
        else:
            for i in range(n):
                values[i] = inside[i] * min(max(Z[j, i], -_LARGEST_SIZE), _LARGEST_SIZE)
                lengths[i] += values[i] ** 2
        variation = (dot(values, values) - total(values) ** 2 / count) * dot(sizes, sizes)
        if variation > 1e-6:
            largest = max(largest, count * dot(values, sizes) ** 2 / variation)
    return math.sqrt(largest)


@inner
def _sparsity(residuals: Vector, fitted: int) -> float:
    """1 / (2 f(0)) for the density f of a LAD fit's errors, from its smallest nonzero residuals."""
    n = residuals.size
    zeros = 0
    for i in range(n):
        zeros += abs(residuals[i]) < _EXACT
    # Copies and ties give more zeros than coefficients. If most residuals are 0, the fit is exact.
    skipped = max(zeros, fitted) if 2 * zeros < n else fitted
    others = max(n - skipped, 1)
    count = max(int(others * min(_BANDWIDTH * others ** (-1 / 3), 0.5)), 1)
    return select_size(residuals, n - others + count - 1) * (others + 1) / count


@kernel
def lad_covariance(Z: Matrix, residuals: Vector) -> Matrix:
    """(Z Z')^-1 / (2 f(0))^2, which holds where the errors do not depend on x."""
    ones = np.empty(residuals.size)
    fill(ones, 1.0)
    factor = gram_of(Z, ones)
    factorise(factor)
    covariance = inverse_of(factor)
    variance = _sparsity(residuals, len(Z)) ** 2
    for j in range(len(Z)):
        for k in range(len(Z)):
            covariance[j, k] *= variance
    return covariance


@kernel
def in_user_units(
    coef: Vector, covariance: Matrix, columns: Indices, centres: Vector, scales: Vector
) -> tuple[Vector, Vector, float, float]:
    """The slopes of all the columns of X, their standard errors, the intercept and its standard error.

    `columns`, `centres` and `scales` are the design's. With an empty `covariance`, the errors are 0.
    """
    y_scale = scales[-1]
    slopes = np.zeros(scales.size - 1)
    origin = np.empty(coef.size)  # the point x = 0 in the design's units
    for j in range(coef.size):
        column = columns[j]
        if column < 0:
            origin[j] = 1.0
        else:
            origin[j] = -centres[column] / scales[column]
            slopes[column] = coef[j] * y_scale / scales[column]
    intercept = centres[-1] + y_scale * dot(origin, coef)

    errors = np.zeros(scales.size - 1)
    variance_at_origin = 0.0
    for j in range(len(covariance)):
        variance_at_origin += origin[j] * dot(covariance[j], origin)
        if columns[j] >= 0:
            errors[columns[j]] = math.sqrt(max(covariance[j, j], 0.0)) * y_scale / scales[columns[j]]
    return slopes, errors, intercept, y_scale * math.sqrt(max(variance_at_origin, 0.0))
