"""Finds the observations that are outlying in x."""

import math

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel, leaf
from simstudy.estimators.kernels.inliers import CUTOFF, inlier_scale
from simstudy.estimators.kernels.linalg import copied, dot, zeros
from simstudy.estimators.kernels.order import select, select_size


@inner
def _middle_unless_tied(values: Vector) -> float:
    """A middle value, or NaN if half the rows share one, as in a dummy: distance means nothing there."""
    middle, ties = select(copied(values), values.size // 2), 0
    for i in range(values.size):
        ties += values[i] == middle
    return np.nan if 2 * ties >= values.size else middle


@leaf
def _chi_squared_quantile(dof: int, normal_quantile: float) -> float:
    """Wilson and Hilferty's approximation."""
    spread = 2.0 / (9.0 * dof)
    return dof * (1.0 - spread + normal_quantile * np.sqrt(spread)) ** 3


@leaf
def _moments(values: Vector, counts: Vector, total: float) -> tuple[float, float]:
    mean, squares = dot(counts, values) / total, 0.0
    for i in range(values.size):
        squares += counts[i] * (values[i] - mean) ** 2
    return mean, squares / total


@kernel
def central_rows(Z: Matrix) -> tuple[Vector, Vector]:
    """Indicators of the half of the observations nearest the centre, and of all that are not outlying.

    Distance is over the standardised variables that are not tied, from a centre that is found again on the
    nearest half.
    """
    n = Z.shape[1]
    half, core, middles = zeros(n), zeros(n), np.empty(len(Z))
    for j in range(len(Z)):
        middles[j] = _middle_unless_tied(Z[j])
    for attempt in range(4):
        distances, dof, members = zeros(n), 0, dot(half, half)
        for j in range(len(Z)):
            if np.isnan(middles[j]):
                continue
            centre, variance = _moments(Z[j], half, members) if attempt else (middles[j], 1.0)
            precision = 1.0 / max(variance, 0.1)
            for i in range(n):
                distances[i] += precision * (Z[j, i] - centre) ** 2
            dof += 1
        border = select_size(distances, n // 2)
        for i in range(n):
            half[i] = distances[i] <= border
    if dof:
        ratio = _chi_squared_quantile(dof, 2.8) / _chi_squared_quantile(dof, -0.52)
        # Among many variables, the error in the centre alone would carry rows past the law's quantile.
        border = max(border, max(ratio, 1.5) * select_size(distances, 3 * n // 10))
    for i in range(n):
        core[i] = distances[i] <= border
    return half, core


@inner
def _favoured_region(Z: Matrix, group: Vector) -> Vector:
    """Marks the rows that naive Bayes assigns to the group, from the variables that set it apart."""
    p, n = Z.shape
    count, others, odds = dot(group, group), np.empty(n), np.empty(n)
    for i in range(n):
        others[i], odds[i] = 1.0 - group[i], 0.0
    for j in range(p):
        mean, variance = _moments(Z[j], others, n - count)
        far_mean, far_variance = _moments(Z[j], group, count)
        far_variance = max(far_variance, variance)
        apart = ((far_mean - mean) ** 2 + far_variance) / variance - 1.0 - math.log(far_variance / variance)
        if apart * count * (n - count) / n > 3.0 * math.log(n) + 2.0 * math.log(p) and not np.isnan(
            _middle_unless_tied(Z[j])
        ):
            offset, near, far = math.log(variance / far_variance), 1.0 / variance, 1.0 / far_variance
            for i in range(n):
                odds[i] += 0.5 * (offset + near * (Z[j, i] - mean) ** 2 - far * (Z[j, i] - far_mean) ** 2)
    border = max(math.log((n - count) / count), 0.0)
    for i in range(n):
        odds[i] = odds[i] > border
    return odds


@inner
def _scale_outside(region: Vector, residuals: Vector, fitted: int) -> float:
    outside, count = np.empty(residuals.size), 0
    for i in range(residuals.size):
        outside[count] = residuals[i]
        count += region[i] == 0.0
    return inlier_scale(outside[:count], fitted, 0.0)


@kernel
def suspect_rows(Z: Matrix, residuals: Vector, scale: float, fitted: int) -> Vector:
    """Indicators of a region of x in which a small residual is probably an accident. Usually there is none.

    Such a region is one that the rejected rows favour, and in which residuals just past the cutoff are not
    much rarer than those within it. Good leverage points beside a distant bad cluster do not make one.
    """
    n, border = residuals.size, CUTOFF * scale
    region, group, members = zeros(n), np.empty(n), 0.0
    for _ in range(4):
        for i in range(n):
            group[i] = region[i] or abs(residuals[i]) > border
        if not 5 <= dot(group, group) < 0.6 * n:
            break
        region, earlier = _favoured_region(Z, group), members
        members = dot(region, region)
        if members == earlier or 2 * members >= n:
            break
        border = CUTOFF * min(max(_scale_outside(region, residuals, fitted), 0.3 * scale), scale)
    within = past = 0.0
    for i in range(n):
        within += region[i] * (abs(residuals[i]) <= border)
        past += region[i] * (border < abs(residuals[i]) < 3.0 * border)
    return region if past >= 0.4 * within and max(8.0, 0.07 * n) <= members < 0.5 * n else zeros(n)
