"""The slopes of many stored fits, with one row for each fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

from simstudy.estimators.families import GAUSSIAN
from simstudy.kinds.regression.origin import family_of
from simstudy.records import Floats
from simstudy.records.batch import Batch
from simstudy.study.model import TRUTH, DataSection


class FittedSlopes(NamedTuple):
    """`stderr` and `beta` have no columns where the fits lack them. `df` has one entry for each fit."""

    coef: Floats
    stderr: Floats
    df: Floats
    beta: Floats

    @classmethod
    def of(cls, batch: Batch) -> "FittedSlopes":
        return cls(batch.vectors("coef"), batch.vectors("stderr"), batch.numbers("df"), batch.vectors("beta"))


def of_slopes(function: Callable[..., Any]) -> Callable[..., Any]:
    """A quantity's `compute`, from a function of `FittedSlopes`. A fit with no coefficients has no value."""

    def compute(batch: Batch, _: DataSection, **parameters: Any) -> Any:
        slopes = FittedSlopes.of(batch)
        return function(slopes, **parameters) if slopes.coef.size else {}

    return compute


def not_linear(data: DataSection, instead: str) -> str:
    """Why a measure of the linear model does not apply, and what to use `instead`. Empty if it does."""
    family = family_of(data.spec)
    if family == GAUSSIAN:
        return ""
    return f"it assumes a linear model, and this response is {family}. Use {instead}"


def without_truth(data: DataSection) -> str:
    """Why a measure that needs the true slopes does not apply. Empty if it does."""
    return "" if TRUTH in data.features else "these data have no true slopes"
