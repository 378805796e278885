"""The results of scipy's tests. A test's statistic is taken for an estimate only where it is one."""

from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.plugins.fitted.wald import LEVEL, is_two_sided_t_test, wald_estimates
from simstudy.plugins.returns import BadReturn, number, sort_of
from simstudy.records import Estimate
from simstudy.records.fitted import FittedModel


def read_scipy(result: Any) -> Estimate | FittedModel:
    if not hasattr(result, "pvalue"):
        raise BadReturn(
            f"returned {sort_of(result)}, which is no test. Put the numbers that you mean in a "
            "simstudy.Estimate"
        )
    p = number(result.pvalue, "a test's p-value")
    match type(result).__name__:
        case "TtestResult":
            return _t_test(result, p)
        case "LinregressResult":
            return _line(result, p)
        case "PearsonRResult":
            return _with_interval(result.statistic, result.confidence_interval(LEVEL), p)
        case "BinomTestResult":
            return _with_interval(result.k / result.n, result.proportion_ci(LEVEL), p)
    return Estimate(getattr(result, "correlation", None), p=p)


def _with_interval(value: float, interval: Any, p: float) -> Estimate:
    return Estimate(value, lower=interval.low, upper=interval.high, p=p, level=LEVEL)


def _t_test(result: Any, p: float) -> Estimate:
    # scipy has no public names for the mean and its standard error.
    estimate = _with_interval(result._estimate, result.confidence_interval(LEVEL), p)
    estimate.stderr = result._standard_error
    if result._alternative == 0 and is_two_sided_t_test(result.statistic, result.df, p):
        estimate.df = result.df
    return estimate


def _line(result: Any, p: float) -> FittedModel:
    """`linregress` does not give its degrees of freedom, which follow from t² = df r² / (1 - r²)."""
    values = np.array([result.intercept, result.slope])
    stderrs = np.array([result.intercept_stderr, result.stderr])
    with np.errstate(all="ignore"):
        t = values[1] / stderrs[1]
        df = float(np.round(t**2 * (1 - result.rvalue**2) / result.rvalue**2))
    intercept, slope = wald_estimates(values, stderrs, df)
    if is_two_sided_t_test(t, df, p):
        slope.p = p
    else:  # a one-sided test has no interval here, and a two-sided one must not stand in
        slope = replace(slope, lower=np.nan, upper=np.nan, p=p, df=None)
    return FittedModel(["intercept", "slope"], [intercept, slope], intercept="intercept", link="identity")
