"""One fit again, in this process, where a debugger can reach it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from simstudy.engine import worker
from simstudy.engine.comparing import disagreement
from simstudy.engine.planning import Plan, compile_for
from simstudy.engine.staleness import code_change
from simstudy.errors import InputError
from simstudy.records import Dataset, Fit
from simstudy.store.reading import Store
from simstudy.store.rows import Outcome
from simstudy.study.model import Method, Scenario


class Replay:
    """Uses the plug-ins as they are now, so that a fix can be tried. Stores nothing, and never times out."""

    def __init__(self, store: Store, scenario: Scenario, method: Method, replication: int) -> None:
        alone = replace(store.study, scenarios=(replace(scenario, methods=(method,)),), own_measures={})
        plan = Plan(alone, store.folder)
        self.changes = [
            change for use, _ in plan.plugins if (change := code_change(plan, store.manifest, use))
        ]
        self._replication = replication
        self._work = plan.work(scenario, [method], np.array([replication]))
        self._source = worker.open_source(self._work)
        self._stored = [
            batch.take(batch.replication == replication)
            for batch in store.batches(scenario, method.label, replication)
            if replication in batch.replication
        ]

    def draw(self) -> Dataset:
        with threadpool_limits(1):
            return self._source.draw(self._replication)

    def fit(self, data: Dataset) -> tuple[Fit, Outcome]:
        """Whatever the method raises passes through."""
        compile_for([self._work])
        [fitter] = worker.open_fitters(self._work)
        with threadpool_limits(1):
            fit = fitter.fit(data, self._replication)
        return fit, fitter.outcome(fit)

    def compare(self, data: Dataset, outcome: Outcome) -> str:
        if not self._stored:
            return "This replication is not in the store."
        what = disagreement(self._stored[0], 0, self._source.record(self._replication, data), outcome)
        return f"It differs from the stored fit: {what}." if what else "It agrees with the stored fit."


def save_data(data: Dataset, path: Path) -> None:
    """A .csv has y and then the covariates. A .npz has X, y, beta, intercept and clean."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            if path.suffix.lower() == ".npz":
                np.savez(
                    file,
                    X=data.X,
                    y=data.y,
                    beta=data.beta,
                    intercept=data.intercept,
                    clean=np.asarray(data.clean),
                )
            else:
                header = ",".join(["y", *(f"x{column + 1}" for column in range(data.X.shape[1]))])
                np.savetxt(file, np.column_stack([data.y, data.X]), "%.17g", ",", header=header, comments="")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
