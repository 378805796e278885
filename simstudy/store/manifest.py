"""DIR/manifest.json: the study that a folder was last asked to hold, and the code behind it."""

import json
import os
import platform
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from simstudy.data.keys import content_key
from simstudy.errors import InputError
from simstudy.store.files import Damaged, write_atomically
from simstudy.study.model import Method, Scenario, Study

FORMAT = 1
NAME = "manifest.json"
_LIBRARIES = ("simstudy", "numpy", "scipy", "numba", "scikit-learn", "statsmodels", "pyarrow")


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: _version(name) for name in _LIBRARIES}


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:  # as when run from a checkout
        return "unknown"


@dataclass(frozen=True)
class Manifest:
    """`code` maps each `use` in the study to the digests of its files."""

    study: Study
    code: dict[str, dict[str, str]]
    versions: dict[str, str]

    @cached_property
    def _fingerprints(self) -> dict[str, str]:
        return {use: content_key(digests) for use, digests in self.code.items()}

    def data_key(self, scenario: Scenario) -> str:
        return content_key(scenario.key, self._fingerprints.get(scenario.data.get("use", "")))

    def cell_path(self, scenario: Scenario, method: Method) -> str:
        """Named by content alone, so that a label, an order or another design can never stand in for it."""
        return f"{self.data_key(scenario)}/{content_key(method.key, self._fingerprints[method.use])}"

    @cached_property
    def measure_keys(self) -> dict[str, str]:
        return {
            name: content_key(use, self._fingerprints[use]) for name, use in self.study.own_measures.items()
        }

    def write(self, folder: Path) -> None:
        # Relative, so that a project can be moved or published whole.
        has_plugins = any(":" in use for use in self.code)
        plugins = os.path.relpath(Path(self.study.folder).resolve(), folder.resolve()) if has_plugins else "."
        content = {
            "simstudy_format": FORMAT,
            "versions": self.versions,
            "code": self.code,
            "study": replace(self.study, folder=plugins).to_json(),
        }
        write_atomically(folder / NAME, (json.dumps(content, indent=1) + "\n").encode())

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """None where there is none. Raises `Damaged` for one that was cut short."""
        path = folder / NAME
        if not path.is_file():
            return None
        try:
            content = json.loads(path.read_bytes())
            _check_format(content, path)
            study = Study.from_json(content["study"])
            study = replace(study, folder=str((folder / study.folder).resolve()))
            return cls(study, content["code"], content["versions"])
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise Damaged(path) from None


def _check_format(content: Any, path: Path) -> None:
    if not isinstance(content, dict) or "simstudy_format" not in content:
        raise InputError(f"{path} belongs to something other than simstudy. Use another folder.")
    if content["simstudy_format"] > FORMAT:
        raise InputError(f"{path} was written by a later release of simstudy. Upgrade to read it.")
