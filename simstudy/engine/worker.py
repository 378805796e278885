"""What runs in a child process. Results are reported at once, so a crash loses none and names its fit."""

import math
from time import perf_counter

import numpy as np

from simstudy.engine.calling import Loaded, one_line
from simstudy.engine.drawing import DataSource
from simstudy.engine.fitting import Fitter
from simstudy.engine.returns import BadReturn, checked_number
from simstudy.engine.work import Work
from simstudy.errors import InputError
from simstudy.plugins.plugin import Plugin, describe_error
from simstudy.plugins.process import report, set_deadline
from simstudy.records import Dataset
from simstudy.store.batches import Batch
from simstudy.store.digests import differ, digest_data
from simstudy.store.rows import ERROR, NO_DATA, Draw, Outcome

_MOST_BYTES = 16 * 2**20

_loaded: dict[tuple[str, ...], Loaded] = {}
_warm: set[str] = set()
_reproducible: set[str] = set()


def load(plugin: Plugin, role: str) -> Loaded:
    key = (role, *plugin.code.folders, plugin.code.use, plugin.fingerprint)
    if key not in _loaded:
        _loaded[key] = Loaded(plugin)
    return _loaded[key]


def prepare(work: Work) -> None:
    """All that is slow only the first time."""
    open_source(work)
    for fitter in open_fitters(work):
        if fitter.method.key not in _warm:
            _warm.add(fitter.method.key)
            if fitter.method.plugin.is_builtin:
                fitter.warm_up()
            elif work.timeout:
                fitter.loaded.import_libraries()


def open_source(work: Work) -> DataSource:
    generator = work.data.generator
    return DataSource(work.data, load(generator, "generator") if generator else None)


def open_fitters(work: Work) -> list[Fitter]:
    return [Fitter(work.data, method, load(method.plugin, "method")) for method in work.methods]


def fit(work: Work, seconds: float) -> None:
    """Report a `Draw` and then each method's `Outcome`, replication by replication, for about so long."""
    source, fitters = open_source(work), open_fitters(work)
    deadline, size = perf_counter() + seconds, 0
    for replication in work.replications.tolist():
        data = _draw(source, replication)
        size += report(
            tuple(Draw(replication) if isinstance(data, Outcome) else source.record(replication, data))
        )
        for fitter in fitters:
            outcome = data if isinstance(data, Outcome) else _fit(fitter, data, replication, work.timeout)
            size += report(tuple(outcome))
            if perf_counter() > deadline or size > _MOST_BYTES:
                return


def measure(plugin: Plugin, batch: Batch) -> None:
    """Report a replication, a value and a message for each fit."""
    loaded = load(plugin, "measure")
    for row, replication in enumerate(batch.replication.tolist()):
        loaded.seed(plugin.code.use, replication)
        try:
            value = loaded.call(loaded.target, (batch.fit(row), batch.truth(row)), {})
            result = (replication, checked_number(value, "its value"), "")
        except BaseException as error:
            result = (replication, math.nan, explain(error))
        report(result)


def explain(error: BaseException) -> str:
    return one_line(str(error) if isinstance(error, BadReturn) else describe_error(error))


def _draw(source: DataSource, replication: int) -> Dataset | Outcome:
    generator = source.spec.generator
    try:
        data = source.draw(replication)
        if generator is None or source.spec.key in _reproducible:
            return data
        first = digest_data(data.X, data.y)
        data = source.draw(replication)
    except BaseException as error:
        return Outcome(NO_DATA, f"the generator failed: {explain(error)}")
    if differ(np.array(first), np.array(digest_data(data.X, data.y))):
        raise InputError(
            f"{generator.code.use} gave two different data sets for one replication, so methods cannot be "
            "compared on the same data. Draw everything from the `rng` that it is given."
        )
    _reproducible.add(source.spec.key)
    return data


def _fit(fitter: Fitter, data: Dataset, replication: int, timeout: float | None) -> Outcome:
    if timeout:
        set_deadline(timeout)
    try:
        return fitter.outcome(fitter.fit(data, replication))
    except BaseException as error:
        return Outcome(ERROR, explain(error), "\n".join(fitter.loaded.warnings), fitter.loaded.seconds)
    finally:
        if timeout:
            set_deadline(None)
