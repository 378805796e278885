"""Computes the measures that a run stores: straight after the fits, or later from the stored ones."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from simstudy.plugins import process
from simstudy.plugins.calling import Loaded, own_copy
from simstudy.plugins.returns import finite_number, number
from simstudy.records.batch import OK, Values, inputs_digest
from simstudy.records.foreign import in_python
from simstudy.study.kinds import Context
from simstudy.workers.drawing import Drawer
from simstudy.workers.failures import failure
from simstudy.workers.loading import load_job
from simstudy.workers.work import MEASURING, CellRow, Job, Produced, Step, Work


class StoredFitMeasurer(Drawer):
    """Does a work whose jobs are measures. It draws only what they ask for.

    Args:
        work: One with `inputs`.
        stored: The fits that those name, by row.
    """

    def __init__(self, work: Work, stored: dict[int, Values]) -> None:
        super().__init__(work)
        self._stored = stored

    def steps(self) -> Iterator[Step]:
        """Each step that is not done yet, in order."""
        work = self.work
        assert work.inputs is not None
        measures = [load_job(work, job) for job in work.jobs]
        first_place = work.done
        for replication, inputs in zip(work.replications.tolist(), work.inputs.tolist(), strict=True):
            context = self.contexts(replication)
            for place in range(first_place, len(work.jobs)):
                job = work.jobs[place]
                digest, *rows = inputs[place]
                process.position.begin(replication, place)
                if (replication, place) in work.failures:
                    values = {"replication": replication} | work.failures[replication, place]
                else:
                    fits = [self._stored.get(row) for row in rows[: len(job.fits)]]
                    values = _measure(job, measures[place], context, replication, fits)
                values["inputs_digest"] = digest
                yield Step(replication, place, context, [CellRow(job.cells[0], False, values)])
            first_place = 0


class FreshFitMeasurer:
    """Computes a work's `measures` on each replication's fits, before the next data set is drawn."""

    def __init__(self, work: Work) -> None:
        self._jobs = {job.cells[0]: job for job in work.measures}
        self._measures = [load_job(work, job) for job in work.measures]
        self._fingerprints: dict[int, dict[int, int]] = {}

    def rows(self, steps: Sequence[Step]) -> list[CellRow]:
        """Measure the steps of one replication. A measure that needs an earlier step too is left out."""
        replication = steps[-1].replication
        context = steps[-1].context
        if context is None:
            return []
        process.position.job = MEASURING
        fitted = {row.cell: _as_stored(row.values) for step in steps for row in step.rows}
        rows = []
        for (cell, job), measure in zip(self._jobs.items(), self._measures, strict=True):
            if all(fit in fitted for fit in job.fits) and fitted[job.fits[0]]:
                fits = [fitted[fit] for fit in job.fits]
                rows.append(CellRow(cell, False, _measure(job, measure, context, replication, fits)))
        return rows

    def add_digests(self, produced: Sequence[Produced]) -> None:
        """Give each measured value its inputs digest, which tells the store what fits it belongs to.

        All of a work's batches must pass through here, and none of measures before those of their fits.
        """
        for each in produced:
            if each.cell not in self._jobs:
                replications = each.batch.numbers("replication").tolist()
                known = self._fingerprints.setdefault(each.cell, {})
                known.update(zip(replications, each.batch.fingerprints().tolist(), strict=True))
        for each in produced:
            if each.cell in self._jobs:
                fits = [self._fingerprints[fit] for fit in self._jobs[each.cell].fits]
                replications = each.batch.numbers("replication").tolist()
                fingerprints = [[fit[replication] for fit in fits] for replication in replications]
                each.batch.columns["inputs_digest"] = inputs_digest(np.array(fingerprints, np.int64))


def _as_stored(values: Values) -> Values | None:
    """A successful fit as the store would give it back, so that a measure cannot tell the difference."""
    if values["status"] != OK:
        return None
    # The store takes NaN for absent.
    return {name: value for name, value in values.items() if not isinstance(value, float) or value == value}


def _measure(
    job: Job, measure: Loaded, context: Context, replication: int, fits: Sequence[Values | None]
) -> Values:
    """The row of a measure, given the values of the job's `fits`, with None for one that failed."""
    values: Values = {"replication": replication, "status": OK}
    try:
        measure.begin()
        arguments, parameters = _inputs(job, context, fits)
        measure.seed(job.stream_key, replication)
        result = measure.call(arguments, parameters)
        is_to_be_pooled = measure.plugin.is_builtin and isinstance(result, np.ndarray)
        values |= {"residuals": result} if is_to_be_pooled else _named_numbers(result)
    except BaseException as error:
        values |= failure(error)
    values["seconds"] = measure.seconds
    if measure.warnings:
        values["warnings"] = "\n".join(measure.warnings)
    return values


def _inputs(
    job: Job, context: Context, fits: Sequence[Values | None]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments and the parameters of a measure's call."""
    own, *others = fits
    assert own is not None
    arguments = [context.restore(own)]
    if job.takes_truth:
        arguments.append(context.supply("truth", own))
    parameters = own_copy(job.parameters)
    for name in job.asks:
        if name == "others":
            restored = [fit and context.restore(fit) for fit in others]
            parameters[name] = dict(zip(job.others, restored, strict=True))
        else:
            parameters[name] = context.supply(name, own)
    if "data" in job.asks and job.plugin and job.plugin.language != "r":
        parameters["data"] = in_python(parameters["data"])
    return tuple(arguments), parameters


def _named_numbers(result: Any) -> Values:
    if hasattr(result, "items"):
        return {f"value[{name}]": number(value, f"its value for {name}") for name, value in result.items()}
    return {"value": finite_number(result, "its value")}
