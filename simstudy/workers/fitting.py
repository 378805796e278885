"""Draws each data set once, and fits every method to it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from simstudy.plugins import process
from simstudy.plugins.calling import own_copy
from simstudy.plugins.returns import BadReturn
from simstudy.records.batch import Values, encode_extras
from simstudy.records.keys import content_key
from simstudy.records.streams import Streams
from simstudy.study.kinds import Context
from simstudy.workers.drawing import Drawer, Drawn
from simstudy.workers.failures import failure
from simstudy.workers.loading import load_job
from simstudy.workers.tuning import Outcome, result_for, tune
from simstudy.workers.work import CellRow, Job, Step, Work


class Fitter(Drawer):
    """Does a work whose jobs are methods.

    Attributes:
        methods: The loaded plug-in of each job, or None where the job only draws.
        keys: The key that each job is seeded with.
    """

    def __init__(self, work: Work) -> None:
        super().__init__(work)
        self.methods: list[Any] = [job.plugin and load_job(job) for job in work.jobs]
        self.keys = [content_key(work.data.draw_key, job.stream_key) for job in work.jobs]
        self._streams = [Streams(key, work.replications.tolist()) for key in self.keys]

    def steps(self) -> Iterator[Step]:
        """Each step that is not done yet, in order."""
        first_place = self.work.done
        for replication in self.work.replications.tolist():
            drawn = self.draw(replication)
            for place in range(first_place, len(self.work.jobs)):
                yield Step(replication, place, drawn.context, self._rows(place, replication, drawn))
            first_place = 0

    def outcomes(self, place: int, context: Context, replication: int) -> list[Outcome]:
        """Call a job's method, and return what it gave for each cell. What it raises passes through."""
        job = self.work.jobs[place]
        method = self.methods[place]
        if job.tuning:
            return tune(job, method, context, partial(self._call, place, context, replication))
        result = self._call(place, context, replication, context.arguments(), job.parameters)
        return _split(job, result, method.warnings)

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
        position.job = place
        context.used_test = False
        try:
            method.begin()  # before the clock starts, since it may have to start R again
            position.start_clock()
            outcomes = self.outcomes(place, context, replication)
        except BaseException as error:
            outcomes = [Outcome(None, method.warnings, error=error)] * len(job.cells)
        rows = []
        for cell, outcome in zip(job.cells, outcomes, strict=True):
            values = drawn.values | _score_or_fail(outcome, context)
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


def _split(job: Job, result: Any, warnings: dict[str, None]) -> list[Outcome]:
    outcomes = []
    for label in job.gives or (None,):
        try:
            outcomes.append(Outcome(result_for(job, label, result, warnings), warnings))
        except BadReturn as error:
            outcomes.append(Outcome(None, warnings, error=error))
    return outcomes


def score(outcome: Outcome, context: Context) -> Values:
    """What is stored of an outcome. Raises its error, or `BadReturn`."""
    if outcome.error:
        raise outcome.error
    values = context.score(outcome.result)
    extras = values.pop("extras", None)
    if outcome.choice:
        extras = (extras or {}) | outcome.choice
    if extras:
        values["extras"] = encode_extras(extras)
    values.setdefault("converged", True)
    if outcome.warnings and _warned_of_convergence(outcome):
        values["converged"] = False
    return values


def _score_or_fail(outcome: Outcome, context: Context) -> Values:
    try:
        return score(outcome, context)
    except BaseException as error:
        return failure(error)


def _warned_of_convergence(outcome: Outcome) -> bool:
    """This is how scikit-learn's estimators say that they have not converged."""
    is_estimator = hasattr(outcome.result, "fit")
    return is_estimator and any(text.startswith("ConvergenceWarning") for text in outcome.warnings)
