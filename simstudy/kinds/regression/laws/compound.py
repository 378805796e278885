"""The laws that are made of other laws."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from markupsafe import Markup
from numpy.random import Generator
from pydantic import ConfigDict, Field, RootModel

from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws.law import (
    Draws,
    Law,
    NumberLaw,
    RowLaw,
    Spec,
    along,
    build_law,
    read_split,
    split_law,
    without_marks,
)
from simstudy.kinds.regression.notation import number
from simstudy.records import Floats
from simstudy.records.keys import canonical_text
from simstudy.study.problems import Place, Problem

_WEIGHT_DECIMALS = 12
_WEIGHT_TOLERANCE = 1e-9


class RowLaws(RootModel[Annotated[list[RowLaw], Field(min_length=1)]]):
    model_config = ConfigDict(defer_build=True)


class NumberLaws(RootModel[Annotated[list[NumberLaw], Field(min_length=1)]]):
    model_config = ConfigDict(defer_build=True)


class Mixture(Law, name="mixture"):
    """Each row picks its component independently."""

    row_schema, number_schema = RowLaws, NumberLaws

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.weights = np.array([part["weight"] for part in parameters], dtype=np.float64)
        self.laws = [build_law(part, d, files) for part in parameters]
        self.cuts = np.cumsum(self.weights)[:-1]

    @classmethod
    def read(cls, given: Any, d: int | None, place: Place, files: Files) -> Spec:
        parts = [split_law(part, (*place, index), "weight") for index, part in enumerate(given.root)]
        weights = _weights([options.weight for *_, options in parts], place)
        specs = [read_split(*part, d, (*place, index), files) for index, part in enumerate(parts)]
        drawn = [(weight, spec) for weight, spec in zip(weights, specs, strict=True) if weight]
        if len(drawn) == 1:
            return drawn[0][1]
        drawn.sort(
            key=lambda part: (-part[0], canonical_text(without_marks(part[1])), canonical_text(part[1]))
        )
        return {"mixture": [{"weight": weight, **spec} for weight, spec in drawn]}

    def draw(self, rng: Generator, n: int) -> Draws:
        source = self.cuts.searchsorted(rng.random(n), side="right")
        values, clean = np.empty((n, *self.shape)), None
        for index, law in enumerate(self.laws):
            (rows,) = (source == index).nonzero()
            values[rows], clean_part = law.draw(rng, len(rows))
            if clean_part is not None:
                clean = np.ones(n, dtype=bool) if clean is None else clean
                clean[rows] = clean_part
        return values, clean

    @cached_property
    def mean(self) -> Floats:
        return self.weights @ np.array([law.mean for law in self.laws])

    def covariance_times(self, vectors: Floats) -> Floats:
        terms = (law.covariance_times(vectors) + along(law.mean - self.mean, vectors) for law in self.laws)
        return sum((weight * term for weight, term in zip(self.weights, terms, strict=True)), 0 * vectors)

    def formula(self) -> Markup:
        forms = (
            "{} \N{MULTIPLICATION SIGN} {{{}}}"
            if part.keys() & {"mixture", "constant", "blocks"}
            else "{}&thinsp;{}"
            for part in self.parameters
        )
        terms = zip(forms, self.parameters, self.laws, strict=True)
        return Markup(" + ").join(
            Markup(form).format(number(part["weight"]), law.formula()) for form, part, law in terms
        )


def _weights(given: Sequence[float | None], place: Place) -> list[float]:
    if (omitted := given.count(None)) > 1:
        raise Problem(place, f"{omitted} components have no weight. Only one may omit it and take the rest.")
    total = math.fsum(weight or 0 for weight in given)
    if total > 1 + _WEIGHT_TOLERANCE or (not omitted and total < 1 - _WEIGHT_TOLERANCE):
        fix = "Make them sum to 1, or leave one weight out to take the rest."
        raise Problem(place, f"the weights sum to {total:.10g}. {fix}")
    return [round(max(1 - total, 0.0) if weight is None else weight, _WEIGHT_DECIMALS) for weight in given]


class Blocks(Law, name="blocks"):
    """Independent groups of columns, side by side."""

    row_schema = RowLaws

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.laws = [build_law(part, part["size"], files) for part in parameters]
        self.stops = np.cumsum([part["size"] for part in parameters])

    @classmethod
    def read(cls, given: Any, d: int | None, place: Place, files: Files) -> Spec:
        parts = [split_law(part, (*place, index), "size") for index, part in enumerate(given.root)]
        sizes = [options.size for *_, options in parts]
        if (omitted := sizes.count(None)) > 1:
            raise Problem(place, f"{omitted} blocks have no size. Only one may omit it and take the rest.")
        rest = (d or 0) - sum(filter(None, sizes))
        if rest < 0 or (rest and not omitted):
            fix = "Set d, or leave one size out to take the rest."
            raise Problem(place, f"the sizes sum to {(d or 0) - rest}, and d is {d}. {fix}")
        blocks = [
            {"size": size or rest, **read_split(*part, size or rest, (*place, index), files)}
            for index, (size, part) in enumerate(zip(sizes, parts, strict=True))
            if size or rest
        ]
        return {"blocks": blocks}

    def draw(self, rng: Generator, n: int) -> Draws:
        values, cleans = zip(*(law.draw(rng, n) for law in self.laws), strict=True)
        marked = [clean for clean in cleans if clean is not None]
        return np.hstack(values), np.logical_and.reduce(marked) if marked else None

    @cached_property
    def mean(self) -> Floats:
        return np.concatenate([law.mean for law in self.laws])

    def covariance_times(self, vectors: Floats) -> Floats:
        parts = np.split(vectors, self.stops[:-1], axis=-1)
        return np.concatenate(
            [law.covariance_times(part) for law, part in zip(self.laws, parts, strict=True)], -1
        )

    def formula(self) -> Markup:
        parts = (
            Markup("columns {} to {}: {}").format(stop - (law.d or 0) + 1, stop, law.formula())
            for law, stop in zip(self.laws, self.stops, strict=True)
        )
        return Markup("independent blocks; ") + Markup("; ").join(parts)
