"""Robust standardisation of the variables, and their correlations."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.linalg import dot, row_products, total
from simstudy.estimators.kernels.order import MAD_TO_SD, median

_FARTHEST = 1e60  # in robust scales; squares of anything further could overflow
_ROUNDING = 1e-15
_ORDINARY_SQUARE = 4.0  # the largest mean square of the cells of an ordinary observation


@inner
def _median_and_deviation(ordered: Vector) -> tuple[float, float]:
    """Of sorted values. The k that are nearest the median are neighbours, so each run of k is tried."""
    n = ordered.size
    middle = ordered[n // 2] if n % 2 else 0.5 * ordered[n // 2 - 1] + 0.5 * ordered[n // 2]
    deviation = 0.0
    for rank in ((n - 1) // 2, n // 2):
        ends = ordered[rank:]
        least = np.inf
        for i in range(ends.size):
            least = min(least, max(middle - ordered[i], ends[i] - middle))
        deviation += 0.5 * least
    return middle, deviation


@inner
def _spread(values: Vector, middle: float, deviation: float) -> tuple[float, bool]:
    """The MAD or, where most values are equal, the median deviation of the others. A constant has 0.

    Also says whether the column is tied: half of its values or more are equal, as in a dummy.
    """
    negligible = _ROUNDING * abs(middle)
    if deviation > negligible:
        ties = 0
        for i in range(values.size):
            ties += abs(values[i] - middle) == deviation
        return MAD_TO_SD * deviation, ties == values.size
    deviations = np.empty(values.size)
    count = 0
    for i in range(values.size):
        deviations[count] = abs(values[i] - middle)
        count += deviations[count] > negligible
    if count == 0:
        return 0.0, True
    return median(deviations[:count], 0.0, False), True


@kernel
def standardise(
    variables: Matrix, ordered: Matrix, centred: bool, centres: Vector, scales: Vector, tied: Vector
) -> int:
    """Standardise each variable in place, and fill in its centre, its scale and whether it is tied.

    `ordered` has each variable's values sorted, or is empty.
    Returns the first variable that is not finite, or -1. A constant becomes 0 when centred, and has scale 1.
    """
    for j in range(len(variables)):
        values = variables[j]
        faults = 0
        for i in range(values.size):
            faults += not abs(values[i]) < np.inf
        if faults:
            return j
        if len(ordered):
            middle, deviation = _median_and_deviation(ordered[j])
        else:
            middle = median(values, 0.0, False)
            deviation = median(values, middle, True)
        spread, tied[j] = _spread(values, middle, deviation)
        centre = middle
        if not centred:
            centre = 0.0
            spread = spread or abs(middle)
        centres[j] = centre
        scales[j] = spread or 1.0
        factor = 1.0 / spread if spread else 0.0
        for i in range(values.size):
            values[i] = min(max((values[i] - centre) * factor, -_FARTHEST), _FARTHEST)
    return -1


@kernel
def levelling_weights(Z: Matrix) -> Vector:
    """Weights that shrink far-out observations to an ordinary length and leave the others alone."""
    weights = np.zeros(Z.shape[1])
    for j in range(len(Z)):
        for i in range(weights.size):
            weights[i] += Z[j, i] ** 2
    ordinary = _ORDINARY_SQUARE * len(Z)
    for i in range(weights.size):
        weights[i] = ordinary / max(weights[i], ordinary)
    return weights


@kernel
def closest_correlations(Z: Matrix, weights: Vector, chosen: Indices, centred: bool) -> Vector:
    """For each variable, its largest absolute weighted correlation with one of the chosen."""
    total_weight = total(weights)
    means = np.zeros(len(Z))
    precisions = np.zeros(len(Z))  # 0 for a constant
    for j in range(len(Z)):
        mean = dot(weights, Z[j]) / total_weight if centred else 0.0
        square = 0.0
        for i in range(weights.size):
            square += weights[i] * (Z[j, i] - mean) ** 2
        means[j] = mean
        if square > _ROUNDING * total_weight:
            precisions[j] = 1.0 / np.sqrt(square)
    weighted = np.empty((chosen.size, weights.size))
    for a in range(chosen.size):
        j = chosen[a]
        for i in range(weights.size):
            weighted[a, i] = weights[i] * (Z[j, i] - means[j]) * precisions[j]
    products = row_products(Z, weighted)
    correlations = np.zeros(len(Z))
    for j in range(len(Z)):
        for a in range(chosen.size):
            correlations[j] = max(correlations[j], abs(products[j, a]) * precisions[j])
    return correlations
