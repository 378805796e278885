"""DIR/simstudy-outputs.json, which lists the outputs that simstudy wrote and may therefore replace."""

import json
import re
from dataclasses import dataclass, field

from simstudy.records.keys import digest_bytes
from simstudy.store.files import Directory

LEDGER = "simstudy-outputs.json"
OUT_OF_DATE = "out-of-date"
"""The folder to which the outputs are moved while a run is unfinished."""

OUTPUT_NAME = re.compile(rf"({OUT_OF_DATE}/)?(tables/|figures/)?\w[\w.-]*")
"""A ledger may come from someone else, so it can name no file outside its folder."""


@dataclass
class Ledger:
    """Which files are ours.

    Attributes:
        files: By each output's name, the digests that it may have.
        report: A digest of what the report was made from.
    """

    files: dict[str, list[str]] = field(default_factory=dict)
    report: str = ""

    @classmethod
    def read(cls, directory: Directory) -> "Ledger":
        """Where the file is missing or damaged, nothing is known to be ours."""
        try:
            content = json.loads(directory.read(LEDGER) or b"")
            files = {
                name: list(each) for name, each in content["files"].items() if OUTPUT_NAME.fullmatch(name)
            }
            return cls(files, content["report"])
        except (ValueError, KeyError, TypeError, AttributeError):
            return cls()

    def to_json(self) -> bytes:
        return json.dumps(vars(self), indent=1, sort_keys=True).encode() + b"\n"

    def add(self, name: str, content: bytes) -> None:
        """Accept this content too, under this name."""
        if not self.lists(name, content):
            self.files.setdefault(name, []).append(digest_output(content))

    def lists(self, name: str, content: bytes) -> bool:
        """Whether simstudy wrote this content under this name."""
        return digest_output(content) in self.files.get(name, ())


def digest_output(content: bytes) -> str:
    """The same whatever git has done to the line endings."""
    return digest_bytes(content.replace(b"\r\n", b"\n"))
