"""What a law is."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import BaseModel, Field, RootModel

from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.matrices import MatrixSpec, SecondMoment
from simstudy.kinds.regression.notation import number, vector
from simstudy.records import Floats, Mask
from simstudy.study.problems import Place, Problem
from simstudy.study.validation import PositiveCount, Section, Share

Spec = dict[str, Any]
"""A data section, or a part of one, in canonical form. It is plain data, since keys are digests of it."""

# Fields that `read_law` checks. The JSON Schema finds them by their form.
RowLaw = Annotated[Any, Field(json_schema_extra={"form": "RowLaw"})]
NumberLaw = Annotated[Any, Field(json_schema_extra={"form": "NumberLaw"})]

LAWS: dict[str, type["Law"]] = {}
"""Our own laws by name. Any other name is looked up in scipy.stats."""

_DEFAULTS = {"mean": 0, "sd": 1, "cov": "identity", "scatter": "identity", "loc": 0, "scale": 1}


class Draws(NamedTuple):
    """Values, and which of them are clean. None means that all are."""

    values: Floats
    clean: Mask | None = None


class LawOptions(Section):
    """What may stand beside a law's name."""

    weight: Share | None = Field(
        default=None, description="In a mixture. One component may omit it to take the rest."
    )
    size: PositiveCount | None = Field(
        default=None, description="Among blocks. One may omit it to take the rest."
    )
    contaminant: bool = Field(
        default=False, description="Rows from this component of a mixture are not clean."
    )


class Law(ABC):
    """The law of a row of covariates, or of one number.

    A subclass with a `name` is listed in `LAWS`. It has a schema for each of the two uses that it serves.

    Args:
        parameters: What stands under the law's name in the canonical form.
        d: The length of a row, or None for one number.
        files: The data section's files.
    """

    name: ClassVar[str]
    row_schema: ClassVar[type[BaseModel] | None] = None
    number_schema: ClassVar[type[BaseModel] | None] = None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            LAWS[cls.name] = cls

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        self.parameters = parameters
        self.d = d
        self.files = files
        self.shape = () if d is None else (d,)

    @classmethod
    def read(cls, given: Any, d: int | None, place: Place, files: Files) -> Spec:
        """The canonical form, from parameters that have passed the schema."""
        if isinstance(given, RootModel):
            return {cls.name: _read_parameter(given.root, d, place)}
        parameters = {key: _read_parameter(value, d, (*place, key)) for key, value in given}
        return {cls.name: without_defaults(parameters)}

    @abstractmethod
    def draw(self, rng: Generator, n: int) -> Draws:
        """n rows, or n numbers."""

    @property
    def mean(self) -> Floats:
        """A vector, of length 1 for a number."""
        return self._as_row(self.parameters.get("mean", 0))

    @abstractmethod
    def covariance_times(self, vectors: Floats) -> Floats:
        """The covariance matrix times each vector. It is not finite where the law has no variance."""

    @abstractmethod
    def describe(self) -> str:
        """The law as a paper would write it, in plain text."""

    def variance_of(self, weights: Floats) -> float:
        """The variance of x'weights."""
        with np.errstate(all="ignore"):
            return float(self.covariance_times(weights).dot(weights))

    @cached_property
    def variance(self) -> float:
        """The variance of the number, or of the sum of a row."""
        return self.variance_of(self._as_row(1))

    @cached_property
    def second_moment(self) -> SecondMoment:
        """E[xx']."""
        mean = self.mean

        def times(vectors: Floats) -> Floats:
            return self.covariance_times(vectors) + outer_times(mean, vectors)

        return SecondMoment(times, len(mean))

    def _as_row(self, value: Any) -> Floats:
        return np.full(self.d or 1, value, dtype=np.float64)

    def _describe_location(self, value: Any) -> str:
        if isinstance(value, list):
            return vector(value)
        if self.d and value:
            return f"{number(value)}\N{MIDDLE DOT}1"
        return number(value)


def outer_times(direction: Floats, vectors: Floats) -> Floats:
    """The matrix direction direction' times each vector."""
    return vectors.dot(direction)[..., None] * direction


class Contaminant(Law):
    """The same draws as another law, none of which is clean."""

    def __init__(self, law: Law) -> None:
        super().__init__(law.parameters, law.d, law.files)
        self.law = law

    def draw(self, rng: Generator, n: int) -> Draws:
        return Draws(self.law.draw(rng, n).values, np.zeros(n, dtype=bool))

    @property
    def mean(self) -> Floats:
        return self.law.mean

    def covariance_times(self, vectors: Floats) -> Floats:
        return self.law.covariance_times(vectors)

    def describe(self) -> str:
        return f"{self.law.describe()} [contaminant]"


def clean_in_both(first: Mask | None, second: Mask | None) -> Mask | None:
    """Which rows are clean by two sets of flags. None means that all are."""
    if first is None:
        return second
    if second is None:
        return first
    return first & second


def without_defaults(parameters: Spec) -> Spec:
    """The parameters that are not at their defaults, which are all that the canonical form holds."""
    return {key: value for key, value in parameters.items() if value != _DEFAULTS.get(key)}


def _read_parameter(value: Any, d: int | None, place: Place) -> Any:
    if isinstance(value, MatrixSpec):
        return value.canonical(d or 1, place)
    if not isinstance(value, list):
        return value
    if len(value) != d:
        raise Problem(place, f"there are {len(value)} values for d = {d} columns. Give {d}, or one number.")
    if len(set(value)) == 1:
        return value[0]
    return value
