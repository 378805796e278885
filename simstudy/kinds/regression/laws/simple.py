"""The laws that stand on their own. A new one is one class here."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field, RootModel

from simstudy.kinds.regression.files import Files, FileSpec
from simstudy.kinds.regression.laws.law import Draws, Law, Spec
from simstudy.kinds.regression.matrices import MatrixForm, MatrixSpec, build_matrix
from simstudy.kinds.regression.notation import SQUARED, number
from simstudy.records import Floats
from simstudy.study.problems import Place, Problem
from simstudy.study.validation import Number, Positive, Section

Means = Number | list[Number]


class NormalSpec(Section):
    mean: Number = 0
    sd: Positive = 1


class MultivariateNormalSpec(Section):
    mean: Means = 0
    cov: MatrixForm = Field(default_factory=MatrixSpec)
    sd: Positive = Field(
        default=1, description="Multiplies every column: the covariance is sd^2 times `cov`."
    )


class Normal(Law):
    """The normal law. A row's covariance is sd^2 times `cov`."""

    name = "normal"
    row_schema = MultivariateNormalSpec
    number_schema = NormalSpec

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.centre = parameters.get("mean", 0)
        self.sd = parameters.get("sd", 1)
        self.matrix = build_matrix(parameters.get("cov", "identity"))

    def draw(self, rng: Generator, n: int) -> Draws:
        values = self.matrix.correlate(rng.standard_normal((n, *self.shape)))
        return Draws(_scale_and_shift(values, self.sd, self.centre))

    def covariance_times(self, vectors: Floats) -> Floats:
        return np.square(float(self.sd)) * self.matrix.times(vectors)

    def describe(self) -> str:
        factors = []
        if self.sd != 1:
            factors.append(number(self.sd) + SQUARED)
        if self.d:
            factors.append(self.matrix.describe())
        return f"N({self._describe_location(self.centre)}, {' '.join(factors) or 1})"


class StudentSpec(Section):
    df: Positive
    loc: Number = 0
    scale: Positive = 1


class MultivariateStudentSpec(Section):
    df: Positive
    mean: Means = 0
    scatter: MatrixForm = Field(default_factory=MatrixSpec)


class Student(Law):
    """A row's entries share one divisor. A number is drawn as `scipy.stats.t` draws it."""

    name = "t"
    row_schema = MultivariateStudentSpec
    number_schema = StudentSpec

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.df = parameters["df"]
        self.centre = parameters.get("mean", parameters.get("loc", 0))
        self.scale = parameters.get("scale", 1)
        self.matrix = build_matrix(parameters.get("scatter", "identity"))

    def draw(self, rng: Generator, n: int) -> Draws:
        if self.d is None:
            values = rng.standard_t(self.df, n)
        else:
            values = self.matrix.correlate(rng.standard_normal((n, self.d)))
            values *= np.sqrt(self.df / rng.chisquare(self.df, (n, 1)))
        return Draws(_scale_and_shift(values, self.scale, self.centre))

    @property
    def mean(self) -> Floats:
        return self._as_row(self.centre)

    def covariance_times(self, vectors: Floats) -> Floats:
        variance = self.df / (self.df - 2) if self.df > 2 else np.inf
        return variance * np.square(float(self.scale)) * self.matrix.times(vectors)

    def describe(self) -> str:
        parts = [f"df = {number(self.df)}"]
        if self.centre:
            parts.append(f"location = {self._describe_location(self.centre)}")
        if self.scale != 1:
            parts.append(f"scale = {number(self.scale)}")
        if self.d:
            parts.append(f"scatter = {self.matrix.describe()}")
        return f"t({', '.join(parts)})"


def _scale_and_shift(values: Floats, scale: float, centre: float | list[float]) -> Floats:
    """In place, and only where needed, since a design matrix may be large."""
    if scale != 1:
        values *= scale
    if centre:
        values += np.asarray(centre, dtype=np.float64)
    return values


class Constant(Law):
    """The same number, or the same row, every time."""

    name = "constant"
    row_schema = RootModel[Means]
    number_schema = RootModel[Number]

    def draw(self, rng: Generator, n: int) -> Draws:
        return Draws(np.full((n, *self.shape), self.parameters, dtype=np.float64))

    @property
    def mean(self) -> Floats:
        return self._as_row(self.parameters)

    def covariance_times(self, vectors: Floats) -> Floats:
        return 0 * vectors

    def describe(self) -> str:
        return f"the constant {self._describe_location(self.parameters)}"


class FileRows(Law):
    """All the rows of a file, in order. Where another number is wanted, they are drawn at random."""

    name = "file"
    row_schema = FileSpec

    @classmethod
    def read(cls, given: Any, d: int | None, place: Place, files: Files) -> Spec:
        matrix = files.read(given, place)
        if matrix.X.shape[1] != d:
            raise Problem(place, f"this file gives {matrix.X.shape[1]} columns, and d is {d}.")
        return {"file": matrix.digest}

    @cached_property
    def _rows(self) -> Floats:
        return self.files.contents[self.parameters].X

    def draw(self, rng: Generator, n: int) -> Draws:
        available = len(self._rows)
        if n == available:
            return Draws(self._rows.copy())
        return Draws(self._rows[rng.choice(available, n, replace=n > available)])

    @cached_property
    def mean(self) -> Floats:
        return self._rows.mean(axis=0)

    @cached_property
    def _centred(self) -> Floats:
        return self._rows - self.mean

    def covariance_times(self, vectors: Floats) -> Floats:
        return vectors @ self._centred.T @ self._centred / len(self._rows)

    def describe(self) -> str:
        return f"rows of {self.files.options[self.parameters]['file']}"
