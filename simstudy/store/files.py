"""Files that appear whole or not at all, on any platform."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from simstudy.errors import InputError

T = TypeVar("T")

_ATTEMPTS = 20
_PAUSE_SECONDS = 0.05


class Damaged(Exception):
    """A file is not as it was written."""


@dataclass(frozen=True)
class Directory:
    """The files of a folder, by names with forward slashes.

    Attributes:
        path: The folder.
        unsaved: Files that are read as if they were in the folder, although they exist only in memory.
    """

    path: Path
    unsaved: dict[str, bytes] = field(default_factory=dict)

    def names(self, subfolder: str) -> list[str]:
        """The names of all that lies directly in a subfolder, without the subfolder's own."""
        names = {name.rpartition("/")[2] for name in self.unsaved if name.rpartition("/")[0] == subfolder}
        if (self.path / subfolder).is_dir():
            names.update(path.name for path in (self.path / subfolder).iterdir())
        return sorted(names)

    def read(self, name: str) -> bytes | None:
        """A file's content, or None if there is no such file."""
        if name in self.unsaved:
            return self.unsaved[name]
        try:
            return _patiently((self.path / name).read_bytes)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise InputError(f"cannot read {self.path / name}: {error.strerror}.") from None

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.path / name, content)
        self.unsaved.pop(name, None)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file under another name, sync it and rename it. Raises `InputError` if that fails."""
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _patiently(lambda: draft.replace(path))
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _failure("write", path, error) from None


def move(source: Path, target: Path) -> None:
    """Rename a file, unless it is gone because another run was quicker."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            _patiently(lambda: source.replace(target))
    except OSError as error:
        raise _failure("move", source, error) from None


def delete(path: Path) -> None:
    """Delete a file, if it is there."""
    try:
        _patiently(lambda: path.unlink(missing_ok=True))
    except OSError as error:
        raise _failure("delete", path, error) from None


def delete_empty_folders(root: Path) -> None:
    """Delete `root` and the folders in it, as far as they hold no file."""
    for folder, _, _ in os.walk(root, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()


def _patiently(action: Callable[[], T]) -> T:
    """Windows refuses to touch a file while another run or a virus scanner has it open, so try again."""
    for _ in range(_ATTEMPTS - 1):
        with suppress(PermissionError):
            return action()
        time.sleep(_PAUSE_SECONDS)
    return action()


def _failure(verb: str, path: Path, error: OSError) -> InputError:
    advice = "What was stored is kept, and the same command resumes."
    if isinstance(error, PermissionError):
        advice = f"Close it if another program has it open. {advice}"
    return InputError(f"cannot {verb} {path}: {error.strerror}. {advice}")
