"""What one method's fits in one scenario came to: a few numbers for each replication, and no coefficients."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from simstudy.analysis.quantities import Scores
from simstudy.records import Floats, Mask
from simstudy.store.batches import Batch
from simstudy.store.rows import CRASH, ERROR, NO_DATA, OK, TIMEOUT

FAILURES = (ERROR, TIMEOUT, CRASH, NO_DATA)


@dataclass(frozen=True)
class Tally:
    """Of the `planned` fits, those `stored` were `used` or else failed; `failures` counts those by status.

    `warned` and `unconverged` count among the used, and so does `unmeasured`: the fits to which an
    interrupted run has yet to apply one of the user's measures.
    """

    planned: int
    used: int
    failures: dict[str, int]
    warned: int
    unconverged: int
    unmeasured: int

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    @property
    def stored(self) -> int:
        return self.used + self.failed


class Outcomes:
    """Arrays by replication, from the first to the last that is stored."""

    def __init__(self, batches: Iterable[Batch], quantities: Iterable[str]) -> None:
        self.quantities = frozenset(quantities)
        pieces: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        for batch in batches:
            for name, piece in _pieces(batch, self.quantities).items():
                pieces.setdefault(name, []).append(piece)
        self._columns = {name: _by_replication(pieces.pop(name)) for name in list(pieces)}

    def values(self, quantity: str, count: int) -> Floats:
        """The first `count` values, with NaN for a fit that failed, is missing or has none."""
        return self._column(quantity, count, np.nan)

    def succeeded(self, count: int) -> Mask:
        return self._flags(OK, count)

    def complete(self, limit: int) -> int:
        """How many replications, from the first on and at most `limit`, leave nothing to be done."""
        limit = min(limit, len(self._columns.get("is stored", ())))
        done = self._flags("stored", limit) & ~self._flags("unmeasured", limit)
        return limit if done.all() else int(done.argmin())

    def tally(self, count: int) -> Tally:
        def total(flag: str) -> int:
            return int(self._flags(flag, count).sum())

        failures = {status: total(status) for status in FAILURES if total(status)}
        return Tally(count, total(OK), failures, total("warned"), total("unconverged"), total("unmeasured"))

    def _flags(self, flag: str, count: int) -> Mask:
        return self._column(f"is {flag}", count, False)

    def _column(self, name: str, count: int, blank: float) -> np.ndarray:
        stored = self._columns.get(name, np.full(0, blank))[:count]
        return stored if len(stored) == count else np.append(stored, np.full(count - len(stored), blank))


def _pieces(batch: Batch, quantities: Iterable[str]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each column, this batch's replications and their entries."""
    ok = batch.ok
    flags = {"stored": np.ones(len(batch), bool), OK: ok}
    if not ok.all():
        flags |= {status: batch.status == status for status in FAILURES}
    pieces = {f"is {flag}": (batch.replication, entries) for flag, entries in flags.items()}
    if not ok.any():
        return pieces
    good = batch if ok.all() else batch.take(ok)
    unmeasured = np.zeros(len(good), bool)
    for name, values in good.measures.items():
        unmeasured |= np.isnan(values) & (good.measure_messages[name] == "")
    scores = Scores(good)
    columns = {
        "is warned": good.warnings != "",
        "is unconverged": ~good.converged,
        "is unmeasured": unmeasured,
    }
    columns |= {quantity: np.array(scores.of(quantity)) for quantity in quantities}
    return pieces | {name: (good.replication, entries) for name, entries in columns.items()}


def _by_replication(pieces: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    length = max(int(replications.max()) for replications, _ in pieces)
    column = np.full(length, False if pieces[0][1].dtype == bool else np.nan)
    for replications, entries in pieces:
        column[replications - 1] = entries
    column.flags.writeable = False
    return column
