"""Why one number of a study differs between two versions, and whether chance could explain it."""

from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.paired import change
from simstudy.analysis.reductions import Reduced
from simstudy.analysis.summary import Summary
from simstudy.records import Floats, Integers
from simstudy.records.digests import differ
from simstudy.records.measure import Measure
from simstudy.study.model import Scenario

_ROUNDING = 1e-9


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
        measure = self.measure.at(self.scenario.number)
        options = measure.statistic, measure.parameters, measure.relative_to, measure.times
        return measure.of, *options, self.summary.study.discard

    def reduced(self) -> Reduced:
        return Reduced.of(self.summary.scores(self.scenario, self.method, self.measure))


def explain_change(old: Side, new: Side) -> tuple[float, str]:
    """The Monte Carlo error of the change, and its causes: data, parameters, code or replications."""
    before = old.reduced()
    after = new.reduced()
    shared = np.intersect1d(old.replications, new.replications)
    is_redefined = old.definition != new.definition
    fits_differ = _values_differ(old, new, shared)
    new_calls = _calls(new)
    calls = [(call, new_calls[label]) for label, call in _calls(old).items() if label in new_calls]
    causes = []
    if fits_differ and _data_differ(old, new, shared):
        causes.append("data")
    if is_redefined or (fits_differ and any(was.use == now.use and was.key != now.key for was, now in calls)):
        causes.append("parameters")
    if fits_differ and (
        not causes or any(was.use != now.use for was, now in calls) or _code_differs(old, new)
    ):
        causes.append("code")
    if not len(shared) == len(old.replications) == len(new.replications):
        causes.append("replications")
    return change(before, after, fits_differ).mcse, " and ".join(causes) or "code"


def _calls(side: Side) -> dict[str, Any]:
    """Those of the method, and of the one that its measure is relative to."""
    labels = filter(None, [side.method, side.measure.relative_to])
    return {label: side.scenario.method(label).call for label in labels}


def _values_differ(old: Side, new: Side, replications: Integers) -> bool:
    def values(side: Side, label: str) -> Floats:
        return side.summary.values(side.scenario, label, side.measure)[replications - 1]

    return not all(
        np.allclose(values(old, label), values(new, label), rtol=_ROUNDING, atol=1e-14, equal_nan=True)
        for label in _calls(old).keys() & _calls(new).keys()
    )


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

    def digests(side: Side) -> dict[str, str]:
        found = (item for each in side.summary.fits.dependencies(side.lines) for item in each.items())
        return {name: digest for name, digest in found if name.endswith(f" {use}")}

    now = digests(new)
    return any(now.get(name, digest) != digest for name, digest in digests(old).items())
