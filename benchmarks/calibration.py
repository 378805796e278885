"""Shows that the reported Monte Carlo errors are calibrated: `python -m benchmarks.calibration`.

Each case repeats a whole study many times, on a law whose true statistic scipy gives. It then sets the
reported standard error beside the real spread of the estimates, and counts the intervals that hold the truth.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, stats
from tabulate import tabulate

from simstudy.analysis.paired import COMPARISONS, Scores, average, change_error, extreme
from simstudy.analysis.statistics import Measurement, Z, measure
from simstudy.records import Floats
from simstudy.records.measure import Statistic

STUDIES = 4000
REPLICATIONS = (50, 200, 1000)
SEED = 1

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


def true_statistic(law: Any, statistic: Statistic) -> float:
    if statistic in ("rate", "mean"):
        return float(law.mean())
    if statistic in ("sd", "emp_se"):
        return float(law.std())
    if statistic == "rms":
        return math.sqrt(law.moment(2))
    if isinstance(statistic, float):
        return float(law.ppf(statistic))
    median = optimize.brentq(lambda x: law.cdf(x) - 0.5, -100, 100)
    if statistic == "median":
        return median
    return optimize.brentq(lambda d: law.cdf(median + d) - law.cdf(median - d) - 0.5, 0, 100)


def one_method(statistic: Statistic, name: str, law: Any) -> Case:
    def study(rng: np.random.Generator, replications: int) -> Measurement:
        return measure(statistic, law.rvs(size=replications, random_state=rng).astype(float))

    label = statistic if isinstance(statistic, str) else f"quantile {statistic}"
    return Case(f"{label}, {name}", true_statistic(law, statistic), study)


def two_methods(comparison: str, statistic: Statistic, correlation: float) -> Case:
    """Squared errors of two estimates of four slopes. The first method's are 1.2 times as large."""
    law, threshold = stats.chi2(4), 8.0

    def study(rng: np.random.Generator, replications: int) -> Measurement:
        shared, own = rng.standard_normal((2, replications, 4))
        other = correlation * shared + math.sqrt(1 - correlation**2) * own
        errors = [1.2 * np.square(shared).sum(axis=1), np.square(other).sum(axis=1)]
        first, second = [(e < threshold).astype(float) for e in errors] if statistic == "rate" else errors
        return COMPARISONS[comparison](statistic, Scores(first[None]), Scores(second[None]))

    if statistic == "rate":
        first, second = law.cdf(threshold / 1.2), law.cdf(threshold)
    else:
        second = true_statistic(law, statistic)
        first = 1.2 * second
    truth = first / second if comparison == "ratio" else first - second
    return Case(f"{comparison} of {statistic}s, correlation {correlation}", truth, study)


def over_levels(how: str, means: list[float]) -> Case:
    """A mean at each level of a factor. The levels share half their noise, as with `same_draws`."""

    def study(rng: np.random.Generator, replications: int) -> Measurement:
        noise = rng.standard_normal((1 + len(means), replications))
        values = np.array(means)[:, None] + noise[0] + noise[1:]
        if how == "mean":
            return average("mean", Scores(values))
        return extreme([measure("mean", row) for row in values], largest=True)[1]

    return Case(f"{how} over levels at {means}", float(getattr(np, how)(means)), study)


def revision(statistic: Statistic) -> Case:
    """What `diff` reports where a method is changed a little, and its replications are doubled."""

    def study(rng: np.random.Generator, replications: int) -> Measurement:
        errors = rng.chisquare(4, (1, 2 * replications))
        old, new = errors[:, :replications], 1.05 * errors
        change = measure(statistic, new[0]).value - measure(statistic, old[0]).value
        mcse = change_error((statistic, Scores(old)), (statistic, Scores(new)), fits_differ=True)
        return Measurement(change, mcse, change - Z * mcse, change + Z * mcse)

    return Case(
        f"change of a {statistic} in a revision", 0.05 * true_statistic(stats.chi2(4), statistic), study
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
    yield one_method(0.9, "chi-squared(4)", stats.chi2(4))
    yield from (over_levels("mean", [0, 1, 2]), over_levels("max", [0, 1, 2]), over_levels("max", [1, 1, 1]))
    yield from (revision("mean"), revision("median"))
    for statistic in _PAIRED:
        for correlation in (0.5, 0.99):
            yield two_methods("difference", statistic, correlation)
    for correlation in (0.5, 0.99):
        yield two_methods("ratio", "median", correlation)


def calibrate(case: Case, replications: int, studies: int = STUDIES) -> Calibration:
    rng = np.random.default_rng(SEED)
    found = [case.study(rng, replications) for _ in range(studies)]
    ratios = np.array([one.mcse for one in found]) / np.std([one.value for one in found], ddof=1)
    covered = np.mean([one.low <= case.truth <= one.high for one in found])
    return Calibration(float(np.median(ratios)), math.sqrt(np.mean(ratios**2)), float(covered))


def main() -> None:
    rows = []
    for case in cases():
        results = [calibrate(case, replications) for replications in REPLICATIONS]
        rows.append(
            [case.name, *(f"{c.typical_ratio:.2f} ({c.rms_ratio:.2f}), {c.coverage:.1%}" for c in results)]
        )
    print(
        f"Each entry is from {STUDIES:,} studies: reported error over true error, as the median (and the root"
    )
    print("mean square); then the coverage of the 95% interval.\n")
    print(tabulate(rows, ["statistic", *(f"{count:,} replications" for count in REPLICATIONS)], "github"))


if __name__ == "__main__":
    main()
