"""Penalties, each given by its slope at a standardised coefficient."""

from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Vector, kernel

L1, LOG, SCAD, MCP = 0, 1, 2, 3
_SCAD_A, _MCP_GAMMA = 3.7, 3.0


class Penalty(NamedTuple):
    """LOG is the adaptive lasso with its weights renewed on every pass. The default is no penalty."""

    kind: int = L1
    lam: float = 0.0


@kernel
def penalty_slopes(penalty: Penalty, factors: Vector, coef: Vector, scale: float, multiple: float) -> Vector:
    """`multiple` times lambda_j. A factor of 0 exempts a coefficient, and an infinite one keeps it out."""
    slopes = np.empty(coef.size)
    for j in range(coef.size):
        size, slope = abs(coef[j]) / scale, penalty.lam
        if penalty.kind == LOG:
            slope = slope / size if size else np.inf
        elif penalty.kind == SCAD:
            slope = min(slope, max(_SCAD_A * slope - size, 0.0) / (_SCAD_A - 1.0))
        elif penalty.kind == MCP:
            slope = max(slope - size / _MCP_GAMMA, 0.0)
        slopes[j] = multiple * slope * factors[j] if 0.0 < factors[j] < np.inf else factors[j]
    return slopes


@kernel
def renew_slopes(
    kind: int, lam: float, factors: Vector, coef: Vector, scale: float, n: int, slopes: Vector
) -> bool:
    """Overwrite `slopes` with n lambda_j at `coef`, and say whether any has changed.

    Takes the penalty's fields, because a named tuple costs a microsecond a call, and small fits make many.
    """
    changed, renewed = False, penalty_slopes(Penalty(kind, lam), factors, coef, scale, float(n))
    for j in range(coef.size):
        changed |= abs(renewed[j] - slopes[j]) > 1e-7 * (1.0 + min(renewed[j], slopes[j]))
        slopes[j] = renewed[j]
    return changed
