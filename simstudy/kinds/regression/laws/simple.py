"""The laws that stand on their own. A new one is one class here."""

from functools import cached_property
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.random import Generator
from pydantic import Field, RootModel

from simstudy.kinds.regression.files import Files, FileSpec
from simstudy.kinds.regression.laws.law import Draws, Law, Spec
from simstudy.kinds.regression.matrices import MatrixForm, MatrixSpec, build_matrix
from simstudy.kinds.regression.notation import number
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


class Normal(Law, name="normal"):
    row_schema, number_schema = MultivariateNormalSpec, NormalSpec

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.sd, self.matrix = parameters.get("sd", 1), build_matrix(parameters.get("cov", "identity"))
        self.shift = np.asarray(parameters["mean"], dtype=np.float64) if "mean" in parameters else None

    def draw(self, rng: Generator, n: int) -> Draws:
        values = self.matrix.correlate(rng.standard_normal((n, *self.shape)))
        if self.sd != 1:
            values *= self.sd
        if self.shift is not None:
            values += self.shift
        return values, None

    def covariance_times(self, vectors: Floats) -> Floats:
        return np.square(float(self.sd)) * self.matrix.times(vectors)

    def formula(self) -> Markup:
        variance = Markup("{}<sup>2</sup>").format(number(self.sd)) if self.sd != 1 else Markup()
        spread = variance + self.matrix.formula() if self.d else variance or "1"
        return Markup("N({}, {})").format(self._location(self.parameters.get("mean", 0)), spread)


class StudentSpec(Section):
    df: Positive
    loc: Number = 0
    scale: Positive = 1


class MultivariateStudentSpec(Section):
    df: Positive
    mean: Means = 0
    scatter: MatrixForm = Field(default_factory=MatrixSpec)


class Student(Law, name="t"):
    """A row's entries share one divisor. A number is drawn as `scipy.stats.t` draws it."""

    row_schema, number_schema = MultivariateStudentSpec, StudentSpec

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.df, self.scale = parameters["df"], parameters.get("scale", 1)
        self.centre = parameters.get("mean", parameters.get("loc", 0))
        self.matrix = build_matrix(parameters.get("scatter", "identity"))

    def draw(self, rng: Generator, n: int) -> Draws:
        if self.d is None:
            values = rng.standard_t(self.df, n)
        else:
            values = self.matrix.correlate(rng.standard_normal((n, self.d)))
            values *= np.sqrt(self.df / rng.chisquare(self.df, (n, 1)))
        if self.scale != 1:
            values *= self.scale
        if self.centre:
            values += self.centre
        return values, None

    @property
    def mean(self) -> Floats:
        return self._filled(self.centre)

    def covariance_times(self, vectors: Floats) -> Floats:
        spread = self.df / (self.df - 2) if self.df > 2 else np.inf
        return spread * np.square(float(self.scale)) * self.matrix.times(vectors)

    def formula(self) -> Markup:
        spread = self.matrix.formula() if self.d else Markup("{}<sup>2</sup>").format(number(self.scale))
        name = Markup("t<sub>{}</sub>").format(number(self.df))
        return (
            name
            if len(self.parameters) == 1 and not self.d
            else name + Markup("({}, {})").format(self._location(self.centre), spread)
        )


class Constant(Law, name="constant"):
    row_schema, number_schema = RootModel[Means], RootModel[Number]

    def draw(self, rng: Generator, n: int) -> Draws:
        return np.full((n, *self.shape), self.parameters, dtype=np.float64), None

    @property
    def mean(self) -> Floats:
        return self._filled(self.parameters)

    def covariance_times(self, vectors: Floats) -> Floats:
        return 0 * vectors

    def formula(self) -> Markup:
        return Markup("the constant {}").format(self._location(self.parameters))


class FileRows(Law, name="file"):
    """All the rows of a file, in order. Where another number is wanted, they are drawn at random."""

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
        rows = self._rows
        return rows.copy() if n == len(rows) else rows[rng.choice(len(rows), n, replace=n > len(rows))], None

    @cached_property
    def mean(self) -> Floats:
        return self._rows.mean(axis=0)

    @cached_property
    def _centred(self) -> Floats:
        return self._rows - self.mean

    def covariance_times(self, vectors: Floats) -> Floats:
        return vectors @ self._centred.T @ self._centred / len(self._rows)

    def formula(self) -> Markup:
        return Markup("rows of <code>{}</code>").format(self.files.options[self.parameters]["file"])
