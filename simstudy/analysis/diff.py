"""What changed between two versions of a study: each number, its paired Monte Carlo error, and the cause."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.analysis.paired import change_error
from simstudy.analysis.statistics import Z
from simstudy.analysis.summary import Summary
from simstudy.records.digests import differ
from simstudy.records.measure import Measure
from simstudy.study.grid import find_label
from simstudy.study.model import Scenario, Study

ADDED, REMOVED = "added", "removed"

_SAME = 1e-9


@dataclass(frozen=True)
class Change:
    """`old` or `new` is NaN where there was no number."""

    levels: dict[str, object]
    method: str
    measure: str
    old: float
    new: float
    mcse: float
    cause: str

    @property
    def z(self) -> float:
        """The change over its Monte Carlo error, and infinite where chance cannot be shown to explain it."""
        return (
            abs(self.new - self.old) / self.mcse
            if self.mcse > 0 and math.isfinite(self.new - self.old)
            else math.inf
        )

    @property
    def rank(self) -> int:
        """0 for a change beyond Monte Carlo error, 1 for one within it, 2 for an added or removed number."""
        return 2 if self.cause in (ADDED, REMOVED) else int(self.z <= Z)


def matched_scenarios(old: Study, new: Study) -> Iterator[tuple[Scenario | None, Scenario | None]]:
    """By their levels. Where a factor was added or removed, their data and methods must match too."""
    shared = [factor for factor in new.factors if factor in old.factors]
    same_factors = old.factors.keys() == new.factors.keys()
    labels = {
        factor: {label: find_label(old.factors[factor], label) for label in new.factors[factor]}
        for factor in shared
    }
    waiting: dict[tuple[str | None, ...], list[Scenario]] = {}
    for scenario in old.scenarios:
        waiting.setdefault(tuple(scenario.levels[factor] for factor in shared), []).append(scenario)
    for scenario in new.scenarios:
        candidates = waiting.get(tuple(labels[factor][scenario.levels[factor]] for factor in shared), [])
        match = next((each for each in candidates if same_factors or _is_alike(each, scenario)), None)
        if match:
            candidates.remove(match)
        yield match, scenario
    yield from ((scenario, None) for rest in waiting.values() for scenario in rest)


def _is_alike(one: Scenario, other: Scenario) -> bool:
    keys = {method.label: method.call.key for method in one.methods}
    return one.data.key == other.data.key and all(
        keys.get(each.label, each.call.key) == each.call.key for each in other.methods
    )


def find_changes(
    old: Summary, new: Summary, measures: tuple[Sequence[Measure], Sequence[Measure]]
) -> list[Change]:
    """Those beyond Monte Carlo error come first, the largest of them at the top."""
    before, after = ({measure.name: measure for measure in own} for own in measures)
    changes = []
    for was, now in matched_scenarios(old.study, new.study):
        levels = {
            factor: summary.study.level_value(factor, label)
            for summary, each in ((old, was), (new, now))
            if each
            for factor, label in each.levels.items()
        }
        for method in dict.fromkeys([*new.study.method_labels, *old.study.method_labels]):
            for name in after | before:
                sides = [
                    summary.measurement(each, method, own[name]).value
                    if each and name in own and method in summary.study.method_labels
                    else None
                    for summary, each, own in ((old, was, before), (new, now, after))
                ]
                one, other = (math.nan if side is None else side for side in sides)
                if math.isclose(one, other, rel_tol=_SAME, abs_tol=1e-14) or (
                    math.isnan(one) and math.isnan(other)
                ):
                    continue
                if was and now and None not in sides:
                    mcse, cause = _explained((old, was, before[name]), (new, now, after[name]), method)
                else:
                    mcse, cause = math.nan, ADDED if sides[0] is None else REMOVED
                changes.append(Change(levels, method, name, one, other, mcse, cause))
    return sorted(changes, key=lambda change: (change.rank, -change.z if change.rank == 0 else 0))


Side = tuple[Summary, Scenario, Measure]


def _explained(old: Side, new: Side, method: str) -> tuple[float, str]:
    sides = old, new
    before, after = (summary.scores(scenario, method, measure) for summary, scenario, measure in sides)
    labels = [
        label
        for label in {method, new[2].relative_to}
        if all(label in side[0].study.method_labels for side in sides)
    ]
    calls = [[scenario.method(str(label)).call for _, scenario, _ in sides] for label in labels]
    definitions = [
        (measure.statistic, measure.parameters, measure.relative_to, measure.times, measure.quantity.part)
        for *_, measure in sides
    ]
    common = min(before.values.shape[1], after.values.shape[1])
    one, other = before.values[0, :common], after.values[0, :common]
    is_stored = np.logical_and.reduce(
        [
            np.isin(
                np.arange(1, common + 1),
                summary.store.index["replication"][summary.fit_rows(scenario, method)],
            )
            for summary, scenario, _ in sides
        ]
    )
    fits_differ = not np.allclose(one[is_stored], other[is_stored], rtol=_SAME, atol=1e-14, equal_nan=True)
    causes = {
        "data": fits_differ and _data_differ(old, new, method),
        "parameters": definitions[0] != definitions[1]
        or (fits_differ and any(a.use == b.use and a.key != b.key for a, b in calls)),
    }
    causes["code"] = fits_differ and (
        not any(causes.values()) or any(a.use != b.use for a, b in calls) or _code_differs(old, new, method)
    )
    causes["replications"] = before.values.shape != after.values.shape or not is_stored.all()
    mcse = change_error((old[2].statistic, before), (new[2].statistic, after), fits_differ)
    return mcse, " and ".join(cause for cause, holds in causes.items() if holds) or "code"


def _data_differ(old: Side, new: Side, method: str) -> bool:
    (_, was, _), (_, now, _) = old, new
    if was.data.key != now.data.key or any(
        now.data.parts.get(part, key) != key for part, key in was.data.parts.items()
    ):
        return True
    one, other = (
        summary.store.index[summary.fit_rows(scenario, method)] for summary, scenario, _ in (old, new)
    )
    _, here, there = np.intersect1d(one["replication"], other["replication"], return_indices=True)
    return any(differ(one[name][here], other[name][there]).any() for name in ("digest_x", "digest_y"))


def _code_differs(old: Side, new: Side, method: str) -> bool:
    """The method's own, since a generator's shows in the data."""
    use = new[1].method(method).call.use
    one, other = (
        {
            name: digest
            for origin in summary.store.dependencies(summary.fit_rows(scenario, method))
            for name, digest in origin.items()
            if name.endswith(f" {use}")
        }
        for summary, scenario, _ in (old, new)
    )
    return any(other.get(name, digest) != digest for name, digest in one.items())
