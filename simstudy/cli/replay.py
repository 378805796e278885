"""`simstudy replay`."""

import faulthandler
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simstudy.cli.options import FolderArgument, PluginsOption, stored_plan
from simstudy.cli.printing import tell, where_options
from simstudy.errors import InputError, shell_command, unknown

if TYPE_CHECKING:
    from simstudy.run.replay import Replay
    from simstudy.study.model import Scenario, Study


def replay(
    folder: FolderArgument,
    replication: Annotated[int, typer.Option(metavar="R", min=1, help="Its number, from 1.")],
    method: Annotated[str | None, typer.Option(metavar="LABEL", help="Needed if there are several.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR=LEVEL", help="The scenario. Once for each factor.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the data as .csv, .npz or .rds.")
    ] = None,
    pdb: Annotated[bool, typer.Option("--pdb", help="Open the debugger where it raises.")] = False,
    plugins: PluginsOption = None,
) -> None:
    """Run one fit again in this process, so that a debugger works."""
    from simstudy.run.replay import Replay

    if save and save.suffix.lower() not in (".csv", ".npz", ".rds"):
        raise InputError(f"--save takes a file that ends in .csv, .npz or .rds, not '{save}'.")
    plan = stored_plan(folder, plugins)
    plan.refuse_if_imported()
    scenario = _find_scenario(plan.study, where or [])
    again = Replay(plan, scenario, _find_method(plan.study, method), replication)
    faulthandler.enable(2)
    try:
        _show(again, save)
    except InputError:
        raise
    except BaseException as error:  # Ctrl-C too, whose traceback shows where a fit hangs
        if not pdb and sys.gettrace():  # another debugger is waiting for it
            raise
        traceback.print_exception(error)
        if pdb:
            from pdb import post_mortem

            post_mortem(error.__traceback__)
        raise typer.Exit(1) from None


def _show(again: "Replay", save: Path | None) -> None:
    if save:  # first, since the fit may never return
        again.save(save)
        tell(f"Saved the data in {save}.")
    fit, values = again.fit()
    if "warnings" in values:
        tell(values["warnings"])
    shown = dict(fit if isinstance(fit, dict) else vars(fit))
    extras = shown.pop("extras", {})
    for name, value in (shown | extras).items():
        if value is not None:
            print(f"{name}: {value}")
    print(again.compare(values))


def _find_scenario(study: "Study", where: list[str]) -> "Scenario":
    from simstudy.study.grid import find_label

    scenarios = list(study.scenarios)
    for option in where:
        factor, _, level = (part.strip() for part in option.partition("="))
        if factor not in study.factors:
            raise InputError(unknown("factor", factor, study.factors))
        labels = study.factors[factor]
        label = find_label(labels, level)
        if label is None:
            raise InputError(unknown(f"level of {factor} called", level, labels))
        scenarios = [scenario for scenario in scenarios if scenario.levels[factor] == label]
    if not scenarios:
        raise InputError("the study has no scenario with those levels.")
    if len(scenarios) > 1:
        example = shell_command(where_options(scenarios[0].levels))
        raise InputError(f"{len(scenarios)} scenarios match. Name one, as in {example}")
    return scenarios[0]


def _find_method(study: "Study", label: str | None) -> str:
    if label is None and len(study.method_labels) > 1:
        raise InputError(f"say which method with --method: {', '.join(study.method_labels)}.")
    if label is not None and label not in study.method_labels:
        raise InputError(unknown("method", label, study.method_labels))
    return study.method_labels[0] if label is None else label
