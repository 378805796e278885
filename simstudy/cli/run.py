"""`simstudy run`."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from simstudy.cli.options import Jobs, Out, Replications, StudyName
from simstudy.cli.printing import tell
from simstudy.cli.table import terminal_width
from simstudy.errors import InputError


def run(
    study: StudyName,
    out: Out = None,
    jobs: Jobs = None,
    replications: Replications = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Compute again, replacing what is stored.")] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try the failed fits again.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/K", help="Only store share I of K. A plain run writes the outputs."),
    ] = None,
) -> None:
    """Fit what is missing, print the table and write the outputs."""
    from simstudy.plugins.process import spare_child

    options: dict[str, Any] = {
        "jobs": jobs,
        "fresh": fresh,
        "retry_failed": retry_failed,
        "scheduler": scheduler,
    }
    try:
        with spare_child():
            if shard is None:
                _run_whole(study, out, replications=replications, **options)
            else:
                _run_shard(study, out, shard, replications=replications, **options)
    except KeyboardInterrupt:
        tell("Interrupted. What was stored is kept: run again, without --fresh, to resume.")
        raise typer.Exit(130) from None


def _run_whole(study: str, out: Path | None, **options: Any) -> None:
    from simstudy.cli.trouble import report_trouble
    from simstudy.running import run_study

    results = run_study(study, out, **options)
    print(results.table(width=terminal_width()), end="", flush=True)
    usable = report_trouble(results.analysis)
    tell(f"Wrote summary.csv, table.md and table.tex in {results.folder}.")
    if (results.folder / "report.html").exists():
        tell(f"To update the report and the figures: simstudy report {shlex.quote(str(results.folder))}")
    if not usable:
        raise typer.Exit(1)


def _run_shard(study: str, out: Path | None, shard: str, replications: int | None, **options: Any) -> None:
    from simstudy.running import plan_study, run_shard

    share = _parse_shard(shard)
    plan = plan_study(study, out, replications)
    run_shard(plan, share, **options)
    tell(f"Shard {shard} is stored in {plan.store.folder}. Once all are, run without --shard.")


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes I/K with I from 1 to K, such as 3/10, not '{text}'.")
    return int(match[1]), int(match[2])
