"""Model choice on a Gram matrix: the path of a penalty, and backward elimination."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.lasso import solve_lasso
from simstudy.estimators.kernels.linalg import (
    add_multiple,
    copied,
    copy_into,
    dot,
    factorise,
    inverse_of,
    zeros,
)
from simstudy.estimators.kernels.penalties import L1, Penalty, penalty_slopes


@kernel
def best_on_path(
    gram: Matrix,
    pilot: Vector,
    scale: float,
    variance: float,
    n: int,
    kind: int,
    factors: Vector,
    lams: Vector,
    coef: Vector,
) -> float:
    """The lam, of a rising grid, whose penalised fit has the least Mallows' Cp. Leaves that fit in `coef`.

    The loss is the quadratic with this Gram matrix and its minimum at `pilot`.
    """
    current, pull, best, least = copied(pilot), zeros(pilot.size), 0.0, np.inf
    copy_into(coef, pilot)
    for lam in lams:
        for _ in range(1 if kind == L1 else 3):
            solve_lasso(
                gram, pull, penalty_slopes(Penalty(kind, lam), factors, current, scale, n * scale), current
            )
        loss, size = 0.0, 0
        for j in range(pilot.size):
            loss += (pilot[j] - current[j]) * pull[j] / variance
            size += current[j] != 0.0
        if loss + 2.0 * size < least:
            best, least = lam, loss + 2.0 * size
            copy_into(coef, current)
        if loss > least:
            break
    return best


@inner
def _fit_on(gram: Matrix, pull: Vector, rows: Indices) -> tuple[Matrix, Vector]:
    """The inverse Gram matrix and the least squares coefficients of some of the variables."""
    factor, part, coef = np.empty((rows.size, rows.size)), np.empty(rows.size), np.empty(rows.size)
    for a in range(rows.size):
        part[a] = pull[rows[a]]
        for b in range(a + 1):
            factor[a, b] = gram[rows[a], rows[b]]
    factorise(factor)
    inverse = inverse_of(factor)
    for a in range(rows.size):
        coef[a] = dot(inverse[a], part)
    return inverse, coef


@kernel
def eliminate(gram: Matrix, pull: Vector, rows: Indices, protected: int) -> tuple[Indices, Vector]:
    """From the least squares fit to `rows`, drop the variable that costs least, again and again.

    Returns the first `protected` rows, which stay, and then the others from the last to go; and for each of
    those others the rise in the sum of squares that it caused.
    """
    inverse, coef = _fit_on(gram, pull, rows)
    order, rises, gone = np.empty(rows.size, np.int64), np.empty(rows.size - protected), zeros(rows.size)
    for j in range(protected):
        order[j], gone[j] = rows[j], 1.0
    for place in range(rises.size - 1, -1, -1):
        weakest, least = -1, np.inf
        for j in range(coef.size):
            rise = coef[j] ** 2 / inverse[j, j] if inverse[j, j] > 0.0 else 0.0
            if not gone[j] and (rise < least or weakest < 0):
                weakest, least = j, rise
        order[protected + place], rises[place], gone[weakest] = rows[weakest], least, 1.0
        pivot = inverse[weakest]
        if pivot[weakest] > 0.0:
            add_multiple(coef, -coef[weakest] / pivot[weakest], pivot)
            for j in range(coef.size):
                if not gone[j]:
                    add_multiple(inverse[j], -pivot[j] / pivot[weakest], pivot)
    return order, rises
