"""Turns the replications that cells want into work, in which each data set is drawn once."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.plugins.plugin import Plugin
from simstudy.records import Integers
from simstudy.store.cells import StoreCell
from simstudy.store.store import Store
from simstudy.study.calls import measure_asks
from simstudy.study.kinds import find_kind
from simstudy.workers.work import Job, Work

Wanted = Mapping[int, Integers]
"""Replications by cell."""


class WorkMaker:
    """Puts together all that can share a data set and a process.

    Args:
        store: Has the study, its cells, and the fits that measures need.
        plugins: The study's plug-ins, by `use`.
        plugin_of: Gives the plug-in that computes a cell.
        shared_group: The name of the processes that these works go to.
    """

    def __init__(
        self,
        store: Store,
        plugins: Mapping[str, Plugin],
        plugin_of: Callable[[int], Plugin],
        shared_group: str,
    ) -> None:
        self._store = store
        self._study = store.study
        self._cells = store.cells.all
        self._plugins = plugins
        self._plugin_of = plugin_of
        self._shared_group = shared_group

    def works(self, wanted: Wanted, only_draw: bool, with_measures: bool) -> list[Work]:
        together: dict[tuple[Any, ...], dict[int, Integers]] = defaultdict(dict)
        for number, replications in wanted.items():
            cell = self._cells[number]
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

    def _group(self, cell: int) -> str:
        """All share their processes, but for a plug-in that changes a library."""
        if self._plugin_of(cell).changes_libraries:
            return f"{self._shared_group} {_owner(self._cells[cell])}"
        return self._shared_group

    def _work(self, group: str, cells: list[int], replications: Integers, only_draw: bool) -> Work:
        data = self._cells[cells[0]].scenario.data
        generator = self._plugins[data.generator.use] if data.generator else None
        kind = find_kind(self._study.kind)
        files = {
            digest: kind.read_file(options, self._study.folder) for digest, options in data.files.items()
        }
        inputs = None
        jobs: tuple[Job, ...]
        if only_draw:
            jobs = (Job(tuple(cells), None),)
        elif self._cells[cells[0]].measure:
            jobs = tuple(map(self._measure_job, cells))
            inputs = self._stored_inputs(cells, replications)
        else:
            jobs = self._method_jobs(cells)
        return Work(group, self._study.kind, data, generator, files, jobs, replications, inputs=inputs)

    def _method_jobs(self, cells: list[int]) -> tuple[Job, ...]:
        """One job for each call, which the labels of one `gives` share."""
        by_call = defaultdict(list)
        for cell in cells:
            method = self._cells[cell].method
            by_call[method.call.key if method.gives else cell].append(cell)
        jobs = []
        for own in by_call.values():
            first = self._cells[own[0]]
            labels = [self._cells[cell].method.gives for cell in own]
            job = Job(
                tuple(own),
                self._plugin_of(own[0]),
                owner=_owner(first),
                parameters=first.method.call.parameters,
                stream_key=first.method.call.stream_key,
                asks=first.method.asks,
                tuning=first.method.tuning,
                terms=first.method.terms,
                gives=tuple(label for label in labels if label),
            )
            jobs.append(job)
        return tuple(jobs)

    def _measure_job(self, number: int) -> Job:
        cell = self._cells[number]
        plugin = self._plugin_of(number)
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
            others=self._study.method_labels if "others" in asks else (),
        )

    def _measures_beside(self, group: str, fits: list[int]) -> tuple[Job, ...]:
        """The measures that need no other fits than these, nor other rows, and may share their process."""
        parts = self._cells[fits[0]].scenario.data.parts
        at_hand = set(fits)
        jobs = []
        for fit in fits:
            for number in self._measures_of[fit]:
                cell = self._cells[number]
                has_inputs = at_hand.issuperset(cell.fits) and cell.scenario.data.parts == parts
                if has_inputs and self._group(number) == group:
                    jobs.append(self._measure_job(number))
        return tuple(jobs)

    @cached_property
    def _measures_of(self) -> dict[int, list[int]]:
        """The cells of measures, by the cell of the fits that they measure."""
        found = defaultdict(list)
        for number, cell in enumerate(self._cells):
            if cell.measure:
                found[cell.fits[0]].append(number)
        return found

    def _stored_inputs(self, cells: list[int], replications: Integers) -> Integers:
        """`Work.inputs` for these cells of measures."""
        current = self._store.current
        fits = self._store.cells.fit_table[cells]
        rows = current.at(np.maximum(fits, 0), replications[:, None, None])
        rows = np.where((fits >= 0) & current.succeeded(rows), rows, -1)
        digests = current.inputs_digest(np.array(cells), replications[:, None])
        return np.concatenate([digests[..., None], rows], axis=-1)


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
