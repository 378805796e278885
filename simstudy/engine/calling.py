"""Calling a plug-in so that no call depends on those before it."""

import copy
import random
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np

from simstudy.data.streams import seed_words, stream
from simstudy.plugins.plugin import Plugin

_MOST_WARNINGS = 10
_LONGEST_MESSAGE = 500


def one_line(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_MESSAGE]


class Loaded:
    """A plug-in in this process. After each call, `seconds` and `warnings` describe that call."""

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        self.namespace = plugin.code.namespace()
        self.seconds = 0.0
        self.warnings: dict[str, None] = {}
        self._streams: list[Any] = []
        self.seed(plugin.code.use, 0)
        with warnings.catch_warnings(), np.errstate():
            self.target = plugin.code.load(self.namespace)
            self._floating_point_policy: dict[str, Any] = dict(np.geterr())
        kinds = np.random.Generator | np.random.RandomState | random.Random
        values = (value for module in self.namespace.modules.values() for value in vars(module).values())
        self._streams = [value for value in values if isinstance(value, kinds)]

    def import_libraries(self) -> None:
        """Do ahead of time the imports inside the plug-in's functions."""
        with self.namespace, warnings.catch_warnings(action="ignore"), np.errstate():
            for name in self.plugin.code.imports:
                if name not in self.plugin.code.sources:
                    with suppress(Exception):
                        import_module(name)

    def seed(self, key: str, replication: int) -> None:
        """Seed the global generators, and any that the plug-in keeps in a global variable."""
        words = seed_words(f"{key} global", replication)
        np.random.seed(words)
        random.seed(int.from_bytes(words.tobytes()) + (1 << 128))  # the same words would give numpy's stream
        for place, kept in enumerate(self._streams):
            _reseed(kept, stream(f"{key} kept {place}", replication))

    def call(self, function: Any, arguments: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        self.warnings = {}
        with (
            self.namespace,
            warnings.catch_warnings(action="always"),
            np.errstate(**self._floating_point_policy),
        ):
            warnings.showwarning = self._note_warning
            start = perf_counter()
            try:
                return function(*arguments, **parameters)
            finally:
                self.seconds = perf_counter() - start

    def _note_warning(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        """Those of imports and of the garbage collector depend on the worker's past, not on this call."""
        if len(self.warnings) < _MOST_WARNINGS and category is not ResourceWarning and not _is_importing():
            self.warnings[one_line(f"{category.__name__}: {message}")] = None


def own_copy(parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        name: copy.deepcopy(value) if isinstance(value, list | dict) else value
        for name, value in parameters.items()
    }


def _reseed(kept: Any, fresh: np.random.Generator) -> None:
    words = fresh.integers(2**32, size=4)
    if isinstance(kept, np.random.Generator):
        kept.bit_generator.state = type(kept.bit_generator)(words).state
    else:
        kept.seed(words.tobytes() if isinstance(kept, random.Random) else words)


def _is_importing() -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
