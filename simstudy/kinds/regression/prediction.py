"""Errors of prediction. They need rows that are not stored, so a run computes and stores them.

The functions of a fit and the test rows all take `keep`, even where it has no effect, because it is part of
the key under which their values are stored.
"""

import math

import numpy as np

from simstudy.kinds.regression.fits import predicted
from simstudy.records import Fit, Floats, Rows

KEEP = 0.9
LOSSES = ("rmspe", "trimmed_rmspe", "mape", "mean_ape")


def residual_measures(residuals: Floats, keep: float = KEEP) -> dict[str, float]:
    """Each of `LOSSES`. The trimmed one is of the share `keep` of the rows that are predicted best."""
    sizes = np.sort(np.abs(residuals))
    n = len(sizes)
    if math.isnan(sizes[-1]):
        return dict.fromkeys(LOSSES, math.nan)
    best = sizes[: math.ceil(round(keep * n, 9))]
    with np.errstate(over="ignore"):
        median = float(sizes[n // 2] + sizes[(n - 1) // 2]) / 2
        return {
            "rmspe": _root_mean_square(sizes),
            "trimmed_rmspe": _root_mean_square(best),
            "mape": median,
            "mean_ape": float(sizes.sum()) / n,
        }


def _root_mean_square(values: Floats) -> float:
    return math.sqrt(values.dot(values) / len(values))


def prediction_residuals(fit: Fit, test: Rows, keep: float = KEEP) -> Floats:
    """The test rows' residuals, which are NaN for a method that only selects."""
    if fit.coef is None and fit.predictions is None:
        return np.full(len(test.y), np.nan)
    with np.errstate(all="ignore"):
        residuals = test.y - predicted(fit, test.X)
    residuals[np.isnan(residuals)] = np.inf  # a fit that diverged counts as the worst
    return residuals


def prediction_errors(fit: Fit, test: Rows, keep: float = KEEP) -> dict[str, float]:
    """The errors that every run stores, whether or not the study asks for them."""
    errors = residual_measures(prediction_residuals(fit, test), keep)
    return {name: errors[name] for name in ("rmspe", "trimmed_rmspe", "mape")}


def mean_ape(fit: Fit, test: Rows, keep: float = KEEP) -> dict[str, float]:
    """The mean absolute error of prediction, which is stored only if the study asks for it."""
    return {"mean_ape": residual_measures(prediction_residuals(fit, test))["mean_ape"]}
