"""The fits that failed, warned or had no value of a user's measure, with what they said."""

from dataclasses import dataclass

import numpy as np

from simstudy.analysis.summary import Summary, Tally
from simstudy.records import Integers
from simstudy.records.batch import MACHINE, OK
from simstudy.study.model import Scenario

FAILED = "failed"


@dataclass
class Incident:
    """So many fits met one kind of trouble. `replication` and `message` are the first one's."""

    verb: str
    kind: str
    replication: int
    message: str
    count: int = 0


@dataclass(frozen=True)
class Trouble:
    """`incidents` has the gravest first."""

    scenario: Scenario
    method: str
    tally: Tally
    incidents: list[Incident]


def gravity(incident: Incident) -> tuple[bool, int]:
    return incident.verb != FAILED, -incident.count


def find_troubles(summary: Summary) -> list[Trouble]:
    store, quantities, study = summary.store, summary.quantities, summary.study
    fits, by_cell = quantities.slots.fit_rows, dict[int, list[tuple[int, str, str]]]()

    def note(verb: str, column: str, slots: Integers, rows: Integers) -> None:
        for places, batch in store.batches(rows):
            for fit, text in zip(store.index[fits[slots[places]]], batch.texts(column), strict=True):
                by_cell.setdefault(int(fit["cell"]), []).append(
                    (int(fit["replication"]), verb, text.partition("\n")[0])
                )

    status = quantities.status
    for verb, column, flags in (
        (FAILED, "message", (status > OK) & (status != MACHINE)),
        ("could not be made on this machine", "message", status == MACHINE),
        ("warned", "warnings", quantities.flags("warned")),
    ):
        note(verb, column, np.flatnonzero(flags), fits[flags])
    for source, cells in store.cells.of_measures.items():
        slots, rows = quantities.stored_rows(source)
        failed = (rows >= 0) & ~quantities.slots.succeeded(rows)
        measure = store.cells.all[np.max(cells)].measure
        note(f"had no value of {measure and measure.name}", "message", slots[failed], rows[failed])
    troubles = []
    for scenario in study.scenarios:
        for method, cell in zip(study.method_labels, store.cells.of_fits[scenario.number], strict=True):
            tally = summary.tally(scenario, method)
            if (incidents := _incidents(by_cell.get(cell, []), tally.planned)) or tally.unconverged:
                troubles.append(Trouble(scenario, method, tally, incidents))
    return troubles


def _incidents(events: list[tuple[int, str, str]], planned: int) -> list[Incident]:
    found: dict[tuple[str, str], Incident] = {}
    for replication, verb, message in sorted(events):
        if replication <= planned:
            kind = message.partition(":")[0]
            found.setdefault((verb, kind), Incident(verb, kind, replication, message)).count += 1
    return sorted(found.values(), key=gravity)
