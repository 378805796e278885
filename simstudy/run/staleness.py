"""Says why fits that a folder holds are of no use to the study that is now asked for."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from simstudy.plugins.dependencies import changed, describe_change
from simstudy.run.plan import Plan
from simstudy.store.index import Mark, groups
from simstudy.study.model import IMPORTED, DataSection, Method, Scenario, Study


def explain_stale(plan: Plan, before: Study | None) -> Iterator[str]:
    """A line for each reason.

    Args:
        plan: The study that is asked for, whose store has an up-to-date `state`.
        before: The study as it was last run, if that is known.
    """
    reasons = list(_changed_dependencies(plan))
    if before:
        reasons += _changed_study(plan, before)
    owners: dict[str, dict[str, None]] = {}
    for cell, reason in reasons:
        owners.setdefault(reason, {})[plan.cells[cell].owner] = None
    for reason, names in owners.items():
        yield f"Stale: {', '.join(names)}, because {reason}"


def _changed_dependencies(plan: Plan) -> Iterator[tuple[int, str]]:
    """For each cell with stale rows that nothing has replaced, what has changed since the latest of them."""
    store = plan.store
    index = store.index
    rows = np.flatnonzero(~store.is_up_to_date())
    stale = index[rows]
    is_wanted = (stale["cell"] >= 0) & (stale["replication"] <= plan.study.replications.max)
    stale = stale[is_wanted & (stale["marks"] & Mark.DISCARDED == 0)]
    stale = stale[store.current.at(stale["cell"], stale["replication"]) < 0]
    for places in groups(stale["cell"]):
        latest = stale[places[-1]]
        then = store.dependency_sets[latest["dependencies"]]
        clauses = (
            describe_change(name, then[name], store.state[name]) for name in changed(then, store.state)
        )
        yield latest["cell"], " and ".join(sorted(set(clauses)))


def _changed_study(plan: Plan, before: Study) -> Iterator[tuple[int, str]]:
    """For each cell without rows, how it differs from the one that stood in its place."""
    by_key = {scenario.data.key: scenario for scenario in before.scenarios}
    by_levels = {frozenset(scenario.levels.items()): scenario for scenario in before.scenarios}
    is_empty = plan.store.current.lengths[: plan.store.cells.fit_count] == 0
    for number in np.flatnonzero(is_empty).tolist():
        cell = plan.cells[number]
        old = by_levels.get(frozenset(cell.scenario.levels.items())) or by_key.get(cell.scenario.data.key)
        if old is None or cell.method.label not in before.method_labels:
            continue
        if plan.study.seed != before.seed:
            yield number, "the seed changed"
        elif reason := _reason(old, cell.scenario, cell.method):
            yield number, reason


def _reason(before: Scenario, scenario: Scenario, method: Method) -> str:
    if IMPORTED in scenario.data.features:
        return "the estimates changed" if before.data.key != scenario.data.key else ""
    reads_other_rows = any(before.data.parts.get(part) != scenario.data.parts[part] for part in method.reads)
    if before.data.key != scenario.data.key or reads_other_rows:
        return f"the data changed ({_differences(_as_typed(before.data), _as_typed(scenario.data))})"
    old = before.method(method.label).call
    new = method.call
    if old.use != new.use:
        return f"it was {old.use} and is now {new.use}"
    if old.key != new.key:
        return f"parameters changed ({_differences(old.parameters, new.parameters)})"
    return ""


def _as_typed(data: DataSection) -> dict[str, Any]:
    if data.generator is None:
        return data.spec
    return data.spec | {"use": data.generator.use} | data.generator.parameters


def _differences(old: Mapping[str, object], new: Mapping[str, object]) -> str:
    names = sorted(old.keys() | new.keys())
    return ", ".join(name for name in names if repr(old.get(name)) != repr(new.get(name)))
