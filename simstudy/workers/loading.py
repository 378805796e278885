"""The plug-ins that this process has loaded."""

from collections.abc import Callable
from functools import partial

from simstudy.plugins.calling import Loaded, LoadedPython
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r import LoadedR, RGenerator, close_sessions
from simstudy.study.model import TRUTH
from simstudy.workers.work import Job, Work

_GENERATOR = "the generator"
_GENERATOR_OF_DATA = "the generator of data alone"

_loaded: dict[tuple[str, ...], Loaded] = {}


def load(
    plugin: Plugin, owner: str, generator: Plugin | None, load_in_r: Callable[[Plugin], Loaded] = LoadedR
) -> Loaded:
    """Load a plug-in once for each owner, so that two methods from one file share no variable.

    All that work on one `generator`'s data are loaded with its seed. A design that is drawn at the top of a
    file is then the same for the generator, the methods and the measures.
    """
    seed_key = generator.use if generator else ""
    key = (owner, plugin.home, plugin.use, seed_key)
    if key not in _loaded:
        _loaded[key] = load_in_r(plugin) if plugin.language == "r" else LoadedPython(plugin, seed_key)
    return _loaded[key]


def load_generator(work: Work) -> Loaded | None:
    if work.generator is None:
        return None
    truth_is_stated = TRUTH in work.data.spec
    owner = _GENERATOR_OF_DATA if truth_is_stated else _GENERATOR
    return load(work.generator, owner, work.generator, partial(RGenerator, truth_is_stated=truth_is_stated))


def load_job(work: Work, job: Job) -> Loaded:
    assert job.plugin
    return load(job.plugin, job.owner, work.generator)


def load_all(work: Work) -> list[Loaded]:
    """The generator, the methods and the measures."""
    jobs = [job for job in (*work.jobs, *work.measures) if job.plugin]
    found = [load_generator(work), *(load_job(work, job) for job in jobs)]
    return [loaded for loaded in dict.fromkeys(found) if loaded]


def generators_found(plugins: list[Loaded]) -> int:
    """A count that grows when one of these has used a random generator that was not seeded."""
    return sum(loaded.generators_found() for loaded in plugins)


def forget_plugins() -> None:
    """The next `load` reads them afresh."""
    _loaded.clear()
    close_sessions()
