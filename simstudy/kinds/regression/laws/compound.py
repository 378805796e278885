"""The laws that are made of other laws."""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import ConfigDict, Field, RootModel

from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws.law import Draws, Law, NumberLaw, RowLaw, Spec, clean_in_both, outer_times
from simstudy.kinds.regression.laws.reading import build_law, check_law, split_law, without_marks
from simstudy.kinds.regression.notation import TIMES, number
from simstudy.records import Floats
from simstudy.records.keys import canonical_text
from simstudy.study.problems import Place, Problem

_WEIGHT_DECIMALS = 12  # so that the weight 1 - 0.8 has the same key as 0.2
_WEIGHT_TOLERANCE = 1e-9


class RowLaws(RootModel[Annotated[list[RowLaw], Field(min_length=1)]]):
    model_config = ConfigDict(defer_build=True)


class NumberLaws(RootModel[Annotated[list[NumberLaw], Field(min_length=1)]]):
    model_config = ConfigDict(defer_build=True)


class _Component(NamedTuple):
    weight: float
    spec: Spec

    def order(self) -> tuple[float, str, str]:
        """The heaviest comes first. A `contaminant` mark only breaks ties, so it never changes the draws."""
        return -self.weight, canonical_text(without_marks(self.spec)), canonical_text(self.spec)


class Mixture(Law):
    """Each row picks its component independently."""

    name = "mixture"
    row_schema = RowLaws
    number_schema = NumberLaws

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.weights = np.array([part["weight"] for part in parameters], dtype=np.float64)
        self.laws = [build_law(part, d, files) for part in parameters]
        self.cuts = np.cumsum(self.weights)[:-1]

    @classmethod
    def read(cls, given: Any, d: int | None, place: Place, files: Files) -> Spec:
        parts = [split_law(part, (*place, index), "weight") for index, part in enumerate(given.root)]
        weights = _all_weights([part.options.weight for part in parts], place)
        specs = [check_law(part, d, files) for part in parts]
        components = [_Component(weight, spec) for weight, spec in zip(weights, specs, strict=True) if weight]
        if len(components) == 1:
            return components[0].spec
        components.sort(key=_Component.order)
        return {"mixture": [{"weight": each.weight, **each.spec} for each in components]}

    def draw(self, rng: Generator, n: int) -> Draws:
        components = self.cuts.searchsorted(rng.random(n), side="right")
        values = np.empty((n, *self.shape))
        clean = None
        for index, law in enumerate(self.laws):
            rows = (components == index).nonzero()[0]
            drawn = law.draw(rng, len(rows))
            values[rows] = drawn.values
            if drawn.clean is not None:
                if clean is None:
                    clean = np.ones(n, dtype=bool)
                clean[rows] = drawn.clean
        return Draws(values, clean)

    @cached_property
    def mean(self) -> Floats:
        return self.weights @ np.array([law.mean for law in self.laws])

    def covariance_times(self, vectors: Floats) -> Floats:
        total = 0 * vectors
        for weight, law in zip(self.weights, self.laws, strict=True):
            within = law.covariance_times(vectors)
            between = outer_times(law.mean - self.mean, vectors)
            total = total + weight * (within + between)
        return total

    def describe(self) -> str:
        terms = []
        for part, law in zip(self.parameters, self.laws, strict=True):
            text = law.describe()
            if part.keys() & {"mixture", "constant", "blocks"}:  # these would run into their neighbours
                text = f"{TIMES} {{{text}}}"
            terms.append(f"{number(part['weight'])} {text}")
        return " + ".join(terms)


def _all_weights(given: Sequence[float | None], place: Place) -> list[float]:
    """A component with no weight takes the rest."""
    omitted = given.count(None)
    if omitted > 1:
        raise Problem(place, f"{omitted} components have no weight. Only one may omit it and take the rest.")
    total = math.fsum(weight or 0 for weight in given)
    if total > 1 + _WEIGHT_TOLERANCE or (not omitted and total < 1 - _WEIGHT_TOLERANCE):
        fix = "Make them sum to 1, or leave one weight out to take the rest."
        raise Problem(place, f"the weights sum to {total:.10g}. {fix}")
    rest = max(1 - total, 0.0)
    return [round(rest if weight is None else weight, _WEIGHT_DECIMALS) for weight in given]


class Blocks(Law):
    """Independent groups of columns, side by side."""

    name = "blocks"
    row_schema = RowLaws

    def __init__(self, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.laws = [build_law(part, part["size"], files) for part in parameters]
        self.stops = np.cumsum([part["size"] for part in parameters])

    @classmethod
    def read(cls, given: Any, d: int | None, place: Place, files: Files) -> Spec:
        assert d is not None  # blocks have no schema for one number
        parts = [split_law(part, (*place, index), "size") for index, part in enumerate(given.root)]
        sizes = _all_sizes([part.options.size for part in parts], d, place)
        blocks = []
        for size, part in zip(sizes, parts, strict=True):
            if size:
                blocks.append({"size": size, **check_law(part, size, files)})
        return {"blocks": blocks}

    def draw(self, rng: Generator, n: int) -> Draws:
        blocks = [law.draw(rng, n) for law in self.laws]
        values = np.hstack([block.values for block in blocks])
        return Draws(values, reduce(clean_in_both, [block.clean for block in blocks]))

    @cached_property
    def mean(self) -> Floats:
        return np.concatenate([law.mean for law in self.laws])

    def covariance_times(self, vectors: Floats) -> Floats:
        parts = np.split(vectors, self.stops[:-1], axis=-1)
        products = [law.covariance_times(part) for law, part in zip(self.laws, parts, strict=True)]
        return np.concatenate(products, axis=-1)

    def describe(self) -> str:
        parts = ["independent blocks"]
        first = 1
        for law, last in zip(self.laws, self.stops, strict=True):
            parts.append(f"columns {first} to {last}: {law.describe()}")
            first = last + 1
        return "; ".join(parts)


def _all_sizes(given: Sequence[int | None], d: int, place: Place) -> list[int]:
    """A block with no size takes the rest."""
    omitted = given.count(None)
    if omitted > 1:
        raise Problem(place, f"{omitted} blocks have no size. Only one may omit it and take the rest.")
    total = sum(size or 0 for size in given)
    if total > d or (not omitted and total < d):
        fix = "Set d, or leave one size out to take the rest."
        raise Problem(place, f"the sizes sum to {total}, and d is {d}. {fix}")
    return [size or d - total for size in given]
