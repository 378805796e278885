"""Logistic and Poisson regression by maximum likelihood, which the oracle needs."""

import warnings
from typing import NamedTuple

import numpy as np

from simstudy.estimators.estimate import LinearFit
from simstudy.estimators.families import Family
from simstudy.records import Floats

_MOST_STEPS = 30
_MOST_HALVINGS = 30
_TOLERANCE = 1e-7  # on the change in any row's linear predictor


class SeparationWarning(UserWarning):
    """The likelihood has no maximum, because it keeps rising as some coefficients grow."""


class _Maximum(NamedTuple):
    """A coefficient and its Wald standard error for each column."""

    coef: Floats
    stderr: Floats
    converged: bool


def likelihood_fit(X: Floats, y: Floats, family: Family, fit_intercept: bool) -> LinearFit:
    """The maximum likelihood estimate, with Wald standard errors.

    Where the data are separated, no maximum exists. The result is then the last iterate, as in R's `glm`. It
    comes with a warning, and has not converged.

    Args:
        X: The covariates.
        y: The responses.
        family: Their family.
        fit_intercept: Whether the model has an intercept.

    Raises:
        ValueError: If the rows do not determine the coefficients.
    """
    ones = np.ones(len(y))
    if not fit_intercept:
        found = _newton(X, y, family)
        return LinearFit(found.coef, stderr=found.stderr, converged=found.converged, weights=ones)
    found = _newton(np.column_stack([ones, X]), y, family)
    return LinearFit(
        found.coef[1:],
        intercept=float(found.coef[0]),
        stderr=found.stderr[1:],
        intercept_stderr=float(found.stderr[0]),
        converged=found.converged,
        weights=ones,
    )


def _newton(X: Floats, y: Floats, family: Family) -> _Maximum:
    """The steps shrink quickly near a maximum, and never do on separated data."""
    n, d = X.shape
    if d == 0:
        return _Maximum(np.zeros(0), np.zeros(0), converged=True)
    lengths = np.linalg.norm(X, axis=0)
    if n < d or not lengths.all() or np.linalg.matrix_rank(X / lengths) < d:
        raise ValueError(f"these {n} rows do not determine {d} coefficients")

    # Start from least squares on the link's scale, with each response pulled away from the edge of its range.
    coef = np.linalg.lstsq(X / lengths, family.link((y + 0.5) / 2))[0] / lengths
    for _ in range(_MOST_STEPS):
        eta = X @ coef
        root = _covariance_root(X, family.variance(eta))
        score = X.T @ family.residuals(y, eta)
        step = root @ (root.T @ score)
        stderr = np.linalg.norm(root, axis=1)
        if np.abs(X @ step).max() < _TOLERANCE:
            return _Maximum(coef + step, stderr, converged=True)
        coef = coef + _safe_length(y, eta, X @ step, family) * step
    message = "the data are separated, so the maximum likelihood estimate does not exist"
    warnings.warn(message, SeparationWarning, stacklevel=2)
    return _Maximum(coef, stderr, converged=False)


def _covariance_root(X: Floats, variances: Floats) -> Floats:
    """A matrix A such that AA' is the inverse of the information X'WX."""
    weighted = X * np.sqrt(np.maximum(variances, 1e-100))[:, None]
    return np.asarray(np.linalg.inv(np.linalg.qr(weighted, mode="r")), dtype=np.float64)


def _safe_length(y: Floats, eta: Floats, change: Floats, family: Family) -> float:
    """The longest of 1, 1/2, 1/4 and so on of a step that does not raise the deviance."""
    if np.abs(change).max() < 0.1:  # so short a step always helps, and rounding could hide that
        return 1.0
    deviance = family.deviances(y, eta).sum()
    length = 1.0
    for _ in range(_MOST_HALVINGS):
        if family.deviances(y, eta + length * change).sum() <= deviance:
            break
        length /= 2
    return length
