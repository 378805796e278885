"""Generators for the data sections in sections.yaml."""

import numpy as np

from simstudy import Dataset


def fixed_slopes(rng, n=12):
    X = rng.normal(size=(n, 3))
    beta = np.array([1.0, 0.0, 2.0])
    return Dataset(X, 3 + X @ beta + rng.normal(size=n), beta, "identity", rng.random(n) < 0.8, 3)


def random_slopes(rng, n=12):
    beta = rng.normal(size=3)
    intercept = rng.normal()
    X = rng.normal(size=(n, 3))
    return Dataset(X, intercept + X @ beta + rng.standard_t(3, n), beta, np.eye(3), intercept=intercept)


def heteroscedastic(rng, n=12):
    beta = rng.normal(size=3) * (rng.random(3) < 0.7)
    X = rng.normal(size=(n, 3))
    return Dataset(X, X @ beta + np.exp(X[:, 0]) * rng.normal(size=n), beta, "identity")


def logistic(rng, n=12):
    X = rng.normal(size=(n, 3))
    beta = np.array([1.0, 0.0, 2.0])
    return Dataset(X, 1.0 * (rng.logistic(size=n) < X @ beta), beta, "identity")
