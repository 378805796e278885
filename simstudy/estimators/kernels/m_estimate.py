"""Reweighted least squares with the MAD of each pass as the scale."""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, kernel
from simstudy.estimators.kernels.cholesky import least_squares_step
from simstudy.estimators.kernels.linalg import residuals_of
from simstudy.estimators.kernels.order import MAD_TO_SD, median

_PASSES = 1000
_TOLERANCE = 1e-6  # the root mean square change of the fitted values, in scales


@kernel
def reweight(
    Z: Matrix, y: Vector, corner: float, bisquare: bool, least_scale: float, coef: Vector, weights: Vector
) -> tuple[float, bool]:
    """Iterate `coef` and `weights`, Huber's or the bisquare's. Returns the scale and whether they settled."""
    residuals = residuals_of(Z, y, coef)
    scale = least_scale
    for attempt in range(_PASSES):
        least_squares_step(Z, weights, residuals, coef)
        before = residuals
        residuals = residuals_of(Z, y, coef)
        scale = max(MAD_TO_SD * median(residuals, 0.0, True), least_scale)
        movement = 0.0
        for i in range(y.size):
            movement += weights[i] * (residuals[i] - before[i]) ** 2
            size = abs(residuals[i]) * (1.0 / (corner * scale))
            if bisquare:
                weights[i] = max(1.0 - size * size, 0.0) ** 2
            else:
                weights[i] = 1.0 / max(size, 1.0)
        if attempt and np.sqrt(movement / y.size) <= max(_TOLERANCE * scale, 1e-3 * least_scale):
            return scale, True
    return scale, False
