import os
import time
import warnings

import numpy as np

from simstudy import Dataset, Fit


def draw(rng, n):
    if rng.random() < 0.1:
        raise RuntimeError("no luck")
    d, scale = rng.integers(2, 6), rng.choice([1, 2])
    X, beta = scale * rng.normal(size=(n, d)), np.append(rng.normal(size=d - 1), 0)
    clean = rng.random(n) < 0.9
    y = 1 + X @ beta + rng.normal(size=n) + 8 * ~clean
    return Dataset(X, y, beta, scale**2 * np.eye(d), clean, 1)


def full(X, y, cut=0.4):
    coef = np.linalg.lstsq(X, y - np.median(y))[0]
    if y[0] > 2:
        warnings.warn("a large first row", stacklevel=1)
    flags = abs(y - X @ coef) > 5
    extras = {"cut": cut, "first": y[:2], "note": "text"}
    return Fit(
        np.where(abs(coef) > cut, coef, 0), np.median(y), np.full(len(coef), 0.3), flags, y[1] > 0, extras
    )


def fragile(X, y):
    if X[0, 0] > 2:
        os._exit(3)
    if X[1, 0] > 2.5:
        time.sleep(60)
    if X[2, 0] > 1:
        raise ZeroDivisionError("singular")
    return np.linalg.lstsq(X, y)[0]


def largest(fit, truth):
    return abs(fit.coef - truth.beta).max()


def picky(fit, truth):
    return 1 / (len(fit.coef) - 2)
