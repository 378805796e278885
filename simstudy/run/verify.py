"""Computes a sample of the stored rows again, with the code and the libraries as they are now."""

from dataclasses import dataclass, field

import numpy as np

from simstudy.errors import InputError
from simstudy.records.batch import MACHINE, TIMEOUT, Batch
from simstudy.run.checks import OTHER_EXTRAS, computed, disagreement, spread
from simstudy.run.plan import Plan
from simstudy.store.cells import StoreCell
from simstudy.workers.executor import local_executor

_DERIVED = {"extras", "digest_x", "digest_y", "model_error", "null_error"}


@dataclass(frozen=True)
class Mismatch:
    cell: StoreCell
    replication: int
    what: str


@dataclass
class Verification:
    """`checked` fits were made again, and `identical` of them are the same to the last bit."""

    checked: int = 0
    identical: int = 0
    mismatches: list[Mismatch] = field(default_factory=list)


def verify_store(plan: Plan, sample: int, jobs: int | None) -> Verification:
    store, verdict, index = plan.store, Verification(), plan.store.index
    chosen = {}
    for cell in range(len(plan.cells)):
        rows = store.current.of(cell)
        rows = rows[rows >= 0]
        # In another order than the run's, which exposes a method that remembers its earlier calls.
        if len(rows := spread(rows[~np.isin(index["status"][rows], (TIMEOUT, MACHINE))], sample)[::-1]):
            chosen[cell] = rows
    if not chosen:
        if store.damaged:
            return verdict
        raise InputError(f"{store.folder} holds no fits to verify.")
    rows = np.concatenate(list(chosen.values()))
    stored = {
        (int(index["cell"][row]), old["replication"]): old
        for row, old in zip(rows, store.values(rows), strict=True)
    }
    works = plan.works({cell: index["replication"][own].astype(np.int64) for cell, own in chosen.items()})
    with local_executor(plan.study, jobs) as executor:
        for cell, new in computed(plan, works, executor):
            old = stored[cell, new["replication"]]
            what = disagreement(plan, cell, old, new)
            if what and what != OTHER_EXTRAS:  # extras may hold timings
                verdict.mismatches.append(Mismatch(plan.cells[cell], new["replication"], what))
            if not plan.cells[cell].measure:
                shared = [
                    {name: values[name] for name in old.keys() & new.keys() - _DERIVED}
                    for values in (old, new)
                ]
                verdict.checked += 1
                verdict.identical += len(set(Batch.of(shared).fingerprints().tolist())) == 1
    return verdict
