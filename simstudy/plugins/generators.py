"""Loads a generator of data, in either language."""

from simstudy.plugins.calling import Loaded, LoadedPython
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r import RGenerator


def new_generator(plugin: Plugin, truth_is_stated: bool) -> Loaded:
    """A copy of a generator that has never been called."""
    if plugin.language == "r":
        return RGenerator(plugin, truth_is_stated)
    return LoadedPython(plugin, seed_key=plugin.use)
