"""Least trimmed squares, by concentration steps (Rousseeuw and Van Driessen 2006)."""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.cholesky import least_squares_step
from simstudy.estimators.kernels.inliers import is_exact
from simstudy.estimators.kernels.linalg import add_fitted, copy_into, residuals_of
from simstudy.estimators.kernels.order import half_rank, select_size

_SLOW_PROGRESS = 0.99  # of the sum of squares before the step


@inner
def keep_nearest(residuals: Vector, h: int, inside: Vector) -> float:
    """Mark the h smallest residuals with 1 and the others with 0, and return their sum of squares."""
    border = select_size(residuals, h - 1)
    missing = h
    squares = 0.0
    for i in range(residuals.size):
        is_nearer = abs(residuals[i]) < border
        inside[i] = is_nearer
        missing -= is_nearer
        squares += residuals[i] ** 2 if is_nearer else 0.0
    squares += missing * border**2
    for i in range(residuals.size):
        if missing and abs(residuals[i]) == border:
            inside[i] = 1.0
            missing -= 1
    return squares


@kernel
def concentrate(Z: Matrix, y: Vector, fits: Matrix, h: int, steps: int) -> int:
    """Refit each of `fits` to its h nearest observations, up to that many times. Returns the best's place."""
    inside = np.empty(y.size)
    best = 0
    least = np.inf
    for k in range(len(fits)):
        squares = np.inf
        for step in range(steps + 1):
            residuals = residuals_of(Z, y, fits[k])
            before = squares
            squares = keep_nearest(residuals, h, inside)
            if step == steps or squares >= _SLOW_PROGRESS * before:
                break
            least_squares_step(Z, inside, residuals, fits[k])
        if squares < least:
            best = k
            least = squares
    return best


@kernel
def least_median(Z: Matrix, y: Vector, planes: Matrix, rounding: float) -> int:
    """The place of the plane with the least median absolute residual."""
    p, n = Z.shape
    half = half_rank(n, p)
    residuals = np.empty(n)
    best = 0
    least = np.inf
    for draw in range(len(planes)):
        copy_into(residuals, y)
        add_fitted(residuals, -1.0, Z, planes[draw])
        if is_exact(residuals, p, rounding):
            return draw
        nearer = 0
        for i in range(n):
            nearer += abs(residuals[i]) < least
        if nearer > half:  # counting is much quicker than finding the median
            best = draw
            least = select_size(residuals, half)
    return best
