"""Computes a sample of the stored rows again, with the code and the libraries as they are now."""

from dataclasses import dataclass, field

import numpy as np

from simstudy.errors import InputError
from simstudy.records import Integers
from simstudy.run.plan import Plan
from simstudy.run.refit import OTHER_EXTRAS, Refitter, comparable
from simstudy.store.cells import StoreCell
from simstudy.workers.executor import local_executor


@dataclass(frozen=True)
class Mismatch:
    """A stored row that the code no longer gives, and `what` differs."""

    cell: StoreCell
    replication: int
    what: str


@dataclass
class Verification:
    """`checked` fits were made again, and `identical` of them are the same to the last bit.

    `unfinished` further ones timed out or were prevented by the machine.
    """

    checked: int = 0
    identical: int = 0
    unfinished: int = 0
    mismatches: list[Mismatch] = field(default_factory=list)


def verify_store(plan: Plan, sample: int, jobs: int | None) -> Verification:
    """Refit and compare.

    Args:
        plan: The stored study, with its code as that is now.
        sample: How many replications of each method and measure to take in each scenario.
        jobs: The number of worker processes, or None for one on each core.
    """
    plan.refuse_if_imported()
    store = plan.store
    verification = Verification()
    current = store.current
    stored = (current.of(cell) for cell in range(len(plan.cells)))
    chosen = np.concatenate([_evenly_spaced(comparable(store, rows[rows >= 0]), sample) for rows in stored])
    if not len(chosen) and not store.damaged:
        raise InputError(f"{store.folder} holds no fits to verify.")
    with local_executor(plan.study, jobs) as executor:
        # In another order than the run's, which exposes a method that remembers its earlier calls.
        refits = Refitter(plan, executor).refit(chosen[::-1])
    for refit in refits:
        fields = store.index[refit.row]
        cell = plan.cells[fields["cell"]]
        if refit.difference not in ("", OTHER_EXTRAS):  # extras may hold timings
            verification.mismatches.append(Mismatch(cell, int(fields["replication"]), refit.difference))
        if not cell.measure:
            verification.checked += refit.has_ended
            verification.unfinished += not refit.has_ended
            verification.identical += refit.is_identical
    return verification


def _evenly_spaced(rows: Integers, count: int) -> Integers:
    places = np.linspace(0, len(rows) - 1, min(count, len(rows)))
    return rows[places.round().astype(int)]
