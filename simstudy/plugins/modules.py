"""A plug-in's own modules, imported from a snapshot of their source.

The code that runs is then the code that is recorded: on a machine that lacks the files, after an edit in the
middle of a run, and whatever `__pycache__` holds.
"""

import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import cache_from_source, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import ClassVar

from simstudy.plugins.syntax import ANY_MODULE, read_source


def _installed_folders() -> tuple[str, ...]:
    """Where Python, its packages and simstudy are, each as written and with its links followed."""
    folders = {*site.getsitepackages(), sysconfig.get_path("stdlib"), str(Path(__file__).parents[1])}
    folders.update(entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))
    folders.discard(sys.prefix)  # Windows lists it, and a study may lie inside
    folders.add(str(Path(sys.base_prefix, "DLLs")))  # where Windows keeps compiled standard modules
    folders.update([os.path.realpath(folder) for folder in folders])
    # PYTHONPYCACHEPREFIX moves their compiled files elsewhere.
    folders.update([str(Path(cache_from_source(Path(folder, "any.py"))).parent) for folder in folders])
    return tuple(os.path.normcase(folder + os.sep) for folder in folders)


_INSTALLED = _installed_folders()


@dataclass(frozen=True)
class Source:
    """One of the user's modules, or an R file.

    Attributes:
        path: Its file, or the folder of a namespace package.
        text: The file's content.
        folders: Where a package's modules are. None for a plain module.
    """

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
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and not isinstance(finder, Namespace):
            spec = finder.find_spec(name, folders)
            if spec:
                return spec
    return None


def is_installed(path: str) -> bool:
    """Whether a file is part of Python or of an installed package, rather than the user's to edit."""
    return os.path.normcase(path).startswith(_INSTALLED)


def is_local(spec: ModuleSpec) -> bool:
    """Whether a module is the user's own."""
    if spec.origin in ("built-in", "frozen"):
        return False
    place = spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)
    return place is not None and not is_installed(f"{place}/")


class Namespace:
    """While it is active, imports see one plug-in's modules; otherwise, none of them.

    So two plug-ins may each have a `helpers.py`, and two that share a file share no global variable.

    Args:
        folders: Where to look for modules: the first before `sys.path`, and the others after it.
        sources: The snapshot, by module. Local modules that it lacks are added as they are imported.

    Attributes:
        modules: Those that have been imported.
        importing: Gives a context that surrounds each import.
    """

    _active: ClassVar["Namespace | None"] = None

    def __init__(self, folders: Sequence[str], sources: dict[str, Source]) -> None:
        self.sources = sources
        self.modules: dict[str, ModuleType] = {}
        self.importing: Callable[[str, Source], AbstractContextManager[object]] = lambda *_: nullcontext()
        plain_path = self._active._other_path if self._active else sys.path
        # This namespace's `sys.path` while it is inactive, and the plain one while it is active.
        self._other_path: list[str] = [folders[0], *plain_path, *folders[1:]]

    def activate(self) -> None:
        if Namespace._active is not self:
            self.deactivate()
            sys.path, self._other_path = self._other_path, sys.path
            sys.meta_path.insert(0, self)
            sys.modules.update(self.modules)
            Namespace._active = self

    @staticmethod
    def deactivate() -> None:
        active = Namespace._active
        if active:
            sys.path, active._other_path = active._other_path, sys.path
            sys.meta_path.remove(active)
            for name in active.modules:
                sys.modules.pop(name, None)
            Namespace._active = None

    @contextmanager
    def active(self) -> Iterator[None]:
        self.activate()
        try:
            yield
        finally:
            self.deactivate()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Python calls this for each import, and then the next two methods for a module of the snapshot."""
        if name not in self.sources:
            spec = search(name, path)
            if spec is None or not is_local(spec):
                return spec
            self.sources[name] = Source.read(spec)
        source = self.sources[name]
        if not source.is_python:  # a compiled module, which Python loads from its file
            with self.importing(name, source):
                return None
        folders = None if source.folders is None else list(source.folders)
        return spec_from_file_location(name, source.path, loader=self, submodule_search_locations=folders)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Asks for an ordinary module."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        source = self.sources[name]
        with self.importing(name, source):
            exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))
        self.modules[name] = sys.modules[name]

    def complete_snapshot(self, module: str, name: str) -> set[str]:
        """Add the local modules that `name` may import later, and return the names of all imports.

        This decides only what travels to the workers. What a fit depends on is observed there.
        """
        imports: set[str] = set()
        done: set[str] = set()
        while waiting := self.sources.keys() - done:
            done |= waiting
            for each in waiting:
                imports |= _imports_of(each, self.sources[each], name if each == module else None)
            for each in imports:
                self._add(each)
        return imports

    def _add(self, dotted: str) -> None:
        """Add a module and its parents to the snapshot, as far as they are the user's."""
        name = ""
        folders = None
        for part in dotted.split("."):
            if name and folders is None:
                return
            name = f"{name}.{part}" if name else part
            if name not in self.sources:
                spec = _search_unimported(name, folders)
                if spec is None or not is_local(spec):
                    return
                self.sources[name] = Source.read(spec)
            folders = self.sources[name].folders


def _imports_of(name: str, source: Source, entry: str | None) -> frozenset[str]:
    if not source.is_python:
        return frozenset()
    is_package = source.folders is not None
    package = name if is_package else name.rpartition(".")[0]
    imports = read_source(source.text, package, entry).imports
    if ANY_MODULE not in imports:
        return imports
    # An import by a computed name may reach any module beside this one or one folder down.
    here = Path(source.path)
    root = here.parents[name.count(".") + is_package]
    paths = [*here.parent.glob("*.py"), *here.parent.glob("[!.]*/*.py")]
    modules = (path.relative_to(root).with_suffix("") for path in paths if path.stem != "__init__")
    return imports | {".".join(module.parts) for module in modules}


def _search_unimported(name: str, folders: tuple[str, ...] | None) -> ModuleSpec | None:
    try:
        return search(name, folders)
    except KeyError:  # Python cannot describe a namespace package whose parent is not imported
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = [str(Path(each, name.rpartition(".")[2])) for each in folders or ()]
        return spec
