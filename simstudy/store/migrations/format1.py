"""Converts format 1, which release 0.1.0 wrote. It held regressions only.

It had a file for each few seconds of each cell, in store/DATA/METHOD/, under digests of the code as well.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.estimators.catalog import METHODS
from simstudy.plugins.dependencies import ESTIMATORS, Dependencies, relative
from simstudy.records import Floats
from simstudy.records.batch import ERROR, OK, STATUSES, Batch, Values
from simstudy.records.keys import content_key
from simstudy.store.cells import Cells, StoreCell
from simstudy.store.files import Directory
from simstudy.store.ledger import LEDGER, Ledger
from simstudy.store.manifest import MANIFEST, Manifest
from simstudy.store.migrations.format2 import NewDigests
from simstudy.store.parquet import FileName, checksum, file_names, from_parquet, to_parquet
from simstudy.store.store import STORE, Block, rows_file, warn_of_damage
from simstudy.study.calls import keyed_call
from simstudy.study.kinds import find_kind
from simstudy.study.measure_entries import with_measures
from simstudy.study.model import Call, DataSection, Method, Replications, Scenario, Study

_KIND = "regression"
_FITS = re.compile(r"([0-9a-f]{16})-(\d+)-([0-9a-f]{8})\.parquet")
_DISCARDED = re.compile(r"([0-9a-f]{16})-(\d+)-(\d+)-(\d+)\.void")
_BYTES_PER_FILE = 2**23
_DEFAULT_MEASURES = 6
_UNCHANGED = ("name", "seed", "factors", "timeout", "aims", "defaults", "tables", "labels", "figures")
_TRUTH = ("beta", "true_intercept", "null_error", "signal_variance")


def convert(directory: Directory, content: dict[str, Any]) -> list[Path]:
    """Add the converted files to the directory's unsaved ones, and return the old ones that are damaged.

    Args:
        directory: The results folder.
        content: The JSON of its manifest.
    """
    old = content["study"]
    study = _study(old, str((directory.path / old["folder"]).resolve()))
    converter = _Converter(directory, study, content["code"])
    for scenario, old_scenario in zip(study.scenarios, old["scenarios"], strict=True):
        for place in range(len(scenario.methods)):
            converter.convert_cell(scenario, place, old_scenario)
    converter.finish()
    directory.unsaved[MANIFEST] = Manifest(study, {}, 0).to_json(directory.path)
    if directory.read(LEDGER) is None:
        directory.unsaved[LEDGER] = _ledger(directory, study).to_json()
    return converter.damaged


@dataclass
class _NewFile:
    versions: dict[str, str]
    blocks: list[Block] = field(default_factory=list)
    size: int = 0


class _Converter:
    """`code` has the digests of the files behind each `use`."""

    def __init__(self, directory: Directory, study: Study, code: dict[str, dict[str, str]]) -> None:
        self.damaged: list[Path] = []
        self._directory = directory
        self._study = study
        self._cells = Cells(study)
        self._code_keys = {use: content_key(digests) for use, digests in code.items()}
        self._dependencies = {use: _dependencies(use, digests, study.folder) for use, digests in code.items()}
        self._converted: set[int] = set()
        self._open_files: dict[int, _NewFile] = {}

    def convert_cell(self, scenario: Scenario, place: int, old_scenario: dict[str, Any]) -> None:
        """Convert the fits of the method at this place, and its values of the user's measures."""
        cell = self._cells.of_fits[scenario.number][place]
        if cell in self._converted:
            return
        self._converted.add(cell)
        generator = old_scenario["data"].get("use", "")
        method = old_scenario["methods"][place]
        data_key = content_key(old_scenario["key"], self._code_keys.get(generator))
        folder = f"{STORE}/{data_key}/{content_key(method['key'], self._code_keys[method['use']])}"
        dependencies = self._dependencies.get(generator, {}) | self._dependencies[method["use"]]
        for name, run, rows, versions in self._fits(folder, scenario.data):
            fits = Batch.of(rows)
            self._add(run, versions, Block(self._cells.all[cell].key, fits, dependencies))
            fingerprints = dict(zip(fits.numbers("replication"), fits.fingerprints(), strict=True))
            for measured in self._measures_of(scenario, place):
                assert measured.measure
                use = measured.measure.of
                subfolder = content_key(use, self._code_keys[use])
                values = self._values(f"{folder}/{subfolder}", name, fingerprints)
                if values:
                    self._add(run, versions, Block(measured.key, Batch.of(values), self._dependencies[use]))

    def _measures_of(self, scenario: Scenario, place: int) -> list[StoreCell]:
        numbers = (cells[scenario.number][place] for cells in self._cells.of_measures.values())
        return [self._cells.all[number] for number in numbers if number >= 0]

    def finish(self) -> None:
        for run in list(self._open_files):
            self._close(run)

    def _add(self, run: int, versions: dict[str, str], block: Block) -> None:
        file = self._open_files.setdefault(run, _NewFile(versions))
        file.blocks.append(block)
        file.size += block.batch.nbytes
        if file.size > _BYTES_PER_FILE:
            self._close(run)

    def _close(self, run: int) -> None:
        file = self._open_files.pop(run)
        content = to_parquet(*rows_file(file.blocks, file.versions))
        name = FileName.of(run, len(self._directory.unsaved), content)
        self._directory.unsaved[f"{STORE}/{name}"] = content

    def _read(self, name: str) -> tuple[list[Values], dict[str, str]]:
        """A file's rows, and the versions of the libraries."""
        content = self._directory.read(name)
        if content is None:  # another run has just saved its conversion
            return [], {}
        if not name.endswith(f"{checksum(content)}.parquet"):
            self.damaged.append(self._directory.path / name)
            warn_of_damage(self.damaged[-1])
            return [], {}
        batch, versions = from_parquet(content)
        return batch.rows(), versions

    def _fits(
        self, folder: str, data: DataSection
    ) -> Iterator[tuple[str, int, list[Values], dict[str, str]]]:
        """Each file's name, run, rows and versions, less the rows that a later --fresh discarded."""
        names = self._directory.names(folder)
        discards = list(filter(None, map(_DISCARDED.fullmatch, names)))
        truth = _Truth(data)
        for spelling, name in file_names(names, _FITS).items():
            rows, versions = self._read(f"{folder}/{spelling}")
            for row in rows:
                truth.convert(row)
            shares = [range(*map(int, each.groups()[1:])) for each in discards if int(each[1], 16) > name.run]
            rows = [row for row in rows if not any(row["replication"] in share for share in shares)]
            if rows:
                yield spelling, name.run, rows, versions

    def _values(self, folder: str, fits_file: str, fingerprints: dict[int, int]) -> list[Values]:
        """A measure's values for the fits of one file, whose `fingerprints` are by replication."""
        prefix = fits_file.removesuffix(".parquet") + "-"
        names = [name for name in self._directory.names(folder) if name.startswith(prefix)]
        if not names:
            return []
        rows, _ = self._read(f"{folder}/{names[-1]}")
        rows = [row for row in rows if row["replication"] in fingerprints]
        for row in rows:
            row["inputs_digest"] = fingerprints[row["replication"]]
            if "message" in row:
                row |= {"status": ERROR, "retry": True}
        return rows


class _Truth:
    """Adds what format 1 did not store with a fit: the truth of a built-in design, and the model error."""

    def __init__(self, data: DataSection) -> None:
        self._fixed: Values = {}
        self._quadratic_form: Callable[[Floats], float]
        if not data.generator:
            context = find_kind(_KIND).contexts(data, None, {}, [1])(1)
            record = context.record()
            self._fixed = {name: record[name] for name in _TRUTH}
            self._quadratic_form = context.supply("truth").second_moment.quadratic_form

    def convert(self, row: Values) -> None:
        """Convert one row in place. A generator's second moment was stored only where it changed."""
        d = row.pop("d")
        if "second_moment" in row:
            moment = row.pop("second_moment").reshape(d, d)
            self._quadratic_form = lambda vector: float(vector @ moment @ vector)
        row["status"] = STATUSES.index(row["status"])
        if d and self._fixed:
            row |= self._fixed
        elif "beta" in row:
            row["null_error"] = self._quadratic_form(row["beta"])
        clean_rows = np.unpackbits(np.frombuffer(row.get("clean", b""), np.uint8)).sum()
        if clean_rows == row["n"]:
            row.pop("clean", None)
        if row["status"] == OK:
            with np.errstate(all="ignore"):
                error = self._quadratic_form(row["coef"] - row["beta"])
            row["model_error"] = np.inf if np.isnan(error) else error
        elif row.get("message", "").startswith(("MemoryError", "BrokenPipeError")):
            row["retry"] = True


def _study(old: dict[str, Any], folder: str) -> Study:
    sections: dict[str, DataSection] = {}
    scenarios = []
    for number, each in enumerate(old["scenarios"]):
        section = _section(each, old["defaults"])
        methods = tuple(_method(method, old["defaults"]) for method in each["methods"])
        scenarios.append(Scenario(number, each["levels"], sections.setdefault(section.key, section), methods))
    own = old["own_measures"]
    measure_entries = [_measure_entry(each, own) for each in old["measures"][_DEFAULT_MEASURES:]]
    study = Study(
        **{name: old[name] for name in _UNCHANGED},
        kind=_KIND,
        replications=Replications(**old["replications"]),
        scenarios=tuple(scenarios),
        folder=folder,
        measure_entries=measure_entries,
        asks={use: [] for use in own.values()},
    )
    return with_measures(study, skip_refused=True)


def _measure_entry(old: dict[str, Any], own: dict[str, str]) -> dict[str, Any]:
    if old["name"] in own:
        return {"of": own[old["name"]], "statistic": old["statistic"], "better": old["better"]}
    return {"of": old["name"]}


def _call(use: str, parameters: dict[str, Any], defaults: dict[str, dict[str, Any]]) -> Call:
    return keyed_call(use, parameters, defaults.get(use, {}))


def _method(old: dict[str, Any], defaults: dict[str, dict[str, Any]]) -> Method:
    asks = ("truth",) if old["use"] == "oracle" else ()
    return Method(old["label"], _call(old["use"], old["parameters"], defaults), asks)


def _section(scenario: dict[str, Any], defaults: dict[str, dict[str, Any]]) -> DataSection:
    spec = dict(scenario["data"])
    generator = None
    if "use" in spec:
        generator = _call(spec.pop("use"), spec, defaults)
        spec = {}
    # This is how a regression keys its data.
    key = content_key(scenario["draw_key"], generator and generator.key, spec)
    return DataSection(spec, key, scenario["draw_key"], generator, features=("truth",))


def _dependencies(use: str, digests: dict[str, str], folder: str) -> Dependencies:
    """Format 1 named files from the top of their package. No built-in method has the source that it had."""
    if use in METHODS:
        return {f"builtin {use}": "0"}
    place, _, function = use.rpartition(":")
    if not place.endswith(".py"):
        place = place.replace(".", "/") + ".py"
    entry = Path(folder, Path(place).expanduser())
    found = {}
    for file, digest in digests.items():
        roots = [*entry.parents[: file.count("/") + 1], Path(folder)]
        root = next((each for each in roots if (each / file).is_file()), roots[0])
        path = relative(str(root / file), folder)
        if file.startswith("simstudy/estimators/"):
            name = f"builtin {ESTIMATORS}"
        elif "." not in file:
            name = f"source {file}"
        elif file.startswith("./") or not file.endswith(".py"):
            name = f"file {path}"
        elif root / file == entry:
            name = f"code {path}:{function.partition('.')[0]}"
        else:
            name = f"code {path}"
        found[name] = NewDigests(folder).of(name, digest)
    return found


def _ledger(directory: Directory, study: Study) -> Ledger:
    """Format 1 kept none, so whatever has the name of one of its outputs is taken for ours."""
    stems = ["table", *(f"tables/{name}" for name in study.tables)]
    names = [
        "summary.csv",
        "report.html",
        *(f"{stem}.{suffix}" for stem in stems for suffix in ("md", "tex")),
    ]
    for figure in re.findall(rb">figures/([\w-]+)\.pdf<", directory.read("report.html") or b""):
        names += [f"figures/{figure.decode()}.{suffix}" for suffix in ("pdf", "png")]
    ledger = Ledger()
    for name in names:
        content = directory.read(name)
        if content is not None:
            ledger.add(name, content)
    return ledger
