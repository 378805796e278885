"""Cuts work into tasks of a few seconds each, from the pace of those that have come back."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from simstudy.records import Integers
from simstudy.records.batch import Batch, Ragged
from simstudy.store.store import Store
from simstudy.workers.executor import Executor
from simstudy.workers.task import TASK_SECONDS, Done, Task
from simstudy.workers.work import Work

_MOST_STEPS = 30_000
_MOST_WORKS = 1000
_LONGEST_SECONDS = 0.7 * TASK_SECONDS
_SHORTEST_SECONDS = 0.05
_MOST_BYTES = 2**25
_FIRST_MEASURED = 100
_GROWTH = 1.2


class Schedule:
    """Goes through one group after another, so that few child processes are alive at a time."""

    def __init__(self, works: Iterable[Work], store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._groups: dict[str, deque[Work]] = {}
        self._pace: dict[object, float] = {}
        self._most_measured = _FIRST_MEASURED
        self._steps = 0
        for work in works:
            self._groups.setdefault(work.group, deque()).append(work)
            self._steps += len(work)

    def __bool__(self) -> bool:
        return self._steps > 0

    def tasks(self, jobs: int, stop: threading.Event) -> Iterator[Task]:
        while not stop.is_set() and (works := self._next(jobs)):
            yield Task(works, self._store.study.timeout, self._inputs(works))

    def note(self, done: Done) -> None:
        with self._lock:
            if steps := sum(done.steps):
                last = next(
                    work for work, count in zip(done.works[::-1], done.steps[::-1], strict=True) if count
                )
                self._pace[last.jobs[0].cell] = self._pace[last.group] = done.seconds / steps
            self._groups[done.works[0].group].extendleft(reversed(done.left))
            self._steps += sum(map(len, done.left))

    def _next(self, jobs: int) -> tuple[Work, ...]:
        with self._lock:
            queue, works = next(filter(None, self._groups.values()), None), list[Work]()
            room = self._size(queue[0], jobs) if queue else 0
            while queue and room > 0 and len(works) < _MOST_WORKS:
                work = queue.popleft()
                first = work.first(math.ceil(room / len(work.jobs))) if len(work) > room else work
                if len(first) < len(work):
                    queue.appendleft(work.after(len(first)))
                    work = first
                works.append(work)
                room -= len(work)
                self._steps -= len(work)
            return tuple(works)

    def _size(self, work: Work, jobs: int) -> float:
        """Tasks shrink towards the end, so that the workers finish together."""
        share = self._steps if jobs == 1 else self._steps / (3 * jobs)
        if pace := self._pace.get(work.jobs[0].cell) or self._pace.get(work.group):
            share = min(max(share, _SHORTEST_SECONDS / pace), _LONGEST_SECONDS / pace)
        return min(share, _MOST_STEPS if work.inputs is None else self._most_measured)

    def _inputs(self, works: tuple[Work, ...]) -> tuple[Integers, Batch] | None:
        wanted = [work.inputs[..., 1:].ravel() for work in works if work.inputs is not None]
        if not wanted:
            return None
        rows = np.unique(np.concatenate(wanted))
        batch = self._store.batch(rows := rows[rows >= 0])
        size = sum(len(column.content) for column in batch.columns.values() if isinstance(column, Ragged))
        self._most_measured = min(_MOST_STEPS, math.ceil(_MOST_BYTES * sum(map(len, works)) / (size + 1)))
        return rows, batch


def perform(
    works: Iterable[Work], store: Store, executor: Executor, stop: threading.Event | None = None
) -> Iterator[Done]:
    """Once `stop` is set, no further task is begun."""
    schedule, stop = Schedule(works, store), stop or threading.Event()
    while schedule and not stop.is_set():  # the last tasks may have come back unfinished
        jobs, pause = executor.count_jobs(), threading.Event()
        for done in executor.map(schedule.tasks(jobs, pause)):
            schedule.note(done)
            yield done
            # joblib cannot widen a call, so one that new workers could join is ended early.
            if stop.is_set() or executor.count_jobs() > _GROWTH * jobs:
                pause.set()
