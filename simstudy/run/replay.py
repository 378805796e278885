"""One fit again, in this process, where a debugger can reach it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simstudy.errors import InputError
from simstudy.plugins.modules import Namespace
from simstudy.plugins.seeding import global_generators
from simstudy.records.batch import OK, Batch, Values
from simstudy.records.foreign import RData
from simstudy.run.plan import Plan
from simstudy.run.refit import disagreement
from simstudy.study.model import Scenario
from simstudy.workers.loading import forget_plugins, generators_found, load_all
from simstudy.workers.worker import fitter_for


class Replay:
    """Uses the plug-ins as they are now, so that a fix can be tried. Stores nothing, and never times out."""

    def __init__(self, plan: Plan, scenario: Scenario, label: str, replication: int) -> None:
        self._plan = plan
        self._replication = replication
        self._cell = plan.store.cells.of_fits[scenario.number][plan.study.method_labels.index(label)]
        [work] = plan.works({self._cell: np.array([replication])})
        plan.compile_for([work])
        forget_plugins()
        global_generators.in_use = True  # so every call is seeded
        self._plugins = load_all(work)
        self._fitter = fitter_for(work)
        self._context = self._fitter.contexts(replication)

    def save(self, path: Path) -> None:
        """Write the data, as .csv or .npz, or as .rds if they were drawn in R."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with _as_in_a_worker():
                if path.suffix.lower() == ".rds":
                    path.write_bytes(self._data_in_r().content)
                else:
                    self._context.save(path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None

    def _data_in_r(self) -> RData:
        data = self._context.arguments()[0]
        if not isinstance(data, RData):
            raise InputError("these data are no object of R's. Save them as .csv or .npz.")
        return data

    def fit(self) -> tuple[Any, Values]:
        """The fit as a measure would get it, and as it would be stored. Exceptions pass through."""
        found = generators_found(self._plugins)
        with _as_in_a_worker():
            values = self._context.record()
            self._fitter.methods[0].begin()
            [outcome] = self._fitter.outcomes(0, self._context, self._replication)
        if outcome.error:
            raise outcome.error
        if generators_found(self._plugins) != found:  # a worker would repeat it too, with them seeded
            self._context = self._fitter.contexts(self._replication)
            return self.fit()
        values |= outcome.values | {"status": OK, "warnings": "\n".join(outcome.warnings)}
        [stored] = Batch.of([values]).rows()
        return self._context.restore(stored), stored

    def compare(self, values: Values) -> str:
        """A sentence on how these values compare with the stored ones."""
        store = self._plan.store
        rows = store.current.at([self._cell], self._replication)
        if rows[0] < 0:
            return "This replication is not in the store."
        what = disagreement(self._plan, self._cell, store.values(rows)[0], values)
        return f"It differs from the stored fit: {what}." if what else "It agrees with the stored fit."


@contextmanager
def _as_in_a_worker() -> Iterator[None]:
    try:
        with threadpool_limits(1), warnings.catch_warnings():
            yield
    finally:
        Namespace.deactivate()
