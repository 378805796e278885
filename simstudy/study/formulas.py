"""`{formula: ...}`: arithmetic on named numbers, evaluated by simpleeval.

Every number is a float and every operation one of numpy's, so a formula's cost is bounded by its length.
"""

import ast
import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from simstudy.errors import suggestion
from simstudy.records.keys import canonical
from simstudy.study import limits

FORMULA = "formula"

_NAME = re.compile(r"(?<![\w.$])\$?([^\W\d][\w.]*+)(?!\s*\()")
_CONSTANTS = {"pi": math.pi}
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power},
    **{ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive},
    ast.Lt: lambda a, b: 1.0 * (a < b),
    ast.LtE: lambda a, b: 1.0 * (a <= b),
    ast.Eq: lambda a, b: 1.0 * (a == b),
    ast.GtE: lambda a, b: 1.0 * (a >= b),
    ast.Gt: lambda a, b: 1.0 * (a > b),
}
_OF_ONE = (
    *("abs", "sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "tanh"),
    *("sign", "floor", "ceil", "round"),
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in _OF_ONE} | {
    "int": np.trunc,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}
_SIGNIFICANT = 14  # so that 0.1 * 30 is a whole number


def formula_text(value: Any) -> str | None:
    """The text of a formula, and None for any other value. A model formula, y ~ x, is another value."""
    if (
        not isinstance(value, dict)
        or next(iter(value), None) != FORMULA
        or type(value[FORMULA]) not in (str, int, float)
    ):
        return None
    text, *rest = str(value[FORMULA]), *list(value)[1:]
    # Inside braces, YAML cuts max(a, b) at its comma.
    is_cut = text.count("(") > text.count(")") and all(value[key] is None for key in rest)
    return None if "~" in text or (rest and not is_cut) else ", ".join([text, *rest])


def names_in(text: str) -> list[str]:
    return [name for name in dict.fromkeys(_NAME.findall(text)) if name not in _CONSTANTS]


def fill_formula(text: str, values: Mapping[str, float]) -> Any:
    """Its value, or while it has other names, the formula with these filled in. Raises ValueError."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise ValueError(f"this formula is longer than the limit of {limits.FORMULA_CHARACTERS} characters.")
    _parsed(
        _NAME.sub(lambda name: name[1].replace(".", "_"), text)
    )  # so that a message quotes what was typed
    filled = _NAME.sub(lambda name: f"({values[name[1]]!r})" if name[1] in values else name[1], text)
    if any("." in name for name in names_in(filled)):
        refuse_unfilled({FORMULA: filled})
    tree = _parsed(filled)
    if names_in(filled):
        return {FORMULA: ast.unparse(tree)}
    if not math.isfinite(value := float(evaluate(filled, {}))):
        raise ValueError(f"the formula {text} comes to {value}.")
    return canonical(float(f"{value:.{_SIGNIFICANT}g}"))


def refuse_unfilled(
    value: Any, allowed: Callable[[str], Any] = lambda _: False, known: Iterable[str] = ()
) -> None:
    """Raise ValueError if this is a formula with a name that nothing will fill."""
    for name in names_in(formula_text(value) or ""):
        if not allowed(name):
            raise ValueError(
                f"this formula has no number called '{name}'.{suggestion(name, known)} It may use the grid's "
                "factors and the numbers of the data section; under beta also j, and under error_scale x1 "
                "to xd."
            )


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """`values` may be arrays."""
    evaluator = _evaluator(text)
    evaluator.names = {**_CONSTANTS, **values}
    with np.errstate(all="ignore"):
        return evaluator.eval(text, _in_floats(text))


@lru_cache(maxsize=64)
def _evaluator(text: str) -> Any:
    from simpleeval import SimpleEval

    return SimpleEval(_OPERATORS, _FUNCTIONS)


@lru_cache(maxsize=64)
def _in_floats(text: str) -> ast.expr:
    tree = _parsed(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            node.value = float(str(node.value))
    return tree


def _parsed(text: str) -> ast.expr:
    form = f"A formula has numbers, names, + - * / ** // % < <= == >= >, and {', '.join(_FUNCTIONS)}."
    try:
        tree = ast.parse(text.strip().replace("^", "**").replace("\N{MINUS SIGN}", "-"), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"'{text}' is not a formula. Write every product with *. {form}") from None
    for node in ast.walk(tree):
        if not _is_arithmetic(node):
            called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
            hint = suggestion(called, _FUNCTIONS) if called and called not in _FUNCTIONS else ""
            raise ValueError(f"'{ast.unparse(node) or text}' is not arithmetic.{hint} {form}")
    return tree


def _is_arithmetic(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name(name), arguments, []):
            return name in _FUNCTIONS and (
                len(arguments) == 1 or (name in ("min", "max") and len(arguments) > 1)
            )
        case ast.Constant(value):
            return type(value) in (int, float)
        case ast.Compare(_, operators):
            return len(operators) == 1
    return isinstance(node, ast.BinOp | ast.UnaryOp | ast.Name | ast.Load) or type(node) in _OPERATORS
