"""Each measure's number for every stored fit, laid out like the store's slots."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.records import Floats, Integers, Mask
from simstudy.records.batch import MACHINE, OK, Batch
from simstudy.records.measure import Measure
from simstudy.store.store import Mark, Store
from simstudy.study.model import DataSection

Columns = dict[str | None, Any]
"""An array by component, or under None for a quantity with one value."""


def trials_of(measure: Measure) -> Measure | None:
    """A stand-in whose values are the counts that the measure's shares are of."""
    if measure.statistic != "rate" or not (trials := measure.quantity.trials):
        return None
    return replace(measure, of=f"trials of {measure.of}", quantity=replace(measure.quantity, compute=trials))


def caution_of(measure: Measure) -> Measure | None:
    """A stand-in whose values flag the fits that may mislead."""
    if not (caution := measure.quantity.caution):
        return None
    return Measure(caution.what, caution.what, caution, "rate", None, "", caution.what)


class Quantities:
    """NaN stands for a fit that failed, is missing or has no value. What is read is remembered."""

    def __init__(self, store: Store) -> None:
        self.store, self.slots = store, store.current
        rows, index = self.slots.fit_rows, store.index
        self.status = np.full(len(rows), -1, np.int8)
        self.status[rows >= 0] = index["status"][rows[rows >= 0]]
        self._cells = np.repeat(
            np.arange(store.cells.fit_count, dtype=np.int32), self.slots.lengths[: store.cells.fit_count]
        )
        self._columns: dict[str, Columns] = {}
        self._flags: dict[str, Mask] = {}

    def read(self, measures: Iterable[Measure]) -> None:
        """One pass over the store serves all of these."""
        wanted = {
            each.source: each
            for measure in measures
            for each in (measure, trials_of(measure), caution_of(measure))
            if each
        }
        wanted = {source: measure for source, measure in wanted.items() if source not in self._columns}
        self._columns |= {source: {} for source in wanted}
        computed = [measure for measure in wanted.values() if callable(measure.quantity.compute)]
        if computed or not self._flags:
            self._compute(computed)
        for measure in wanted.values():
            if not callable(measure.quantity.compute):
                self._fetch(measure)

    def columns(self, measure: Measure) -> Columns:
        if measure.source not in self._columns:
            self.read([measure])
        columns, part = self._columns[measure.source], measure.quantity.part
        return columns if part is None else {None: columns[part]} if part in columns else {}

    def flags(self, name: str) -> Mask:
        """Which fits `warned`, or are `unconverged`, `unmeasured` or `unrepeatable`."""
        if not self._flags:
            self.read([])
        if name not in self._flags:
            self._flags |= self._measure_flags()
        return self._flags[name]

    def gather(self, column: Any, cells: Integers, count: int, blank: Any = np.nan) -> Any:
        """The first `count` entries of each cell, one to a row."""
        found = np.full((len(cells), count), blank)
        if column is not None:
            places = np.arange(min(count, self.slots.lengths[cells].max(initial=0)))
            inside = places < self.slots.lengths[cells, None]
            found[:, : len(places)][inside] = column[(self.slots.starts[cells, None] + places)[inside]]
        return found

    def count(self, flags: Mask, cells: Integers, counts: Integers) -> Integers:
        """How many of each cell's first so many fits are flagged."""
        places, starts = np.flatnonzero(flags), self.slots.starts[cells]
        return places.searchsorted(
            starts + np.minimum(counts, self.slots.lengths[cells])
        ) - places.searchsorted(starts)

    def _compute(self, measures: list[Measure]) -> None:
        flags = {name: np.zeros(len(self.status), bool) for name in ("warned", "unconverged")}
        for data, slots in self._alike(any(measure.quantity.by_section for measure in measures)):
            applying = [measure for measure in measures if not measure.quantity.refuses(data)]
            for places, whole in self.store.batches(self.slots.rows[slots]):
                flags["warned"][slots[places]] = whole.has("warnings")
                flags["unconverged"][slots[places]] = whole.numbers("converged") == 0
                for rows, batch in whole.by_width():
                    for measure in applying:
                        with np.errstate(all="ignore"):
                            values = measure.quantity.compute(batch, data, **measure.parameters)  # type: ignore[operator]
                        self._put(
                            measure,
                            slots[places[rows]],
                            values if isinstance(values, Mapping) else {None: values},
                        )
        self._flags |= flags

    def _alike(self, by_section: bool) -> Iterator[tuple[DataSection, Integers]]:
        """The slots of the successful fits, in groups that one data section can stand for."""
        groups: dict[object, int] = {}
        sections = [cell.scenario.data for cell in self.store.cells.all[: self.store.cells.fit_count]]
        keys = (data.key if by_section else (data.names, data.features) for data in sections)
        group = np.array([groups.setdefault(key, place) for place, key in enumerate(keys)])
        slots = np.flatnonzero(self.status == OK)
        slots = slots[np.argsort(group[self._cells[slots]], kind="stable")] if len(groups) > 1 else slots
        for own in (
            np.split(slots, np.flatnonzero(np.diff(group[self._cells[slots]])) + 1) if len(slots) else ()
        ):
            yield sections[group[self._cells[own[0]]]], own

    def _put(self, measure: Measure, slots: Integers, values: Mapping[Any, Floats]) -> None:
        columns = self._columns[measure.source]
        for component, own in values.items():
            if component not in columns:
                # Flags are kept small, since there may be a column of them for each variable.
                kind = np.float16 if own.dtype == bool else np.float64
                columns[component] = np.full(len(self.status), np.nan, kind)
            columns[component][slots] = own

    def stored_rows(self, source: str) -> tuple[Integers, Integers]:
        """The slots of the fits to which a stored measure applies, and the rows of its values or -1."""
        cells = self.store.cells
        measured = np.full(cells.fit_count, -1)
        measured[np.ravel(cells.of_fits)] = np.ravel(cells.of_measures[source])
        slots = np.flatnonzero((self.status == OK) & (measured[self._cells] >= 0))
        return slots, self.slots.at(
            measured[self._cells[slots]], slots - self.slots.starts[self._cells[slots]] + 1
        )

    def _fetch(self, measure: Measure) -> None:
        slots, rows = self.stored_rows(measure.source)
        for places, batch in self.store.batches(rows[rows >= 0]):
            self._put(measure, slots[rows >= 0][places], _stored_values(batch, measure.is_own))

    def _measure_flags(self) -> dict[str, Mask]:
        index, rows = self.store.index, self.slots.fit_rows
        unmeasured, unrepeatable = np.zeros((2, len(rows)), bool)
        unrepeatable[rows >= 0] = index["marks"][rows[rows >= 0]] & Mark.UNREPEATABLE != 0
        for source in self.store.cells.of_measures:
            slots, own = self.stored_rows(source)
            unmeasured[slots[(own < 0) | (index["status"][own] == MACHINE)]] = True
        return {"unmeasured": unmeasured, "unrepeatable": unrepeatable}


def _stored_values(batch: Batch, only_finite: bool) -> dict[str | None, Floats]:
    names = {
        None if name == "value" else name[6:-1]: name for name in batch.columns if name.startswith("value")
    }
    values = {component: batch.numbers(name) for component, name in names.items()}
    return (
        {component: np.where(np.isinf(own), np.nan, own) for component, own in values.items()}
        if only_finite
        else values
    )
