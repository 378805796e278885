"""The units that joblib hands out. Each drives a child process, and turns its death into a result."""

import math
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from simstudy.engine import worker
from simstudy.engine.pool import Pool
from simstudy.engine.work import Work
from simstudy.errors import InputError
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.process import Child, Died
from simstudy.store.batches import Batch
from simstudy.store.manifest import library_versions
from simstudy.store.rows import CRASH, NO_DATA, TIMEOUT, Draw, Outcome, Row

# A task returns after this long, or at the end of the fit that is then running. No more is ever lost.
TASK_SECONDS = 3.0


@dataclass(frozen=True)
class Fitted:
    """What came of `work`: the rows of each of its methods, and the part that is still to do."""

    work: Work
    rows: list[list[Row]]
    draws: list[Draw]
    left: list[Work]
    seconds: float
    versions: dict[str, str]

    def __len__(self) -> int:
        return sum(map(len, self.rows))


@dataclass(frozen=True)
class FitTask:
    """With no methods, it only draws."""

    work: Work
    seconds: float = TASK_SECONDS

    def run(self, pool: Pool) -> Fitted:
        start = death = None
        try:
            with pool.borrow(self.work.group, self._prepare) as child:
                self._prepare(child)
                start = perf_counter()
                try:
                    child.call(worker.fit, self.work, self.seconds)
                finally:
                    reports = child.reports()
        except Died as died:
            death = died
        # A signal from outside says nothing about the fit, unless it comes again, as for want of memory.
        again = death is not None and death.killed and not self.work.was_killed
        if start is None:
            if not again:
                raise InputError(f"cannot load {self._plugins()} on a worker: {death}")
            return self._result([], math.nan, again)
        if death and not again:
            reports += self._failure(reports, death)
        return self._result(reports, perf_counter() - start, again)

    def _prepare(self, child: Child) -> None:
        child.call(worker.prepare, self.work)

    def _plugins(self) -> str:
        plugins = (self.work.data.generator, *(method.plugin for method in self.work.methods))
        return ", ".join(plugin.code.use for plugin in plugins if plugin) or "simstudy"

    def _failure(self, reports: list[Any], death: Died) -> list[Any]:
        """The reports that the child would have made of the step that it died in."""
        done, place = divmod(len(reports), len(self.work.methods) + 1)
        if done == len(self.work.replications):
            return []
        if place == 0:
            outcome = Outcome(NO_DATA, f"the generator failed: {death}")
            return [Draw(int(self.work.replications[done])), *[outcome] * len(self.work.methods)]
        if death.timed_out and (limit := self.work.timeout):
            return [Outcome(TIMEOUT, f"no result after {limit:g} s", seconds=limit)]
        return [Outcome(CRASH, str(death))]

    def _result(self, reports: list[Any], seconds: float, again: bool) -> Fitted:
        stride = len(self.work.methods) + 1
        draws = reports[::stride]
        rows = [
            [draw + outcome for draw, outcome in zip(draws, reports[place::stride], strict=False)]
            for place in range(1, stride)
        ]
        if not rows:
            return Fitted(self.work, [], [Draw(*draw) for draw in draws], [], seconds, library_versions())
        left = [replace(work, was_killed=False) for work in self.work.after(sum(map(len, rows)))]
        if again and left:
            suspect, rest = left[0].split(1)
            others = replace(suspect, methods=suspect.methods[1:])
            left[:1] = filter(
                len, [replace(suspect, methods=suspect.methods[:1], was_killed=True), others, rest]
            )
        return Fitted(self.work, rows, [], left, seconds, library_versions())


@dataclass(frozen=True)
class Measured:
    """A replication, a value and a message for each fit of the task with this `ticket`."""

    ticket: int
    values: list[tuple[int, float, str]]


@dataclass(frozen=True)
class MeasureTask:
    ticket: int
    plugin: Plugin
    batches: list[Batch]

    def run(self, pool: Pool) -> Measured:
        return Measured(self.ticket, [value for batch in self.batches for value in self._values(batch, pool)])

    def _values(self, batch: Batch, pool: Pool) -> list[tuple[int, float, str]]:
        values: list[tuple[int, float, str]] = []
        killed_at = None
        while len(values) < len(batch):
            try:
                with pool.borrow(f"measure {self.plugin.code.use} {self.plugin.fingerprint}") as child:
                    try:
                        child.call(worker.measure, self.plugin, batch.take(slice(len(values), None)))
                    finally:
                        values += child.reports()
            except Died as death:
                if death.killed and killed_at != len(values):
                    killed_at = len(values)
                elif len(values) < len(batch):
                    values.append((int(batch.replication[len(values)]), math.nan, str(death)))
        return values
