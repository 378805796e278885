"""How long some work will take, from a few trial fits that are not stored."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import fmean

from simstudy.records.batch import OK, TIMEOUT
from simstudy.run.plan import Plan, Wanted
from simstudy.workers.executor import Executor
from simstudy.workers.task import Task

_SCENARIOS_PER_METHOD = 12
_SECONDS_PER_TRIAL = 0.05
_SECONDS_PER_METHOD = 1.0
_LONGEST_FIT_SECONDS = 5.0
_MOST_FITS = 30


@dataclass
class Forecast:
    """`seconds` is for one job, and only a lower bound if a trial was `cut_short`. `failures` is by label."""

    seconds: float = 0.0
    cut_short: bool = False
    failures: dict[str, str] = field(default_factory=dict)


def forecast(plan: Plan, missing: Wanted, executor: Executor) -> Forecast:
    by_label: dict[str, list[int]] = {}
    for cell in missing:
        by_label.setdefault(plan.cells[cell].method.label, []).append(cell)
    result = Forecast()
    for label, cells in by_label.items():
        paces, spent = {}, 0.0
        for cell in _spread(cells):
            seconds, fits = _trial(plan, {cell: missing[cell][:_MOST_FITS]}, executor, result, label)
            paces[cell], spent = seconds / fits, spent + seconds
            if spent > _SECONDS_PER_METHOD:
                break
        usual = fmean(paces.values())
        result.seconds += sum(len(missing[cell]) * paces.get(cell, usual) for cell in cells)
    return result


def _trial(plan: Plan, wanted: Wanted, executor: Executor, result: Forecast, label: str) -> tuple[float, int]:
    """The seconds that it took, and its number of fits."""
    works, timeout = plan.works(wanted), plan.study.timeout
    plan.compile_for(works)
    limit = min(timeout or _LONGEST_FIT_SECONDS, _LONGEST_FIT_SECONDS)
    done = executor.run(Task(tuple(works), limit, seconds=_SECONDS_PER_TRIAL))
    rows = [row for produced in done.produced for row in produced.batch.rows()]
    for row in [*rows, *(row for work in done.left for row in work.failures.values())]:
        if row["status"] == TIMEOUT and limit != timeout:
            result.cut_short = True
        elif row["status"] != OK:
            result.failures.setdefault(label, row["message"])
    return done.seconds, max(len(rows), 1)


def _spread(cells: list[int]) -> Iterator[int]:
    """From both ends of the grid in turn, since levels tend to be listed from small to large."""
    places = sorted(
        {
            round((len(cells) - 1) * step / (_SCENARIOS_PER_METHOD - 1))
            for step in range(_SCENARIOS_PER_METHOD)
        }
    )
    in_turn = (place for pair in zip_longest(reversed(places), places) for place in pair)
    return (cells[place] for place in dict.fromkeys(in_turn))
