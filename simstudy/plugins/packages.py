"""Installed Python packages: those that a plug-in imports, and all that there are."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from simstudy.estimators.catalog import methods_behind
from simstudy.plugins.dependencies import ESTIMATORS, Dependencies, digest_now
from simstudy.plugins.modules import is_local, search
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.syntax import pickled_texts


def imported_packages(plugin: Plugin) -> Dependencies:
    """The packages and built-in methods that a Python plug-in's own code imports.

    They are read from its source, since `sys.modules` also has those of the other plug-ins in the process.
    What those packages import in turn is among the run's surroundings.
    """
    imports = {*plugin.imports, f"{plugin.module}.{plugin.name}", *pickled_texts(plugin.pickled)}
    ours = {name for name in imports if name.startswith("simstudy.")}
    names = {f"builtin {method}" for method in methods_behind(ours)}
    if any(name.startswith("simstudy.estimators") and not methods_behind([name]) for name in ours):
        names.add(f"builtin {ESTIMATORS}")
    packages = {name.partition(".")[0] for name in imports} - plugin.sources.keys()
    for package in packages - sys.stdlib_module_names - {"simstudy", "__main__"}:
        if package.isidentifier():
            names.update(_dependencies_on(package))
    return {name: _digest(name) for name in sorted(names)}


@cache
def _digest(name: str) -> str:
    """Once, since this process goes on using the code that it has imported."""
    return digest_now(name, ".", {})


@cache
def _dependencies_on(package: str) -> list[str]:
    """People reinstall their own packages under one version, so only versions from an index are trusted."""
    spec = search(package)
    if spec is None or is_local(spec):
        return []
    is_namespace = spec.origin is None  # several distributions may each add a part of it
    distributions = [] if is_namespace else _providing(package, metadata.distributions(name=package))
    distributions = distributions or _providing(package, metadata.distributions())
    names = [f"package {each.name}" for each in distributions]
    if not distributions or not all(map(_is_from_an_index, distributions)):
        names.append(f"source {package}")
    return names


def _providing(package: str, distributions: Iterable[metadata.Distribution]) -> list[metadata.Distribution]:
    found = []
    for distribution in distributions:
        files = "\n" + (distribution.read_text("RECORD") or "")
        # Some packages from conda or from a Linux distribution have only this.
        top_level = (distribution.read_text("top_level.txt") or "").split()
        if f"\n{package}/" in files or f"\n{package}." in files or package in top_level:
            found.append(distribution)
    return found


def _is_from_an_index(distribution: metadata.Distribution) -> bool:
    """conda's packages were built from a folder too, but by their channel."""
    is_from_conda = (distribution.read_text("INSTALLER") or "").strip() == "conda"
    return is_from_conda or not distribution.read_text("direct_url.json")


def installed_distributions() -> dict[str, str]:
    """Each distribution's version, a space, and when it was installed.

    These come from the names of its folder, since reading all the metadata would take a tenth of a second.
    """
    found: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for path in Path(folder).glob("*.*-info"):
            name, _, version = path.stem.partition("-")
            found.setdefault(name, f"{version} (installed {path.lstat().st_mtime:.3f})")
    return found
