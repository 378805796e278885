"""The values that the built-in estimators' parameters may take, and the mark of a built-in method."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

Start = str | Sequence[float] | np.ndarray
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Rule(NamedTuple):
    """The values of one parameter.

    Attributes:
        words: The texts that it may be.
        described: Its other values, in words for a message.
        accepts: Whether a value is one of those.
    """

    words: tuple[str, ...] = ()
    described: str = ""
    accepts: Callable[[Any], bool] = lambda _: False

    def also(self, *words: str) -> "Rule":
        return self._replace(words=(*self.words, *words))


def is_number(value: Any) -> bool:
    return isinstance(value, float | int | np.floating | np.integer) and not isinstance(value, bool)


def one_of(*words: str) -> Rule:
    return Rule(words)


def _numbers(described: str, condition: Callable[[Any], bool]) -> Rule:
    return Rule((), described, lambda value: is_number(value) and condition(value))


def between(low: float, high: float) -> Rule:
    return _numbers(f"a number from {low} to {high}", lambda value: low <= value <= high)


def at_least(low: float) -> Rule:
    """Infinity is allowed."""
    return _numbers(f"a number >= {low}", lambda value: value >= low)


def whole_from(low: int) -> Rule:
    return _numbers(f"a whole number >= {low}", lambda value: low <= value < math.inf and value == int(value))


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_coefficients(value: Any) -> bool:
    return np.iterable(value) and all(is_number(entry) and math.isfinite(entry) for entry in value)


def _is_positions(value: Any) -> bool:
    if value is None:
        return True
    return np.iterable(value) and all(
        is_number(each) and isinstance(each, int | np.integer) for each in value
    )


def _is_labels(value: Any) -> bool:
    return value is None or np.ndim(value) == 1


CRITERIA = ("cv", "cv_1se", "bic", "ebic", "validation")
RIDGES = ("ridge", "elastic_net")

FLAG = Rule((), "true or false", _is_flag)
POSITIVE = _numbers("a number > 0", lambda value: 0 < value < math.inf)
NON_NEGATIVE = _numbers("a number >= 0", lambda value: 0 <= value < math.inf)
COEFFICIENTS = Rule((), "a list of coefficients", _is_coefficients)
_PENALTY = one_of("adaptive_lasso", "lasso", "scad", "mcp", "none")
SMOOTH_PENALTY = _PENALTY.also(*RIDGES)

# A parameter with one of these names has this rule, unless its method gives another.
_SHARED = {
    "fit_intercept": FLAG,
    "refit": FLAG.also("auto"),
    "scale": POSITIVE.also("auto"),
    "penalty": _PENALTY,
    "lam": NON_NEGATIVE.also("auto", "log_n", *CRITERIA),
    "l1_ratio": between(0, 1),
    "gamma": POSITIVE,
    "folds": whole_from(2),
    "shrink": Rule(("auto",), "false", lambda value: _is_flag(value) and not value),
    "force": Rule((), "a list of columns, counted from 0", _is_positions),
    "groups": Rule((), "a list with a label for each column", _is_labels),
}


def check_parameters(rules: Mapping[str, Rule], parameters: Mapping[str, Any]) -> None:
    """Raise ValueError, naming the parameter and its choices, at the first value that is not allowed."""
    for name, value in parameters.items():
        if name not in rules:
            continue
        rule = rules[name]
        is_allowed = value in rule.words if isinstance(value, str) else rule.accepts(value)
        if not is_allowed:
            choices = [repr(word) for word in rule.words]
            if rule.described:
                choices.append(rule.described)
            raise ValueError(f"{name} must be {' or '.join(choices)}, not {value!r}")


class builtin:
    """Marks `fit_NAME` as the method NAME, whose parameters are checked by these rules on every call."""

    def __init__(self, **rules: Rule) -> None:
        self.rules = _SHARED | rules

    def __call__(self, method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @functools.wraps(method)
        def check_then_fit(*data: Parameters.args, **parameters: Parameters.kwargs) -> Result:
            check_parameters(self.rules, parameters)
            return method(*data, **parameters)

        check_then_fit.rules = self.rules  # type: ignore[attr-defined]
        return check_then_fit
