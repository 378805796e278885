"""`simstudy verify`."""

from typing import Annotated

import typer

from simstudy.cli.options import Folder, Jobs, Plugins, open_with_plugins
from simstudy.cli.printing import counted, replay_command, tell

_MISMATCHES_SHOWN = 10


def verify(
    folder: Folder,
    sample: Annotated[int, typer.Option(metavar="N", min=1, help="Fits per scenario and method.")] = 10,
    jobs: Jobs = None,
    plugins: Plugins = None,
) -> None:
    """Refit a sample of the stored replications, and say whether they still agree."""
    from simstudy.engine.verifying import verify_store

    verdict = verify_store(open_with_plugins(folder, plugins), sample, jobs)
    for note in verdict.notes:
        tell(note)
    mismatches = sorted(verdict.mismatches, key=lambda each: (each.replication, each.target.path))
    for each in mismatches[:_MISMATCHES_SHOWN]:
        scenario, label = each.target.scenario, each.target.method.label
        print(f"{label} in {scenario.title}, replication {each.replication}: {each.what}")
        print(f"  {replay_command(folder, scenario.levels, label, each.replication)}")
    refitted = counted(verdict.checked, "refitted fit")
    if mismatches or verdict.damaged:
        wrong = len({(each.target.path, each.replication) for each in mismatches})
        damage = f", and the store has {counted(verdict.damaged, 'damaged file')}" if verdict.damaged else ""
        print(f"Verification failed: {wrong:,} of {refitted} disagree with the store{damage}.")
        raise typer.Exit(1)
    rounded = verdict.checked - verdict.identical
    how = f"{rounded:,} of them up to rounding" if rounded else "with identical coefficients"
    print(f"Verified: all {refitted} agree with the store, {how}.")
