"""The values that the built-in estimators' parameters may take, and the mark of a built-in method."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

Start = str | Sequence[float] | np.ndarray
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
_NUMBERS, _FLAGS = (float, int, np.floating, np.integer), (bool, np.bool_)


class Rule(NamedTuple):
    """A parameter takes one of `words`, or another value that `accepts` passes and `described` describes."""

    words: tuple[str, ...] = ()
    described: str = ""
    accepts: Callable[[Any], bool] = lambda _: False

    def also(self, *words: str) -> "Rule":
        return self._replace(words=(*self.words, *words))


def is_number(value: Any) -> bool:
    return isinstance(value, _NUMBERS) and not isinstance(value, bool)


def _is_positions(value: Any) -> bool:
    return np.iterable(value) and all(
        is_number(entry) and isinstance(entry, int | np.integer) for entry in value
    )


def one_of(*words: str) -> Rule:
    return Rule(words)


def between(low: float, high: float) -> Rule:
    described = f"a number from {low} to {high}" if high < math.inf else f"a number >= {low}"
    return Rule((), described, lambda value: is_number(value) and low <= value <= high)


def at_least(low: float) -> Rule:
    """Infinity is allowed."""
    return between(low, math.inf)


def whole_from(low: int) -> Rule:
    return Rule(
        (),
        f"a whole number >= {low}",
        lambda value: is_number(value) and low <= value < math.inf and value == int(value),
    )


FLAG = Rule((), "true or false", lambda value: isinstance(value, _FLAGS))
POSITIVE = Rule((), "a number > 0", lambda value: is_number(value) and 0 < value < math.inf)
NON_NEGATIVE = Rule((), "a number >= 0", lambda value: is_number(value) and 0 <= value < math.inf)
COEFFICIENTS = Rule(
    (),
    "a list of coefficients",
    lambda value: np.iterable(value) and all(is_number(entry) and math.isfinite(entry) for entry in value),
)

CRITERIA, RIDGES = ("cv", "bic", "ebic", "validation"), ("ridge", "elastic_net")
_LAM = NON_NEGATIVE.also("auto", "log_n")
_PENALTY = one_of("adaptive_lasso", "lasso", "scad", "mcp", "none")
TUNED_LAM, SMOOTH_PENALTY = _LAM.also(*CRITERIA), _PENALTY.also(*RIDGES)

# A parameter with one of these names has this rule, unless its method gives another.
_SHARED = {
    "fit_intercept": FLAG,
    "refit": FLAG.also("auto"),
    "scale": POSITIVE.also("auto"),
    "penalty": _PENALTY,
    "lam": _LAM,
    "shrink": Rule(("auto",), "false", lambda value: isinstance(value, _FLAGS) and not value),
    "force": Rule(
        (), "a list of columns, counted from 0", lambda value: value is None or _is_positions(value)
    ),
    "groups": Rule(
        (), "a list with a label for each column", lambda value: value is None or np.ndim(value) == 1
    ),
    "l1_ratio": between(0, 1),
    "folds": whole_from(2),
}


def check_parameters(rules: Mapping[str, Rule], parameters: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        rule = rules.get(name)
        if rule and not (value in rule.words if isinstance(value, str) else rule.accepts(value)):
            choices = " or ".join(filter(None, [*map(repr, rule.words), rule.described]))
            raise ValueError(f"{name} must be {choices}, not {value!r}")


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
