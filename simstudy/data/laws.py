"""The laws of covariates and errors, built from the canonical form of a study's data section."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from simstudy.data.matrices import Identity, build_matrix
from simstudy.data.moments import Term
from simstudy.records import Floats, Mask

Shape = tuple[int, ...]
"""The shape of one draw: (d,) for a row of covariates and () for an error."""

Sample = tuple[Floats, Mask | None]
"""Draws, and which of them are clean; None where all are."""


class Law(Protocol):
    def draw(self, rng: Generator, n: int) -> Sample: ...

    def moment_terms(self) -> list[Term]:
        """The terms that sum to E[xx']."""


class Normal:
    def __init__(self, shape: Shape, mean: Any = 0, sd: float = 1, cov: Any = "identity") -> None:
        self.shape, self.sd, self.matrix = shape, float(sd), build_matrix(cov)
        self.mean = np.asarray(mean, dtype=np.float64)
        self.shifted = bool(self.mean.any())

    def draw(self, rng: Generator, n: int) -> Sample:
        values = self.matrix.correlate(rng.standard_normal((n, *self.shape)))
        if self.sd != 1:
            values *= self.sd
        if self.shifted:
            values += self.mean
        return values, None

    def moment_terms(self) -> list[Term]:
        return [Term(1.0, self.sd**2, self.matrix, np.full(self.shape, self.mean))]


class MultivariateT:
    def __init__(self, shape: Shape, df: float, mean: Any = 0, scatter: Any = "identity") -> None:
        self.df, self.normal = df, Normal(shape, cov=scatter)
        self.mean = np.full(shape, mean, dtype=np.float64)

    def draw(self, rng: Generator, n: int) -> Sample:
        values, _ = self.normal.draw(rng, n)
        values *= np.sqrt(self.df / rng.chisquare(self.df, (n, 1)))
        values += self.mean
        return values, None

    def moment_terms(self) -> list[Term]:
        spread = self.df / (self.df - 2) if self.df > 2 else np.inf
        return [Term(1.0, spread, self.normal.matrix, self.mean)]


class Constant:
    def __init__(self, shape: Shape, value: Any) -> None:
        self.value = np.full(shape, value, dtype=np.float64)

    def draw(self, rng: Generator, n: int) -> Sample:
        return np.full((n, *self.value.shape), self.value), None

    def moment_terms(self) -> list[Term]:
        return [Term(1.0, 0.0, Identity(), self.value)]


class ScipyLaw:
    """A law of `scipy.stats`. As covariates, its columns are independent."""

    def __init__(self, shape: Shape, name: str, parameters: dict[str, float]) -> None:
        from scipy import stats

        self.shape, self.frozen = shape, getattr(stats, name)(**parameters)

    def draw(self, rng: Generator, n: int) -> Sample:
        return np.asarray(self.frozen.rvs((n, *self.shape), random_state=rng), dtype=np.float64), None

    def moment_terms(self) -> list[Term]:
        return [Term(1.0, float(self.frozen.var()), Identity(), np.full(self.shape, self.frozen.mean()))]


class Mixture:
    def __init__(self, shape: Shape, components: list[dict[str, Any]]) -> None:
        self.shape = shape
        self.weights = np.array([component["weight"] for component in components], dtype=np.float64)
        self.laws = [build_law(component, shape) for component in components]
        self.cuts = np.cumsum(self.weights)[:-1]

    def draw(self, rng: Generator, n: int) -> Sample:
        source = self.cuts.searchsorted(rng.random(n), side="right")
        values, clean = np.empty((n, *self.shape)), None
        for index, law in enumerate(self.laws):
            (rows,) = (source == index).nonzero()
            values[rows], clean_part = law.draw(rng, len(rows))
            if clean_part is not None:
                clean = np.ones(n, dtype=bool) if clean is None else clean
                clean[rows] = clean_part
        return values, clean

    def moment_terms(self) -> list[Term]:
        return [
            replace(term, weight=weight * term.weight)
            for weight, law in zip(self.weights, self.laws, strict=True)
            for term in law.moment_terms()
        ]


class Contaminant:
    """The same draws as `law`, none of which is clean."""

    def __init__(self, law: Law) -> None:
        self.law = law

    def draw(self, rng: Generator, n: int) -> Sample:
        return self.law.draw(rng, n)[0], np.zeros(n, dtype=bool)

    def moment_terms(self) -> list[Term]:
        return self.law.moment_terms()


def law_name(spec: dict[str, Any]) -> str:
    return next(key for key in spec if key not in ("weight", "contaminant"))


def build_law(spec: dict[str, Any], shape: Shape) -> Law:
    name = law_name(spec)
    law = _build_named(name, spec[name], shape)
    return Contaminant(law) if spec.get("contaminant") else law


def _build_named(name: str, parameters: Any, shape: Shape) -> Law:
    if name == "normal":
        return Normal(shape, **parameters)
    if name == "mixture":
        return Mixture(shape, parameters)
    if name == "constant":
        return Constant(shape, parameters)
    if name == "t" and shape:
        return MultivariateT(shape, **parameters)
    return ScipyLaw(shape, name, parameters)


def without_marks(spec: Any) -> Any:
    """A data section, or a part of one, with no `contaminant` marks: all that decides the draws."""
    if isinstance(spec, dict):
        return {key: without_marks(value) for key, value in spec.items() if key != "contaminant"}
    if isinstance(spec, list):
        return [without_marks(item) for item in spec]
    return spec
