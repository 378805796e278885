"""Errors of prediction. They need rows that are not stored, so a run computes them as it does a user's."""

import math

import numpy as np

from simstudy.kinds.regression.fits import predicted
from simstudy.records import Fit, Floats, Rows

KEEP = 0.9


def residual_measures(residuals: Floats, keep: float = KEEP) -> dict[str, float]:
    sizes = np.abs(residuals)
    sizes.sort()
    n = len(sizes)
    best = sizes[: math.ceil(round(keep * n, 9))]
    return {
        "rmspe": math.sqrt(sizes.dot(sizes) / n),
        "trimmed_rmspe": math.sqrt(best.dot(best) / len(best)),
        "mape": float(sizes[n // 2] + sizes[(n - 1) // 2]) / 2,
    }


def prediction_errors(fit: Fit, test: Rows, keep: float = KEEP) -> dict[str, float]:
    """A fit that diverged counts as the worst."""
    with np.errstate(all="ignore"):
        found = residual_measures(test.y - predicted(fit, test.X), keep)
    return {name: math.inf if math.isnan(value) else value for name, value in found.items()}
