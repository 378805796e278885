"""What changed between two versions of a study: each number, its paired Monte Carlo error, and the cause."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from simstudy.analysis.causes import Explanation, Side, explain_change, failures_differ, is_same
from simstudy.analysis.paired import change
from simstudy.analysis.selection import Group, Selection, study_selections
from simstudy.analysis.statistics import Z
from simstudy.analysis.summary import Summary
from simstudy.study.model import Scenario, Study

ADDED = "added"
REMOVED = "removed"

_ADDITION = Explanation(math.nan, [ADDED])
_REMOVAL = Explanation(math.nan, [REMOVED])
_KEYS_THAT_CHANGE_NUMBERS = {"over", "solve", "baseline", "compare", "common", "where"}


class Gravity(IntEnum):
    """How much a change matters, the gravest first."""

    BEYOND_ERROR = 0
    NO_ERROR_KNOWN = 1
    WITHIN_ERROR = 2
    ADDED_OR_REMOVED = 3


@dataclass(frozen=True)
class Change:
    """One number that is not as it was.

    Attributes:
        levels: Its scenario's level of each factor.
        method: Its method's label.
        measure: Its measure's name.
        old: What it was, or NaN.
        new: What it is, or NaN.
        mcse: The Monte Carlo error of the change.
        cause: Why it changed.
        is_shown: Whether some table shows it.
        table: The table that makes it from several numbers of summary.csv, if one does.
    """

    levels: dict[str, object]
    method: str
    measure: str
    old: float
    new: float
    mcse: float
    cause: str
    is_shown: bool = True
    table: str = ""

    @property
    def z(self) -> float:
        """The size of the change over its Monte Carlo error."""
        return abs(self.new - self.old) / self.mcse if self.mcse else math.inf

    @property
    def gravity(self) -> Gravity:
        if self.cause in (ADDED, REMOVED):
            return Gravity.ADDED_OR_REMOVED
        if math.isnan(self.z):
            return Gravity.NO_ERROR_KNOWN
        return Gravity.BEYOND_ERROR if self.z > Z else Gravity.WITHIN_ERROR


class NewLeaders(NamedTuple):
    """In this table, at these levels, none of the methods that were best in the measure still is."""

    table: str
    levels: dict[str, str]
    measure: str
    old: list[str]
    new: list[str]


class _Version:
    """One version of the study. `measures` has those of summary.csv and of every table, by name."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.study = summary.study
        self.tables = study_selections(summary)
        self.measures = {measure.name: measure for measure in summary.expand(self.study.measures)}
        self._shown: set[tuple[Scenario, str, str]] = set()
        for table in self.tables.values():
            self.measures |= table.layout.measures
            if table.is_plain:
                self._shown |= {
                    (entry.group.scenarios[0], entry.method, name)
                    for name, entries in table.entries.items()
                    for entry in entries
                }

    def side(self, scenario: Scenario | None, method: str, measure: str) -> Side | None:
        """None where this version has no such number."""
        if scenario is None or method not in self.study.method_labels or measure not in self.measures:
            return None
        return Side(self.summary, scenario, method, self.measures[measure])

    def shows(self, scenario: Scenario | None, method: str, measure: str) -> bool:
        return (scenario, method, measure) in self._shown

    def level_values(self, levels: dict[str, str]) -> dict[str, object]:
        return {factor: self.study.level_value(factor, label) for factor, label in levels.items()}


class Revision:
    """Two versions of a study, side by side."""

    def __init__(self, old: Summary, new: Summary) -> None:
        self._old = _Version(old)
        self._new = _Version(new)
        self._pairs = list(_matched_scenarios(old.study, new.study))
        self._earlier = {now: was for was, now in self._pairs if was and now}

    def changes(self) -> list[Change]:
        """The numbers that tables show come first, and among them the largest changes."""
        changes = list(self._of_summary())
        for name in self._new.tables | self._old.tables:
            changes += self._of_table(name)

        def order(each: Change) -> tuple[bool, Gravity, float]:
            size = each.z if each.gravity == Gravity.BEYOND_ERROR else 0
            return not each.is_shown, each.gravity, -size

        return sorted(changes, key=order)

    def new_leaders(self) -> Iterator[NewLeaders]:
        """The places in the tables where the best method is now another."""
        for name, new in self._new.tables.items():
            old = self._old.tables.get(name)
            if old is None or old.layout.solve or new.layout.solve:
                continue
            for was, now in self._matched_groups(old, new):
                for measure in new.measures:
                    before = old.layout.measures.get(measure.name)
                    if was and now and before and measure.better is not None:
                        led = old.leaders(was, before)
                        leads = new.leaders(now, measure)
                        if led and leads and not set(led) & set(leads):
                            yield NewLeaders(name, now.levels, measure.name, led, leads)

    def _of_summary(self) -> Iterator[Change]:
        old, new = self._old, self._new
        methods = dict.fromkeys([*new.study.method_labels, *old.study.method_labels])
        for was, now in self._pairs:
            levels = old.level_values(was.levels if was else {}) | new.level_values(now.levels if now else {})
            for method in methods:
                for name in new.measures | old.measures:
                    before = old.side(was, method, name)
                    after = new.side(now, method, name)
                    old_value = before.value if before else math.nan
                    new_value = after.value if after else math.nan
                    if is_same(old_value, new_value):
                        continue
                    why = _REMOVAL if before else _ADDITION
                    if before and after:
                        why = explain_change(before, after)
                    is_shown = old.shows(was, method, name) or new.shows(now, method, name)
                    yield Change(levels, method, name, old_value, new_value, why.mcse, why.cause, is_shown)

    def _of_table(self, name: str) -> Iterator[Change]:
        """The numbers of a table that reduces or compares. Those of a plain one are in summary.csv."""
        old = self._old.tables.get(name)
        new = self._new.tables.get(name)
        if all(table is None or table.is_plain for table in (old, new)):
            return
        old_numbers = _numbers_by_group(old)
        new_numbers = _numbers_by_group(new)
        for was, now in self._matched_groups(old, new):
            before = old_numbers[was.scenarios[0]] if was else {}
            after = new_numbers[now.scenarios[0]] if now else {}
            levels = self._old.level_values(was.levels if was else {})
            levels |= self._new.level_values(now.levels if now else {})
            for method, measure in after | before:
                key = method, measure
                old_value = before.get(key, math.nan)
                new_value = after.get(key, math.nan)
                if is_same(old_value, new_value):
                    continue
                why = _REMOVAL if key in before else _ADDITION
                if old and new and was and now and key in before and key in after:
                    why = self._explain_reduced(old, was, new, now, method, measure)
                yield Change(levels, method, measure, old_value, new_value, why.mcse, why.cause, table=name)

    def _explain_reduced(
        self, old: Selection, was: Group, new: Selection, now: Group, method: str, measure: str
    ) -> Explanation:
        """Why a table's own number changed, from the group `was` of `old` to the group `now` of `new`."""
        causes = []
        is_edited = any(getattr(old.spec, key) != getattr(new.spec, key) for key in _KEYS_THAT_CHANGE_NUMBERS)
        if is_edited or (new.spec.common and set(old.involved) != set(new.involved)):
            causes.append("table")
        for scenario in now.scenarios:
            for involved in new.involved:
                earlier = self._old.side(self._earlier.get(scenario), involved, measure)
                later = self._new.side(scenario, involved, measure)
                if not (earlier and later):
                    continue
                moved = involved in (method, new.layout.baseline) and not is_same(earlier.value, later.value)
                if moved or (new.spec.common and failures_differ(earlier, later)):
                    causes += explain_change(earlier, later).causes
        causes = sorted(set(causes)) or ["table"]
        if "table" in causes or new.comparison or new.layout.solve:
            return Explanation(math.nan, causes)
        before = old.reduced(was.scenarios, method, old.layout.measures[measure])
        after = new.reduced(now.scenarios, method, new.layout.measures[measure])
        return Explanation(change(before, after, fits_differ=causes != ["replications"]).mcse, causes)

    def _matched_groups(
        self, old: Selection | None, new: Selection | None
    ) -> Iterator[tuple[Group | None, Group | None]]:
        """Two groups match if they share a scenario, and reduce the same factors."""
        old_groups = old.groups if old else []
        waiting = {id(group): group for group in old_groups}
        group_of = {scenario: group for group in old_groups for scenario in group.scenarios}
        is_alike = old and new and set(old.layout.reduced) == set(new.layout.reduced)
        for now in new.groups if new else []:
            earlier = (self._earlier.get(scenario) for scenario in now.scenarios if is_alike)
            was = next((group_of[scenario] for scenario in earlier if scenario in group_of), None)
            waiting.pop(id(was), None)
            yield was, now
        for was in waiting.values():
            yield was, None


def _numbers_by_group(table: Selection | None) -> dict[Scenario, dict[tuple[str, str], float]]:
    """Under each group's first scenario, its numbers by method and measure."""
    numbers: dict[Scenario, dict[tuple[str, str], float]] = defaultdict(dict)
    for measure, entries in table.entries.items() if table else ():
        for entry in entries:
            numbers[entry.group.scenarios[0]][entry.method, measure] = entry.found.value
    return numbers


def _matched_scenarios(old: Study, new: Study) -> Iterator[tuple[Scenario | None, Scenario | None]]:
    """By their levels. Where a factor was added or removed, their data and methods must match too."""
    shared = [factor for factor in new.factors if factor in old.factors]
    same_factors = old.factors.keys() == new.factors.keys()
    old_labels = {factor: _old_labels(old.factors[factor], new.factors[factor]) for factor in shared}

    def key(labels: Iterable[str | None], scenario: Scenario) -> tuple[str | None, ...]:
        return tuple(labels) if same_factors else (*labels, scenario.data.key)

    waiting: dict[tuple[str | None, ...], list[Scenario]] = defaultdict(list)
    for scenario in old.scenarios:
        waiting[key((scenario.levels[factor] for factor in shared), scenario)].append(scenario)
    for scenario in new.scenarios:
        labels = [old_labels[factor].get(scenario.levels[factor]) for factor in shared]
        candidates = waiting[key(labels, scenario)]
        match = next((each for each in candidates if same_factors or _has_same_calls(each, scenario)), None)
        if match:
            candidates.remove(match)
        yield match, scenario
    for rest in waiting.values():
        for scenario in rest:
            yield scenario, None


def _old_labels(old: dict[str, object], new: dict[str, object]) -> dict[str, str]:
    """For each new label, the old one that is the same text or the same number, as 0.2 is for 0.20."""
    by_number = {value: label for label, value in old.items() if type(value) in (int, float)}
    found = {}
    for label, value in new.items():
        if label in old:
            found[label] = label
        elif type(value) in (int, float) and value in by_number:
            found[label] = by_number[value]
    return found


def _has_same_calls(one: Scenario, other: Scenario) -> bool:
    keys = {method.label: method.call.key for method in one.methods}
    return all(keys.get(method.label, method.call.key) == method.call.key for method in other.methods)
