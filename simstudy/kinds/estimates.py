"""Many fits' estimates of one estimand, with their intervals and tests.

A method's own interval or p-value is never replaced by another. Where it does not answer what is asked, one
is formed from the standard error only if the method gives its degrees of freedom too.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simstudy.records import Floats, Mask


class Interval(NamedTuple):
    lower: Floats
    upper: Floats


def holds(interval: Interval, value: Any) -> Floats:
    """1 where the interval holds the value, 0 where it does not, and NaN where either is unknown."""
    lower, upper = interval
    is_defined = ~(np.isnan(lower) | np.isnan(upper) | np.isnan(value))
    return np.where(is_defined, (lower <= value) & (value <= upper), np.nan)


def critical_value(level: float, df: Floats) -> Floats:
    """Student's quantile for a two-sided interval, and the normal law's where `df` is NaN or infinite."""
    from scipy.special import ndtri, stdtrit  # workers import this module, and need no scipy

    probability = (1 + level) / 2
    is_student = np.isfinite(df)
    distinct, places = np.unique(df[is_student], return_inverse=True)
    critical = np.full(df.shape, ndtri(probability))
    critical[is_student] = stdtrit(distinct, probability)[places]
    return critical


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """Each field has an entry for each fit, which is NaN where the method gave none.

    Attributes:
        value: The estimate. An infinite one counts as none.
        stderr: Its standard error.
        df: The degrees of freedom of Student's t.
        lower: The lower end of the method's own interval.
        upper: Its upper end.
        level: Its level. It is given wherever the method has an interval of its own, even one of NaN.
        p: The method's own p-value.
        has_p: Whether the method has a test of its own, even if its p-value is NaN.
        truth: The true value.
    """

    value: Floats
    stderr: Floats
    df: Floats
    lower: Floats
    upper: Floats
    level: Floats
    p: Floats
    has_p: Mask
    truth: Floats

    def error(self) -> Floats:
        return self.value - self.truth

    def absolute_error(self) -> Floats:
        return np.abs(self.error())

    def squared_error(self) -> Floats:
        return np.square(self.error())

    def relative_error(self) -> Floats:
        return np.where(self.truth != 0, self.error() / self.truth, np.nan)

    def interval(self, level: float) -> Interval:
        """The method's own if it has this level. Otherwise one from `stderr`, where that replaces none."""
        is_own = np.isclose(self.level, level)
        reach = critical_value(level, self.df) * self.stderr
        reach = np.where(self._may_form_interval, reach, np.nan)
        lower = np.where(is_own, self.lower, self.value - reach)
        upper = np.where(is_own, self.upper, self.value + reach)
        return Interval(lower, upper)

    def length(self, level: float) -> Floats:
        lower, upper = self.interval(level)
        return upper - lower

    def rejects(self, alpha: float, null: float) -> Floats:
        """By the method's own p-value if `null` is 0, and otherwise by whether the interval misses `null`."""
        by_interval = 1 - holds(self.interval(1 - alpha), null)
        if null == 0:
            by_p = np.where(np.isnan(self.p), np.nan, self.p <= alpha)
            return np.where(self.has_p, by_p, by_interval)
        would_replace_test = self.has_p & np.isnan(self.df) & ~np.isclose(self.level, 1 - alpha)
        return np.where(would_replace_test, np.nan, by_interval)

    def p_value(self) -> Floats:
        from scipy.special import ndtr, stdtr

        # An estimate of exactly 0 has the p-value 1, even if its standard error is 0 too.
        size = np.where(self.value == 0, 0 * self.stderr, np.abs(self.value) / self.stderr)
        tail = np.where(np.isfinite(self.df), stdtr(self.df, -size), ndtr(-size))
        formed = np.where(self._may_form_interval, 2 * tail, np.nan)
        return np.where(self.has_p, self.p, formed)

    @property
    def _may_form_interval(self) -> Mask:
        has_own = ~np.isnan(self.level)
        is_two_sided = np.isfinite(self.lower) & np.isfinite(self.upper)
        return ~has_own | (is_two_sided & ~np.isnan(self.df))
