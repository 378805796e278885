"""Robust standardisation of the variables."""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.linalg import DEPENDENT, copy_into, dot, factorise, gram_of, zeros
from simstudy.estimators.kernels.order import MAD_TO_SD, median

_FARTHEST = 1e60  # in robust scales; squares of anything further could overflow
_ROUNDING = 1e-15


@inner
def _spread(values: Vector, middle: float, scratch: Vector) -> float:
    """The MAD or, where most values are equal, the median deviation of the others. 0 for a constant."""
    negligible = _ROUNDING * abs(middle)
    for i in range(values.size):
        scratch[i] = abs(values[i] - middle)
    deviation = median(scratch)
    if deviation > negligible:
        return MAD_TO_SD * deviation
    others = 0
    for i in range(values.size):
        scratch[others] = scratch[i]
        others += scratch[others] > negligible
    return median(scratch[:others]) if others else 0.0


@kernel
def standardise(variables: Matrix, centred: bool, centres: Vector, scales: Vector) -> int:
    """Standardise each row in place, and return the first that is not finite, or -1.

    A constant becomes 0 when centred, and has scale 1.
    """
    scratch = np.empty(variables.shape[1])
    for j in range(len(variables)):
        values = variables[j]
        faults = 0
        for i in range(values.size):
            faults += not abs(values[i]) < np.inf
        if faults:
            return j
        copy_into(scratch, values)
        middle = median(scratch)
        spread = _spread(values, middle, scratch)
        if spread == 0.0 and not centred:
            spread = abs(middle)
        centre, factor = middle if centred else 0.0, 1.0 / spread if spread else 0.0
        centres[j], scales[j] = centre, spread if spread else 1.0
        for i in range(values.size):
            values[i] = min(max((values[i] - centre) * factor, -_FARTHEST), _FARTHEST)
    return -1


@kernel
def levelling_weights(Z: Matrix) -> Vector:
    """Weights that shrink far-out observations to an ordinary length and leave the others alone."""
    weights = zeros(Z.shape[1])
    for j in range(len(Z)):
        for i in range(weights.size):
            weights[i] += Z[j, i] ** 2
    ordinary = 4.0 * len(Z)
    for i in range(weights.size):
        weights[i] = ordinary / max(weights[i], ordinary)
    return weights


@kernel
def redundancy(Z: Matrix) -> tuple[int, Matrix]:
    """The number of variables that earlier ones determine, and the factor whose zero diagonal marks them.

    Weights change no rank, but stop a far-out cluster from making all variables look alike.
    """
    factor = gram_of(Z, levelling_weights(Z))
    return factorise(factor), factor


@kernel
def score_statistics(Z: Matrix, weights: Vector, residuals: Vector, intercept: bool) -> Vector:
    """For each variable, the fall in the weighted sum of squares from fitting it alone to the residuals.

    With an intercept the variable counts by its spread about its mean, which matters for dummies.
    """
    statistics, total = np.empty(len(Z)), dot(weights, Z[0]) if intercept else np.inf
    mean_residual = dot(weights, residuals) / total
    for j in range(len(Z)):
        product = square = level = 0.0
        for i in range(weights.size):
            weighted = weights[i] * Z[j, i]
            product += weighted * (residuals[i] - mean_residual)
            square += weighted * Z[j, i]
            level += weighted
        spread = square - level * (level / total)
        statistics[j] = product * (product / spread) if spread > DEPENDENT * square else 0.0
    return statistics
