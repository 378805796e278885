import math

import numpy as np
import pytest
from sklearn.metrics import f1_score, matthews_corrcoef, precision_score, recall_score

from simstudy.errors import InputError


def measured(results, name, method="A"):
    return results.analysis.measurement(results.study.scenarios[0], method, name)


def each(results, name):
    return results.analysis.values(results.study.scenarios[0], "A", name).tolist()


def test_selection_outcomes_are_exclusive_and_exhaustive(dictated):
    coefs = [[2, -1, 0], [2, 0, 0], [2, 1, 1e-300], [0, 1, 1], [0, 0, -0.0]]
    results = dictated({"A": [{"coef": coef} for coef in coefs]}, beta=[1, 1, 0])
    assert each(results, "csr") == [1, 0, 0, 0, 0]
    assert each(results, "under") == [0, 1, 0, 0, 1]
    assert each(results, "over") == [0, 0, 1, 0, 0]
    assert each(results, "miss") == [0, 0, 0, 1, 0]
    assert each(results, "empty") == [0, 0, 0, 0, 1]
    assert each(results, "model_size") == [2, 1, 3, 2, 0]


def test_errors_and_rates_match_direct_formulas(dictated):
    rng = np.random.default_rng(0)
    beta, root = np.array([1, 2, 0, 0, 0]), rng.normal(size=(5, 5))
    coefs = rng.normal(size=(20, 5)) * (rng.random((20, 5)) < 0.6)
    results = dictated({"A": [{"coef": coef} for coef in coefs]}, beta=beta, moment=root @ root.T)
    assert each(results, "me_mean") == pytest.approx([(b - beta) @ root @ root.T @ (b - beta) for b in coefs])
    assert each(results, "l2_median") == pytest.approx(np.linalg.norm(coefs - beta, axis=1))
    assert each(results, "tpr") == pytest.approx([recall_score(beta != 0, b != 0) for b in coefs])
    assert each(results, "fpr") == pytest.approx([1 - recall_score(beta == 0, b == 0) for b in coefs])
    for name, score in {
        "f1": f1_score,
        "mcc": matthews_corrcoef,
        "fnr": lambda true, selected: 1 - recall_score(true, selected),
        "fdr": lambda true, selected: 1 - precision_score(true, selected, zero_division=1),
        "correct_zeros": lambda true, selected: sum(~true & ~selected),
        "incorrect_zeros": lambda true, selected: sum(true & ~selected),
    }.items():
        assert each(results, name) == pytest.approx([score(beta != 0, b != 0) for b in coefs]), name
    null_error = beta @ root @ root.T @ beta
    assert each(results, "relative_risk") == pytest.approx(np.divide(each(results, "me"), null_error))
    assert measured(results, "selected[2]").value == (coefs[:, 1] != 0).mean()
    assert measured(results, "bias_2").value == pytest.approx(coefs[:, 1].mean() - 2)
    assert measured(results, "bias_2_median").value == pytest.approx(np.median(coefs[:, 1]) - 2)
    assert measured(results, "seconds").value == 0.5


def test_coverage_is_over_true_slopes_and_a_dropped_one_is_a_miss(dictated):
    fits = [
        {"coef": [1.19, 1.2, 5], "stderr": [0.1, 0.1, 0.1]},
        {"coef": [1, 0, 0], "stderr": [0.1, 100, 0]},
        {"coef": [1, 1, 0], "stderr": [0.1, 0.1, np.nan]},
    ]
    assert each(dictated({"A": fits}, beta=[1, 1, 0]), "coverage") == [0.5, 0.5, 1]


def test_outlier_detection_counts_each_data_sets_own_rows(dictated):
    fits = [
        {"coef": [1, 0], "clean": [0, 0, 1, 1, 1, 1], "outliers": [1, 0, 1, 0, 0, 0]},
        {"coef": [1, 0], "clean": [0, 1, 1], "outliers": [1, 0, 0]},
    ]
    results = dictated({"A": fits})
    assert (each(results, "outlier_tpr"), each(results, "outlier_fpr")) == ([0.5, 1], [0.25, 0])


@pytest.mark.parametrize(
    ("name", "beta", "fit"),
    [
        ("tpr", [0, 0], {}),
        ("fpr", [1, 1], {}),
        ("coverage", [1, 0], {}),
        ("coverage", [0, 0], {"stderr": [1, 1]}),
        ("outlier_tpr", [1, 0], {"outliers": [1, 0, 0, 0]}),
        ("outlier_tpr", [1, 0], {"clean": [0, 1, 1, 1]}),
        ("outlier_fpr", [1, 0], {}),
        ("bias_3", [1, 0], {}),
        ("extras.t", [1, 0], {"extras": {"t": "auto"}}),
    ],
)
def test_an_undefined_measure_has_no_value_and_the_table_says_so(dictated, name, beta, fit):
    results = dictated({"A": [{"coef": [1, 1]} | fit] * 3}, beta=beta)
    assert measured(results, name).used == 0
    assert math.isnan(measured(results, name).value)
    assert "is undefined in 3 of 3 fits of A" in results.table("markdown", measures=name)


def test_extras_are_summarised(dictated):
    results = dictated({"A": [{"coef": [1, 0], "extras": {"t": t}} for t in (1, 2.0, 9)]})
    assert [measured(results, name).value for name in ("extras.t", "extras.t_mean", "extras.t_mad")] == [
        2,
        4,
        1,
    ]


def test_a_fit_that_overflows_has_the_worst_error(dictated):
    results = dictated({"A": [{"coef": [1e200, -1e200]}]}, moment=[[2, 1], [1, 0.6]])
    assert each(results, "me_median") == [math.inf]


@pytest.mark.parametrize(
    ("name", "hint"), [("covrage", "'coverage'"), ("CSR", "'csr'"), ("bias_0", "from 1")]
)
def test_an_unknown_measure_is_refused_with_the_likely_fix(dictated, name, hint):
    with pytest.raises(InputError, match=hint):
        dictated({"A": [1]}).table(measures=name)


def test_a_measure_is_any_statistic_of_a_quantity_relative_to_any_method(dictated):
    mine, theirs = np.random.default_rng(0).chisquare(4, (2, 50))
    measures = [
        {"name": "MRME", "of": "me", "relative_to": "LS", "statistic": "median", "times": 100},
        {"name": "high", "of": "me", "statistic": {"quantile": 0.9}},
    ]
    results = dictated({"A": mine, "LS": theirs}, measures=measures)
    found = [measured(results, name).value for name in ("MRME", "high", "me_sd", "me_max")]
    expected = [100 * np.median(mine / theirs), np.quantile(mine, 0.9), mine.std(ddof=1), mine.max()]
    assert found == pytest.approx(expected)


def test_the_error_of_a_rate_of_zero_counts_the_variables(dictated):
    beta = [1] * 5 + [0] * 995
    results = dictated({"A": [{"coef": beta}] * 30}, beta=beta)
    assert measured(results, "fpr").mcse == pytest.approx(1 / (30 * 995), rel=0.01)


def test_coverage_is_undefined_and_marked_where_a_standard_error_is_missing(dictated):
    fits = [{"coef": [1, 1], "stderr": [0.1, 0.1]}, {"coef": [1, 1], "stderr": [0.1, np.nan]}]
    results = dictated({"A": fits}, beta=[1, 1])
    assert (measured(results, "coverage").value, measured(results, "coverage").used) == (1, 1)
    assert "undefined in 1 of 2 fits" in results.table("markdown", measures="coverage")


def test_a_coefficient_that_is_only_rounding_is_mentioned(dictated):
    assert "1 fit had a coefficient under 1e-12" in dictated({"A": [{"coef": [1, 1e-17]}]}).table("markdown")
    assert "1e-12" not in dictated({"A": [{"coef": [1, 1e-5]}]}).table("markdown")


def test_named_slopes_have_the_measures_of_estimands(dictated):
    fits = [{"coef": [1.18, 0], "stderr": [0.1, np.nan]}, {"coef": [0.9, 0.5], "stderr": [0.1, 0.1]}]
    cover90 = {"name": "cover90", "of": "coverage", "level": 0.9}
    results = dictated({"A": fits}, estimands=("1", "2"), measures=[cover90])
    names = "coverage[1]", "cover90[1]", "coverage[2]", "reject[2]"
    assert [each(results, name) for name in names] == [[1, 1], [0, 1], [1, 0], [0, 1]]
    assert "share of the 90% intervals" in results.table("markdown")
    assert results.replications()["estimate[1]"].tolist() == [1.18, 0.9]


def test_a_statistic_in_the_name_holds_among_slopes_too(dictated):
    fits = [{"coef": [1, 0.1], "stderr": [1, stderr]} for stderr in (1, 2, 9)]
    results = dictated(
        {"A": fits}, measures=[{"name": "m", "of": "ci_length_median", "among": "zero"}], estimands=("1",)
    )
    [value] = results.summary().query("measure == 'm'")["value"]
    assert value == pytest.approx(2 * 2 * 1.959964)


def test_a_reported_rate_relative_to_a_method_is_the_ratio_of_the_two_rates(dictated):
    def reporting(*flags):
        return [{"coef": [1, 0], "extras": {"hit": flag}} for flag in flags]

    gain = {"name": "gain", "of": "extras.hit", "statistic": "rate", "relative_to": "B"}
    results = dictated({"A": reporting(1, 1, 1, 0), "B": reporting(0, 1, 1, 0)}, measures=[gain])
    assert list(results.summary().query("measure == 'gain'")["value"]) == pytest.approx([1.5, 1])
    assert "divided by the same for B" in " ".join(results.table(measures="gain").split())
