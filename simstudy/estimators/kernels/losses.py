"""Losses of a standardised residual z, each given by its weight psi(z) / z and its curvature psi'(z)."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Vector, inner, kernel, leaf

TANGENT, HUBER, EXPONENTIAL = range(3)
PEAK_DENSITY = 1 / math.sqrt(2 * math.pi)
_VANISHED = 200.0  # z squared beyond which a tangent weight is below 1e-40
_LARGEST_T = 1e100  # gives the limit of large t, to the last bit
_BELOW_ONE = 1.0 - 1e-16


class Loss(NamedTuple):
    """A smooth loss. The default is least squares.

    Attributes:
        kind: TANGENT, HUBER or EXPONENTIAL.
        tuning: t for the tangent likelihood, the corner for Huber's loss, gamma for 1 - exp(-z^2 / gamma).
        order: The order of the tangent likelihood's Taylor expansion.
    """

    kind: int = TANGENT
    tuning: float = 0.0
    order: int = 2


@leaf
def _tangent_weight(ratio: float, order: int) -> tuple[float, float]:
    """1 - (1 - ratio)^order, where ratio = u / t < 1, and ratio times its derivative."""
    if order == 1:
        return ratio, ratio
    if order == 2:
        return ratio * (2.0 - ratio), 2.0 * ratio * (1.0 - ratio)
    weight = -math.expm1(order * math.log1p(-ratio))
    return weight, order * ratio * (1.0 - weight) / (1.0 - ratio)


@inner
def weigh_into(residuals: Vector, scale: float, loss: Loss, weights: Vector, curvatures: Vector) -> None:
    """Fill in the weights and curvatures. Pass the weights twice if the curvatures are not wanted."""
    precision = 1.0 / scale
    peak_ratio = PEAK_DENSITY / min(loss.tuning, _LARGEST_T)
    corner = 0.0  # the z squared up to which the loss is the square
    if loss.kind == TANGENT:
        corner = 2.0 * math.log(peak_ratio)
    elif loss.kind == HUBER:
        corner = loss.tuning**2
    norm = 1.0
    if corner < 0.0:
        norm /= _tangent_weight(peak_ratio, loss.order)[0]

    # Most rows lie within the corner, and this loop vectorises.
    for i in range(residuals.size):
        weights[i] = (residuals[i] * precision) ** 2 <= corner
    for i in range(residuals.size):
        weight = curvature = weights[i]
        if weight == 0.0:
            square = (residuals[i] * precision) ** 2
            if loss.kind == TANGENT and square < max(corner, 0.0) + _VANISHED:
                ratio = min(peak_ratio * math.exp(-0.5 * square), _BELOW_ONE)
                weight, slope = _tangent_weight(ratio, loss.order)
                curvature = norm * (weight - slope * square)
                weight *= norm
            elif loss.kind == HUBER:
                weight = math.sqrt(corner / square)
            elif loss.kind == EXPONENTIAL and 2.0 * square < _VANISHED * loss.tuning:
                weight = math.exp(-square / loss.tuning)
                curvature = weight * (1.0 - 2.0 * square / loss.tuning)
        curvatures[i] = curvature
        weights[i] = weight


@kernel
def weigh(residuals: Vector, scale: float, loss: Loss) -> tuple[Vector, Vector]:
    """Weights and curvatures, both relative to their value at z = 0."""
    weights = np.empty(residuals.size)
    curvatures = np.empty(residuals.size)
    weigh_into(residuals, scale, loss, weights, curvatures)
    return weights, curvatures
