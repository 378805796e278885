"""What runs in a child process: draw, call, and send the rows back in small batches."""

import errno
import math
import warnings
from collections.abc import Callable, Sequence
from itertools import product
from time import monotonic
from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.plugins import process
from simstudy.plugins.calling import Loaded, LoadedPython, one_line, own_copy
from simstudy.plugins.observer import start_observing
from simstudy.plugins.plugin import Plugin, describe_error
from simstudy.plugins.r import LoadedR, RError, close_sessions
from simstudy.plugins.returns import BadReturn, finite_number, number
from simstudy.records import Integers
from simstudy.records.batch import CRASH, ERROR, MACHINE, NO_DATA, OK, Batch, Values, encode_extras
from simstudy.records.digests import same_data
from simstudy.records.keys import digest_bytes
from simstudy.records.streams import Streams
from simstudy.study.kinds import Context, find_kind
from simstudy.workers.work import DRAWING, Job, Produced, Work

BETWEEN_STEPS = -2

_CHUNK_SECONDS = 0.05
_MOST_BYTES = 16 * 2**20
_OF_THE_MACHINE = {
    errno.ENOMEM,
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EMFILE,
    errno.ENFILE,
    errno.EIO,
    errno.EAGAIN,
}
_R_OUT_OF_MEMORY = ("cannot allocate", "memory exhausted")

_loaded: dict[tuple[str, ...], Loaded] = {}
_repeatable: set[str] = set()


def load(plugin: Plugin, role: str) -> Loaded:
    """Once for each process. A generator and a method from one file share no variable."""
    key = role, plugin.home, plugin.use
    if key not in _loaded:
        _loaded[key] = LoadedR(plugin) if plugin.language == "r" else LoadedPython(plugin)
    return _loaded[key]


def forget_plugins() -> None:
    _loaded.clear()
    close_sessions()


def prepare(work: Work, with_timeout: bool) -> None:
    """All that is slow only the first time."""
    _observe_for(work)
    runner = Runner(work)
    if with_timeout:
        for loaded in runner.plugins:
            loaded.import_libraries()


def _observe_for(work: Work) -> None:
    if work.generator or any(job.plugin and not job.plugin.is_builtin for job in work.jobs):
        start_observing()


def perform(works: Sequence[Work], stored: tuple[Integers, Batch] | None, seconds: float) -> None:
    """Send each work's place, a count of its steps, and their rows, until all are done or time is up."""
    deadline, size = monotonic() + seconds, 0
    fits = dict(zip(stored[0].tolist(), stored[1].rows(), strict=True)) if stored else {}
    for place, work in enumerate(works):
        process.position[1], process.position[3] = place, BETWEEN_STEPS
        _observe_for(work)
        runner, step = Runner(work, fits), work.done
        while step < work.done + len(work):
            count, produced = runner.chunk(step)
            size += process.send((place, count, produced))
            step += count
            if monotonic() > deadline or size > _MOST_BYTES:
                return


def failure(error: BaseException, status: int = ERROR) -> Values:
    """What the machine caused is not the method's failure. What it may have caused is tried again too."""
    message = one_line(
        str(error) if isinstance(error, BadReturn | RError | process.Died) else describe_error(error)
    )
    is_out_of_memory = isinstance(error, MemoryError) or (
        isinstance(error, RError) and any(map(message.__contains__, _R_OUT_OF_MEMORY))
    )
    if is_out_of_memory or (isinstance(error, OSError) and error.errno in _OF_THE_MACHINE):
        return {"status": MACHINE, "message": message, "retry": True}
    retry = isinstance(error, OSError | ImportError) or "there is no package called" in message
    if isinstance(error, process.Died):
        status, retry = CRASH if status == ERROR else status, error.killed
    return {
        "status": status,
        "message": f"the generator failed: {message}" if status == NO_DATA else message,
        "retry": retry,
    }


class Runner:
    """Does one `Work`. `fits` has the stored fits that its measures need, by row."""

    def __init__(self, work: Work, fits: dict[int, Values] | None = None) -> None:
        self.work, self._fits, self._replications = work, fits or {}, work.replications.tolist()
        self._generator = load(work.generator, "generator") if work.generator else None
        self._loaded: list[Any] = [job.plugin and load(job.plugin, "job") for job in work.jobs]
        self.plugins: list[Loaded] = list(dict.fromkeys(filter(None, [self._generator, *self._loaded])))
        self.contexts = find_kind(work.kind).contexts(
            work.data, self._generate if self._generator else None, work.files, self._replications
        )
        # The same as `content_key(draw_key, stream_key)`, which takes longer than a small fit.
        self._keys = [
            digest_bytes(f'["{work.data.draw_key}","{job.stream_key}"]'.encode()) for job in work.jobs
        ]
        self._streams = [Streams(key, self._replications) for key in self._keys]
        self._inputs: Any = None if work.inputs is None else work.inputs.tolist()
        self._afresh = True
        self._drawn: tuple[int, Any, Values] = -1, None, {}

    def chunk(self, first: int) -> tuple[int, list[Produced]]:
        """Do the steps from `first` on for a moment. Returns how many, and their rows."""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            rows = self._steps(first)
            while any([plugin.must_repeat() for plugin in self.plugins]):  # noqa: C419 (each must be asked)
                self._drawn = -1, None, {}
                rows = self._steps(first)
        process.position[3] = BETWEEN_STEPS
        shared, produced = self._generator.dependencies() if self._generator else {}, []
        for (place, used_test), own in rows.items():
            dependencies = shared | (self._loaded[place].dependencies() if self._loaded[place] else {})
            produced.append(Produced(self.work.jobs[place].cell, used_test, Batch.of(own), dependencies))
        return sum(map(len, rows.values())), produced

    def _steps(self, first: int) -> dict[tuple[int, bool], list[Values]]:
        work, position, width = self.work, process.position, len(self.work.jobs)
        rows: dict[tuple[int, bool], list[Values]] = {}
        until = monotonic() + _CHUNK_SECONDS
        for step in range(first, width * len(self._replications)):
            at, place = divmod(step, width)
            replication, self._afresh = self._replications[at], at == first // width
            if at != self._drawn[0]:
                position[2], position[3] = replication, DRAWING
                self._drawn = at, *self._draw(replication)
            _, context, row = self._drawn
            if context:
                position[2], position[3], context.used_test = replication, place, False
                known = work.failures.get((replication, place)) if work.failures else None
                row = row | (known or self._attempt(place, context, at))
            if self._inputs:
                row = row | {"basis": self._inputs[at][place][0]}
            rows.setdefault((place, bool(context and context.used_test)), []).append(row)
            if monotonic() > until:
                break
        return rows

    def _generate(self, rng: Any, replication: int) -> Any:
        generator, call = self._generator, self.work.data.generator
        assert generator and call
        generator.seed(self.work.data.draw_key, replication, self._afresh)
        return generator.call((rng,), own_copy(call.parameters))

    def _draw(self, replication: int) -> tuple[Context | None, Values]:
        """No context if the draw failed. A measure's context draws only what the measure asks for."""
        row: Values = {"replication": replication, "status": OK}
        if known := self.work.failures.get((replication, DRAWING)):
            return None, row | known
        context, data = self.contexts(replication), self.work.data
        if self._inputs:
            return context, row
        try:
            row |= context.record()
            again = (
                self.contexts(replication).record()
                if data.generator and data.key not in _repeatable
                else None
            )
        except BaseException as error:
            return None, row | failure(error, NO_DATA)
        if again and self._generator:
            if self._generator.must_repeat():
                return self._draw(replication)
            if not same_data(row, again):
                raise InputError(
                    f"{self._generator.plugin.use} gave two different data sets for one replication, so "
                    "methods "
                    "cannot be compared on the same data. Draw everything from the `rng` that it is given."
                )
            _repeatable.add(data.key)
        return context, row

    def _attempt(self, place: int, context: Context, at: int) -> Values:
        if (loaded := self._loaded[place]) is None:
            return {}
        try:
            loaded.begin()
            process.position[0] = math.inf if self._inputs else monotonic()
            values = (
                self._measure(place, context, at)
                if self._inputs
                else self.fit(place, context, self._replications[at])
            )
        except BaseException as error:
            values = failure(error)
        process.position[0] = math.inf
        values["seconds"] = loaded.seconds
        if loaded.warnings:
            values["warnings"] = "\n".join(loaded.warnings)
        return values

    def fit(self, place: int, context: Context, replication: int) -> Values:
        """Whatever the method raises passes through."""
        job, loaded = self.work.jobs[place], self._loaded[place]

        def call(arguments: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
            parameters = own_copy(parameters)
            for name in job.asks:
                parameters[name] = (
                    self._streams[place](replication) if name == "rng" else context.supply(name)
                )
            loaded.seed(self._keys[place], replication, self._afresh)
            return loaded.call(arguments, parameters)

        result, choice = (
            _tuned(job, loaded, context, call)
            if job.tuning
            else (call(context.arguments(), job.parameters), {})
        )
        values = context.score(result)
        if extras := values.pop("extras", choice) | choice:
            values["extras"] = encode_extras(extras)
        warned = (
            loaded.warnings
            and hasattr(result, "fit")
            and any(text.startswith("ConvergenceWarning") for text in loaded.warnings)
        )
        values["converged"] = values.get("converged", True) and not warned
        return values

    def _measure(self, place: int, context: Context, at: int) -> Values:
        job, loaded, (_, own, *others) = self.work.jobs[place], self._loaded[place], self._inputs[at][place]
        stored, parameters = self._fits[own], own_copy(job.parameters)
        arguments = (
            (context.restore(stored), context.supply("truth", stored))
            if job.takes_truth
            else (context.restore(stored),)
        )
        for name in job.asks:
            if name == "others":
                fits = (context.restore(self._fits[row]) if row >= 0 else None for row in others)
                parameters[name] = dict(zip(job.others, fits, strict=True))
            else:
                parameters[name] = context.supply(name, stored)
        loaded.seed(job.stream_key, self._replications[at], self._afresh)
        result = loaded.call(arguments, parameters)
        if hasattr(result, "items"):
            return {
                f"value[{name}]": number(value, f"its value for {name}") for name, value in result.items()
            }
        return {"value": finite_number(result, "its value")}


def _tuned(
    job: Job, loaded: Loaded, context: Context, call: Callable[..., Any]
) -> tuple[Any, dict[str, Any]]:
    """The result of the first combination with the least loss, and that combination."""
    assert job.tuning
    best: tuple[float, Any, dict[str, Any], dict[str, None]] | None = None
    for values in product(*job.tuning.candidates.values()):
        choice, loaded.warnings = dict(zip(job.tuning.candidates, values, strict=True)), {}
        loss, result = context.tuning_loss(
            lambda *data, choice=choice: call(data, job.parameters | choice), job.tuning
        )
        if best is None or loss < best[0] or math.isnan(best[0]):
            best = loss, result, choice, loaded.warnings
    assert best
    _, result, choice, loaded.warnings = best
    if result is None:
        loaded.warnings = {}
        result = call(context.arguments(), job.parameters | choice)
    return result, choice
