"""Compares a study's figures with published ones, allowing for rounding and both Monte Carlo errors."""

import math
from dataclasses import dataclass
from typing import Any

from simstudy.analysis.statistics import Measurement
from simstudy.analysis.summary import Summary
from simstudy.records.measure import Measure, Sort
from simstudy.study.model import Scenario

BORDERLINE = 2
DIFFERS = 3


@dataclass(frozen=True)
class Comparison:
    """One published figure beside ours.

    Attributes:
        scenario: The scenario.
        method: The method's label.
        measure: The measure.
        computed: Our figure.
        text: The published one, as it was printed.
        published: The same as a number.
        rounding: Half a unit of its last digit.
        error: The standard error of the gap between the two.
    """

    scenario: Scenario
    method: str
    measure: Measure
    computed: Measurement
    text: str
    published: float
    rounding: float
    error: float

    @property
    def z(self) -> float:
        """The part of the gap that rounding cannot explain, in standard errors."""
        gap = self.computed.value - self.published
        if abs(gap) <= self.rounding * (1 + 1e-9):
            return 0.0
        if not self.error:
            return gap * math.inf
        return math.copysign((abs(gap) - self.rounding) / self.error, gap)

    @property
    def verdict(self) -> str:
        size = abs(self.z)
        if math.isnan(size):
            return "unknown"
        if size > DIFFERS:
            return "differs"
        return "borderline" if size > BORDERLINE else "agrees"


def compare_published(summary: Summary) -> list[Comparison]:
    """Each figure under the study's `published`, beside ours."""
    return [_compare(summary, cell) for cell in summary.study.published["cells"]]


def _compare(summary: Summary, cell: dict[str, Any]) -> Comparison:
    scenario = summary.study.scenarios[cell["scenario"]]
    measure = summary.measure(cell["measure"])
    components = summary.expand([measure])
    if len(components) == 1:  # a lone estimand need not be named
        measure = components[0]
    ours = summary.measurement(scenario, cell["method"], measure)
    replications = summary.study.published["replications"]
    if cell["mcse"] is not None:
        error = math.hypot(ours.mcse, cell["mcse"])
    elif measure.is_rate and measure.quantity.sort is Sort.OUTCOME and scenario.data.pass_length == 1:
        error = _error_of_two_rates(ours, cell["value"], replications, measure.at(scenario.number).times)
    else:  # if the two studies agree, their replications are as noisy as ours
        error = ours.mcse * math.sqrt(1 + ours.used / replications)
    return Comparison(
        scenario, cell["method"], measure, ours, cell["text"], cell["value"], cell["rounding"], error
    )


def _error_of_two_rates(ours: Measurement, theirs: float, replications: int, times: float) -> float:
    """From the pooled rate, as in the test of two proportions."""
    if not ours.used:
        return math.nan
    pooled = (ours.value * ours.used + theirs * replications) / (ours.used + replications)
    return math.sqrt(max(pooled * (times - pooled), 0) * (1 / ours.used + 1 / replications))
