"""Planes through scattered observations, from which the high-breakdown searches start."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.order import scramble

_DRAWS_PER_VARIABLE = 4  # after these, the observations are tried in turn
_NO_NEW_DIRECTION = 1e-11


@inner
def _interpolate(rows: Matrix, y: Vector, draw: int, tableau: Matrix, order: Indices, coef: Vector) -> None:
    """Make `coef` the plane through p scattered observations, by elimination.

    An observation that adds no direction is passed over, as dummies need. Those taken so far fix the last
    variables in `order`, given the `free` ones before them. Row j of `tableau` holds the slopes of fixed
    variable j on the free ones, and row p is the new observation.
    """
    n, p = rows.shape
    for j in range(p):
        coef[j] = 0.0
        order[j] = j
    free = p
    row = 0
    draws = _DRAWS_PER_VARIABLE * p
    for attempt in range(draws + n):
        if free == 0:
            return
        row = int(n * scramble(draw * draws + attempt)) if attempt < draws else (row + 1) % n

        # Write the observation in terms of the free variables.
        shortfall = y[row]
        length = 1.0
        for k in range(free):
            tableau[p, k] = rows[row, np.uint64(order[k])]
        for place in range(free, p):
            j = order[place]
            value = rows[row, j]
            shortfall -= value * coef[j]
            length += abs(value)
            for k in range(free):
                tableau[p, k] += value * tableau[j, k]
        pivot = 0
        for k in range(free):
            if abs(tableau[p, k]) > abs(tableau[p, pivot]):
                pivot = k
        if abs(tableau[p, pivot]) <= _NO_NEW_DIRECTION * length:
            continue

        # Solve it for the pivot's variable, and substitute that in the ones fixed before.
        free -= 1
        fixed = order[pivot]
        order[pivot] = order[free]
        order[free] = fixed
        reciprocal = 1.0 / tableau[p, pivot]
        tableau[p, pivot] = tableau[p, free]
        coef[fixed] = shortfall * reciprocal
        for k in range(free):
            tableau[fixed, k] = -reciprocal * tableau[p, k]
        for place in range(free + 1, p):
            j = order[place]
            slope = tableau[j, pivot]
            tableau[j, pivot] = tableau[j, free]
            coef[j] += slope * coef[fixed]
            for k in range(free):
                tableau[j, k] += slope * tableau[fixed, k]


@kernel
def random_planes(rows: Matrix, y: Vector, count: int) -> Matrix:
    """That many planes, each through as many observations as there are variables. `rows` is Z'."""
    p = rows.shape[1]
    planes = np.empty((count, p))
    tableau = np.empty((p + 1, p))
    order = np.empty(p, np.int64)
    for draw in range(count):
        _interpolate(rows, y, draw, tableau, order, planes[draw])
    return planes
