"""Says why fits that a folder holds are of no use to the study that is now asked for."""

from collections.abc import Iterator, Mapping

import numpy as np

from simstudy.plugins.dependencies import changed, describe_change
from simstudy.run.plan import Plan
from simstudy.store.index import Mark, distinct
from simstudy.study.model import Method, Scenario, Study


def explain_stale(plan: Plan, before: Study | None) -> Iterator[str]:
    owners: dict[str, dict[str, None]] = {}
    for cell, reason in (*_changed_dependencies(plan), *(_changed_study(plan, before) if before else ())):
        owners.setdefault(reason, {})[plan.cells[cell].owner] = None
    for reason, names in owners.items():
        yield f"Stale: {', '.join(names)}, because {reason}. What was stored stays in the store, unused."


def _changed_dependencies(plan: Plan) -> Iterator[tuple[int, str]]:
    """For each cell with rows that nothing has replaced, what has changed since the latest of them."""
    store, index = plan.store, plan.store.index
    changes = [changed(origin, store.state) for origin in store.dependency_sets]
    if not any(changes):
        return
    is_stale = (
        np.array(list(map(bool, changes)))[index["dependencies"]]
        & (index["cell"] >= 0)
        & (index["marks"] & Mark.DISCARDED == 0)
    )
    rows = np.flatnonzero(is_stale & (index["replication"] <= plan.study.replications.max))
    rows = rows[store.current.at(index["cell"][rows], index["replication"][rows]) < 0]
    latest = np.zeros(len(plan.cells), np.int64)
    np.maximum.at(latest, index["cell"][rows], rows)
    for cell in distinct(index["cell"][rows]):
        origin = index["dependencies"][latest[cell]]
        words = (
            describe_change(name, store.dependency_sets[origin][name], store.state[name])
            for name in changes[origin]
        )
        yield cell, " and ".join(dict.fromkeys(words))


def _changed_study(plan: Plan, before: Study) -> Iterator[tuple[int, str]]:
    by_key = {scenario.data.key: scenario for scenario in before.scenarios}
    by_levels = {frozenset(scenario.levels.items()): scenario for scenario in before.scenarios}
    for number in np.flatnonzero(plan.store.current.lengths[: plan.store.cells.fit_count] == 0).tolist():
        scenario, method = plan.cells[number].scenario, plan.cells[number].method
        old = by_levels.get(frozenset(scenario.levels.items())) or by_key.get(scenario.data.key)
        if old and method.label in before.method_labels:
            reason = "the seed changed" if plan.study.seed != before.seed else _reason(old, scenario, method)
            if reason:
                yield number, reason


def _reason(before: Scenario, scenario: Scenario, method: Method) -> str:
    old, new = before.method(method.label).call, method.call
    if before.data.key != scenario.data.key or any(
        before.data.parts.get(part) != scenario.data.parts[part] for part in method.reads
    ):
        sections = [
            each.spec | ({"use": each.generator.use, **each.generator.parameters} if each.generator else {})
            for each in (before.data, scenario.data)
        ]
        return f"the data changed ({differences(*sections)})"
    if old.use != new.use:
        return f"it was {old.use} and is now {new.use}"
    return f"parameters changed ({differences(old.parameters, new.parameters)})" if old.key != new.key else ""


def differences(old: Mapping[str, object], new: Mapping[str, object]) -> str:
    return ", ".join(
        name for name in sorted(old.keys() | new.keys()) if repr(old.get(name)) != repr(new.get(name))
    )
