import math

import numpy as np
import pytest
from scipy import stats

from simstudy.analysis import paired
from simstudy.analysis.reductions import Reduced
from simstudy.analysis.scores import Scores
from simstudy.study.load import load_study
from simstudy.study.measures import find_measure

rng = np.random.default_rng(0)
ERRORS = rng.chisquare(4, 400)
NOISE = rng.lognormal(0, 0.1, 400)


def cell(statistic, values, better=None):
    return Reduced.of(Scores(values, statistic, better=better))


def difference(statistic, first, second):
    return paired.difference(cell(statistic, first), cell(statistic, second))


def ratio(statistic, first, second):
    return paired.ratio(cell(statistic, first), cell(statistic, second))


def best_methods(name, values):
    measure = find_measure(load_study("table1"), name)
    return paired.best_methods(
        {method: cell(measure.statistic, own, measure.better) for method, own in values.items()}
    )


def test_a_difference_of_means_is_the_paired_t_interval():
    found = difference("mean", ERRORS[:15] * NOISE[:15], ERRORS[:15])
    expected = stats.ttest_rel(ERRORS[:15] * NOISE[:15], ERRORS[:15]).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_a_ratio_of_medians_has_about_the_bootstraps_error():
    first, second = np.random.default_rng(1).chisquare(4, (2, 3000)) + 3 * rng.chisquare(4, 3000)
    expected = stats.bootstrap(
        (first, second),
        lambda a, b, axis: np.median(a, axis) / np.median(b, axis),
        paired=True,
        n_resamples=500,
        method="percentile",
        random_state=0,
    )
    assert ratio("median", first, second).mcse == pytest.approx(expected.standard_error, rel=0.3)


def test_only_replications_that_both_finished_are_compared():
    found = difference("mean", np.array([np.nan, 2, 4, 100]), np.array([50, 1, 2, np.nan]))
    assert (found.value, found.used) == (1.5, 2)
    assert difference("mean", np.array([np.nan, 1]), np.array([1, np.nan])).used == 0


def test_a_ratio_to_zero_is_undefined():
    assert math.isnan(ratio("rate", np.array([1.0, 0]), np.zeros(2)).value)


def test_rates_that_never_disagree_still_have_an_interval():
    found = difference("rate", np.ones(100), np.ones(100))
    assert found.low < 0 < found.high


@pytest.mark.parametrize("disagreements", range(1, 9))
def test_few_disagreements_separate_rates_as_mcnemars_exact_test_does(disagreements):
    worse = (np.arange(500) >= disagreements).astype(float)
    separated = best_methods("csr", {"A": np.ones(500), "B": worse}) == {"A"}
    assert separated == (stats.binomtest(0, disagreements).pvalue < 0.05)


def test_pairing_separates_what_the_two_intervals_would_not():
    values = {"A": ERRORS, "level": ERRORS * NOISE, "worse": ERRORS * NOISE * 1.1, "failed": ERRORS * np.nan}
    assert best_methods("me_median", values) == {"A", "level"}


def test_the_best_coverage_is_the_nearest_to_its_level():
    hits = {"all": 2000, "right": 1900, "low": 1700}
    values = {name: (np.arange(2000) < count).astype(float) for name, count in hits.items()}
    assert best_methods("coverage", values) == {"right"}


def test_biases_of_one_size_and_opposite_signs_are_level():
    centred = ERRORS - ERRORS.mean()
    values = {"up": centred + 1, "down": centred - 1.01, "far": centred + 2}
    assert best_methods("bias_1", values) == {"up", "down"}


def test_a_method_that_diverges_is_not_among_the_best():
    assert best_methods("me_mean", {"A": ERRORS, "B": np.append(ERRORS[1:], np.inf)}) == {"A"}


@pytest.mark.parametrize("name", ["me_median", "me_mean"])
def test_a_method_that_is_worse_every_time_is_not_level_however_wild(name):
    best = ERRORS[:20]
    wild = best * np.array([*[1.5] * 6, *[22] * 7, *[1e4] * 6, 1e8])
    assert best_methods(name, {"A": best, "wild": wild}) == {"A"}
    assert difference(name.removeprefix("me_"), wild, best).low > 0
    assert ratio(name.removeprefix("me_"), wild, best).low > 1


def both_ratios(first, second):
    """As a comparison with a baseline, and as a measure that is relative to a method."""
    return ratio("mean", first, second), Reduced.of(Scores(first, divisor=Scores(second))).found


@pytest.mark.parametrize("bias", [-0.5, 0.0, 0.1])
def test_a_ratio_of_biases_ends_where_the_t_test_of_a_contrast_begins_to_reject(bias):
    shared, own = np.random.default_rng(2).normal(size=(2, 40))
    first, second = bias + shared + own, 1 + shared
    for found in both_ratios(first, second):
        assert found.low < found.value < found.high
        for end in (found.low, found.high):
            assert stats.ttest_1samp(first - end * second, 0).pvalue == pytest.approx(0.05)


def test_the_interval_of_a_ratio_of_biases_covers_though_the_numerator_is_near_0():
    draws = np.random.default_rng(3).normal(size=(400, 2, 100))
    intervals = [ratio("mean", first + 0.1, second + 1) for first, second in draws]
    assert np.mean([found.low < 0.1 < found.high for found in intervals]) > 0.92


def test_an_unbiased_method_is_seldom_beaten_by_one_that_noise_puts_nearer_0():
    draws = np.random.default_rng(4).normal(size=(400, 100))
    marked = [
        paired.best_methods({"unbiased": cell("mean", own, 0.0), "shifted": cell("mean", own + 0.02, 0.0)})
        for own in draws
    ]
    assert np.mean(["unbiased" in each for each in marked]) > 0.95


def test_a_method_does_not_become_the_best_by_failing_on_the_hard_data_sets():
    worse = np.where(np.median(ERRORS) > ERRORS, 1.3 * ERRORS, np.nan)
    methods = {"complete": cell("mean", ERRORS, "low"), "failing": cell("mean", worse, "low")}
    assert methods["failing"].found.high < methods["complete"].found.low
    assert paired.leaders(methods) == ["complete"]
    assert paired.best_methods(methods) == {"complete"}


def test_a_ratio_has_no_interval_where_its_divisor_may_have_either_sign():
    noise = stats.norm.ppf((np.arange(100) + 0.5) / 100)
    clear, unclear = noise[::-1] + 1, noise + 0.05  # each has an error of 0.1
    for found in both_ratios(clear, unclear):
        assert found.value == pytest.approx(20)
        assert np.isnan([found.mcse, found.low, found.high]).all()
    assert 1 < ratio("mean", clear, noise + 0.5).low < 2
    assert ratio("mean", np.ones(20), np.array([1.0] * 19 + [1000])).low > 0  # a loss is never negative


def test_a_few_added_replications_that_agree_are_no_change_beyond_error():
    covered = np.arange(220) >= 7
    old, new = (cell("rate", covered[:count].astype(float)) for count in (200, 220))
    rate = covered.mean()
    expected = math.sqrt(rate * (1 - rate) * (1 / 200 - 1 / 220))
    assert paired.change(old, new, fits_differ=False).mcse == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("compare", "truth"), [(difference, 0), (ratio, 1)])
def test_a_comparison_of_tied_medians_covers(compare, truth):
    rng = np.random.default_rng(1)
    fixed = np.full(400, 90.0)
    found = [compare("median", np.where(rng.random(400) < 0.48, 72.0, 90.0), fixed) for _ in range(100)]
    assert sum(each.value != truth for each in found) > 10
    assert sum(each.low <= truth <= each.high for each in found) >= 95


TIED = np.repeat([72.0, 90.0], [192, 208])


def test_a_comparison_of_tied_medians_is_paired():
    found = difference("median", TIED + 1, TIED)
    assert (found.low, found.high) == (1, 1)
    found = ratio("median", 2 * TIED, TIED)
    assert (found.low, found.high) == (2, 2)


def test_values_that_differ_by_rounding_are_tied():
    values = np.repeat([0.1, 0.3, 0.1 + 0.2], [192, 16, 192])
    found = difference("median", values, np.zeros(400))
    assert (found.low, found.high) == pytest.approx((0.1, 0.3))


def test_tied_medians_of_different_scenarios_allow_for_both_jumps():
    elsewhere = Reduced.of(Scores(TIED, "median", scenario=1))
    found = paired.difference(cell("median", TIED + 1), elsewhere)
    assert (found.low, found.high) == (-17, 19)


@pytest.mark.parametrize("levels", [(0.0, 1.0), (-1.0, 2.0)])
def test_a_ratio_to_a_tied_median_that_may_be_zero_has_no_error(levels):
    found = ratio("median", np.full(400, 4.0), np.repeat(levels, [192, 208]))
    assert found.value == 4 / levels[1]
    assert np.isnan([found.mcse, found.low, found.high]).all()


@pytest.mark.parametrize(("means", "count"), [([3.7, 3.6], 200), ([10.6, 10.7], 50)])
def test_a_difference_of_correlated_counts_whose_medians_are_near_a_jump_covers(means, count):
    rng = np.random.default_rng(2)
    laws = stats.poisson(means)
    truth = np.subtract(*laws.median())
    shares = stats.norm.cdf(rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], (60, count)))
    found = [difference("median", *counts.T) for counts in laws.ppf(shares)]
    assert sum(each.low <= truth <= each.high for each in found) >= 54
