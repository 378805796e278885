"""`simstudy run`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from simstudy.cli.options import JobsOption, OutOption, ReplicationsOption, StudyArgument
from simstudy.cli.printing import show, tell
from simstudy.cli.table import terminal_width
from simstudy.errors import InputError


def run(
    study: StudyArgument,
    out: OutOption = None,
    jobs: JobsOption = None,
    replications: ReplicationsOption = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Compute again, replacing what is stored.")] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try the failed fits again.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/K", help="Only store share I of K. A plain run writes the outputs."),
    ] = None,
    checks: Annotated[
        bool, typer.Option(help="Make a few fits again, to see that the stored ones still hold.")
    ] = True,
) -> None:
    """Fit what is missing, print the table and write the outputs."""
    from simstudy.plugins.process import spare_children

    options: dict[str, Any] = {
        "jobs": jobs,
        "replications": replications,
        "fresh": fresh,
        "retry_failed": retry_failed,
        "scheduler": scheduler,
        "checks": checks,
    }
    try:
        with spare_children(head_start=True):
            if shard is None:
                _run_whole(study, out, **options)
            else:
                _run_shard(study, out, shard, **options)
    except KeyboardInterrupt:
        tell("Interrupted. What was stored is kept: run again, without --fresh, to resume.")
        raise typer.Exit(130) from None


def _run_whole(study: str, out: Path | None, **options: Any) -> None:
    from simstudy.analysis.published import compare_published
    from simstudy.cli.troubles import report_troubles
    from simstudy.reporting.formats import layout_remark
    from simstudy.reporting.published import agreement
    from simstudy.run.run import run_study
    from simstudy.study.schema import MAIN_TABLE

    results = run_study(study, out, **options)
    show(results.table("text", width=terminal_width()))
    if results.study.published:
        verdict = agreement(compare_published(results.analysis))
        tell(f"Beside the published figures, {verdict} See comparison.md.")
    usable = report_troubles(results.analysis)
    tell(f"Wrote summary.csv, table.md and table.tex in {results.folder}.")
    for name in dict.fromkeys([MAIN_TABLE, *results.study.tables]):
        remark = layout_remark(results.build_table(name), "latex")
        if remark:
            tell(f"Table {name}, in LaTeX: {remark}")
    if not usable or results.analysis.outdated:
        raise typer.Exit(1)


def _run_shard(study: str, out: Path | None, shard: str, **options: Any) -> None:
    from simstudy.run.run import run_shard

    folder = run_shard(study, out, _parse_shard(shard), **options)
    tell(f"Shard {shard} is stored in {folder}. Once all are, run without --shard.")


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes I/K with I from 1 to K, such as 3/10, not '{text}'.")
    return int(match[1]), int(match[2])
