"""Cuts work into tasks of a few seconds each, from the pace of those that have come back."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator

from simstudy.engine.executor import Executor
from simstudy.engine.tasks import TASK_SECONDS, FitTask, Fitted
from simstudy.engine.work import Work

_MOST_FITS = 20_000
_LONGEST_SECONDS = 0.7 * TASK_SECONDS
_SHORTEST_SECONDS = 0.05
_GROWTH = 1.2


class Backlog:
    """Goes through one isolation group after another, so that few child processes are alive at a time."""

    def __init__(self, works: Iterable[Work]) -> None:
        self._lock = threading.Lock()
        self._groups: dict[str, deque[Work]] = {}
        self._pace: dict[str, float] = {}
        self._fits = 0
        for work in works:
            self._groups.setdefault(work.group, deque()).append(work)
            self._fits += len(work)

    def __bool__(self) -> bool:
        return self._fits > 0

    def tasks(self, jobs: int, stop: threading.Event) -> Iterator[FitTask]:
        while not stop.is_set() and (work := self._next(jobs)):
            yield FitTask(work)

    def note(self, fitted: Fitted) -> None:
        with self._lock:
            if len(fitted):
                for key in (fitted.work.methods[0].cell, fitted.work.group):  # the group's is a first guess
                    self._pace[key] = fitted.seconds / len(fitted)
            self._groups[fitted.work.group].extendleft(reversed(fitted.left))
            self._fits += sum(map(len, fitted.left))

    def _next(self, jobs: int) -> Work | None:
        with self._lock:
            queue = next(filter(None, self._groups.values()), None)
            if queue is None:
                return None
            work = queue.popleft()
            work, rest = work.split(math.ceil(self._size(work, jobs) / len(work.methods)))
            if len(rest):
                queue.appendleft(rest)
            self._fits -= len(work)
            return work

    def _size(self, work: Work, jobs: int) -> float:
        """Tasks shrink towards the end, so that the workers finish together."""
        share = self._fits if jobs == 1 else self._fits / (3 * jobs)
        if pace := self._pace.get(work.methods[0].cell) or self._pace.get(work.group):
            share = min(max(share, _SHORTEST_SECONDS / pace), _LONGEST_SECONDS / pace)
        return min(share, _MOST_FITS)


def perform(works: Iterable[Work], executor: Executor) -> Iterator[Fitted]:
    backlog = Backlog(works)
    while backlog:  # the last tasks may have come back unfinished
        jobs, outgrown = executor.count_jobs(), threading.Event()
        for fitted in executor.map(backlog.tasks(jobs, outgrown)):
            backlog.note(fitted)
            yield fitted
            if executor.count_jobs() > _GROWTH * jobs:  # workers have joined, and joblib cannot widen a call
                outgrown.set()
