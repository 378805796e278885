"""Each quantity's value for every line of the table of fits. What is read once is remembered."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from simstudy.analysis.fits import MISSING, FitTable
from simstudy.records import Floats, Integers, Mask
from simstudy.records.batch import MACHINE, OK, Batch
from simstudy.records.measure import Derived, Measure, Quantity, Sort
from simstudy.study.discard import discard_condition
from simstudy.study.measures import stored_measures
from simstudy.study.model import Scenario, Study

Columns = dict[str | None, Floats]
"""A column for each component, or under None for a quantity with one value. NaN stands for no value."""


def _flag(name: str, compute: Callable[..., Any]) -> Measure:
    quantity = Quantity(sort=Sort.OUTCOME, compute=compute, heading="", each="")
    return Measure(name=name, of=name, quantity=quantity, statistic="rate")


WARNED = _flag("fits that warned", lambda batch, _: batch.has("warnings"))
UNCONVERGED = _flag("fits that did not converge", lambda batch, _: batch.numbers("converged") == 0)


def with_quantity(measure: Measure, quantity: Quantity, role: str) -> Measure:
    """A stand-in that reads another quantity of the same fits, with those of the parameters that it takes."""
    parameters = {name: measure.parameters[name] for name in quantity.parameters}
    variants = tuple(with_quantity(variant, quantity, role) for variant in measure.variants)
    of = f"{role} of {measure.of}"
    return replace(measure, of=of, quantity=quantity, parameters=parameters, variants=variants)


# A stand-in has a variant for each scenario, so making it anew for each cell would take quadratic time.
@lru_cache
def trials_of(measure: Measure) -> Measure | None:
    """A stand-in whose values count what the measure's shares are of."""
    quantity = measure.quantity
    if measure.statistic != "rate" or quantity.trials is None:
        return None
    return with_quantity(measure, replace(quantity, compute=quantity.trials), "trials")


@lru_cache
def divisor_of(measure: Measure) -> Measure | None:
    """A stand-in for the measure of the same fits that this one is divided by."""
    divisor = measure.quantity.divisor
    if divisor is None:
        return None
    return replace(with_quantity(measure, divisor, "divisor"), statistic=divisor.statistic)


def caution_of(measure: Measure) -> Measure | None:
    """A stand-in that flags the fits whose values may mislead. Its name is the remark to make."""
    caution = measure.quantity.caution
    return None if caution is None else _flag(caution.remark, caution.compute)


@lru_cache
def inputs_of(measure: Measure) -> list[Measure]:
    """The measures whose columns hold what this one's values are computed from."""
    compute = measure.quantity.compute
    if not isinstance(compute, Derived):
        return [measure]
    return [with_quantity(measure, quantity, quantity.heading) for quantity in compute.inputs]


class Quantities:
    """The columns of the measures' quantities. Fits that are discarded still have their values here."""

    def __init__(self, study: Study, fits: FitTable) -> None:
        self._study = study
        self._fits = fits
        self._columns: dict[str, Columns] = {}

    def read(self, measures: Iterable[Measure]) -> None:
        """Read all that these measures need in one pass over the store."""
        needed = [WARNED, UNCONVERGED]
        for measure in measures:
            for each in filter(None, [measure, trials_of(measure), divisor_of(measure), caution_of(measure)]):
                needed += inputs_of(each)
        self._read(needed)

    def columns(self, measure: Measure) -> Columns:
        """The quantity's columns. For one that is derived from others, those of the first."""
        measure = inputs_of(measure)[0]
        if _key(measure) not in self._columns:
            self._read([measure])
        return self._columns[_key(measure)]

    def column(self, measure: Measure) -> Floats:
        """The column of the measure's own component."""
        return self.columns(measure).get(measure.component, self._no_values)

    def flags(self, flag: Measure) -> Mask:
        return self.column(flag) == 1

    @cached_property
    def discarded(self) -> Mask:
        """Which fits the study's `discard` holds for, with any estimand."""
        discarded = self._fits.column(False)
        if not self._study.discard:
            return discarded
        condition = discard_condition(self._study)
        columns = {name: self.columns(measure) for name, measure in condition.measures.items()}
        components = {component for own in columns.values() for component in own} - {None}
        for component in components or [None]:
            values = {
                name: own.get(component, own.get(None, self._no_values)) for name, own in columns.items()
            }
            discarded |= condition.holds(values)
        return discarded & (self._fits.status == OK)

    @cached_property
    def unmeasured(self) -> Mask:
        """Which fits lack a value that a run has yet to compute."""
        unmeasured = self._fits.column(False)
        for measure in stored_measures(self._study):
            stored = self._fits.stored_values(measure.source)
            unmeasured[stored.lines[np.isin(stored.status, (MISSING, MACHINE))]] = True
        return unmeasured

    @cached_property
    def _no_values(self) -> Floats:
        return self._fits.column(np.nan, np.float16)

    def _read(self, measures: Iterable[Measure]) -> None:
        new = {_key(measure): measure for measure in measures if _key(measure) not in self._columns}
        for key in new:
            self._columns[key] = {}
        self._compute([measure for measure in new.values() if not measure.stored])
        for measure in new.values():
            if measure.stored:
                self._fetch(measure)

    def _compute(self, measures: list[Measure]) -> None:
        for scenario, lines in self._groups(measures):
            applying = [measure for measure in measures if not measure.quantity.refuses(scenario.data)]
            for places, whole in self._fits.batches(lines):
                for rows, batch in whole.by_width():
                    for measure in applying:
                        values = _computed(measure.at(scenario.number), batch, scenario)
                        self._put(measure, lines[places[rows]], values)

    def _groups(self, measures: list[Measure]) -> Iterator[tuple[Scenario, Integers]]:
        """The lines of the successful fits, in groups that one scenario can stand for."""
        if not measures:
            return
        by_section = any(measure.quantity.by_section for measure in measures)
        varying = [measure for measure in measures if measure.variants]
        first_alike: dict[object, int] = {}
        representatives = []
        for scenario in self._study.scenarios:
            data = scenario.data
            section = data.key if by_section else (data.names, data.features)
            settings = tuple(measure.variants[scenario.number].source for measure in varying)
            representatives.append(first_alike.setdefault((section, settings), scenario.number))
        lines = np.flatnonzero(self._fits.status == OK)
        group = np.array(representatives)[self._fits.scenario[lines]]
        order = np.argsort(group, kind="stable")
        numbers, starts = np.unique(group[order], return_index=True)
        for number, own in zip(numbers, np.split(lines[order], starts[1:]), strict=False):
            yield self._study.scenarios[number], own

    def _put(self, measure: Measure, lines: Any, values: Mapping[Any, Floats]) -> None:
        columns = self._columns[_key(measure)]
        for component, own in values.items():
            if component not in columns:
                # Flags are kept small, since there may be a column of them for each variable.
                columns[component] = self._fits.column(
                    np.nan, np.float16 if own.dtype == bool else np.float64
                )
            columns[component][lines] = own

    def _fetch(self, measure: Measure) -> None:
        """Read the values that a run has stored."""
        stored = self._fits.stored_values(measure.source)
        is_pooled = np.array([bool(measure.at(each.number).quantity.pool) for each in self._study.scenarios])
        by_pass = is_pooled[self._fits.scenario[stored.lines]]
        has_value = stored.status == OK
        for lines, batch in self._fits.stored_batches(stored, has_value & ~by_pass):
            self._put(measure, lines, _stored_numbers(measure, batch))
        self._pool(measure, self._fits.stored_batches(stored, has_value & by_pass))

    def _pool(self, measure: Measure, batches: Iterable[tuple[Integers, Batch]]) -> None:
        """Give every fit of a whole pass over the folds the value of that pass."""
        fits = self._fits
        passes: dict[int, list[Floats]] = defaultdict(list)
        for lines, batch in batches:
            for line, values in zip(lines.tolist(), batch.rows(), strict=True):
                pass_length = self._study.scenarios[fits.scenario[line]].data.pass_length
                first_line = line - (int(fits.replication[line]) - 1) % pass_length
                passes[first_line].append(values["residuals"])
        for first_line, folds in passes.items():
            scenario = self._study.scenarios[fits.scenario[first_line]]
            variant = measure.at(scenario.number)
            if len(folds) == scenario.data.pass_length and variant.quantity.pool:
                pooled = variant.quantity.pool(folds, **variant.parameters)
                self._put(measure, slice(first_line, first_line + len(folds)), {None: np.array(pooled)})


def _key(measure: Measure) -> str:
    """Several quantities may share a stored computation, and so a source."""
    return f"{measure.of} {measure.source}"


def _computed(measure: Measure, batch: Batch, scenario: Scenario) -> Mapping[Any, Floats]:
    compute = measure.quantity.compute
    assert callable(compute)
    with np.errstate(all="ignore"):
        values = compute(batch, scenario.data, **measure.parameters)
    return values if isinstance(values, Mapping) else {None: values}


def _stored_numbers(measure: Measure, batch: Batch) -> Columns:
    """A stored measure's columns are called `value`, or `value[COMPONENT]`."""
    assert measure.stored is not None
    if measure.stored.part is not None:
        return {None: batch.numbers(f"value[{measure.stored.part}]")}
    columns: Columns = {}
    for name in batch.columns:
        if name.startswith("value"):
            component = name.removeprefix("value[").removesuffix("]") if name != "value" else None
            values = batch.numbers(name)
            columns[component] = np.where(np.isinf(values), np.nan, values)
    return columns
