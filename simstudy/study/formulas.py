"""`{formula: ...}`: arithmetic and conditions on named numbers.

Every number is a float and every operation one of numpy's. So a formula works on arrays, element by element,
and its cost is bounded by its length. A condition is worth 1 where it holds and 0 elsewhere.
"""

import ast
import keyword
import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from simstudy.errors import suggestion
from simstudy.records.keys import canonical
from simstudy.study import decimals, limits

FORMULA = "formula"

CONSTANTS = {"pi": math.pi}
"""Names that have a value unless the study gives them another."""

# A name such as n, $n or size.n. One that is followed by a bracket is a function's.
_NAME = re.compile(r"(?<![\w.$])\$?(?!(?:and|or|not)\b)([^\W\d][\w.]*+)(?!\s*\()")

# Python allows this character within a name, so it lets `extras.lam` and `lambda` be parsed as names.
_JOINER = "\N{MIDDLE DOT}"

_SIGNIFICANT_DIGITS = 14  # so that 0.1 * 30 is a whole number


def is_true(value: Any) -> Any:
    """Neither 0 nor NaN."""
    return np.abs(value) > 0


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: decimals.add,
    ast.Sub: decimals.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.FloorDiv: decimals.quotient,
    ast.Mod: decimals.remainder,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: lambda value: 1.0 - is_true(value),
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: decimals.less,
    ast.LtE: lambda a, b: decimals.less(a, b) | decimals.equal(a, b),
    ast.Eq: decimals.equal,
    ast.NotEq: lambda a, b: decimals.less(a, b) | decimals.less(b, a),
    ast.GtE: lambda a, b: decimals.less(b, a) | decimals.equal(a, b),
    ast.Gt: lambda a, b: decimals.less(b, a),
}

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "tanh": np.tanh,
    "sign": np.sign,
    "floor": lambda value: np.floor(decimals.snap_to_whole(value)),
    "ceil": lambda value: np.ceil(decimals.snap_to_whole(value)),
    "round": decimals.nearest_whole,
    "int": lambda value: np.trunc(decimals.snap_to_whole(value)),
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}

_SYNTAX = (
    "A formula has numbers, names, + - * / ** // %, < <= == != >= >, and, or, not, and the functions "
    f"{', '.join(_FUNCTIONS)}."
)


def formula_text(value: Any) -> str | None:
    """The text of a formula, and None for any other value. A model formula, y ~ x, is another value."""
    if not isinstance(value, dict) or next(iter(value), None) != FORMULA:
        return None
    if type(value[FORMULA]) not in (str, int, float):
        return None
    text = str(value[FORMULA])
    if "~" in text:
        return None
    # Inside braces, YAML cuts max(a, b) at its comma, and reads the rest as keys with no value.
    further_keys = list(value)[1:]
    has_open_bracket = text.count("(") > text.count(")")
    is_cut = has_open_bracket and all(value[key] is None for key in further_keys)
    if further_keys and not is_cut:
        return None
    return ", ".join([text, *further_keys])


def names_and_constants_in(text: str) -> list[str]:
    """Every name that a formula uses, each once."""
    return list(dict.fromkeys(_NAME.findall(text)))


def names_in(text: str) -> list[str]:
    """The names that must be given a value before a formula can be evaluated."""
    return [name for name in names_and_constants_in(text) if name not in CONSTANTS]


def check_formula(text: str) -> None:
    """Raise ValueError, with advice, unless this text is a formula."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise ValueError(f"this formula is longer than the limit of {limits.FORMULA_CHARACTERS} characters.")
    _parse(text)


def is_condition(text: str) -> bool:
    """Whether a formula says yes or no: a comparison, or a combination of such."""
    tree = _parse(text)
    is_negation = isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not)
    return is_negation or isinstance(tree, ast.Compare | ast.BoolOp)


def fill_formula(text: str, values: Mapping[str, float]) -> Any:
    """Put numbers in the place of a formula's names.

    Args:
        text: The formula.
        values: The numbers, by name.

    Returns:
        The formula's value. If it has other names too, the formula with these filled in.

    Raises:
        ValueError: If it is no formula, or its value is not finite.
    """
    check_formula(text)

    def fill(match: re.Match[str]) -> str:
        name = match[1]
        return f"({values[name]!r})" if name in values else name

    filled = _NAME.sub(fill, text)
    unfilled = names_in(filled)
    if any("." in name for name in unfilled):  # only the grid has such names, so nothing else will fill it
        refuse_unfilled({FORMULA: filled})
    if unfilled:
        return {FORMULA: _unparse(_parse(filled))}
    value = float(evaluate(filled, {}))
    if not math.isfinite(value):
        raise ValueError(f"the formula {text} comes to {value}.")
    return canonical(float(f"{value:.{_SIGNIFICANT_DIGITS}g}"))


def refuse_unfilled(
    value: Any, allowed: Callable[[str], Any] = lambda _: False, known: Iterable[str] = ()
) -> None:
    """Raise ValueError if a value is a formula with a name that nothing will fill.

    Args:
        value: Any value of a study file.
        allowed: Tells whether a name will be filled later.
        known: Names to suggest.
    """
    for name in names_in(formula_text(value) or ""):
        if not allowed(name):
            raise ValueError(
                f"this formula has no number called '{name}'.{suggestion(name, known)} It may use the grid's "
                "factors and the numbers of the data section; under beta also j, and under error_scale x1 "
                "to xd."
            )


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """The value of a formula, as a float or an array of floats. A comparison with NaN is false.

    Args:
        text: The formula.
        values: A number, a flag or an array for each of `names_in(text)`, such as `n` or `extras.lam`.
    """
    with np.errstate(all="ignore"):
        return _value_of(_parse(text), {**CONSTANTS, **values})


def _value_of(node: ast.expr, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(number):
            return float(str(number))  # by way of text, so that a huge integer is infinite
        case ast.Name(name):
            return np.asarray(values[_typed_name(name)], dtype=float)
        case ast.UnaryOp(operator, operand):
            return _OPERATORS[type(operator)](_value_of(operand, values))
        case ast.BinOp(left, operator, right):
            return _OPERATORS[type(operator)](_value_of(left, values), _value_of(right, values))
        case ast.BoolOp(operator, operands):
            conditions = [is_true(_value_of(operand, values)) for operand in operands]
            return 1.0 * reduce(_OPERATORS[type(operator)], conditions)
        case ast.Compare(first, operators, others):
            pairs = pairwise(_value_of(operand, values) for operand in [first, *others])
            links = [_OPERATORS[type(each)](*pair) for each, pair in zip(operators, pairs, strict=True)]
            return 1.0 * reduce(np.logical_and, links)
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name](*[_value_of(argument, values) for argument in arguments])
    raise AssertionError("_parse lets no other node through")


@lru_cache(maxsize=256)
def _parse(text: str) -> ast.expr:
    source = _NAME.sub(lambda match: _python_name(match[1]), text.strip())
    source = source.replace("^", "**").replace("\N{MINUS SIGN}", "-")
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        is_logic_of_r = re.search(r"[&|]|!(?!=)", text)
        hint = "Write and, or and not for &, | and !." if is_logic_of_r else "Write every product with *."
        if word := re.search(r"\b(and|or|not)\b", text):
            hint += f" '{word[0]}' is an operator, so a factor needs another name."
        raise ValueError(f"'{text}' is not a formula. {hint} {_SYNTAX}") from None
    for node in ast.walk(tree):
        if not _is_allowed(node):
            raise ValueError(f"'{_unparse(node) or text}' is not arithmetic.{_function_hint(node)} {_SYNTAX}")
    return tree


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("min" | "max"), [_, *_], []):
            return True
        case ast.Call(ast.Name(name), [_], []):
            return name in _FUNCTIONS
        case ast.Constant(value):
            return type(value) in (int, float)
        case ast.BinOp() | ast.UnaryOp() | ast.BoolOp() | ast.Compare() | ast.Name() | ast.Load():
            return True
    return type(node) in _OPERATORS


def _function_hint(node: ast.AST) -> str:
    if not isinstance(node, ast.Call) or _unparse(node.func) in _FUNCTIONS:
        return ""
    return suggestion(_unparse(node.func), _FUNCTIONS)


def _python_name(typed: str) -> str:
    if keyword.iskeyword(typed):
        return typed + _JOINER
    return typed.replace(".", _JOINER)


def _typed_name(name: str) -> str:
    return name.removesuffix(_JOINER).replace(_JOINER, ".")


def _unparse(node: ast.AST) -> str:
    return re.sub(rf"[\w{_JOINER}]+", lambda match: _typed_name(match[0]), ast.unparse(node))
