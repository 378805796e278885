"""Sparse least trimmed squares: the sum of the h smallest r_i^2 / 2, plus sum_j thresholds_j |b_j|.

`intercept` is 1 if the first variable is an unpenalised constant, and else 0. With `normalise`, each
threshold is multiplied by the length of its variable on the observations that are fitted.
"""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.elastic_net import primal_path, project
from simstudy.estimators.kernels.linalg import copied, copy_into, dot, fill, residuals_of
from simstudy.estimators.kernels.order import scramble, shuffle_front
from simstudy.estimators.kernels.trimmed import keep_nearest

_WHOLE_GRAM = 16  # variables
_START_TOLERANCE = 1e-6
_STEP_TOLERANCE = 1e-14


@kernel
def lasso_on_rows(
    Z: Matrix,
    y: Vector,
    rows: Indices,
    intercept: int,
    thresholds: Vector,
    normalise: bool,
    tolerance: float,
    coef: Vector,
) -> None:
    """Move `coef` to the lasso on these observations."""
    p = len(Z)
    ones = np.empty(rows.size)
    fill(ones, 1.0)
    free = np.zeros(intercept, np.int64)
    projected, loadings, norms = project(Z, y, rows, ones, free)
    A = projected[:p]
    target = projected[p]
    factors = copied(thresholds)
    for j in range(p):
        if norms[j] == 0.0:
            factors[j] = np.inf
        elif normalise:
            factors[j] *= norms[j]
        if factors[j] == np.inf:
            coef[j] = 0.0
    gram = np.empty((0, 0))
    if p <= _WHOLE_GRAM:
        gram = np.empty((p, p))
        for j in range(p):
            for k in range(j + 1):
                gram[j, k] = gram[k, j] = dot(A[j], A[k])

    path = np.zeros((1, p))
    tolerance *= dot(target, target)
    primal_path(A, target, gram, norms[:p], factors, ones[:1], np.zeros(1), coef, p, tolerance, path)
    copy_into(coef, path[0])
    if intercept:
        coef[0] = loadings[p, 0] - dot(coef, loadings.reshape(p + 1))


@inner
def _list_rows(inside: Vector, rows: Indices) -> float:
    """Fill `rows` with the observations that are marked, and return a number that identifies the set."""
    count = 0
    fingerprint = 0.0
    for i in range(inside.size):
        if inside[i]:
            rows[count] = i
            count += 1
            fingerprint += scramble(i)
    return fingerprint


@inner
def _penalty(
    Z: Matrix, rows: Indices, intercept: int, thresholds: Vector, normalise: bool, coef: Vector
) -> float:
    penalty = 0.0
    for j in range(intercept, len(Z)):
        if coef[j] == 0.0:
            continue
        length = 1.0
        if normalise:
            summed = squares = 0.0
            for i in range(rows.size):
                value = Z[j, np.uint64(rows[i])]
                summed += value
                squares += value * value
            length = np.sqrt(max(squares - intercept * summed**2 / rows.size, 0.0))
        penalty += thresholds[j] * length * abs(coef[j])
    return penalty


@kernel
def concentrate_lassos(
    Z: Matrix,
    y: Vector,
    h: int,
    intercept: int,
    thresholds: Vector,
    normalise: bool,
    steps: int,
    fits: Matrix,
) -> Vector:
    """Refit each of `fits` to its h nearest observations until they repeat, and return the objectives.

    The best fit on the way is kept, since with `normalise` a step can climb. A fit that comes to the rows of
    an earlier one would only follow it, so it stops, and its objective is infinite unless it is the least.
    """
    objectives = np.empty(len(fits))
    least = np.inf
    inside = np.empty(y.size)
    rows = np.empty(h, np.int64)
    visited = np.empty(len(fits) * (steps + 1))  # the fingerprints of the sets of rows fitted so far
    count = 0
    for k in range(len(fits)):
        coef = copied(fits[k])
        visited_by_others = count
        objectives[k] = np.inf
        for step in range(steps + 1):
            squares = keep_nearest(residuals_of(Z, y, coef), h, inside)
            visited[count] = _list_rows(inside, rows)
            objective = 0.5 * squares + _penalty(Z, rows, intercept, thresholds, normalise, coef)
            if objective < objectives[k]:
                objectives[k] = objective
                copy_into(fits[k], coef)
            first_visit = 0
            while visited[first_visit] != visited[count]:
                first_visit += 1
            if first_visit < visited_by_others and objectives[k] > (1.0 - 1e-9) * least:
                objectives[k] = np.inf
            if first_visit < count or step == steps:
                break
            count += 1
            lasso_on_rows(Z, y, rows, intercept, thresholds, normalise, _STEP_TOLERANCE, coef)
        least = min(least, objectives[k])
    return objectives


@kernel
def fit_samples(
    Z: Matrix,
    y: Vector,
    pool: Indices,
    size: int,
    seed: int,
    intercept: int,
    thresholds: Vector,
    normalise: bool,
    fits: Matrix,
) -> None:
    """Move each of `fits` to the lasso on `size` scattered observations of the `pool`, which is shuffled."""
    for k in range(len(fits)):
        shuffle_front(pool, size, (seed * len(fits) + k) * size)
        lasso_on_rows(Z, y, pool[:size], intercept, thresholds, normalise, _START_TOLERANCE, fits[k])
