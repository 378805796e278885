"""Finds the source files behind a compiled kernel, so that an edit to any of them recompiles it."""

import ast
import functools
from pathlib import Path

PACKAGE = Path(__file__).parent
_NAME = "simstudy.estimators"


def module_of(path: Path) -> str:
    return ".".join([_NAME, *path.relative_to(PACKAGE).with_suffix("").parts])


def path_of(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[2:]).with_suffix(".py")


@functools.cache
def syntax_of(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes())


def sources_behind(path: Path) -> list[Path]:
    """This file and the estimators' files that it imports, at any depth."""
    found, waiting = set(), {path}
    while waiting:
        found |= waiting
        waiting = {imported for each in waiting for imported in _imported_by(each)} - found
    return sorted(found)


@functools.cache
def _imported_by(path: Path) -> set[Path]:
    modules = set()
    for node in ast.walk(syntax_of(path)):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
    modules.discard(f"{_NAME}.cache")  # where the machine code is kept changes no result
    paths = {path_of(module) for module in modules if module.startswith(f"{_NAME}.")}
    return {each for each in paths if each.is_file()}
