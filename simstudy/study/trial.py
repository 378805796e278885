"""Finds out what kind of study a generator is for, from trial draws in another process."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from time import monotonic
from typing import Any, NamedTuple

from simstudy.errors import InputError
from simstudy.plugins.calling import Loaded, LoadedPython, own_copy
from simstudy.plugins.describe import Plugins
from simstudy.plugins.generators import new_generator
from simstudy.plugins.plugin import Plugin, describe_error
from simstudy.plugins.r import RError
from simstudy.plugins.returns import BadReturn, sort_of
from simstudy.records.streams import stream
from simstudy.study.kinds import all_kinds
from simstudy.study.model import Call, Outline
from simstudy.study.problems import Problem

_MOST_DRAWS = 20
_MOST_FURTHER_DRAWS = 40
_PATIENCE_SECONDS = 3


class Trial(NamedTuple):
    """What came of trying a generator. It has no `kind` if every draw met a `failure`."""

    kind: str | None = None
    outline: Outline = Outline(is_settled=False)
    failure: str = ""


class Trials:
    """The trial draws of one study.

    Args:
        plugins: The study's plug-ins.
        every_call: Gives the generators' calls in all of the study's scenarios.
    """

    def __init__(self, plugins: Plugins, every_call: Callable[[], Iterable[Call]]) -> None:
        self._plugins = plugins
        self._every_call = every_call
        self._of_calls: dict[tuple[str, bool], Trial] = {}
        self._of_generators: dict[str, Trial] = {}
        self._deadline = monotonic() + _PATIENCE_SECONDS

    def of_call(self, call: Call, thorough: bool = False) -> Trial:
        """A draw with exactly these parameters. A generator that fails now and then is tried again.

        A `thorough` trial lets the kind make further draws, to see what varies between them.
        """
        if (call.key, thorough) not in self._of_calls:
            for number in range(_MOST_DRAWS):
                trial = self._draw_apart(call, number, _MOST_FURTHER_DRAWS if thorough else 0)
                if trial.kind or monotonic() > self._deadline:
                    break
            self._of_calls[call.key, thorough] = trial
        return self._of_calls[call.key, thorough]

    def of_generator(self, call: Call) -> Trial:
        """What stands for all of a generator's scenarios, whatever their order.

        Draws can be slow, so further scenarios are tried only while the outline is not settled.
        """
        if call.use not in self._of_generators:
            found = self.of_call(call)
            others = () if found.outline.is_settled else self._every_call()
            for other in others:
                if other.use == call.use and not found.outline.is_settled:
                    trial = self.of_call(other)
                    if trial.outline.is_settled or not found.kind:
                        found = trial
            self._of_generators[call.use] = found
        return self._of_generators[call.use]

    def check_none_failed(self) -> None:
        """Raise a `Problem` if some generator failed in every draw."""
        for use, trial in self._of_generators.items():
            if not trial.kind:
                raise Problem(("data", "use"), f"{use} failed in every trial draw: {trial.failure}")

    def _draw_apart(self, call: Call, number: int, further: int) -> Trial:
        plugin = self._plugins[call.use]
        try:
            result = self._plugins.apart(call.use, _draw, plugin, call.parameters, number, further)
        except InputError:
            return Trial(failure="its process died")
        if isinstance(result, Trial):
            return result
        raise Problem(
            ("data", "use"),
            f"{call.use} returned {result}. If that is the data, name the estimands beside `use`, as in "
            "truth: {effect: 0.5}. Otherwise return a simstudy.Sample, or a Dataset for a regression.",
        )


def _draw(plugin: Plugin, parameters: dict[str, Any], number: int, further: int) -> Trial | str:
    """Runs in the other process. Text describes a result that is of no kind."""
    loaded = new_generator(plugin, truth_is_stated=False)

    def draw(number: int) -> Any:
        loaded.seed("trial", number)
        return loaded.call((stream("trial", number),), own_copy(parameters))

    def further_draws() -> Iterator[Any]:
        for later in range(number + 1, number + 1 + further):
            with suppress(Exception):  # the run will count such failures
                yield draw(later)

    try:
        with warnings.catch_warnings(), _active(loaded):
            result = draw(number)
            for name, kind in all_kinds().items():
                if isinstance(result, kind.returns):
                    return Trial(name, kind.outline(result, further_draws()))
    except (BadReturn, RError) as error:
        return Trial(failure=str(error))
    except (Exception, SystemExit) as error:
        return Trial(failure=describe_error(error))
    return sort_of(result)


def _active(loaded: Loaded) -> AbstractContextManager[Any]:
    """A Python plug-in's own modules can be imported only within this."""
    return loaded.namespace.active() if isinstance(loaded, LoadedPython) else nullcontext()
