"""Notes what a plug-in imports and opens, through Python's audit events.

What C code or a child program reads cannot be seen here. run/named.py and run/surroundings.py cover that.
"""

import os
import sys
import time
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, ClassVar, NamedTuple

from simstudy.plugins.dependencies import (
    Dependencies,
    as_written,
    digest_code,
    digest_now,
    file_dependency,
    relative,
)
from simstudy.plugins.modules import Source, is_installed
from simstudy.plugins.packages import imported_packages
from simstudy.plugins.plugin import Plugin

EDITED = "edited during a run"
"""A digest that nothing has."""

_EVENTS = {"open", "os.remove", "os.rename", "tempfile.mkdtemp", "ctypes.dlopen", "sqlite3.connect"}
_SYSTEM = (
    *("/proc/", "/sys/", "/dev/", "/etc/", "/run/systemd/"),
    *("/bin/", "/sbin/", "/lib/", "/lib64/", "/System/"),
    *("/usr/bin/", "/usr/lib/", "/usr/lib64/", "/usr/share/", "/usr/local/bin/", f"{sys.prefix}/bin/"),
    os.path.normcase(os.environ.get("SYSTEMROOT", "C:\\Windows") + "\\"),
    "\\\\.\\",  # Windows' devices and pipes
    *(os.path.normcase(entry) for entry in sys.path if Path(entry).match("python3*.zip")),
)
_NUMBAS_CACHE = (".nbi", ".nbc")
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_CLOCK_SLACK = 0.02  # a file's time can lag the clock by a tick
_MOST_OUTPUTS = 100


class FileStatus(NamedTuple):
    """Enough to tell that a file was written to or replaced."""

    modified_ns: int
    size: int
    inode: int


def file_status(path: str) -> FileStatus | None:
    """None if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path is slow to build)
    except (OSError, ValueError):
        return None
    return FileStatus(status.st_mtime_ns, status.st_size, status.st_ino)


def is_users_file(path: str, folder: str) -> bool:
    """Whether an absolute path is no part of the system, of Python or of an installed package."""
    if is_installed(path):
        return False
    return Path(path).is_relative_to(folder) or not os.path.normcase(path).startswith(_SYSTEM)


class _Input(NamedTuple):
    dependency: str
    status: FileStatus | None  # when it was first read


class Observer:
    """The dependencies of one plug-in in this process. They only grow, since it may remember what it read.

    Args:
        plugin: Whose they are.
        folder: The study file's folder.

    Attributes:
        call_began: The time at which its present call began. A file that is newer is its own output.
        found: The dependencies so far.
    """

    watching: ClassVar["Observer | None"] = None
    """That of the plug-in whose code is running."""

    def __init__(self, plugin: Plugin, folder: str) -> None:
        self.plugin = plugin
        self.folder = folder
        self.call_began = time.time()
        self.found: Dependencies = {}
        self._inputs: dict[str, _Input] = {}
        self._seen: set[str] = set()
        self._scratch_folders: set[str] = set()
        self._opened_for_update: list[str] = []
        self._output_count = 0
        if plugin.language == "python":
            self.found |= imported_packages(plugin)
            # A process imports a compiled module only once, so another plug-in may have done that already.
            for source in plugin.sources.values():
                if not source.is_python:
                    self.read(source.path)

    def dependencies(self) -> Dependencies:
        """To be asked between calls."""
        for path in self._opened_for_update:
            if self._has_changed(path):  # then the plug-in wrote to it
                self.wrote(path)
        self._opened_for_update.clear()
        for path, each in self._inputs.items():
            if self._has_changed(path):
                self.found[each.dependency] = EDITED
        return self.found

    def imported(self, module: str, source: Source) -> None:
        """Note one of the user's modules, which comes from the snapshot whatever else reads its file."""
        if not source.is_python:
            self.read(source.path)
        elif source.path.endswith(".py"):
            self._forget(as_written(source.path))
            path = relative(source.path, self.folder)
            entry = self.plugin.entry if module == self.plugin.module else None
            name = f"code {path}:{entry}" if entry else f"code {path}"
            self.found[name] = digest_code(path, source.text, entry)

    def read(self, path: str) -> None:
        """Note a file that it read, or tried to."""
        path = as_written(path)
        if path in self._seen:
            return
        if self._is_output(path):
            self.wrote(path)
        elif is_users_file(path, self.folder) and not Path(path).is_dir():
            name = file_dependency(relative(path, self.folder))
            self._inputs[path] = _Input(name, file_status(path))
            self.found[name] = digest_now(name, self.folder, {})
        self._seen.add(path)

    def wrote(self, path: str) -> None:
        """Note a file that it wrote, which is then no input."""
        path = as_written(path)
        if path in self._seen and path not in self._inputs:
            return
        self._forget(path)
        # A run ignores changes to these. Any beyond the limit only cost it a check.
        is_nearby = Path(path).is_relative_to(self.folder) and not is_installed(path)
        if is_nearby and self._output_count < _MOST_OUTPUTS and "__pycache__" not in path:
            self._output_count += 1
            self.found[f"output {relative(path, self.folder)}"] = ""

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Handle one of Python's audit events."""
        given = arguments[1] if event == "os.rename" else arguments[0]
        if not isinstance(given, str | bytes | os.PathLike):  # a file descriptor
            return
        path = as_written(os.fsdecode(given))
        flags = arguments[2] if event == "open" else 0
        if event == "tempfile.mkdtemp":
            self._scratch_folders.add(path)
        elif event in ("os.remove", "os.rename") or flags & _WRITING:
            self.wrote(path)
        elif path in self._seen or is_installed(path) or path.endswith(_NUMBAS_CACHE):
            return
        elif path.endswith(".pyc"):
            raise OSError("compiled code may be out of date")  # so Python reads the source, which is noted
        elif not _library_is_loading() and (event == "open" or Path(path).is_file()):
            self.read(path)
            if event == "sqlite3.connect" or flags & os.O_RDWR:
                self._opened_for_update.append(path)

    def _forget(self, path: str) -> None:
        self._seen.add(path)
        if path in self._inputs:
            self.found.pop(self._inputs.pop(path).dependency, None)

    def _has_changed(self, path: str) -> bool:
        return path in self._inputs and self._inputs[path].status != file_status(path)

    def _is_output(self, path: str) -> bool:
        """Whether the file is in a temporary folder of the plug-in's, or was written during this call."""
        if any(str(parent) in self._scratch_folders for parent in Path(path).parents):
            return True
        status = file_status(path)
        if status is None:
            return False
        return self.call_began - _CLOCK_SLACK <= status.modified_ns / 1e9 <= time.time()


@cache
def start_observing() -> None:
    """For the rest of this process's life."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or Observer.watching is None:
        return
    observer = Observer.watching
    Observer.watching = None  # taking a digest opens the file too
    try:
        observer.on_event(event, arguments)
    finally:
        Observer.watching = observer


def _library_is_loading() -> bool:
    """Whether Python is looking for a module, or a library is reading its own settings as it is imported."""
    frame: FrameType | None = sys._getframe()
    while frame and _is_of_a_library(frame):
        if frame.f_code.co_name == "_find_and_load":
            return True
        frame = frame.f_back
    return False


def _is_of_a_library(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return is_installed(file) or file.startswith("<frozen")
