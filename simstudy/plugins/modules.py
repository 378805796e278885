"""A plug-in's own modules, imported from a snapshot of their source.

The code that runs is then the code that was fingerprinted: on a machine that lacks the files, after an edit
in the middle of a run, and whatever `__pycache__` holds.
"""

import site
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType

_INSTALLED = (*site.getsitepackages(), sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))


@dataclass(frozen=True)
class Source:
    """One module. `folders` is where a package's modules are, and None for a plain module."""

    path: str
    text: bytes
    folders: tuple[str, ...] | None = None

    @classmethod
    def read(cls, spec: ModuleSpec) -> "Source":
        folders = None if spec.submodule_search_locations is None else tuple(spec.submodule_search_locations)
        if spec.origin is None and folders:  # a namespace package
            return cls(folders[0], b"", folders)
        return cls(str(spec.origin), Path(str(spec.origin)).read_bytes(), folders)

    @property
    def is_python(self) -> bool:
        return self.path.endswith(".py") or not self.text


def search(name: str, folders: Sequence[str] | None = None) -> ModuleSpec | None:
    """Where Python would find a module, without importing it or its parents."""
    finders = (
        finder
        for finder in sys.meta_path
        if not isinstance(finder, Namespace) and hasattr(finder, "find_spec")
    )
    return next(filter(None, (finder.find_spec(name, folders) for finder in finders)), None)


def is_local(spec: ModuleSpec) -> bool:
    """Whether a module is the user's to edit, rather than part of Python or of an installed package."""
    place = spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)
    if place is None or {"site-packages", "dist-packages"} & set(Path(place).parts):
        return False
    return not any(Path(place).is_relative_to(root) for root in _INSTALLED)


class Namespace:
    """Inside `with`, imports see one plug-in's modules; outside, none of them.

    So two plug-ins may each have a `helpers.py`, and two that share a file share no global variable. Local
    modules that `sources` lacks are added to it as they are imported.
    """

    def __init__(self, folders: Sequence[str], sources: dict[str, Source]) -> None:
        self.sources = sources
        self.modules: dict[str, ModuleType] = {}
        self._path = [folders[0], *sys.path, *folders[1:]]

    def __enter__(self) -> None:
        sys.path, self._path = self._path, sys.path
        sys.meta_path.insert(0, self)
        sys.modules.update(self.modules)

    def __exit__(self, *_: object) -> None:
        sys.path, self._path = self._path, sys.path
        sys.meta_path.remove(self)
        for name in self.modules:
            sys.modules.pop(name, None)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in self.sources:
            spec = search(name, path)
            if spec is None or not is_local(spec):
                return spec
            self.sources[name] = Source.read(spec)
        source = self.sources[name]
        if not source.is_python:
            return None
        folders = None if source.folders is None else list(source.folders)
        return spec_from_file_location(name, source.path, loader=self, submodule_search_locations=folders)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Asks for an ordinary module."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        source = self.sources[name]
        exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))
        self.modules[name] = sys.modules[name]
