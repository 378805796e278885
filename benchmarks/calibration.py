"""Shows that the reported Monte Carlo errors are calibrated: `python -m benchmarks.calibration`.

Each case repeats a whole study many times, on a law whose true statistic scipy gives. It then sets the
reported standard error beside the real spread of the estimates, and counts the intervals that hold the truth.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, stats
from tabulate import tabulate

from benchmarks.timing import publish
from simstudy.analysis.paired import COMPARISONS, change, difference
from simstudy.analysis.reductions import Reduced, extreme_over, mean_over
from simstudy.analysis.scores import Scores, summarise
from simstudy.analysis.solve import Unsolved, solve
from simstudy.analysis.statistics import Measurement, measure
from simstudy.kinds.estimands import covers_mean
from simstudy.records import Floats
from simstudy.records.measure import Quantile

Statistic = str | Quantile

STUDIES = 2000
REPLICATIONS = (50, 200, 1000)
SEED = 1

_METHOD = f"""\
From `python -m benchmarks.calibration`, which repeats each case in {STUDIES:,} simulated studies. An entry
gives the reported error over the true one, as its median (and root mean square) over those studies, and then
the coverage of the 95% interval. A study that shows no interval is not counted. The paired cases compare two
squared errors in four dimensions, whose components have the given correlation."""

_OF_SCALE: tuple[Statistic, ...] = ("sd", "emp_se", "rms")
_PAIRED: tuple[Statistic, ...] = ("rate", "mean", "median", "mad")


@dataclass(frozen=True)
class Case:
    """`study` runs one study of so many replications, whose estimate aims at `truth`."""

    name: str
    truth: float
    study: Callable[[np.random.Generator, int], Measurement]


@dataclass(frozen=True)
class Calibration:
    """The median and the root mean square of the reported errors, each over the estimates' real spread."""

    typical_ratio: float
    rms_ratio: float
    coverage: float


class Breakdowns:
    """Model errors of a method that breaks down in a fifth of the replications."""

    def cdf(self, x: float) -> float:
        return 0.8 * stats.chi2.cdf(x, 4) + 0.2 * stats.chi2.cdf(x / 1000, 4)

    def rvs(self, size: int, random_state: np.random.Generator) -> Floats:
        return random_state.chisquare(4, size) * np.where(random_state.random(size) < 0.2, 1000, 1)


LAWS = {
    "chi-squared(4)": stats.chi2(4),
    "the same, 20% times 1000": Breakdowns(),
    "lognormal(1.5)": stats.lognorm(1.5),
    "Cauchy": stats.cauchy(),
}


def _cell(values: Floats, statistic: Statistic = "mean") -> Reduced:
    return Reduced.of(Scores(values, statistic, better=0.0))


def true_statistic(law: Any, statistic: Statistic) -> float:
    if statistic in ("rate", "mean"):
        return float(law.mean())
    if statistic in ("sd", "emp_se"):
        return float(law.std())
    if statistic == "rms":
        return math.sqrt(law.moment(2))
    if isinstance(statistic, Quantile):
        return float(law.ppf(statistic.share))
    median = optimize.brentq(lambda x: law.cdf(x) - 0.5, -100, 100)
    if statistic == "median":
        return median
    return optimize.brentq(lambda d: law.cdf(median + d) - law.cdf(median - d) - 0.5, 0, 100)


def one_method(statistic: Statistic, name: str, law: Any) -> Case:
    def study(rng: np.random.Generator, replications: int) -> Measurement:
        return measure(statistic, law.rvs(size=replications, random_state=rng).astype(float))

    label = statistic if isinstance(statistic, str) else f"quantile {statistic.share}"
    return Case(f"{label}, {name}", true_statistic(law, statistic), study)


def two_methods(comparison: str, statistic: Statistic, correlation: float) -> Case:
    """Squared errors of two estimates of four slopes. The first method's are 1.2 times as large."""
    law, threshold = stats.chi2(4), 8.0

    def study(rng: np.random.Generator, replications: int) -> Measurement:
        shared, own = rng.standard_normal((2, replications, 4))
        other = correlation * shared + math.sqrt(1 - correlation**2) * own
        errors = [1.2 * np.square(shared).sum(axis=1), np.square(other).sum(axis=1)]
        first, second = [(e < threshold).astype(float) for e in errors] if statistic == "rate" else errors
        return COMPARISONS[comparison](_cell(first, statistic), _cell(second, statistic))

    if statistic == "rate":
        first, second = law.cdf(threshold / 1.2), law.cdf(threshold)
    else:
        second = true_statistic(law, statistic)
        first = 1.2 * second
    truth = first / second if comparison == "ratio" else first - second
    return Case(f"{comparison} of {statistic}s, correlation {correlation}", truth, study)


def _levels(rng: np.random.Generator, means: Sequence[float], replications: int) -> list[Reduced]:
    """A mean at each level of a factor. The levels share half their noise, as with `same_draws`."""
    shared = rng.standard_normal(replications)
    return [_cell(mean + shared + rng.standard_normal(replications)) for mean in means]


def over_levels(how: str, means: list[float], truth: float) -> Case:
    def study(rng: np.random.Generator, replications: int) -> Measurement:
        levels = _levels(rng, means, replications)
        return (mean_over(levels) if how == "mean" else extreme_over(levels, how)).found

    return Case(f"{how} over levels at {means}", truth, study)


def two_worst_cases(means: list[float]) -> Case:
    """Two methods that are equally good. Only the studies that show an interval are counted."""

    def study(rng: np.random.Generator, replications: int) -> Measurement:
        first, second = (extreme_over(_levels(rng, means, replications), "max") for _ in range(2))
        return difference(first, second)

    return Case(f"difference of two maxima over levels at {means}", 0, study)


def revision(statistic: Statistic) -> Case:
    """What `diff` reports where a method is changed a little, and its replications are doubled."""

    def study(rng: np.random.Generator, replications: int) -> Measurement:
        errors = rng.chisquare(4, 2 * replications)
        old = _cell(errors[:replications], statistic)
        return change(old, _cell(1.05 * errors, statistic), fits_differ=True).symmetric()

    truth = 0.05 * true_statistic(stats.chi2(4), statistic)
    return Case(f"change of a {statistic} in a revision", truth, study)


def relative_measure(name: str, statistic: str, power: int, truth: float) -> Case:
    """Two estimators with correlation 0.8, the first with 1.25 times the second's standard deviation."""

    def study(rng: np.random.Generator, replications: int) -> Measurement:
        second, own = rng.standard_normal((2, replications))
        first = second + 0.75 * own
        return summarise(Scores(first**power, statistic, divisor=Scores(second**power, statistic)))

    return Case(name, truth, study)


def relative_coverage() -> Case:
    def study(rng: np.random.Generator, replications: int) -> Measurement:
        first, second = (rng.random(replications) < np.array([[0.85], [0.95]])).astype(float)
        return summarise(Scores(first, "rate", divisor=Scores(second, "rate")))

    return Case("`coverage` with `relative_to`", 0.85 / 0.95, study)


def _means_of_ten(rng: np.random.Generator, replications: int) -> tuple[Floats, Floats]:
    """The mean of ten normal values, and its standard error."""
    samples = rng.standard_normal((replications, 10))
    return samples.mean(axis=1), samples.std(axis=1, ddof=1) / math.sqrt(10)


def relative_error_se() -> Case:
    def study(rng: np.random.Generator, replications: int) -> Measurement:
        estimates, errors = _means_of_ten(rng, replications)
        return summarise(
            Scores(1.1 * errors, "rms", divisor=Scores(estimates, "emp_se"), offset=-1, times=100)
        )

    return Case("`relative_error_se`", 10, study)


def bias_eliminated_coverage() -> Case:
    def study(rng: np.random.Generator, replications: int) -> Measurement:
        estimates, errors = _means_of_ten(rng, replications)
        reach = stats.t.ppf(0.975, 9) * errors
        biased = estimates + 1
        return measure("rate", covers_mean(biased, biased - reach, biased + reach, np.zeros(replications)))

    return Case("`bias_eliminated_coverage`", 0.95, study)


def folds() -> Case:
    """A mean over five folds, whose values in one pass nearly add up to a constant."""

    def study(rng: np.random.Generator, replications: int) -> Measurement:
        values = rng.standard_normal((replications // 5, 5))
        values -= 0.9 * values.mean(axis=1, keepdims=True)
        return summarise(Scores(values.ravel(), pass_length=5))

    return Case("mean over passes of five folds", 0, study)


def solved(
    name: str, levels: list[float], curve: Callable[[float], float], target: float, rate: bool
) -> Case:
    """`solve` on a rate, or on the mean of a loss. Only the studies that show an interval are counted."""
    means = [curve(level) for level in levels]

    def study(rng: np.random.Generator, replications: int) -> Measurement:
        if rate:
            cells = [_cell((rng.random(replications) < mean).astype(float), "rate") for mean in means]
        else:
            cells = [_cell(mean * rng.chisquare(4, replications) / 4) for mean in means]
        found = solve(levels, cells, target)
        return Measurement() if isinstance(found, Unsolved) else found

    truth = optimize.brentq(lambda level: curve(level) - target, levels[0], levels[-1])
    return Case(f"`solve`: {name}, on the grid {levels}", truth, study)


def _power(n: float, effect: float = 0.5) -> float:
    """Of the two-sample t test with n rows in each group. The far tail is too small to matter."""
    df = 2 * n - 2
    return float(stats.nct.sf(stats.t.ppf(0.975, df), df, effect * math.sqrt(n / 2)))


def _solved_cases() -> Iterator[Case]:
    for grid in ([40.0, 50, 60, 70, 80, 90], [20.0, 50, 100, 200], [10.0, 30, 150]):
        yield solved("n for 80% power", grid, _power, 0.8, rate=True)
    yield solved(
        "the effect for 80% power", [0.1, 0.4, 0.9], lambda effect: _power(50, effect), 0.8, rate=True
    )
    yield solved("n for an error", [10.0, 40, 160, 640], lambda n: 1 / n, 0.012, rate=False)
    yield solved(
        "the outliers' share for an error", [0, 0.1, 0.2, 0.4], lambda share: 1 + 40 * share**2, 4, rate=False
    )


def cases() -> Iterator[Case]:
    for rate in (0.5, 0.9, 0.99):
        yield one_method("rate", f"{rate}", stats.bernoulli(rate))
    yield one_method("rate", "shares from beta(9, 1)", stats.beta(9, 1))
    yield one_method("mean", "chi-squared(4)", stats.chi2(4))
    yield from (one_method("median", name, law) for name, law in LAWS.items())
    yield from (one_method("mad", name, law) for name, law in LAWS.items())
    for statistic in _OF_SCALE:
        yield one_method(statistic, "normal", stats.norm(1))
        yield one_method(statistic, "chi-squared(4)", stats.chi2(4))
    yield one_method(Quantile(0.9), "chi-squared(4)", stats.chi2(4))
    yield over_levels("mean", [0, 1, 2], truth=1)
    yield over_levels("max", [0, 1, 2], truth=2)
    yield over_levels("max", [1, 1, 1], truth=1)
    yield over_levels("worst", [0.1, -1, -2], truth=-2)
    yield two_worst_cases([0, 1, 2])
    yield from (revision("mean"), revision("median"))
    for statistic in _PAIRED:
        for correlation in (0.5, 0.99):
            yield two_methods("difference", statistic, correlation)
    for correlation in (0.5, 0.99):
        yield two_methods("ratio", "median", correlation)
    yield relative_measure("`mse` with `relative_to`", "mean", power=2, truth=1.25**2)
    yield relative_measure("`emp_se` with `relative_to`", "emp_se", power=1, truth=1.25)
    yield relative_measure("`relative_precision`, as a ratio", "variance", power=1, truth=1.25**2)
    yield from (relative_coverage(), relative_error_se(), bias_eliminated_coverage(), folds())
    yield from _solved_cases()


def calibrate(case: Case, replications: int, studies: int = STUDIES) -> Calibration:
    rng = np.random.default_rng(SEED)
    found = [case.study(rng, replications) for _ in range(studies)]
    found = [one for one in found if not math.isnan(one.low + one.high)]
    ratios = np.array([one.mcse for one in found]) / np.std([one.value for one in found], ddof=1)
    covered = np.mean([one.low <= case.truth <= one.high for one in found])
    return Calibration(float(np.median(ratios)), math.sqrt(np.mean(ratios**2)), float(covered))


def main() -> None:
    rows = []
    for case in cases():
        results = [calibrate(case, replications) for replications in REPLICATIONS]
        entries = [
            f"{each.typical_ratio:.2f} ({each.rms_ratio:.2f}), {each.coverage:.1%}" for each in results
        ]
        rows.append([case.name, *entries])
    table = tabulate(rows, ["statistic", *(f"{count:,} replications" for count in REPLICATIONS)], "github")
    publish("calibration", f"# Calibration of the Monte Carlo errors\n\n{_METHOD}\n\n{table}\n", whole=True)


if __name__ == "__main__":
    main()
