"""The measures of Morris, White and Crowther (2019), with one value for each estimand."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from simstudy.records import Floats
from simstudy.records.batch import Batch
from simstudy.records.measure import INTERVAL_LEVEL, Better, Quantity, Statistic
from simstudy.study.model import DataSection

PER_FIT = ("estimate", "stderr", "lower", "upper", "p", "truth")


def normal_quantile(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


class Estimates(NamedTuple):
    """Many fits' results for one estimand, with NaN for what is not given. `level` is the interval's."""

    value: Floats
    stderr: Floats
    lower: Floats
    upper: Floats
    p: Floats
    level: Floats
    truth: Floats

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The method's own where it has this level, and else from the normal law."""
        reach, is_own = normal_quantile(level) * self.stderr, np.isclose(self.level, level)
        return np.where(is_own, self.lower, self.value - reach), np.where(
            is_own, self.upper, self.value + reach
        )

    def covers(self, value: Any, level: float) -> Floats:
        lower, upper = self.interval(level)
        return np.where(np.isnan(lower) | np.isnan(value), np.nan, (lower <= value) & (value <= upper))

    def rejects(self, alpha: float) -> Floats:
        return np.where(np.isnan(self.p), 1 - self.covers(0.0, 1 - alpha), self.p <= alpha)

    def p_value(self) -> Floats:
        z = np.where(self.value == 0, 0 * self.stderr, np.abs(self.value) / self.stderr)
        return np.where(np.isnan(self.p), list(map(math.erfc, (z / math.sqrt(2)).tolist())), self.p)


def estimand_quantities(
    read: Callable[[Batch, DataSection], dict[str, Estimates]], without_truth: Callable[[DataSection], str]
) -> dict[str, Quantity]:
    def each(
        function: Callable[..., Any],
        heading: str,
        what: str,
        statistic: Statistic = "mean",
        better: Better = None,
        definition: str = "",
        needs_truth: bool = False,
        **parameters: float,
    ) -> Quantity:
        def compute(batch: Batch, data: DataSection, **given: float) -> dict[str, Any]:
            return {name: function(estimates, **given) for name, estimates in read(batch, data).items()}

        refuses = without_truth if needs_truth else lambda _: ""
        return Quantity(
            compute,
            heading,
            what,
            statistic,
            better,
            definition,
            refuses,
            lambda data: data.estimands,
            parameters=parameters,
        )

    error, level = "the estimate less the true value", INTERVAL_LEVEL
    return {
        "bias": each(lambda e: e.value - e.truth, "Bias", error, better=0.0, needs_truth=True),
        "relative_bias": each(
            lambda e: np.where(e.truth != 0, e.value / e.truth - 1, np.nan),
            "Relative bias",
            "the estimate's error over the true value",
            better=0.0,
            needs_truth=True,
        ),
        "emp_se": each(
            lambda e: e.value - np.nan_to_num(e.truth),
            "Empirical SE",
            error,
            "emp_se",
            "low",
            "standard deviation of the estimates",
        ),
        "model_se": each(lambda e: e.stderr, "Model SE", "the reported standard errors", "rms"),
        "mse": each(
            lambda e: np.square(e.value - e.truth), "MSE", "the squared error", better="low", needs_truth=True
        ),
        "rmse": each(
            lambda e: np.abs(e.value - e.truth), "RMSE", "the errors", "rms", "low", needs_truth=True
        ),
        "coverage": each(
            lambda e, level: e.covers(e.truth, level),
            "Coverage",
            "whether the interval holds the true value",
            "rate",
            level,
            "share of the 95% intervals that hold the true value",
            True,
            level=level,
        ),
        "ci_length": each(
            lambda e, level: -np.subtract(*e.interval(level)),
            "Length",
            "the length of the 95% interval",
            better="low",
            level=level,
        ),
        "reject": each(
            lambda e, alpha: e.rejects(alpha),
            "Rejection rate",
            "whether 0 is rejected",
            "rate",
            None,
            "share of fits that reject the value 0 at the 5% level",
            alpha=0.05,
        ),
        "estimate": each(lambda e: e.value, "Estimate", "the estimates"),
        "stderr": each(lambda e: e.stderr, "SE", "the reported standard errors"),
        "lower": each(
            lambda e, level: e.interval(level)[0], "Lower", "the lower end of the 95% interval", level=level
        ),
        "upper": each(
            lambda e, level: e.interval(level)[1], "Upper", "the upper end of the 95% interval", level=level
        ),
        "p": each(Estimates.p_value, "p", "the p-value for the value 0"),
        "truth": each(lambda e: e.truth, "Truth", "the true value", needs_truth=True),
    }
