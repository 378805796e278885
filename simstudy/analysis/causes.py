"""Why one number of a study differs between two versions, and whether chance could explain it."""

import math
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.paired import change
from simstudy.analysis.reductions import Reduced
from simstudy.analysis.scores import Scores
from simstudy.analysis.summary import Summary
from simstudy.records import Floats, Integers, Mask
from simstudy.records.digests import differ
from simstudy.records.measure import Measure
from simstudy.study.model import Call, Scenario

_RELATIVE_ROUNDING = 1e-9
_ABSOLUTE_ROUNDING = 1e-14


class Side(NamedTuple):
    """One number in one version of a study."""

    summary: Summary
    scenario: Scenario
    method: str
    measure: Measure

    @property
    def value(self) -> float:
        return self.summary.measurement(self.scenario, self.method, self.measure).value

    @property
    def lines(self) -> Integers:
        return self.summary.lines(self.scenario, self.method)

    @property
    def replications(self) -> Integers:
        """Those that are stored."""
        return self.summary.fits.replication[self.lines]

    @property
    def definition(self) -> tuple[Any, ...]:
        """All that decides the number, apart from the fits and which of them are discarded."""
        measure = self.measure.at(self.scenario.number)
        return measure.of, measure.statistic, measure.parameters, measure.relative_to, measure.times

    def discarded(self, method: str, replications: Integers) -> Mask:
        """In which of these replications a method's fit is discarded."""
        is_finished = self.summary.finished_by_all(self.scenario, [method], or_discarded=True)
        is_used = self.summary.finished_by_all(self.scenario, [method])
        return (is_finished & ~is_used)[replications - 1]

    def scores_of(self, replications: Integers) -> Scores:
        """The scores as they would be without the other replications, on which a value may depend."""
        planned = np.arange(self.summary.planned[self.scenario.number]) + 1
        return self.summary.scores(self.scenario, self.method, self.measure, np.isin(planned, replications))

    def reduced(self) -> Reduced:
        return Reduced.of(self.summary.scores(self.scenario, self.method, self.measure))


class Explanation(NamedTuple):
    """The Monte Carlo error of a change, and its causes, such as data, code or replications."""

    mcse: float
    causes: list[str]

    @property
    def cause(self) -> str:
        return " and ".join(self.causes)


def is_same(old: float, new: float) -> bool:
    """Whether two numbers differ only by rounding, or are both NaN."""
    if math.isnan(old) and math.isnan(new):
        return True
    return math.isclose(old, new, rel_tol=_RELATIVE_ROUNDING, abs_tol=_ABSOLUTE_ROUNDING)


def explain_change(old: Side, new: Side) -> Explanation:
    """Why a number of summary.csv is not as it was."""
    shared = np.intersect1d(old.replications, new.replications)
    fits_differ = _values_differ(old, new, shared)
    new_calls = _calls(new)
    calls = [(call, new_calls[label]) for label, call in _calls(old).items() if label in new_calls]
    uses_differ = any(was.use != now.use for was, now in calls)
    parameters_differ = any(was.use == now.use and was.key != now.key for was, now in calls)
    causes = []
    if fits_differ and _data_differ(old, new, shared):
        causes.append("data")
    if old.definition != new.definition or (fits_differ and parameters_differ):
        causes.append("parameters")
    if not new.measure.counts_discarded and _discards_differ(old, new, shared):
        causes.append("discard")
    if fits_differ and (not causes or uses_differ or _code_differs(old, new)):
        causes.append("code")
    if not len(shared) == len(old.replications) == len(new.replications):
        causes.append("replications")
    return Explanation(change(old.reduced(), new.reduced(), fits_differ).mcse, causes or ["code"])


def failures_differ(old: Side, new: Side) -> bool:
    """Whether some replication's fit failed or is discarded in just one of the two versions."""
    shared = np.intersect1d(old.replications, new.replications)
    was, now = (side.summary.finished_by_all(side.scenario, [side.method])[shared - 1] for side in (old, new))
    return not np.array_equal(was, now)


def _calls(side: Side) -> dict[str, Call]:
    """Those of the method, and of the one that its measure is relative to."""
    labels = filter(None, [side.method, side.measure.relative_to])
    return {label: side.scenario.method(label).call for label in labels}


def _discards_differ(old: Side, new: Side, replications: Integers) -> bool:
    """Whether `discard` was edited, and now holds for other fits among those behind the number."""
    if old.summary.study.discard == new.summary.study.discard:
        return False
    methods = _calls(old).keys() & _calls(new).keys()
    if new.summary.study.takes_others(new.measure):
        methods = set(old.summary.study.method_labels) & set(new.summary.study.method_labels)
    return any(
        (old.discarded(each, replications) != new.discarded(each, replications)).any() for each in methods
    )


def _values_differ(old: Side, new: Side, replications: Integers) -> bool:
    """Whether the values behind the number, or behind its divisor, differ in these replications."""
    was = old.scores_of(replications)
    now = new.scores_of(replications)
    pairs = [(was.values, now.values)]
    if was.divisor and now.divisor:
        pairs.append((was.divisor.values, now.divisor.values))
    for before, after in pairs:
        count = min(len(before), len(after))
        tolerances = _RELATIVE_ROUNDING, _ABSOLUTE_ROUNDING
        if not np.allclose(before[:count], after[:count], *tolerances, equal_nan=True):
            return True
    return False


def _data_differ(old: Side, new: Side, replications: Integers) -> bool:
    was, now = old.scenario.data, new.scenario.data
    if was.key != now.key or any(now.parts.get(part, key) != key for part, key in was.parts.items()):
        return True

    def digests(side: Side) -> Floats:
        return side.summary.fits.digests[:, side.lines[np.isin(side.replications, replications)]]

    return bool(differ(digests(old), digests(new)).any())


def _code_differs(old: Side, new: Side) -> bool:
    """The method's own code, since a change in a generator's shows in the data."""
    use = new.scenario.method(new.method).call.use
    file = use.rpartition(":")[0]  # an R file has one digest for all its functions

    def digests(side: Side) -> dict[str, str]:
        found = (item for each in side.summary.fits.dependencies(side.lines) for item in each.items())
        return {name: digest for name, digest in found if name.endswith((f" {use}", f" {file}"))}

    now = digests(new)
    return any(now.get(name, digest) != digest for name, digest in digests(old).items())
