"""Least trimmed squares on a few variables, and starts for any high-breakdown search."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.kernels.cholesky import least_squares_step
from simstudy.estimators.kernels.inliers import inlier_scale
from simstudy.estimators.kernels.linalg import residuals_of
from simstudy.estimators.kernels.planes import random_planes
from simstudy.estimators.kernels.trimmed import concentrate, least_median

PLANES_UP_TO = 25  # variables; beyond, a subset free of outliers is too rare to look for
_PLANES = 64
_TRIAL_STEPS = 2
_FINAL_STEPS = 10


def least_trimmed_squares(Z: Matrix, y: Vector, h: int, rounding: float) -> Vector:
    """A fit with a small sum of its h smallest squares. `y` holds the residuals of a first fit.

    There are four starts: the best of some random planes, that first fit, and least squares on the rows
    above it and on those below it.
    """
    starts = np.zeros((4, len(Z)))
    if len(Z) <= PLANES_UP_TO:
        planes = random_planes(Z.T.copy(), y, _PLANES)
        starts[0] = planes[least_median(Z, y, planes, rounding)]
        if inlier_scale(residuals_of(Z, y, starts[0]), len(Z), rounding) == 0:
            return starts[0]  # most rows lie exactly on it
    least_squares_step(Z, (y > 0).astype(float), y, starts[2])
    least_squares_step(Z, (y < 0).astype(float), y, starts[3])
    best = concentrate(Z, y, starts, h, _TRIAL_STEPS)
    concentrate(Z, y, starts[best : best + 1], h, _FINAL_STEPS)
    return starts[best]


def central_rows(Z: Matrix, y: Vector, size: int) -> list[Indices]:
    """That many observations that are the most ordinary in y, and that many that are so in x."""
    squared_lengths = np.einsum("ji,ji->i", Z, Z)
    return [np.abs(y).argsort()[:size], squared_lengths.argsort()[:size]]
