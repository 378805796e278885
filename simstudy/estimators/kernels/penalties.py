"""Penalties, each given by its slope at a standardised coefficient."""

from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Vector, kernel

L1, LOG, SCAD, MCP = range(4)
_SCAD_A = 3.7
_MCP_GAMMA = 3.0
_SAME_SLOPE = 1e-7


class Penalty(NamedTuple):
    """A penalty on the size of each coefficient. The default is no penalty.

    Attributes:
        kind: L1, SCAD, MCP, or LOG, which is the adaptive lasso with its weights renewed on every pass.
        lam: Its strength.
    """

    kind: int = L1
    lam: float = 0.0


@kernel
def penalty_slopes(penalty: Penalty, factors: Vector, coef: Vector, scale: float, multiple: float) -> Vector:
    """`multiple` times lambda_j. A factor of 0 exempts a coefficient, and an infinite one keeps it out."""
    slopes = np.empty(coef.size)
    lam = penalty.lam
    for j in range(coef.size):
        size = abs(coef[j]) / scale
        if factors[j] == 0.0 or factors[j] == np.inf:
            slopes[j] = factors[j]
            continue
        if penalty.kind == LOG:
            slope = lam / size if size else np.inf
        elif penalty.kind == SCAD:
            slope = min(lam, max(_SCAD_A * lam - size, 0.0) / (_SCAD_A - 1.0))
        elif penalty.kind == MCP:
            slope = max(lam - size / _MCP_GAMMA, 0.0)
        else:
            slope = lam
        slopes[j] = multiple * slope * factors[j]
    return slopes


@kernel
def renew_slopes(
    kind: int, lam: float, factors: Vector, coef: Vector, scale: float, n: int, slopes: Vector
) -> bool:
    """Overwrite `slopes` with n lambda_j at `coef`, and say whether any has changed.

    It takes the penalty's fields, because a named tuple costs a microsecond a call. That is a tenth of a
    small LAD fit, which makes many calls.
    """
    renewed = penalty_slopes(Penalty(kind, lam), factors, coef, scale, float(n))
    changed = False
    for j in range(coef.size):
        changed |= abs(renewed[j] - slopes[j]) > _SAME_SLOPE * (1.0 + min(renewed[j], slopes[j]))
        slopes[j] = renewed[j]
    return changed
