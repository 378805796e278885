"""The fits that failed, warned or did not converge, with what they said."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from simstudy.analysis.outcomes import Tally
from simstudy.analysis.summary import Summary
from simstudy.reporting.words import Glossary
from simstudy.study.model import Scenario

_MOST_MESSAGES = 3
_LONGEST_MESSAGE = 400


@dataclass(frozen=True)
class Trouble:
    scenario: str
    method: str
    tally: Tally
    messages: list[str]


def find_troubles(summary: Summary) -> Iterator[Trouble]:
    words = Glossary(summary.study.labels)
    for scenario in summary.study.scenarios:
        for method in summary.study.method_labels:
            tally = summary.tally(scenario, method)
            if tally.failed or tally.warned or tally.unconverged:
                messages = _commonest_messages(summary, scenario, method)
                yield Trouble(words.scenario(scenario.levels).text, words.name(method).text, tally, messages)


def _commonest_messages(summary: Summary, scenario: Scenario, method: str) -> list[str]:
    failures, warnings = Counter[str](), Counter[str]()
    first: dict[str, int] = {}
    for batch in summary.store.batches(scenario, method, summary.planned(scenario)):
        for counts, texts in ((failures, batch.message), (warnings, batch.warnings)):
            for replication, text in zip(batch.replication, texts, strict=True):
                if text:
                    counts[text] += 1
                    first.setdefault(text, replication)
    return [
        f"{count:,} {kind}, first in replication {first[text]}: {text[:_LONGEST_MESSAGE]}"
        for kind, counts in (("failed", failures), ("warned", warnings))
        for text, count in counts.most_common(_MOST_MESSAGES)
    ]
