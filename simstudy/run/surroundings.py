"""What lies near a study's plug-ins without being among their known inputs.

Nobody knows whether a change to any of it matters, so the run makes stored fits again to find out. These are
the kinds of things, which are named like dependencies:

    package NAME, R NAME   every installed package, and Python itself
    builtin estimators     the versions of simstudy's own methods
    file PATH, code PATH   the files of run/nearby.py, and R's start-up files in the home folder
    variable NAME          an environment variable that a plug-in names
    program NAME           likewise, a program on the PATH
    import NAME in PATH    an import in a plug-in's file that may be there for its side effects
    link PATH              where a plug-in's file leads, if it is a link. Its helpers are found there
"""

import os
import platform
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from simstudy.plugins.dependencies import ABSENT, ESTIMATORS, describe_change, digest_now, path_of, relative
from simstudy.plugins.packages import installed_distributions
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r.installed import installed_packages
from simstudy.plugins.syntax import imports_for_effect, read_source
from simstudy.records.keys import digest_bytes
from simstudy.run.named import Named, link_to
from simstudy.run.nearby import nearby_files
from simstudy.run.plan import Plan
from simstudy.workers.executor import Executor

NOT_RECORDED = "the fits come from an archive or an earlier release"

_OF_R_IN_THE_HOME_FOLDER = ("~/.Rprofile", "~/.Renviron")
_DIGITS_OF_A_VARIABLE = 4  # few, so that a secret cannot be confirmed from them


@dataclass(frozen=True)
class _Look:
    """A task that looks at the machine on which fits are made."""

    folder: str
    has_own_code: bool
    words: set[str]
    r_libraries: list[str]

    def run(self, pool: object) -> dict[str, str]:
        found = {f"package {name}": about for name, about in installed_distributions().items()}
        found["package Python"] = f"{platform.python_version()}-{sys.platform}-{platform.machine()}"
        if self.has_own_code:
            found[f"builtin {ESTIMATORS}"] = digest_now(f"builtin {ESTIMATORS}", self.folder, {})
            found |= nearby_files(self.folder)
        if self.r_libraries:
            found |= {f"R {name}": about for name, about in installed_packages(self.r_libraries).items()}
            for path in _OF_R_IN_THE_HOME_FOLDER:
                found[f"file {path}"] = digest_now(f"file {Path(path).expanduser()}", self.folder, {})
        for word in self.words:
            if word in os.environ:
                digest = digest_bytes(os.fsencode(os.environ[word]))
                found[f"variable {word}"] = digest[:_DIGITS_OF_A_VARIABLE]
            program = shutil.which(word)
            if program:
                found[f"program {word}"] = str(Path(program).stat().st_mtime_ns)
        return found


class Surroundings:
    """The surroundings of a plan's study.

    Attributes:
        now: A digest by each thing's name, as of the last `look`.
    """

    def __init__(self, plan: Plan, named: Named, executor: Executor) -> None:
        self._plan = plan
        self._named = named
        self._executor = executor
        self._own_plugins = [plugin for plugin in plan.plugins.values() if not plugin.is_builtin]
        words = named.words(range(len(plan.cells))) if self._own_plugins else set()
        self._task = _Look(plan.study.folder, bool(self._own_plugins), words, named.r_libraries)
        self.now: dict[str, str] = {}
        self.look()

    def look(self) -> None:
        """Bring `now` up to date."""
        self.now = self._executor.run(self._task)
        for plugin in self._own_plugins:
            self.now |= _idle_imports(plugin) | _link(plugin)

    def changes(self, then: dict[str, str] | None, cells: Sequence[int]) -> list[str]:
        """Clauses that say what has changed and could matter to some cells.

        Args:
            then: The surroundings in which their rows were made, or None if those were not recorded.
            cells: The cells.
        """
        if then is None:
            return [NOT_RECORDED]
        digests = {name: (then.get(name, ABSENT), self.now.get(name, ABSENT)) for name in then | self.now}
        names = [name for name, (old, new) in digests.items() if old != new]
        if not names:
            return []
        return [describe_change(name, *digests[name]) for name in self._concerning(names, cells)]

    def _concerning(self, names: list[str], cells: Sequence[int]) -> list[str]:
        """Those that the cells' code could notice. Where it is all built in, those are the packages."""
        plugins = {plugin for cell in cells for plugin, _ in self._named.calls(cell)}
        has_r = any(plugin.language == "r" for plugin in plugins)
        own_files = {path for plugin in plugins for path in _files_of(plugin)}
        words = self._named.words(cells)
        accounted_for = self._files_accounted_for()

        def could_matter(name: str) -> bool:
            kind, _, what = name.partition(" ")
            if kind == "package":
                return True
            if kind == "R" or what in _OF_R_IN_THE_HOME_FOLDER:
                return has_r
            if kind in ("variable", "program"):
                return what in words or what in map(str.upper, words)  # Windows ignores their case
            if kind == "import":
                return what.partition(" in ")[2] in own_files
            if kind == "link":
                return what in own_files
            return bool(plugins) and path_of(name) not in accounted_for

        return sorted(filter(could_matter, names), key=lambda name: name.startswith(("package ", "R ")))

    def _files_accounted_for(self) -> set[str]:
        """The study file, its data, the files that its plug-ins are defined in, and those that they write."""
        study = self._plan.study
        files = {study.file, *filter(None, map(path_of, study.inputs))}
        for plugin in self._own_plugins:
            files.update(_files_of(plugin))
        for dependencies in self._plan.store.dependency_sets:
            files.update(name.removeprefix("output ") for name in dependencies if name.startswith("output "))
        return files


def _files_of(plugin: Plugin) -> list[str]:
    """The file that a plug-in is defined in: where it was read from, and any link that leads there."""
    source = plugin.sources.get(plugin.module)
    if source is None:
        return []
    return [relative(path, plugin.home) for path in (source.path, link_to(plugin)) if path]


def _link(plugin: Plugin) -> dict[str, str]:
    match _files_of(plugin):
        case [target, written]:
            return {f"link {written}": target}
    return {}


def _idle_imports(plugin: Plugin) -> dict[str, str]:
    """The digest of a plug-in's file leaves out the imports that it does not use, so they are watched here.

    A library that another function of the file uses is passed over, so that adding a method changes nothing.
    """
    source = plugin.sources.get(plugin.module)
    if source is None or not source.path.endswith(".py"):
        return {}
    own_modules = read_source(source.text, plugin.module.rpartition(".")[0]).imports & plugin.sources.keys()
    modules = imports_for_effect(source.text) | own_modules
    path = relative(source.path, plugin.home)
    return {
        f"import {module} in {path}": ""
        for module in modules
        if module.partition(".")[0] not in (*sys.stdlib_module_names, "simstudy")
    }
