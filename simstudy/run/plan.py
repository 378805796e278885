"""A study together with its code as that is now, and the work that a folder lacks for it."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.estimators.rehearsal import rehearse
from simstudy.plugins.describe import Plugins, builtin_plugin
from simstudy.plugins.plugin import Plugin
from simstudy.records import Integers
from simstudy.run.works import Wanted, WorkMaker
from simstudy.store.store import Block, Store
from simstudy.study.kinds import find_kind
from simstudy.study.model import IMPORTED
from simstudy.workers.work import Work


class Plan:
    """What one command is to compute.

    Attributes:
        store: The fits so far.
        study: The study that they belong to.
        cells: Its cells, by number.
        run: A number that stamps this command's files. It is later than any in the store, whatever the
            clocks say.
    """

    def __init__(self, store: Store, plugins: Plugins) -> None:
        self.store = store
        self.study = store.study
        self.cells = store.cells.all
        self.run = max(time.time_ns(), store.latest_run + 1) + secrets.randbelow(2**16)
        self._plugins = plugins
        self._generation = 0

    @cached_property
    def plugins(self) -> dict[str, Plugin]:
        """The methods, the generators and the user's measures, by `use`."""
        uses = [cell.method.call.use for cell in self.cells if not self.study.is_imported]
        uses += [section.generator.use for section in self.study.sections if section.generator]
        uses += self.study.asks
        with closing(self._plugins):
            return {use: self._plugins[use] for use in dict.fromkeys(uses)}

    def plugin(self, cell: int) -> Plugin:
        """What computes a cell."""
        measure = self.cells[cell].measure
        if measure is None and self.study.is_imported:
            return builtin_plugin(IMPORTED, self.imported_blocks, self.study.folder)
        if measure is None:
            return self.plugins[self.cells[cell].method.call.use]
        stored = measure.stored
        assert stored
        if stored.function:
            return builtin_plugin(stored.name, stored.function, self.study.folder)
        return self.plugins[stored.name]

    def renew_workers(self) -> None:
        """Later work goes to new processes, which remember nothing."""
        self._generation += 1

    def missing_fits(self, wanted: Sequence[range]) -> Wanted:
        """Those of each scenario's `wanted` replications that the store lacks."""
        ranges: dict[int, range] = {}
        for own_cells, share in zip(self.store.cells.of_fits, wanted, strict=True):
            for cell in own_cells:  # scenarios that share a cell may need different counts
                if len(share) > len(ranges.get(cell, ())):
                    ranges[cell] = share
        cells, replications = _pairs(ranges)
        return by_cell(cells, replications, self.store.current.at(cells, replications) < 0)

    def missing_measures(self) -> Wanted:
        """The values of stored measures that successful fits lack."""
        current = self.store.current
        ranges = {}
        for cell in range(self.store.cells.fit_count, len(self.cells)):
            last_fitted = current.lengths[self.cells[cell].fits[0]]
            ranges[cell] = range(1, last_fitted + 1)
        cells, replications = _pairs(ranges)
        if not len(cells):
            return {}
        fit_cells = self.store.cells.fit_table[cells, 0]
        is_fitted = current.succeeded(current.at(fit_cells, replications))
        is_missing = current.at(cells, replications) < 0
        return by_cell(cells, replications, is_fitted & is_missing)

    def refuse_if_imported(self) -> None:
        """For commands that call the methods again."""
        if self.study.is_imported:
            raise InputError("this study's estimates were computed elsewhere, so no fit can be made again.")

    def imported_blocks(self, wanted: Wanted) -> Iterator[Block]:
        """These fits, from the study's file of estimates. Their keys cover their content."""
        by_scenario = find_kind(self.study.kind).imported_fits(self.study)
        for cells, batches in zip(self.store.cells.of_fits, by_scenario, strict=True):
            for cell, batch in zip(cells, batches, strict=True):
                if cell in wanted:
                    yield Block(self.cells[cell].key, batch.take(wanted[cell] - 1), {})

    def works(self, wanted: Wanted, only_draw: bool = False, with_measures: bool = False) -> list[Work]:
        """Work for these cells, in which each data set is drawn once for all that can share a process.

        Args:
            wanted: Replications by cell, in the order in which to do them.
            only_draw: Call no method, and give only the digests of the data.
            with_measures: Compute the stored measures of these fits too, where the data are still at hand.
        """
        maker = WorkMaker(self.store, self.plugins, self.plugin, f"{self.run} {self._generation}")
        return maker.works(wanted, only_draw, with_measures)

    def compile_for(self, works: Iterable[Work]) -> None:
        """Once, before the workers start, so that the user sees its progress."""
        calls = {}
        for work in works:
            for job in work.jobs:
                if job.plugin:
                    for method in job.plugin.builtin_methods:
                        parameters = job.parameters if job.plugin.is_builtin else {}
                        calls[method, repr(parameters)] = parameters
        for (method, _), parameters in calls.items():
            rehearse(method, parameters)


def _pairs(ranges: Mapping[int, range]) -> tuple[Integers, Integers]:
    """Each cell with each of its replications, as two arrays of one length."""
    table = np.array([(cell, own.start, own.step, len(own)) for cell, own in ranges.items()], np.int64)
    cells, starts, steps, lengths = table.reshape(-1, 4).T
    first_places = lengths.cumsum() - lengths
    place_in_range = np.arange(lengths.sum()) - np.repeat(first_places, lengths)
    replications = np.repeat(starts, lengths) + np.repeat(steps, lengths) * place_in_range
    return np.repeat(cells, lengths), replications


def by_cell(cells: Integers, replications: Integers, kept: Any = slice(None)) -> Wanted:
    """Group the `kept` pairs of a cell and a replication. Each cell's replications keep their order."""
    order = np.argsort(cells[kept], kind="stable")
    cells = cells[kept][order]
    replications = replications[kept][order].astype(np.int64)
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    return dict(zip(cells[starts].tolist(), np.split(replications, starts[1:]), strict=False))
