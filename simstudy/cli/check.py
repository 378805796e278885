"""`simstudy check`."""

from typing import TYPE_CHECKING

from simstudy.cli.options import Jobs, Out, Replications, StudyName
from simstudy.cli.printing import counted, tell

if TYPE_CHECKING:
    from simstudy.engine.estimating import Forecast
    from simstudy.engine.planning import Plan


def check(study: StudyName, out: Out = None, jobs: Jobs = None, replications: Replications = None) -> None:
    """Validate a study, list its scenarios, say what would be reused and estimate the time."""
    from simstudy.analysis.summary import Summary
    from simstudy.engine.estimating import forecast
    from simstudy.engine.executor import local_executor
    from simstudy.engine.filling import missing_work
    from simstudy.engine.probing import check_draws
    from simstudy.engine.staleness import explain_stale
    from simstudy.running import plan_study, planned_counts, wanted_replications

    plan = plan_study(study, out, replications)
    counts = planned_counts(Summary(plan.store))
    works, sentence = missing_work(plan, wanted_replications(plan, counts))
    _list_scenarios(plan, counts)
    print(*explain_stale(plan), f"In {plan.store.folder}, {sentence}", sep="\n", flush=True)
    for cell in plan.store.cells():
        plan.store.report_damage(cell)
    with local_executor(plan.study, jobs) as executor:
        check_draws(plan, range(1, plan.study.replications.max + 1), executor)
        expected = forecast(plan, works, executor)
    for label, message in expected.failures.items():
        tell(f"{label} failed in a trial fit: {message}")
    if works:
        print(_time_sentence(expected, executor.count_jobs()))
    if plan.study.replications.mcse:
        print(f"More follow until the precision is reached, up to {plan.study.replications.max:,} each.")


def _list_scenarios(plan: "Plan", counts: list[int]) -> None:
    from tabulate import tabulate

    study, rows = plan.study, []
    for scenario, count in zip(study.scenarios, counts, strict=True):
        cells = [plan.store.cell(scenario, method) for method in scenario.methods]
        stored = sum(count - len(cell.missing(range(1, count + 1))) for cell in cells)
        rows.append([*scenario.levels.values(), f"{count:,}", f"{stored:,} of {count * len(cells):,}"])
    methods = f"{counted(len(study.method_labels), 'method')} ({', '.join(study.method_labels)})"
    print(f"{study.name}: {counted(len(rows), 'scenario')}, {methods}")
    print(tabulate(rows, [*study.factors, "replications", "fits stored"], disable_numparse=True), end="\n\n")


def _time_sentence(expected: "Forecast", jobs: int) -> str:
    parallel = f", or {_duration(expected.seconds / jobs)} on {jobs} jobs" if jobs > 1 else ""
    bound = "more than" if expected.cut_short else "about"
    return f"Estimated time: {bound} {_duration(expected.seconds)} on one job{parallel}, besides starting up."


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{max(seconds, 0.1):.1f} s"
