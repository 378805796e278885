"""Tells of failures and warnings after a run, with a command that replays the first of each kind."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from simstudy.analysis.summary import Summary
from simstudy.cli.printing import counted, replay_command, tell
from simstudy.store.batches import Batch
from simstudy.study.model import Scenario

_KINDS_PER_METHOD = 4


def report_trouble(summary: Summary) -> bool:
    """Returns whether every method has a successful fit in every scenario."""
    usable = True
    for label in summary.study.method_labels:
        _report_method(summary, label)
        if hopeless := [each for each in summary.study.scenarios if not summary.tally(each, label).used]:
            more = f" and {counted(len(hopeless) - 1, 'other scenario')}" if hopeless[1:] else ""
            tell(f"{label} has no successful fit in {hopeless[0].title}{more}.")
            usable = False
    return usable


def _report_method(summary: Summary, label: str) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    first: dict[tuple[str, str], tuple[Scenario, int, str]] = {}
    for scenario in summary.study.scenarios:
        if not _has_trouble(summary, scenario, label):
            continue
        for batch in summary.store.batches(scenario, label, summary.planned(scenario)):
            for verb, replication, message in _incidents(batch):
                kind = (verb, message.partition(":")[0])
                counts[kind] += 1
                first.setdefault(kind, (scenario, replication, message))
    gravest = sorted(counts, key=lambda kind: (kind[0] != "failed", -counts[kind]))
    for kind in gravest[:_KINDS_PER_METHOD]:
        scenario, replication, message = first[kind]
        tell(f"{label}: {counted(counts[kind], 'fit')} {kind[0]}. The first: {message}")
        tell(f"  {replay_command(summary.store.folder, scenario.levels, label, replication)}")
    if others := len(gravest[_KINDS_PER_METHOD:]):
        tell(f"{label}: {counted(others, 'more kind')} of trouble; see load_results(DIR).replications().")


def _has_trouble(summary: Summary, scenario: Scenario, label: str) -> bool:
    tally = summary.tally(scenario, label)
    unmeasured = (
        summary.estimate(scenario, label, name).used < tally.used for name in summary.study.own_measures
    )
    return bool(tally.failed or tally.warned or any(unmeasured))


def _incidents(batch: Batch) -> Iterator[tuple[str, int, str]]:
    messages = {"failed": batch.message, "warned": np.where(batch.ok, batch.warnings, "")}
    messages |= {f"had no value of {name}": own for name, own in batch.measure_messages.items()}
    for verb, texts in messages.items():
        for row in np.flatnonzero(texts != ""):
            yield verb, int(batch.replication[row]), texts[row].partition("\n")[0]
