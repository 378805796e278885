"""How long some work will take, from a few trial fits that are not stored."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean

from simstudy.records.batch import OK, TIMEOUT, Values
from simstudy.run.plan import Plan, Wanted
from simstudy.workers.executor import Executor
from simstudy.workers.task import Done, Task
from simstudy.workers.work import DRAWING, Work

_MOST_TRIALS = 12
_MOST_REPLICATIONS = 30
_SECONDS_PER_TRIAL = 0.05
_SECONDS_PER_METHOD = 1.0
_LONGEST_FIT_SECONDS = 5.0


@dataclass
class Forecast:
    """What the trials showed.

    Attributes:
        seconds: The expected time on one job.
        cut_short: True if a trial fit was stopped, so that `seconds` is only a lower bound.
        failures: The first message of each method that failed, by its label.
        successes: The labels of the methods that had a successful fit.
    """

    seconds: float = 0.0
    cut_short: bool = False
    failures: dict[str, str] = field(default_factory=dict)
    successes: set[str] = field(default_factory=set)


def forecast(plan: Plan, missing: Wanted, executor: Executor) -> Forecast:
    """Try some of the `missing` fits in scenarios across the grid, and scale their time up."""
    works = plan.works(missing, with_measures=True)
    plan.compile_for(works)
    by_methods = defaultdict(list)
    for work in works:
        by_methods[frozenset(job.owner for job in work.jobs)].append(work)

    result = Forecast()
    for methods, alike in by_methods.items():
        paces = {}
        spent = 0.0
        for work in _spread(alike):
            seconds, steps = _trial(plan, work, executor, result)
            paces[work] = seconds / steps
            spent += seconds
            if spent > _SECONDS_PER_METHOD * len(methods):
                break
        usual = fmean(paces.values())
        result.seconds += sum(len(work) * paces.get(work, usual) for work in alike)
    return result


def _trial(plan: Plan, work: Work, executor: Executor, result: Forecast) -> tuple[float, int]:
    """Do at least one whole replication, note its outcomes, and return its seconds and its steps."""
    timeout = plan.study.timeout
    limit = min(timeout or _LONGEST_FIT_SECONDS, _LONGEST_FIT_SECONDS)
    left = [work.first(_MOST_REPLICATIONS)]
    seconds = 0.0
    steps = 0
    while steps < len(work.jobs):
        done = executor.run(Task(tuple(left), limit, seconds=_SECONDS_PER_TRIAL))
        seconds += done.seconds
        steps += sum(done.steps)
        # Whatever is left was cut short or has crashed, so only its first replication is worth the wait.
        left = [rest.first(1) for rest in done.left]
        for label, row in _outcomes(plan, done):
            if row["status"] == OK:
                result.successes.add(label)
            elif row["status"] == TIMEOUT and limit != timeout:
                result.cut_short = True
            else:
                result.failures.setdefault(label, row["message"])
    return seconds, steps


def _outcomes(plan: Plan, done: Done) -> Iterator[tuple[str, Values]]:
    """Each fit of a task with its method's label, and likewise the step that ended the task's process."""
    for produced in done.produced:
        cell = plan.cells[produced.cell]
        if not cell.measure:
            yield from ((cell.method.label, row) for row in produced.batch.rows())
    for work in done.left:
        for (_, place), outcome in work.failures.items():
            job = work.jobs[0 if place == DRAWING else place]
            yield from ((plan.cells[number].owner, outcome) for number in job.cells)


def _spread(works: list[Work]) -> list[Work]:
    """From both ends of the grid in turn, since levels tend to be listed from small to large."""
    last = len(works) - 1
    places = sorted({round(last * trial / (_MOST_TRIALS - 1)) for trial in range(_MOST_TRIALS)})
    in_turn = chain.from_iterable(zip(reversed(places), places, strict=True))
    return [works[place] for place in dict.fromkeys(in_turn)]
