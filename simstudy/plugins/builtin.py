"""The signatures of the built-in methods, read from their source: importing them would import numba."""

import ast
from inspect import Parameter
from pathlib import Path

import simstudy


def builtin_arguments(module: str, name: str) -> list[Parameter]:
    """Those after X and y, which are all keyword-only and have literal defaults."""
    path = Path(simstudy.__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py")
    statements = ast.parse(path.read_bytes()).body
    [function] = [each for each in statements if isinstance(each, ast.FunctionDef) and each.name == name]
    return [
        Parameter(
            argument.arg,
            Parameter.KEYWORD_ONLY,
            default=ast.literal_eval(default) if default else Parameter.empty,
        )
        for argument, default in zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True)
    ]
