"""Rounding that suits a value's Monte Carlo error, and that never hides what a value is."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from simstudy.analysis.statistics import Measurement
from simstudy.records import Floats

RATE_DECIMALS = 3
SMALLEST_FIXED = 1e-6
LARGEST_FIXED = 1e6

_FINEST_ERROR = 1e-5  # the error of a constant is rounding noise, and no reason for more than six figures
_ROUNDS_UP = 0.95  # an error of 0.0096 is shown as 0.01


def decimals_for(
    measurements: Sequence[Measurement], digits: int | None, *, rates: bool, ratios: bool = False
) -> list[int]:
    """The decimals of each of one measure's values. They are as alike as the values' precision allows.

    Args:
        measurements: The values, with their Monte Carlo errors.
        digits: The decimals that the user has asked for, if any.
        rates: Whether the values are shares of 1. These all get the same decimals.
        ratios: Whether the values are ratios, which are read for how far they lie from 1.
    """
    if digits is not None:
        return [digits] * len(measurements)
    values = np.array([each.value for each in measurements])
    errors = np.array([each.mcse for each in measurements])
    sizes = np.abs(values)
    needed = _for_two_figures(sizes, errors)
    supported = _supported(sizes, errors, needed)
    # Zeros, rates of 1 and numbers with an exponent look right with any decimals, so they get no say.
    has_say = (sizes >= SMALLEST_FIXED) & (sizes < LARGEST_FIXED)
    if rates:
        has_say &= values != 1
    if not has_say.any():
        return [RATE_DECIMALS] * len(values)
    usual = np.quantile(supported[has_say], 0.5, method="lower")
    if rates:
        return [int(max(usual, RATE_DECIMALS))] * len(values)
    # Each value may be shown with one decimal more, or one fewer, than its error supports.
    fewest = np.maximum(supported - 1, needed)
    if ratios:
        fewest = np.maximum(fewest, np.minimum(_to_tell_from_one(measurements), supported))
    most = supported + 1
    if fewest[has_say].max() <= most[has_say].min():
        usual = np.clip(usual, fewest[has_say].max(), most[has_say].min())
    return np.where(has_say, np.clip(usual, fewest, most), usual).astype(int).tolist()


def _for_two_figures(sizes: Floats, errors: Floats) -> Floats:
    """The decimals that show two figures of each value, unless it cannot be told from zero."""
    needs_decimals = (sizes >= SMALLEST_FIXED) & (sizes < 10) & ~(sizes < errors)
    return np.where(needs_decimals, _first_figure(sizes) + 1, 0)


def _to_tell_from_one(measurements: Sequence[Measurement]) -> Floats:
    """The decimals that show the gap between 1 and each interval that excludes it."""
    gaps = np.array([max(each.low - 1, 1 - each.high) for each in measurements])
    return np.where(gaps > 0, _first_figure(gaps), 0)


def _supported(sizes: Floats, errors: Floats, needed: Floats) -> Floats:
    """The decimals down to the first figure of each value's error."""
    by_error = _first_figure(np.maximum(errors, sizes * _FINEST_ERROR) / _ROUNDS_UP)
    has_error = (errors > 0) & (errors < math.inf)
    return np.where(has_error, np.maximum(by_error, needed), needed + 1)


def _first_figure(sizes: Floats) -> Floats:
    """The decimal place of the first significant figure."""
    with np.errstate(all="ignore"):
        return np.maximum(0, -np.floor(np.log10(sizes)))


@lru_cache(maxsize=2**16)
def format_number(value: float, decimals: int, full_rate: float | None = None) -> str:
    """Only 0 is shown as 0, and only a rate of 100% as that. Other values get further decimals as needed.

    Args:
        value: The number. NaN gives no text.
        decimals: The fewest decimals to show.
        full_rate: If the number is a rate, the most that it can be: 1, or 100 for one in percent.
    """
    if math.isnan(value):
        return ""
    if value == 0:
        return f"{0:.{decimals}f}"
    if not SMALLEST_FIXED <= abs(value) < LARGEST_FIXED:
        return f"{value:.2e}"
    misleading = {0, full_rate} - {value}
    while round(value, decimals) in misleading:
        decimals += 1
    return f"{value:.{decimals}f}"


def shown_decimals(text: str, decimals: int) -> int:
    """Where a value needed further decimals, so does what follows it in brackets."""
    return decimals if "e" in text else max(decimals, len(text.partition(".")[2]))


def format_interval(found: Measurement, decimals: int, full_rate: float | None) -> tuple[str, ...]:
    """Both ends as `format_number` gives them, or nothing if either is unknown."""
    ends = format_number(found.low, decimals, full_rate), format_number(found.high, decimals, full_rate)
    return ends if all(ends) else ()


def to_figures(value: float, figures: int) -> float:
    """The value, rounded to so many significant figures."""
    return float(f"{value:.{figures}g}")
