"""The measurements that one table shows, rounded but not yet arranged."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simstudy.analysis.paired import COMPARISONS, Scores, average, best_methods, extreme, loss
from simstudy.analysis.statistics import Measurement, measure_rows
from simstudy.analysis.summary import Summary
from simstudy.records.measure import OF_SPREAD, Measure
from simstudy.reporting.digits import decimals_for
from simstudy.study.model import METHOD, Scenario
from simstudy.study.schema import TableSpec
from simstudy.study.tables import lay_out_table


class Group(NamedTuple):
    """The scenarios behind one number of a table. There are several only where it uses `over`."""

    levels: dict[str, str]
    scenarios: list[Scenario]


class Entry(NamedTuple):
    """`fewer` says that not every planned replication was used. `sd` is NaN unless the table shows it."""

    group: Group
    method: str
    found: Measurement
    decimals: int
    best: bool
    fewer: bool
    sd: float


class Selection:
    """The part of a summary that `spec` asks for. Raises a Problem if it asks for what is not there."""

    def __init__(self, summary: Summary, spec: TableSpec) -> None:
        self.summary, self.spec = summary, spec
        self.layout = lay_out_table(summary.study, spec, summary.expand)
        self.scenarios = self.layout.scenarios
        self.measures = list(self.layout.measures.values())
        self.comparison = None if self.layout.baseline is None else spec.compare or "difference"
        self.brackets = spec.brackets or ("interval" if self.comparison else "none")
        self.groups = self._grouped()
        self.methods = self._sorted(self.layout.levels[METHOD])

    @property
    def involved(self) -> list[str]:
        """The methods shown, the baseline, and those that a measure is relative to."""
        others = [self.layout.baseline, *(measure.relative_to for measure in self.measures)]
        return list(dict.fromkeys([*self.layout.levels[METHOD], *filter(None, others)]))

    def oracles(self, scenarios: Sequence[Scenario]) -> set[str]:
        """The methods shown that are told the truth, and so are no rivals for the best."""
        return {method.label for each in scenarios for method in each.methods if method.knows_truth} & set(
            self.methods
        )

    def shows_rates(self, measure: Measure) -> bool:
        return measure.statistic == "rate" and self.comparison != "ratio"

    @cached_property
    def entries(self) -> list[tuple[Measure, list[Entry]]]:
        return [(measure, self._entries(measure)) for measure in self.measures]

    def leaders(self, group: Group, measure: Measure) -> list[str]:
        """The methods with the very best value."""
        rivals = [method for method in self.involved if method not in self.oracles(group.scenarios)]
        losses = {method: loss(measure, self._reduced(group, method, measure)[1].value) for method in rivals}
        least = min((own for own in losses.values() if not math.isnan(own)), default=None)
        return [method for method, own in losses.items() if own == least]

    def _grouped(self) -> list[Group]:
        if not self.layout.over:
            return [Group(scenario.levels, [scenario]) for scenario in self.scenarios]
        groups: dict[tuple[str, ...], Group] = {}
        for scenario in self.scenarios:
            levels = {
                factor: label for factor, label in scenario.levels.items() if factor not in self.layout.over
            }
            groups.setdefault(tuple(levels.values()), Group(levels, [])).scenarios.append(scenario)
        return list(groups.values())

    def _entries(self, measure: Measure) -> list[Entry]:
        summary, labels = self.summary, self.summary.study.method_labels
        places = [(group, method) for group in self.groups for method in self.methods]
        if self.comparison or self.layout.over or self.spec.common:
            found = [self._measurement(group, method, measure) for group, method in places]
        else:
            every, offsets = summary.measurements(measure), [labels.index(method) for method in self.methods]
            found = [
                every[scenario.number * len(labels) + offset]
                for scenario in self.scenarios
                for offset in offsets
            ]
        decimals = decimals_for(found, self.layout.digits.get(measure.name), rates=self.shows_rates(measure))
        best = self._best(measure) if measure.name in self.layout.bold else [False] * len(places)
        sds = (
            [self._sd(*place, measure) for place in places]
            if self.brackets == "sd" and measure.statistic not in OF_SPREAD
            else [math.nan] * len(places)
        )
        return [
            Entry(group, method, own, digits, is_best, 0 < own.used < planned, sd)
            for (group, method), own, digits, is_best, planned, sd in zip(
                places, found, decimals, best, self._planned, sds, strict=True
            )
        ]

    @cached_property
    def _planned(self) -> list[int]:
        planned = self.summary.planned
        return [
            min([planned[each.number] for each in group.scenarios])
            for group in self.groups
            for _ in self.methods
        ]

    def _measurement(self, group: Group, method: str, measure: Measure) -> Measurement:
        scores, found = self._reduced(group, method, measure)
        if self.comparison and self.layout.baseline:
            return COMPARISONS[self.comparison](
                measure.statistic, scores, self._reduced(group, self.layout.baseline, measure)[0]
            )
        return found

    def _reduced(self, group: Group, method: str, measure: Measure) -> tuple[Scores, Measurement]:
        return self._reduce(group.scenarios, list(self.layout.over), method, measure)

    def _reduce(
        self, scenarios: list[Scenario], factors: list[str], method: str, measure: Measure
    ) -> tuple[Scores, Measurement]:
        """The first factor is reduced first, and so innermost."""
        if not factors:
            scores = self.summary.scores(scenarios[0], method, measure)
            if not self.spec.common:
                return scores, self.summary.measurement(scenarios[0], method, measure)
            scores = scores._replace(
                values=np.where(
                    self.summary.finished_by_all(scenarios[0], self.involved), scores.values, np.nan
                )
            )
            return scores, average(measure.statistic, scores)
        *inner, outer = factors
        levels = dict.fromkeys(scenario.levels[outer] for scenario in scenarios)
        parts = [
            self._reduce([each for each in scenarios if each.levels[outer] == level], inner, method, measure)
            for level in levels
        ]
        if self.layout.over[outer] != "mean":
            place, found = extreme([found for _, found in parts], self.layout.over[outer] == "max")
            return parts[place][0], found
        width = max(scores.values.shape[1] for scores, _ in parts)
        rows = [
            np.pad(scores.values, ((0, 0), (0, width - scores.values.shape[1])), constant_values=np.nan)
            for scores, _ in parts
        ]
        scores = Scores(np.vstack(rows), parts[0][0].trials)
        return scores, average(measure.statistic, scores)

    def _sd(self, group: Group, method: str, measure: Measure) -> float:
        return measure_rows("sd", self._reduced(group, method, measure)[0].values.reshape(1, -1))[0].value

    def _best(self, measure: Measure) -> list[bool]:
        flags = []
        for group in self.groups:
            oracles = self.oracles(group.scenarios)
            best = best_methods(
                measure,
                {
                    each: self._reduced(group, each, measure)[0]
                    for each in self.methods
                    if each not in oracles
                },
            )
            flags += [method in best for method in self.methods]
        return flags

    def _sorted(self, methods: Sequence[str]) -> list[str]:
        """By the sum of ranks over the scenarios shown, so that no one scenario decides by its scale."""
        ranks = np.zeros(len(methods))
        for measure in self.layout.sort:
            for group in self.groups:
                losses = np.array(
                    [loss(measure, self._reduced(group, method, measure)[1].value) for method in methods]
                )
                losses[np.isnan(losses)] = np.inf
                ranks += np.searchsorted(np.sort(losses), losses)
        return [methods[index] for index in np.argsort(ranks, kind="stable")]
