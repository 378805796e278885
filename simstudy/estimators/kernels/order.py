"""Order statistics in linear time, and pseudo-random numbers that need no state."""

import numpy as np

from simstudy.estimators.compiling import Indices, Vector, inner, kernel, leaf

MAD_TO_SD = 1.482602218505602
_SAMPLED_FROM = 1500  # values
_MARGIN = 1.75  # times the root of a sample's size is 3.5 standard errors of a rank in it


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
    """A cheap guess at the median."""
    first = values[values.size // 4]
    second = values[values.size // 2]
    third = values[3 * values.size // 4]
    return max(min(first, second), min(max(first, second), third))


@kernel
def select(values: Vector, rank: int) -> float:
    """The value of that rank, from 0. Reorders the values so that the smaller ones come before it."""
    while values.size > 1:
        pivot = middle_of_three(values)
        below = _partition(values, pivot)
        if below == 0:  # the pivot is the least value, so split off its ties instead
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
def _window(values: Vector, centre: float, folded: bool, rank: int) -> tuple[Vector, int]:
    """A copy of the values near that rank, and the place of that rank among them.

    If `folded`, each value is replaced by its distance from the centre. The window includes the rank before.
    Of many values, a sample shows which few are needed (Floyd and Rivest 1975).
    """
    n = values.size
    low = -np.inf
    high = np.inf
    if n >= _SAMPLED_FROM:
        sample = np.empty(int(n ** (2 / 3)))
        for k in range(sample.size):
            value = values[k * (n - 1) // sample.size]
            sample[k] = abs(value - centre) if folded else value
        place = rank * sample.size // n
        margin = int(_MARGIN * sample.size**0.5)
        if place >= margin:
            low = select(sample, place - margin)
        if place + margin < sample.size:
            high = select(sample, place + margin)
    window = np.empty(n + 1)
    while True:
        below = 0
        count = np.uint64(0)
        for i in range(n):
            value = abs(values[i] - centre) if folded else values[i]
            window[count] = value
            below += value < low
            count += np.uint64(not ((value < low) | (value > high)))
        has_rank = (below < rank or below == 0) and rank < below + np.int64(count)
        has_everything = low == -np.inf and high == np.inf
        if has_rank or has_everything:
            return window[:count], rank - below
        low = -np.inf
        high = np.inf


@kernel
def median(values: Vector, centre: float, folded: bool) -> float:
    """Of the values or, if `folded`, of their distances from the centre."""
    window, half = _window(values, centre, folded, values.size // 2)
    upper = select(window, half)
    if values.size % 2:
        return upper
    lower = window[0]
    for i in range(half):
        lower = max(lower, window[i])
    return 0.5 * lower + 0.5 * upper


@kernel
def select_size(values: Vector, rank: int) -> float:
    """The absolute value of that rank, from 0."""
    window, place = _window(values, 0.0, True, rank)
    return select(window, place)


@leaf
def half_rank(n: int, fitted: int) -> int:
    """The rank of the median residual, once the zeros that `fitted` coefficients can buy are set aside."""
    return min((n + fitted) // 2, n - 1)


@kernel
def residual_mad(residuals: Vector, fitted: int) -> float:
    """The median absolute residual of a fit with that many coefficients, as a standard deviation."""
    return MAD_TO_SD * select_size(residuals, half_rank(residuals.size, fitted))


@leaf
def scramble(index: int) -> float:
    """A fixed number in [0, 1) for each index, with no pattern. The mixing is that of SplitMix64."""
    bits = np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@inner
def shuffle_front(order: Indices, size: int, seed: int) -> None:
    """Bring `size` scattered entries to the front. Seeds that are `size` apart give unrelated choices."""
    for i in range(size):
        other = i + int((order.size - i) * scramble(seed + i))
        order[i], order[other] = order[other], order[i]
