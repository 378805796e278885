"""Every built-in quantity, with every statistic and option, is a direct computation or is refused."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simstudy import run_study
from simstudy.analysis.summary import Summary
from simstudy.store.store import Store
from simstudy.study.measure_entries import with_measures
from simstudy.study.problems import Problem
from simstudy.study.quantities import named_quantities

CODE = """
import numpy as np
from simstudy import Estimate, Fit

def draw(rng):
    return rng.normal(1, size=8)

def mean(data, shrink=1.0):
    return Estimate(shrink * data.mean(), data.std(ddof=1) / 8**0.5, df=7, converged=bool(data[0] > 0))

def threshold(X, y, cut):
    coef = np.linalg.lstsq(X, y)[0]
    residuals = y - X @ coef
    stderr = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * residuals.var(ddof=4))
    flags = abs(residuals) > 2
    return Fit(np.where(abs(coef) > cut, coef, 0), 0, stderr, flags, bool(y[0] < 2), df=16)

def keep_rows(fit, truth, test):
    errors = abs(test.y - test.X @ fit.coef)
    shares = {"tpr": fit.outliers[~truth.clean].mean(), "fpr": fit.outliers[truth.clean].mean()}
    return shares | {f"row{number}": error for number, error in enumerate(errors)}
"""
BETA = np.array([1, 0.4, 0, 0])
STUDIES = {
    "estimation": {
        "data": {"use": "own.py:draw", "truth": {"1": 1}},
        "methods": {"A": {"use": "own.py:mean", "shrink": 0.8}, "B": "own.py:mean"},
    },
    "regression": {
        "data": {"n": 20, "beta": BETA, "outliers": {"count": 3, "shift": 3}, "test": 10},
        "estimands": [1],
        "methods": {
            "A": {"use": "own.py:threshold", "cut": 0.4},
            "B": {"use": "own.py:threshold", "cut": 0.25},
        },
        "measures": ["mean_ape", "own.py:keep_rows"],
    },
}
STATISTICS = {
    "mean": np.mean,
    "rate": np.mean,
    "median": np.median,
    "mad": stats.median_abs_deviation,
    "sd": lambda values: np.std(values, ddof=1),
    "max": np.max,
    "quantile": lambda values: np.quantile(values, 0.75),
}
OPTIONS = [
    {},
    {"times": 100},
    {"relative_to": "B"},
    {"relative_to": "B", "times": 100},
    {"level": 0.8},
    {"alpha": 0.2},
    {"null": 1},
    {"among": "zero"},
    {"among": "nonzero", "level": 0.8},
]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


# These are defined over the replications, by this function of each fit's value.
OVERALL = {"emp_se": STATISTICS["sd"], "model_se": rms, "mse": np.mean, "rmse": rms, "mae": np.mean}
OUTCOMES = {
    *("csr", "under", "over", "miss", "sure_screening", "empty", "selected", "converged"),
    *("coverage", "bias_eliminated_coverage", "reject"),
}
SHARES = {"tpr", "fnr", "fpr", "fdr", "f1", "outlier_tpr", "outlier_fpr"}
LOSSES = {
    *("me", "l1", "l2", "relative_risk", "rmspe", "trimmed_rmspe", "mape", "mean_ape", "seconds"),
    *("ci_length", "stderr", "squared_error", "absolute_error"),
}
OF_INTERVALS = {"coverage", "bias_eliminated_coverage", "ci_length", "lower", "upper"}


def of_estimand(fits, df, level=0.95, alpha=0.05, null=0, **_):
    estimate, stderr = fits["estimate[1]"].to_numpy(), fits["stderr[1]"].to_numpy()
    error = estimate - 1
    reach = stats.t.ppf((1 + level) / 2, df) * stderr
    with np.errstate(all="ignore"):
        p = np.where(estimate == 0, 1, 2 * stats.t.sf(abs(estimate) / stderr, df))
    return {
        **dict.fromkeys(["bias", "relative_bias", "emp_se"], error),
        **dict.fromkeys(["mse", "squared_error"], error**2),
        **dict.fromkeys(["rmse", "mae", "absolute_error"], abs(error)),
        **dict.fromkeys(["model_se", "stderr"], stderr),
        "coverage": abs(error) <= reach,
        "bias_eliminated_coverage": abs(estimate - estimate.mean()) <= reach,
        "ci_length": 2 * reach,
        "reject": abs(estimate - null) > stats.t.ppf(1 - alpha / 2, df) * stderr,
        "estimate": estimate,
        "lower": estimate - reach,
        "upper": estimate + reach,
        "p": p,
        "df": np.full(len(fits), df),
        "truth": np.ones(len(fits)),
        "seconds": fits["seconds"].to_numpy(),
        "converged": fits["converged"].to_numpy(),
    }


def of_regression(fits, level=0.95, among=None, **_):
    coef, stderr = np.stack(fits["coef"]), np.stack(fits["stderr"])
    selected, true = coef != 0, BETA != 0
    hits, added = selected[:, true].sum(axis=1), selected[:, ~true].sum(axis=1)
    missed = 2 - hits
    me = np.square(coef - BETA).sum(axis=1)
    test_errors = np.sort(fits[[f"keep_rows[row{number}]" for number in range(10)]].to_numpy(), axis=1)
    with np.errstate(all="ignore"):
        mcc = np.nan_to_num([np.corrcoef(row, true)[0, 1] for row in selected])
    found = {
        "csr": (missed == 0) & (added == 0),
        "under": (missed > 0) & (added == 0),
        "over": (missed == 0) & (added > 0),
        "miss": (missed > 0) & (added > 0),
        "sure_screening": missed == 0,
        "tpr": hits / 2,
        "fnr": missed / 2,
        "fpr": added / 2,
        "fdr": added / np.maximum(hits + added, 1),
        "f1": 2 * hits / (2 + hits + added),
        "mcc": mcc,
        "correct_zeros": 2 - added,
        "incorrect_zeros": missed,
        "model_size": hits + added,
        "empty": hits + added == 0,
        "selected": selected[:, 0],
        "me": me,
        "l1": abs(coef - BETA).sum(axis=1),
        "l2": np.sqrt(me),
        "relative_risk": me / (BETA @ BETA),
        "pve": 1 - (me + 1) / (BETA @ BETA + 1),
        "bias_2": coef[:, 1] - BETA[1],
        "outlier_tpr": fits["keep_rows[tpr]"].to_numpy(),
        "outlier_fpr": fits["keep_rows[fpr]"].to_numpy(),
        "rmspe": np.sqrt(np.square(test_errors).mean(axis=1)),
        "trimmed_rmspe": np.sqrt(np.square(test_errors[:, :9]).mean(axis=1)),
        "mape": np.median(test_errors, axis=1),
        "mean_ape": test_errors.mean(axis=1),
    }
    if among:
        chosen = true if among == "nonzero" else ~true
        reach = stats.t.ppf((1 + level) / 2, 16) * stderr * selected
        found["coverage"] = (abs(coef - BETA) <= reach)[:, chosen].mean(axis=1)
        found["ci_length"] = 2 * reach[:, chosen].mean(axis=1)
    return found


def is_refused(kind, name, statistic, options):
    if name in OVERALL or name in ("relative_error_se", "relative_precision"):
        allowed = [None, "mean"] if name in ("mse", "mae") else [None]
    elif name in OUTCOMES:
        allowed = [None, "mean", "rate"]
    else:
        allowed = [None, *(each for each in STATISTICS if each != "rate" or name in SHARES)]
    takes = {"times", "relative_to"}
    takes |= {"level"} if name in OF_INTERVALS else set()
    takes |= {"alpha", "null"} if name == "reject" else set()
    takes |= {"among"} if name in ("coverage", "ci_length") and kind == "regression" else set()
    if name == "relative_error_se":
        takes.remove("relative_to")
    lacks_reference = name == "relative_precision" and "relative_to" not in options
    return statistic not in allowed or not options.keys() <= takes or lacks_reference


def direct(values, name, statistic, options):
    """The measure of method A, from both methods' values of every quantity."""
    own, other = values
    times = options.get("times", 1)
    if name == "relative_error_se":
        return times * 100 * (rms(own["stderr"]) / own["estimate"].std(ddof=1) - 1)
    if name == "relative_precision":
        return times * 100 * (other["estimate"].var() / own["estimate"].var() - 1)
    function = OVERALL.get(name) or STATISTICS[statistic or "mean"]
    own, other = own[name].astype(float), other[name].astype(float)
    if "relative_to" not in options:
        return times * function(own)
    if name in LOSSES:
        ratios = own / other
        return times * function(ratios[~np.isnan(ratios)])
    return times * function(own) / function(other) if abs(function(other)) > 1e-12 else math.nan


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", STUDIES)
def test_each_combination_is_a_direct_computation_or_is_refused(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(CODE)
    results = run_study(STUDIES[kind] | {"replications": 41}, "out", jobs=1, checks=False)
    study, stored = results.study, results.analysis.store
    frame = results.replications(coefficients=True)
    names = [name for name, own in named_quantities(study).items() if not own.refuses(study.sections[0])]
    names += ["bias_2"] if kind == "regression" else []

    expected, entries = {}, []
    for options in OPTIONS:
        values = [
            of_estimand(fits, 16, **options) | of_regression(fits, **options)
            if kind == "regression"
            else of_estimand(fits, 7, **options)
            for _, fits in frame.groupby("method")
        ]
        for name, statistic in itertools.product(names, [None, *STATISTICS]):
            entry = {
                "name": f"{name} {statistic} {list(options.items())}".replace("[", "("),
                "of": name,
            } | options
            if statistic:
                entry["statistic"] = {"quantile": 0.75} if statistic == "quantile" else statistic
            if is_refused(kind, name, statistic, options):
                with pytest.raises(Problem, match=r"no option|has no|takes no|compares two methods"):
                    with_measures(replace(study, measure_entries=[entry]))
            else:
                entries.append(entry)
                expected[entry["name"]] = direct(values, name, statistic, options)

    everything = with_measures(replace(study, measure_entries=[*study.measure_entries, *entries]))
    summary = Summary(Store(stored.folder, everything, stored.state))
    found = {}
    for measure in everything.measures[-len(entries) :]:
        first_component = summary.expand([measure])[0]
        found[measure.name] = summary.measurement(study.scenarios[0], "A", first_component).value
    assert len(found) > 350
    pd.testing.assert_series_equal(pd.Series(found), pd.Series(expected), rtol=1e-9, atol=1e-9)
