"""The measures of an estimand, after Morris, White and Crowther (2019). Both kinds of study have them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.kinds.estimates import Estimates, Interval, holds
from simstudy.records import Floats
from simstudy.records.batch import Batch
from simstudy.records.measure import INTERVAL_LEVEL, Derived, Quantity, Sort
from simstudy.study.model import DataSection

ReadEstimates = Callable[[Batch, DataSection], dict[str, Estimates]]

_LEVEL = {"level": INTERVAL_LEVEL}
_ERROR = "the estimate less the true value"
_TRUTH_VARIES = (
    "The true value varies between replications, so the empirical SE and the measures that rest on it or "
    "on the mean estimate take each estimate less its true value."
)


def deviations(values: Floats, truth: Floats) -> Floats:
    """The values less the truth, so that a truth that varies adds nothing to their spread.

    Replications run along the last axis. If none of them has a true value, the values are left as they are.
    """
    has_no_truth = np.isnan(truth).all(axis=-1, keepdims=True)
    return np.where(has_no_truth, values, values - truth)


def covers_mean(estimate: Floats, lower: Floats, upper: Floats, truth: Floats) -> Floats:
    """Whether each interval holds the true value plus the bias. Replications run along the last axis."""
    error, lower, upper = (deviations(values, truth) for values in (estimate, lower, upper))
    count = np.count_nonzero(~np.isnan(error), axis=-1, keepdims=True)
    bias = np.nansum(error, axis=-1, keepdims=True) / count
    return holds(Interval(lower, upper), bias)


def _instead(per_fit: str, **more: str) -> dict[str, str]:
    """For each statistic, the measure that takes it of a quantity of single fits."""
    return {name: f"{per_fit}_{name}" for name in ("median", "mad", "sd", "max")} | more


# Below, each `compute` is a function of one estimand's `Estimates`. `estimand_quantities` adapts them.

_ESTIMATE = Quantity(
    sort=Sort.NUMBER, compute=lambda estimates: estimates.value, heading="Estimate", each="the estimate"
)
_TRUTH = Quantity(
    sort=Sort.NUMBER, compute=lambda estimates: estimates.truth, heading="Truth", each="the true value"
)
_LOWER = Quantity(
    sort=Sort.NUMBER,
    compute=lambda estimates, level: estimates.interval(level).lower,
    heading="Lower",
    each="the lower end of the {level} interval",
    parameters=_LEVEL,
)
_UPPER = Quantity(
    sort=Sort.NUMBER,
    compute=lambda estimates, level: estimates.interval(level).upper,
    heading="Upper",
    each="the upper end of the {level} interval",
    parameters=_LEVEL,
)
_EMP_SE = Quantity(
    sort=Sort.OVERALL,
    compute=Derived((_ESTIMATE, _TRUTH), deviations, _TRUTH_VARIES),
    heading="Empirical SE",
    each=_ERROR,
    meaning="standard deviation of the estimates",
    each_heading="Estimate less any true value",
    statistic="emp_se",
    better="low",
    instead={"median": "bias_median", "mean": "bias", "mad": "estimate_mad"},
)
_MODEL_SE = Quantity(
    sort=Sort.OVERALL,
    compute=lambda estimates: estimates.stderr,
    heading="Model SE",
    each="the reported standard error",
    meaning="root mean square of the reported standard errors",
    each_heading="SE",
    statistic="rms",
    instead=_instead("stderr", mean="stderr"),
)

_WITHOUT_TRUTH = {
    "emp_se": _EMP_SE,
    "model_se": _MODEL_SE,
    "relative_error_se": replace(
        _MODEL_SE,
        heading="Error in SE (%)",
        meaning="percentage by which the model SE exceeds the empirical SE",
        better=0.0,
        instead={},
        divisor=_EMP_SE,
        percent_change=True,
    ),
    "relative_precision": replace(
        _EMP_SE,
        heading="Gain in precision (%)",
        meaning="percentage by which the precision, or 1 over the variance of the estimates, exceeds that",
        statistic="variance",
        better="high",
        instead={},
        needs_reference=True,
        percent_change=True,
    ),
    "bias_eliminated_coverage": Quantity(
        sort=Sort.OUTCOME,
        compute=Derived((_ESTIMATE, _LOWER, _UPPER, _TRUTH), covers_mean, _TRUTH_VARIES),
        heading="Bias-eliminated coverage",
        each="whether the interval holds the mean estimate",
        meaning="share of the {level} intervals that hold the mean estimate",
        statistic="rate",
        ideal_parameter="level",
        parameters=_LEVEL,
    ),
    "ci_length": Quantity(
        sort=Sort.LOSS,
        compute=Estimates.length,
        heading="Length",
        each="the length of the {level} interval",
        better="low",
        parameters=_LEVEL,
    ),
    "reject": Quantity(
        sort=Sort.OUTCOME,
        compute=Estimates.rejects,
        heading="Rejection rate",
        each="whether {null} is rejected",
        meaning="share of fits that reject the value {null} at the {alpha} level",
        statistic="rate",
        parameters={"alpha": 0.05, "null": 0},
    ),
    "estimate": _ESTIMATE,
    "stderr": Quantity(
        sort=Sort.LOSS,
        compute=lambda estimates: estimates.stderr,
        heading="SE",
        each="the reported standard error",
    ),
    "lower": _LOWER,
    "upper": _UPPER,
    "p": Quantity(sort=Sort.NUMBER, compute=Estimates.p_value, heading="p", each="the p-value"),
    "df": Quantity(
        sort=Sort.NUMBER,
        compute=lambda estimates: estimates.df,
        heading="df",
        each="the reported degrees of freedom",
    ),
}

_WITH_TRUTH = {
    "bias": Quantity(
        sort=Sort.SIGNED_ERROR,
        compute=Estimates.error,
        heading="Bias",
        each=_ERROR,
        each_heading="Error",
        better=0.0,
    ),
    "relative_bias": Quantity(
        sort=Sort.SIGNED_ERROR,
        compute=Estimates.relative_error,
        heading="Relative bias",
        each="the estimate's error over the true value",
        each_heading="Relative error",
        better=0.0,
    ),
    "mse": Quantity(
        sort=Sort.OVERALL,
        compute=Estimates.squared_error,
        heading="MSE",
        each="the squared error",
        each_heading="Squared error",
        better="low",
        instead=_instead("squared_error"),
    ),
    "rmse": Quantity(
        sort=Sort.OVERALL,
        compute=Estimates.absolute_error,
        heading="RMSE",
        each="the absolute error",
        meaning="root mean square of the errors",
        each_heading="Absolute error",
        statistic="rms",
        better="low",
        instead=_instead("absolute_error", mean="mae"),
    ),
    "mae": Quantity(
        sort=Sort.OVERALL,
        compute=Estimates.absolute_error,
        heading="MAE",
        each="the absolute error",
        each_heading="Absolute error",
        better="low",
        instead=_instead("absolute_error"),
    ),
    "squared_error": Quantity(
        sort=Sort.LOSS,
        compute=Estimates.squared_error,
        heading="Squared error",
        each="the squared error",
        better="low",
    ),
    "absolute_error": Quantity(
        sort=Sort.LOSS,
        compute=Estimates.absolute_error,
        heading="Absolute error",
        each="the absolute error",
        better="low",
    ),
    "coverage": Quantity(
        sort=Sort.OUTCOME,
        compute=lambda estimates, level: holds(estimates.interval(level), estimates.truth),
        heading="Coverage",
        each="whether the interval holds the true value",
        meaning="share of the {level} intervals that hold the true value",
        statistic="rate",
        ideal_parameter="level",
        parameters=_LEVEL,
    ),
    "truth": _TRUTH,
}


def estimand_quantities(
    read: ReadEstimates, without_truth: Callable[[DataSection], str]
) -> dict[str, Quantity]:
    """The quantities, each with a component for every estimand.

    Args:
        read: Gives each estimand's estimates from a batch of stored fits.
        without_truth: Gives the reason why a data section has no true values, or nothing.
    """
    with_truth = {name: replace(quantity, refuses=without_truth) for name, quantity in _WITH_TRUTH.items()}
    return {name: _of_batches(quantity, read) for name, quantity in (with_truth | _WITHOUT_TRUTH).items()}


def _of_batches(quantity: Quantity, read: ReadEstimates) -> Quantity:
    """Turn a quantity of one estimand's estimates into one of stored fits."""
    of_estimates: Any = quantity.compute

    def of_batch(batch: Batch, data: DataSection, **parameters: Any) -> dict[str, Floats]:
        return {name: of_estimates(estimates, **parameters) for name, estimates in read(batch, data).items()}

    compute: Any = of_batch
    if isinstance(of_estimates, Derived):
        compute = of_estimates._replace(inputs=tuple(_of_batches(each, read) for each in of_estimates.inputs))
    divisor = quantity.divisor and _of_batches(quantity.divisor, read)
    return replace(quantity, compute=compute, divisor=divisor, components=lambda data: data.estimands)
