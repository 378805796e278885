"""Covariance matrices of the estimates, and their return to the user's units."""

import math

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.linalg import (
    add_fitted,
    dot,
    factorise,
    gram_of,
    inverse_of,
    leverages_of,
    zeros,
)
from simstudy.estimators.kernels.losses import HUBER, Loss, weigh_into
from simstudy.estimators.kernels.order import select_size


@kernel
def sandwich(Z: Matrix, residuals: Vector, weights: Vector, curvatures: Vector) -> Matrix:
    """H^-1 S H^-1, with each squared score topped up by the part that its own leverage hides.

    A row that alone decides a coefficient has no residual, and would otherwise lend it no variance. Where H
    is not positive definite, the weighted Gram matrix times the mean curvature stands in for it.
    """
    p, n = Z.shape
    factor, squares = gram_of(Z, weights), np.empty(n)
    factorise(factor)
    leverages, total_weight, total_curvature = leverages_of(Z, factor), 0.0, 0.0
    for i in range(n):
        squares[i] = (weights[i] * residuals[i]) ** 2
        total_weight += weights[i]
        total_curvature += curvatures[i]
    typical = dot(squares, weights) / max(dot(weights, weights) - p, 1.0)
    for i in range(n):
        leverage = weights[i] * leverages[i]
        squares[i] = squares[i] / (1.0 - min(leverage, 0.5)) + leverage * weights[i] * typical
    hessian, inflation = gram_of(Z, curvatures), 1.0
    if factorise(hessian):
        hessian, inflation = factor, (total_weight / max(total_curvature, 0.1 * total_weight)) ** 2
    bread, meat, covariance = inverse_of(hessian), gram_of(Z, squares), np.empty((p, p))
    for j in range(p):
        row = zeros(p)
        add_fitted(row, inflation, meat, bread[j])
        for k in range(p):
            covariance[j, k] = dot(row, bread[k])
    return covariance


@inner
def _sparsity(residuals: Vector, fitted: int) -> float:
    """1 / (2 f(0)), from the smallest nonzero residuals: Hall and Sheather's share of them, up to half."""
    free = max(residuals.size - fitted, 1)
    count = max(int(free * min(1.94 * free ** (-1 / 3), 0.5)), 1)
    return select_size(residuals, residuals.size - free + count - 1) * (free + 1) / count


@kernel
def lad_covariance_and_weights(Z: Matrix, residuals: Vector, corner: float) -> tuple[Matrix, Vector]:
    """G^-1 / (2 f(0))^2, which holds where the errors do not depend on x, and Huber's weights for display."""
    weights = np.empty(residuals.size)
    for i in range(residuals.size):
        weights[i] = 1.0
    factor = gram_of(Z, weights)
    factorise(factor)
    covariance, sparsity = inverse_of(factor), _sparsity(residuals, len(Z))
    for j in range(len(Z)):
        for k in range(len(Z)):
            covariance[j, k] *= sparsity**2
    weigh_into(residuals, corner, Loss(HUBER, 1.0, 2), weights, weights)
    return covariance, weights


@kernel
def in_user_units(
    coef: Vector, covariance: Matrix, columns: Indices, centres: Vector, scales: Vector
) -> tuple[Vector, Vector, float, float]:
    """The slopes of all the columns of X, their standard errors, the intercept and its standard error."""
    slopes, errors, origin = zeros(scales.size - 1), zeros(scales.size - 1), np.empty(coef.size)
    for j in range(coef.size):
        column = columns[j]
        origin[j] = 1.0 if column < 0 else -centres[column] / scales[column]
        if column >= 0:
            slopes[column] = coef[j] * scales[-1] / scales[column]
            errors[column] = math.sqrt(max(covariance[j, j], 0.0)) * scales[-1] / scales[column]
    variance = 0.0
    for j in range(coef.size):
        variance += origin[j] * dot(covariance[j], origin)
    return (
        slopes,
        errors,
        centres[-1] + scales[-1] * dot(origin, coef),
        scales[-1] * math.sqrt(max(variance, 0.0)),
    )
