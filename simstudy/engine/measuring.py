"""Computes users' measures from stored fits."""

from collections.abc import Iterator

from simstudy.engine.executor import Executor
from simstudy.engine.planning import Plan
from simstudy.engine.tasks import MeasureTask
from simstudy.store.cells import read_fits
from simstudy.store.reading import builtin_design


def compute_measures(plan: Plan, executor: Executor) -> None:
    """For each file of fits that has no values yet from the measure's present code."""
    jobs = []
    for name, key in plan.store.manifest.measure_keys.items():
        for target in plan.targets.values():
            done = target.cell.measured(key)
            jobs += [(name, key, target, part) for part in target.cell.parts if part.path.stem not in done]
    plan.store.set_aside_damaged()

    def tasks() -> Iterator[MeasureTask]:
        for ticket, (name, _, target, part) in enumerate(jobs):
            batches = read_fits(part.path, builtin_design(target.scenario))
            plugin = plan.plugins[plan.study.own_measures[name], "measure"]
            yield MeasureTask(ticket, plugin, [batch.take(batch.ok) for batch in batches])

    for measured in executor.map(tasks()) if jobs else ():
        _, key, target, part = jobs[measured.ticket]
        target.cell.add_values(key, part, measured.values)
