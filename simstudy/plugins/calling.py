"""Calling a plug-in so that no call depends on those before it."""

import contextvars
import copy
import inspect
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from time import perf_counter, time
from typing import Any, ClassVar

from simstudy.estimators.catalog import METHODS, method_function
from simstudy.estimators.compiling import compile_kernels, seconds_compiling
from simstudy.plugins.dependencies import Dependencies
from simstudy.plugins.fitted import method_of_statsmodels
from simstudy.plugins.modules import Namespace, Source
from simstudy.plugins.observer import Observer
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.process import SCRATCH
from simstudy.plugins.seeding import (
    DrawsOnImport,
    KeptGenerators,
    global_generators,
    seed_globals,
    seeded_apart,
)

_MOST_WARNINGS = 10
_LONGEST_MESSAGE = 500
_LENIENT = [("always", None, Warning, None, 0)]  # filters that record every warning


def one_line(text: str) -> str:
    """A message as it is stored."""
    return " ".join(text.split())[:_LONGEST_MESSAGE]


class Loaded:
    """A plug-in in this process.

    Attributes:
        plugin: What was loaded.
        seconds: The time of its calls since the last `begin`.
        warnings: The texts of their warnings, as an ordered set.
    """

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        self.seconds = 0.0
        self.warnings: dict[str, None] = {}

    def begin(self) -> None:
        """Start a fit, which may take several calls."""
        self.seconds = 0.0
        self.warnings = {}

    def seed(self, key: str, replication: int) -> None:
        """Seed the random generators that the next call may use."""
        raise NotImplementedError

    def call(self, arguments: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        raise NotImplementedError

    def dependencies(self) -> Dependencies:
        """What its calls have depended on so far."""
        raise NotImplementedError

    def generators_found(self) -> int:
        """A count that grows when a call has used a generator that was not seeded, and must be repeated."""
        return 0

    def import_libraries(self) -> None:
        """Do ahead of time what would slow a first call."""

    def warn(self, text: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings[one_line(text)] = None


class LoadedPython(Loaded):
    """A Python plug-in with modules of its own.

    Calls must be made inside `warnings.catch_warnings`, since they set the filters.

    Args:
        plugin: What to load.
        seed_key: Seeds what its modules draw as they are imported.
        generator: For a method or a measure, the generator of its data.
    """

    _calling: ClassVar["LoadedPython | None"] = None

    def __init__(self, plugin: Plugin, seed_key: str, generator: Loaded | None = None) -> None:
        super().__init__(plugin)
        of_generator = generator._draws_on_import if isinstance(generator, LoadedPython) else None
        self._draws_on_import: DrawsOnImport = DrawsOnImport(of_generator)
        self.namespace = plugin.namespace()
        self.namespace.importing = self._importing
        self._observer = Observer(plugin, plugin.home)
        self._kept = KeptGenerators()
        self._is_builtin = plugin.is_builtin
        self._is_loaded = False
        self._has_libraries = False
        self._is_first_call = True
        # `np.seterr` lives in a context variable, so each call gets a copy of the context after loading.
        self._context = contextvars.copy_context()
        with warnings.catch_warnings(), seeded_apart(seed_key), self._watched():
            warnings.resetwarnings()
            warnings.simplefilter("ignore")
            self.target = self._context.run(plugin.load, self.namespace)
            self._filters = _filters_for_calls()
        self._is_loaded = True
        self._function = self.target
        if plugin.estimator:
            self._function = self._fit_estimator
        elif plugin.is_statsmodels:
            self._function = method_of_statsmodels(self.target, lambda: self.warnings)
        if plugin.is_builtin and plugin.use in METHODS:
            self._observer.found[f"builtin {plugin.use}"] = str(METHODS[plugin.use].version)
        self._kept.find(self._scopes(), at_loading=True)

    def seed(self, key: str, replication: int) -> None:
        if self._is_builtin:
            return
        if global_generators.in_use:
            seed_globals(key, replication)
        elif self._is_first_call:
            global_generators.seed_first_call(key, replication)
        if self._kept.count:
            self._kept.seed(key, replication)

    def call(self, arguments: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        outer = LoadedPython._calling  # a measure can have the data drawn again in the middle of its call
        self._enter()
        start = perf_counter() - seconds_compiling()
        try:
            return self._context.copy().run(self._function, *arguments, **parameters)
        finally:
            self.seconds += perf_counter() - seconds_compiling() - start
            LoadedPython._calling = None
            Observer.watching = None
            if self._filters is not _LENIENT:  # they must not reach other code, such as a model's `predict`
                _use_filters(_LENIENT)
            if self._is_first_call and not self._is_builtin:
                self._is_first_call = False
                global_generators.after_first_call()
            if outer:
                outer._enter()

    def dependencies(self) -> Dependencies:
        return self._observer.dependencies()

    def generators_found(self) -> int:
        if self._is_builtin:
            return 0
        self._kept.find(self._scopes())
        return self._kept.count + global_generators.were_used_unseeded()

    def import_libraries(self) -> None:
        if self._has_libraries:
            return
        self._has_libraries = True
        libraries = [name for name in self.plugin.imports if name not in self.plugin.sources]
        with warnings.catch_warnings(action="ignore"), seeded_apart(self.plugin.use), self.namespace.active():
            for name in libraries:
                with suppress(Exception):  # the call that needs it will say so
                    self._context.copy().run(import_module, name)
            for method in self.plugin.builtin_methods:
                method_function(method)
                compile_kernels()

    def _enter(self) -> None:
        """Make this the plug-in whose code is running."""
        LoadedPython._calling = self
        _use_filters(self._filters)
        if self._is_builtin:
            Namespace.deactivate()
        else:
            self.namespace.activate()
            self._observer.call_began = time()
            Observer.watching = self._observer

    def _fit_estimator(self, /, *data: Any, **parameters: Any) -> Any:
        if inspect.isclass(self.target):
            model: Any = self.target(**parameters)
        else:
            model = import_module("sklearn.base").clone(self.target, safe=False)
            if parameters:
                model.set_params(**parameters)
        model.fit(*data)
        return model

    def _scopes(self) -> dict[str, Any]:
        scopes = {name: vars(module) for name, module in self.namespace.modules.items()}
        if self.plugin.pickled:
            scopes[""] = getattr(self.target, "__globals__", {})
        return scopes

    @contextmanager
    def _watched(self) -> Iterator[None]:
        Observer.watching = None if self.plugin.is_builtin else self._observer
        try:
            with self.namespace.active():
                yield
        finally:
            Observer.watching = None

    @contextmanager
    def _importing(self, module: str, source: Source) -> Iterator[None]:
        watching = Observer.watching
        Observer.watching = None
        self._observer.imported(module, source)
        if b"numba" in source.text and b"cache" in source.text and SCRATCH in os.environ:
            # numba's cache overlooks edits to a callee or a constant, so start with an empty one.
            with suppress(ImportError):
                import_module("numba").config.CACHE_DIR = os.environ[SCRATCH]
        Observer.watching = watching
        seeding = seeded_apart(module) if self._is_loaded else nullcontext()
        with seeding, self._draws_on_import.compared(source.path):
            yield


def _filters_for_calls() -> list[Any]:
    """A warning that the code just loaded has made an error stays one. Every other is recorded."""
    filters = [(action if action == "error" else "always", *rest) for action, *rest in warnings.filters]
    if all(action == "always" for action, *_ in filters):
        return _LENIENT
    return filters + _LENIENT


def _use_filters(filters: list[Any]) -> None:
    if warnings.filters != filters or warnings.showwarning is not _note_warning:
        warnings.resetwarnings()
        warnings.filters[:] = filters  # type: ignore[index]
        warnings.showwarning = _note_warning


def _note_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    """Those of imports and of the garbage collector depend on the worker's past, not on this call."""
    if LoadedPython._calling and category is not ResourceWarning and not _is_importing():
        LoadedPython._calling.warn(f"{category.__name__}: {message}")


def own_copy(parameters: dict[str, Any]) -> dict[str, Any]:
    """A copy that a plug-in may change."""
    copied = parameters.copy()
    for name, value in parameters.items():
        if isinstance(value, (list, dict)):
            copied[name] = copy.deepcopy(value)
    return copied


def _is_importing() -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
