"""One method's values in one scenario, and the measure of them with the parts of its error.

A measure's Monte Carlo error is a sum of independent terms, one for each replication. Two measures from the
same replications are combined term by term, which is what pairs them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simstudy.analysis.statistics import Measurement, linearise, measure, student_quantile
from simstudy.records import Floats, Mask
from simstudy.records.measure import SPREADS, Better, Quantile

_CANCELLED = 1e-12  # a sum that is this small a share of its parts is the rounding error of 0


class Bootstrap(NamedTuple):
    """A user's statistic of some values, and of each bootstrap sample of them."""

    value: float
    resampled: Sequence[float]


@dataclass(frozen=True)
class Scores:
    """The values behind one cell of a table.

    Attributes:
        values: One for each replication, or NaN.
        statistic: What is taken of them. A user's statistic is a function that gives its `Bootstrap`.
        trials: For a rate, what each value is a share of, on average.
        divisor: For a ratio of two measures, the scores of the second.
        is_own_reference: Whether the divisor is the same method's, so that the ratio is exactly 1.
        pass_length: So many neighbouring values are of one pass over the folds, and so are not independent.
        fits_per_value: How many replications each value was pooled from.
        offset: What is added to the measure.
        times: What it is then multiplied by.
        better: Which values are better, after both.
        scenario: The number of the scenario that they are from.
        derive: Where a value depends on the other replications, gives the values from some of them alone.
    """

    values: Floats
    statistic: str | Quantile | Callable[[Floats], Bootstrap] = "mean"
    trials: float = 1.0
    divisor: "Scores | None" = None
    is_own_reference: bool = False
    pass_length: int = 1
    fits_per_value: int = 1
    offset: float = 0.0
    times: float = 1.0
    better: Better = None
    scenario: int = 0
    derive: Callable[[Mask], Floats] | None = None

    @property
    def is_given(self) -> Mask:
        """Which replications have a value, also in any divisor."""
        is_given = ~np.isnan(self.values)
        if self.divisor:
            is_given &= self.divisor.is_given
        return is_given

    @property
    def infinite_fits(self) -> int:
        return int(np.isinf(self.values).sum()) * self.fits_per_value

    @property
    def is_rate(self) -> bool:
        return self.statistic == "rate" and self.divisor is None

    @property
    def may_be_negative(self) -> bool:
        """Whether the measure could have either sign, as a bias can and an RMSE cannot."""
        if self.offset or callable(self.statistic):
            return True
        return self.statistic not in (*SPREADS, "rms") and bool((self.values < 0).any())

    def only(self, kept: Mask | bool) -> "Scores":
        """The scores of these replications alone."""
        values = np.where(kept, self.values, np.nan)
        if self.derive:
            values = self.derive(~np.isnan(values))
        return replace(self, values=values, divisor=self.divisor and self.divisor.only(kept))


class Expansion(NamedTuple):
    """A value, with the parts of its Monte Carlo error.

    Attributes:
        value: The measure.
        terms: Independent parts of its error, whose squares add up to its variance.
        step: Where a term can take only a few values, the gap between them.
        unseen_variance: What `contrast` adds, since two methods may agree in every replication by luck.
        units: How many independent replications or passes it rests on.
        used: How many replications it rests on.
    """

    value: float = math.nan
    terms: Floats = np.full(1, np.nan)
    step: float = 0.0
    unseen_variance: float = 0.0
    units: int = 0
    used: int = 0

    @property
    def mcse(self) -> float:
        if self.units < 2:
            return math.nan
        return math.sqrt(float(np.square(self.terms).sum()) + self.unseen_variance)

    @property
    def reach(self) -> float:
        """How far Student's 95% interval reaches to each side."""
        return student_quantile(self.units) * self.mcse

    def symmetric(self) -> Measurement:
        """The value with Student's interval."""
        return Measurement(self.value, self.mcse, self.value - self.reach, self.value + self.reach, self.used)

    def symmetric_in_logarithm(self) -> Measurement:
        """A ratio, with Student's interval for its logarithm. One that is not positive gets no error."""
        if not 0 < self.value < math.inf:
            return Measurement(self.value, used=self.used)
        with np.errstate(over="ignore"):
            factor = float(np.exp(self.reach / self.value))
        return Measurement(self.value, self.mcse, self.value / factor, self.value * factor, self.used)


def weighted_sum(parts: Sequence[Expansion], weights: Sequence[float]) -> Expansion:
    """The sum of the `parts` times their `weights`. Terms of the same replication are added together."""
    terms = np.zeros(max(len(part.terms) for part in parts))
    step = unseen_variance = largest_term = 0.0
    with np.errstate(all="ignore"):
        for part, weight in zip(parts, weights, strict=True):
            largest_term = max(largest_term, abs(weight) * np.abs(part.terms).max())
            terms[: len(part.terms)] += weight * part.terms
            step = max(step, abs(weight) * part.step)
            unseen_variance += weight * weight * part.unseen_variance
        value = _sum([weight * part.value for part, weight in zip(parts, weights, strict=True)])
    if np.abs(terms).max() < _CANCELLED * largest_term:
        terms[:] = 0
    units = min(part.units for part in parts)
    return Expansion(value, terms, step, unseen_variance, units, min(part.used for part in parts))


def _sum(numbers: Sequence[float]) -> float:
    """Their sum, which is exactly 0 where two methods agree but for rounding."""
    total = sum(numbers)
    return 0.0 if abs(total) < _CANCELLED * max(map(abs, numbers)) else total


def contrast(first: Expansion, second: Expansion, weights: tuple[float, float]) -> Expansion:
    """A weighted sum of two methods' measures.

    Where terms move in steps, as those of rates and medians do, two methods can agree in every replication
    by luck. So one disagreement each way is imagined, as Bonett and Price do for paired proportions.
    """
    combined = weighted_sum([first, second], weights)
    imagined = 2 * abs(weights[0] * weights[1]) * first.step * second.step
    return combined._replace(step=0.0, unseen_variance=combined.unseen_variance + imagined)


def quotient(first: Expansion, second: Expansion) -> Expansion:
    """One measure over another, by the delta method. A ratio to 0 has no value."""
    if second.value == 0 or math.isnan(second.value):
        return Expansion()
    value = first.value / second.value
    return contrast(first, second, (1 / second.value, -value / second.value))._replace(value=value)


def ratio_of(first: Expansion, second: Expansion, cells: Sequence[Scores]) -> Measurement:
    """One measure over another, with an interval. `cells` are the scores behind the two."""
    ratio = quotient(first, second)
    if any(cell.may_be_negative for cell in cells):
        return _by_fieller(ratio, second)
    return ratio.symmetric_in_logarithm()


def _by_fieller(ratio: Expansion, divisor: Expansion) -> Measurement:
    """Fieller's interval holds each r for which numerator - r * divisor may be 0.

    If the divisor itself may be 0, the interval has no bounds, and the ratio gets no error.
    """
    if not abs(divisor.value) > divisor.reach or not math.isfinite(ratio.value):
        return Measurement(ratio.value, used=ratio.used)
    shared = min(len(ratio.terms), len(divisor.terms))
    covariance = float(ratio.terms[:shared] @ divisor.terms[:shared])
    # The ends lie at the distances d from the ratio that solve a d^2 + 2 b d = reach^2.
    a = 1 - (divisor.reach / divisor.value) ** 2
    b = student_quantile(ratio.units) ** 2 * covariance / divisor.value
    root = math.hypot(b, math.sqrt(a) * ratio.reach)
    low = ratio.value - (root + b) / a
    high = ratio.value + (root - b) / a
    return Measurement(ratio.value, ratio.mcse, low, high, ratio.used)


def has_unclear_divisor(scores: Scores) -> bool:
    """Whether the measure is a ratio whose divisor may well be 0, so that its error has no bound."""
    if scores.divisor is None or scores.is_own_reference:
        return False
    divisor = scores.divisor.only(scores.is_given)
    expansion = _of_statistic(divisor)
    return divisor.may_be_negative and abs(expansion.value) <= expansion.reach


def expand(scores: Scores) -> Expansion:
    """The measure of these scores, in the units that tables show."""
    unscaled = _unscaled(scores)
    return weighted_sum([unscaled._replace(value=_sum([unscaled.value, scores.offset]))], [scores.times])


def _unscaled(scores: Scores) -> Expansion:
    if scores.divisor is None:
        return _of_statistic(scores)
    shared = scores.only(scores.is_given)
    assert shared.divisor is not None
    ratio = quotient(_of_statistic(shared), _of_statistic(shared.divisor))
    if scores.is_own_reference:
        return ratio._replace(terms=np.zeros(1), unseen_variance=0.0)
    return ratio


def _of_statistic(scores: Scores) -> Expansion:
    """The statistic of the values alone. The terms of one pass over the folds are added into one."""
    is_given = ~np.isnan(scores.values)
    values = scores.values[is_given]
    if not len(values):
        return Expansion()
    used = len(values) * scores.fits_per_value
    if callable(scores.statistic):
        return _of_bootstrap(scores.statistic(values), scores.pass_length, len(values), used)
    found = linearise(scores.statistic, values[None], scores.trials)
    passes = np.flatnonzero(is_given) // scores.pass_length
    units = int(np.count_nonzero(np.bincount(passes)))
    scale = math.sqrt(units / max(units - 1, 1)) / len(values)
    step = float(np.max(found.step))
    if scores.statistic == "rate" and not step:  # no spread was seen, but one trial could have differed
        step = 1 / max(scores.trials, 1)
    with np.errstate(all="ignore"):
        terms = scale * np.bincount(passes, found.influence[0]).astype(np.float64)
    return Expansion(float(found.value[0]), terms, scale * step, units=units, used=used)


def _of_bootstrap(bootstrap: Bootstrap, pass_length: int, count: int, used: int) -> Expansion:
    """All cells share their resamples, so the terms pair as those of replications do."""
    if math.isnan(bootstrap.value):
        return Expansion()
    resampled = np.array(bootstrap.resampled)
    with np.errstate(all="ignore"):
        terms = (resampled - resampled.mean()) / math.sqrt(len(resampled) - 1)
    # Resampling single folds would treat them as independent, so they get no error.
    return Expansion(bootstrap.value, terms, units=count if pass_length == 1 else 1, used=used)


def summarise(scores: Scores) -> Measurement:
    """The measure of these scores with its error and interval, in the units that tables show."""
    if scores.divisor is not None:
        found = _of_ratio(scores)
    elif callable(scores.statistic):
        found = _unscaled(scores).symmetric()
    elif scores.pass_length > 1:
        found = _over_passes(scores)
    else:
        found = measure(scores.statistic, scores.values, scores.trials)
        found = found._replace(used=found.used * scores.fits_per_value)
    return rescaled(found, scores.times, scores.offset)


def _of_ratio(scores: Scores) -> Measurement:
    if scores.is_own_reference:
        return _unscaled(scores).symmetric_in_logarithm()
    shared = replace(scores.only(scores.is_given), offset=0)
    assert shared.divisor is not None
    return ratio_of(_of_statistic(shared), _of_statistic(shared.divisor), [shared, shared.divisor])


def _over_passes(scores: Scores) -> Measurement:
    expansion = _unscaled(scores)
    if not scores.is_rate:
        return expansion.symmetric()
    if expansion.value in (0, 1):  # Wilson's interval, with one trial for each pass
        return measure("rate", np.full(expansion.units, expansion.value))._replace(used=expansion.used)
    return within(expansion.symmetric(), 0, 1)


def rescaled(found: Measurement, times: float, offset: float = 0.0) -> Measurement:
    """The measurement of `times` * (value + `offset`)."""
    if times == 1 and offset == 0:
        return found
    value, low, high = (times * _sum([number, offset]) for number in (found.value, found.low, found.high))
    return Measurement(value, times * found.mcse, low, high, found.used)


def within(found: Measurement, floor: float, ceiling: float) -> Measurement:
    """The measurement with its interval cut to the values that are possible."""
    if not floor <= found.value <= ceiling:  # as for a user's own rate in percent
        return found
    return found._replace(low=max(found.low, floor), high=min(found.high, ceiling))
