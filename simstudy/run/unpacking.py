"""Reads the results in an archive, which may be damaged or come from a stranger."""

import lzma
import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from simstudy.analysis.summary import Summary
from simstudy.errors import InputError
from simstudy.store.folder import Folder, outdated
from simstudy.store.manifest import MANIFEST
from simstudy.store.store import STORE

# What `zipfile` lets through from the bytes of a damaged file.
_OF_A_DAMAGED_ZIP = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
    *(OSError, EOFError, RuntimeError, UnicodeError, OverflowError),
)


@contextmanager
def opened(path: Path) -> Iterator[Summary]:
    """A results folder, or an archive's. Only the manifest and the store are unpacked, and nothing is run."""
    if not path.is_file():
        store = Folder(path).store()
        yield Summary(store, outdated(store))
        return
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _unpack(path, Path(scratch))
        except _OF_A_DAMAGED_ZIP as error:
            raise InputError(f"{path} cannot be read as an archive: {error}. Get another copy.") from None
        folder = Folder(Path(scratch))
        damage = InputError(f"{path} is damaged: its store is not as it was written. Get another copy.")
        if folder.manifest is None:
            raise damage
        store = folder.store()
        if store.damaged:
            raise damage
        yield Summary(store)


def _unpack(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        manifests = [name for name in archive.namelist() if PurePosixPath(name).name == MANIFEST]
        if not manifests:
            raise InputError(f"{path} is no archive of a study: it has no {MANIFEST}.")
        # The study's code may read a file of the same name.
        prefix = min(manifests, key=lambda name: "results/" not in name).removesuffix(MANIFEST)
        # No part of a name may begin with a dot, so nothing can land outside the folder.
        wanted = re.compile(re.escape(prefix) + rf"({re.escape(MANIFEST)}|{STORE}(?:/\w[\w.-]*)+)")
        matches = filter(None, map(wanted.fullmatch, archive.namelist()))
        members = {match[1]: archive.getinfo(match[0]) for match in matches}
        if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(folder).free / 2:
            raise InputError(f"{path} is too large to unpack in {folder.parent}.")
        damaged = archive.testzip()  # of all its files, since one whose name is damaged would not be missed
        if damaged:
            raise zipfile.BadZipFile(f"{damaged} in it is damaged")
        for name, member in members.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, (folder / name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
