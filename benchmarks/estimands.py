"""What a user would write for some ordinary studies. `python estimands.py NAME R` is the loop.

Each study imports its libraries itself, so that its loop pays for no others.
"""

import sys
from typing import Any

import numpy as np

from simstudy.records import Estimate, Sample

EFFECT = 0.5


# A generator that takes about a millisecond, and five cheap methods.


def series(rng: Any) -> Sample:
    """An autoregression, of which the end is kept."""
    level = 0.0
    values = []
    for shock in rng.standard_t(5, 19_000).tolist():
        level = 0.5 * level + shock
        values.append(level)
    return Sample(np.array(values[-100:]) + EFFECT, {"centre": EFFECT})


def mean(data: Any) -> Estimate:
    return Estimate(data.mean(), data.std(ddof=1) / 10)


def median(data: Any) -> Estimate:
    return Estimate(np.median(data))


def trimmed(data: Any) -> Estimate:
    return Estimate(np.sort(data)[10:-10].mean())


def midrange(data: Any) -> Estimate:
    return Estimate((data.min() + data.max()) / 2)


def batch_means(data: Any) -> Estimate:
    means = data.reshape(10, 10).mean(axis=1)
    return Estimate(means.mean(), means.std(ddof=1) / 10**0.5)


# Survival models, after Morris, White and Crowther (2019).


def survival_trial(rng: Any) -> Sample:
    treated = rng.integers(2, size=500)
    times = (rng.exponential(size=500) / (0.1 * np.exp(-EFFECT * treated))) ** (1 / 1.5)
    return Sample({"treated": treated, "time": np.minimum(times, 5), "died": times < 5}, {"effect": -EFFECT})


def cox(data: Any) -> Estimate:
    from statsmodels.duration.hazard_regression import PHReg

    fit = PHReg(data["time"], data["treated"][:, None], data["died"]).fit()
    return Estimate(fit.params[0], fit.bse[0])


def exponential(data: Any) -> Estimate:
    import statsmodels.api as sm

    design = sm.add_constant(data["treated"])
    fit = sm.GLM(data["died"], design, sm.families.Poisson(), exposure=data["time"]).fit()
    return Estimate(fit.params[1], fit.bse[1])


# Linear models from formulas.


def trial(rng: Any) -> Sample:
    import pandas as pd

    treated = rng.integers(2, size=100)
    age = rng.normal(50, 10, 100)
    y = EFFECT * treated + 0.05 * age + rng.normal(size=100) * (1 + treated)
    return Sample(pd.DataFrame({"y": y, "treated": treated, "age": age}), {"treated": EFFECT})


def _least_squares(formula: str, data: Any, cov_type: str) -> Estimate:
    from statsmodels.formula.api import ols

    fit = ols(formula, data).fit(cov_type=cov_type)
    lower, upper = fit.conf_int().loc["treated"]
    return Estimate(fit.params["treated"], fit.bse["treated"], lower, upper, fit.pvalues["treated"])


def unadjusted(data: Any) -> Estimate:
    return _least_squares("y ~ treated", data, "nonrobust")


def adjusted(data: Any) -> Estimate:
    return _least_squares("y ~ treated + age", data, "HC3")


# A robust regression, on the design that is `DATA` in commands.py.


def regression(rng: Any) -> Sample:
    X = rng.normal(size=(100, 8))
    return Sample((X, X[:, :4] @ [1, 1.5, 2, 1] + rng.standard_t(3, 100)), {})


def huber(data: Any) -> Estimate:
    import statsmodels.api as sm

    X, y = data
    fit = sm.RLM(y, np.column_stack([np.ones(len(y)), X])).fit()
    return Estimate(fit.params, fit.bse)


STUDIES = {
    "series": (series, (mean, median, trimmed, midrange, batch_means)),
    "survival": (survival_trial, (cox, exponential)),
    "statsmodels": (trial, (unadjusted, adjusted)),
    "no_code": (trial, (unadjusted, adjusted)),
    "no_code_design": (regression, (huber,)),
}


def bare_loop(name: str, replications: int) -> None:
    """The same draws and fits as a script would make them, with nothing stored or checked."""
    generator, methods = STUDIES[name]
    rng = np.random.default_rng(1)
    rows = []
    for _ in range(replications):
        data = generator(rng).data
        rows.append([method(data).value for method in methods])
    print(np.mean(np.array(rows), axis=0))


if __name__ == "__main__":
    bare_loop(sys.argv[1], int(sys.argv[2]))
