"""`simstudy check`."""

from typing import TYPE_CHECKING

import typer

from simstudy.cli.options import JobsOption, OutOption, ReplicationsOption, StudyArgument
from simstudy.cli.printing import tell
from simstudy.errors import counted

if TYPE_CHECKING:
    from simstudy.run.forecast import Forecast
    from simstudy.run.plan import Plan, Wanted


def check(
    study: StudyArgument,
    out: OutOption = None,
    jobs: JobsOption = None,
    replications: ReplicationsOption = None,
) -> None:
    """Validate a study, list its scenarios, say what would be reused and estimate the time."""
    from simstudy.analysis.summary import Summary
    from simstudy.run.forecast import forecast
    from simstudy.run.run import open_run

    with open_run(study, out, jobs, replications) as run:
        run.outputs.check_ownership(run.study)
        run.rehearse()
        wanted = [range(1, count + 1) for count in Summary(run.store).planned]
        missing = run.plan.missing_fits(wanted)
        _list_scenarios(run.plan, wanted, missing)
        print(f"In {run.folder.path}, {run.sentence(wanted, missing)}", flush=True)
        if run.study.is_imported:
            return
        expected = forecast(run.plan, missing, run.executor)
    for label, message in expected.failures.items():
        tell(f"{label} failed in a trial fit: {message}")
    if missing:
        print(_time_sentence(expected, run.executor.count_jobs()))
    if run.study.replications.mcse:
        print(f"More follow until the precision is reached, up to {run.study.replications.max:,} each.")
    never_succeeded = expected.failures.keys() - expected.successes
    if never_succeeded & set(run.study.method_labels):
        raise typer.Exit(1)


def _list_scenarios(plan: "Plan", wanted: list[range], missing: "Wanted") -> None:
    from tabulate import tabulate

    study = plan.study
    rows = []
    for scenario, share, cells in zip(study.scenarios, wanted, plan.store.cells.of_fits, strict=True):
        total = len(share) * len(cells)
        to_compute = sum(int((missing[cell] < share.stop).sum()) for cell in cells if cell in missing)
        stored = total - to_compute
        rows.append([*scenario.levels.values(), f"{len(share):,}", f"{stored:,} of {total:,}"])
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
