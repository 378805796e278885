import os

import numpy as np

from simstudy import Fit


def ridge(X, y, lam=1.0):
    gram = X.T @ X + lam * np.eye(X.shape[1])
    coef = np.linalg.solve(gram, X.T @ y)
    return Fit(coef, stderr=np.sqrt(np.diag(np.linalg.inv(gram))), extras={"trace": np.trace(gram)})


def fragile(X, y):
    if y[0] > 3:
        raise ValueError("the first response is large")
    if y[0] < -4:
        os._exit(3)
    return np.linalg.lstsq(X, y)[0]


def largest_error(fit, truth):
    return np.abs(fit.coef - truth.beta).max()
