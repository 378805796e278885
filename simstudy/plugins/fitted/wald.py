"""Intervals and tests that follow from an estimate, its standard error and Student's t."""

import math

import numpy as np
from scipy.special import stdtr, stdtrit

from simstudy.records import Estimate, Floats

LEVEL = 0.95


def wald_estimates(values: Floats, stderrs: Floats, df: float) -> list[Estimate]:
    """Each with its two-sided interval and p-value. An infinite `df` stands for the normal law."""
    if not df > 0:  # a saturated model
        return [Estimate(value) for value in values.tolist()]
    with np.errstate(all="ignore"):
        reach = stdtrit(df, (1 + LEVEL) / 2) * stderrs
        p = 2 * stdtr(df, -np.abs(values / stderrs))
        rows = np.array([values, stderrs, values - reach, values + reach, p]).T
    return [
        Estimate(value, stderr, lower, upper, p, LEVEL, df)
        for value, stderr, lower, upper, p in rows.tolist()
    ]


def is_two_sided_t_test(statistic: float, df: float, p: float) -> bool:
    return math.isclose(p, 2 * stdtr(df, -abs(statistic)), rel_tol=1e-6)
