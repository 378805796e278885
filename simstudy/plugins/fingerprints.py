"""Digests of all the code behind a plug-in or a built-in method. A stored fit is stale once one changes."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path

from simstudy.plugins.modules import Source, is_local, search
from simstudy.plugins.syntax import ANY_MODULE, Reading, digest_bytes, read_source

ESTIMATORS = "simstudy.estimators"
_REGRESSORS = {"simstudy.MTELasso", "simstudy.LADLasso"}


def digest_code(module: str, name: str, sources: dict[str, Source]) -> tuple[dict[str, str], set[str]]:
    """Digests by file or package, and all imports. Modules imported only inside functions join `sources`."""
    imports = _follow(sources, is_local, entry=(module, name))
    entry = None if module in imports else (module, name)
    digests = _digests(sources, entry) | _digest_programs(sources, entry)
    package = module.partition(".")[0]
    if module not in sources and package != "simstudy":
        digests[package] = digest_package(package)
    return digests | digest_estimators(imports | {module, f"{module}.{name}"}), imports


def digest_estimators(imports: Iterable[str]) -> dict[str, str]:
    """Digests of the built-in estimators' modules among these, and of those that they import."""
    sources: dict[str, Source] = {}
    for name in imports:
        _add(f"{ESTIMATORS}.regressors" if name in _REGRESSORS else name, sources, _is_ours)
    _follow(sources, _is_ours)
    return _digests({name: source for name, source in sources.items() if name.startswith(ESTIMATORS)})


def _is_ours(spec: ModuleSpec) -> bool:
    return spec.name == "simstudy" or spec.name.startswith(ESTIMATORS)


def _follow(
    sources: dict[str, Source], wanted: Callable[[ModuleSpec], bool], entry: tuple[str, str] | None = None
) -> set[str]:
    """Add to `sources` the wanted modules that they import, and return the names of all imports."""
    imports: set[str] = set()
    done = {"simstudy"}  # it names every public class, and imports none until asked
    while waiting := sources.keys() - done:
        done |= waiting
        for name in waiting:
            found = _read(name, sources[name], entry).imports
            imports |= found | (_modules_near(name, sources[name]) if ANY_MODULE in found else set())
        if entry and entry[0] in imports:  # any of its functions may then be called
            done.discard(entry[0])
            entry = None
        for name in imports:
            _add(name, sources, wanted)
    return imports


def _near(source: Source, pattern: str) -> list[Path]:
    """Files beside a module or one folder down."""
    folder = Path(source.path).parent
    return [path for below in ("", "[!.]*/") for path in folder.glob(below + pattern) if path.is_file()]


def _modules_near(name: str, source: Source) -> set[str]:
    """What an import by a computed name is taken to reach."""
    root = Path(source.path).parents[_depth(name, source) - 1]
    paths = (path.relative_to(root).with_suffix("") for path in _near(source, "*.py"))
    return {".".join(path.parts) for path in paths if path.name != "__init__"}


def _digest_programs(sources: dict[str, Source], entry: tuple[str, str] | None) -> dict[str, str]:
    digests = {}
    for module, source in sources.items():
        for name in _read(module, source, entry).files:
            named = Path(source.path).parent / name
            for path in [named] if named.is_file() else _near(source, named.name):
                if not path.samefile(source.path):
                    digests[os.path.relpath(path, Path(source.path).parent)] = digest_bytes(path.read_bytes())
    return {f"./{name}": digest for name, digest in digests.items()}


def _add(dotted: str, sources: dict[str, Source], wanted: Callable[[ModuleSpec], bool]) -> None:
    name, folders = "", None
    for part in dotted.split("."):
        if name and folders is None:
            return
        name = f"{name}.{part}" if name else part
        if name not in sources:
            spec = _search_unimported(name, folders)
            if spec is None or not wanted(spec):
                return
            sources[name] = Source.read(spec)
        folders = sources[name].folders


def _search_unimported(name: str, folders: tuple[str, ...] | None) -> ModuleSpec | None:
    try:
        return search(name, folders)
    except KeyError:  # Python cannot describe a namespace package whose parent is not imported
        spec = ModuleSpec(name, None)
        spec.submodule_search_locations = [str(Path(each, name.rpartition(".")[2])) for each in folders or ()]
        return spec


def _read(name: str, source: Source, entry: tuple[str, str] | None) -> Reading:
    if not source.is_python:
        return Reading(digest_bytes(source.text))
    package = name.rpartition(".")[0] if source.folders is None else name
    return read_source(source.text, package, entry[1] if entry and entry[0] == name else None)


def _digests(sources: dict[str, Source], entry: tuple[str, str] | None = None) -> dict[str, str]:
    return {
        _file_name(name, source): _read(name, source, entry).digest
        for name, source in sorted(sources.items())
        if source.text
    }


def _file_name(module: str, source: Source) -> str:
    """The path from the top package down, which is the same on every machine."""
    return "/".join(Path(source.path).parts[-_depth(module, source) :])


def _depth(module: str, source: Source) -> int:
    return module.count(".") + 1 + (source.folders is not None)


@cache
def digest_package(package: str) -> str:
    """Its source rather than its version: people reinstall their own packages under one number."""
    spec = search(package)
    if spec is None or spec.submodule_search_locations is None:
        return digest_bytes(Source.read(spec).text if spec and spec.has_location else b"")
    files = sorted(file for folder in spec.submodule_search_locations for file in Path(folder).rglob("*.py"))
    return digest_bytes(b"".join(file.read_bytes() for file in files))
