"""A cheap approximation to the LAD fit, and the small problem that it leads to."""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.active_set import minimise_on_gram
from simstudy.estimators.kernels.columns import levelling_weights
from simstudy.estimators.kernels.linalg import (
    add_fitted,
    add_multiple,
    copied,
    dot,
    fill,
    gram_of,
    residuals_of,
)
from simstudy.estimators.kernels.order import select_size

_LEAST_CORNER = 1e-10
_SAMPLED_WITHIN_CORNER = 25  # residuals, which are enough to place it
_SETTLED = 0.1  # of the corner, for the root mean square change of the fitted values
# The share of the rows within the corner falls by these factors after a step that settled, and after others.
_QUICK_NARROWING = 0.1
_SLOW_NARROWING = 0.4


@inner
def _corner(residuals: Vector, share: float) -> float:
    """About the size below which that share of the residuals lies."""
    stride = max(1, int(residuals.size * share) // _SAMPLED_WITHIN_CORNER) | 1
    sample = np.empty(residuals.size // stride)
    for i in range(sample.size):
        sample[i] = residuals[i * stride]
    return max(select_size(sample, int(share * sample.size)), _LEAST_CORNER)


@inner
def _line_search(residuals: Vector, speeds: Vector, corner: float, penalty_slope: float) -> float:
    """Safeguarded Newton for the length of a step that lowers the residuals at these speeds."""
    low = 0.0
    high = np.inf
    length = 1.0
    for _ in range(8):
        slope = penalty_slope * corner
        curvature = 0.0
        for i in range(residuals.size):
            moved = residuals[i] - length * speeds[i]
            slope -= min(max(moved, -corner), corner) * speeds[i]
            curvature += speeds[i] ** 2 if abs(moved) < corner else 0.0
        if slope < 0.0:
            low = length
        else:
            high = length
        proposal = length - slope / curvature
        if abs(proposal - length) < 0.2 * length:
            return proposal
        longest = 4.0 * length
        length = proposal if low < proposal < min(high, longest) else min(0.5 * (low + high), longest)
    return low


@kernel
def approach_lad(Z: Matrix, y: Vector, penalties: Vector, coef: Vector, share: float, steps: int) -> Vector:
    """Move `coef` near the penalised LAD fit and return its residuals.

    Takes Newton steps on Huber's loss with a shrinking corner, within which lies at first that `share` of the
    rows. One Gram matrix, rescaled, stands for every Hessian.
    """
    p, n = Z.shape
    gram = gram_of(Z, levelling_weights(Z))
    factor = np.empty((p, p))
    members = np.empty(p, np.int64)
    size = 0
    residuals = residuals_of(Z, y, coef)
    scores = np.empty(n)
    speeds = np.empty(n)
    gradient = np.empty(p)
    last_share = min(share, 2.0 * np.sqrt(p / n))
    for _ in range(steps):
        corner = _corner(residuals, share)
        for i in range(n):
            scores[i] = min(max(residuals[i], -corner), corner) / share
        for j in range(p):
            gradient[j] = dot(Z[j], scores)
        step = copied(coef)
        tolerance = (0.01 * corner) ** 2 + 1e-24 * n * dot(coef, coef)
        size = minimise_on_gram(
            gram, gradient, penalties, corner / share, 0.0, step, factor, members, size, tolerance
        )
        penalty_slope = 0.0
        for j in range(p):
            penalty_slope += penalties[j] * (abs(step[j]) - abs(coef[j]))
        add_multiple(step, -1.0, coef)
        fill(speeds, 0.0)
        add_fitted(speeds, 1.0, Z, step)
        length = _line_search(residuals, speeds, corner, penalty_slope)
        if penalty_slope:  # beyond the full step, coefficients would change sign
            length = min(length, 1.0)
        add_multiple(coef, length, step)
        add_multiple(residuals, -length, speeds)
        settled = length**2 * dot(speeds, speeds) < n * (_SETTLED * corner) ** 2
        if (settled and share == last_share) or corner <= _LEAST_CORNER:
            break
        share *= _QUICK_NARROWING if settled else _SLOW_NARROWING
        share = max(share, last_share)
    return residuals


@kernel
def reduced(Z: Matrix, y: Vector, sides: Vector) -> tuple[Matrix, Vector]:
    """The observations whose side is 0, then the sum of those with 1, and the sum of those with -1."""
    p, n = Z.shape
    near = np.empty(n + 1, np.int64)
    count = 0
    for i in range(n):
        near[count] = i
        count += sides[i] == 0.0
    small = np.empty((p + 1, count + 2))
    for j in range(p + 1):
        values = Z[j] if j < p else y
        above = below = 0.0
        for i in range(n):
            above += values[i] * max(sides[i], 0.0)
            below -= values[i] * min(sides[i], 0.0)
        for a in range(count):
            small[j, a] = values[near[a]]
        small[j, count] = above
        small[j, count + 1] = below
    return small[:p], small[p]
