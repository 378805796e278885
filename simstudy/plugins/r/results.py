"""What R functions return, as the values that Python functions would."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from simstudy.plugins.r.from_r import without_na_bits
from simstudy.plugins.r.serial import LIST, LOGICAL, TEXT, Vector
from simstudy.records import Estimate
from simstudy.records.fitted import FittedModel

_NAMES_OF_INTERCEPT = ("(Intercept)", "Intercept")
# The fields that R may give, in the order in which `Estimate` takes them.
_DEFAULTS = [
    (name, getattr(Estimate, name)) for name in ("value", "stderr", "lower", "upper", "p", "level", "df")
]


@dataclass(frozen=True)
class Labelled:
    """A vector with names. It behaves like a pandas Series, which takes far longer to make."""

    values: Any
    index: list[str]

    def items(self) -> Iterator[tuple[str, Any]]:
        return zip(self.index, np.asarray(self.values).tolist(), strict=True)

    def tolist(self) -> Any:
        """As it is kept among a fit's extras. R leaves a name on many a single number."""
        if len(self.index) == 1:
            return np.asarray(self.values).item()
        return dict(self.items())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.values, dtype)


def unstack(stack: Vector) -> list[Any]:
    """The results that `stacked` in values.R put together.

    A named list becomes a dict, a vector of length 1 with no name becomes a scalar, and NA becomes NaN.
    """
    parts = stack.fields()
    if "unlike" in parts:
        return [result for each in parts["unlike"].values for result in unstack(each)]
    if "bytes" in parts:
        return parts["bytes"].values
    count = int(parts["count"].values[0])
    content = parts["content"]
    if content is None:
        return [None] * count
    if "fields" in parts:
        of_model = parts["about"].fields() if "about" in parts else {}
        about = {name: text.values[0] for name, text in of_model.items()}
        return _models(_values(content), parts["fields"].values, parts["terms"].values, about, count)
    names = parts["names"].values if "names" in parts else None
    if content.type == LIST:
        return _lists([unstack(each) for each in content.values], names, count)
    return _vectors(_values(content), names, parts.get("dim"), count)


def _lists(columns: list[list[Any]], names: list[str] | None, count: int) -> list[Any]:
    if not columns:
        return [[] for _ in range(count)]
    if not names:
        return [list(row) for row in zip(*columns, strict=True)]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _values(vector: Vector) -> Any:
    if vector.type == TEXT:
        return np.array(vector.values, object)
    if vector.values.dtype.kind == "f":
        return without_na_bits(vector.values)
    return vector.values.astype(bool if vector.type == LOGICAL else np.int64)


def _vectors(values: Any, names: list[str] | None, dim: Vector | None, count: int) -> list[Any]:
    rows = values.reshape(count, len(values) // count)
    if dim:
        return [row.reshape(dim.values, order="F") for row in rows]
    if names:
        return [Labelled(row, names) for row in rows]
    if rows.shape[1] == 1:
        return values.tolist()
    if values.dtype == object:
        return rows.tolist()
    return list(rows)


def _models(
    numbers: Any, fields: list[str], terms: list[str], about: dict[str, str], count: int
) -> list[Any]:
    """What `fitted_model` in models.R made. A test has no terms, and is one `Estimate`."""
    estimated, predictors = np.hsplit(numbers.reshape(count, -1), [len(fields) * max(len(terms), 1)])
    by_field = estimated.reshape(count, len(fields), -1).swapaxes(0, 1).reshape(len(fields), -1)
    columns: dict[str, Any] = dict(zip(fields, by_field.tolist(), strict=True))
    if "df" in columns:  # a saturated model has none
        columns["df"] = [df if df > 0 else None for df in columns["df"]]
    converged = columns.pop("converged", None)
    estimates = list(map(Estimate, *(columns.get(name, repeat(default)) for name, default in _DEFAULTS)))
    if not terms:
        return estimates

    intercept = next((term for term in terms if term in _NAMES_OF_INTERCEPT), None)
    of_formula: dict[str, Any] = {
        "link": about.get("link"),
        "response": about.get("response", ""),
        "has_offset": "offset" in about,
    }
    models = []
    for start, own_predictors in zip(range(0, len(estimates), len(terms)), predictors, strict=True):
        own = estimates[start : start + len(terms)]
        values = columns["value"][start : start + len(terms)]
        aliased = [term for term, value in zip(terms, values, strict=True) if math.isnan(value)]
        model = FittedModel(terms, own, intercept, aliased, bool(converged[start]), **of_formula)
        model.predictors = own_predictors if own_predictors.size else None
        models.append(model)
    return models
