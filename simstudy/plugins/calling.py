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

from simstudy.estimators.catalog import METHODS
from simstudy.plugins.dependencies import Dependencies
from simstudy.plugins.modules import Source
from simstudy.plugins.observer import Observer
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.process import SCRATCH
from simstudy.plugins.seeding import GlobalGenerators, KeptGenerators, seeded_apart

_MOST_WARNINGS = 10
_LONGEST_MESSAGE = 500

global_generators = GlobalGenerators()


def one_line(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_MESSAGE]


class Loaded:
    """A plug-in in this process. `seconds` and `warnings` describe its calls since the last `begin`."""

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        self.seconds = 0.0
        self.warnings: dict[str, None] = {}

    def begin(self) -> None:
        self.seconds, self.warnings = 0.0, {}

    def seed(self, key: str, replication: int, afresh: bool) -> None:
        """Before each call. `afresh` marks the first replication since `must_repeat` was last asked."""
        raise NotImplementedError

    def call(self, arguments: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        raise NotImplementedError

    def dependencies(self) -> Dependencies:
        raise NotImplementedError

    def must_repeat(self) -> bool:
        """Whether any call since this was last asked may have used an unseeded random generator."""
        return False

    def import_libraries(self) -> None:
        """Do ahead of time what would slow a first call."""

    def warn(self, text: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings[one_line(text)] = None


class LoadedPython(Loaded):
    """Calls must be made inside `warnings.catch_warnings`, since they set the filters."""

    _calling: ClassVar["LoadedPython | None"] = None

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self.namespace, self._observer = plugin.namespace(), Observer(plugin, plugin.home)
        self.namespace.importing = self._importing
        self._kept = KeptGenerators(with_numba=not plugin.is_trusted)
        self._filters: Any = None
        self._show: Any = self._note_warning
        self._is_loaded = self._just_seeded = False
        # `np.seterr` lives in a context variable, so each call gets a copy of the context after loading.
        self._context = contextvars.copy_context()
        with warnings.catch_warnings(), seeded_apart(plugin.use), self._watched():
            self.target = self._context.run(plugin.load, self.namespace)
        self._is_loaded = True
        self._function = self._fit_estimator if plugin.estimator else self.target
        if plugin.is_builtin:
            if plugin.use in METHODS:
                self._observer.found[f"builtin {plugin.use}"] = str(METHODS[plugin.use].version)
            if compiling := sys.modules.get("simstudy.estimators.compiling"):
                compiling.compile_kernels()  # now, since a first fit should not be timed with it or time out
        self._kept.find(self._scopes(), at_loading=True)

    def seed(self, key: str, replication: int, afresh: bool) -> None:
        if self.plugin.is_builtin:
            return
        if afresh or global_generators.in_use:
            global_generators.seed(key, replication)
            self._just_seeded = afresh
        if self._kept:
            self._kept.seed(key, replication)

    def call(self, arguments: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        if warnings.filters != self._filters or warnings.showwarning is not self._show:
            warnings.resetwarnings()
            warnings.simplefilter("always")
            self._filters, warnings.showwarning = list(warnings.filters), self._show
        outer = LoadedPython._calling  # a measure can have the data drawn again in the middle of its call
        if not self.plugin.is_builtin:
            LoadedPython._calling = self
            self.namespace.activate()
            Observer.watching, self._observer.call_began = self._observer, time()
        start = perf_counter()
        try:
            return self._context.copy().run(self._function, *arguments, **parameters)
        finally:
            self.seconds += perf_counter() - start
            LoadedPython._calling, Observer.watching = outer, outer._observer if outer else None
            if outer:
                outer.namespace.activate()
            if self._just_seeded:  # so its use of the global generators calls for no repeat
                self._just_seeded = False
                global_generators.newly_used()

    def dependencies(self) -> Dependencies:
        return self._observer.dependencies()

    def must_repeat(self) -> bool:
        return not self.plugin.is_builtin and (
            self._kept.find(self._scopes()) | global_generators.newly_used()
        )

    def import_libraries(self) -> None:
        with warnings.catch_warnings(action="ignore"), self.namespace.active():
            for name in self.plugin.imports:
                if name not in self.plugin.sources:
                    with suppress(Exception):
                        self._context.copy().run(import_module, name)
        self._kept.find(self._scopes())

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
        return scopes | ({"": getattr(self.target, "__globals__", {})} if self.plugin.pickled else {})

    @contextmanager
    def _watched(self) -> Iterator[None]:
        Observer.watching = None if self.plugin.is_builtin else self._observer
        try:
            with self.namespace.active():
                yield
        finally:
            Observer.watching = None

    def _importing(self, module: str, source: Source) -> Any:
        watching, Observer.watching = Observer.watching, None
        self._observer.imported(module, source)
        if b"numba" in source.text and b"cache" in source.text and SCRATCH in os.environ:
            # numba's cache overlooks edits to a callee or a constant, so start with an empty one.
            with suppress(ImportError):
                import_module("numba").config.CACHE_DIR = os.environ[SCRATCH]
        Observer.watching = watching
        return seeded_apart(module) if self._is_loaded else nullcontext()

    def _note_warning(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        """Those of imports and of the garbage collector depend on the worker's past, not on this call."""
        if category is not ResourceWarning and not _is_importing():
            self.warn(f"{category.__name__}: {message}")


def own_copy(parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        name: copy.deepcopy(value) if isinstance(value, (list, dict)) else value
        for name, value in parameters.items()
    }


def _is_importing() -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
