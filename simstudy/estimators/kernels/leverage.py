"""Finds the observations that are outlying in x."""

import math

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.linalg import add_multiple, copied, dot, total
from simstudy.estimators.kernels.order import select

_FAR_CELL = 4.5  # in robust scales
_SEPARATION = 1.8  # two halves of a normal sample have 1.3, and of a uniform one 1.7
_SMALLEST_CLUSTER = 3  # rows
_LARGEST_SQUARE = 100.0  # that one cell adds to a column's skewness


@kernel
def remoteness(Z: Matrix) -> Vector:
    """1 for ordinary rows, which are at least half. Else how far a row or a cell exceeds them, squared."""
    p, n = Z.shape
    lengths = np.zeros(n)
    largest_cells = np.zeros(n)
    for j in range(p):
        for i in range(n):
            lengths[i] += Z[j, i] ** 2
            largest_cells[i] = max(largest_cells[i], Z[j, i] ** 2)
    far_length = 2.0 * p + 8.0  # a chi-squared variable with p degrees of freedom is seldom larger
    excesses = np.empty(n)
    for i in range(n):
        excesses[i] = max(lengths[i] / far_length, largest_cells[i] / _FAR_CELL**2)
    border = max(select(copied(excesses), n // 2), 1.0)
    for i in range(n):
        excesses[i] = max(excesses[i] / border, 1.0)
    return excesses


@inner
def _mean_and_sd(values: Vector, group: Vector, label: float) -> tuple[float, float]:
    """Of the values that have this label in `group`."""
    count = summed = squares = 0.0
    for i in range(values.size):
        count += group[i] == label
        summed += values[i] if group[i] == label else 0.0
    mean = summed / count
    for i in range(values.size):
        squares += (values[i] - mean) ** 2 if group[i] == label else 0.0
    return mean, math.sqrt(squares / count)


@inner
def _two_means(Z: Matrix, tied: Vector, places: Vector, group: Vector) -> float:
    """Split the rows, beginning with the tenth that has the highest `places`, and mark the minority with 1.

    Returns the distance between the two means over the sum of the two spreads.
    """
    p, n = Z.shape
    border = select(copied(places), n - max(n // 10, _SMALLEST_CLUSTER))
    chance_shift = 2.0 * math.log(p) + 4.0  # the squared z-value that the best of p variables has by chance
    contrast = np.empty(n)
    separation = 0.0
    for _ in range(6):
        changes = 0
        for i in range(n):
            changes += group[i] != (places[i] >= border)
            group[i] = places[i] >= border
        count = total(group)
        if not _SMALLEST_CLUSTER <= count < 0.5 * n:
            return 0.0
        if changes <= 0.01 * count:
            break
        for i in range(n):
            contrast[i] = 1.0 / count if group[i] else -1.0 / (n - count)
            places[i] = 0.0
        for j in range(p):
            if not tied[j]:
                shift = dot(contrast, Z[j])
                if shift**2 * count > chance_shift:
                    add_multiple(places, shift, Z[j])
        near, near_spread = _mean_and_sd(places, group, 0.0)
        far, far_spread = _mean_and_sd(places, group, 1.0)
        border = 0.5 * (near + far)
        separation = (far - near) / (near_spread + far_spread)
    return separation


@kernel
def far_cluster(Z: Matrix, tied: Vector) -> Vector:
    """Indicators of a minority of rows that a gap in x separates from the others, or else zeros.

    It is sought among the rows that are farthest out, and along the columns' skewness. `tied` columns play
    no part.
    """
    p, n = Z.shape
    cluster = np.zeros(n)
    if n <= 2 * _SMALLEST_CLUSTER:
        return cluster
    distances = np.zeros(n)
    along_skew = np.zeros(n)
    for j in range(p):
        if not tied[j]:
            skew = 0.0
            for i in range(n):
                distances[i] += (Z[j, i] ** 2) ** 2
                skew += min(Z[j, i] ** 2, _LARGEST_SQUARE) * Z[j, i] / n
            add_multiple(along_skew, skew * abs(skew), Z[j])
    best = 0.0
    for places in (distances, along_skew):
        group = np.zeros(n)
        separation = _two_means(Z, tied, places, group)
        strength = separation**2 * total(group)
        if separation > _SEPARATION and strength > best:
            cluster = group
            best = strength
    return cluster
