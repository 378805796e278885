"""`simstudy verify`."""

from typing import Annotated

import typer

from simstudy.cli.options import FolderArgument, JobsOption, PluginsOption, stored_plan
from simstudy.cli.printing import replay_command
from simstudy.errors import counted

_MISMATCHES_SHOWN = 10


def verify(
    folder: FolderArgument,
    sample: Annotated[int, typer.Option(metavar="N", min=1, help="Fits per scenario and method.")] = 10,
    jobs: JobsOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Refit a sample of the stored replications, and say whether they still agree."""
    from simstudy.run.verify import verify_store

    plan = stored_plan(folder, plugins)
    verification = verify_store(plan, sample, jobs)
    mismatches = sorted(verification.mismatches, key=lambda each: (each.replication, each.cell.key))
    for each in mismatches[:_MISMATCHES_SHOWN]:
        scenario = each.cell.scenario
        label = each.cell.method.label
        print(f"{label} in {scenario.title}, replication {each.replication}: {each.what}")
        print(f"  {replay_command(folder, scenario.levels, label, each.replication)}")
    refitted = counted(verification.checked, "refitted fit")
    damaged = len(plan.store.damaged)
    if mismatches or damaged:
        # A fit and its measures may all disagree, and count once.
        wrong = len({(each.cell.scenario, each.cell.method.label, each.replication) for each in mismatches})
        damage = f", and the store has {counted(damaged, 'damaged file')}" if damaged else ""
        print(f"Verification failed: {wrong:,} of {refitted} disagree with the store{damage}.")
        raise typer.Exit(1)
    if verification.unfinished:
        unfinished = counted(verification.unfinished, "fit")
        others = f"The other {verification.checked:,} agree with the store."
        print(f"Verification is incomplete: {unfinished} timed out or lacked memory. {others}")
        raise typer.Exit(1)
    rounded = verification.checked - verification.identical
    how = f"{rounded:,} of them up to rounding" if rounded else "exactly"
    print(f"Verified: all {refitted} agree with the store, {how}.")
