"""The numbers that one table shows, before they are rounded and arranged."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from simstudy.analysis.paired import COMPARISONS, best_methods, leaders, loss
from simstudy.analysis.reductions import Reduced, extreme_over, lie_on_both_sides, mean_over
from simstudy.analysis.scores import Scores, summarise
from simstudy.analysis.solve import Unsolved, solve
from simstudy.analysis.statistics import Measurement, measure_rows
from simstudy.analysis.summary import Summary
from simstudy.errors import InputError
from simstudy.records import Mask
from simstudy.records.batch import OK
from simstudy.records.measure import SPREADS, Measure, Sort
from simstudy.study.model import METHOD, Scenario
from simstudy.study.problems import Problem
from simstudy.study.schema import TableSpec
from simstudy.study.tables import Solve, lay_out_table, table_specs


class Group(NamedTuple):
    """The scenarios behind one number of a table. There are several only with `over` or `solve`."""

    levels: dict[str, str]
    scenarios: list[Scenario]


class Entry(NamedTuple):
    """One number of a table.

    Attributes:
        group: Its scenarios.
        method: Its method.
        found: The number, with its error.
        is_best: Whether it is marked as the best, or as level with the best.
        has_fewer: Whether it rests on fewer replications than were planned.
        sd: The standard deviation over the replications, if the table shows that.
        unsolved: With `solve`, why there is no number.
    """

    group: Group
    method: str
    found: Measurement
    is_best: bool = False
    has_fewer: bool = False
    sd: float = math.nan
    unsolved: Unsolved | None = None


class Selection:
    """The part of a summary that a table's keys ask for. Raises InputError if that is not there.

    Attributes:
        layout: What the table shows, and where.
        comparison: `difference` or `ratio`, if the table has a baseline.
        brackets: What stands after each number.
        groups: The scenarios behind each number.
        methods: The methods that are shown, in order.
    """

    def __init__(self, summary: Summary, spec: TableSpec) -> None:
        self.summary = summary
        self.spec = spec
        try:
            self.layout = lay_out_table(summary.study, spec, summary.expand)
        except Problem as problem:
            raise InputError(f"{problem.place[0]}: {problem.message}") from None
        self.scenarios = self.layout.scenarios
        self.measures = list(self.layout.measures.values())
        self.comparison = None if self.layout.baseline is None else spec.compare or "difference"
        self.brackets = spec.brackets or ("interval" if self.comparison or spec.solve else "none")
        self.groups = self._grouped(self.layout.reduced)
        self.methods = self._sorted(self.layout.levels[METHOD])

    @cached_property
    def involved(self) -> list[str]:
        """The methods shown, the baseline, and those that a measure is relative to."""
        others = [self.layout.baseline, *(measure.relative_to for measure in self.measures)]
        return list(dict.fromkeys([*self.layout.levels[METHOD], *filter(None, others)]))

    @property
    def is_plain(self) -> bool:
        """Whether its numbers are those of summary.csv, with nothing reduced, compared or left out."""
        return not (self.comparison or self.layout.reduced or self.spec.common)

    @cached_property
    def entries(self) -> dict[str, list[Entry]]:
        """By measure: for each group in turn, each method's."""
        entries: dict[str, list[Entry]] = {measure.name: [] for measure in self.measures}
        for measure in self.measures:
            for group in self.groups:
                entries[measure.name] += self._entries(group, measure)
        return entries

    def oracles(self, scenarios: Sequence[Scenario]) -> set[str]:
        """The methods involved that are told the truth, and so are no rivals for the best."""
        told = {method.label for scenario in scenarios for method in scenario.methods if method.knows_truth}
        return told & set(self.involved)

    def full_rate(self, measure: Measure) -> float | None:
        """What a rate of 100% is shown as. None unless the numbers are rates, or differences of such."""
        if measure.is_rate and self.comparison != "ratio" and not self.layout.solve:
            return measure.times
        return None

    def leaders(self, group: Group, measure: Measure) -> list[str]:
        """The methods with the very best value."""
        return leaders(self._rivals(group, measure, self.involved))

    def reduced(
        self, scenarios: Sequence[Scenario], method: str, measure: Measure, partner: str | None = None
    ) -> Reduced:
        """A method's measure in these scenarios, reduced as `over` says.

        The replications that a `partner` lacks are left out first, since they may decide which level is
        the extreme.
        """

        def of_scenario(scenario: Scenario) -> Reduced:
            own = self._of_scenario(scenario, method, measure)
            if partner is None:
                return own
            [scores] = own.cells
            [partners] = self._of_scenario(scenario, partner, measure).cells
            return Reduced.of(scores.only(partners.is_given))

        return self._reduce(scenarios, list(self.layout.over), of_scenario)

    def reduced_levels(self, factor: str) -> set[frozenset[str]]:
        """The sets of levels that the reductions over this factor take in. Gaps in the grid make several."""
        return {frozenset(_by_level(group.scenarios, factor)) for group in self._reductions(factor)}

    def shows_ratios(self, measure: Measure) -> bool:
        """Whether the table's numbers for this measure are ratios, to a baseline or by its definition."""
        return self.comparison == "ratio" or measure.is_ratio

    def cancels(self, method: str, measure: Measure) -> bool:
        """Whether some mean takes in levels that lie clearly on both sides of the measure's ideal value."""
        if not isinstance(measure.better, float):
            return False
        of_scenario = partial(self._of_scenario, method=method, measure=measure)
        factors = list(self.layout.over)
        for place, factor in enumerate(factors):
            if self.layout.over[factor] != "mean":
                continue
            for group in self._reductions(factor):
                by_level = _by_level(group.scenarios, factor).values()
                if lie_on_both_sides([self._reduce(own, factors[:place], of_scenario) for own in by_level]):
                    return True
        return False

    def measurement(self, scenario: Scenario, method: str, measure: Measure) -> Measurement:
        """The measure in one scenario, of the replications that the table uses."""
        if self.spec.common:
            return summarise(self.scores(scenario, method, measure))
        return self.summary.measurement(scenario, method, measure)

    def scores(self, scenario: Scenario, method: str, measure: Measure) -> Scores:
        """The values behind that measurement."""
        kept = None
        if self.spec.common:
            kept = self.summary.finished_by_all(
                scenario, self.involved, or_discarded=measure.counts_discarded
            )
        return self.summary.scores(scenario, method, measure, kept)

    def count_used(self, method: str, flag: Measure | None = None) -> dict[Scenario, int]:
        """By scenario, how many of the method's fits the table uses, or how many of those have the flag."""
        summary = self.summary
        flags = self._used & summary.quantities.flags(flag) if flag else self._used
        counts = summary.count(flags)[:, summary.study.method_labels.index(method)]
        return {scenario: int(counts[scenario.number]) for scenario in self.scenarios}

    @cached_property
    def _used(self) -> Mask:
        """Which lines of the table of fits count."""
        summary = self.summary
        used = (summary.fits.status == OK) & ~summary.quantities.discarded
        if self.spec.common:
            methods = np.arange(len(summary.study.method_labels))
            for scenario in self.scenarios:
                kept = summary.finished_by_all(scenario, self.involved)
                used[summary.fits.lines(scenario.number, methods, len(kept))[:, ~kept]] = False
        return used

    def _reductions(self, factor: str) -> list[Group]:
        """The scenarios behind each reduction over this factor."""
        factors = list(self.layout.over)
        return self._grouped(factors[: factors.index(factor) + 1])

    def _grouped(self, reduced: Sequence[str]) -> list[Group]:
        """The scenarios, in groups that differ only in the `reduced` factors."""
        groups: dict[tuple[str, ...], Group] = {}
        for scenario in self.scenarios:
            levels = {factor: label for factor, label in scenario.levels.items() if factor not in reduced}
            groups.setdefault(tuple(levels.values()), Group(levels, [])).scenarios.append(scenario)
        return list(groups.values())

    def _entries(self, group: Group, measure: Measure) -> list[Entry]:
        best: set[str] = set()
        if measure.name in self.layout.bold:
            best = best_methods(self._rivals(group, measure, self.methods))
        entries = []
        for method in self.methods:
            found = self._number(group, method, measure)
            if isinstance(found, Unsolved):
                entries.append(Entry(group, method, Measurement(), unsolved=found))
            else:
                sd = self._sd(group, method, measure) if self.brackets == "sd" else math.nan
                has_fewer = found.used > 0 and self._has_fewer(group, method, measure)
                entries.append(Entry(group, method, found, method in best, has_fewer, sd))
        return entries

    def _has_fewer(self, group: Group, method: str, measure: Measure) -> bool:
        """Whether the method or its baseline lacks replications in any scenario. Each has its own plan."""
        for scenario, each in product(group.scenarios, {method, self.layout.baseline or method}):
            if self.measurement(scenario, each, measure).used < self.summary.planned[scenario.number]:
                return True
        return False

    def _number(self, group: Group, method: str, measure: Measure) -> Measurement | Unsolved:
        if self.is_plain:
            return self.summary.measurement(group.scenarios[0], method, measure)
        if self.layout.solve:
            return self._solution(self.layout.solve, group, method, measure)
        baseline = self.layout.baseline
        if self.comparison and baseline:
            of_method = self.reduced(group.scenarios, method, measure, partner=baseline)
            of_baseline = self.reduced(group.scenarios, baseline, measure, partner=method)
            return COMPARISONS[self.comparison](of_method, of_baseline)
        return self.reduced(group.scenarios, method, measure).found

    def _solution(self, wanted: Solve, group: Group, method: str, measure: Measure) -> Measurement | Unsolved:
        by_level = _by_level(group.scenarios, wanted.factor)
        if len(by_level) < 2:
            return Unsolved.ONE_LEVEL
        labels = sorted(by_level, key=wanted.positions.__getitem__)
        levels = [self.reduced(by_level[label], method, measure) for label in labels]
        positions = [wanted.positions[label] for label in labels]
        return solve(positions, levels, wanted.target, are_worst_cases="worst" in self.layout.over.values())

    def _reduce(
        self, scenarios: Sequence[Scenario], factors: list[str], of_scenario: Callable[[Scenario], Reduced]
    ) -> Reduced:
        """The first factor is reduced first, and so innermost."""
        if not factors:
            return of_scenario(scenarios[0])
        *inner, outer = factors
        levels = [self._reduce(own, inner, of_scenario) for own in _by_level(scenarios, outer).values()]
        how = self.layout.over[outer]
        return mean_over(levels) if how == "mean" else extreme_over(levels, how)

    def _of_scenario(self, scenario: Scenario, method: str, measure: Measure) -> Reduced:
        return Reduced(self.measurement(scenario, method, measure), [self.scores(scenario, method, measure)])

    def _rivals(self, group: Group, measure: Measure, methods: Sequence[str]) -> dict[str, Reduced]:
        oracles = self.oracles(group.scenarios)
        return {each: self.reduced(group.scenarios, each, measure) for each in methods if each not in oracles}

    def _sd(self, group: Group, method: str, measure: Measure) -> float:
        """The SD of the fits' values. A ratio, a spread or a root mean square is shown with none."""
        is_of_other_values = measure.quantity.sort is Sort.OVERALL and measure.statistic != "mean"
        if measure.is_ratio or measure.statistic in SPREADS or is_of_other_values:
            return math.nan
        cells = self.reduced(group.scenarios, method, measure).cells
        values = np.concatenate([cell.values * cell.times for cell in cells])
        [sd] = measure_rows("sd", values[None])
        return sd.value

    def _sorted(self, methods: Sequence[str]) -> list[str]:
        """By the sum of ranks over the scenarios shown, so that no one scenario decides by its scale."""
        ranks = np.zeros(len(methods))
        for sorting in self.layout.sort:
            for group in self.groups:
                reduced = [self.reduced(group.scenarios, method, sorting) for method in methods]
                # Rounded, so that methods which differ only in the last bits keep the file's order.
                losses = np.array([float(f"{loss(own.better, own.found.value):.9g}") for own in reduced])
                losses[np.isnan(losses)] = np.inf
                ranks += np.searchsorted(np.sort(losses), losses)
        return [methods[place] for place in np.argsort(ranks, kind="stable")]


def study_selections(summary: Summary) -> dict[str, Selection]:
    """The numbers of each of the study's tables, by name."""
    return {name: Selection(summary, spec) for name, spec in table_specs(summary.study).items()}


def _by_level(scenarios: Sequence[Scenario], factor: str) -> dict[str, list[Scenario]]:
    by_level = defaultdict(list)
    for scenario in scenarios:
        by_level[scenario.levels[factor]].append(scenario)
    return by_level
