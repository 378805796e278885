"""Tells of failures and warnings after a run, with a command that replays the first of each kind."""

from dataclasses import replace

from simstudy.analysis.summary import Summary
from simstudy.cli.printing import replay_command, tell
from simstudy.errors import counted
from simstudy.reporting.troubles import Incident, Trouble, find_troubles, gravity
from simstudy.study.model import Scenario

_KINDS_PER_METHOD = 4


def report_troubles(summary: Summary) -> bool:
    """Tell of each method's troubles, and return whether the results can be used.

    They cannot if the machine prevented a fit, or if a method always failed in some scenario.
    """
    if summary.study.is_imported:  # no fit can be replayed, and the table counts those that the file lacks
        return True
    troubles = find_troubles(summary)
    is_usable = not any(tally.machine for tally in summary.tallies)
    for label in summary.study.method_labels:
        own = [trouble for trouble in troubles if trouble.method == label]
        _report_method(summary, label, own)
        hopeless = [each.scenario for each in own if not (each.tally.used or each.tally.discarded)]
        if hopeless:
            first, *others = hopeless
            more = f" and {counted(len(others), 'other scenario')}" if others else ""
            tell(f"{label} has no successful fit in {first.title}{more}.")
            is_usable = False
    return is_usable


def _report_method(summary: Summary, label: str, troubles: list[Trouble]) -> None:
    totals: dict[tuple[str, str], Incident] = {}
    first_scenario: dict[tuple[str, str], Scenario] = {}
    for trouble in troubles:
        for incident in trouble.incidents:
            kind = (incident.verb, incident.kind)
            first_scenario.setdefault(kind, trouble.scenario)
            total = totals.setdefault(kind, replace(incident, count=0))
            total.count += incident.count

    kinds = sorted(totals, key=lambda kind: gravity(totals[kind]))
    for kind in kinds[:_KINDS_PER_METHOD]:
        total = totals[kind]
        command = replay_command(summary.store.folder, first_scenario[kind].levels, label, total.replication)
        tell(f"{label}: {counted(total.count, 'fit')} {total.verb}. The first: {total.message}")
        tell(f"  {command}")
    untold = len(kinds) - _KINDS_PER_METHOD
    if untold > 0:
        tell(f"{label}: {counted(untold, 'more kind')} of trouble; see load_results(DIR).replications().")
