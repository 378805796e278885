"""Converts a results folder of format 1, which held regressions only, in memory.

It had a file for each few seconds of each cell, in store/DATA/METHOD/, under digests of the code as well.
"""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.estimators.catalog import METHODS
from simstudy.kinds.regression.design import LinearModel
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.matrices import FullMoment
from simstudy.kinds.regression.origin import TRUTH
from simstudy.kinds.regression.sections import training_key
from simstudy.plugins.dependencies import ESTIMATORS, Dependencies
from simstudy.records.batch import OK, STATUSES, Batch, Values
from simstudy.records.keys import content_key
from simstudy.records.streams import Streams
from simstudy.store.cells import Cells
from simstudy.store.files import Damaged, from_parquet, read_checked, to_parquet
from simstudy.store.manifest import Manifest
from simstudy.store.store import Block, file_name, file_of
from simstudy.study.calls import keyed_call
from simstudy.study.measures import with_measures
from simstudy.study.model import Call, DataSection, Method, Replications, Scenario, Study

log = logging.getLogger("simstudy")

_FITS = re.compile(r"([0-9a-f]{16})-\d+-[0-9a-f]{8}\.parquet")
_VOID = re.compile(r"([0-9a-f]{16})-(\d+)-(\d+)-(\d+)\.void")
_ROWS_PER_FILE = 20_000
_STANDARD_MEASURES = 6
_UNCHANGED = ("name", "seed", "factors", "timeout", "aims", "defaults", "tables", "labels", "figures")


def convert(content: dict[str, Any], folder: Path) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest, and the files of format 2 by name."""
    old, code = content["study"], content["code"]
    study = _study(old, str((folder / old["folder"]).resolve()))
    fingerprints = {use: content_key(digests) for use, digests in code.items()}
    depends = {use: _dependencies(use, digests, study.folder) for use, digests in code.items()}
    cells, files = Cells(study), _Files()
    seen: set[int] = set()
    for scenario, before in zip(study.scenarios, old["scenarios"], strict=True):
        generator = before["data"].get("use", "")
        for place, method in enumerate(before["methods"]):
            if (cell := cells.of_fits[scenario.number][place]) in seen:
                continue
            seen.add(cell)
            path = (
                folder
                / "store"
                / content_key(before["key"], fingerprints.get(generator))
                / content_key(method["key"], fingerprints[method["use"]])
            )
            for file, rows, versions in _stored_fits(path, scenario.data):
                run, used = int(file.name[:16], 16), depends.get(generator, {}) | depends[method["use"]]
                block = Block(cells.all[cell].key, Batch.of(rows), used)
                files.add(run, versions, block)
                replications = [row["replication"] for row in rows]
                basis = dict(zip(replications, block.batch.fingerprints().tolist(), strict=True))
                for measure in (each for each in study.measures if each.is_own):
                    key = cells.all[cells.of_measures[measure.source][scenario.number][place]].key
                    if values := _stored_values(
                        path / content_key(measure.of, fingerprints[measure.of]), file, basis
                    ):
                        files.add(run, versions, Block(key, Batch.of(values), depends[measure.of]))
    return Manifest(study, {}, 0), files.finish()


class _Files:
    def __init__(self) -> None:
        self._waiting: dict[int, tuple[dict[str, str], list[Block], list[int]]] = {}
        self._files: dict[str, bytes] = {}

    def add(self, run: int, versions: dict[str, str], block: Block) -> None:
        _, blocks, count = self._waiting.setdefault(run, (versions, [], [0]))
        blocks.append(block)
        count[0] += len(block.batch) + len(block.batch.columns.get("coef", (b"",))[-1]) // 512
        if count[0] > _ROWS_PER_FILE:
            self._write(run)

    def finish(self) -> dict[str, bytes]:
        for run in list(self._waiting):
            self._write(run)
        return self._files

    def _write(self, run: int) -> None:
        versions, blocks, _ = self._waiting.pop(run)
        content = to_parquet(*file_of(blocks, versions))
        self._files[file_name(run, len(self._files), content)] = content


def _study(old: dict[str, Any], folder: str) -> Study:
    defaults, own = old["defaults"], old["own_measures"]
    sections: dict[str, DataSection] = {}
    scenarios = []
    for number, each in enumerate(old["scenarios"]):
        section = _section(each, defaults)
        methods = tuple(
            Method(
                given["label"],
                _call(given["use"], given["parameters"], defaults),
                (TRUTH,) * (given["use"] == "oracle"),
            )
            for given in each["methods"]
        )
        scenarios.append(Scenario(number, each["levels"], sections.setdefault(section.key, section), methods))
    entries = [
        {"of": own[name], "statistic": each["statistic"], "better": each["better"]}
        if (name := each["name"]) in own
        else {"of": name}
        for each in old["measures"][_STANDARD_MEASURES:]
    ]
    study = Study(
        **{name: old[name] for name in _UNCHANGED},
        kind="regression",
        replications=Replications(**old["replications"]),
        scenarios=tuple(scenarios),
        folder=folder,
        measure_entries=entries,
        asks={use: [] for use in own.values()},
    )
    return with_measures(study)


def _call(use: str, parameters: dict[str, Any], defaults: dict[str, dict[str, Any]]) -> Call:
    return keyed_call(use, parameters, defaults.get(use, {}))


def _section(scenario: dict[str, Any], defaults: dict[str, dict[str, Any]]) -> DataSection:
    spec, draw_key, generator = dict(scenario["data"]), scenario["draw_key"], None
    if "use" in spec:
        generator, spec = _call(spec.pop("use"), spec, defaults), {}
    return DataSection(spec, training_key(draw_key, generator, spec), draw_key, generator, features=(TRUTH,))


def _dependencies(use: str, digests: dict[str, str], folder: str) -> Dependencies:
    """Format 1 named files from the top of their package."""
    if use in METHODS:
        return {f"builtin {use}": content_key(digests)}
    place, _, name = use.rpartition(":")
    entry = Path(
        folder, Path(place).expanduser() if place.endswith(".py") else place.replace(".", "/") + ".py"
    ).resolve()
    found = {}
    for file, digest in digests.items():
        paths = [root / file for root in (*entry.parents[: file.count("/") + 1], Path(folder))]
        path = next((each for each in paths if each.is_file()), paths[0]).resolve()
        shown = os.path.relpath(path, folder)
        if file.startswith("simstudy/estimators/"):
            found[f"builtin {ESTIMATORS}"] = digest
        elif "." not in file:
            found[f"source {file}"] = digest
        elif file.startswith("./") or not file.endswith(".py"):
            found[f"file {shown}"] = digest
        else:
            found[f"code {shown}:{name.partition('.')[0]}" if path == entry else f"code {shown}"] = digest
    return found


def _read(path: Path) -> tuple[list[Values], dict[str, str]]:
    try:
        batch, versions = from_parquet(read_checked(path))
    except Damaged:
        log.warning(f"{path} is damaged; what it held counts as missing until a run computes it again.")
        return [], {}
    return batch.rows(), versions


def _stored_fits(folder: Path, data: DataSection) -> Iterator[tuple[Path, list[Values], dict[str, str]]]:
    """Each file's rows, less those that a later --fresh discarded."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    voids = [
        (match[1], range(*map(int, match.groups()[1:])))
        for path in paths
        if (match := _VOID.fullmatch(path.name))
    ]
    design = None if data.generator else LinearModel(data, None, Files(), Streams("", []))
    for path in filter(lambda path: _FITS.fullmatch(path.name), paths):
        (rows, versions), moment = _read(path), design and design.x.second_moment
        for row in rows:
            if "second_moment" in row:  # it was stored only where it changed
                moment = FullMoment(row.pop("second_moment").reshape(row["d"], -1))
            _convert_row(row, design, moment)
        discarded = [share for stamp, share in voids if stamp > path.name[:16]]
        if rows := [row for row in rows if not any(row["replication"] in share for share in discarded)]:
            yield path, rows, versions


def _convert_row(row: Values, design: LinearModel | None, moment: Any) -> None:
    row["status"] = STATUSES.index(row["status"])
    if row.pop("d") and design:
        row |= design.fixed_truth
    elif "beta" in row:
        row["null_error"] = moment.quadratic_form(row["beta"])
    if np.unpackbits(np.frombuffer(row.get("clean", b""), np.uint8)).sum() == row["n"]:
        row.pop("clean", None)
    if row["status"] == OK:
        with np.errstate(all="ignore"):
            error = moment.quadratic_form(row["coef"] - row["beta"])
        row["model_error"] = np.inf if np.isnan(error) else error
    elif row.get("message", "").startswith(("MemoryError", "BrokenPipeError")):
        row["retry"] = True


def _stored_values(folder: Path, fits: Path, basis: dict[int, int]) -> list[Values]:
    rows = [row for path in sorted(folder.glob(f"{fits.stem}-*.parquet"))[-1:] for row in _read(path)[0]]
    failed = {"status": STATUSES.index("error"), "retry": True}
    return [
        row | {"basis": basis[row["replication"]]} | (failed if "message" in row else {})
        for row in rows
        if row["replication"] in basis
    ]
