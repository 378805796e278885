"""Converts what earlier releases stored. Nothing outside this package knows an earlier format.

A folder is converted in memory whenever it is opened, so that reading it changes nothing. A command that
writes to the store saves the conversion first.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from simstudy.store.files import Damaged, Directory, delete, delete_empty_folders, move
from simstudy.store.manifest import MANIFEST, read_manifest_json
from simstudy.store.migrations import format1, format2
from simstudy.store.store import STORE, UNUSED

_FOLDER_OF_FORMAT_1 = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class Conversion:
    """A results folder as the present format has it.

    Attributes:
        directory: Its files, of which the converted ones are unsaved.
        replaced: The old files that those stand for.
        damaged: The old files that failed their checksums.
    """

    directory: Directory
    replaced: list[Path]
    damaged: list[Path]

    def save(self) -> None:
        """Write the new files, then the manifest, and only then remove old files. So a kill loses nothing."""
        unsaved = self.directory.unsaved
        for name in sorted(unsaved, key=lambda name: name == MANIFEST):
            self.directory.write(name, unsaved[name])
        for path in self.replaced:
            delete(path)
        for path in self.damaged:
            move(path, path.with_suffix(".damaged"))
        # These may hold fits of other designs, which could not be converted. They stay until compacting.
        root = self.directory.path
        for name in filter(_FOLDER_OF_FORMAT_1.fullmatch, self.directory.names(STORE)):
            for path in [path for path in (root / STORE / name).rglob("*") if path.is_file()]:
                move(path, root / UNUSED / path.relative_to(root / STORE))
            delete_empty_folders(root / STORE / name)


def convert(path: Path) -> Conversion:
    """Open a results folder of any format. For one of the present format there is nothing to save."""
    conversion = Conversion(Directory(path), [], [])
    try:
        manifest = read_manifest_json(conversion.directory)
    except Damaged:
        manifest = None
    if manifest and manifest["simstudy_format"] == 1:
        try:
            conversion.damaged.extend(format1.convert(conversion.directory, manifest))
        except (KeyError, TypeError):  # the manifest is damaged, as its reader will say
            conversion.directory.unsaved.clear()
    # Files of format 2 are known by their names, so they count under any manifest or none.
    replaced, damaged = format2.convert(conversion.directory, manifest)
    conversion.replaced.extend(replaced)
    conversion.damaged.extend(damaged)
    return conversion
