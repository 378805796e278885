"""From what a method returns to the values that are stored of each estimand, and back.

A stored value is called FIELD[ESTIMAND], as in `stderr[effect]`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from simstudy.errors import unknown
from simstudy.kinds.estimates import Estimates
from simstudy.kinds.terms import estimate_of
from simstudy.plugins.returns import BadReturn, extras_of, flag, number, sort_of
from simstudy.records import Estimate
from simstudy.records.batch import Batch, Values, close, decode_extras
from simstudy.records.fitted import FittedModel
from simstudy.study.model import DataSection

_FIELDS = tuple(field.name for field in fields(Estimate))
_NUMBERS = ("value", "stderr", "lower", "upper", "p", "level", "df")
_OF_THE_FIT = ("converged", "extras")
_SMALLEST_P_COMPARED = 1e-6


def column(field: str, estimand: str) -> str:
    return f"{field}[{estimand}]"


def stored_estimands(stored: Mapping[str, Any]) -> list[str]:
    """The estimands that these stored values or columns are of."""
    names = (name.partition("[")[2].removesuffix("]") for name in stored if name.endswith("]"))
    return list(dict.fromkeys(names))


def result_values(result: Any, estimands: Sequence[str]) -> Values:
    """What is stored of a method's result. Raises `BadReturn` if it is malformed, or holds no number."""
    values: Values = {"converged": True, "extras": {}}
    has_number = False
    for name, given in _by_estimand(result, estimands).items():
        if name in estimands:
            _add_estimate(values, name, given)
            has_number = has_number or _has_number(values, name)
        elif name in _OF_THE_FIT:
            _add_of_the_fit(values, **{name: given})
        else:
            raise BadReturn(
                f"returned an estimate of '{name}', but {unknown('estimand', name, estimands)} "
                f"The parts of one estimate are called {', '.join(_NUMBERS)}"
            )
    if not has_number:
        raise BadReturn(_why_no_number(values))
    return values


def _why_no_number(values: Values) -> str:
    for field, words in (("value", "estimate"), ("p", "p-value")):
        for name, stored in values.items():
            if name.startswith(f"{field}["):
                return f"returned {stored} as its {words}"
    return "returned no estimate"


def _has_number(values: Values, estimand: str) -> bool:
    for field in ("value", "stderr", "lower", "upper", "p"):
        if math.isfinite(values.get(column(field, estimand), math.nan)):
            return True
    ends = values.get(column("lower", estimand)), values.get(column("upper", estimand))
    return ends == (-math.inf, math.inf)  # the whole line is an answer, as from a weak instrument


def _by_estimand(result: Any, estimands: Sequence[str]) -> dict[str, Any]:
    """Where there is one estimand, its estimate may be returned bare."""
    if isinstance(result, FittedModel):
        return dict.fromkeys(estimands, result)
    if hasattr(result, "items"):
        given = {str(name): each for name, each in result.items()}
        is_fields = all(name in _FIELDS and name not in estimands for name in given)
        # Such as R's `t.test(x)$estimate`, whose name is no choice of the user's.
        is_one_labelled_number = len(given) == len(estimands) == 1 and not isinstance(result, Mapping)
        if not (is_fields or is_one_labelled_number):
            return given
    if len(estimands) > 1:
        wanted = ", ".join(estimands)
        raise BadReturn(f"returned {sort_of(result)}, not a dict with an entry for each of {wanted}")
    return {estimands[0]: result}


def _as_estimate(given: Any, name: str) -> Estimate:
    """R gives the fields of an estimate as a mapping."""
    if isinstance(given, Estimate):
        return given
    entries = dict(given.items()) if hasattr(given, "items") else {}
    if len(entries) <= 1 and not entries.keys() & _FIELDS:
        return Estimate(_bare_estimate(given, name))
    for key in entries:
        if key not in _FIELDS:
            raise BadReturn(f"returned '{key}' for {name}, which is none of {', '.join(_FIELDS)}")
    return Estimate(**{key: value for key, value in entries.items() if value is not None})


def _bare_estimate(given: Any, name: str) -> float:
    try:
        value = number(given, f"the estimate of {name}")
    except BadReturn as error:
        forms = "one number, Estimate(value, stderr), or in R list(value = , stderr = )"
        raise BadReturn(f"{error}. Return {forms}") from None
    if not isinstance(given, float) and np.asarray(given).dtype == bool and not math.isnan(value):
        raise BadReturn(
            f"returned true or false as the estimate of {name}. For a test, return Estimate(p=...), or in R "
            "list(p = ), and measure reject. To estimate a probability, return 0 or 1"
        )
    return value


def _add_estimate(values: Values, name: str, given: Any) -> None:
    if isinstance(given, FittedModel):
        _add_of_the_fit(values, given.converged)
        given = estimate_of(given, name) or Estimate()
    estimate = _as_estimate(given, name)
    if estimate.value is not None:
        values[f"value[{name}]"] = number(estimate.value, f"the estimate of {name}")
    if estimate.stderr is not None:
        stderr = number(estimate.stderr, "a standard error")
        if stderr < 0:
            raise BadReturn(f"returned a negative standard error for {name}")
        values[f"stderr[{name}]"] = stderr
    if estimate.df is not None:
        df = number(estimate.df, "degrees of freedom")
        if not df > 0:
            raise BadReturn(f"returned {df:g} degrees of freedom for {name}")
        values[f"df[{name}]"] = df
    if estimate.lower is not None or estimate.upper is not None:
        _add_interval(values, name, estimate)
    if estimate.p is not None:
        p = number(estimate.p, "a p-value")
        if p < 0 or p > 1:
            raise BadReturn(f"returned the p-value {p:g} for {name}")
        values[f"p[{name}]"] = p
        values[f"has_p[{name}]"] = 1.0
    _add_of_the_fit(values, estimate.converged, estimate.extras)


def _add_interval(values: Values, name: str, estimate: Estimate) -> None:
    lower = -math.inf if estimate.lower is None else number(estimate.lower, "a lower end")
    upper = math.inf if estimate.upper is None else number(estimate.upper, "an upper end")
    level = number(estimate.level, "a level")
    if lower > upper or not 0 < level < 1:
        fix = "The lower end comes first" if lower > upper else "A level lies between 0 and 1, such as 0.95"
        raise BadReturn(f"returned the interval [{lower:g}, {upper:g}] of level {level:g} for {name}. {fix}")
    values[f"lower[{name}]"] = lower
    values[f"upper[{name}]"] = upper
    values[f"level[{name}]"] = level


def _add_of_the_fit(values: Values, converged: Any = True, extras: Any = None) -> None:
    """A fit has converged if all its estimates have, and it has the extras of them all."""
    if converged is not True:
        values["converged"] &= flag(converged, "converged")
    for key, value in extras_of(extras).items():
        if key in values["extras"] and not np.array_equal(values["extras"][key], value):
            raise BadReturn(f"returned two values of extras.{key}. Give each estimand's its own name")
        values["extras"][key] = value


def restored_estimates(stored: Values) -> dict[str, Estimate]:
    """A stored fit as a user's measure takes it."""
    converged = bool(stored.get("converged", True))
    extras = stored.get("extras", "")
    restored = {}
    for name in stored_estimands(stored):
        given = {field: stored[column(field, name)] for field in _NUMBERS if column(field, name) in stored}
        if given:
            own_extras = decode_extras(extras) if isinstance(extras, str) else extras
            restored[name] = Estimate(**given, converged=converged, extras=own_extras)
    return restored


def read_estimates(batch: Batch, _: DataSection) -> dict[str, Estimates]:
    found = {}
    for name in stored_estimands(batch.columns):
        numbers = {field: batch.numbers(column(field, name)) for field in (*_NUMBERS, "truth")}
        numbers["value"] = np.where(np.isfinite(numbers["value"]), numbers["value"], np.nan)
        has_p = (batch.numbers(column("has_p", name)) == 1) | ~np.isnan(numbers["p"])
        found[name] = Estimates(**numbers, has_p=has_p)
    return found


def disagreement(old: Values, new: Values) -> str:
    """How two fits to the same data differ by more than rounding, or nothing."""
    for name in stored_estimands(old | new):
        # Each group is compared on its own scale.
        for group in (("value", "stderr", "lower", "upper"), ("p",), ("df",), ("level",)):
            before = [old.get(column(field, name), math.nan) for field in group]
            after = [new.get(column(field, name), math.nan) for field in group]
            floor = [_SMALLEST_P_COMPARED] if group == ("p",) else []
            if not close(before + floor, after + floor):
                return f"the estimates of {name} differ"
    return ""
