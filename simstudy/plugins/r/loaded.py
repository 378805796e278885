"""One function of a user's R file, as the engine calls it."""

import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from simstudy.errors import InputError
from simstudy.plugins.calling import Loaded
from simstudy.plugins.dependencies import Dependencies, path_of
from simstudy.plugins.modules import Source
from simstudy.plugins.observer import Observer
from simstudy.plugins.plugin import Plugin, Signature
from simstudy.plugins.process import SCRATCH, Died
from simstudy.plugins.r.results import unstack
from simstudy.plugins.r.serial import LIST, Value, Vector, integers, named_list, text
from simstudy.plugins.r.session import RError, Session, session_for
from simstudy.plugins.r.to_r import to_r
from simstudy.records.foreign import RData
from simstudy.records.streams import seed_words

_LARGEST_TO_SHIP = 2**22


class Answer(NamedTuple):
    """What came of one call. If it raised an error, that is its `result`."""

    result: Any
    seconds: float
    warnings: Sequence[str]


class LoadedR(Loaded):
    """A function in R, with global variables of its own. If R dies, the next call starts it again."""

    returns = "result"
    """How calls.R is to treat what the function returns."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self._folder = _folder_of(plugin)
        self._observer = Observer(plugin, self._folder)
        self._seed = 0
        self.signature = self._load()

    def begin(self) -> None:
        self._keep_running()  # now, since loading does not count towards a timeout
        super().begin()

    def seed(self, key: str, replication: int) -> None:
        [self._seed] = self.seeds(key, [replication])

    def seeds(self, key: str, replications: Sequence[int]) -> list[int]:
        """What `set.seed` is given in each replication."""
        return [int(seed_words(f"{key} R", replication)[0] >> 1) for replication in replications]

    def call(self, arguments: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        [answer] = self.call_many([self._seed], [arguments], parameters)
        return self.accept(answer)

    def accept(self, answer: Answer) -> Any:
        """Count its time and warnings as this fit's, and return its result or raise its error."""
        self.seconds += answer.seconds
        for warning in answer.warnings:
            self.warn(warning)
        if isinstance(answer.result, Exception):
            raise answer.result
        return answer.result

    def call_many(
        self, seeds: Sequence[int], arguments: Sequence[tuple[Any, ...]], parameters: dict[str, Any]
    ) -> list[Answer]:
        """Make many calls in one round trip. Raises `Died` if R ends in any of them.

        Args:
            seeds: One for each call.
            arguments: For each call, those that are passed by position.
            parameters: Those that are passed by name, to all calls alike.
        """
        positional = {f".{place}": column for place, column in enumerate(zip(*arguments, strict=True), 1)}
        varying: dict[str, Sequence[Any]] = dict(positional)
        shared = {}
        for name, value in parameters.items():
            if isinstance(value, RData):
                varying[name] = [value] * len(seeds)
            else:
                shared[name] = to_r(value, f"the parameter '{name}'")
        columns = {name: _list_of(values) for name, values in varying.items()}
        packed = [name for name, values in varying.items() if isinstance(values[0], RData)]
        no_names = [""] * len(positional)

        self._keep_running()
        self._observer.call_began = time.time()
        reply = self._ask(
            do=text(["call"]),
            workspace=self._workspace,
            returns=text([self.returns]),
            seeds=integers(seeds),
            variables=text([*positional, *parameters]),
            parameters=text([*no_names, *parameters]),
            shared=named_list(shared),
            varying=named_list(columns),
            packed=text(packed),
        )
        return _answers(reply)

    def dependencies(self) -> Dependencies:
        return self._observer.dependencies()

    def _keep_running(self) -> None:
        if not self._session.is_running:
            self._load()

    def _load(self) -> Signature:
        path = Path(self._folder, self.plugin.module)
        self._observer.call_began = float("inf")  # a file that is read on loading is no output
        try:
            _check_encoding(path)
            self._session: Session = session_for(self._folder, self.plugin.module)
            reply = self._ask(
                do=text(["load"]), path=text([self.plugin.module]), name=text([self.plugin.name])
            )
        except Died:
            raise InputError(f"cannot load {self.plugin.use}: R ended while reading it") from None
        except InputError as error:
            raise InputError(f"cannot load {self.plugin.use}: {error}") from None
        if "failure" in reply:
            raise InputError(f"cannot load {self.plugin.use}: {reply['failure'].values[0]}")
        if "defined" in reply:
            raise self.plugin.lacks_name(reply["defined"].values)
        self._workspace: Vector = reply["workspace"]
        self.libraries = tuple(reply["libraries"].values)
        return _signature(reply)

    def _ask(self, **request: Value) -> dict[str, Any]:
        reply = self._session.ask(**request)
        for sort, note in (("written", self._observer.wrote), ("read", self._observer.read)):
            if sort in reply:
                for path in reply[sort].values:
                    note(path)
        return reply


def _list_of(values: Sequence[Any]) -> Vector:
    if isinstance(values[0], RData):
        return Vector(LIST, [value.content for value in values], {})
    return Vector(LIST, [to_r(value, "the data") for value in values], {})


def _answers(reply: dict[str, Any]) -> list[Answer]:
    warnings: dict[int, list[str]] = {}
    for number, warning in zip(reply["warned_in"].values.tolist(), reply["warnings"].values, strict=True):
        warnings.setdefault(number - 1, []).append(warning)
    results = iter(unstack(reply["results"]))
    seconds = reply["seconds"].values.tolist()

    answers = []
    for place, failure in enumerate(reply["failures"].values):
        result = next(results) if failure is None else RError(failure)
        answers.append(Answer(result, seconds[place], warnings.get(place, ())))
    return answers


def _check_encoding(path: Path) -> None:
    content = path.read_bytes()
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} of {path.name} is not UTF-8 text. Save the file as UTF-8.") from None


def _signature(reply: dict[str, Any]) -> Signature:
    parameters = reply["parameters"].values
    [defaults] = unstack(reply["defaults"])
    names = tuple(name for name in parameters if name != "...")
    required = tuple(name for name in names if name in reply["required"].values)
    has_dots = "..." in parameters
    positional = parameters.index("...") if has_dots else len(names)
    return Signature(names, positional, required, dict(defaults), open_ended=has_dots)


_copies: dict[tuple[str, str], str] = {}


def _folder_of(plugin: Plugin) -> str:
    """The study's folder, or on a machine that lacks it a copy of the files that travel with the plug-in."""
    if Path(plugin.home, plugin.module).is_file():
        return plugin.home
    key = plugin.home, plugin.module
    if key not in _copies:
        _copies[key] = _unpacked(plugin.sources)
    return _copies[key]


def _unpacked(sources: dict[str, Source]) -> str:
    # Paths that begin with .. must stay inside the temporary folder.
    depth = max(Path(path).parts.count("..") for path in sources)
    folder = Path(tempfile.mkdtemp(dir=os.environ.get(SCRATCH)), *["study"] * depth).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for path, source in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(source.text)
    return str(folder)


def describe_r(plugin: Plugin) -> Plugin:
    """The plug-in with its signature, and with the small files that it read on loading."""
    loaded = LoadedR(plugin)
    sources = {}
    for name in filter(None, map(path_of, loaded.dependencies())):
        path = Path(plugin.home, name)
        if path.is_file() and path.stat().st_size <= _LARGEST_TO_SHIP:
            sources[name] = Source(str(path), path.read_bytes())
    return replace(plugin, sources=sources, signature=loaded.signature, libraries=loaded.libraries)
