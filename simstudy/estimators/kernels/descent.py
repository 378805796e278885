"""Majorise-minimise for any loss and penalty: a loss weighs the rows, and a penalty the coefficients."""

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.lasso import solve_lasso
from simstudy.estimators.kernels.linalg import (
    add_multiple,
    copied,
    dot,
    gram_of,
    residuals_of,
    weighted_products,
)
from simstudy.estimators.kernels.losses import Loss, weigh
from simstudy.estimators.kernels.penalties import Penalty, penalty_slopes

_GRAM_LIFETIME = 6  # passes


@inner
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
    residuals = residuals_of(Z, y, coef)
    weights = earlier = weigh(residuals, scale, loss)[0]
    gram, age = gram_of(Z, weights), 0
    for _ in range(passes):
        if age == _GRAM_LIFETIME or _outgrown(weights, earlier):
            gram, earlier, age = gram_of(Z, weights), weights, 0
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
        residuals = residuals_of(Z, y, coef)
        weights = weigh(residuals, scale, loss)[0]
        age += 1
    return False
