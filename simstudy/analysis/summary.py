"""Every measure of every method in every scenario, computed from the store as it is asked for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.paired import Scores
from simstudy.analysis.precision import cautious_error, planned_replications
from simstudy.analysis.quantities import Quantities, trials_of
from simstudy.analysis.statistics import Measurement, measure_rows
from simstudy.records import Floats, Integers, Mask
from simstudy.records.batch import CRASH, ERROR, MACHINE, NO_DATA, OK, STATUSES, TIMEOUT
from simstudy.records.measure import Measure
from simstudy.store.store import Store
from simstudy.study.measures import builtin_measure, find_measure
from simstudy.study.model import Scenario

SUMMARY_COLUMNS = ("method", "measure", "value", "mcse", "used", "failed")

_FAILURES = (ERROR, TIMEOUT, CRASH, NO_DATA)
_FLAGS = ("warned", "unconverged", "unmeasured", "unrepeatable")
_VALUES_AT_ONCE = 2**20


class Tally(NamedTuple):
    """Of the `planned` fits, the stored ones were `used` or `failed`; `failures` counts those by status.

    Those that the `machine` prevented count as neither. The remaining counts are among the used.
    """

    planned: int
    used: int
    failed: int
    machine: int
    warned: int
    unconverged: int
    unmeasured: int
    unrepeatable: int
    failures: dict[str, int]

    @property
    def stored(self) -> int:
        return self.used + self.failed


class Summary:
    """Methods go by their labels, and a measure may go by its name.

    It is of the store as that was when this was made. Replications stored beyond those `planned` are left
    out. `outdated` says what has changed since they were computed.
    """

    def __init__(self, store: Store, outdated: Sequence[str] = ()) -> None:
        self.store, self.study, self.outdated = store, store.study, outdated
        self._places = {label: place for place, label in enumerate(self.study.method_labels)}
        self._measurements: dict[str, list[Measurement]] = {}
        self._expanded: dict[str, list[tuple[Measure, Mask]]] = {}

    @cached_property
    def quantities(self) -> Quantities:
        self.store.current.check_same_data()
        quantities = Quantities(self.store)
        quantities.read(self.study.measures)
        return quantities

    @cached_property
    def cells(self) -> Integers:
        """By scenario and method."""
        return np.array(self.store.cells.of_fits)

    def measure(self, measure: Measure | str) -> Measure:
        """One of the study's measures, any built-in one, or a component."""
        return measure if isinstance(measure, Measure) else find_measure(self.study, measure)

    def builtin(self, name: str) -> Measure:
        """Whatever the study's own measures are called."""
        measure = builtin_measure(self.study, name)
        assert measure is not None
        return measure

    @cached_property
    def planned(self) -> list[int]:
        """The replications that each scenario needs, as far as the stored fits can tell."""
        replications = self.study.replications
        if not replications.mcse:
            return [replications.max] * len(self.study.scenarios)
        return [
            planned_replications(replications, self._complete(each), partial(self._error_over_target, each))
            for each in self.study.scenarios
        ]

    def missed_target(self, scenario: Scenario) -> bool:
        """Whether the scenario ran to its maximum and is still less precise than was asked."""
        most = self.study.replications.max
        return (
            self.planned[scenario.number] == most <= self._complete(scenario)
            and self._error_over_target(scenario, most) > 1
        )

    def expand(self, measures: Sequence[Measure]) -> list[Measure]:
        """Replace each measure by its components, if any, and drop the default ones that no fit has."""
        self.quantities.read(measures)
        found = [(each, present.any()) for measure in measures for each, present in self._components(measure)]
        return [each for each, is_present in found if is_present or not each.default] or [
            each for each, _ in found
        ]

    def values(self, scenario: Scenario, method: str, measure: Measure | str) -> Floats:
        """One number for each planned replication: NaN where the fit failed, is missing or has none."""
        return self.scores(scenario, method, self.measure(measure)).values[0]

    def scores(self, scenario: Scenario, method: str, measure: Measure) -> Scores:
        at = np.array([scenario.number * len(self._places) + self._places[method]])
        values, trials = self._gather(measure, at, self.planned[scenario.number])
        return Scores(values, float(np.max(trials)))

    def measurement(self, scenario: Scenario, method: str, measure: Measure | str) -> Measurement:
        return self.measurements(self.measure(measure))[
            scenario.number * len(self._places) + self._places[method]
        ]

    def measurements(self, measure: Measure) -> list[Measurement]:
        """For each scenario in turn, each method's."""
        key = f"{measure.name} {measure.source} {measure.statistic}"
        if key not in self._measurements:
            counts = np.repeat(self.planned, len(self._places))
            found = self._measurements[key] = [Measurement()] * len(counts)
            for count in set(self.planned):
                places = np.flatnonzero(counts == count)
                pieces = min(len(places), 1 + len(places) * count // _VALUES_AT_ONCE)
                for at in np.array_split(places, pieces):
                    rows = measure_rows(measure.statistic, *self._gather(measure, at, count))
                    for place, own in zip(at.tolist(), rows, strict=True):
                        found[place] = own
        return self._measurements[key]

    def tally(self, scenario: Scenario, method: str) -> Tally:
        return self.tallies[scenario.number * len(self._places) + self._places[method]]

    @cached_property
    def tallies(self) -> list[Tally]:
        """For each scenario in turn, each method's."""
        quantities, planned = self.quantities, np.repeat(self.planned, len(self._places))

        def count(flags: Mask) -> list[int]:
            return quantities.count(flags, self.cells.ravel(), planned).tolist()

        used, machine, *failed = (count(quantities.status == status) for status in (OK, MACHINE, *_FAILURES))
        flagged = (count(quantities.flags(name)) for name in _FLAGS)
        failures = [
            {STATUSES[status]: n for status, n in zip(_FAILURES, own, strict=True) if n} if any(own) else {}
            for own in zip(*failed, strict=True)
        ]
        columns = planned.tolist(), used, np.sum(failed, axis=0).tolist(), machine, *flagged, failures
        return list(map(Tally._make, zip(*columns, strict=True)))

    def finished_by_all(self, scenario: Scenario, methods: Sequence[str]) -> Mask:
        cells = self.cells[scenario.number, [self._places[method] for method in methods]]
        return (
            self.quantities.gather(self.quantities.status, cells, self.planned[scenario.number], -1) == OK
        ).all(axis=0)

    def fit_rows(self, scenario: Scenario, method: str) -> Integers:
        """The store's rows of the planned replications that it has."""
        rows = self.quantities.slots.of(self.cells[scenario.number, self._places[method]])[
            : self.planned[scenario.number]
        ]
        return rows[rows >= 0]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The lines of summary.csv: a level of each factor, then `SUMMARY_COLUMNS`."""
        study, shown = self.study, {measure.name for measure in self.expand(self.study.measures)}
        columns = [
            (each.name, self.measurements(each), present.tolist() if each.name != measure.name else None)
            for measure in study.measures
            for each, present in self._components(measure)
            if each.name in shown
        ]
        for scenario in study.scenarios:
            levels = [study.level_value(factor, label) for factor, label in scenario.levels.items()]
            for place, method in enumerate(study.method_labels, scenario.number * len(self._places)):
                for name, found, present in columns:
                    if present is None or present[scenario.number]:
                        value, mcse, _, _, used = found[place]
                        yield *levels, method, name, value, mcse, used, self.tallies[place].failed

    def _gather(self, measure: Measure, at: Integers, count: int) -> tuple[Floats, Any]:
        """The values at these places among all scenarios' methods, and their trials."""
        quantities, cells = self.quantities, self.cells.ravel()[at]
        column = quantities.columns(measure).get(measure.component)
        values = quantities.gather(column, cells, count)
        with np.errstate(all="ignore"):
            if measure.relative_to is not None:
                values /= quantities.gather(
                    column, self.cells[at // len(self._places), self._places[measure.relative_to]], count
                )
            if (counting := trials_of(measure)) is None:
                return values * measure.times, 1.0
            trials = quantities.gather(quantities.columns(counting).get(None), cells, count)
            is_given = ~np.isnan(values)
            return values, np.where(is_given, trials, 0).sum(axis=1) / np.maximum(is_given.sum(axis=1), 1)

    def _components(self, measure: Measure) -> list[tuple[Measure, Mask]]:
        """Each with the scenarios in which it has a value, or in which no fit succeeded."""
        key = f"{measure.name} {measure.source} {measure.default}"
        if key not in self._expanded:
            quantities, planned = self.quantities, np.array(self.planned)[:, None]
            has_fits = quantities.count(quantities.status == OK, self.cells, planned).any(axis=1)
            columns = quantities.columns(measure)
            columns = (
                columns
                if measure.component is None
                else {None: columns.get(measure.component, np.full(1, np.nan))}
            )
            present: dict[str | None, Any] = {
                name: quantities.count(~np.isnan(own), self.cells, planned).any(axis=1)
                for name, own in columns.items()
            }
            names = self._in_order(
                measure, [name for name, own in present.items() if name is not None and own.any()]
            )
            found = [(_component(measure, name, len(names)), present[name] | ~has_fits) for name in names]
            if not names or np.any(present.get(None)):
                found.insert(0, (measure, present.get(None, has_fits & False) | (not has_fits.any())))
            self._expanded[key] = found
        return self._expanded[key]

    def _in_order(self, measure: Measure, names: list[str]) -> list[str]:
        """As the study has them, and otherwise by their text and numbers. The store's order is no guide."""
        listed: dict[str, None] = {}
        if listing := measure.quantity.components:
            sections = {(section.names, section.estimands): section for section in self.study.sections}
            listed = {name: None for section in sections.values() for name in listing(section)}
        known = {name: place for place, name in enumerate(listed)}
        return sorted(
            names,
            key=lambda name: (
                known.get(name, len(known)),
                re.sub(r"\d+", lambda digits: digits[0].zfill(20), name),
            ),
        )

    def _complete(self, scenario: Scenario) -> int:
        """How many replications, from the first on, leave nothing to be done."""
        quantities, cells = self.quantities, self.cells[scenario.number]
        count = int(quantities.slots.lengths[cells].min())
        done = (quantities.gather(quantities.status, cells, count, -1) >= 0) & ~quantities.gather(
            quantities.flags("unmeasured"), cells, count, False
        )
        return count if done.all() else int(done.all(axis=0).argmin())

    def _error_over_target(self, scenario: Scenario, count: int) -> float:
        """The worst ratio of a standard error to its target, over the first `count` replications."""
        at, ratios = scenario.number * len(self._places) + np.arange(len(self._places)), [0.0]
        for name, target in self.study.replications.mcse.items():
            measure = self.measure(name)
            for component in [measure.component] if measure.component else self.quantities.columns(measure):
                found = measure_rows(
                    measure.statistic, *self._gather(replace(measure, component=component), at, count)
                )
                ratios += [cautious_error(each, measure.statistic == "rate") / target for each in found]
        return max(ratios)


def _component(measure: Measure, name: str, count: int) -> Measure:
    """Where there are several, each goes under its own name, below the measure's."""
    found = measure.for_component(name)
    heading = f"{measure.group}, {measure.heading.lower()}" if measure.group else measure.heading
    return found if count == 1 else replace(found, group=heading, heading=name)
