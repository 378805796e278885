import numpy as np

from simstudy import Fit


def threshold(X, y, cut, rng):
    if rng.random() < 0.2:
        raise RuntimeError("a failure, so that the store holds some")
    coef = np.linalg.lstsq(X, y)[0]
    coef[np.abs(coef) < cut] = 0
    return Fit(coef, stderr=np.ones(len(coef)), outliers=np.abs(y - X @ coef) > 3, extras={"cut": cut})


def largest(fit, truth):
    return np.abs(fit.coef - truth.beta).max()
