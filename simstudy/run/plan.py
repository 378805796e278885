"""A study together with its code as that is now, and the work that a folder lacks for it."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.estimators.catalog import methods_behind
from simstudy.plugins.describe import Plugins, builtin_plugin
from simstudy.plugins.plugin import Plugin
from simstudy.records import Integers
from simstudy.store.cells import StoreCell
from simstudy.store.store import Store
from simstudy.study.calls import measure_asks
from simstudy.study.kinds import find_kind
from simstudy.workers.work import Job, Work

Wanted = Mapping[int, Integers]
"""Replications by cell."""


class Plan:
    """`run` stamps this command's files. It is later than any in the store, whatever the clocks say."""

    def __init__(self, store: Store, plugins: Plugins) -> None:
        self.store, self.study, self.cells = store, store.study, store.cells.all
        self.run = max(time.time_ns(), store.latest_run + 1) + secrets.randbelow(2**16)
        self._plugins, self._generation = plugins, 0

    @cached_property
    def plugins(self) -> dict[str, Plugin]:
        calls = [
            *(cell.method.call for cell in self.cells),
            *(section.generator for section in self.study.sections),
        ]
        try:
            return {
                use: self._plugins[use]
                for use in dict.fromkeys([*(call.use for call in calls if call), *self.study.asks])
            }
        finally:
            self._plugins.close()

    def plugin(self, cell: int) -> Plugin:
        measure = self.cells[cell].measure
        stored = measure and measure.stored
        if stored and stored.function:
            return builtin_plugin(stored.name, stored.function, self.study.folder)
        return self.plugins[stored.name if stored else self.cells[cell].method.call.use]

    def renew_workers(self) -> None:
        """Later work goes to new processes, which remember nothing."""
        self._generation += 1

    def missing_fits(self, wanted: Sequence[range]) -> Wanted:
        """`wanted` has replications for each scenario. Those that share a cell may need different counts."""
        ranges: dict[int, range] = {}
        for cells, share in zip(self.store.cells.of_fits, wanted, strict=True):
            ranges.update((cell, share) for cell in cells if len(share) > len(ranges.get(cell, ())))
        cell, replication = _pairs(ranges)
        return by_cell(cell, replication, self.store.current.at(cell, replication) < 0)

    def missing_measures(self) -> Wanted:
        slots, cells = self.store.current, self.store.cells
        numbers = range(cells.fit_count, len(cells.all))
        cell, replication = _pairs(
            {each: range(1, slots.lengths[cells.all[each].fits[0]] + 1) for each in numbers}
        )
        if not len(cell):
            return {}
        fitted = slots.succeeded(slots.at(cells.fit_table[cell, 0], replication))
        return by_cell(cell, replication, fitted & (slots.at(cell, replication) < 0))

    def works(self, wanted: Wanted, only_draw: bool = False, with_measures: bool = False) -> list[Work]:
        """Work for these cells, in which each data set is drawn once for all that can share a process.

        Args:
            wanted: Replications by cell, in the order in which to do them.
            only_draw: Call no method, and give only the digests of the data.
            with_measures: Compute the stored measures of these fits too, where the data are still at hand.
        """
        together: dict[tuple[Any, ...], dict[int, Integers]] = defaultdict(dict)
        for number, replications in wanted.items():
            cell = self.cells[number]
            data = cell.scenario.data
            key = (self._group(number), cell.measure is None, data.key, *data.parts.values())
            together[key][number] = replications
        works = []
        for (group, *_), own in together.items():
            for cells, replications in _by_replication(own):
                work = self._work(group, cells, replications, only_draw)
                if with_measures and work.inputs is None:
                    work = replace(work, measures=self._measures_beside(group, cells))
                works.append(work)
        return works

    def compile_for(self, works: Iterable[Work]) -> None:
        """Once, before the workers start, so that it is announced once and no fit times out over it."""
        names = set()
        for plugin in {plugin for work in works for plugin in work.plugins}:
            names.update([plugin.use, f"{plugin.module}.{plugin.name}", *plugin.imports])
        methods = methods_behind(names)
        if methods:
            from simstudy.estimators.cache import ensure_compiled

            ensure_compiled(sorted(methods))

    def _group(self, cell: int) -> str:
        """All share their processes, but for a plug-in that changes a library."""
        shared = f"{self.run} {self._generation}"
        if self.plugin(cell).changes_libraries:
            return f"{shared} {_owner(self.cells[cell])}"
        return shared

    def _work(self, group: str, cells: list[int], replications: Integers, only_draw: bool) -> Work:
        data = self.cells[cells[0]].scenario.data
        generator = self.plugins[data.generator.use] if data.generator else None
        kind = find_kind(self.study.kind)
        files = {digest: kind.read_file(options, self.study.folder) for digest, options in data.files.items()}
        inputs = None
        jobs: tuple[Job, ...]
        if only_draw:
            jobs = (Job(tuple(cells), None),)
        elif self.cells[cells[0]].measure:
            jobs = tuple(map(self._measure_job, cells))
            inputs = self._stored_inputs(cells, replications)
        else:
            jobs = self._method_jobs(cells)
        return Work(group, self.study.kind, data, generator, files, jobs, replications, inputs=inputs)

    def _method_jobs(self, cells: list[int]) -> tuple[Job, ...]:
        """One job for each call, which the labels of one `gives` share."""
        by_call = defaultdict(list)
        for cell in cells:
            method = self.cells[cell].method
            by_call[method.call.key if method.gives else cell].append(cell)
        jobs = []
        for own in by_call.values():
            first = self.cells[own[0]]
            labels = [self.cells[cell].method.gives for cell in own]
            job = Job(
                tuple(own),
                self.plugin(own[0]),
                owner=_owner(first),
                parameters=first.method.call.parameters,
                stream_key=first.method.call.stream_key,
                asks=first.method.asks,
                tuning=first.method.tuning,
                gives=tuple(label for label in labels if label),
            )
            jobs.append(job)
        return tuple(jobs)

    def _measure_job(self, number: int) -> Job:
        cell = self.cells[number]
        plugin = self.plugin(number)
        assert cell.measure
        takes_truth, asks = measure_asks(plugin.signature)
        asks = [name for name in asks if name not in cell.measure.parameters]
        return Job(
            (number,),
            plugin,
            owner=_owner(cell),
            parameters=cell.measure.parameters,
            stream_key=plugin.use,
            asks=tuple(asks),
            fits=cell.fits,
            takes_truth=takes_truth,
            others=self.study.method_labels if "others" in asks else (),
        )

    def _measures_beside(self, group: str, fits: list[int]) -> tuple[Job, ...]:
        """The measures that need no other fits than these, nor other rows, and may share their process."""
        parts = self.cells[fits[0]].scenario.data.parts
        at_hand = set(fits)
        jobs = []
        for fit in fits:
            for number in self._measures_of[fit]:
                cell = self.cells[number]
                has_inputs = at_hand.issuperset(cell.fits) and cell.scenario.data.parts == parts
                if has_inputs and self._group(number) == group:
                    jobs.append(self._measure_job(number))
        return tuple(jobs)

    @cached_property
    def _measures_of(self) -> dict[int, list[int]]:
        """The cells of measures, by the cell of the fits that they measure."""
        found = defaultdict(list)
        for number, cell in enumerate(self.cells):
            if cell.measure:
                found[cell.fits[0]].append(number)
        return found

    def _stored_inputs(self, cells: list[int], replications: Integers) -> Integers:
        """`Work.inputs` for these cells of measures."""
        slots = self.store.current
        fits = self.store.cells.fit_table[cells]
        rows = slots.at(np.maximum(fits, 0), replications[:, None, None])
        rows = np.where((fits >= 0) & slots.succeeded(rows), rows, -1)
        basis = slots.inputs_digest(np.array(cells), replications[:, None])
        return np.concatenate([basis[..., None], rows], axis=-1)


def _owner(cell: StoreCell) -> str:
    """The name of what is called for a cell. The labels of one `gives` go by the first of them."""
    method = cell.method
    if cell.measure or not method.gives:
        return cell.owner
    siblings = (other for other in cell.scenario.methods if other.gives and other.call.key == method.call.key)
    return next(siblings).label


def _by_replication(wanted: Wanted) -> list[tuple[list[int], Integers]]:
    """Sets of cells, each with the replications that just those cells want."""
    cells = list(wanted)
    first = wanted[cells[0]]
    if all(np.array_equal(first, replications) for replications in wanted.values()):
        return [(cells, first)]
    wanting = defaultdict(list)
    for cell, replications in wanted.items():
        for replication in replications.tolist():
            wanting[replication].append(cell)
    by_cells = defaultdict(list)
    for replication, own in wanting.items():
        by_cells[tuple(own)].append(replication)
    return [(list(own), np.array(replications, np.int64)) for own, replications in by_cells.items()]


def _pairs(ranges: Mapping[int, range]) -> tuple[Integers, Integers]:
    """Each cell with each of its replications."""
    cell, start, step, length = (
        np.array([(c, r.start, r.step, len(r)) for c, r in ranges.items()], np.int64).reshape(-1, 4).T
    )
    within = np.arange(length.sum()) - np.repeat(length.cumsum() - length, length)
    return np.repeat(cell, length), np.repeat(start, length) + np.repeat(step, length) * within


def by_cell(cell: Integers, replication: Integers, kept: Any = slice(None)) -> Wanted:
    order = np.argsort(cell[kept], kind="stable")
    cell, replication = cell[kept][order], replication[kept][order].astype(np.int64)
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    return dict(zip(cell[starts].tolist(), np.split(replication, starts[1:]), strict=False))
