"""One of each kind of plug-in."""

import numpy as np

from simstudy import Dataset, Fit


def hard_threshold(X, y, cut=2.0):
    """A method: least squares, refitted on the variables whose t statistic exceeds `cut`."""
    coef, stderr = _least_squares(X, y, np.ones(X.shape[1], dtype=bool))
    coef, stderr = _least_squares(X, y, np.abs(coef) > cut * stderr)
    return Fit(coef, stderr=stderr)


def _least_squares(X, y, kept):
    coef, stderr = np.zeros((2, X.shape[1]))
    inverse = np.linalg.inv(X[:, kept].T @ X[:, kept])
    coef[kept] = inverse @ X[:, kept].T @ y
    variance = np.sum((y - X @ coef) ** 2) / (len(y) - kept.sum())
    stderr[kept] = np.sqrt(variance * np.diag(inverse))
    return coef, stderr


def unequal_variances(rng, n, spread):
    """A generator: the errors' standard deviation grows with the first covariate."""
    beta = np.array([2.0, 1.0, 0.0, 0.0, 0.0])
    X = rng.standard_normal((n, len(beta)))
    y = X @ beta + np.exp(spread * X[:, 0]) * rng.standard_normal(n)
    return Dataset(X, y, beta, second_moment=np.eye(len(beta)))


def largest_error(fit, truth):
    """A measure: one number for each fit."""
    return np.max(np.abs(fit.coef - truth.beta))
