"""Check the data section of one scenario, and write it in canonical form."""

import math
from typing import Any

import numpy as np

from simstudy.data.keys import canonical
from simstudy.data.laws import build_law
from simstudy.study import limits
from simstudy.study.canonical_laws import Spec, canonical_law
from simstudy.study.data_schema import Data, Outliers
from simstudy.study.problems import Place, Problem
from simstudy.study.validation import validate

_DATA = ("data",)
_OUTLIERS = ("data", "outliers")


def canonical_data(content: Any) -> Spec:
    data = validate(Data, content, _DATA)
    d = data.d or len(data.beta)
    _check_size(data, d)
    model = {"beta": _slopes(data.beta, d, _DATA), "intercept": data.intercept} | _laws(
        data, ["error"], d, _DATA
    )
    spec = _without_defaults({"n": data.n, "d": d} | model | _laws(data, ["x"], d, _DATA))
    _check_second_moment(spec["x"], d)
    if data.outliers and (outliers := _outliers(data.outliers, data.n, d, model))["count"]:
        spec["outliers"] = outliers
    return canonical(spec)


def _check_size(data: Data, d: int) -> None:
    if d == 0:
        raise Problem((*_DATA, "beta"), "there are no columns. List some slopes, or set d.")
    if d > limits.COLUMNS:
        raise Problem((*_DATA, "d"), f"d is {d:,}, and the limit is {limits.COLUMNS:,} columns.")
    if data.n * d > limits.CELLS:
        message = f"a data set would hold {data.n:,} x {d:,} numbers, and the limit is {limits.CELLS:,}."
        raise Problem((*_DATA, "n"), f"{message} Lower n or d.")


def _slopes(beta: list[float], d: int, place: Place) -> list[float]:
    if len(beta) > d:
        at = (*place, "d" if place == _DATA else "beta")
        raise Problem(at, f"d is {d}, but beta has {len(beta)} entries. Raise d, or shorten beta.")
    return np.trim_zeros(np.array(beta), "b").tolist()


def _laws(section: Data | Outliers, names: list[str], d: int, place: Place) -> Spec:
    return {name: canonical_law(law, d, (*place, name)) for name in names if (law := getattr(section, name))}


def _without_defaults(spec: Spec) -> Spec:
    return {key: value for key, value in spec.items() if (key, value) != ("intercept", 0)}


def _check_second_moment(law: Spec, d: int) -> None:
    if not all(math.isfinite(term.spread) for term in build_law(law, (d,)).moment_terms()):
        raise Problem(
            (*_DATA, "x"),
            "these covariates have no finite second moment, so model error is undefined. "
            "A t law needs df above 2; wilder rows can go under outliers.",
        )


def _outliers(outliers: Outliers, n: int, d: int, model: Spec) -> Spec:
    spec = {"count": _count(outliers, n)} | _laws(outliers, ["x", "y"], d, _OUTLIERS)
    rival = _laws(outliers, ["error"], d, _OUTLIERS)
    if outliers.beta is not None:
        rival["beta"] = _slopes(outliers.beta, d, _OUTLIERS)
    if outliers.intercept is not None:
        rival["intercept"] = outliers.intercept
    if rival and "y" in spec:
        raise Problem(_OUTLIERS, "give y, or a rival model's beta and error, but not both.")
    if not (rival or outliers.x or outliers.y):
        raise Problem(_OUTLIERS, "say what is spoiled: give x, y, or a rival model's beta and error.")
    return spec | _without_defaults(model | rival) if rival else spec


def _count(outliers: Outliers, n: int) -> int:
    if outliers.fraction is not None and outliers.count is None:
        return round(outliers.fraction * n)
    if outliers.count is None or outliers.fraction is not None:
        raise Problem(_OUTLIERS, "give either fraction or count.")
    if outliers.count > n:
        raise Problem((*_OUTLIERS, "count"), f"there are only n = {n} rows to spoil.")
    return outliers.count
