"""Finds out what kind of study a generator is for, from a trial draw in another process."""

import warnings
from time import monotonic
from typing import Any

from simstudy.errors import InputError
from simstudy.plugins.calling import LoadedPython, own_copy
from simstudy.plugins.describe import Plugins
from simstudy.plugins.plugin import Plugin, describe_error
from simstudy.plugins.returns import sort_of
from simstudy.records.streams import stream
from simstudy.study.kinds import DEFAULT_KIND, all_kinds
from simstudy.study.model import Call
from simstudy.study.problems import Problem

_MOST_TRIALS = 20
_PATIENCE_SECONDS = 3


def outline_generator(plugins: Plugins, call: Call) -> tuple[str, dict[str, Any]]:
    """The kind, and its outline of the draw. If every trial fails, the outline has the `failure`."""
    deadline, failure = monotonic() + _PATIENCE_SECONDS, ""
    for number in range(_MOST_TRIALS):
        try:
            kind, found = plugins.apart(call.use, _draw, plugins[call.use], call.parameters, number)
        except InputError:
            kind, found = None, "its process died"
        if kind:
            return kind, found
        if kind is not None:
            raise Problem(
                ("data", "use"), f"{call.use} returned {found}, not a simstudy.Dataset or a simstudy.Sample."
            )
        failure = failure or found
        if monotonic() > deadline:
            break
    return DEFAULT_KIND, {"failure": failure}


def _draw(plugin: Plugin, parameters: dict[str, Any], number: int) -> tuple[str | None, Any]:
    loaded = LoadedPython(plugin)
    try:
        with warnings.catch_warnings(), loaded.namespace.active():
            loaded.seed("trial", number)
            result = loaded.call((stream("trial", number),), own_copy(parameters))
        for name, kind in all_kinds().items():
            if isinstance(result, kind.returns):
                return name, kind.outline(result)
    except (Exception, SystemExit) as error:
        return None, describe_error(error)
    return "", sort_of(result)
