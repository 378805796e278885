"""How long some work will take, from a few trial fits that are not stored."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from statistics import fmean

from simstudy.engine.executor import Executor
from simstudy.engine.planning import Plan, compile_for
from simstudy.engine.tasks import FitTask
from simstudy.engine.work import Work
from simstudy.store.rows import OK, TIMEOUT, split_row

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


def forecast(plan: Plan, works: list[Work], executor: Executor) -> Forecast:
    compile_for(works)
    by_label: dict[str, list[Work]] = {}
    for work in works:
        for method in work.methods:
            label = plan.targets[method.cell].method.label
            by_label.setdefault(label, []).append(replace(work, methods=(method,)))
    result = Forecast()
    for label, own in by_label.items():
        paces = _time(label, own, executor, result)
        usual = fmean(paces.values())
        result.seconds += sum(len(work) * paces.get(work, usual) for work in own)
    return result


def _time(label: str, works: list[Work], executor: Executor, result: Forecast) -> dict[Work, float]:
    """Seconds per fit, in as many of one method's scenarios as there is time for."""
    paces, spent = {}, 0.0
    for work in _spread(works):
        limit = min(work.timeout or _LONGEST_FIT_SECONDS, _LONGEST_FIT_SECONDS)
        [trial] = executor.map(
            [FitTask(replace(work.split(_MOST_FITS)[0], timeout=limit), _SECONDS_PER_TRIAL)]
        )
        paces[work] = trial.seconds / max(len(trial), 1)
        for _, outcome in map(split_row, trial.rows[0]):
            if outcome.status == TIMEOUT and limit != work.timeout:
                result.cut_short = True
            elif outcome.status != OK:
                result.failures.setdefault(label, outcome.message)
        spent += trial.seconds
        if spent > _SECONDS_PER_METHOD:
            break
    return paces


def _spread(works: list[Work]) -> Iterator[Work]:
    """From both ends of the grid in turn, since levels tend to be listed from small to large."""
    last = len(works) - 1
    places = sorted(
        {round(last * step / (_SCENARIOS_PER_METHOD - 1)) for step in range(_SCENARIOS_PER_METHOD)}
    )
    in_turn = (place for pair in zip_longest(reversed(places), places) for place in pair)
    return (works[place] for place in dict.fromkeys(in_turn))
