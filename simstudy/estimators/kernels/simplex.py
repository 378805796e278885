"""Exact least absolute deviations, by descent from vertex to vertex.

The penalty on coefficient j is one more observation, numbered n + j. A vertex fits p observations exactly
(the basis), and edge k frees the k-th of them. The first basis is p weightless anchors, so any point can be
the start. Each other observation has a `side`: its weight, with the sign of its residual. Along an edge, the
fitted values change at their `speeds`, and an observation crosses the plane at its `time`.
"""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel, leaf
from simstudy.estimators.kernels.linalg import add_fitted, add_multiple, dot, fill, residuals_of
from simstudy.estimators.kernels.order import middle_of_three, scramble

_ANCHOR = -1
_JITTERS = (1e-8, 1e-10, 1e-12, 1e-14)
_ROUNDING = 2e-13
_WIDENINGS = 4  # of the stretch of an edge that is searched, before all of it is


@leaf
def _observation(Z: Matrix, row: int, values: Vector) -> None:
    """Fill `values` with the x of this observation. That of a penalty is a unit vector."""
    p, n = Z.shape
    for j in range(p):
        values[j] = Z[j, row] if row < n else 1.0 * (row == n + j)


@leaf
def _weight(row: int, n: int, penalties: Vector) -> float:
    if row == _ANCHOR:
        return 0.0
    if row < n:
        return 1.0
    return penalties[row - n]


@inner
def _total_gradient(Z: Matrix, sides: Vector, gradient: Vector) -> None:
    p, n = Z.shape
    for j in range(p):
        gradient[j] = dot(Z[j], sides) + sides[n + j]


@inner
def _steepest_edge(
    edges: Matrix, gradient: Vector, basis: Indices, penalties: Vector, n: int
) -> tuple[int, float]:
    """The edge that descends fastest for its length, and its signed rate of descent. -1 at the optimum."""
    best = -1
    best_rate = steepest = 0.0
    for k in range(basis.size):
        force = length = noise = 0.0
        for j in range(basis.size):
            force += edges[k, j] * gradient[j]
            length += edges[k, j] ** 2
            noise += abs(edges[k, j]) * (abs(gradient[j]) + n)
        weight = _weight(basis[k], n, penalties)
        rate = abs(force) - weight
        descends = rate > 1e-10 * weight + _ROUNDING * noise
        if descends and rate * rate > steepest * length:
            best = k
            best_rate = np.copysign(rate, force)
            steepest = rate * rate / length
    return best, best_rate


@inner
def _crossings(
    residuals: Vector, speeds: Vector, sides: Vector, rate: float, reach: float, rows: Indices, times: Vector
) -> int:
    """List the observations that cross early along the edge, enough of them to end the descent.

    `reach` is a guess at the time that is needed. Returns how many there are in `rows` and `times`.
    """
    for attempt in range(_WIDENINGS + 1):
        reach = 3.0 * reach if attempt < _WIDENINGS else np.inf
        slope_change = 0.0
        for i in range(sides.size):
            closing = sides[i] * speeds[i]
            is_early = (closing > 0.0) & (sides[i] * residuals[i] <= reach * closing)
            times[i] = is_early
            slope_change += 2.0 * closing if is_early else 0.0
        if slope_change >= rate:
            break
    count = np.uint64(0)
    for i in range(sides.size):
        rows[count] = i
        count += np.uint64(times[i] > 0.0)
    for c in range(np.int64(count)):
        times[c] = max(residuals[rows[c]] / speeds[rows[c]], 0.0)
    return np.int64(count)  # type: ignore[return-value]


@inner
def _turning_point(rows: Indices, times: Vector, speeds: Vector, sides: Vector, rate: float) -> int:
    """A weighted median: reorder the crossings, and return the place of the one where descent ends."""
    low = 0
    high = rows.size
    with_ties = False
    while high - low > 1:
        pivot = middle_of_three(times[low:high])
        if with_ties:
            pivot = np.nextafter(pivot, np.inf)
        split = low
        for c in range(low, high):
            is_earlier = times[c] < pivot
            times[c], times[split] = times[split], times[c]
            rows[c], rows[split] = rows[split], rows[c]
            split += is_earlier
        if split == low and not with_ties:
            with_ties = True
            continue
        with_ties = False
        if split in (low, high):  # all are equal, so any order will do
            split = (low + high) // 2
        slope_change = 0.0
        for c in range(low, split):
            slope_change += 2.0 * sides[rows[c]] * speeds[rows[c]]
        if slope_change >= rate:
            high = split
        else:
            low = split
            rate -= slope_change
    return low


@inner
def _exchange(edges: Matrix, k: int, entering: Vector) -> None:
    """Update the edges when an observation with this x takes the k-th place in the basis."""
    pivot = 1.0 / dot(edges[k], entering)
    for j in range(len(edges)):
        edges[k, j] *= pivot
    for other in range(len(edges)):
        share = 0.0
        for j in range(len(edges)):
            share += edges[other, j] * entering[j]
        if other != k:
            add_multiple(edges[other], -share, edges[k])


@inner
def _pivot_to_optimum(
    Z: Matrix,
    residuals: Vector,
    penalties: Vector,
    coef: Vector,
    sides: Vector,
    basis: Indices,
    edges: Matrix,
) -> bool:
    """Pivot until no edge descends. On success the sides of the basis are its multipliers."""
    p, n = Z.shape
    gradient = np.empty(p)
    values = np.empty(p)
    speeds = np.empty(n + p)
    times = np.empty(n + p)
    rows = np.empty(n + p + 1, np.int64)
    stride = 1.0  # a running mean of the steps' lengths, in units of their `pace`
    is_gradient_fresh = False
    _total_gradient(Z, sides, gradient)
    for _ in range(1000 + 200 * p):
        k, signed_rate = _steepest_edge(edges, gradient, basis, penalties, n)
        if k < 0 and is_gradient_fresh:
            for k in range(p):
                if basis[k] != _ANCHOR:
                    sides[basis[k]] = -dot(edges[k], gradient)
            return True
        is_gradient_fresh = k < 0
        if is_gradient_fresh:  # confirm the optimum free of accumulated rounding
            _total_gradient(Z, sides, gradient)
            continue

        # Go along the edge to the crossing where the descent ends.
        direction = np.copysign(1.0, signed_rate)
        rate = abs(signed_rate)
        fill(speeds, 0.0)
        add_fitted(speeds, direction, Z, edges[k])
        add_multiple(speeds[n:], direction, edges[k])
        pace = rate / dot(speeds, speeds)
        count = _crossings(residuals, speeds, sides, rate, stride * pace, rows, times)
        if count == 0:
            return False
        turn = _turning_point(rows[:count], times[:count], speeds, sides, rate)
        stride = 0.7 * stride + 0.3 * times[turn] / pace
        add_multiple(residuals, -times[turn], speeds)
        add_multiple(coef, direction * times[turn], edges[k])

        # One observation leaves the basis, those passed on the way change side, and the last enters.
        leaving = basis[k]
        basis[k] = rows[turn]
        if leaving != _ANCHOR:
            sides[leaving] = -direction * _weight(leaving, n, penalties)
            _observation(Z, leaving, values)
            add_multiple(gradient, sides[leaving], values)
        for c in range(turn + 1):
            change = -2.0 * sides[rows[c]] if c < turn else -sides[rows[c]]
            sides[rows[c]] += change
            _observation(Z, rows[c], values)
            add_multiple(gradient, change, values)
        _exchange(edges, k, values)
    return False


@inner
def _snap_to_vertex(Z: Matrix, y: Vector, coef: Vector, basis: Indices, edges: Matrix) -> None:
    """Put `coef` on the vertex that the basis has without the jitter."""
    p, n = Z.shape
    values = np.empty(p)
    for _ in range(2):  # the second round mends the rounding of the first
        for k in range(p):
            if basis[k] != _ANCHOR:
                _observation(Z, basis[k], values)
                response = y[basis[k]] if basis[k] < n else 0.0
                add_multiple(coef, response - dot(values, coef), edges[k])
    for k in range(p):
        if basis[k] >= n:
            coef[basis[k] - n] = 0.0


@inner
def _is_proven(
    y: Vector, residuals: Vector, penalties: Vector, coef: Vector, sides: Vector, size: float
) -> bool:
    """Whether the gap to the dual solution `sides` is no more than rounding, in coefficients of that size."""
    gap = 0.0
    allowance = size
    for i in range(y.size):
        slack = abs(residuals[i]) - sides[i] * residuals[i]
        gap += slack
        allowance += size + abs(y[i]) if slack else 0.0
    for j in range(coef.size):
        if coef[j]:
            gap += penalties[j] * abs(coef[j]) + sides[y.size + j] * coef[j]
    return gap <= 5.0 * _ROUNDING * allowance


@kernel
def solve_lad(Z: Matrix, y: Vector, penalties: Vector, coef: Vector) -> tuple[Vector, bool]:
    """Move `coef` to a minimum of sum_i |r_i| + sum_j penalties_j |coef_j|, for y of about unit size.

    Returns the dual solution, and whether it proves the minimum. Ties would let the walk cycle, so it runs on
    a jittered response. Its last basis is accepted only if it is optimal for the true response too.
    """
    p, n = Z.shape
    basis = np.empty(p, np.int64)
    edges = np.empty((p, p))
    jittered = np.empty(n + p)
    sides = np.empty(n + p)
    for j in range(p):
        if penalties[j] == np.inf:
            coef[j] = 0.0
    residuals = residuals_of(Z, y, coef)
    for jitter in _JITTERS:
        for i in range(n):
            jittered[i] = residuals[i] + jitter * (scramble(i) - 0.5) * (1.0 + abs(y[i]))
            sides[i] = np.copysign(1.0, jittered[i])
        for j in range(p):
            jittered[n + j] = -coef[j]
            if coef[j] == 0.0 and penalties[j] > 0.0:
                basis[j] = n + j
                sides[n + j] = 0.0
            else:
                basis[j] = _ANCHOR
                sides[n + j] = np.copysign(penalties[j], -coef[j])
            for k in range(p):
                edges[j, k] = j == k
        arrived = _pivot_to_optimum(Z, jittered, penalties, coef, sides, basis, edges)
        _snap_to_vertex(Z, y, coef, basis, edges)
        size = 1.0
        for j in range(p):
            size += abs(coef[j])
        for j in range(p):
            root_mean_square = np.sqrt(dot(Z[j], Z[j]) / n)
            if not abs(coef[j]) * root_mean_square > _ROUNDING * size:
                coef[j] = 0.0
        residuals = residuals_of(Z, y, coef)
        if arrived and _is_proven(y, residuals, penalties, coef, sides, size):
            return sides[:n], True
    return sides[:n], False
