"""The methods that a study file can name, each with the version of its results."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from simstudy.estimators.parameters import check_parameters


class BuiltinMethod(NamedTuple):
    """Where a method is, and which results it gives.

    Attributes:
        module: The module under `simstudy.estimators` that has the function `fit_NAME`.
        version: Raise it whenever the method's fits change. Stored fits of another version are stale.
    """

    module: str
    version: int


METHODS = {
    "esl_lasso": BuiltinMethod("rivals.esl_lasso", version=2),
    "forward_stepwise": BuiltinMethod("rivals.forward_stepwise", version=2),
    "huber_lasso": BuiltinMethod("rivals.huber_lasso", version=2),
    "lad_lasso": BuiltinMethod("lad_lasso", version=3),
    "ls_lasso": BuiltinMethod("rivals.ls_lasso", version=2),
    "m": BuiltinMethod("rivals.m", version=2),
    "mm": BuiltinMethod("rivals.mm", version=2),
    "mte": BuiltinMethod("mte", version=5),
    "oracle": BuiltinMethod("rivals.oracle", version=3),
    "relaxed_lasso": BuiltinMethod("rivals.relaxed_lasso", version=2),
    "sparse_lts": BuiltinMethod("rivals.sparse_lts", version=2),
}


_METHOD_OF_CLASS = {"MTELasso": "mte", "LADLasso": "lad_lasso"}


def methods_behind(names: Iterable[str]) -> set[str]:
    """The methods that these names use: a method's own name, or the full name of one of our classes."""
    found = set()
    for name in names:
        class_name = name.rpartition(".")[2]
        if name in METHODS:
            found.add(name)
        elif name.startswith("simstudy.") and class_name in _METHOD_OF_CLASS:
            found.add(_METHOD_OF_CLASS[class_name])
    return found


def method_module(name: str) -> str:
    """The full name of the module that has this method."""
    return f"simstudy.estimators.{METHODS[name].module}"


def method_function(name: str) -> Callable[..., Any]:
    """The function `fit_NAME(X, y, **parameters)`. Its module is imported only now."""
    return pkgutil.resolve_name(f"{method_module(name)}:fit_{name}")


def check_method(name: str, parameters: Mapping[str, Any]) -> None:
    """Raise ValueError, naming the parameter and its choices, at the first value that is not allowed."""
    check_parameters(method_function(name).rules, parameters)  # type: ignore[attr-defined]


def method_summary(name: str) -> str:
    """The first line of the method's docstring."""
    first_line = str(method_function(name).__doc__).partition("\n")[0]
    return first_line.rstrip(".")
