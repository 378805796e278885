"""Every measure of every method in every scenario, computed from the store as it is asked for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.fits import MISSING, FitTable
from simstudy.analysis.own_statistics import OwnStatistics
from simstudy.analysis.precision import cautious_error, planned_replications
from simstudy.analysis.quantities import Quantities
from simstudy.analysis.scores import Scores, summarise
from simstudy.analysis.scoring import Scoring
from simstudy.analysis.statistics import Measurement
from simstudy.analysis.tallies import Tally, tally_fits
from simstudy.records import Floats, Integers, Mask
from simstudy.records.batch import OK
from simstudy.records.measure import Measure
from simstudy.store.store import Store
from simstudy.study.measures import find_measure
from simstudy.study.model import Scenario


class _Shown(NamedTuple):
    """A measure or one of its components, and the scenarios in which it has a line in summary.csv."""

    measure: Measure
    in_scenario: Mask


class Summary:
    """The measures of a store as it was when this was made.

    Methods go by their labels, and a measure may go by its name. Replications that are stored beyond those
    `planned` are left out.

    Args:
        store: The stored fits.
        outdated: What has changed since they were computed.
        own_statistics: The values of users' own statistics. By default, those that the last run kept.
    """

    def __init__(
        self, store: Store, outdated: Sequence[str] = (), own_statistics: OwnStatistics | None = None
    ) -> None:
        self.store = store
        self.study = store.study
        self.outdated = outdated
        self.own_statistics = own_statistics or OwnStatistics(store.folder)
        self._places = {label: place for place, label in enumerate(self.study.method_labels)}
        self._measurements: dict[tuple[str, str], list[list[Measurement]]] = {}
        self._with_values: dict[tuple[str, str], dict[str | None, Mask]] = {}

    @cached_property
    def fits(self) -> FitTable:
        return FitTable(self.store)

    @cached_property
    def quantities(self) -> Quantities:
        quantities = Quantities(self.study, self.fits)
        quantities.read(self.study.measures)
        return quantities

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring(self.study, self.fits, self.quantities, self.own_statistics)

    def measure(self, measure: Measure | str) -> Measure:
        """The measure of this name, or its `fallback` if no fit has a value of it."""
        if isinstance(measure, str):
            measure = find_measure(self.study, measure)
        if measure.fallback and np.isnan(self.quantities.column(measure)).all():
            return measure.fallback
        return measure

    @cached_property
    def planned(self) -> list[int]:
        """The replications that each scenario needs, as far as the stored fits can tell."""
        replications = self.study.replications
        if not replications.mcse:
            return [scenario.data.replications or replications.max for scenario in self.study.scenarios]
        planned = []
        for scenario in self.study.scenarios:
            error_over_target = partial(self._error_over_target, scenario)
            planned.append(planned_replications(replications, self._complete(scenario), error_over_target))
        return planned

    def missed_target(self, scenario: Scenario) -> bool:
        """Whether the scenario ran to its maximum and is still less precise than was asked."""
        most = self.study.replications.max
        ran_to_maximum = self.planned[scenario.number] == most and self._complete(scenario) >= most
        return ran_to_maximum and self._error_over_target(scenario, most) > 1

    def expand(self, measures: Sequence[Measure]) -> list[Measure]:
        """Replace each measure by its components, if any, and drop the default ones that no fit has."""
        return told_apart([shown.measure for shown in self._shown(measures)])

    def values(self, scenario: Scenario, method: str, measure: Measure | str) -> Floats:
        """One number for each planned replication: NaN where the fit failed, is discarded or has none."""
        count = self.planned[scenario.number]
        return self._scoring.values(self.measure(measure), scenario, self._places[method], count)

    def scores(self, scenario: Scenario, method: str, measure: Measure, kept: Mask | None = None) -> Scores:
        """The values behind one cell, of the planned replications or of those of them that are `kept`."""
        count = self.planned[scenario.number]
        return self._scoring.scores(measure, scenario, self._places[method], count, kept)

    def measurement(self, scenario: Scenario, method: str, measure: Measure | str) -> Measurement:
        """One cell's value, with its Monte Carlo error. The first call computes the measure in every cell."""
        measure = self.measure(measure)
        key = measure.name, measure.source
        if key not in self._measurements:
            self._measurements[key] = self._scoring.measurements(measure, self.planned)
        return self._measurements[key][scenario.number][self._places[method]]

    def tally(self, scenario: Scenario, method: str) -> Tally:
        """What became of one cell's planned fits."""
        return self.tallies[scenario.number * len(self._places) + self._places[method]]

    @cached_property
    def tallies(self) -> list[Tally]:
        """For each scenario in turn, each method's."""
        return tally_fits(self.fits, self.quantities, self.planned)

    def count(self, flags: Mask) -> Integers:
        """How many of the planned fits a column of flags marks, by scenario and method."""
        return self.fits.count(flags, self.planned)

    def lines(self, scenario: Scenario, method: str) -> Integers:
        """The lines of the planned fits that are stored."""
        lines = self.fits.lines(scenario.number, self._places[method], self.planned[scenario.number])
        return lines[self.fits.status[lines] != MISSING]

    def finished_by_all(self, scenario: Scenario, methods: Sequence[str], or_discarded: bool = False) -> Mask:
        """The planned replications in which each method's fit is used or, if asked, was only discarded."""
        places = [self._places[method] for method in methods]
        lines = self.fits.lines(scenario.number, places, self.planned[scenario.number])
        is_used = self.fits.status[lines] == OK
        if not or_discarded:
            is_used &= ~self.quantities.discarded[lines]
        return is_used.all(axis=0)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The lines of summary.csv: a level of each factor, then `SUMMARY_COLUMNS`."""
        study = self.study
        shown = self._shown(study.measures)
        for scenario in study.scenarios:
            levels = [study.level_value(factor, label) for factor, label in scenario.levels.items()]
            measures = [each.measure for each in shown if each.in_scenario[scenario.number]]
            for method in study.method_labels:
                failed = self.tally(scenario, method).failed
                for measure in measures:
                    found = self.measurement(scenario, method, measure)
                    yield *levels, method, measure.name, found.value, found.mcse, found.used, failed

    def _shown(self, measures: Sequence[Measure]) -> list[_Shown]:
        self.quantities.read(measures)
        shown = []
        for measure in map(self.measure, measures):
            components = self._split(measure)
            if components:
                shown += components
            elif not measure.is_default:
                shown.append(self._everywhere(measure))
        return shown or [self._everywhere(measure) for measure in measures]

    def _everywhere(self, measure: Measure) -> _Shown:
        return _Shown(measure, np.ones(len(self.planned), bool))

    def _split(self, measure: Measure) -> list[_Shown]:
        """The measure's components that some fit has a value of."""
        if not self._has_fits.any() or measure.component is not None:
            return [self._everywhere(measure)]
        has_values = self._scenarios_with_values(measure)
        names = self._in_order(measure, [name for name in has_values if name is not None])
        shown = [self._everywhere(measure)] if None in has_values else []
        for name in names:
            own = measure.for_component(name, is_among_several=len(names) > 1)
            shown.append(_Shown(own, has_values[name] | ~self._has_fits))
        return shown

    @cached_property
    def _has_fits(self) -> Any:
        """Which scenarios have a successful fit."""
        return self.count(self.fits.status == OK).any(axis=1)

    def _scenarios_with_values(self, measure: Measure) -> dict[str | None, Mask]:
        """For each component that some fit has a value of, the scenarios that have such a fit."""
        key = measure.of, measure.source
        if key not in self._with_values:
            found: dict[str | None, Any] = {}
            for component, column in self.quantities.columns(measure).items():
                found[component] = self.count(~np.isnan(column)).any(axis=1)
            self._with_values[key] = {component: flags for component, flags in found.items() if flags.any()}
        return self._with_values[key]

    def _in_order(self, measure: Measure, names: list[str]) -> list[str]:
        """The components as the study lists them, and then any others in natural order."""
        places: dict[str, int] = {}
        if measure.quantity.components:
            sections = {(section.names, section.estimands): section for section in self.study.sections}
            for section in sections.values():
                for name in measure.quantity.components(section):
                    places.setdefault(name, len(places))
        return sorted(names, key=lambda name: (places.get(name, len(places)), _padded_numbers(name)))

    def _complete(self, scenario: Scenario) -> int:
        """How many replications, from the first on, leave nothing to be done."""
        count = int(self.fits.lengths[scenario.number])
        lines = self.fits.lines(scenario.number, list(self._places.values()), count)
        is_done = ((self.fits.status[lines] != MISSING) & ~self.quantities.unmeasured[lines]).all(axis=0)
        return count if is_done.all() else int(is_done.argmin())

    def _error_over_target(self, scenario: Scenario, count: int) -> float:
        """The worst ratio of a standard error to its target, over the first `count` replications."""
        worst = 0.0
        for name, target in self.study.replications.mcse.items():
            measure = self.measure(name)
            components = [measure.component] if measure.component else self.quantities.columns(measure)
            for component in components:
                of_component = replace(measure, component=component)
                for method in self._places.values():
                    scores = self._scoring.scores(of_component, scenario, method, count)
                    worst = max(worst, cautious_error(summarise(scores), scores.is_rate) / target)
        return worst


def told_apart(measures: list[Measure]) -> list[Measure]:
    """The measures, marked with what their headings must say when they are shown together."""
    return _with_statistics_named(_with_components_named(measures))


def _with_components_named(measures: list[Measure]) -> list[Measure]:
    """No caption can name the component of `bias[a]` beside `coverage[b]`, or beside a measure with none."""
    lone = {each.component for each in measures if not each.is_among_several}
    if len(lone) < 2:
        return measures
    return [replace(each, is_among_several=bool(each.component)) for each in measures]


def _with_statistics_named(measures: list[Measure]) -> list[Measure]:
    """Beside `me_median`, `me` must say that it is the mean."""
    named = {each.of for each in measures if each.names_statistic and not each.has_own_name}
    return [replace(each, names_statistic=True) if each.of in named else each for each in measures]


def _padded_numbers(name: str) -> str:
    """So that x2 sorts before x10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
