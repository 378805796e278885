"""Every measure of every method in every scenario, computed from the store as it is asked for."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from simstudy.analysis.monte_carlo import Estimate, estimate
from simstudy.analysis.outcomes import Outcomes, Tally
from simstudy.analysis.paired import COMPARISONS
from simstudy.analysis.precision import cautious_error, planned_replications
from simstudy.measure_names import Measure, builtin_measure
from simstudy.records import Floats, Mask
from simstudy.store.reading import Store
from simstudy.study.model import Scenario

SUMMARY_COLUMNS = ("method", "measure", "value", "mcse", "used", "failed")

Levels = tuple[str, ...]


class Summary:
    """Methods go by their labels, and a measure may go by its name.

    What is read is remembered, at eight bytes for each fit and quantity, so a store that has grown since
    needs a new summary. Replications stored beyond those `planned` are left out.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.study = store.study
        self.measures = store.study.measures
        self._quantities = {measure.quantity for measure in self.measures}
        self._outcomes: dict[tuple[Levels, str], Outcomes] = {}
        self._planned: dict[Levels, int] = {}
        self._tallies: dict[tuple[Levels, str], Tally] = {}
        self._estimates: dict[tuple[Levels, str, str], Estimate] = {}

    def measure(self, measure: Measure | str) -> Measure:
        """One of the study's measures, or any built-in one."""
        if isinstance(measure, Measure):
            return measure
        return next((own for own in self.measures if own.name == measure), None) or builtin_measure(measure)

    def expect(self, measures: Iterable[Measure]) -> None:
        """Say which further measures will be asked for, so that one pass over the store serves them all."""
        self._quantities.update(measure.quantity for measure in measures)

    def planned(self, scenario: Scenario) -> int:
        """The replications that the scenario needs, as far as the stored fits can tell."""
        replications, key = self.study.replications, _levels(scenario)
        if not replications.mcse:
            return replications.max
        if key not in self._planned:
            outcomes = (self._read(scenario, method) for method in self.study.method_labels)
            complete = min(own.complete(replications.max) for own in outcomes)
            self._planned[key] = planned_replications(
                replications, complete, lambda count: self._error_over_target(scenario, count)
            )
        return self._planned[key]

    def missed_target(self, scenario: Scenario) -> bool:
        """Whether the scenario ran to its maximum and is still less precise than was asked."""
        most = self.study.replications.max
        finished = all(self.tally(scenario, method).stored == most for method in self.study.method_labels)
        return finished and self._error_over_target(scenario, most) > 1

    def values(self, scenario: Scenario, method: str, measure: Measure | str) -> Floats:
        """One number for each planned replication: NaN where the fit failed, is missing or has none."""
        quantity = self.measure(measure).quantity
        return self._read(scenario, method, quantity).values(quantity, self.planned(scenario))

    def estimate(self, scenario: Scenario, method: str, measure: Measure | str) -> Estimate:
        measure = self.measure(measure)
        key = (_levels(scenario), method, measure.name)
        if key not in self._estimates:
            self._estimates[key] = estimate(measure.statistic, self.values(scenario, method, measure))
        return self._estimates[key]

    def comparison(
        self, scenario: Scenario, method: str, baseline: str, measure: Measure | str, kind: str = "difference"
    ) -> Estimate:
        """The paired `difference` or `ratio` of a method's measure and the baseline's."""
        pair = (self.values(scenario, label, measure) for label in (method, baseline))
        return COMPARISONS[kind](self.measure(measure).statistic, *pair)

    def tally(self, scenario: Scenario, method: str) -> Tally:
        key = (_levels(scenario), method)
        if key not in self._tallies:
            self._tallies[key] = self._read(scenario, method).tally(self.planned(scenario))
        return self._tallies[key]

    def finished_by_all(self, scenario: Scenario, methods: Sequence[str]) -> Mask:
        count = self.planned(scenario)
        return np.logical_and.reduce([self._read(scenario, method).succeeded(count) for method in methods])

    def rows(self) -> Iterator[tuple[str | float, ...]]:
        """The lines of summary.csv: a label for each factor, then `SUMMARY_COLUMNS`."""
        for scenario in self.study.scenarios:
            for method in self.study.method_labels:
                failed = self.tally(scenario, method).failed
                for measure in self.measures:
                    found = self.estimate(scenario, method, measure)
                    yield (
                        *_levels(scenario),
                        method,
                        measure.name,
                        found.value,
                        found.mcse,
                        found.used,
                        failed,
                    )

    def _read(self, scenario: Scenario, method: str, *quantities: str) -> Outcomes:
        self._quantities.update(quantities)
        key = (_levels(scenario), method)
        if key not in self._outcomes or not self._outcomes[key].quantities.issuperset(quantities):
            self._outcomes[key] = Outcomes(self.store.batches(scenario, method), self._quantities)
        return self._outcomes[key]

    def _error_over_target(self, scenario: Scenario, count: int) -> float:
        """The worst ratio of a standard error to its target, over the first `count` replications."""
        ratios = [0.0]
        for name, target in self.study.replications.mcse.items():
            measure = self.measure(name)
            for method in self.study.method_labels:
                values = self._read(scenario, method).values(measure.quantity, count)
                ratios.append(cautious_error(measure, values) / target)
        return max(ratios)


def _levels(scenario: Scenario) -> Levels:
    return tuple(scenario.levels.values())
