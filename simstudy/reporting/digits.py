"""Rounding that suits a value's Monte Carlo error, and that never hides what a value is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from simstudy.analysis.monte_carlo import Estimate

RATE_DECIMALS = 3
SMALLEST_FIXED = 1e-6
LARGEST_FIXED = 1e6


@dataclass(frozen=True)
class Rounded:
    """An estimate's numbers as they are printed. What is undefined is empty."""

    value: str
    mcse: tuple[str, ...]
    interval: tuple[str, ...]


def round_estimates(estimates: Sequence[Estimate], digits: int | None, *, rates: bool) -> list[Rounded]:
    """Round the values of one measure in one table, to `digits` decimals or else to suit their precision."""
    decimals = _suitable_decimals(estimates, rates) if digits is None else [digits] * len(estimates)
    return [_rounded(estimate, places, rates) for estimate, places in zip(estimates, decimals, strict=True)]


def _rounded(estimate: Estimate, decimals: int, rate: bool) -> Rounded:
    value = format_number(estimate.value, decimals, rate=rate)
    if "e" not in value:  # Where the value needed further decimals, so does its interval.
        decimals = max(decimals, len(value.partition(".")[2]))
    mcse = format_number(estimate.mcse, decimals)
    ends = tuple(format_number(end, decimals, rate=rate) for end in (estimate.low, estimate.high))
    return Rounded(value, (mcse,) if mcse else (), ends if all(ends) else ())


def _suitable_decimals(estimates: Sequence[Estimate], rates: bool) -> list[int]:
    """The same for all, as far as their precision allows."""
    own = [None if rates and estimate.value == 1 else _supported_decimals(estimate) for estimate in estimates]
    usual = median_low([decimals for decimals in own if decimals is not None] or [RATE_DECIMALS])
    if rates:
        return [max(usual, RATE_DECIMALS)] * len(own)
    # Each value may be shown with one decimal more, or one fewer, than its error supports.
    ranges = {
        index: (max(decimals - 1, _two_figures(estimates[index])), decimals + 1)
        for index, decimals in enumerate(own)
        if decimals is not None
    }
    if ranges:
        fewest, most = max(low for low, _ in ranges.values()), min(high for _, high in ranges.values())
        usual = _clipped(usual, fewest, most) if fewest <= most else usual
    return [_clipped(usual, *ranges.get(index, (usual, usual))) for index in range(len(own))]


def _clipped(number: int, low: int, high: int) -> int:
    return min(max(number, low), high)


def format_number(value: float, decimals: int, *, rate: bool = False) -> str:
    """Only 0 is shown as 0, and only a rate of 1 as 1: other values get further decimals as needed."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{value}"
    if value == 0:
        return f"{0:.{decimals}f}"
    if not SMALLEST_FIXED <= abs(value) < LARGEST_FIXED:
        return f"{value:.2e}"
    while round(value, decimals) == 0 or (rate and round(value, decimals) == 1 != value):
        decimals += 1
    return f"{value:.{decimals}f}"


def _first_figure(number: float) -> int:
    """The decimal place of a number's first significant figure."""
    return max(0, -math.floor(math.log10(abs(number))))


def _two_figures(estimate: Estimate) -> int:
    """The decimals that show two figures of a value, unless it cannot be told from zero."""
    if not SMALLEST_FIXED <= abs(estimate.value) < 10 or abs(estimate.value) < estimate.mcse:
        return 0
    return _first_figure(estimate.value) + 1


def _supported_decimals(estimate: Estimate) -> int | None:
    """Down to the first figure of the standard error; None where the estimate suggests nothing."""
    if not SMALLEST_FIXED <= abs(estimate.value) < LARGEST_FIXED:
        return None
    if not 0 < estimate.mcse < math.inf:
        return _two_figures(estimate) + 1
    # The error of a constant is rounding noise, and no reason to show more than six figures.
    error = max(estimate.mcse, abs(estimate.value) * 1e-5)
    return max(_first_figure(float(f"{error:.0e}")), _two_figures(estimate))
