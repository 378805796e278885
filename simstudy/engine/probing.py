"""Notices when this environment would draw other data than the stored fits saw."""

from collections.abc import Iterator

import numpy as np

from simstudy.engine.executor import Executor
from simstudy.engine.planning import Plan
from simstudy.engine.tasks import FitTask
from simstudy.errors import InputError
from simstudy.records import Floats
from simstudy.store.cells import Cell, Part, among
from simstudy.store.digests import differ
from simstudy.study.model import Scenario

Sample = tuple[int, Floats, Part]


def check_draws(plan: Plan, replications: range, executor: Executor) -> None:
    """Draw again the first and the last data set of each run that contributed, and compare the digests."""
    samples: dict[str, list[Sample]] = {}
    scenarios: dict[str, Scenario] = {}
    for target in plan.targets.values():
        key = plan.store.manifest.data_key(target.scenario)
        for sample in _samples(target.cell, replications):
            samples.setdefault(key, []).append(sample)
            scenarios[key] = target.scenario
    tasks = [
        FitTask(plan.work(scenarios[key], [], np.unique([sample[0] for sample in samples[key]])))
        for key in samples
    ]
    for drawn in executor.map(tasks) if tasks else ():
        key = drawn.work.data.key
        now = {draw.replication: np.array([draw.digest_x, draw.digest_y]) for draw in drawn.draws}
        for replication, digests, part in samples[key]:
            if replication in now and differ(digests, now[replication]):
                raise InputError(_refusal(scenarios[key], replication, part.versions, drawn.versions))
    for scenario in plan.study.scenarios:
        plan.store.check_same_data(scenario)


def _samples(cell: Cell, replications: range) -> Iterator[Sample]:
    ends: dict[int, list[Sample]] = {}
    for part in cell.parts:
        rows = np.flatnonzero(among(part.replication, replications) & ~np.isnan(part.digests[:, 0]))
        for row in (*rows[:1], *rows[-1:]):
            ends.setdefault(part.stamp, []).append((int(part.replication[row]), part.digests[row], part))
    for samples in ends.values():
        yield min(samples, key=lambda sample: sample[0])
        yield max(samples, key=lambda sample: sample[0])


def _refusal(scenario: Scenario, replication: int, then: dict[str, str], now: dict[str, str]) -> str:
    changes = [
        f"{name} was {old} and is {now.get(name)}" for name, old in then.items() if now.get(name) != old
    ]
    cause = "; ".join(changes) or "a library, or a file that the generator reads, has changed"
    return (
        f"in {scenario.title}, replication {replication} no longer draws the data that the stored fits saw "
        f"({cause}). Old and new draws are never mixed. Nothing was changed: restore what differs, or start "
        "again with --fresh or with another --out."
    )
