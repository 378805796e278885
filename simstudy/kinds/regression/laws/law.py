"""What a law is, and how one is read from a study file and built.

A law is written {name: parameters}. Its canonical form leaves out defaults and sorts a mixture's components,
so that neither changes a random stream.
"""

from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from markupsafe import Markup
from numpy.random import Generator
from pydantic import BaseModel, Field, RootModel

from simstudy.errors import suggestion
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.matrices import MatrixSpec, SecondMoment
from simstudy.kinds.regression.notation import number, vector
from simstudy.records import Floats, Mask
from simstudy.records.keys import canonical
from simstudy.study.problems import Place, Problem
from simstudy.study.validation import PositiveCount, Section, Share, validate

Spec = dict[str, Any]
Draws = tuple[Floats, Mask | None]
"""Values, and which of them are clean; None where all are."""

RowLaw = Annotated[Any, Field(json_schema_extra={"form": "RowLaw"})]
NumberLaw = Annotated[Any, Field(json_schema_extra={"form": "NumberLaw"})]

LAWS: dict[str, type["Law"]] = {}

_DEFAULTS = {"mean": 0, "sd": 1, "cov": "identity", "scatter": "identity", "loc": 0, "scale": 1}
_MOST_REMEMBERED = 256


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


class Law:
    """The law of a row of `d` covariates or, where `d` is None, of one number.

    A subclass is listed under its `name`, and gives the schema of its parameters for either use that it has.
    """

    row_schema: ClassVar[type[BaseModel] | None] = None
    number_schema: ClassVar[type[BaseModel] | None] = None

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            LAWS[name] = cls

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        self.parameters, self.d, self.files = parameters, d, files
        self.shape = () if d is None else (d,)

    @classmethod
    def read(cls, given: Any, d: int | None, place: Place, files: Files) -> Spec:
        """The canonical form, from parameters that have passed the schema."""
        name = next(name for name, law in LAWS.items() if law is cls)
        if isinstance(given, RootModel):
            return {name: _parameter(given.root, d, place)}
        return {name: _without_defaults({key: _parameter(value, d, (*place, key)) for key, value in given})}

    def draw(self, rng: Generator, n: int) -> Draws:
        raise NotImplementedError

    @property
    def mean(self) -> Floats:
        """A vector, of length 1 for a number."""
        return self._filled(self.parameters.get("mean", 0))

    def covariance_times(self, vectors: Floats) -> Floats:
        """The product with each vector. It is not finite where the law has no variance."""
        raise NotImplementedError

    def formula(self) -> Markup:
        raise NotImplementedError

    def variance_of(self, weights: Floats) -> float:
        with np.errstate(all="ignore"):
            return float(self.covariance_times(weights).dot(weights))

    @cached_property
    def variance(self) -> float:
        """Of the sum of a row."""
        return self.variance_of(self._filled(1))

    @cached_property
    def second_moment(self) -> SecondMoment:
        mean = self.mean
        return SecondMoment(lambda vectors: self.covariance_times(vectors) + along(mean, vectors), len(mean))

    def _filled(self, value: Any) -> Floats:
        return np.full(self.d or 1, value, dtype=np.float64)

    def _location(self, value: Any) -> str:
        if isinstance(value, list):
            return vector(value)
        return Markup("{}&middot;<b>1</b>").format(number(value)) if self.d and value else number(value)


def along(direction: Floats, vectors: Floats) -> Floats:
    """The product of direction direction' with each vector."""
    return vectors.dot(direction)[..., None] * direction


class Contaminant(Law):
    """The same draws as another law, none of which is clean."""

    def __init__(self, law: Law) -> None:
        super().__init__(law.parameters, law.d, law.files)
        self.law = law

    def draw(self, rng: Generator, n: int) -> Draws:
        return self.law.draw(rng, n)[0], np.zeros(n, dtype=bool)

    @property
    def mean(self) -> Floats:
        return self.law.mean

    def covariance_times(self, vectors: Floats) -> Floats:
        return self.law.covariance_times(vectors)

    def formula(self) -> Markup:
        return self.law.formula() + Markup(" <small>[contaminant]</small>")


class ScipyLaw(Law):
    """A law of `scipy.stats`. As covariates, its columns are independent."""

    def __init__(self, name: str, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.name = name

    @cached_property
    def _law(self) -> Any:
        from simstudy.kinds.regression.laws.from_scipy import Standardised

        return Standardised(self.name, self.parameters)

    def draw(self, rng: Generator, n: int) -> Draws:
        return self._law.draw(rng, (n, *self.shape)), None

    @property
    def mean(self) -> Floats:
        return self._filled(self._law.moments[0])

    def covariance_times(self, vectors: Floats) -> Floats:
        return self._law.moments[1] * vectors

    def formula(self) -> Markup:
        parameters = ", ".join(f"{key} = {number(value)}" for key, value in self.parameters.items())
        columns = ", independently in each column" if self.d else ""
        return Markup("<code>scipy.stats.{}</code>({}){}").format(self.name, parameters, columns)


_remembered: dict[tuple[str, int | None], Any] = {}


def _remember(key: tuple[str, int | None], value: Any) -> Any:
    """Scenarios mostly share their laws, which are slow to check and to build."""
    if "'file'" not in key[0]:
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = value
    return value


def read_law(given: Any, d: int | None, place: Place, files: Files) -> Spec:
    key = f"read {given!r}", d
    return _remembered.get(key) or _remember(
        key, canonical(read_split(*split_law(given, place), d, place, files))
    )


def build_law(spec: Spec, d: int | None, files: Files) -> Law:
    if law := _remembered.get(key := (repr(spec), d)):
        return law
    name = next(name for name in spec if name not in LawOptions.model_fields)
    law = LAWS[name](spec[name], d, files) if name in LAWS else ScipyLaw(name, spec[name], d, files)
    return _remember(key, Contaminant(law) if spec.get("contaminant") else law)


def split_law(given: Any, place: Place, own_option: str = "") -> tuple[str, Any, LawOptions]:
    """A law's name, parameters and options. `cauchy` and `cauchy:` stand for `cauchy: {}`."""
    form = "A law is one name with its parameters, as in normal: {mean: 0}."
    given = {given: {}} if isinstance(given, str) else given
    if not isinstance(given, dict):
        raise Problem(place, f"expected a law. {form}")
    options = validate(
        LawOptions, {key: given[key] for key in LawOptions.model_fields if key in given}, place
    )
    for key, home in (("weight", "a component of a mixture"), ("size", "one of blocks")):
        if getattr(options, key) is not None and key != own_option:
            raise Problem((*place, key), f"only {home} has a {key}.")
    named: Spec = {
        key: {} if value is None else value
        for key, value in given.items()
        if key not in LawOptions.model_fields
    }
    if isinstance(named.get("file"), str):  # its options stand beside it
        return "file", named, options
    if len(named) == 1:
        return *named.popitem(), options
    for key, value in named.items():
        if key not in LAWS and not isinstance(value, dict):
            hint = suggestion(key, [*LAWS, *LawOptions.model_fields])
            raise Problem((*place, key), f"'{key}' does not belong here.{hint} {form}")
    raise Problem(place, f"found {' and '.join(named) or 'no law'}. {form} Combine laws with mixture.")


def read_split(name: str, given: Any, options: LawOptions, d: int | None, place: Place, files: Files) -> Spec:
    place = place if name == "file" else (*place, name)
    if name not in LAWS:
        from simstudy.kinds.regression.laws.from_scipy import read_parameters

        spec = {name: _without_defaults(read_parameters(name, given, place, list(LAWS)))}
    elif (schema := LAWS[name].row_schema if d else LAWS[name].number_schema) is None:
        raise Problem(place, f"{name} gives rows of covariates, and one number is wanted here.")
    elif not issubclass(schema, RootModel) and not isinstance(given, dict):
        raise Problem(
            place, f"name the parameters, as in {name}: {{{next(iter(schema.model_fields))}: {given}}}."
        )
    else:
        spec = LAWS[name].read(validate(schema, given, place), d, place, files)
    return spec | ({"contaminant": True} if options.contaminant else {})


def _without_defaults(parameters: Spec) -> Spec:
    return {key: value for key, value in parameters.items() if value != _DEFAULTS.get(key)}


def _parameter(value: Any, d: int | None, place: Place) -> Any:
    if isinstance(value, MatrixSpec):
        return value.canonical(d or 1, place)
    if not isinstance(value, list):
        return value
    if len(value) != d:
        raise Problem(place, f"there are {len(value)} values for d = {d} columns. Give {d}, or one number.")
    return value[0] if len(set(value)) == 1 else value


def without_marks(spec: Any) -> Any:
    """A data section, or a part of one, with no `contaminant` marks: all that decides the draws."""
    if isinstance(spec, dict):
        return {key: without_marks(value) for key, value in spec.items() if key != "contaminant"}
    if isinstance(spec, list) and spec and isinstance(spec[0], dict):
        return [without_marks(item) for item in spec]
    return spec
