"""The known inputs of stored values, and the digest that each has now. A change to one makes them stale.

A dependency is named "KIND WHAT". Paths start from the study file's folder.

    code PATH[:NAME]   Python or R source, or as much of it as NAME can reach. `__main__` reaches all
    file PATH          any other file
    package NAME       the version of an installed Python distribution
    source NAME        the Python source of an installed package whose version cannot be trusted
    R NAME             the version of an R package
    builtin NAME       the declared version of one of simstudy's own methods
    output PATH        no input, but a file that the plug-in wrote. Its digest never changes
"""

import hashlib
import os
from collections.abc import Iterable, Mapping
from importlib import metadata
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from simstudy.estimators.catalog import METHODS
from simstudy.plugins.modules import search
from simstudy.plugins.syntax import AS_SCRIPT, digest_r_source, read_source
from simstudy.records.keys import digest_bytes

Dependencies = dict[str, str]
"""A digest by each dependency's name."""

ABSENT = "absent"
"""The digest of something that does not exist."""

ESTIMATORS = "estimators"
"""As the name of a built-in: all of them, for a plug-in that imports their modules."""

CODE_SUFFIXES = (".py", ".R", ".r")

_WORDS = {
    "R": "the R package {}",
    "builtin": "simstudy's {}",
    "variable": "the environment variable {}",
    "program": "the program {}",
    "import": "the import of {}",
    "link": "the target of {}",
}
_BYTES_THAT_GIT_READS = 8000
_BLOCK_BYTES = 2**20


def changed(then: Dependencies, now: Dependencies) -> list[str]:
    """The names whose digests differ. One that `now` lacks counts as unchanged."""
    return [name for name, digest in then.items() if now.get(name, digest) != digest]


def describe_change(name: str, then: str, now: str) -> str:
    """A clause such as "own.py changed", from a name and its two digests."""
    kind, _, what = name.partition(" ")
    words = _WORDS.get(kind, "{}").format(path_of(name) or what)
    if now == ABSENT:
        return f"{words} is gone"
    if then == ABSENT:
        return f"{words} is there now"
    if kind not in ("package", "R"):
        return f"{words} changed"
    old_version = then.partition(" ")[0]
    new_version = now.partition(" ")[0]
    if old_version == new_version:
        return f"{words} was installed again"
    return f"{words} was {old_version} and is {new_version}"


def file_dependency(path: str) -> str:
    """The name of the dependency on a whole file, which may be a script that a child program runs."""
    if path.endswith(".py"):
        return f"code {path}:{AS_SCRIPT}"
    return f"code {path}" if path.endswith(CODE_SUFFIXES) else f"file {path}"


def path_of(name: str) -> str | None:
    """The file that a dependency stands for, if any."""
    kind, _, what = name.partition(" ")
    if kind == "code":
        return _path_and_entry(what)[0]
    return what if kind == "file" else None


def _path_and_entry(what: str) -> tuple[str, str | None]:
    path, _, entry = what.rpartition(":")
    if path and entry.isidentifier():
        return path, entry
    return what, None


def as_written(path: str | os.PathLike[str]) -> str:
    """An absolute path that keeps its links, so that pointing one elsewhere counts as a change."""
    plain = os.path.abspath(path)  # noqa: PTH100 (`resolve` would follow the links)
    # After a link, ".." leads to the parent of its target, so the two cannot just be struck out.
    if ".." in str(path) and os.path.realpath(plain) != os.path.realpath(path):
        return os.path.realpath(path)
    return plain


def relative(path: str, folder: str) -> str:
    """A path as a store names it: from the folder, with forward slashes, and through links as written."""
    try:
        return Path(os.path.relpath(as_written(path), folder)).as_posix()
    except ValueError:  # it is on another drive
        return Path(path).absolute().as_posix()


def digests_now(names: Iterable[str], folder: str, snapshot: Mapping[str, bytes]) -> Dependencies:
    """`digest_now` of each name."""
    return {name: digest_now(name, folder, snapshot) for name in names}


def digest_now(name: str, folder: str, snapshot: Mapping[str, bytes]) -> str:
    """The present digest of a dependency of any kind but `R`.

    Args:
        name: The dependency.
        folder: The study file's folder.
        snapshot: By path, contents that stand in for the files on disk.
    """
    kind, _, what = name.partition(" ")
    try:
        match kind:
            case "code":
                path, entry = _path_and_entry(what)
                with _open(path, folder, snapshot) as file:
                    return digest_code(path, file.read(), entry)
            case "file":
                with _open(what, folder, snapshot) as file:
                    return _digest_content(file)
            case "package":
                return metadata.version(what)
            case "source":
                return digest_package(what)
            case "builtin":
                return _builtin_version(what)
            case "output":
                return ""
    except (OSError, KeyError, metadata.PackageNotFoundError):
        pass
    return ABSENT


def digest_code(path: str, text: bytes, entry: str | None = None) -> str:
    """Of Python or R source, without its comments and layout. In Python, of what `entry` can reach."""
    if path.endswith(".py"):
        return read_source(text, "", entry).digest
    return digest_r_source(text.replace(b"\r\n", b"\n"))


def digest_package(package: str) -> str:
    """Of all the Python source of a package, or of a single module."""
    spec = search(package)
    if spec is None:
        return ABSENT
    if spec.submodule_search_locations is not None:
        files = [file for each in spec.submodule_search_locations for file in Path(each).rglob("*.py")]
    elif spec.origin and spec.has_location:
        files = [Path(spec.origin)]
    else:
        return ABSENT
    files.sort(key=lambda file: file.parts)  # paths themselves sort by another rule on Windows
    return digest_bytes(b"".join(file.read_bytes() for file in files).replace(b"\r\n", b"\n"))


def _open(path: str, folder: str, snapshot: Mapping[str, bytes]) -> BinaryIO:
    if path in snapshot:
        return BytesIO(snapshot[path])
    return Path(folder, path).open("rb")


def _digest_content(file: BinaryIO) -> str:
    """Line endings do not count in a file with no zero byte near its start, since git may change them."""
    digest = hashlib.blake2b(digest_size=16)
    is_text = b"\0" not in file.read(_BYTES_THAT_GIT_READS)
    file.seek(0)
    while block := file.read(_BLOCK_BYTES):
        if is_text:
            whole_lines = block + file.readline()
            block = whole_lines.replace(b"\r\n", b"\n")
        digest.update(block)
    return digest.hexdigest()


def _builtin_version(name: str) -> str:
    if name == ESTIMATORS:
        return " ".join(f"{each}={method.version}" for each, method in METHODS.items())
    return str(METHODS[name].version)
