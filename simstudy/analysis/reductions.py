"""One number from several scenarios' measures: their mean, or their largest, smallest or worst."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from simstudy.analysis.scores import (
    Expansion,
    Scores,
    expand,
    has_unclear_divisor,
    summarise,
    weighted_sum,
    within,
)
from simstudy.analysis.statistics import Measurement
from simstudy.records.measure import INTERVAL_LEVEL, Better


class Reduced(NamedTuple):
    """One number of a table, with the scores behind it.

    Attributes:
        found: The number.
        cells: The scores of the scenarios whose measures it is a mean of. Usually there is one.
        weights: Each cell's weight in that mean. They differ in a mean of means over a grid with gaps.
        is_contested: Whether it is an extreme that another level might have attained.
    """

    found: Measurement
    cells: Sequence[Scores]
    weights: Sequence[float] = (1.0,)
    is_contested: bool = False

    @classmethod
    def of(cls, scores: Scores) -> "Reduced":
        """The measure of one cell."""
        return cls(summarise(scores), [scores])

    @property
    def better(self) -> Better:
        """Which values are better. A mean's ideal value is the mean of the cells' own."""
        ideals = [cell.better for cell in self.cells if isinstance(cell.better, float)]
        return fmean(ideals, self.weights) if ideals else self.cells[0].better

    @property
    def is_unbounded(self) -> bool:
        """Whether it rests on a ratio whose divisor may be 0. Nothing that is made from it has an error."""
        return any(map(has_unclear_divisor, self.cells))

    def expansion(self) -> Expansion:
        """The mean of the cells' measures, with the parts of its error."""
        return weighted_sum([expand(cell) for cell in self.cells], self.weights)


def mean_over(levels: Sequence[Reduced]) -> Reduced:
    """The mean of the levels' numbers."""
    if len(levels) == 1:
        return levels[0]
    mean = Reduced(
        Measurement(),
        cells=[cell for level in levels for cell in level.cells],
        weights=[weight / len(levels) for level in levels for weight in level.weights],
        is_contested=any(level.is_contested for level in levels),
    )
    value = sum(level.found.value for level in levels) / len(levels)  # fmean refuses inf - inf
    found = mean.expansion().symmetric()._replace(value=value)
    if mean.is_unbounded:
        return mean._replace(found=Measurement(value, used=found.used))
    has_no_spread = found.mcse == 0
    if has_no_spread:
        found = found._replace(mcse=fmean(level.found.mcse for level in levels))
    if has_no_spread or mean.is_contested:  # only the levels' own intervals allow for these
        found = found._replace(
            low=sum(level.found.low for level in levels) / len(levels),
            high=sum(level.found.high for level in levels) / len(levels),
        )
    if mean.cells[0].is_rate:
        found = within(found, 0, max(cell.times for cell in mean.cells))
    return mean._replace(found=found)


def lie_on_both_sides(levels: Sequence[Reduced]) -> bool:
    """Whether some level is clearly above its ideal value, and another clearly below."""
    widening = _bonferroni(len(levels))
    is_above = is_below = False
    for level in levels:
        found, ideal = level.found, level.better
        if isinstance(ideal, float):
            is_above |= found.value - ideal > widening * (found.value - found.low)
            is_below |= ideal - found.value > widening * (found.high - found.value)
    return is_above and is_below


def _bonferroni(count: int) -> float:
    """The factor by which intervals must widen, for so many of them to hold at once."""
    tail = (1 - INTERVAL_LEVEL) / 2
    return float(ndtri(tail / count) / ndtri(tail))


class _Height(NamedTuple):
    """A level's number and interval as sign * (number - origin), so that the extreme is the highest."""

    value: float
    low: float
    high: float
    origin: float
    sign: int


def _height(level: Reduced, how: str) -> _Height:
    found, better = level.found, level.better
    origin = 0.0
    if how != "worst":
        sign = 1 if how == "max" else -1
    elif isinstance(better, float):
        origin = better
        sign = 1 if found.value >= better else -1
    else:
        sign = 1 if better == "low" else -1
    low, high = sorted([sign * (found.low - origin), sign * (found.high - origin)])
    return _Height(sign * (found.value - origin), low, high, origin, sign)


def extreme_over(levels: Sequence[Reduced], how: str) -> Reduced:
    """The level whose number is the `max`, the `min` or the `worst`. It is unknown if any level has none.

    The extreme of noisy numbers overshoots, so its interval allows for all the levels that come close.
    """
    for level in levels:
        if math.isnan(level.found.value):
            return level
    heights = [_height(level, how) for level in levels]
    place = int(np.argmax([height.value for height in heights]))
    top, extreme = heights[place], levels[place]
    rivals = [height for height in heights if height.high >= top.low]
    if len(rivals) < 2:
        return extreme
    bonferroni = _bonferroni(len(rivals))
    inner_end = max(rival.value - bonferroni * (rival.value - rival.low) for rival in rivals)
    outer_end = max(rival.high for rival in rivals)
    low, high = sorted(top.origin + top.sign * end for end in (inner_end, outer_end))
    has_ideal = how == "worst" and isinstance(extreme.better, float)
    if has_ideal and inner_end <= 0:  # no level is clearly off the ideal, so the worst may lie on either side
        low = min(low, *(level.found.low for level in levels))
        high = max(high, *(level.found.high for level in levels))
    found = extreme.found._replace(low=low, high=high)
    if extreme.cells[0].is_rate:
        found = within(found, 0, extreme.cells[0].times)
    elif all(level.found.low >= 0 for level in levels):
        found = within(found, 0, math.inf)
    return extreme._replace(found=found, is_contested=True)
