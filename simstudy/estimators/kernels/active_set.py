"""The elastic net on a Gram matrix G: coordinate descent, and Newton steps on the nonzero coefficients.

Both lower b' G b / 2 - c' b + sum_j factors_j (l1 |b_j| + l2 b_j^2 / 2), and keep `gradient` at c - G b.
Newton's steps share a Cholesky `factor` from call to call. It belongs to the first `size` of `members`.
"""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, leaf
from simstudy.estimators.kernels.cholesky import extend_factor, solve_factored
from simstudy.estimators.kernels.linalg import add_multiple, copied, count_nonzero

_DAMPING = 1e-11  # makes a singular system give a long step, which ends where a coefficient reaches 0
_ROUNDING = 1e-11  # of a threshold
_MOST_SWEEPS = 100_000
# So many variables can be added to the factor for free, and so many for the cost of one sweep.
_FREE_ENTRANTS = 12
_ENTRANTS_PER_SWEEP = 6


@leaf
def soft_threshold(value: float, threshold: float) -> float:
    excess = abs(value) - threshold
    if excess > _ROUNDING * threshold:
        return np.copysign(excess, value)
    return 0.0


@inner
def extend_damped(factor: Matrix, row: int) -> None:
    """Turn this row of the matrix into that of the factor. No variable is ever redundant."""
    unexplained = max(extend_factor(factor, row), 0.0)
    factor[row, row] = 1.0 / np.sqrt(unexplained + _DAMPING * factor[row, row] + 1e-200)


@inner
def _remove(factor: Matrix, members: Indices, size: int, place: int) -> None:
    """Take one variable out of the factor, by Givens rotations of the rows after it."""
    cosines = np.empty(size)
    sines = np.empty(size)
    for a in range(place, size - 1):
        members[a] = members[a + 1]
        for b in range(place):
            factor[a, b] = factor[a + 1, b]
        carried = factor[a + 1, place]
        for b in range(place, a):
            entry = factor[a + 1, b + 1]
            factor[a, b] = cosines[b] * carried + sines[b] * entry
            carried = cosines[b] * entry - sines[b] * carried
        diagonal = 1.0 / factor[a + 1, a + 1]
        factor[a, a] = 1.0 / np.sqrt(carried**2 + diagonal**2)
        cosines[a] = carried * factor[a, a]
        sines[a] = diagonal * factor[a, a]


@inner
def _update_factor(
    gram: Matrix, factors: Vector, l2: float, coef: Vector, factor: Matrix, members: Indices, size: int
) -> int:
    """Make the nonzero coefficients the members of the factor, and return its new size."""
    entrants = copied(coef)
    for a in range(size - 1, -1, -1):
        entrants[members[a]] = 0.0
        if coef[members[a]] == 0.0:
            _remove(factor, members, size, a)
            size -= 1
    for j in range(coef.size):
        if entrants[j] != 0.0:
            members[size] = j
            for a in range(size + 1):
                factor[size, a] = gram[j, members[a]]
            factor[size, size] += l2 * factors[j]
            extend_damped(factor, size)
            size += 1
    return size


@inner
def _newton(
    gram: Matrix,
    gradient: Vector,
    factors: Vector,
    l1: float,
    l2: float,
    coef: Vector,
    factor: Matrix,
    members: Indices,
    size: int,
) -> int:
    """Minimise over the members of the factor, dropping each that reaches 0. Returns how many are left."""
    before = copied(coef)
    step = np.empty(size)
    downhill = np.empty(coef.size)
    for j in range(coef.size):
        downhill[j] = gradient[j] - factors[j] * (np.copysign(l1, coef[j]) + l2 * coef[j])
    while size:
        for a in range(size):
            step[a] = downhill[members[a]]
        solve_factored(factor, step[:size])
        length = 1.0
        blocker = -1
        for a in range(size):
            j = members[a]
            changes_sign = coef[j] * (coef[j] + length * step[a]) < 0.0
            if changes_sign and l1 * factors[j] > 0.0:
                length = -coef[j] / step[a]
                blocker = a
        for a in range(size):
            coef[members[a]] += length * step[a]
            downhill[members[a]] *= 1.0 - length
        if blocker < 0:
            break
        coef[members[blocker]] = 0.0
        _remove(factor, members, size, blocker)
        size -= 1
    for j in range(coef.size):
        if coef[j] != before[j]:
            add_multiple(gradient, before[j] - coef[j], gram[j, : coef.size])
    return size


@inner
def _sweep(gram: Matrix, gradient: Vector, factors: Vector, l1: float, l2: float, coef: Vector) -> float:
    """Update each coordinate, and return the largest squared change in the fitted values."""
    largest = 0.0
    for j in range(coef.size):
        threshold = l1 * factors[j]
        if gram[j, j] == 0.0 and threshold == 0.0 and l2 * factors[j] == 0.0:
            continue  # nothing pulls on this coefficient
        target = soft_threshold(gradient[j] + gram[j, j] * coef[j], threshold)
        if target != 0.0:
            target /= gram[j, j] + l2 * factors[j]
        change = target - coef[j]
        if change != 0.0:
            for k in range(coef.size):
                gradient[k] -= change * gram[j, k]
            coef[j] = target
            largest = max(largest, gram[j, j] * change**2)
    return largest


@inner
def minimise_on_gram(
    gram: Matrix,
    gradient: Vector,
    factors: Vector,
    l1: float,
    l2: float,
    coef: Vector,
    factor: Matrix,
    members: Indices,
    size: int,
    tolerance: float,
) -> int:
    """Sweep until no squared change exceeds `tolerance`, and return the new size of the factor.

    Newton's step is taken once the sweeps have cost as much as updating its factor would. Along a lasso
    path that is at once. A new G or l2 needs a new factor, so the caller then passes a `size` of 0.
    """
    for sweeps in range(_MOST_SWEEPS):
        if count_nonzero(coef) - size <= _FREE_ENTRANTS + _ENTRANTS_PER_SWEEP * sweeps:
            size = _update_factor(gram, factors, l2, coef, factor, members, size)
            size = _newton(gram, gradient, factors, l1, l2, coef, factor, members, size)
        if _sweep(gram, gradient, factors, l1, l2, coef) <= tolerance:
            break
    return size
