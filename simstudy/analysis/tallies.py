"""What became of the planned fits of each method in each scenario."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simstudy.analysis.fits import FitTable
from simstudy.analysis.quantities import UNCONVERGED, WARNED, Quantities
from simstudy.records import Mask
from simstudy.records.batch import ABSENT, CRASH, ERROR, MACHINE, NO_DATA, OK, STATUSES, TIMEOUT

_FAILURES = (ERROR, TIMEOUT, CRASH, NO_DATA, ABSENT)


class Tally(NamedTuple):
    """Counts of fits.

    Attributes:
        planned: All that the study asks for.
        used: Those that succeeded and count.
        discarded: Those that succeeded, and that the study's `discard` leaves out.
        failures: Those that failed or that a file of estimates lacks, by their status.
        machine: Those that the machine prevented, which are still to do.
        warned: Of the used ones, those that gave a warning.
        unconverged: Of the used ones, those that did not converge.
        unmeasured: Those that lack a value which a run has yet to compute.
        unrepeatable: Those of a method that gave another fit when it was called again.
        same_data: Those whose data set was the same as in the replication before.
    """

    planned: int
    used: int
    discarded: int
    failures: dict[str, int]
    machine: int
    warned: int
    unconverged: int
    unmeasured: int
    unrepeatable: int
    same_data: int

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    @property
    def stored(self) -> int:
        return self.used + self.discarded + self.failed

    @property
    def to_do(self) -> int:
        """The fits that are missing, or that lack a value which a run computes."""
        return self.planned - self.stored + self.unmeasured

    @property
    def has_one_data_set(self) -> bool:
        """Whether the replications all saw the same data, as when a generator sets its own seed."""
        drawn = self.stored - self.failures.get(STATUSES[NO_DATA], 0)
        return drawn > 2 and self.same_data >= drawn - 1


def tally_fits(fits: FitTable, quantities: Quantities, planned: Sequence[int]) -> list[Tally]:
    """For each scenario in turn, each method's tally."""
    is_used = (fits.status == OK) & ~quantities.discarded
    flags = {
        "used": is_used,
        "discarded": quantities.discarded,
        "machine": fits.status == MACHINE,
        "warned": quantities.flags(WARNED) & is_used,
        "unconverged": quantities.flags(UNCONVERGED) & is_used,
        "unmeasured": quantities.unmeasured,
        "unrepeatable": fits.unrepeatable(),
        "same_data": _repeats_data(fits),
    }
    counts = {name: fits.count(own, planned).tolist() for name, own in flags.items()}
    failed = {STATUSES[status]: fits.count(fits.status == status, planned).tolist() for status in _FAILURES}
    tallies = []
    for scenario, method in np.ndindex(np.shape(counts["used"])):
        of_cell = {name: own[scenario][method] for name, own in counts.items()}
        failures = {cause: own[scenario][method] for cause, own in failed.items() if own[scenario][method]}
        tallies.append(Tally(planned=planned[scenario], failures=failures, **of_cell))
    return tallies


def _repeats_data(fits: FitTable) -> Mask:
    """Which lines have the same data set as the replication before."""
    of_data, of_truth = fits.digests
    is_repeat = fits.column(False)
    is_repeat[1:] = (of_data[1:] == of_data[:-1]) & (of_truth[1:] == of_truth[:-1])
    is_repeat[:-1] &= fits.replication > 1
    # Data that cannot be looked into have the digest 0, which tells nothing.
    return is_repeat & (of_data != 0)
