"""Comparisons of two methods, paired by replication: differences, ratios, and which is the best."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from simstudy.analysis.reductions import Reduced
from simstudy.analysis.scores import Expansion, Scores, contrast, ratio_of, summarise, weighted_sum, within
from simstudy.analysis.statistics import Measurement, linearise
from simstudy.records import Floats
from simstudy.records.measure import INTERVAL_LEVEL, Better, Quantile

_LOCATIONS = ("mean", "median", "rms")
_RESAMPLES = 1000
_VALUES_AT_ONCE = 2**22
_CLEAR_LEAD = 3  # standard errors of the count of replications in which one method is ahead
_ROUNDING = 1e-9  # two values that differ by less than this share of their size are a tie


class Pair:
    """Two methods' measures, `first` and `second`, over the replications that have a value for both."""

    def __init__(self, first: Reduced, second: Reduced) -> None:
        shared_first = _on_shared(first, second)
        shared_second = _on_shared(second, first)
        self._cells = [*shared_first.cells, *shared_second.cells]
        self.first = shared_first.expansion()
        self.second = shared_second.expansion()
        # The level that attains an extreme was picked by its noise, which a paired interval would ignore.
        is_contested = first.is_contested or second.is_contested
        self.has_interval = not (is_contested or shared_first.is_unbounded or shared_second.is_unbounded)

    def has_tied_quantile(self) -> bool:
        """Whether either measure is a quantile of tied values, such as counts.

        It moves in whole jumps, which a symmetric interval would miss.
        """
        statistic = self._cells[0].statistic
        is_quantile = statistic == "median" or isinstance(statistic, Quantile)
        if not is_quantile or len(self._cells) > 2:
            return False
        if self._cells[0].divisor or self._cells[0].pass_length > 1:  # their own intervals are symmetric
            return False
        return any(map(_moves_in_jumps, self._cells))

    def has_divisor_that_may_jump_to_zero(self) -> bool:
        if not self.has_tied_quantile():
            return False
        divisor = summarise(self._cells[1])
        return divisor.low <= 0 <= divisor.high

    def widest_interval(self, combine: Callable[..., Floats]) -> tuple[float, float]:
        """From the least to the greatest difference or ratio of the ends of the two measures' intervals."""
        first, second = map(summarise, self._cells)
        with np.errstate(all="ignore"):
            corners = combine([[first.low], [first.high]], [second.low, second.high])
        return float(corners.min()), float(corners.max())

    def bootstrap_interval(self, combine: Callable[..., Floats]) -> tuple[float, float] | None:
        """The paired bootstrap's interval, if one method is ahead in clearly most replications.

        A few extreme fits can make a symmetric interval so wide that it would hide even that.
        """
        if len({cell.scenario for cell in self._cells}) > 1:
            return None
        one, other = self._cells
        statistic = one.statistic
        if callable(statistic) or one.divisor or one.pass_length > 1:
            return None
        if statistic not in _LOCATIONS and not isinstance(statistic, Quantile):
            return None
        first = one.values[one.is_given] * one.times
        second = other.values[other.is_given] * other.times
        if not self._has_clear_lead(first, second):
            return None
        rng = np.random.Generator(np.random.PCG64(0))
        at_once = int(np.clip(_VALUES_AT_ONCE // len(first), 1, _RESAMPLES))
        resampled = []
        for _ in range(_RESAMPLES // at_once):
            rows = rng.integers(len(first), size=(at_once, len(first)))
            with np.errstate(all="ignore"):
                of_first = linearise(statistic, first[rows]).value
                of_second = linearise(statistic, second[rows]).value
                resampled.append(combine(of_first, of_second))
        tail = (1 - INTERVAL_LEVEL) / 2
        low, high = np.nanquantile(np.concatenate(resampled), [tail, 1 - tail], method="nearest")
        return float(low), float(high)

    def _has_clear_lead(self, first: Floats, second: Floats) -> bool:
        """A sign test, in the direction in which the two measures differ."""
        differs = ~np.isclose(first, second, rtol=_ROUNDING, atol=0)
        wins = int((first > second)[differs].sum())
        losses = int(differs.sum()) - wins
        lead = (wins - losses) * np.sign(self.first.value - self.second.value)
        return bool(lead > _CLEAR_LEAD * math.sqrt(wins + losses))


def _moves_in_jumps(quantile: Scores) -> bool:
    """Whether the quantile is in doubt, and most of the values within its interval repeat another."""
    found = summarise(quantile)
    values = quantile.values * quantile.times
    near = values[(found.low <= values) & (values <= found.high)]
    return found.low < found.high and 2 * len(np.unique(near)) < len(near)


def _on_shared(own: Reduced, other: Reduced) -> Reduced:
    """`own` without the replications that `other` lacks. Two extremes may be of different scenarios."""
    is_given = {cell.scenario: cell.is_given for cell in other.cells}
    cells = [cell.only(is_given.get(cell.scenario, True)) for cell in own.cells]
    return own._replace(cells=cells)


def difference(method: Reduced, baseline: Reduced) -> Measurement:
    """One method's measure less the baseline's."""
    found = _difference(Pair(method, baseline))
    if not method.cells[0].is_rate:
        return found
    full_rate = max(cell.times for cell in method.cells)
    return within(found, -full_rate, full_rate)


def _difference(pair: Pair) -> Measurement:
    found = contrast(pair.first, pair.second, (1, -1)).symmetric()
    return _with_interval(pair, found, np.subtract, no_difference=0)


def ratio(method: Reduced, baseline: Reduced) -> Measurement:
    """One method's measure over the baseline's."""
    pair = Pair(method, baseline)
    found = ratio_of(pair.first, pair.second, [*method.cells, *baseline.cells])
    if math.isnan(found.mcse) or pair.has_divisor_that_may_jump_to_zero():
        return Measurement(found.value, used=pair.first.used)
    return _with_interval(pair, found, np.divide, no_difference=1)


def _with_interval(
    pair: Pair, found: Measurement, combine: Callable[..., Floats], no_difference: float
) -> Measurement:
    """The comparison with no interval, with its own, or with another where its own will not do."""
    if not pair.has_interval:
        return Measurement(found.value, used=found.used)
    if not math.isfinite(found.value):
        return found
    is_clear = found.low > no_difference or found.high < no_difference
    interval: tuple[float, float] | None
    if pair.has_tied_quantile():
        # Without a clear lead, the bootstrap too often has both quantiles jump together.
        interval = pair.bootstrap_interval(combine) or pair.widest_interval(combine)
    elif is_clear:
        return found
    else:
        interval = pair.bootstrap_interval(combine)
    if interval is None:
        return found
    return found._replace(low=interval[0], high=interval[1])


COMPARISONS = {"difference": difference, "ratio": ratio}


def change(old: Reduced, new: Reduced, fits_differ: bool) -> Expansion:
    """A new measure less an old one. Each is over its own replications, which may overlap."""
    before = old.expansion()
    after = new.expansion()
    if old.is_contested or new.is_contested or old.is_unbounded or new.is_unbounded:
        return Expansion(after.value - before.value)
    if fits_differ and not new.cells[0].is_rate:
        found = contrast(after, before, (1, -1))
    else:
        found = weighted_sum([after, before], (1, -1))
    # A few added replications may all agree by luck. They vary no less than all of them do.
    shorter, longer = sorted([before.terms, after.terms], key=len)
    squares = np.square(longer)
    added = squares[len(shorter) :]
    shortfall = max(0.0, float(len(added) * squares.mean() - added.sum()))
    return found._replace(unseen_variance=found.unseen_variance + shortfall)


def loss(better: Better, value: float) -> float:
    """A number that is lower for a value that is better."""
    if isinstance(better, float):
        return abs(value - better)
    return -value if better == "high" else value


def leaders(methods: Mapping[str, Reduced]) -> list[str]:
    """The methods with the very best value. Those that differ only by rounding are level."""
    losses = {label: loss(own.better, own.found.value) for label, own in methods.items()}
    losses = {label: own for label, own in losses.items() if not math.isnan(own)}
    losses = {label: own for label, own in losses.items() if not _leads_by_failing(methods[label], methods)}
    if not losses:
        return []
    best = min(losses, key=losses.__getitem__)
    found = methods[best].found
    size = np.nanmax([abs(found.value), found.mcse])
    tolerance = _ROUNDING * size if math.isfinite(size) else 0.0
    return [label for label, own in losses.items() if own <= losses[best] + tolerance]


def _leads_by_failing(method: Reduced, methods: Mapping[str, Reduced]) -> bool:
    """Whether it lacks replications that a rival has, and is clearly worse on those that both have."""
    if all(cell.is_given.all() for cell in method.cells):
        return False
    rivals = [rival for rival in methods.values() if _lacks_some_of(method, rival)]
    return any(_is_worse_when_paired(method, rival) for rival in rivals)


def _lacks_some_of(own: Reduced, other: Reduced) -> bool:
    is_given = {cell.scenario: cell.is_given for cell in own.cells}
    return any((cell.is_given > is_given.get(cell.scenario, True)).any() for cell in other.cells)


def best_methods(methods: Mapping[str, Reduced]) -> set[str]:
    """The leaders, and every method that is not clearly worse than them."""
    leading = leaders(methods)
    best = set(leading)
    for label, own in methods.items():
        if label in best or math.isnan(own.found.value):
            continue
        if not any(_is_clearly_worse(own, methods[leader]) for leader in leading):
            best.add(label)
    return best


def _is_clearly_worse(method: Reduced, leader: Reduced) -> bool:
    # Asked first, since the replications that set the two numbers apart may be ones that the pair lacks.
    if min(_losses_within_interval(method)) > max(_losses_within_interval(leader)):
        return True
    return _is_worse_when_paired(method, leader)


def _is_worse_when_paired(method: Reduced, rival: Reduced) -> bool:
    pair = Pair(method, rival)
    ideal = method.better
    if not pair.first.used or ideal != rival.better:
        return False
    gap = loss(ideal, pair.first.value) - loss(ideal, pair.second.value)
    if gap == math.inf:
        return True
    if not pair.has_interval:
        return False
    if isinstance(ideal, float):
        # Which of the two is nearer the ideal depends on which side of it their midpoint lies.
        total = contrast(pair.first, pair.second, (1, 1))
        if abs(total.value - 2 * ideal) <= total.reach:
            return False
    found = _difference(pair)
    never_has_error = math.isnan(found.mcse) and pair.first.units > 1  # as for a maximum
    return gap > 0 and (found.low > 0 or found.high < 0 or never_has_error)


def _losses_within_interval(method: Reduced) -> list[float]:
    """Losses that the method's own interval allows, among which are the least and the greatest."""
    found = method.found
    better = method.better
    losses = [loss(better, found.low), loss(better, found.high)]
    if isinstance(better, float) and found.low <= better <= found.high:
        losses.append(0.0)
    return losses
