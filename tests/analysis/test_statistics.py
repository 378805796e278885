import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from benchmarks import calibration
from simstudy.analysis.statistics import measure, student_quantile

STATISTICS = ["rate", "mean", "median", "mad", "sd", "rms"]
samples = st.lists(st.floats(-1e6, 1e6, allow_subnormal=False), min_size=2, max_size=40).map(np.array)
quick = settings(derandomize=True, max_examples=60, deadline=None)


def outcomes(hits, count):
    return (np.arange(count) < hits).astype(float)


@pytest.mark.parametrize("statistic", ["mean", "median", "mad", "sd", "variance", "rms"])
@pytest.mark.parametrize("centres", [np.zeros(80), np.linspace(-1, 1, 80)])
def test_values_that_differ_only_by_rounding_have_no_error(statistic, centres):
    lengths = (centres + 1 / 3) - (centres - 1 / 3)
    found = measure(statistic, lengths)
    assert found.mcse == 0
    assert found.value == (0 if statistic in ("mad", "sd", "variance") else pytest.approx(2 / 3))


def test_a_median_among_values_that_differ_only_by_rounding_has_no_error():
    centres = np.linspace(-1, 1, 21)
    tied = (centres + 1 / 3) - (centres - 1 / 3)
    found = measure("median", np.r_[0.1, tied, 5.0])
    assert found.mcse == 0
    assert found.low == found.value == found.high == pytest.approx(2 / 3)


def test_a_constant_share_is_as_doubtful_each_way_as_a_rate_of_zero():
    _, reach = proportion_confint(0, 3 * 80, method="wilson")
    found = measure("rate", np.full(80, 2 / 3), trials=3)
    assert (found.low, found.high) == pytest.approx((2 / 3 - reach, 2 / 3 + reach))


def test_the_mad_is_unscaled():
    errors = np.array([1.0, 2, 3, 4, 100])
    assert (measure("median", errors).value, measure("mad", errors).value) == (3, 1)


@pytest.mark.parametrize(("hits", "count"), [(0, 20), (1, 20), (7, 10), (995, 1000), (1000, 1000)])
def test_a_rate_has_wilsons_interval(hits, count):
    found = measure("rate", outcomes(hits, count))
    assert (found.low, found.high) == pytest.approx(
        proportion_confint(hits, count, method="wilson"), abs=1e-12
    )


def test_a_rate_has_the_binomial_error():
    assert measure("rate", outcomes(7, 10)).mcse == pytest.approx(math.sqrt(0.7 * 0.3 / 10))


@pytest.mark.parametrize("hits", [0, 1000])
def test_a_rate_of_zero_or_one_is_not_called_certain(hits):
    found = measure("rate", outcomes(hits, 1000))
    assert found.mcse == pytest.approx(1 / 1001)
    assert found.high - found.low > 0.003


def test_shares_whose_variance_underflows_have_an_error():
    assert measure("rate", np.array([0, 1e-200])).mcse > 0


def test_a_mean_has_students_interval():
    values = np.random.default_rng(0).exponential(size=12)
    found = measure("mean", values)
    assert found.mcse == pytest.approx(stats.sem(values))
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


def test_errors_of_a_large_normal_sample_match_the_closed_forms():
    count = 400_000
    values = np.random.default_rng(0).standard_normal(count)
    assert measure("median", values).mcse == pytest.approx(math.sqrt(math.pi / 2 / count), rel=0.08)
    density = 2 * stats.norm.pdf(stats.norm.ppf(0.75))
    assert measure("mad", values).mcse == pytest.approx(1 / (2 * density * math.sqrt(count)), rel=0.08)


@quick
@given(samples)
def test_values_match_numpy_and_scipy(values):
    assert measure("median", values).value == pytest.approx(np.median(values), abs=1e-9)
    assert measure("mad", values).value == pytest.approx(stats.median_abs_deviation(values), abs=1e-9)


@quick
@given(samples | st.lists(st.floats(0, 1), min_size=2).map(np.array), st.sampled_from(STATISTICS))
def test_an_interval_holds_its_value(values, statistic):
    found = measure(statistic, values)
    assert found.low <= found.value <= found.high
    assert found.mcse >= 0


@pytest.mark.parametrize("statistic", STATISTICS)
def test_undefined_values_are_left_out(statistic):
    assert measure(statistic, np.array([1, np.nan, 0, 1])) == measure(statistic, np.array([1.0, 0, 1]))
    none, one = measure(statistic, np.array([np.nan])), measure(statistic, np.array([np.nan, 1]))
    assert (none.used, one.used) == (0, 1)
    assert np.isnan([none.value, one.mcse]).all()


def test_a_diverged_fit_counts():
    errors = np.append(np.arange(1.0, 100), [np.inf, np.inf])
    assert measure("median", errors).value == 51
    assert math.isfinite(measure("mad", errors).mcse)
    assert measure("mean", errors).value == math.inf
    assert measure("median", np.full(4, np.inf)).value == math.inf


@pytest.mark.parametrize("case", list(calibration.cases()), ids=lambda case: case.name)
def test_errors_are_calibrated(case):
    found = calibration.calibrate(case, replications=400, studies=300)
    assert found.rms_ratio > 0.88
    assert found.coverage > 0.91
    # The interval of a solution also allows for what the grid cannot show.
    if "solve" not in case.name:
        assert found.rms_ratio < 1.25
        assert found.coverage < 0.995


@pytest.mark.parametrize("used", [2, 30, 31, 200, 10**6])
def test_students_quantile(used):
    assert student_quantile(used) == pytest.approx(stats.t.ppf(0.975, used - 1), rel=1e-6)
