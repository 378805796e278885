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


class Backlog:
    """Goes through one isolation group after another, so that few child processes are alive at a time."""

    def __init__(self, works: Iterable[Work], jobs: int) -> None:
        self._jobs = jobs
        self._lock = threading.Lock()
        self._groups: dict[str, deque[Work]] = {}
        self._pace: dict[str, float] = {}
        self._fits = 0
        for work in works:
            self._groups.setdefault(work.group, deque()).append(work)
            self._fits += len(work)

    def __bool__(self) -> bool:
        return self._fits > 0

    def tasks(self) -> Iterator[FitTask]:
        while work := self._next():
            yield FitTask(work)

    def note(self, fitted: Fitted) -> None:
        with self._lock:
            if len(fitted):
                self._pace[fitted.work.methods[0].cell] = fitted.seconds / len(fitted)
            self._groups[fitted.work.group].extendleft(reversed(fitted.left))
            self._fits += sum(map(len, fitted.left))

    def _next(self) -> Work | None:
        with self._lock:
            queue = next(filter(None, self._groups.values()), None)
            if queue is None:
                return None
            work = queue.popleft()
            work, rest = work.split(math.ceil(self._size(work) / len(work.methods)))
            if len(rest):
                queue.appendleft(rest)
            self._fits -= len(work)
            return work

    def _size(self, work: Work) -> float:
        """Tasks shrink towards the end, so that the workers finish together."""
        share = self._fits if self._jobs == 1 else self._fits / (3 * self._jobs)
        if pace := self._pace.get(work.methods[0].cell):
            share = min(max(share, _SHORTEST_SECONDS / pace), _LONGEST_SECONDS / pace)
        return min(share, _MOST_FITS)


def perform(works: Iterable[Work], executor: Executor) -> Iterator[Fitted]:
    backlog = Backlog(works, executor.jobs)
    while backlog:  # the last tasks may have come back unfinished
        for fitted in executor.map(backlog.tasks()):
            backlog.note(fitted)
            yield fitted
