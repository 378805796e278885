"""Methods written in R. One R process serves all of a method's fits in a worker."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from simstudy.errors import InputError
from simstudy.plugins.calling import Loaded
from simstudy.plugins.dependencies import Dependencies, path_of
from simstudy.plugins.modules import Source
from simstudy.plugins.observer import Observer
from simstudy.plugins.plugin import Plugin, Signature
from simstudy.plugins.process import SCRATCH, Died
from simstudy.plugins.r_values import from_r, to_r
from simstudy.records.streams import seed_words

_DRIVER = Path(__file__).with_name("driver.R")
_LARGEST_TO_SHIP = 2**22
_HOW_TO_GET = (
    "Install it with `apt-get install r-base-core`, with `conda install -c conda-forge r-base`, or from "
    "r-project.org, so that Rscript is on the PATH."
)


class RError(Exception):
    """The R function raised an error."""


class LoadedR(Loaded):
    """If R dies, the next fit starts it again."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self._folder = plugin.home if Path(plugin.home, plugin.module).is_file() else _unpacked(plugin)
        self._observer = Observer(plugin, self._folder)
        self._seed = 0
        self._process: subprocess.Popen[bytes] | None = None
        self.formals = self._start()

    def begin(self) -> None:
        if self._process is None:
            self._start()
        super().begin()

    def seed(self, key: str, replication: int, afresh: bool) -> None:
        self._seed = int(seed_words(f"{key} R", replication)[0] >> 1)

    def call(self, arguments: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        values = {f".{place}": argument for place, argument in enumerate(arguments, 1)} | parameters
        return self._ask(
            {"seed": self._seed, "values": values, "names": [""] * len(arguments) + list(parameters)}
        )

    def dependencies(self) -> Dependencies:
        return self._observer.dependencies()

    def close(self) -> int:
        process, self._process = self._process, None
        assert process is not None
        with suppress(OSError):
            self._requests.close()
        self._replies.close()
        return process.wait()

    def _start(self) -> dict[str, Any]:
        if not shutil.which("Rscript"):
            raise InputError(f"{self.plugin.use} needs R, which was not found. {_HOW_TO_GET}")
        (requests, ours_to_write), (ours_to_read, replies) = os.pipe(), os.pipe()
        self._process = subprocess.Popen(
            ["Rscript", str(_DRIVER), f"/dev/fd/{requests}", f"/dev/fd/{replies}"],
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=2,  # what the user's code prints never meets the replies
            pass_fds=(requests, replies),
            env=os.environ | {"TMPDIR": _scratch()},
        )
        os.close(requests)
        os.close(replies)
        self._requests, self._replies = os.fdopen(ours_to_write, "wb"), os.fdopen(ours_to_read, "rb")
        try:
            loaded = self._ask(
                {"seed": 0, "path": self.plugin.module, "name": self.plugin.name}, loading=True
            )
        except (RError, Died) as error:
            cause = error if isinstance(error, RError) else "R ended while reading it"
            raise InputError(f"cannot load {self.plugin.use}: {cause}") from None
        if "defined" in loaded:
            raise self.plugin.lacks_name(loaded["defined"])
        return loaded["formals"] or {}

    def _ask(self, request: dict[str, Any], loading: bool = False) -> Any:
        message = to_r(request)
        self._observer.call_began = float("inf") if loading else time.time()
        with suppress(BrokenPipeError):
            self._requests.write(message)
            self._requests.flush()
        length = int.from_bytes(self._replies.read(4), "little")
        reply = self._replies.read(length)
        if not reply or len(reply) < length:
            raise Died(self.close(), what="R")
        value, seconds, failure, warned, events, versions = from_r(reply)
        self.seconds += seconds
        for text in warned:
            self.warn(f"Warning: {text}")
        if events:
            self._observe([events[start : start + 3] for start in range(0, len(events), 3)])
        self._observer.found.update((f"R {package}", version) for package, version in versions)
        if failure:
            raise RError(failure[0])
        return value

    def _observe(self, events: list[list[str]]) -> None:
        libraries = tuple(f"{what}/" for event, _, what in events if event == "library")
        for event, cwd, what in events:
            path = os.path.normpath(Path(cwd, what))
            if event == "ran":
                with suppress(ValueError):
                    self._observer.ran(
                        [word for word in shlex.split(what) if not word.startswith(libraries)], cwd
                    )
            elif event != "library" and not path.startswith(libraries) and what != "stdin":
                (self._observer.read if event == "read" else self._observer.wrote)(path)


def _scratch() -> str:
    if SCRATCH not in os.environ:
        return tempfile.gettempdir()
    Path(os.environ[SCRATCH]).mkdir(exist_ok=True)
    return os.environ[SCRATCH]


def _unpacked(plugin: Plugin) -> str:
    """A copy of the study's folder, on a machine that lacks it."""
    depth = max(Path(path).parts.count("..") for path in plugin.sources)
    folder = Path(tempfile.mkdtemp(dir=_scratch()), *["study"] * depth).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for path, source in plugin.sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(source.text)
    return str(folder)


def describe_r(plugin: Plugin) -> Plugin:
    """With its signature, and with the small files that it read on loading."""
    loaded = LoadedR(plugin)
    loaded.close()
    paths = {path: Path(plugin.home, path) for path in filter(None, map(path_of, loaded.dependencies()))}
    sources = {
        name: Source(str(path), path.read_bytes())
        for name, path in paths.items()
        if path.is_file() and path.stat().st_size <= _LARGEST_TO_SHIP
    }
    return replace(plugin, sources=sources, signature=_signature(loaded.formals))


def _signature(formals: dict[str, Any]) -> Signature:
    """The driver gives a literal default in a list, any other as text, and a missing one as empty text."""
    named = {name: default for name, default in formals.items() if name != "..."}
    return Signature(
        names=tuple(named),
        positional=[*formals, "..."].index("..."),
        required=tuple(name for name, default in named.items() if default == ""),
        defaults={name: default[0] for name, default in named.items() if isinstance(default, list)},
        open_ended="..." in formals,
    )
