"""The fits that failed, warned or had no value of a user's measure, with what they said."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy.analysis.fits import MISSING
from simstudy.analysis.quantities import WARNED
from simstudy.analysis.summary import Summary
from simstudy.analysis.tallies import Tally
from simstudy.records import Integers
from simstudy.records.batch import MACHINE, OK, Batch
from simstudy.study.measures import stored_measures
from simstudy.study.model import Scenario

FAILED = "failed"


@dataclass
class Incident:
    """The fits that met one kind of trouble.

    Attributes:
        verb: What they did, such as "failed" or "warned".
        kind: Their messages' common start, such as the name of an exception.
        replication: That of the first of them.
        message: The first line of its message.
        count: How many they are.
    """

    verb: str
    kind: str
    replication: int
    message: str
    count: int = 0


@dataclass(frozen=True)
class Trouble:
    """One method's incidents in one scenario, the gravest first."""

    scenario: Scenario
    method: str
    tally: Tally
    incidents: list[Incident]


class _Event(NamedTuple):
    """What happened in one line of the table of fits."""

    line: int
    verb: str
    message: str


def gravity(incident: Incident) -> tuple[bool, int]:
    """Sorts failures first, and then the commonest."""
    return incident.verb != FAILED, -incident.count


def find_troubles(summary: Summary) -> list[Trouble]:
    """One for each method and scenario in which a fit met trouble, did not converge or is discarded."""
    fits = summary.fits
    incidents: dict[tuple[int, int], dict[tuple[str, str], Incident]] = defaultdict(dict)
    for line, verb, message in sorted(_events(summary)):
        replication = int(fits.replication[line])
        if replication <= summary.planned[fits.scenario[line]]:
            kind = message.partition(":")[0]
            of_cell = incidents[int(fits.scenario[line]), int(fits.method[line])]
            of_cell.setdefault((verb, kind), Incident(verb, kind, replication, message)).count += 1
    troubles = []
    for scenario in summary.study.scenarios:
        for place, method in enumerate(summary.study.method_labels):
            tally = summary.tally(scenario, method)
            own = incidents.get((scenario.number, place), {})
            if own or tally.unconverged or tally.discarded:
                troubles.append(Trouble(scenario, method, tally, sorted(own.values(), key=gravity)))
    return troubles


def _events(summary: Summary) -> Iterator[_Event]:
    fits = summary.fits
    of_fits = [
        (FAILED, "message", ~np.isin(fits.status, (MISSING, OK, MACHINE))),
        ("could not be made on this machine", "message", fits.status == MACHINE),
        ("warned", "warnings", summary.quantities.flags(WARNED)),
    ]
    for verb, column, flags in of_fits:
        lines = np.flatnonzero(flags)
        batches = ((lines[places], batch) for places, batch in fits.batches(lines))
        yield from _read_events(verb, column, batches)
    for measure in stored_measures(summary.study):
        stored = fits.stored_values(measure.source)
        has_failed = ~np.isin(stored.status, (MISSING, OK))
        verb = f"had no value of {measure.name}"
        yield from _read_events(verb, "message", fits.stored_batches(stored, has_failed))


def _read_events(verb: str, column: str, batches: Iterable[tuple[Integers, Batch]]) -> Iterator[_Event]:
    for lines, batch in batches:
        for line, text in zip(lines.tolist(), batch.texts(column), strict=True):
            yield _Event(line, verb, text.partition("\n")[0])
