"""Compares a study's figures with published ones, allowing for rounding and both Monte Carlo errors."""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.analysis.statistics import Measurement
from simstudy.analysis.summary import Summary
from simstudy.records.measure import Measure
from simstudy.study.model import Scenario

BORDERLINE, DIFFERS = 2, 3


@dataclass(frozen=True)
class Comparison:
    """`text` is the published figure as it was printed, and `error` the standard error of the gap."""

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
        gap = self.computed.value - self.published
        if abs(gap) <= self.rounding * (1 + 1e-9):
            return 0.0
        return math.copysign((abs(gap) - self.rounding) / self.error if self.error else math.inf, gap)

    @property
    def verdict(self) -> str:
        if math.isnan(size := abs(self.z)):
            return "unknown"
        if size > BORDERLINE:
            return "differs" if size > DIFFERS else "borderline"
        return "agrees"


def compare_published(summary: Summary) -> list[Comparison]:
    published, found = summary.study.published, []
    for cell in published["cells"]:
        scenario, method = summary.study.scenarios[cell["scenario"]], cell["method"]
        named = summary.measure(cell["measure"])
        measure, *others = summary.expand([named])
        measure = named if others else measure
        ours = summary.measurement(scenario, method, measure)
        if cell["mcse"] is not None:
            error = math.hypot(ours.mcse, cell["mcse"])
        else:
            is_binary = (
                measure.statistic == "rate"
                and np.isin(np.nan_to_num(summary.values(scenario, method, measure)), (0, 1)).all()
            )
            is_binary = is_binary and not measure.quantity.trials and 0 <= cell["value"] <= 1
            error = (_pooled_error if is_binary else _scaled_error)(
                measure, ours, cell["value"], published["replications"]
            )
        found.append(
            Comparison(scenario, method, measure, ours, cell["text"], cell["value"], cell["rounding"], error)
        )
    return found


def _pooled_error(_: Measure, ours: Measurement, theirs: float, replications: int) -> float:
    pooled = (ours.value * ours.used + theirs * replications) / (ours.used + replications)
    return math.sqrt(pooled * (1 - pooled) * (1 / ours.used + 1 / replications)) if ours.used else math.nan


def _scaled_error(measure: Measure, ours: Measurement, theirs: float, replications: int) -> float:
    """Takes their replications to be as noisy as ours. The noise of an error grows with its size."""
    is_size = measure.better == "low" and measure.statistic != "rate" and min(ours.value, theirs) > 0
    noise = ours.mcse * (theirs / ours.value if is_size else 1) * math.sqrt(ours.used / replications)
    return math.hypot(ours.mcse, noise)
