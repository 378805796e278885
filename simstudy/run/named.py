"""The files, functions and R packages that a plug-in's code or parameters name.

They count among its known inputs, since a library or a child program can read them without being seen.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from simstudy.plugins.dependencies import CODE_SUFFIXES, as_written, file_dependency, relative
from simstudy.plugins.observer import is_users_file
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r.installed import installed_packages
from simstudy.plugins.syntax import (
    AS_SCRIPT,
    defined_functions,
    pickled_texts,
    r_packages,
    r_texts,
    read_source,
)
from simstudy.run.nearby import is_document
from simstudy.run.plan import Plan

# Between the words of a shell command or a query, and around the path in a URI.
_SEPARATORS = re.compile(r"""[\s'"`?=,;<>|()]+|^file:(?://)?""")
_LONGEST_TEXT = 4000
_MOST_NESTED_FOLDERS = 3


class Named:
    """What the plug-ins of a plan's cells name."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._folder = plan.study.folder
        self._dependencies: dict[tuple[str, frozenset[str]], set[str]] = {}
        self._code_texts: dict[str, set[str]] = {}

    @cached_property
    def r_libraries(self) -> list[str]:
        """The folders in which the study's R code finds packages."""
        libraries = (each for plugin in self._plan.plugins.values() for each in plugin.libraries)
        return list(dict.fromkeys(libraries))

    @cached_property
    def r_versions(self) -> dict[str, str]:
        """The digest of each R package, as a dependency. It is the version as R prints it."""
        versions = {name: about.split()[0] for name, about in installed_packages(self.r_libraries).items()}
        return {
            f"R {name}": ".".join(str(int(number)) for number in re.findall(r"\d+", version))
            for name, version in versions.items()
        }

    def calls(self, cell: int) -> Iterator[tuple[Plugin, Any]]:
        """The plug-ins of the user's that a cell's rows come from, each with its parameters."""
        stored = self._plan.cells[cell]
        plugin = self._plan.plugin(cell)
        if not plugin.is_builtin:
            if stored.measure:
                yield plugin, stored.measure.parameters
            else:
                tuning = stored.method.tuning
                yield plugin, [stored.method.call.parameters, tuning and tuning.candidates]
        generator = stored.scenario.data.generator
        if generator:
            yield self._plan.plugins[generator.use], generator.parameters

    def dependencies(self, cell: int) -> set[str]:
        """The names of the dependencies on all that is named for a cell."""
        found = set()
        for plugin, parameters in self.calls(cell):
            texts = frozenset(_texts_in(parameters))
            if (plugin.use, texts) not in self._dependencies:
                files = self._files(plugin, self._texts_of_code(plugin) | texts)
                functions = self._functions(plugin, texts)
                self._dependencies[plugin.use, texts] = files | functions | self._r_packages(plugin)
            found |= self._dependencies[plugin.use, texts]
        return found

    def words(self, cells: Iterable[int]) -> set[str]:
        """The words in the strings of these cells' code and parameters, such as names of variables."""
        texts: set[str] = set()
        plugins = set()
        for cell in cells:
            for plugin, parameters in self.calls(cell):
                plugins.add(plugin)
                texts.update(_texts_in(parameters))
        texts.update(*map(self._texts_of_code, plugins))
        return {word for text in texts for word in re.findall(r"\w[\w.+-]*", text[:_LONGEST_TEXT])}

    def _texts_of_code(self, plugin: Plugin) -> set[str]:
        if plugin.use not in self._code_texts:
            # A pickle names the script or notebook that it came from, on which it does not depend.
            texts = {text for text in pickled_texts(plugin.pickled) if not text.endswith((".py", ".ipynb"))}
            for module, source in plugin.sources.items():
                entry = plugin.entry if module == plugin.module else None
                texts |= _texts_of_source(source.path, source.text, entry)
            if plugin.language == "r":
                texts.add(".Rprofile")  # R reads it as it starts
            self._code_texts[plugin.use] = texts
        return self._code_texts[plugin.use]

    def _files(self, plugin: Plugin, texts: set[str]) -> set[str]:
        """Those that the texts name, and those that any script among them names in turn."""
        sources = {as_written(source.path) for source in plugin.sources.values()}
        roots = {self._folder, *(str(Path(path).parent) for path in sources)}
        files = _files_named(texts, roots) - sources
        scanned: set[str] = set()
        while scripts := {path for path in files - scanned if path.endswith(CODE_SUFFIXES)}:
            scanned |= scripts
            for script in scripts:
                own_texts = _texts_of_source(script, Path(script).read_bytes(), AS_SCRIPT)
                files |= _files_named(own_texts, {self._folder, str(Path(script).parent)}) - sources
        own_files = (path for path in files if is_users_file(path, self._folder))
        return {file_dependency(relative(path, self._folder)) for path in own_files}

    def _functions(self, plugin: Plugin, texts: frozenset[str]) -> set[str]:
        """Those of a Python plug-in's own file that the study names, as in `formula: y ~ spline(x)`."""
        source = plugin.sources.get(plugin.module)
        if source is None or not source.path.endswith(".py"):
            return set()
        words = {word for text in texts for word in re.findall(r"\w+", text)}
        names = words & defined_functions(source.text)
        path = source.path
        if link := link_to(plugin):  # what is observed is its target, so name the plug-in through it too
            names.add(plugin.name.partition(".")[0])
            path = link
        return {f"code {relative(path, self._folder)}:{name}" for name in names}

    def _r_packages(self, plugin: Plugin) -> set[str]:
        """Those that come with R have its version, which is among the surroundings."""
        if plugin.language != "r":
            return set()
        code = (source.text for source in plugin.sources.values() if source.path.endswith(CODE_SUFFIXES))
        names = {f"R {package}" for text in code for package in r_packages(text)} & self.r_versions.keys()
        return {name for name in names if self.r_versions[name] != self.r_versions.get("R base")}


def link_to(plugin: Plugin) -> str | None:
    """The path of a plug-in's file as the study writes it, if that is a link."""
    written = Path(plugin.home, Path(plugin.use.rpartition(":")[0]).expanduser())
    return str(written) if written.is_file() and written.is_symlink() else None


def _texts_of_source(path: str, text: bytes, entry: str | None = None) -> set[str]:
    if path.endswith(".py"):
        return set(read_source(text, "", entry).texts)
    if path.endswith(CODE_SUFFIXES):
        return r_texts(text)
    return set()


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)


def _files_named(texts: set[str], roots: set[str]) -> set[str]:
    """The absolute paths of the files that some texts name.

    Args:
        texts: Each may be a path, hold one as a word, or be part of one, as in `HERE / "data" / "x.csv"`.
        roots: The folders that a path may start from.
    """
    # Alone, these are a formula's tilde or a separator, and not the home folder or the root.
    texts = {text for text in texts if len(text) <= _LONGEST_TEXT and text.strip("~/\\")}
    texts = {text for text in texts if "\0" not in text}
    words = {word for text in texts for word in _SEPARATORS.split(text) if not is_document(word)}
    folders = set(roots)
    for _ in range(_MOST_NESTED_FOLDERS):
        folders |= _existing(folders, texts, os.path.isdir)
    return _existing(folders, texts | words, os.path.isfile)


def _existing(folders: set[str], names: set[str], exists: Callable[[str], bool]) -> set[str]:
    # Unlike those of pathlib, these functions accept any text.
    paths = {os.path.join(folder, os.path.expanduser(name)) for folder in folders for name in names}  # noqa: PTH111, PTH118
    return set(map(as_written, filter(exists, paths)))
