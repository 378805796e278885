"""A method's own intervals and tests are never replaced, and a missing value costs only what needs it."""

import math
import shutil

import numpy as np
import pytest
from scipy import stats

from simstudy import load_results, run_study
from simstudy.errors import InputError
from simstudy.reporting.diff import compare_studies

CODE = """
import numpy as np
from scipy import stats
from simstudy import Estimate, Fit, Sample

def draw(rng, n=5, mean=0.0):
    return rng.normal(mean, size=n)

def student(data, df=False):
    value, stderr = data.mean(), stats.sem(data)
    reach = stats.t.ppf(0.975, len(data) - 1) * stderr
    return Estimate(value, stderr, value - reach, value + reach, df=len(data) - 1 if df else None)

def one_sided(data):
    return Estimate(np.inf, 1.0, lower=data.mean() - 1, df=4)

def sometimes_tests(data):
    p = stats.ttest_1samp(data, 0).pvalue if data[0] > data[1] else np.nan
    return Estimate(data.mean(), stats.sem(data), p=p)

def two(data):
    return {"mean": data.mean(), "sd": np.nan if data[0] > 0 else data.std(), "converged": bool(data[1] > 0)}

def nothing(data):
    return np.nan

def average(data):
    return Estimate(data.mean(), stats.sem(data), extras={"lam": 1, "lam_max": 100, "first": data[0]})

def average_unless_high(data):
    if data.mean() > 0:
        raise ValueError("too high")
    return average(data)

def median(data):
    return np.median(data)

def least_squares(X, y):
    coef, squares = np.linalg.lstsq(X, y)[:2]
    df = len(y) - X.shape[1]
    return Fit(coef, stderr=np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / df), df=df)

def screen(X, y):
    return Fit(selected=abs(X.T @ y) >= np.sort(abs(X.T @ y))[-2])

def seeded(rng):
    np.random.seed(5)
    return np.random.normal(size=5)

def with_truth_or_not(rng, mean):
    return Sample(rng.normal(size=5), {"mean": mean})

def skewness(values):
    return stats.skew(values)

def only_tests(data, centre):
    return Estimate(p=stats.ttest_1samp(data, centre).pvalue)

def shrunk(data, by):
    return by * data.mean()

def mean_log(values):
    return np.log(values).mean()

def wild(data):
    return 1000.0 if data[0] > 1 else data.mean()

def gap(fit, others):
    return others["wild"]["mean"].value - fit["mean"].value

def above(fit, truth, cut):
    return fit["mean"].value > cut
"""
NORMAL = {"use": "own.py:draw", "truth": {"mean": 0}}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(CODE)

    def run(methods, data=NORMAL, replications=40, **keys):
        if isinstance(methods, str):
            methods = {name: f"own.py:{name}" for name in methods.split()}
        study = {"replications": replications, "data": data, "methods": methods, **keys}
        return run_study(study, "out", jobs=1, checks=False)

    return run


def cells(results, method=None):
    frame = results.summary()
    frame = frame if method is None else frame[frame["method"] == method]
    return frame.set_index(frame["measure"].str.removesuffix("[mean]"))


def test_another_level_needs_the_degrees_of_freedom(run):
    measures = [
        {"name": "cover90", "of": "coverage", "level": 0.9},
        {"name": "size1", "of": "reject", "alpha": 0.01},
        "reject",
        "p",
    ]
    methods = {"bare": "own.py:student", "df": {"use": "own.py:student", "df": True}}
    results = run(methods, replications=3000, measures=measures)
    bare, with_df = cells(results, "bare"), cells(results, "df")
    assert bare.loc[["cover90", "size1", "p"], "used"].tolist() == [0, 0, 0]
    assert bare.loc["reject", "value"] == pytest.approx(1 - bare.loc["coverage", "value"])
    assert with_df.loc["cover90", "value"] == pytest.approx(0.9, abs=0.017)
    assert with_df.loc["size1", "value"] == pytest.approx(0.01, abs=0.006)


def test_a_p_value_of_nan_is_not_replaced_by_a_normal_test(run):
    results = run("sometimes_tests", measures=["reject", {"name": "one", "of": "reject", "null": 1}])
    p = results.replications()["p[mean]"]
    assert 0 < p.count() < 40
    assert cells(results).loc["reject", ["value", "used"]].tolist() == [
        (p.dropna() <= 0.05).mean(),
        p.count(),
    ]
    assert cells(results).loc["one", "used"] == 0
    assert f"undefined in {40 - p.count()} of 40 fits" in results.table("markdown", measures="reject")


def test_least_squares_covers_at_its_level_with_ten_rows(run):
    results = run("least_squares", {"n": 10, "beta": [1, 2, 3]}, 2000, measures=["coverage"])
    assert cells(results).loc["coverage", "value"] == pytest.approx(0.95, abs=0.012)
    assert "csr" not in cells(results).index


def test_one_missing_estimate_costs_only_its_own_measures(run):
    results = run("two nothing", NORMAL | {"truth": {"mean": 0, "sd": 1}}, measures=["converged"])
    found = cells(results, "two")
    assert (found.loc["bias", "used"], found["failed"].max()) == (40, 0)
    assert 0 < found.loc["bias[sd]", "used"] < 40
    assert found.loc["converged", "value"] == results.replications().query("method == 'two'").converged.mean()
    assert cells(results, "nothing")["failed"].min() == 40


def test_an_infinite_estimate_leaves_a_one_sided_interval_valid(run):
    results = run("one_sided", measures=["bias", {"name": "cover90", "of": "coverage", "level": 0.9}])
    assert cells(results).loc[["bias", "coverage", "cover90"], "used"].tolist() == [0, 40, 0]


def test_relative_efficiency_is_the_ratio_of_the_two_mean_squared_errors(run):
    efficiency = {"name": "efficiency", "of": "mse", "relative_to": "average"}
    results = run("median average", NORMAL | {"n": 51}, 2000, measures=[efficiency])
    assert cells(results, "median").loc["efficiency", "value"] == pytest.approx(math.pi / 2, abs=0.13)
    assert cells(results, "average").loc["efficiency", ["value", "mcse"]].tolist() == [1, 0]


def test_an_extra_is_found_by_its_own_name_before_a_statistic_of_another(run):
    found = cells(run("average", measures=["extras.lam_max", "extras.lam_mean"]))
    assert found.loc[["extras.lam_max", "extras.lam_mean"], "value"].tolist() == [100, 1]


@pytest.mark.parametrize(
    ("name", "meant"),
    [("emp_se_median", "bias_median"), ("rmse_mean", "mae"), ("coverage_median", "coverage")],
)
def test_a_senseless_statistic_is_refused_with_the_measure_that_was_meant(run, name, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        run("average", measures=[name])


def test_a_measures_parameters_and_times_follow_the_scenario(run):
    measures = [
        {"name": "size", "of": "reject", "null": "$mean", "times": {"formula": "100 * k"}},
        {"use": "own.py:above", "cut": "$k"},
    ]
    data = {"use": "own.py:draw", "mean": "$mean", "truth": {"mean": "$mean"}}
    results = run("average", data, grid={"mean": [0, 2], "k": [1, 2]}, measures=measures)
    fits = results.replications()
    rejects = abs(fits["estimate[mean]"] - fits["mean"]) > stats.norm.ppf(0.975) * fits["stderr[mean]"]
    by_scenario = fits.assign(size=100 * fits["k"] * rejects, above=fits["estimate[mean]"] > fits["k"])
    for name in ("size", "above"):
        expected = by_scenario.groupby(["mean", "k"])[name].mean()
        assert cells(results).loc[name, "value"].tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("stderr > 0.5", "`stderr[mean]` > 0.5"),
        ("abs(value) > 0.6 or extras.first < -1", "wild or first < -1"),
    ],
)
def test_discarded_fits_are_left_out_and_counted_with_no_refit(run, condition, query):
    before = run("average").replications()
    results = run("average", discard=condition)
    fits = results.replications()
    fits = fits.assign(
        first=[each["first"] for each in fits["extras"]], wild=abs(fits["estimate[mean]"]) > 0.6
    )
    discarded = fits.query(query)
    assert fits["seconds"].tolist() == before["seconds"].tolist()
    assert fits.query("discarded").index.tolist() == discarded.index.tolist() != []
    assert cells(results).loc["bias", "value"] == pytest.approx(
        fits.drop(discarded.index)["estimate[mean]"].mean()
    )
    for format in ("markdown", "latex"):
        assert f"{len(discarded)} of 40 fits are discarded" in results.table(format, notes=False)


@pytest.mark.parametrize("condition", ["stderr", "stderr + 1", "sterr > 1", "mse > 1", "1 > 0"])
def test_a_discard_that_is_no_condition_on_a_fit_is_refused(run, condition):
    with pytest.raises(InputError, match="discard"):
        run("average", discard=condition)


def test_a_users_statistic_has_the_bootstraps_error_and_needs_no_code_later(run, tmp_path):
    from simstudy import load_results

    skew = {"name": "skew", "of": "stderr", "statistic": "own.py:skewness"}
    methods = {"A": "own.py:average", "B": "own.py:student"}
    tables = {"gap": {"measures": ["skew"], "baseline": "B"}}
    run(methods, replications=200, measures=[skew], tables=tables)
    (tmp_path / "own.py").unlink()
    results = load_results("out")
    values = results.replications().query("method == 'A'")["stderr[mean]"].to_numpy()
    expected = stats.bootstrap((values,), stats.skew, n_resamples=2000, random_state=0).standard_error
    assert cells(results, "A").loc["skew", "value"] == pytest.approx(stats.skew(values))
    assert cells(results, "A").loc["skew", "mcse"] == pytest.approx(expected, rel=0.15)
    assert results.build_table("gap").rows[0].cells[0].numbers == {"value": 0, "low": 0, "high": 0}


def test_a_generator_that_sets_its_own_seed_is_marked(run):
    assert "drew the same data set" in run("average", NORMAL | {"use": "own.py:seeded"}).table(notes=False)
    assert "drew the same data set" not in run("average").table()


@pytest.mark.parametrize("levels", [[None, 0], [0, None]])
def test_a_level_with_no_truth_may_come_first(run, levels):
    data = {"use": "own.py:with_truth_or_not", "mean": "$mean"}
    found = run("average", data, grid={"mean": levels}, measures=["bias"]).summary()
    assert found.query("measure == 'bias[mean]' and used > 0")["mean"].tolist() == ["0"]


def test_a_method_may_select_without_estimating(run):
    results = run("screen", {"n": 200, "beta": [2, 0, 2, 0], "test": 5}, measures=["sure_screening", "rmspe"])
    found = cells(results)
    assert found.loc[["csr", "sure_screening"], "value"].tolist() == [1, 1]
    assert np.isnan(found.loc["rmspe", "value"])
    assert "me_median" not in found.index


def test_a_measure_named_after_its_quantity_is_not_taken_for_the_built_in_one(run, tmp_path):
    run("average", measures=[{"name": "stderr", "of": "stderr", "statistic": "median"}])
    results = load_results(tmp_path / "out")
    median = results.replications()["stderr[mean]"].median()
    assert cells(results).loc["stderr", "value"] == pytest.approx(median)


def test_a_users_statistic_tells_tiny_values_apart(run):
    measure = {"name": "log", "of": "p", "statistic": "own.py:mean_log"}
    data = NORMAL | {"n": 400, "mean": "$mean"}
    results = run("average", data, grid={"mean": [1, 1.2]}, measures=[measure])
    expected = results.replications().groupby("mean")["p[mean]"].agg(lambda p: np.log(p).mean())
    assert list(results.summary().query("measure == 'log[mean]'")["value"]) == pytest.approx(list(expected))


def test_a_users_own_rate_may_be_relative_to_a_method(run):
    plain = {"name": "rate", "of": "own.py:above", "cut": 0, "statistic": "rate"}
    results = run("average median", measures=[plain, plain | {"name": "gain", "relative_to": "median"}])
    rates = results.replications().groupby("method")["rate"].mean()
    assert cells(results, "average").loc["gain", "value"] == pytest.approx(rates["average"] / rates["median"])


def test_a_discard_on_what_no_fit_reports_is_pointed_out(run):
    assert "no fit has a number" not in run("average", discard="extras.first > 9").table(notes=False)
    misspelt = run("average", discard="extras.frist > 0")
    assert "uses extras.frist, for which no fit" in misspelt.table(notes=False)


def test_a_measure_of_the_others_leaves_out_replications_with_a_discarded_fit(run):
    scenarios = {"data": NORMAL | {"n": "$n"}, "grid": {"n": [5, 8]}}
    results = run("average wild", **scenarios, measures=["own.py:gap"], discard="estimate > 100")
    fits = results.replications()
    is_wild = fits.query("method == 'wild'")["discarded"].to_numpy()
    assert list(fits.query("method == 'average'")["gap"].isna()) == list(is_wild)
    found = cells(results, "average")
    assert list(found.loc["gap", "value"]) == [0, 0]
    assert list(found.loc["gap", "used"]) == list(40 - is_wild.reshape(2, 40).sum(axis=1)) != [40, 40]
    assert list(found.loc["bias", "used"]) == [40, 40]
    table = results.build_table(measures=["gap"], where={"method": "average"}, notes=False)
    assert all(row.cells[0].fewer for row in table.rows)
    assert any("each replication with a discarded one" in note.text for note in table.notes)


def test_diff_traces_a_measure_of_the_others_to_their_discarded_fits(run, tmp_path):
    run("average wild", measures=["own.py:gap"])
    shutil.copytree(tmp_path / "out", tmp_path / "old")
    new = run("average wild", measures=["own.py:gap"], discard="estimate > 100")
    changes = compare_studies(load_results(tmp_path / "old").analysis, new.analysis).changes
    assert {change.cause for change in changes if change.measure == "gap"} == {"discard"}


def test_a_discarded_fit_keeps_its_value_of_a_scaled_measure(run):
    measures = [
        {"name": "percent", "of": "bias", "times": 100},
        {"name": "by_n", "of": "bias", "times": "$n"},
    ]
    scenarios = {"data": NORMAL | {"n": "$n"}, "grid": {"n": [5, 8]}}
    fits = run("average", **scenarios, measures=measures, discard="extras.first > 0").replications()
    assert fits["discarded"].any()
    assert list(fits["percent[mean]"]) == pytest.approx(list(100 * fits["bias[mean]"]))
    assert list(fits["by_n[mean]"]) == pytest.approx(list(fits["n"] * fits["bias[mean]"]))


def test_a_measure_that_is_named_after_an_estimates_field_has_a_column_of_its_own(run):
    fits = run("average", measures=[{"name": "p", "of": "stderr"}]).replications()
    assert list(fits["p_measure[mean]"]) == list(fits["stderr[mean]"]) != list(fits["p[mean]"])


def test_the_oracle_tunes_only_a_method_that_has_an_error(run):
    methods = {
        "shrunk": {"use": "own.py:shrunk", "by": {"tune": [1, 0.5], "by": "oracle"}},
        "test": {"use": "own.py:only_tests", "centre": {"tune": [1, 0], "by": "oracle"}},
    }
    fits = run(methods, replications=3).replications().set_index("method")
    assert [extras["by"] for extras in fits.loc["shrunk", "extras"]] == [0.5] * 3
    assert all("cannot be tuned" in message for message in fits.loc["test", "message"])


def test_a_table_says_that_a_relative_measure_uses_shared_replications(dictated):
    fits = [{"coef": [1, 0], "converged": place > 0} for place in range(4)]
    gain = {"name": "gain", "of": "csr", "relative_to": "A"}
    results = dictated({"A": fits}, measures=[gain], discard="not converged")
    assert "the replications that both have" in results.table("markdown", measures=["gain"])


def test_a_rejection_rate_is_not_said_to_be_of_zero_where_a_p_value_may_test_something_else(run):
    table = run("average", measures=["reject", {"name": "one", "of": "reject", "null": 1}]).table("markdown")
    assert "a fit with no p-value tests the value 0" in table
    assert "reject the value 1 at" in table


def test_common_replications_do_not_hide_the_fits_discarded_as_unconverged(dictated):
    shaky = [{"coef": [1, 0], "converged": place > 0} for place in range(5)]
    results = dictated({"shaky": shaky, "fragile": [1, 1, 1, 1, "error"]}, discard="not converged")
    table = results.build_table(measures=["converged"], common=True)
    assert [row.cells[0].numbers["value"] for row in table.rows] == [3 / 4, 1]


def test_a_comparison_takes_the_mean_estimate_of_the_shared_replications(run):
    # The two methods have the same fits wherever both have one.
    gain = {"name": "gain", "of": "bias_eliminated_coverage", "relative_to": "average"}
    results = run("average average_unless_high", replications=200, measures=[gain])
    table = results.build_table(measures=["bias_eliminated_coverage"], baseline="average")
    assert table.rows[0].cells[0].numbers["value"] == 0
    assert cells(results, "average_unless_high").loc["gain", "value"] == 1
