"""Draws each data set once, and fits every method to it."""

from collections.abc import Iterator, Sequence
from functools import partial
from time import monotonic
from typing import Any

from simstudy.plugins import process
from simstudy.plugins.calling import own_copy
from simstudy.records.keys import content_key
from simstudy.records.streams import Streams
from simstudy.study.kinds import Context
from simstudy.workers.drawing import Drawer, Drawn
from simstudy.workers.failures import failure
from simstudy.workers.loading import load_job
from simstudy.workers.outcomes import Outcome, outcome_for
from simstudy.workers.tuning import Tuner
from simstudy.workers.work import CellRow, Step, Work

_MOST_GROWTH = 8
_MOST_SECONDS_AHEAD = 0.05


class Fitter(Drawer):
    """Does a work whose jobs are methods.

    Where replications are quick, it draws a block of them, and fits one method to them all before the next.
    The same code then stays in the processor's caches, which saves up to a quarter of the time.

    Attributes:
        methods: The loaded plug-in of each job, or None where the job only draws.
        keys: The key that each job is seeded with.
    """

    block_seconds = 0.005

    def __init__(self, work: Work) -> None:
        super().__init__(work)
        self.methods: list[Any] = [job.plugin and load_job(work, job) for job in work.jobs]
        self.keys = [content_key(work.data.draw_key, job.stream_key) for job in work.jobs]
        self._streams = [Streams(key, work.replications.tolist()) for key in self.keys]

    def steps(self) -> Iterator[Step]:
        """Each step that is not done yet, in order. Seeds do not depend on the blocks, so no result does."""
        replications = self.work.replications.tolist()
        places = range(self.work.done, len(self.work.jobs))
        start = 0
        size = 1
        while start < len(replications):
            began = monotonic()
            block = self._draw_block(replications[start : start + size])
            ahead = self._fit_ahead(block) if len(block) > 1 else {}
            last = next(reversed(block))
            for replication, drawn in block.items():
                for place in places:
                    rows = ahead.get((place, replication)) or self._rows(place, replication, drawn)
                    yield Step(replication, place, drawn.context, rows, replication != last)
                places = range(len(self.work.jobs))
            start += len(block)
            size = self._next_size(len(block), monotonic() - began)

    def outcomes(self, place: int, context: Context, replication: int) -> list[Outcome]:
        """Call a job's method, and return what it gave for each cell. What it raises passes through."""
        job = self.work.jobs[place]
        method = self.methods[place]
        if job.tuning:
            return Tuner(job, method, context, partial(self._call, place, context, replication)).outcomes()
        returned = self._call(place, context, replication, context.arguments(), job.parameters)
        return [outcome_for(job, label, returned, method.warnings, context) for label in job.gives or (None,)]

    def _draw_block(self, replications: Sequence[int]) -> dict[int, Drawn]:
        """The data sets of these replications, or of as many of the first as can be held together."""
        block = {}
        for replication in replications:
            drawn = block[replication] = self.draw(replication)
            if replication != replications[-1] and drawn.context and not drawn.context.detach():
                break
        return block

    def _fit_ahead(self, block: dict[int, Drawn]) -> dict[tuple[int, int], list[CellRow]]:
        """Rows by place and replication. Fits that turn out slow are left, to be reported one at a time."""
        deadline = monotonic() + _MOST_SECONDS_AHEAD
        rows: dict[tuple[int, int], list[CellRow]] = {}
        for place in range(len(self.work.jobs)):
            for replication, drawn in block.items():
                if monotonic() > deadline:
                    return rows
                rows[place, replication] = self._rows(place, replication, drawn)
        return rows

    def _next_size(self, size: int, seconds: float) -> int:
        """The number of replications that should take `block_seconds`, given the time of the last block."""
        if seconds * _MOST_GROWTH < self.block_seconds:
            return size * _MOST_GROWTH
        return max(int(size * self.block_seconds / seconds), 1)

    def _rows(self, place: int, replication: int, drawn: Drawn) -> list[CellRow]:
        job = self.work.jobs[place]
        method = self.methods[place]
        context = drawn.context
        if context is None or method is None:
            return [CellRow(cell, False, drawn.values) for cell in job.cells]
        if self.work.failures and (replication, place) in self.work.failures:
            values = drawn.values | self.work.failures[replication, place]
            return [CellRow(cell, False, values) for cell in job.cells]

        position = process.position
        position.begin(replication, place)
        context.used_test = False
        try:
            method.begin()  # before the clock starts, since it may have to start R again
            position.start_clock()
            outcomes = self.outcomes(place, context, replication)
        except BaseException as error:
            outcomes = [Outcome({}, method.warnings, error)] * len(job.cells)
        rows = []
        for cell, outcome in zip(job.cells, outcomes, strict=True):
            values = drawn.values | (failure(outcome.error) if outcome.error else outcome.values)
            values["seconds"] = method.seconds
            if outcome.warnings:
                values["warnings"] = "\n".join(outcome.warnings)
            rows.append(CellRow(cell, context.used_test, values))
        position.stop_clock()
        return rows

    def _call(
        self,
        place: int,
        context: Context,
        replication: int,
        arguments: tuple[Any, ...],
        parameters: dict[str, Any],
    ) -> Any:
        parameters = own_copy(parameters)
        for name in self.work.jobs[place].asks:
            if name == "rng":
                parameters[name] = self._streams[place](replication)
            else:
                parameters[name] = context.supply(name)
        method = self.methods[place]
        method.seed(self.keys[place], replication)
        return method.call(arguments, parameters)
