"""What the path solvers share: they work on a few variables, and take in others as these are needed.

A variable is needed when its gradient exceeds its threshold, which is l1 times its `limit`. The limit is the
variable's penalty factor, and is set to infinity once it has joined the working set.
"""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner
from simstudy.estimators.kernels.linalg import copy_into, dot

NOBODY = np.inf  # a cutoff that no variable passes
_NEAR = 0.96  # a variable whose gradient is this near its threshold will probably be needed next
_LOOSE_SHARE = 1 / 8  # of the variables; if the bound leaves more in doubt, all gradients are renewed
_LEAST_ENTRANTS = 10
_ROUNDING = 1e-14


@inner
def enlarged(matrix: Matrix, size: int, capacity: int) -> Matrix:
    """A larger square matrix that has the first `size` rows and columns of this one."""
    larger = np.empty((capacity, capacity))
    for j in range(size):
        copy_into(larger[j], matrix[j, :size])
    return larger


@inner
def gradient_ratios(
    Z: Matrix,
    norms: Vector,
    limits: Vector,
    l1: float,
    residuals: Vector,
    earlier_residuals: Vector,
    earlier_gradients: Vector,
    ratios: Vector,
) -> None:
    """Fill `ratios` with each gradient over its threshold, or with 0 where that is sure to be under 1.

    Earlier residuals and their gradients bound the present gradients, so that most need not be computed.
    """
    square = dot(earlier_residuals, earlier_residuals)
    share = dot(earlier_residuals, residuals) / square if square else 0.0
    distance = 0.0
    for i in range(residuals.size):
        distance += (residuals[i] - share * earlier_residuals[i]) ** 2
    distance = np.sqrt(distance)
    doubtful = 0
    for j in range(len(Z)):
        bound = abs(share * earlier_gradients[j]) + norms[j] * distance
        ratios[j] = bound > l1 * limits[j]
        doubtful += ratios[j] > 0.0

    renewing = doubtful > _LOOSE_SHARE * len(Z)
    if renewing:
        copy_into(earlier_residuals, residuals)
    rounding = _ROUNDING * np.sqrt(dot(residuals, residuals))
    for j in range(len(Z)):
        if renewing or ratios[j]:
            gradient = dot(Z[j], residuals)
            if renewing:
                earlier_gradients[j] = gradient
            if ratios[j]:
                ratios[j] = abs(gradient) / (l1 * limits[j] + rounding * norms[j])


@inner
def entry_cutoff(ratios: Vector, working: int) -> float:
    """The ratio above which variables should join that many `working` ones. NOBODY if none is needed."""
    largest = 0.0
    for j in range(ratios.size):
        largest = max(largest, ratios[j])
    if largest <= 1.0 + 1e-10:
        return NOBODY
    cutoff = _NEAR
    for _ in range(30):
        entrants = 0
        for j in range(ratios.size):
            entrants += ratios[j] > cutoff
        if entrants <= _LEAST_ENTRANTS + working // 2:
            break
        cutoff += 0.2 * (largest - cutoff)
    return cutoff
