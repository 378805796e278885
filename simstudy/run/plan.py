"""A study together with its code as that is now, and the work that a folder lacks for it."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.estimators.catalog import METHODS
from simstudy.plugins.describe import Plugins, builtin_plugin
from simstudy.plugins.plugin import Plugin
from simstudy.records import Integers
from simstudy.store.store import Store
from simstudy.study.calls import measure_asks
from simstudy.study.kinds import find_kind
from simstudy.workers.executor import Executor
from simstudy.workers.task import StateTask
from simstudy.workers.work import Job, Work

Wanted = Mapping[int, Integers]
"""Replications by cell."""

_TRUSTED = "trusted"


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
        if measure and measure.quantity.function:
            return builtin_plugin(str(measure.quantity.compute), measure.quantity.function, self.study.folder)
        return self.plugins[str(measure.quantity.compute) if measure else self.cells[cell].method.call.use]

    def look_at_dependencies(self, executor: Executor) -> None:
        """Bring the store's `state` up to date. Python source is taken as it was when the run began."""
        used = self.store.dependencies(np.flatnonzero(self.store.index["cell"] >= 0))
        names = list(dict.fromkeys(name for origin in used for name in origin))
        sources: dict[bool, dict[str, bytes]] = {True: {}, False: {}}
        for plugin in self.plugins.values():
            sources[plugin.language == "r"] |= plugin.snapshot
        state = (
            executor.run(StateTask(names, self.study.folder, sources[False], sources[True])) if names else {}
        )
        before, self.store.state = self.store.state, state
        if any(
            state.get(name, digest) != before.get(name, digest)
            for origin in used
            for name, digest in origin.items()
        ):
            self.store.reconsider()

    def renew_workers(self) -> None:
        """Later work goes to new processes, which remember nothing."""
        self._generation += 1

    def missing_fits(self, wanted: Sequence[range]) -> Wanted:
        """`wanted` has replications for each scenario. Those that share a cell may need different counts."""
        ranges: dict[int, range] = {}
        for cells, share in zip(self.store.cells.of_fits, wanted, strict=True):
            ranges.update((cell, share) for cell in cells if len(share) > len(ranges.get(cell, ())))
        cell, replication = _pairs(ranges)
        return by_cell(cell, replication, self.store.slots.at(cell, replication) < 0)

    def missing_measures(self) -> Wanted:
        slots, cells = self.store.slots, self.store.cells
        numbers = range(cells.fit_count, len(cells.all))
        cell, replication = _pairs(
            {each: range(1, slots.lengths[cells.all[each].fits[0]] + 1) for each in numbers}
        )
        if not len(cell):
            return {}
        fitted = slots.succeeded(slots.at(cells.fit_table[cell, 0], replication))
        return by_cell(cell, replication, fitted & (slots.at(cell, replication) < 0))

    def works(self, wanted: Wanted, only_draw: bool = False) -> list[Work]:
        """Jobs that share a process and a data set go together, so that it is drawn once."""
        together: dict[tuple[Any, ...], list[int]] = {}
        for cell, replications in wanted.items():
            own, data = self.cells[cell], self.cells[cell].scenario.data
            key = (
                self._group(cell),
                data.key,
                *data.parts.values(),
                own.measure and own.measure.source,
                replications.tobytes(),
            )
            together.setdefault(key, []).append(cell)
        return [self._work(key[0], cells, wanted[cells[0]], only_draw) for key, cells in together.items()]

    def _group(self, cell: int) -> str:
        """Each of a user's methods and measures has processes of its own."""
        own, plugin = self.cells[cell], self.plugin(cell)
        name = plugin.use if own.measure else f"{own.method.label} {plugin.use}"
        return f"{self.run} {self._generation} {_TRUSTED if plugin.is_trusted else name}"

    def _work(self, group: str, cells: list[int], replications: Integers, only_draw: bool) -> Work:
        study, data, inputs = self.study, self.cells[cells[0]].scenario.data, None
        if self.cells[cells[0]].measure:
            slots, fits = self.store.slots, np.array([self.cells[cell].fits for cell in cells])
            rows = slots.at(fits, replications[:, None, None])
            basis = slots.basis(np.array(cells), replications[:, None])
            inputs = np.concatenate([basis[..., None], np.where(slots.succeeded(rows), rows, -1)], axis=-1)
        jobs = tuple(Job(cell, None) if only_draw else self._job(cell) for cell in cells)
        generator = self.plugins[data.generator.use] if data.generator else None
        files = {
            digest: find_kind(study.kind).read_file(options, study.folder)
            for digest, options in data.files.items()
        }
        return Work(group, study.kind, data, generator, files, jobs, replications, inputs)

    def _job(self, cell: int) -> Job:
        method, measure, plugin = self.cells[cell].method, self.cells[cell].measure, self.plugin(cell)
        if measure is None:
            return Job(
                cell, plugin, method.call.parameters, method.call.stream_key, method.asks, method.tuning
            )
        takes_truth, asks = measure_asks(plugin.signature)
        asks = [name for name in asks if name not in measure.parameters]
        others = self.study.method_labels if "others" in asks else ()
        return Job(
            cell, plugin, measure.parameters, plugin.use, tuple(asks), takes_truth=takes_truth, others=others
        )

    def compile_for(self, works: Iterable[Work]) -> None:
        """Once, before the workers start, so that it is announced once and no fit times out over it."""
        plugins = {job.plugin for work in works for job in work.jobs if job.plugin}
        names = {plugin.use for plugin in plugins} & METHODS.keys()
        imports = {name for plugin in plugins for name in (*plugin.imports, f"{plugin.module}.{plugin.name}")}
        names |= {
            name
            for name, regressor in (("mte", "MTELasso"), ("lad_lasso", "LADLasso"))
            if f"simstudy.{regressor}" in imports
        }
        if names:
            from simstudy.estimators.cache import ensure_compiled

            ensure_compiled(sorted(names))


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
