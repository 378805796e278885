"""The values that the built-in estimators' parameters may take."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

Start = str | Sequence[float] | np.ndarray
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
_NUMBERS, _FLAGS = (float, int, np.floating, np.integer), (bool, np.bool_)


def _is_number(value: Any) -> bool:
    return isinstance(value, _NUMBERS) and not isinstance(value, bool)


def _is_flag(value: Any) -> bool:
    return isinstance(value, _FLAGS)


def _is_positive(value: Any) -> bool:
    return _is_number(value) and 0 < value < math.inf


def _is_coefficients(value: Any) -> bool:
    return np.iterable(value) and all(_is_number(entry) and math.isfinite(entry) for entry in value)


class Rule(NamedTuple):
    """A parameter takes one of `words`, or another value that `accepts` passes and `described` describes."""

    words: tuple[str, ...] = ()
    described: str = ""
    accepts: Callable[[Any], bool] = lambda _: False


RULES = {
    "t": Rule(("auto", "min_variance"), "a number >= 0", lambda value: _is_number(value) and value >= 0),
    "order": Rule((), "a whole number >= 1", lambda value: _is_positive(value) and value == int(value)),
    "start": Rule(("auto", "lad"), "a list of coefficients", _is_coefficients),
    "refit": Rule(("auto",), "true or false", _is_flag),
    "scale": Rule(("auto",), "a number > 0", _is_positive),
    "penalty": Rule(("adaptive_lasso", "lasso", "scad", "mcp", "none")),
    "lam": Rule(
        ("auto", "log_n"), "a number >= 0", lambda value: _is_number(value) and 0 <= value < math.inf
    ),
    "fit_intercept": Rule((), "true or false", _is_flag),
    "clean_rows": Rule((), "true or false", _is_flag),
    "reweight": Rule((), "true or false", _is_flag),
    "k": Rule((), "a number > 0", _is_positive),
    "gamma": Rule(("auto",), "a number > 0", _is_positive),
    "keep": Rule((), "a number from 0.5 to 1", lambda value: _is_number(value) and 0.5 <= value <= 1),
    "norm": Rule(("huber", "bisquare")),
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Raise ValueError, naming the parameter and its choices, at the first value that is not allowed."""
    for name, value in parameters.items():
        rule = RULES.get(name)
        if rule and not (value in rule.words if isinstance(value, str) else rule.accepts(value)):
            choices = " or ".join(filter(None, [*map(repr, rule.words), rule.described]))
            raise ValueError(f"{name} must be {choices}, not {value!r}")


def checked(estimator: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Have an estimator's parameters checked on every call."""

    @functools.wraps(estimator)
    def check_then_fit(*data: Parameters.args, **parameters: Parameters.kwargs) -> Result:
        check_parameters(parameters)
        return estimator(*data, **parameters)

    return check_then_fit
