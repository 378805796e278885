"""The plug-ins that this process has loaded."""

from simstudy.plugins.calling import Loaded, LoadedPython
from simstudy.plugins.generators import new_generator
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r import LoadedR, close_sessions
from simstudy.study.model import TRUTH
from simstudy.workers.work import Job, Work

_GENERATOR = "the generator"
_GENERATOR_OF_DATA = "the generator of data alone"

_loaded: dict[tuple[str, ...], Loaded] = {}


def load(plugin: Plugin, owner: str, generator: Loaded | None = None) -> Loaded:
    """Load a method, a measure or a statistic once for each owner, so that no two share a variable.

    Args:
        plugin: What to load.
        owner: The method or measure that it serves.
        generator: The generator of its data, if the study has one.
    """
    key = (owner, plugin.home, plugin.use, generator.plugin.use if generator else "")
    if key not in _loaded:
        if plugin.language == "r":
            _loaded[key] = LoadedR(plugin)
        else:
            _loaded[key] = LoadedPython(plugin, _seed_key(plugin, generator), generator)
    return _loaded[key]


def _seed_key(plugin: Plugin, generator: Loaded | None) -> str:
    """All functions of a file see the same draws at its top, and those of unrelated files are independent."""
    if generator:
        generators_file = generator.plugin.sources.get(generator.plugin.module)
        if generators_file in plugin.sources.values():
            return generator.plugin.use
    return plugin.use.rpartition(":")[0]


def load_generator(work: Work) -> Loaded | None:
    if work.generator is None:
        return None
    truth_is_stated = TRUTH in work.data.spec
    key = (_GENERATOR_OF_DATA if truth_is_stated else _GENERATOR, work.generator.home, work.generator.use)
    if key not in _loaded:
        _loaded[key] = new_generator(work.generator, truth_is_stated)
    return _loaded[key]


def load_job(work: Work, job: Job) -> Loaded:
    assert job.plugin
    return load(job.plugin, job.owner, load_generator(work))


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
