"""What stored values depended on, and the digest that each such thing has now.

A dependency is named "KIND WHAT", with paths relative to the study file. These make values stale:

    code PATH[:NAME]   Python or R source, or as much of it as NAME can reach
    file PATH          any other file's bytes
    package NAME       an installed distribution's version
    source NAME        the Python source of an installed package whose version cannot be trusted
    R NAME             an R package's version
    builtin NAME       the declared version of one of simstudy's own methods

These differ between machines for harmless reasons too, so a change only calls for a closer check:

    program NAME       a program or library of the system
    folder PATH        the names in a folder
    variable NAME      an environment variable
"""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from importlib import metadata
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from simstudy.estimators.catalog import METHODS
from simstudy.plugins.modules import search
from simstudy.plugins.syntax import digest_r_source, read_source
from simstudy.records.keys import digest_bytes

Dependencies = dict[str, str]

ABSENT = "absent"
ESTIMATORS = "estimators"
"""As a built-in: all of them, for a plug-in that imports any."""

_HINTS = ("program ", "folder ", "variable ")
_WORDS = {"R": "the R package {}", "builtin": "simstudy's {}", "variable": "the environment variable {}"}
_R_VERSIONS = """
for (p in commandArgs(TRUE)) cat(p, tryCatch(format(packageVersion(p)), error = function(e) "absent"), "\\n")
""".strip()


def changed(then: Dependencies, now: Dependencies, hints: bool = False) -> list[str]:
    """The dependencies that make values stale and have changed, or with `hints` those of the other sort."""
    return [
        name
        for name, digest in then.items()
        if now.get(name, digest) != digest and name.startswith(_HINTS) == hints
    ]


def describe_change(name: str, then: str, now: str) -> str:
    kind, _, what = name.partition(" ")
    words = _WORDS.get(kind, "{}").format(path_of(name) or what)
    if ABSENT in (then, now):
        return f"{words} is {'gone' if now == ABSENT else 'there now'}"
    return f"{words} was {then} and is {now}" if kind in ("package", "R") else f"{words} changed"


def path_of(name: str) -> str | None:
    """The file that a dependency stands for, if any."""
    kind, _, what = name.partition(" ")
    return (_code(what)[0] if kind == "code" else what) if kind in ("code", "file") else None


def _code(what: str) -> tuple[str, str | None]:
    path, _, entry = what.rpartition(":")
    return (path, entry) if path and entry.isidentifier() else (what, None)


def relative(path: str, folder: str) -> str:
    """A path as a store names it: from the folder, with forward slashes, and through links as written."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # it is on another drive
        return Path(path).absolute().as_posix()


def digests_now(names: Iterable[str], folder: str, snapshot: Mapping[str, bytes]) -> Dependencies:
    """`snapshot` has source that a run keeps to, by path."""
    names = list(names)
    found = _r_versions([name[2:] for name in names if name.startswith("R ")], folder)
    return {name: found.get(name) or digest_now(name, folder, snapshot) for name in names}


def digest_now(name: str, folder: str, snapshot: Mapping[str, bytes]) -> str:
    kind, _, what = name.partition(" ")
    try:
        match kind:
            case "code":
                path, entry = _code(what)
                return digest_code(
                    path, snapshot[path] if path in snapshot else Path(folder, path).read_bytes(), entry
                )
            case "file":
                return (
                    _digest_stream(BytesIO(snapshot[what]))
                    if what in snapshot
                    else _digest_file(Path(folder, what))
                )
            case "package":
                return metadata.version(what)
            case "source":
                return digest_package(what)
            case "builtin":
                return _builtin_version(what)
            case "program":
                return _digest_file(Path(shutil.which(what) or what))
            case "folder":
                return digest_bytes(repr(sorted(path.name for path in Path(folder, what).iterdir())).encode())
            case "variable":  # short, so that a secret cannot be confirmed from it
                return digest_bytes(os.fsencode(os.environ[what]))[:4]
    except (OSError, KeyError, metadata.PackageNotFoundError):
        pass
    return ABSENT


def digest_code(path: str, text: bytes, entry: str | None = None) -> str:
    return (
        read_source(text, "", entry).digest
        if path.endswith(".py")
        else digest_r_source(text.replace(b"\r\n", b"\n"))
    )


def _digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return _digest_stream(file)


def _digest_stream(file: BinaryIO) -> str:
    """Line endings do not count in a file with no zero byte near its start, since git may change them."""
    digest = hashlib.blake2b(digest_size=16)
    is_text = b"\0" not in file.read(8000)
    file.seek(0)
    while block := file.read(2**20):
        if is_text:
            block = (block + file.readline()).replace(b"\r\n", b"\n")
        digest.update(block)
    return digest.hexdigest()


def digest_package(package: str) -> str:
    spec = search(package)
    if spec is None:
        return ABSENT
    folders = spec.submodule_search_locations
    if folders is None:
        return _digest_file(Path(spec.origin)) if spec.origin and spec.has_location else ABSENT
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    return digest_bytes(b"".join(file.read_bytes() for file in files))


def _builtin_version(name: str) -> str:
    if name == ESTIMATORS:
        return " ".join(f"{each}={method.version}" for each, method in METHODS.items())
    return str(METHODS[name].version)


def _r_versions(packages: list[str], folder: str) -> Dependencies:
    if not packages or not shutil.which("Rscript"):
        return {}
    command = ["Rscript", "--default-packages=utils", "-e", _R_VERSIONS, *packages]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=folder if Path(folder).is_dir() else None
    )
    return {f"R {words[0]}": words[1] for line in done.stdout.splitlines() if len(words := line.split()) == 2}


def package_dependency(module: str) -> str:
    """People reinstall their own packages under one version, so only versions from an index are trusted."""
    try:
        candidates: Iterable[metadata.Distribution] = [metadata.distribution(module)]
    except metadata.PackageNotFoundError:
        candidates = metadata.distributions()
    for candidate in candidates:
        files = "\n" + (candidate.read_text("RECORD") or "")
        if f"\n{module}/" in files or f"\n{module}." in files:
            return (
                f"source {module}" if candidate.read_text("direct_url.json") else f"package {candidate.name}"
            )
    return f"source {module}"
