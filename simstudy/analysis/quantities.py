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
from simstudy.study.discard import discard_holds, discard_measures
from simstudy.study.measures import stored_measures
from simstudy.study.model import Scenario, Study

Columns = dict[str | None, Floats]
"""A column for each component, or under None for a quantity with one value. NaN stands for no value."""


def _flag(name: str, compute: Callable[..., Any]) -> Measure:
    quantity = Quantity(sort=Sort.OUTCOME, compute=compute, heading="", each="")
    return Measure(name=name, of=name, quantity=quantity, statistic="rate")


WARNED = _flag("fits that warned", lambda batch, _: batch.has("warnings"))
UNCONVERGED = _flag("fits that did not converge", lambda batch, _: batch.numbers("converged") == 0)


def _helper(measure: Measure, quantity: Quantity, role: str) -> Measure:
    """A helper measure, of another quantity of the same fits. It keeps the parameters that this one takes.

    Args:
        measure: The measure that needs it.
        quantity: The other quantity.
        role: Tells it from the measure's other helpers.
    """
    parameters = {name: measure.parameters[name] for name in quantity.parameters}
    variants = tuple(_helper(variant, quantity, role) for variant in measure.variants)
    of = f"{role} of {measure.of}"
    return replace(measure, of=of, quantity=quantity, parameters=parameters, variants=variants)


# A helper has a variant for each scenario, so making it anew for each cell would take quadratic time.
@lru_cache
def trials_of(measure: Measure) -> Measure | None:
    """A helper whose values count what the measure's shares are of."""
    quantity = measure.quantity
    if measure.statistic != "rate" or quantity.trials is None:
        return None
    return _helper(measure, replace(quantity, compute=quantity.trials), "trials")


@lru_cache
def divisor_of(measure: Measure) -> Measure | None:
    """A helper for the measure of the same fits that this one is divided by."""
    divisor = measure.quantity.divisor
    if divisor is None:
        return None
    return replace(_helper(measure, divisor, "divisor"), statistic=divisor.statistic)


def caution_of(measure: Measure) -> Measure | None:
    """A helper that flags the fits whose values may mislead. Its name is the remark to make."""
    caution = measure.quantity.caution
    return None if caution is None else _flag(caution.remark, caution.compute)


@lru_cache
def inputs_of(measure: Measure) -> list[Measure]:
    """The measures whose columns hold what this one's values are computed from."""
    compute = measure.quantity.compute
    if not isinstance(compute, Derived):
        return [measure]
    return [_helper(measure, quantity, quantity.heading) for quantity in compute.inputs]


class Quantities:
    """The columns of the measures' quantities. Fits that are discarded still have their values here."""

    def __init__(self, study: Study, fits: FitTable) -> None:
        self._study = study
        self._fits = fits
        self._columns: dict[str, Columns] = {}
        self._left_out: dict[str, Mask] = {}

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
        """Which fits have this outcome, such as `WARNED`."""
        return self.column(flag) == 1

    @cached_property
    def discarded(self) -> Mask:
        """Which fits the study's `discard` holds for, with any estimand."""
        discarded = self._fits.column(False)
        if not self._study.discard:
            return discarded
        estimands = {component for own in self._discard_columns.values() for component in own} - {None}
        for estimand in estimands or [None]:
            values = {}
            for name, own in self._discard_columns.items():
                of_whole_fit = own.get(None, self._no_values)
                values[name] = own.get(estimand, of_whole_fit)
            discarded |= discard_holds(self._study, values)
        return discarded & (self._fits.status == OK)

    def left_out(self, measure: Measure) -> Mask:
        """Which fits' values of the measure do not count, since they rest on a fit that is discarded."""
        if _key(measure) not in self._left_out:
            left_out = self._fits.column(False)
            if self.discarded.any() and not measure.counts_discarded:
                together = self._measured_together(measure)
                left_out[:-1] = np.isin(together, together[self.discarded[:-1]])
            self._left_out[_key(measure)] = left_out
        return self._left_out[_key(measure)]

    def _measured_together(self, measure: Measure) -> Integers:
        """A number for each line, which is shared by the fits that one value is computed from."""
        fits = self._fits
        if self._study.takes_others(measure):
            return fits.lengths.cumsum()[fits.scenario] - fits.replication
        pass_lengths = np.array([scenario.data.pass_length for scenario in self._study.scenarios])
        fits_per_value = np.where(self._is_pooled(measure), pass_lengths, 1)[fits.scenario]
        return np.arange(len(fits.scenario)) - (fits.replication - 1) % fits_per_value

    def _is_pooled(self, measure: Measure) -> Mask:
        """In which scenarios the measure has one value for each pass over the folds."""
        return np.array([bool(measure.at(each.number).quantity.pool) for each in self._study.scenarios])

    def unreported_in_discard(self) -> list[str]:
        """The names in `discard` that no fit has a number for, as with a misspelt key of `extras`."""
        return [
            name
            for name, own in self._discard_columns.items()
            if all(np.isnan(column).all() for column in own.values())
        ]

    @cached_property
    def _discard_columns(self) -> dict[str, Columns]:
        return {name: self.columns(measure) for name, measure in discard_measures(self._study).items()}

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
        """Columns are kept only once they are whole, since a notebook may interrupt this and try again."""
        new = {_key(measure): measure for measure in measures if _key(measure) not in self._columns}
        self._columns |= self._compute({key: measure for key, measure in new.items() if not measure.stored})
        self._columns |= {key: self._fetch(measure) for key, measure in new.items() if measure.stored}

    def _compute(self, measures: dict[str, Measure]) -> dict[str, Columns]:
        """The columns of these measures, under the same keys, from one pass over the stored fits."""
        found: dict[str, Columns] = {key: {} for key in measures}
        for scenario, lines in self._groups(list(measures.values())):
            applying = {
                key: measure.at(scenario.number)
                for key, measure in measures.items()
                if not measure.quantity.refuses(scenario.data)
            }
            for places, whole in self._fits.batches(lines):
                for rows, batch in whole.by_width():
                    for key, measure in applying.items():
                        self._put(found[key], lines[places[rows]], _computed(measure, batch, scenario))
        return found

    def _groups(self, measures: list[Measure]) -> Iterator[tuple[Scenario, Integers]]:
        """The lines of the successful fits, grouped by what these measures need to know of a scenario.

        Each group comes with the first of its scenarios.
        """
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

    def _put(self, columns: Columns, lines: Any, values: Mapping[Any, Floats]) -> None:
        for component, own in values.items():
            if component not in columns:
                # Flags are kept small, since there may be a column of them for each variable.
                dtype = np.float16 if own.dtype == bool else np.float64
                columns[component] = self._fits.column(np.nan, dtype)
            columns[component][lines] = own

    def _fetch(self, measure: Measure) -> Columns:
        """Read the values that a run has stored."""
        stored = self._fits.stored_values(measure.source)
        by_pass = self._is_pooled(measure)[self._fits.scenario[stored.lines]]
        has_value = stored.status == OK
        columns: Columns = {}
        for lines, batch in self._fits.stored_batches(stored, has_value & ~by_pass):
            self._put(columns, lines, _stored_numbers(measure, batch))
        self._pool(columns, measure, self._fits.stored_batches(stored, has_value & by_pass))
        return columns

    def _pool(self, columns: Columns, measure: Measure, batches: Iterable[tuple[Integers, Batch]]) -> None:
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
                self._put(columns, slice(first_line, first_line + len(folds)), {None: np.array(pooled)})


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
