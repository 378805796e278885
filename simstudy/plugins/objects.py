"""Functions and estimators that are given as Python objects, as from a notebook.

Such an object travels to the workers as a pickle, and goes by a digest of what it does. Both cover the
variables of any of the user's modules that it uses, since the session may have given them other values.
"""

import functools
import io
import operator
import re
import sys
import types
from abc import ABCMeta
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from simstudy.plugins.modules import is_local
from simstudy.records.keys import digest_bytes

OBJECT = re.compile(r"(.+)@([0-9a-f]{16})")
"""How `use` names one: by its own name and a digest of what it does."""
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

_OF_EVERY_CLASS = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_DEFAULTS = ("__defaults__", "__kwdefaults__")
_CACHED_FUNCTION = type(functools.cache(len))


class PackedObject(NamedTuple):
    """An object's name, which matches `OBJECT`, and its pickle."""

    use: str
    pickled: bytes


def is_object(value: Any) -> bool:
    """Whether a value in a study is a function or an estimator."""
    return callable(value) or hasattr(value, "fit")


def pack_object(value: Any) -> PackedObject:
    """Name and pickle a function or an estimator. Raises whatever pickling it raises."""
    reader = _Reader()
    content = reader.content(value)
    settings = reader.settings()
    if settings:
        content = content, [setting.content for setting in settings]
    name = getattr(value, "__name__", None) or type(value).__name__
    use = f"{name}@{digest_bytes(repr(content).encode())[:16]}"
    # Loading this list makes the assignments, and the object is its last item.
    steps = [*(_Call(assign, (each.owner, each.name, each.value)) for each in settings), value]
    if _holds_bytecode(steps):
        steps.insert(0, _Call(require_python, (PYTHON,)))
    return PackedObject(use, pickle_object(_Call(operator.getitem, (steps, -1))))


def _holds_bytecode(value: Any) -> bool:
    parts: list[Any] = []
    pickle_object(value, parts.append)
    return any(isinstance(part, types.CodeType) for part in parts)


def require_python(saved_by: str) -> None:
    """Refuse the bytecode of another version, which Python would run unchecked and with any result.

    Stored pickles call this, so it must keep its name and its module.
    """
    if saved_by != PYTHON:
        raise RuntimeError(
            f"it was saved by Python {saved_by}, and cannot run in Python {PYTHON}. "
            f"Use Python {saved_by}, or run the study again from its notebook or script."
        )


def assign(owner: Any, name: str, value: Any) -> None:
    """Set an attribute, unless it is like this already: code may tell the original by its identity.

    Stored pickles call this, so it must keep its name and its module.
    """
    with suppress(Exception):  # there is no such attribute yet, or one that cannot be read
        if _Reader().content([getattr(owner, name)]) == _Reader().content([value]):
            return
    setattr(owner, name, value)


@dataclass(frozen=True)
class _Call:
    """Is unpickled as the result of a call."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def pickle_object(value: Any, visit: Callable[[Any], None] = lambda _: None) -> bytes:
    """Pickle as cloudpickle does. `visit` is called with each part that is more than plain data."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            visit(item)
            if isinstance(item, _CACHED_FUNCTION) and not _is_importable(item):  # it would go by name alone
                options = item.cache_parameters()
                decorator = _Call(functools.lru_cache, (options["maxsize"], options["typed"]))
                return operator.call, (decorator, item.__wrapped__)
            return super().reducer_override(item)

    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()


class _Setting(NamedTuple):
    """A variable of one of the user's modules, or an attribute of a function or class that it defines."""

    owner: Any
    name: str
    value: Any
    content: Any


class _Reader:
    """Turns an object into plain data. Unlike a pickle, these are the same after its cell is run again."""

    def __init__(self) -> None:
        self._modules: list[types.ModuleType] = []  # those of the user's that have been met

    def content(self, value: Any, trail: tuple[int, ...] = ()) -> Any:
        """`trail` has the ids of the objects that hold this one."""
        if value is None or isinstance(value, str | bytes | int | float | complex | types.EllipsisType):
            return value
        if isinstance(value, types.ModuleType):
            self._meet(value.__name__)
            return value.__name__
        if id(value) in trail:
            return trail.index(id(value))
        if isinstance(value, types.FunctionType | type) and _is_importable(value):
            self._meet(value.__module__)
            return value.__module__, value.__qualname__
        parts = self._parts(value, is_outermost=not trail)
        if parts is None:
            return digest_bytes(pickle_object(value))
        contents = [self.content(part, (*trail, id(value))) for part in parts]
        if isinstance(value, set | frozenset):
            contents.sort(key=repr)
        return type(value).__name__, contents

    def settings(self) -> list[_Setting]:
        """What a worker must assign, to have the modules that were met as they are here."""
        found = []
        for module in self._modules:  # reading one may add others
            for name, value in _public_items(module):
                if isinstance(value, types.ModuleType):
                    self._meet(value.__name__)
                elif _is_importable(value) and value.__qualname__ == name:
                    # It is as the module's source defines or imports it.
                    self._meet(value.__module__)
                    if value.__module__ == module.__name__:
                        found += [self._setting(value, *pair) for pair in _assignable_attributes(value)]
                else:
                    found.append(self._setting(module, name, value))
        return [setting for setting in found if setting]

    def _setting(self, owner: Any, name: str, value: Any) -> _Setting | None:
        """None for what cannot travel, such as an open file. The worker's import makes its own."""
        try:
            pickle_object(value)
            return _Setting(owner, name, value, (owner.__name__, name, self.content(value, (id(owner),))))
        except Exception:
            return None

    def _meet(self, name: str) -> None:
        module = sys.modules.get(name)
        spec = getattr(module, "__spec__", None)
        if module and spec and name != "__main__" and is_local(spec) and module not in self._modules:
            self._modules.append(module)

    def _parts(self, value: Any, is_outermost: bool) -> Any:
        """The things that an object consists of, or None if only its pickle can tell."""
        if isinstance(value, list | tuple | set | frozenset):
            return value
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, types.CodeType):
            for name in value.co_names:  # it may import a module when it is called
                self._meet(name)
            return value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable
        if isinstance(value, types.FunctionType):
            return _parts_of_function(value)
        if isinstance(value, type):
            members = {name: item for name, item in vars(value).items() if name not in _OF_EVERY_CLASS}
            return value.__bases__, members
        if hasattr(value, "py_func"):  # compiled by numba
            return [value.py_func]
        if isinstance(value, _CACHED_FUNCTION):
            return [value.__wrapped__]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [value.fget]
        if hasattr(value, "get_params"):
            return _parts_of_estimator(value, is_outermost)
        return _parts_by_pickle(value)


def _parts_of_function(function: types.FunctionType) -> list[Any]:
    scope = function.__globals__
    used = {name: scope[name] for name in _names(function.__code__) if name in scope}
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = [function.__code__, function.__defaults__, function.__kwdefaults__, closure, used]
    attributes = dict(_public_items(function))
    if attributes:
        parts.append(attributes)
    return parts


def _parts_of_estimator(estimator: Any, is_outermost: bool) -> list[Any]:
    """A method is cloned before each fit, but a model that it uses keeps what it has learnt."""
    parameters = estimator.get_params(deep=False)
    parts = [type(estimator), parameters]
    learnt = {name: item for name, item in _public_items(estimator) if name not in parameters}
    if learnt and not is_outermost:
        parts.append(learnt)
    return parts


def _parts_by_pickle(value: Any) -> list[Any] | None:
    try:
        recipe = value.__reduce_ex__(4)
    except TypeError:
        return None
    if isinstance(recipe, str):  # it is pickled by name
        return [recipe]
    # After the constructor, its arguments and the state come iterators over any items.
    return [*recipe[:3], *(list(items or ()) for items in recipe[3:5])]


def _names(code: types.CodeType) -> list[str]:
    """The global names that this code, or any function inside it, may use."""
    inner = (name for each in code.co_consts if isinstance(each, types.CodeType) for name in _names(each))
    return [*code.co_names, *inner]


def _public_items(value: Any) -> list[tuple[str, Any]]:
    """Its attributes, without those that Python keeps for itself."""
    items = getattr(value, "__dict__", {}).items()
    return [(name, item) for name, item in items if name.isidentifier() and not name.startswith("__")]


def _assignable_attributes(value: Any) -> list[tuple[str, Any]]:
    """Those of a plain function or class that a session may have set. One with a metaclass keeps its own."""
    if type(value) not in (types.FunctionType, type, ABCMeta):
        return []
    found = []
    for name, item in _public_items(value):
        is_data = not callable(item) and not hasattr(item, "__get__")
        if is_data or getattr(item, "__module__", None) == "__main__":
            found.append((name, item))
    return found + [(name, getattr(value, name)) for name in _DEFAULTS if getattr(value, name, None)]


def _is_importable(value: Any) -> bool:
    module = getattr(value, "__module__", None)
    name = getattr(value, "__qualname__", None)
    if module == "__main__" or not isinstance(module, str) or not isinstance(name, str):
        return False
    return getattr(sys.modules.get(module), name, None) is value
