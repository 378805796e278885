"""Finds the observations that are outlying in x."""

import math

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.inliers import CUTOFF
from simstudy.estimators.kernels.linalg import copied, dot, zeros
from simstudy.estimators.kernels.order import median, select_size


@inner
def is_dummy(values: Vector) -> bool:
    """Whether a variable takes at most two values."""
    other = values[0]
    for value in values:
        if value != values[0] and value != other:
            if other != values[0]:
                return False
            other = value
    return True


@inner
def _chi_squared_quantile(dof: int, normal_quantile: float) -> float:
    """Wilson and Hilferty's approximation."""
    spread = 2.0 / (9.0 * dof)
    return dof * (1.0 - spread + normal_quantile * np.sqrt(spread)) ** 3


@inner
def _moments(values: Vector, counts: Vector, total: float) -> tuple[float, float]:
    mean, squares = dot(counts, values) / total, 0.0
    for i in range(values.size):
        squares += counts[i] * (values[i] - mean) ** 2
    return mean, squares / total


@kernel
def central_rows(Z: Matrix) -> tuple[Vector, Vector]:
    """Indicators of the half of the observations nearest the centre, and of all that are not outlying.

    Distance is over the standardised variables other than dummies, from a centre that is found again on the
    nearest half.
    """
    n = Z.shape[1]
    half, core = zeros(n), zeros(n)
    for attempt in range(4):
        distances, dof, members = zeros(n), 0, dot(half, half)
        for j in range(len(Z)):
            if is_dummy(Z[j]):
                continue
            centre, variance = _moments(Z[j], half, members) if attempt else (median(copied(Z[j])), 1.0)
            precision = 1.0 / max(variance, 0.1)
            for i in range(n):
                distances[i] += precision * (Z[j, i] - centre) ** 2
            dof += 1
        border = select_size(distances, n // 2)
        for i in range(n):
            half[i] = distances[i] <= border
    if dof:
        ratio = _chi_squared_quantile(dof, 2.8) / _chi_squared_quantile(dof, -0.52)
        border = max(border, ratio * select_size(distances, 3 * n // 10))
    for i in range(n):
        core[i] = distances[i] <= border
    return half, core


@inner
def _log_odds_of_rejection(Z: Matrix, accepted: Vector, rejected: Vector, count: float) -> Vector:
    """Naive Bayes on the variables whose law clearly differs between the rejected rows and the others."""
    p, n = Z.shape
    odds = zeros(n)
    for j in range(p):
        mean, variance = _moments(Z[j], accepted, n - count)
        far_mean, far_variance = _moments(Z[j], rejected, count)
        far_variance = max(far_variance, variance)
        apart = ((far_mean - mean) ** 2 + far_variance) / variance - 1.0 - math.log(far_variance / variance)
        if apart * count * (n - count) / n > 3.0 * math.log(n) + 2.0 * math.log(p) and not is_dummy(Z[j]):
            offset, near, far = math.log(variance / far_variance), 1.0 / variance, 1.0 / far_variance
            for i in range(n):
                odds[i] += 0.5 * (offset + near * (Z[j, i] - mean) ** 2 - far * (Z[j, i] - far_mean) ** 2)
    for i in range(n):
        odds[i] += math.log(count / (n - count))
    return odds


@kernel
def trusted_rows(Z: Matrix, residuals: Vector, scale: float) -> Vector:
    """Indicators of the rows outside any region of x in which a small residual is probably an accident.

    Such a region is one that the rejected rows favour, and in which residuals just past the cutoff are about as
    dense as those within it. Good leverage points beside a distant bad cluster do not make one.
    """
    n = residuals.size
    accepted, rejected, trusted = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        rejected[i] = abs(residuals[i]) > CUTOFF * scale
        accepted[i], trusted[i] = 1.0 - rejected[i], 1.0
    count = dot(rejected, rejected)
    if count < 5:
        return trusted
    odds, members, within, past = _log_odds_of_rejection(Z, accepted, rejected, count), 0, 0.0, 0.0
    for i in range(n):
        if odds[i] > 0.0:
            members += 1
            within += accepted[i]
            past += rejected[i] * (abs(residuals[i]) < 3.0 * CUTOFF * scale)
    if past >= max(0.25 * within, 2.0) and 2 * (n - count - within) >= 0.9 * n and 2 * members < n:
        for i in range(n):
            trusted[i] = not odds[i] > 0.0
    return trusted
