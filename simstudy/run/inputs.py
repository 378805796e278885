"""Keeps track of the known inputs of a run's rows, which may be edited while it goes on."""

from pathlib import Path

import numpy as np

from simstudy.plugins.dependencies import Dependencies, changed, describe_change, path_of
from simstudy.plugins.observer import file_status
from simstudy.run.named import Named
from simstudy.run.plan import Plan, Wanted
from simstudy.workers.executor import Executor
from simstudy.workers.task import StateTask


class KnownInputs:
    """Takes the digests of dependencies on the machine where the fits are made.

    Python source is taken as it was when the run began, since that is what the workers run.

    Args:
        plan: The study with its code as that is now.
        named: What that code names.
        executor: Makes the fits.
    """

    def __init__(self, plan: Plan, named: Named, executor: Executor) -> None:
        self._plan = plan
        self._named = named
        self._executor = executor
        self._of_cell: dict[int, set[str]] = {}
        self._digests: Dependencies = {}
        self._statuses: dict[str, object] = {}

    def update_state(self) -> None:
        """Bring the store's `state` up to date, so that rows whose inputs have changed no longer count."""
        store = self._plan.store
        used = store.dependencies(np.flatnonzero(store.index["cell"] >= 0))
        store.state = self._digests_now({name for dependencies in used for name in dependencies})

    def before_fitting(self, wanted: Wanted) -> None:
        """Take the digests of what is named for these cells."""
        self._of_cell = {cell: self._named.dependencies(cell) for cell in self._with_measures(wanted)}
        names = set[str]().union(*self._of_cell.values())
        self._statuses = {name: self._status(name) for name in names}
        self._digests = self._digests_now(names)

    def drop_written(self) -> None:
        """Stop counting named files that have changed since `before_fitting`.

        The plug-in may be writing them unseen, and then its fits could never be up to date. If it was an
        edit, earlier rows are stale, and the check at the end of the run covers the later ones.
        """
        for name in list(self._digests):
            if self._status(name) != self._statuses[name]:
                del self._digests[name]

    def of(self, cell: int, observed: Dependencies) -> Dependencies:
        """All the known inputs of new rows of a cell, given those that the worker `observed`."""
        names = sorted(self._of_cell[cell] & self._digests.keys())
        named = {name: self._digests[name] for name in names if f"output {path_of(name)}" not in observed}
        return named | observed

    def edits(self, dependency_sets: list[Dependencies]) -> list[str]:
        """Clauses that say how the store's `state` differs from these."""
        state = self._plan.store.state
        clauses = (
            describe_change(name, each[name], state[name])
            for each in dependency_sets
            for name in changed(each, state)
        )
        return list(dict.fromkeys(clauses))

    def _with_measures(self, wanted: Wanted) -> list[int]:
        cells = self._plan.store.cells
        return [*wanted, *range(cells.fit_count, len(cells.all))]

    def _status(self, name: str) -> object:
        path = path_of(name)
        return path and file_status(str(Path(self._plan.study.folder, path)))

    def _digests_now(self, names: set[str]) -> Dependencies:
        python: dict[str, bytes] = {}
        r: dict[str, bytes] = {}
        for plugin in self._plan.plugins.values():
            snapshot = r if plugin.language == "r" else python
            snapshot.update(plugin.snapshot)
        if not names:
            return {}
        digests = self._executor.run(StateTask(sorted(names), self._plan.study.folder, python, r))
        return digests | {name: version for name, version in self._named.r_versions.items() if name in names}
