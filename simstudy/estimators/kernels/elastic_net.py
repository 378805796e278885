"""Paths of |y - A' b|^2 / 2 + sum_j factors_j (l1 |b_j| + l2 b_j^2 / 2), where A's rows are variables."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.active_set import extend_damped, minimise_on_gram, soft_threshold
from simstudy.estimators.kernels.cholesky import factorise, solve_factored
from simstudy.estimators.kernels.linalg import add_multiple, copied, count_nonzero, dot, fill, residuals_of
from simstudy.estimators.kernels.working_set import NOBODY, enlarged, entry_cutoff, gradient_ratios

_EXPLAINED = 1e-24  # of a variable's square; a smaller remainder is rounding
_NEWTON_STEPS = 200
_SOLVED = 1e-16  # of y's square, for the error in the equations of the residuals


@kernel
def project(
    Z: Matrix, y: Vector, rows: Indices, roots: Vector, free: Indices
) -> tuple[Matrix, Matrix, Vector]:
    """Regress each variable, and last y, on the `free` variables, by the modified Gram-Schmidt process.

    Only these rows count, each times its root. Returns the residuals, the coefficients and the residuals'
    lengths. A variable that the free ones explain has residuals of exactly 0.
    """
    count = len(Z) + 1
    residuals = np.empty((count, rows.size))
    loadings = np.zeros((count, free.size))
    squares = np.empty(count)
    for j in range(count):
        values = Z[j] if j < len(Z) else y
        for i in range(rows.size):
            residuals[j, i] = values[np.uint64(rows[i])] * roots[i]
        squares[j] = dot(residuals[j], residuals[j])

    for k in range(free.size):
        direction = copied(residuals[free[k]])
        square = dot(direction, direction)
        if square <= _EXPLAINED * squares[free[k]]:
            continue
        earlier_loadings = copied(loadings[free[k]])
        for j in range(count):
            slope = dot(residuals[j], direction) / square
            add_multiple(residuals[j], -slope, direction)
            add_multiple(loadings[j], -slope, earlier_loadings)
            loadings[j, k] += slope

    norms = np.zeros(count)
    for j in range(count):
        square = dot(residuals[j], residuals[j])
        if square > _EXPLAINED * squares[j]:
            norms[j] = np.sqrt(square)
        else:
            fill(residuals[j], 0.0)
    return residuals, loadings, norms


@kernel
def primal_path(
    A: Matrix,
    y: Vector,
    gram: Matrix,
    norms: Vector,
    factors: Vector,
    l1s: Vector,
    l2s: Vector,
    start: Vector,
    most: int,
    tolerance: float,
    path: Matrix,
) -> int:
    """Fill the rows of `path`, which are 0, until one has over `most` variables. Returns how many it filled.

    `gram` is A A', or empty. Then it is built up for a working set. An infinite factor keeps a variable out.
    """
    p, n = A.shape
    has_whole_gram = len(gram) == p
    residuals = residuals_of(A, y, start)

    # The first `count` entries of these belong to the working variables.
    count = 0
    working = np.empty(p, np.int64)
    coef = np.zeros(p)
    gradient = np.zeros(p)
    working_factors = np.zeros(p)

    size = 0
    members = np.empty(p, np.int64)
    factor = np.empty((len(gram), len(gram)))

    limits = copied(factors)
    earlier_residuals = np.zeros(n)
    earlier_gradients = np.zeros(p)
    ratios = np.zeros(p)
    cutoff = 0.0
    for j in range(p):
        ratios[j] = has_whole_gram or start[j] != 0.0

    for point in range(l1s.size):
        l1 = l1s[point]
        l2 = l2s[point]
        if point and l2 != l2s[point - 1]:
            size = 0
        while True:
            for j in range(p):
                if not ratios[j] > cutoff:
                    continue
                if count == len(gram):
                    gram = enlarged(gram, count, min(2 * count + 40, p))
                    factor = enlarged(factor, size, len(gram))
                working[count] = j
                working_factors[count] = factors[j]
                coef[count] = start[j]
                gradient[count] = dot(A[j], residuals)
                limits[j] = np.inf
                if not has_whole_gram:
                    for a in range(count + 1):
                        gram[count, a] = gram[a, count] = dot(A[j], A[working[a]])
                count += 1
            size = minimise_on_gram(
                gram, gradient, working_factors, l1, l2, coef[:count], factor, members, size, tolerance
            )
            for a in range(count):
                path[point, working[a]] = coef[a]
            cutoff = NOBODY
            if count < p:
                residuals = residuals_of(A, y, path[point])
                gradient_ratios(A, norms, limits, l1, residuals, earlier_residuals, earlier_gradients, ratios)
                cutoff = entry_cutoff(ratios, count)
            if cutoff == NOBODY:
                break
        if count_nonzero(coef[:count]) > most:
            return point + 1
    return l1s.size


@inner
def _dual_step_length(
    gradients: Vector, changes: Vector, factors: Vector, l1: float, l2: float, slope: float, curvature: float
) -> float:
    """Newton's step, shortened until the dual objective still falls at its end."""
    length = 1.0
    for _ in range(50):
        derivative = slope + length * curvature
        for j in range(gradients.size):
            moved = soft_threshold(gradients[j] + length * changes[j], l1 * factors[j])
            derivative += changes[j] * moved / (l2 * factors[j])
        if length == 1.0 and derivative <= 0.0:
            break
        second_derivative = curvature
        for j in range(gradients.size):
            if abs(gradients[j] + length * changes[j]) > l1 * factors[j]:
                second_derivative += changes[j] ** 2 / (l2 * factors[j])
        if abs(derivative) <= 0.01 * length * second_derivative:
            return length
        length = max(length - derivative / second_derivative, 0.1 * length)
    return length


@kernel
def dual_path(
    A: Matrix, y: Vector, factors: Vector, l1s: Vector, l2s: Vector, start: Vector, path: Matrix
) -> None:
    """Fill `path` by Newton's method on the residuals r, for more nonzero coefficients than observations.

    With l2 > 0, b_j is the soft threshold of A_j r over l2 factors_j, and r = y - A' b is n equations.
    """
    p, n = A.shape
    active = np.zeros(p)
    outer = np.zeros((n, n))  # the sum of A_j A_j' / factors_j over the active variables
    factor = np.empty((n, n))
    residuals = residuals_of(A, y, start)
    gradients = np.dot(A, residuals)
    for point in range(l1s.size):
        l1 = l1s[point]
        l2 = l2s[point]
        coef = path[point]
        if point and l1:  # residuals that shrink with l1 keep the active set as it is
            shrinkage = l1 / l1s[point - 1]
            add_multiple(residuals, shrinkage - 1.0, residuals)
            add_multiple(gradients, shrinkage - 1.0, gradients)
        for _ in range(_NEWTON_STEPS):
            for j in range(p):
                excess = soft_threshold(gradients[j], l1 * factors[j])
                coef[j] = excess / (l2 * factors[j]) if excess else 0.0
                change = (excess != 0.0) - active[j]
                if change:
                    active[j] += change
                    for i in range(n):
                        add_multiple(outer[i], change * A[j, i] / factors[j], A[j, : i + 1])
            fitted = copied(y)
            add_multiple(fitted, -1.0, residuals)
            step = residuals_of(A, fitted, coef)
            if dot(step, step) <= _SOLVED * dot(y, y):
                break
            for i in range(n):
                for k in range(i + 1):
                    factor[i, k] = outer[i, k] / l2
                factor[i, i] += 1.0
                extend_damped(factor, i)
            solve_factored(factor, step)
            changes = np.dot(A, step)
            slope = -dot(fitted, step)
            length = _dual_step_length(gradients, changes, factors, l1, l2, slope, dot(step, step))
            add_multiple(residuals, length, step)
            add_multiple(gradients, length, changes)


@kernel
def refit_path(gram: Matrix, products: Vector, path: Matrix) -> None:
    """Move each fit of the path to least squares on its own variables. `products` is A y."""
    active = np.empty(len(gram), np.int64)
    for point in range(len(path)):
        coef = path[point]
        size = 0
        for j in range(coef.size):
            active[size] = j
            size += coef[j] != 0.0
        factor = np.empty((size, size))
        step = np.empty(size)
        for a in range(size):
            step[a] = products[active[a]] - dot(coef, gram[active[a]])
            for b in range(a + 1):
                factor[a, b] = gram[active[a], active[b]]
        factorise(factor)
        solve_factored(factor, step)
        for a in range(size):
            coef[active[a]] += step[a]
