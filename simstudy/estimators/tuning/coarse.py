"""Responses that are recorded in whole steps, such as counts and ratings."""

import numpy as np

from simstudy.estimators.family import Solution

_SAMPLE = 2000


def least_scale_for_steps(fit: Solution) -> float:
    """A floor for the scale if the rows that a fit rejects are mostly one step of y from it, or 0.

    Rounding alone can put most rows on a plane, or near it. The rows on the next step are then no outliers.
    """
    stride = len(fit.residuals) // _SAMPLE + 1
    y = fit.design.y[::stride]
    ordered = np.sort(y)
    gaps = ordered[1:] - ordered[:-1]
    gaps = gaps[gaps > fit.design.exact_scale]
    if not 2 <= len(gaps) < len(y) / 3 or np.count_nonzero(gaps < 1.001 * (step := gaps.min())) < 2:
        return 0.0
    sizes = np.abs(fit.residuals[::stride])
    rejected = sizes[sizes > 3 * fit.scale]
    return float(0.4 * step) if 2 * np.count_nonzero(rejected < 1.5 * step) > len(rejected) else 0.0
