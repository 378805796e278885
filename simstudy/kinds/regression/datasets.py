"""Checks on the `Dataset` that a user's generator returns."""

import json
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy.estimators.families import FAMILIES, GAUSSIAN
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import build_law, read_law
from simstudy.kinds.regression.matrices import FullMoment, MatrixSpec, OperatorMoment, SecondMoment
from simstudy.plugins.returns import BadReturn, finite, finite_number, mask, numbers, sort_of, vector
from simstudy.records import Dataset, Floats
from simstudy.records.keys import canonical_text
from simstudy.study.problems import Problem


def checked_dataset(result: Any) -> Dataset:
    """A generator's result with copies of its arrays, which the generator may use again.

    Raises:
        BadReturn: If it is not a sound `Dataset`.
    """
    if not isinstance(result, Dataset):
        raise BadReturn(f"returned {sort_of(result)}, not a simstudy.Dataset")
    X = numbers(result.X, "X")
    if X.ndim != 2 or not X.size:
        raise BadReturn(f"returned an X of shape {X.shape}, not n by d")
    n, d = X.shape
    y = vector(result.y, n, "responses")
    _check_family(result.family, y)
    clean = None if result.clean is None else mask(result.clean, n, "clean")
    if result.beta is None:
        return Dataset(X.copy(), y, None, clean=clean, family=result.family)
    beta = finite(vector(result.beta, d, "true coefficients"), "true coefficients")
    second_moment = None
    if result.second_moment is not None:
        second_moment = _second_moment(result.second_moment, d)
    elif result.family == GAUSSIAN:
        raise BadReturn("returned no second moment, which the model error of a linear model needs")
    intercept = finite_number(result.intercept, "an intercept")
    return Dataset(X.copy(), y, beta, second_moment, clean, intercept, result.family)


def _check_family(name: Any, y: Floats) -> None:
    if not isinstance(name, str) or name not in (GAUSSIAN, *FAMILIES):
        raise BadReturn(f"returned the family {name!r}, which is none of {GAUSSIAN}, {', '.join(FAMILIES)}")
    if name == GAUSSIAN:
        return
    wrong = y[~FAMILIES[name].allows(y)]
    if wrong.size:
        rule = f"a {name} response is {FAMILIES[name].responses}"
        raise BadReturn(f"returned the response {wrong[0]:.6g}, and {rule}")


def _second_moment(given: Any, d: int) -> SecondMoment:
    if isinstance(given, str | dict):
        return _written_moment(canonical_text(given), d)
    if not _is_operator(given):
        given = numbers(given, "a second moment")
    if tuple(given.shape) != (d, d):
        raise BadReturn(f"returned a second moment of shape {given.shape}, not {(d, d)}")
    if isinstance(given, np.ndarray):
        return FullMoment(given)
    return OperatorMoment(given)


def _is_operator(given: Any) -> bool:
    """Whether it can multiply vectors, and is not simply an array of numbers."""
    if isinstance(given, SecondMoment):
        return True
    return hasattr(given, "shape") and hasattr(given, "__matmul__") and not hasattr(given, "__array__")


@lru_cache(maxsize=16)
def _written_moment(text: str, d: int) -> SecondMoment:
    """From a matrix or a law of x as a study file writes it, in JSON."""
    law = json.loads(text)
    if law == "identity" or (isinstance(law, dict) and law.keys() <= MatrixSpec.model_fields.keys()):
        law = {"normal": {"cov": law}}
    files = Files()
    try:
        return build_law(read_law(law, d, (), files), d, files).second_moment
    except Problem as problem:
        raise BadReturn(f"returned {text} as a second moment: {problem.message}") from None
