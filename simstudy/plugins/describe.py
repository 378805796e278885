"""The one door to methods, generators and measures. A user's file is never imported into this process."""

import importlib
import inspect
import json
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from simstudy.errors import InputError, suggestion
from simstudy.estimators.catalog import METHODS, method_function
from simstudy.plugins.dependencies import as_written, relative
from simstudy.plugins.fitted import statsmodels_class
from simstudy.plugins.modules import Source, is_local, search
from simstudy.plugins.objects import OBJECT
from simstudy.plugins.observer import start_observing
from simstudy.plugins.patches import object_changes_libraries, source_changes_libraries
from simstudy.plugins.plugin import Plugin, Signature
from simstudy.plugins.process import Child, Died, give_back, new_child
from simstudy.plugins.r import describe_r

T = TypeVar("T")

OBJECTS = "objects"
"""The folder for pickles of functions given as objects: in a store, and beside an archive's study."""

# `statsmodels_fault` checks its parameters, since they depend on each other.
_OF_STATSMODELS = Signature(open_ended=True, variadic=True)


class Plugins:
    """Describes each `use` of one study once. One child process loads them all, until `close` is called.

    Args:
        folder: The study file's folder.
        objects: The pickles of the plug-ins that were given as objects, by `use`.
    """

    def __init__(self, folder: str, objects: dict[str, bytes] | None = None) -> None:
        self.folder = folder
        self.objects = objects or {}
        self.described: dict[str, Plugin] = {}
        self._child: Child | None = None

    def __getitem__(self, use: str) -> Plugin:
        if use not in self.described:
            self.described[use] = self._describe(use)
        return self.described[use]

    def apart(self, use: str, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(*arguments)`, computed in the child, since it runs the code of `use`."""
        self._child = self._child or new_child()
        try:
            return self._child.call(function, *arguments)
        except BaseException as error:
            self._child.close()
            self._child = None
            if isinstance(error, Died):
                raise InputError(f"cannot load {use}: {error} while importing it") from None
            raise

    def close(self) -> None:
        """Be done with the child. It goes on as a worker, unless a plug-in has changed its libraries."""
        if self._child is None:
            return
        if any(plugin.changes_libraries for plugin in self.described.values()):
            self._child.close()
        else:
            give_back(self._child)
        self._child = None

    def _describe(self, use: str) -> Plugin:
        if use in METHODS:
            return builtin_plugin(use, method_function(use), self.folder)
        if OBJECT.fullmatch(use):
            plugin = Plugin(use, "python", self.folder, pickled=self._pickle(use))
            return self.apart(use, _load_to_describe, plugin)
        place, _, name = use.rpartition(":")
        if place.endswith((".R", ".r")) and name:
            file = relative(str(_existing(use, self.folder)), self.folder)
            return self.apart(use, describe_r, Plugin(use, "r", self.folder, file, name))
        if not place or place.endswith(":") or not all(part.isidentifier() for part in name.split(".")):
            form = "Your own is written file.py:name, file.R:name or package.module:name."
            hint = _likely_method(use)
            raise InputError(f"there is no method '{use}'.{hint} Built in: {', '.join(METHODS)}. {form}")
        return self.apart(use, _locate_and_describe, use, self.folder)

    def _pickle(self, use: str) -> bytes:
        if use not in self.objects:
            digest = use.rpartition("@")[2]
            path = Path(self.folder, OBJECTS, f"{digest}.pickle")
            if not path.is_file():
                raise InputError(f"{use} was given as a Python object, which is not at hand.")
            self.objects[use] = path.read_bytes()
        return self.objects[use]


@cache
def builtin_plugin(name: str, function: Callable[..., Any], folder: str) -> Plugin:
    """One of simstudy's own methods or measures, which stores know by `name` alone."""
    signature = _signature(inspect.signature(function).parameters.values())
    return Plugin(name, "builtin", folder, function.__module__, function.__name__, signature=signature)


def _existing(use: str, folder: str) -> Path:
    path = Path(folder, Path(use.rpartition(":")[0]).expanduser())
    if not path.is_file():
        raise InputError(f"cannot load {use}: there is no file {path} (paths are relative to the study file)")
    return path


def _locate_and_describe(use: str, folder: str) -> Plugin:
    importlib.invalidate_caches()
    return _load_to_describe(_locate(use, folder))


def _locate(use: str, folder: str) -> Plugin:
    place, _, name = use.rpartition(":")
    if place == "__main__":
        raise InputError(
            f"cannot load {use}: workers cannot import a script or notebook. Give the function itself"
        )
    if not place.endswith(".py"):
        return Plugin(use, "python", folder, place, name, (folder,))
    path = Path(as_written(_existing(use, folder)))
    if path.is_symlink():  # as for a script, its helpers are those beside its target
        path = path.resolve()
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    parts = path.relative_to(root).with_suffix("").parts
    is_in_package = len(parts) > 1 and all(part.isidentifier() for part in parts)
    if is_in_package and not _is_taken(parts[0]):
        return Plugin(use, "python", folder, ".".join(parts), name, (str(root), str(path.parent), folder))

    # Under its own name where it can be, so that a process pool's workers can import it too.
    module = path.stem
    if "." in module or _is_taken(module):
        module = "plugin_" + re.sub(r"\W", "_", module)
    sources = {module: Source(str(path), path.read_bytes())}
    return Plugin(use, "python", folder, module, name, (str(path.parent), folder), sources)


def _is_taken(module: str) -> bool:
    spec = search(module)
    return module in sys.modules or (spec is not None and not is_local(spec))


def _load_to_describe(plugin: Plugin) -> Plugin:
    start_observing()  # before any library is imported, since this process may go on as a worker
    namespace = plugin.namespace()
    with warnings.catch_warnings(), namespace.active():
        target = plugin.load(namespace)
        imports = namespace.complete_snapshot(plugin.module, plugin.name.partition(".")[0])
        changes_libraries = any(map(_changes_libraries, namespace.sources.values()))
        if plugin.pickled:
            changes_libraries |= object_changes_libraries(target)
    plugin = replace(
        plugin, sources=namespace.sources, imports=tuple(sorted(imports)), changes_libraries=changes_libraries
    )
    if statsmodels_class(target):
        return replace(plugin, signature=_OF_STATSMODELS, is_statsmodels=True)

    is_estimator = hasattr(target, "fit") and (inspect.isclass(target) or not callable(target))
    if inspect.isclass(target) and not is_estimator:
        raise InputError(f"{plugin.use} is a class with no fit method, so it is not a scikit-learn regressor")
    signature = _signature(_parameters(plugin, target, is_estimator))
    return replace(plugin, signature=signature, estimator=is_estimator)


def _changes_libraries(source: Source) -> bool:
    """A compiled module counts, since a process can hold only one copy of it and of its variables."""
    return not source.is_python or source_changes_libraries(source.text)


def _parameters(plugin: Plugin, target: Any, is_estimator: bool) -> Iterable[inspect.Parameter]:
    """Those of a function or a class, or the settings of an estimator that is given as an instance."""
    if is_estimator and not inspect.isclass(target):
        settings = target.get_params() if hasattr(target, "get_params") else {}
        return [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=value)
            for name, value in settings.items()
            if name.isidentifier()
        ]
    try:
        return inspect.signature(target).parameters.values()
    except (TypeError, ValueError):
        raise InputError(f"{plugin.use} cannot be called") from None


def _signature(parameters: Iterable[inspect.Parameter]) -> Signature:
    parameters = list(parameters)
    kinds = [each.kind for each in parameters]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    defaults = {}
    for each in named:
        with suppress(TypeError, ValueError):  # it has no default that is plain data
            defaults[each.name] = json.loads(json.dumps(each.default))
    return Signature(
        names=tuple(each.name for each in named),
        positional=sum(each.kind != each.KEYWORD_ONLY for each in named),
        required=tuple(each.name for each in named if each.default is each.empty),
        defaults=defaults,
        open_ended=inspect.Parameter.VAR_KEYWORD in kinds,
        variadic=inspect.Parameter.VAR_POSITIONAL in kinds,
    )


def _likely_method(use: str) -> str:
    if "::" in use:
        return " Write one colon. A function of an R package must be called from an R file of yours."
    if ":" in use:
        return ""
    if use.endswith((".py", ".R", ".r")):
        return f" Name the function too, as in {use}:fit."
    module, _, name = use.rpartition(".")
    return f" Did you mean '{module}:{name}'?" if module else suggestion(use, METHODS)
