"""Order statistics in linear time."""

import numpy as np

from simstudy.estimators.compiling import Vector, inner, kernel, leaf

MAD_TO_SD = 1.482602218505602


@leaf
def _partition(values: Vector, pivot: float) -> int:
    """Move the values below the pivot to the front and count them, with no branch to mispredict."""
    below = np.uint64(0)
    for i in range(values.size):
        value = values[i]
        values[i] = values[below]
        values[below] = value
        below += np.uint64(value < pivot)
    return np.int64(below)  # type: ignore[return-value]


@leaf
def middle_of_three(values: Vector) -> float:
    first, second, third = values[values.size // 4], values[values.size // 2], values[3 * values.size // 4]
    return max(min(first, second), min(max(first, second), third))


@kernel
def select(values: Vector, rank: int) -> float:
    """The value of that rank, from 0. Reorders the values so that the smaller ones come before it."""
    while values.size > 1:
        pivot = middle_of_three(values)
        below = _partition(values, pivot)
        if below == 0:
            below = _partition(values, np.nextafter(pivot, np.inf))
            if rank < below or below == 0:
                return pivot
        if rank < below:
            values = values[:below]
        else:
            values = values[below:]
            rank -= below
    return values[0]


@inner
def median(values: Vector) -> float:
    """Reorders the values."""
    half = values.size // 2
    upper = select(values, half)
    if values.size % 2:
        return upper
    lower = values[0]
    for i in range(half):
        lower = max(lower, values[i])
    return 0.5 * lower + 0.5 * upper


@kernel
def select_size(values: Vector, rank: int) -> float:
    """The absolute value of that rank, from 0."""
    sizes = np.empty(values.size)
    for i in range(values.size):
        sizes[i] = abs(values[i])
    return select(sizes, rank)


@kernel
def residual_mad(residuals: Vector, fitted: int) -> float:
    """The median absolute residual as a standard deviation, less the zeros that `fitted` coefficients buy."""
    return MAD_TO_SD * select_size(residuals, min((residuals.size + fitted) // 2, residuals.size - 1))


@leaf
def scramble(index: int) -> float:
    """A fixed number in [0, 1) for each index, with no pattern: fits need no random state."""
    bits = np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53
