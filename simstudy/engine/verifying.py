"""Fits a sample of stored replications again, with the code and the libraries as they are now."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from simstudy.engine.backlog import perform
from simstudy.engine.comparing import close, disagreement
from simstudy.engine.executor import Executor, local_executor
from simstudy.engine.planning import Plan, Target, compile_for
from simstudy.engine.staleness import code_change
from simstudy.engine.tasks import MeasureTask
from simstudy.errors import InputError
from simstudy.store.batches import Batch, Integers
from simstudy.store.reading import Store
from simstudy.store.rows import TIMEOUT, split_row


@dataclass(frozen=True)
class Mismatch:
    target: Target
    replication: int
    what: str


@dataclass
class Verdict:
    """`checked` fits were made again, and `identical` of them had the very same coefficients."""

    checked: int = 0
    identical: int = 0
    mismatches: list[Mismatch] = field(default_factory=list)
    damaged: int = 0
    notes: list[str] = field(default_factory=list)


def verify_store(store: Store, sample: int, jobs: int | None) -> Verdict:
    plan = Plan(store.study, store.folder)
    stored = {path: _sample(store, target, sample) for path, target in plan.targets.items()}
    places = {
        (path, replication): (batch, row)
        for path, batches in stored.items()
        for batch in batches
        for row, replication in enumerate(batch.replication.tolist())
    }
    verdict = Verdict(damaged=sum(len(cell.damaged) for cell in store.cells()))
    if not places and not verdict.damaged:
        raise InputError(f"{store.folder} holds no fits to verify.")
    changes = {use: code_change(plan, store.manifest, use) for use in store.manifest.code}
    verdict.notes = [f"Since {use} was run, {change}." for use, change in changes.items() if change]
    works = plan.works(lambda target: _backwards(stored[target.path]))
    compile_for(works)
    with local_executor(plan.study, jobs) as executor:
        for fitted in perform(works, executor):
            for method, rows in zip(fitted.work.methods, fitted.rows, strict=True):
                for draw, outcome in map(split_row, rows):
                    batch, row = places[method.cell, draw.replication]
                    verdict.checked += 1
                    if what := disagreement(batch, row, draw, outcome):
                        verdict.mismatches.append(Mismatch(plan.targets[method.cell], draw.replication, what))
                    elif not outcome.coef or outcome.coef == batch.coef[row].tobytes():
                        verdict.identical += 1
        verdict.mismatches += _measure_mismatches(plan, stored, executor)
    return verdict


def _sample(store: Store, target: Target, size: int) -> list[Batch]:
    """Evenly spread from first to last. Timeouts are up to the machine, and so are left out."""
    parts = store.cell(target.scenario, target.method).parts
    held = np.sort(np.concatenate([np.zeros(0, np.int64), *(part.replication for part in parts)]))
    held = held[held <= store.study.replications.max]
    chosen = held[np.linspace(0, len(held) - 1, min(size, len(held))).round().astype(int)]
    batches = store.batches(target.scenario, target.method.label)
    taken = (batch.take(np.isin(batch.replication, chosen) & (batch.status != TIMEOUT)) for batch in batches)
    return [batch for batch in taken if len(batch)]


def _backwards(batches: list[Batch]) -> Integers:
    """Another order than the run's, which exposes a method that remembers its earlier calls."""
    return np.array(sorted((r for batch in batches for r in batch.replication), reverse=True), np.int64)


def _measure_mismatches(plan: Plan, stored: dict[str, list[Batch]], executor: Executor) -> Iterator[Mismatch]:
    jobs = [
        (name, plan.targets[path], batch.take(~np.isnan(batch.measures[name])))
        for name in plan.study.own_measures
        for path, batches in stored.items()
        for batch in batches
    ]
    tasks = (
        MeasureTask(ticket, plan.plugins[plan.study.own_measures[name], "measure"], [batch])
        for ticket, (name, _, batch) in enumerate(jobs)
    )
    for measured in executor.map(tasks):
        name, target, batch = jobs[measured.ticket]
        for old, (replication, new, _) in zip(batch.measures[name], measured.values, strict=True):
            if not close(np.array([old]), np.array([new])):
                yield Mismatch(target, replication, f"the measure {name} was {old:g} and is now {new:g}")
