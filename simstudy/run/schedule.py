"""Cuts work into tasks of a few seconds each, from the pace of those that have come back."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from simstudy.records.batch import Ragged
from simstudy.store.store import Store
from simstudy.workers.executor import Executor
from simstudy.workers.task import Done, Task
from simstudy.workers.work import Work
from simstudy.workers.worker import TASK_SECONDS, StoredFits

_MOST_STEPS = 30_000
_MOST_WORKS = 1000
_LONGEST_SECONDS = 0.7 * TASK_SECONDS  # so that a task is seldom cut short
_SHORTEST_SECONDS = 0.05
_TASKS_LEFT_PER_JOB = 3
_MOST_STORED_BYTES = 2**25
_FIRST_MEASURED_STEPS = 100
_GROWTH_WORTH_A_PAUSE = 1.2


class Schedule:
    """The work that is left. It goes through one group after another, so that few processes are alive."""

    def __init__(self, works: Iterable[Work], store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()  # joblib's threads draw tasks, while the main one notes results
        self._queues: dict[str, deque[Work]] = {}
        self._pace_of_cell: dict[int, float] = {}  # in seconds for each step
        self._pace_of_group: dict[str, float] = {}
        self._most_measured_steps = _FIRST_MEASURED_STEPS
        self._steps_left = 0
        for work in works:
            self._queues.setdefault(work.group, deque()).append(work)
            self._steps_left += len(work)

    def __bool__(self) -> bool:
        return self._steps_left > 0

    def tasks(self, jobs: int, stop: threading.Event) -> Iterator[Task]:
        """Tasks for so many jobs, until there is no work left or `stop` is set."""
        while not stop.is_set():
            works = self._take(jobs)
            if not works:
                return
            yield Task(works, self._store.study.timeout, self._stored_fits(works))

    def note(self, done: Done) -> None:
        """Learn a task's pace, and take back what it left."""
        begun = [work for work, steps in zip(done.works, done.steps, strict=True) if steps]
        group = done.works[0].group
        with self._lock:
            if begun:
                pace = done.seconds / sum(done.steps)
                self._pace_of_cell[_first_cell(begun[-1])] = pace
                self._pace_of_group[group] = pace
            self._queues[group].extendleft(reversed(done.left))
            self._steps_left += sum(map(len, done.left))

    def _take(self, jobs: int) -> tuple[Work, ...]:
        """The works of the next task, which end with a whole replication."""
        with self._lock:
            queue = next(filter(None, self._queues.values()), None)
            if queue is None:
                return ()
            works: list[Work] = []
            room = self._task_steps(queue[0], jobs)
            while queue and room > 0 and len(works) < _MOST_WORKS:
                work = queue.popleft()
                part = work.first(math.ceil(room / len(work.jobs))) if len(work) > room else work
                if len(part) < len(work):
                    queue.appendleft(work.after(len(part)))
                works.append(part)
                room -= len(part)
                self._steps_left -= len(part)
            return tuple(works)

    def _task_steps(self, work: Work, jobs: int) -> float:
        """The size of a task that starts with this work. Tasks shrink so that workers finish together."""
        steps: float = self._steps_left
        if jobs > 1:
            steps /= _TASKS_LEFT_PER_JOB * jobs
        pace = self._pace_of_cell.get(_first_cell(work)) or self._pace_of_group.get(work.group)
        if pace:
            steps = min(max(steps, _SHORTEST_SECONDS / pace), _LONGEST_SECONDS / pace)
        return min(steps, _MOST_STEPS if work.inputs is None else self._most_measured_steps)

    def _stored_fits(self, works: tuple[Work, ...]) -> StoredFits | None:
        """The fits that these works measure. Their size limits that of later tasks."""
        wanted = [work.inputs[..., 1:].ravel() for work in works if work.inputs is not None]
        if not wanted:
            return None
        rows = np.unique(np.concatenate(wanted))
        rows = rows[rows >= 0]
        batch = self._store.batch(rows)
        size = sum(len(column.content) for column in batch.columns.values() if isinstance(column, Ragged))
        bytes_per_step = (size + 1) / sum(map(len, works))
        self._most_measured_steps = min(_MOST_STEPS, math.ceil(_MOST_STORED_BYTES / bytes_per_step))
        return StoredFits(rows, batch)


def _first_cell(work: Work) -> int:
    return work.jobs[0].cells[0]


def perform(
    works: Iterable[Work], store: Store, executor: Executor, stop: threading.Event | None = None
) -> Iterator[Done]:
    """Do these works, and yield what comes of each task. Nothing is stored.

    Args:
        works: What is to be done.
        store: Has the fits that the works measure.
        executor: Runs the tasks.
        stop: Once this is set, no further task is begun.
    """
    schedule = Schedule(works, store)
    stop = stop or threading.Event()
    while schedule and not stop.is_set():  # the last tasks may have come back unfinished
        jobs = executor.count_jobs()
        pause = threading.Event()
        for done in executor.map(schedule.tasks(jobs, pause)):
            schedule.note(done)
            yield done
            # joblib cannot widen a call, so one that new workers could join is ended early.
            if stop.is_set() or executor.count_jobs() > _GROWTH_WORTH_A_PAUSE * jobs:
                pause.set()
