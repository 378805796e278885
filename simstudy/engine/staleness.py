"""Says why fits that a folder holds are of no use to the study that is now asked for."""

from collections.abc import Iterator
from contextlib import suppress

from simstudy.engine.planning import Plan, Target
from simstudy.store.files import Damaged
from simstudy.store.manifest import Manifest
from simstudy.study.model import Method, Scenario


def previous_manifest(plan: Plan) -> Manifest | None:
    """The fits do not depend on it, so a damaged one costs only these explanations."""
    with suppress(Damaged):
        return Manifest.read(plan.store.folder)
    return None


def explain_stale(plan: Plan) -> Iterator[str]:
    before = previous_manifest(plan)
    if before is None:
        return
    by_key = {scenario.key: scenario for scenario in before.study.scenarios}
    by_levels = {frozenset(scenario.levels.items()): scenario for scenario in before.study.scenarios}
    labels: dict[str, dict[str, None]] = {}
    for target in plan.targets.values():
        old = by_levels.get(frozenset(target.scenario.levels.items())) or by_key.get(target.scenario.key)
        if old and not target.cell.parts and (reason := _reason(plan, target, before, old)):
            labels.setdefault(reason, {})[target.method.label] = None
    for reason, methods in labels.items():
        yield f"Stale: {', '.join(methods)}, because {reason}. The old fits stay in the store, unused."
    for name, use in plan.study.own_measures.items():
        if before.study.own_measures.get(name) == use and (change := code_change(plan, before, use)):
            yield f"Stale: the measure {name}, because {change}. It is computed again from the stored fits."


def note_upgrades(plan: Plan) -> Iterator[str]:
    """A new library may or may not change a method's results, and only a refit can tell."""
    then, now = plan.store.versions, plan.store.manifest.versions
    if changes := [
        f"{name} {then[name]} (now {now[name]})" for name in now if then.get(name, now[name]) != now[name]
    ]:
        yield f"Stored fits used {', '.join(changes)}. `simstudy verify` says whether they still agree."


def _reason(plan: Plan, target: Target, before: Manifest, old_scenario: Scenario) -> str:
    scenario, method = target.scenario, target.method
    same = [each for each in old_scenario.methods if each.key == method.key]
    old = next(iter(same or [each for each in old_scenario.methods if each.label == method.label]), None)
    if old is None or not (plan.store.folder / "store" / before.cell_path(old_scenario, old)).is_dir():
        return ""
    if plan.study.seed != before.study.seed:
        return "the seed changed"
    if scenario.key != old_scenario.key:
        return f"the data changed ({_differences(old_scenario.data, scenario.data)})"
    if "use" in scenario.data and (change := code_change(plan, before, scenario.data["use"])):
        return f"the generator is not the same: {change}"
    return _method_change(old, method) or code_change(plan, before, method.use)


def _method_change(old: Method, new: Method) -> str:
    if old.use != new.use:
        return f"it was {old.use} and is now {new.use}"
    return (
        f"parameters changed ({_differences(old.parameters, new.parameters)})" if old.key != new.key else ""
    )


def code_change(plan: Plan, before: Manifest, use: str) -> str:
    files = _differences(before.code[use], plan.store.manifest.code[use])
    return f"the code changed ({files})" if files else ""


def _differences(old: dict[str, object] | dict[str, str], new: dict[str, object] | dict[str, str]) -> str:
    return ", ".join(name for name in sorted(old.keys() | new.keys()) if old.get(name) != new.get(name))
