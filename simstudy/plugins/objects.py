"""Functions and estimators that are given as Python objects, as from a notebook."""

import re
import sys
import types
from typing import Any

from simstudy.records.keys import digest_bytes

OBJECT = re.compile(r"(.+)@([0-9a-f]{16})")
"""How `use` names one: by its own name and a digest of what it does."""

_OF_EVERY_CLASS = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}


def is_object(value: Any) -> bool:
    return callable(value) or hasattr(value, "fit")


def name_object(value: Any) -> str:
    name = getattr(value, "__name__", None) or type(value).__name__
    return f"{name}@{digest_bytes(repr(_content(value, [])).encode())[:16]}"


def pickle_object(value: Any) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(value)


def _content(value: Any, trail: list[int]) -> Any:
    """Unlike its pickle, this is the same after a notebook's cell is run again or its comments are edited."""
    if value is None or isinstance(value, str | bytes | int | float | complex | types.EllipsisType):
        return value
    if isinstance(value, types.ModuleType):
        return value.__name__
    if id(value) in trail:
        return trail.index(id(value))
    if isinstance(value, types.FunctionType | type) and _is_importable(value):
        return value.__module__, value.__qualname__
    parts = _parts(value)
    if parts is None:
        return digest_bytes(pickle_object(value))
    found = [_content(part, [*trail, id(value)]) for part in parts]
    return type(value).__name__, sorted(found, key=repr) if isinstance(value, set | frozenset) else found


def _parts(value: Any) -> Any:
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable
    if isinstance(value, types.FunctionType):
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, cells, used
    if isinstance(value, type):
        return value.__bases__, {
            name: item for name, item in vars(value).items() if name not in _OF_EVERY_CLASS
        }
    if hasattr(value, "py_func"):  # compiled by numba
        return [value.py_func]
    if isinstance(value, staticmethod | classmethod | property):
        return [getattr(value, "__func__", None) or value.fget]  # type: ignore[union-attr]
    if hasattr(value, "get_params"):
        return type(value), value.get_params(deep=False)
    try:
        recipe = value.__reduce_ex__(4)
    except TypeError:
        return None
    return (
        [recipe] if isinstance(recipe, str) else [*recipe[:3], *(list(items or ()) for items in recipe[3:5])]
    )


def _names(code: types.CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, types.CodeType) for name in _names(each))
    return [*code.co_names, *inner]


def _is_importable(value: Any) -> bool:
    module = sys.modules.get(value.__module__) if value.__module__ != "__main__" else None
    return getattr(module, value.__qualname__, None) is value
