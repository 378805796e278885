"""The plug-ins that this process has loaded."""

from simstudy.plugins.calling import Loaded, LoadedPython
from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r import LoadedR, RGenerator, close_sessions
from simstudy.study.model import TRUTH
from simstudy.workers.work import Job, Work

_GENERATOR = "the generator"
_GENERATOR_OF_DATA = "the generator of data alone"

_loaded: dict[tuple[str, str, str], Loaded] = {}


def load(plugin: Plugin, owner: str) -> Loaded:
    """Load a plug-in once for each owner, so that two methods from one file share no variable."""
    key = (owner, plugin.home, plugin.use)
    if key not in _loaded:
        _loaded[key] = LoadedR(plugin) if plugin.language == "r" else LoadedPython(plugin)
    return _loaded[key]


def load_generator(work: Work) -> Loaded | None:
    plugin = work.generator
    if plugin is None:
        return None
    if plugin.language != "r":
        return load(plugin, _GENERATOR)
    truth_is_stated = TRUTH in work.data.spec
    key = (_GENERATOR_OF_DATA if truth_is_stated else _GENERATOR, plugin.home, plugin.use)
    if key not in _loaded:
        _loaded[key] = RGenerator(plugin, truth_is_stated)
    return _loaded[key]


def load_job(job: Job) -> Loaded:
    assert job.plugin
    return load(job.plugin, job.owner)


def load_all(work: Work) -> list[Loaded]:
    """The generator, the methods and the measures."""
    jobs = [job for job in (*work.jobs, *work.measures) if job.plugin]
    found = [load_generator(work), *map(load_job, jobs)]
    return [loaded for loaded in dict.fromkeys(found) if loaded]


def generators_found(plugins: list[Loaded]) -> int:
    """A count that grows when one of these has used a random generator that was not seeded."""
    return sum(loaded.generators_found() for loaded in plugins)


def forget_plugins() -> None:
    """The next `load` reads them afresh."""
    _loaded.clear()
    close_sessions()
