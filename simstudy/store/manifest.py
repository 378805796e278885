"""DIR/manifest.json: the study that a folder holds, and the state of its code when it was last run."""

import json
import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from simstudy.errors import InputError
from simstudy.plugins.dependencies import Dependencies, relative
from simstudy.store.files import Damaged, Directory, write_atomically
from simstudy.study.bundled import BUNDLED
from simstudy.study.measure_entries import with_measures
from simstudy.study.model import Call, DataSection, Method, Replications, Scenario, Study, Tuning

FORMAT = 3
MANIFEST = "manifest.json"

_LIBRARIES = ("simstudy", "numpy", "scipy", "numba", "scikit-learn", "statsmodels", "pyarrow")
_AS_THEY_ARE = (
    *("name", "kind", "file", "content", "seed", "factors", "timeout", "aims", "inputs", "defaults", "asks"),
    *("measure_entries", "tables", "labels", "figures", "published"),
)
_OF_DATA = (
    "spec",
    "key",
    "draw_key",
    "parts",
    "features",
    "names",
    "estimands",
    "files",
    "size",
    "pass_length",
    "notes",
    "replications",
)


@cache
def library_versions() -> dict[str, str]:
    """Those of Python and of the libraries that are recorded with every fit."""
    return {"python": platform.python_version()} | {name: _version(name) for name in _LIBRARIES}


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:  # as when run from a checkout
        return "unknown"


@dataclass(frozen=True)
class Manifest:
    """What a results folder says of itself.

    Attributes:
        study: The study as it was last run.
        state: The digest that each dependency had then.
        run: The stamp of that run.
        finished: Whether that run got as far as its outputs.
    """

    study: Study
    state: Dependencies
    run: int
    finished: bool = False

    @classmethod
    def read(cls, directory: Directory) -> "Manifest | None":
        """None where the folder has none. Raises `Damaged` for one that cannot be understood."""
        content = read_manifest_json(directory)
        if content is None:
            return None
        try:
            home = BUNDLED if content["folder"] is None else (directory.path / content["folder"]).resolve()
            study = study_of(content["study"], str(home))
            return cls(study, dict(content["state"]), content["run"], content["finished"])
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError):
            raise Damaged(directory.path / MANIFEST) from None

    def to_json(self, folder: Path) -> bytes:
        """The file's content, for this results folder. The study's path is relative, so both can move."""
        is_bundled = Path(self.study.folder) == BUNDLED
        content = {
            "simstudy_format": FORMAT,
            "run": self.run,
            "finished": self.finished,
            "state": self.state,
            "folder": None if is_bundled else relative(self.study.folder, str(folder.resolve())),
            "study": study_json(self.study),
        }
        return (json.dumps(content) + "\n").encode()

    def write(self, folder: Path) -> None:
        write_atomically(folder / MANIFEST, self.to_json(folder))


def read_manifest_json(directory: Directory) -> dict[str, Any] | None:
    """None where there is none. Raises `Damaged` for one that was cut short."""
    path = directory.path / MANIFEST
    text = directory.read(MANIFEST)
    if text is None:
        return None
    try:
        content = json.loads(text)
    except ValueError:
        raise Damaged(path) from None
    if not isinstance(content, dict) or not isinstance(content.get("simstudy_format"), int):
        raise InputError(f"{path} belongs to something other than simstudy. Use another folder.")
    if content["simstudy_format"] > FORMAT:
        raise InputError(f"{path} was written by a later release of simstudy. Upgrade to read it.")
    return content


def study_json(study: Study) -> dict[str, Any]:
    """Each data section and method stands once, and a scenario gives their places."""
    sections = {section: place for place, section in enumerate(study.sections)}
    methods = {id(method): method for scenario in study.scenarios for method in scenario.methods}
    places = {key: place for place, key in enumerate(methods)}
    scenarios = [
        [list(each.levels.values()), sections[each.data], [places[id(method)] for method in each.methods]]
        for each in study.scenarios
    ]
    return {name: getattr(study, name) for name in _AS_THEY_ARE} | {
        "replications": vars(study.replications),
        "spaced": study.spaced,
        "discard": study.discard,
        "data": [_section_json(section) for section in sections],
        "methods": [_method_json(method) for method in methods.values()],
        "scenarios": scenarios,
    }


def _section_json(section: DataSection) -> dict[str, Any]:
    """Empty fields are left out, since a study may have thousands of sections."""
    content = {name: getattr(section, name) for name in _OF_DATA if getattr(section, name)}
    content["spec"] = section.spec
    if section.generator:
        content["generator"] = vars(section.generator)
    return content


def _method_json(method: Method) -> dict[str, Any]:
    return vars(method) | {"call": vars(method.call), "tuning": method.tuning and vars(method.tuning)}


def study_of(content: dict[str, Any], folder: str) -> Study:
    """The study that `study_json` wrote. `folder` is where its file is now."""
    sections = [_section_of(each) for each in content["data"]]
    methods = [_method_of(each) for each in content["methods"]]
    scenarios = []
    for number, (labels, section, places) in enumerate(content["scenarios"]):
        levels = dict(zip(content["factors"], labels, strict=True))
        scenarios.append(Scenario(number, levels, sections[section], tuple(methods[each] for each in places)))
    study = Study(
        **{name: content[name] for name in _AS_THEY_ARE},
        replications=Replications(**content["replications"]),
        discard=content["discard"],
        spaced=tuple(content["spaced"]),
        scenarios=tuple(scenarios),
        folder=folder,
    )
    return with_measures(study, skip_refused=True)


def _section_of(content: dict[str, Any]) -> DataSection:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in content.items()
    }
    if "generator" in content:
        fields["generator"] = Call(**content["generator"])
    return DataSection(**fields)


def _method_of(content: dict[str, Any]) -> Method:
    return Method(
        content["label"],
        Call(**content["call"]),
        tuple(content["asks"]),
        tuple(content["reads"]),
        content["tuning"] and Tuning(**content["tuning"]),
        content["gives"],
        content["terms"],
    )
