"""The estimates that one table shows, rounded but not yet arranged."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.analysis.monte_carlo import Estimate, estimate
from simstudy.analysis.paired import COMPARISONS, best_methods, loss
from simstudy.analysis.summary import Summary
from simstudy.measure_names import Measure
from simstudy.records import Floats
from simstudy.reporting.digits import Rounded, round_estimates
from simstudy.study.model import Scenario
from simstudy.study.outputs import TableSpec
from simstudy.study.table_layout import MEASURE, METHOD, lay_out

ORACLE = "oracle"


@dataclass(frozen=True)
class Entry:
    """`place` maps every axis to a label. `fewer` says that not every planned replication was used."""

    place: dict[str, str]
    estimate: Estimate
    rounded: Rounded
    best: bool
    fewer: bool


class Selection:
    """The part of a summary that `spec` asks for."""

    def __init__(self, summary: Summary, spec: TableSpec) -> None:
        self.summary, self.spec = summary, spec
        self.layout = lay_out(spec, summary.study)
        self.scenarios = self.layout.scenarios
        self.measures = list(self.layout.measures.values())
        self.comparison = None if self.layout.baseline is None else spec.compare or "difference"
        self.brackets = spec.brackets or ("interval" if self.comparison else "none")
        summary.expect([*self.measures, *filter(None, [self.layout.sort])])
        self.methods = self._sorted(self.layout.levels[METHOD])

    @property
    def involved(self) -> list[str]:
        """The methods shown, and the baseline."""
        return [*self.layout.levels[METHOD], *filter(None, [self.layout.baseline])]

    def oracles(self, scenario: Scenario) -> set[str]:
        """The methods shown that are told the truth, and so are no rivals for the best."""
        return {method.label for method in scenario.methods if method.use == ORACLE} & set(self.methods)

    def entries(self) -> list[Entry]:
        return [entry for measure in self.measures for entry in self._entries(measure)]

    def _entries(self, measure: Measure) -> Iterator[Entry]:
        found = []
        for scenario in self.scenarios:
            values = self._values(scenario, measure)
            best = self._best(scenario, measure, values)
            found += [
                (scenario, m, self._estimate(scenario, m, measure, values), m in best) for m in self.methods
            ]
        rates = measure.statistic == "rate" and self.comparison != "ratio"
        roundings = round_estimates(
            [own[2] for own in found], self.layout.digits.get(measure.name), rates=rates
        )
        for (scenario, method, own, is_best), rounded in zip(found, roundings, strict=True):
            place = scenario.levels | {METHOD: method, MEASURE: measure.name}
            yield Entry(place, own, rounded, is_best, 0 < own.used < self.summary.planned(scenario))

    def _values(self, scenario: Scenario, measure: Measure) -> dict[str, Floats]:
        values = {method: self.summary.values(scenario, method, measure) for method in self.involved}
        if not self.spec.common:
            return values
        finished = self.summary.finished_by_all(scenario, self.involved)
        return {method: own[finished] for method, own in values.items()}

    def _estimate(
        self, scenario: Scenario, method: str, measure: Measure, values: dict[str, Floats]
    ) -> Estimate:
        if self.comparison and self.layout.baseline:
            return COMPARISONS[self.comparison](
                measure.statistic, values[method], values[self.layout.baseline]
            )
        if self.spec.common:
            return estimate(measure.statistic, values[method])
        return self.summary.estimate(scenario, method, measure)

    def _best(self, scenario: Scenario, measure: Measure, values: dict[str, Floats]) -> set[str]:
        if measure.name not in self.layout.bold:
            return set()
        oracles = self.oracles(scenario)
        return best_methods(measure, {method: own for method, own in values.items() if method not in oracles})

    def _sorted(self, methods: Sequence[str]) -> list[str]:
        """By the sum of ranks over the scenarios shown, so that no one scenario decides by its scale."""
        measure = self.layout.sort
        if measure is None:
            return list(methods)
        ranks = np.zeros(len(methods))
        for scenario in self.scenarios:
            values = self._values(scenario, measure)
            losses = [loss(measure, values[method]) for method in methods]
            losses = [math.inf if math.isnan(own) else own for own in losses]
            ranks += np.searchsorted(np.sort(losses), losses)
        return [methods[index] for index in np.argsort(ranks, kind="stable")]
