"""What a user would write, for the studies that are timed. `python plugins.py VARIANT R` is the bare loop."""

import sys
from typing import Any

import numpy as np

from simstudy.records import Dataset, Estimate, Sample

BETA = np.array([1, 1.5, 2, 1, 0, 0, 0, 0])


def ols(X: Any, y: Any) -> Any:
    return np.linalg.lstsq(X, y)[0]


def ridge(X: Any, y: Any, alpha: float = 1) -> Any:
    return np.linalg.solve(X.T @ X + alpha * np.eye(X.shape[1]), X.T @ y)


def thresholded(X: Any, y: Any) -> Any:
    coef = ols(X, y)
    return np.where(abs(coef) > 0.5, coef, 0)


def ten(X: Any, y: Any) -> Any:
    return np.append(y[:10], np.zeros(X.shape[1] - 10))


def draw(rng: Any) -> Dataset:
    X = rng.standard_normal((100, 8))
    return Dataset(X, X @ BETA + rng.standard_t(3, 100), BETA, np.eye(8))


def draw_wide(rng: Any, d: int) -> Dataset:
    X = rng.standard_normal((50, d))
    beta = np.append(BETA, np.zeros(d - 8))
    return Dataset(X, X @ beta + rng.standard_normal(50), beta, np.eye(d))


def largest(fit: Any, truth: Any) -> float:
    return abs(fit.coef - truth.beta).max()


def groups(rng: Any) -> Sample:
    return Sample({"a": rng.normal(size=50), "b": rng.normal(0.5, size=50)}, {"effect": 0.5})


def welch(data: Any) -> dict[str, Estimate]:
    a, b = data["a"], data["b"]
    return {"effect": Estimate(b.mean() - a.mean(), np.sqrt(a.var(ddof=1) / 50 + b.var(ddof=1) / 50))}


def bare_loop(variant: str, replications: int) -> None:
    """The same draws, fits and measures as a script would make them, with nothing stored or checked."""
    rng = np.random.default_rng(1)
    rows = []
    methods: Any = (ols, ridge, thresholded) if variant == "methods" else (ols,)
    for _ in range(replications):
        if variant == "estimand":
            found = welch(groups(rng).data)["effect"]
            rows.append([found.value, found.stderr])
            continue
        X = rng.standard_normal((100, 8))
        y = X @ BETA + (rng.laplace(size=100) if variant == "scipy" else rng.standard_t(3, 100))
        for method in methods:
            coef = method(X, y)
            error = coef - BETA
            rows.append([error @ error])
            if variant == "measure":
                rows[-1].append(abs(error).max())
            if variant == "test":
                X_test = rng.standard_normal((100, 8))
                residuals = X_test @ BETA + rng.standard_t(3, 100) - X_test @ coef
                rows[-1].append(np.sqrt(residuals @ residuals / 100))
    print(np.median(np.array(rows), axis=0))


if __name__ == "__main__":
    bare_loop(sys.argv[1], int(sys.argv[2]))
