"""Compares a fit that was just made with the one in the store."""

import numpy as np

from simstudy.records import Floats
from simstudy.store.batches import Batch
from simstudy.store.digests import differ
from simstudy.store.rows import OK, Draw, Outcome

# Another processor or BLAS rounds differently, and an iterative solver passes that on.
_TOLERANCE = 1e-6


def disagreement(stored: Batch, row: int, draw: Draw, outcome: Outcome) -> str:
    """The first thing that differs by more than rounding, or nothing."""
    if differ(stored.digests[row], np.array([draw.digest_x, draw.digest_y])):
        return "the data set is not the same"
    if outcome.status != stored.status[row]:
        detail = outcome.message or stored.message[row]
        return f"the status was '{stored.status[row]}' and is now '{outcome.status}' ({detail})"
    if outcome.status != OK:
        return ""
    fit, truth, coef = stored.fit(row), stored.truth(row), np.frombuffer(outcome.coef)
    if draw.d != len(fit.coef) or not np.array_equal(coef != 0, fit.coef != 0):
        return "other variables are selected"
    checks = {
        "the coefficients differ": close(
            np.append(fit.coef, fit.intercept), np.append(coef, outcome.intercept)
        ),
        "the standard errors differ": close(
            stored.stderr[row], np.frombuffer(outcome.stderr) if outcome.stderr else np.full(draw.d, np.nan)
        ),
        "other rows are flagged as outliers": outcome.outliers == stored.packed_outliers[row],
        "it converged on one occasion only": outcome.converged == fit.converged,
        "other rows are clean": draw.clean == stored.packed_clean[row],
        "the true coefficients differ": not draw.beta or close(truth.beta, np.frombuffer(draw.beta)),
    }
    return next((what for what, same in checks.items() if not same), "")


def close(old: Floats, new: Floats) -> bool:
    size = np.abs(old[np.isfinite(old)]).max(initial=0.0)
    return np.allclose(new, old, rtol=0, atol=_TOLERANCE * size, equal_nan=True)
