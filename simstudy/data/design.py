"""The built-in generator: y = intercept + x'beta + error, with some rows spoiled afterwards."""

from typing import Any

import numpy as np
from numpy.random import Generator

from simstudy.data.laws import build_law
from simstudy.data.moments import SecondMoment
from simstudy.records import Dataset, Floats, Mask


class Response:
    """A linear model. `beta` stops at its last non-zero entry, so wide designs cost no more."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self.beta = np.array(spec["beta"], dtype=np.float64)
        self.intercept = float(spec.get("intercept", 0))
        self.error = build_law(spec["error"], ())

    def draw(self, rng: Generator, X: Floats) -> tuple[Floats, Mask | None]:
        y, clean = self.error.draw(rng, len(X))
        y += X[:, : len(self.beta)] @ self.beta
        if self.intercept:
            y += self.intercept
        return y, clean


class Outliers:
    def __init__(self, spec: dict[str, Any], d: int) -> None:
        self.count = spec["count"]
        self.x = build_law(spec["x"], (d,)) if "x" in spec else None
        self.y = build_law(spec["y"], ()) if "y" in spec else None
        self.rival = Response(spec) if "beta" in spec else None

    def spoil(self, rng: Generator, X: Floats, y: Floats, clean: Mask) -> None:
        rows = rng.choice(len(y), self.count, replace=False)
        clean[rows] = False
        if self.x:
            X[rows] = self.x.draw(rng, self.count)[0]
        if self.y:
            y[rows] = self.y.draw(rng, self.count)[0]
        if self.rival:
            y[rows] = self.rival.draw(rng, X[rows])[0]


class Design:
    """Built once from `Scenario.data`. Its data sets share one read-only `beta` and one `second_moment`."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self.n, self.d = spec["n"], spec["d"]
        self.x = build_law(spec["x"], (self.d,))
        self.response = Response(spec)
        self.outliers = Outliers(spec["outliers"], self.d) if "outliers" in spec else None
        self.intercept = self.response.intercept
        self.beta = np.pad(self.response.beta, (0, self.d - len(self.response.beta)))
        self.beta.flags.writeable = False
        self.second_moment = SecondMoment(self.x.moment_terms())

    def draw(self, rng: Generator) -> Dataset:
        X, clean_x = self.x.draw(rng, self.n)
        y, clean = self.response.draw(rng, X)
        if clean is None:
            clean = np.ones(self.n, dtype=bool)
        if clean_x is not None:
            clean &= clean_x
        if self.outliers:
            self.outliers.spoil(rng, X, y, clean)
        return Dataset(X, y, self.beta, self.second_moment, clean, self.intercept)
