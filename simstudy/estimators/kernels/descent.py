"""Majorise-minimise for any loss and penalty: a loss weighs the rows, and a penalty the coefficients."""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, kernel, leaf
from simstudy.estimators.kernels.lasso import solve_lasso
from simstudy.estimators.kernels.linalg import (
    add_fitted,
    add_multiple,
    copied,
    copy_into,
    dot,
    gram_of,
    weighted_products,
)
from simstudy.estimators.kernels.losses import Loss, weigh_into
from simstudy.estimators.kernels.penalties import Penalty, penalty_slopes

_GRAM_LIFETIME = 6  # passes


@leaf
def _outgrown(weights: Vector, earlier: Vector) -> bool:
    """A step on an old Gram matrix still descends as long as no weight has doubled."""
    grown = 0
    for i in range(weights.size):
        grown += weights[i] > 1.9 * earlier[i] + 1e-30
    return grown > 0


@kernel
def descend(
    Z: Matrix,
    y: Vector,
    coef: Vector,
    scale: float,
    loss: Loss,
    penalty: Penalty,
    factors: Vector,
    tolerance: float,
    passes: int,
) -> bool:
    """Move `coef` to a local minimum of sum_i loss(r_i / scale) + n sum_j factors_j penalty(coef_j / scale).

    Says whether, within that many passes, the fitted values moved by less than `tolerance` scales.
    """
    residuals, weights, earlier = np.empty(y.size), np.empty(y.size), np.empty(y.size)
    gram, age = np.empty((0, 0)), _GRAM_LIFETIME
    for _ in range(passes):
        copy_into(residuals, y)
        add_fitted(residuals, -1.0, Z, coef)
        weigh_into(residuals, scale, loss, weights, weights)
        if age == _GRAM_LIFETIME or _outgrown(weights, earlier):
            gram, age = gram_of(Z, weights), 0
            copy_into(earlier, weights)
        step = copied(coef)
        thresholds = penalty_slopes(penalty, factors, coef, scale, y.size * scale)
        solve_lasso(gram, weighted_products(Z, weights, residuals), thresholds, coef)
        add_multiple(step, -1.0, coef)
        movement = rounding = 0.0
        for j in range(coef.size):
            movement += step[j] * dot(gram[j], step)
            rounding += 1e-28 * gram[j, j] * coef[j] ** 2
        if movement <= y.size * (tolerance * scale) ** 2 + rounding:
            return True
        age += 1
    return False
