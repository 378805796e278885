"""A results folder, opened without its plug-ins. Reading runs none of its code."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from simstudy.data.design import Design
from simstudy.errors import InputError
from simstudy.store.batches import Batch
from simstudy.store.cells import Cell
from simstudy.store.digests import differ
from simstudy.store.files import Damaged
from simstudy.store.manifest import NAME, Manifest
from simstudy.study.model import Method, Scenario

log = logging.getLogger("simstudy")


class Store:
    """The fits that belong to one study. Those of other designs or other code stay in the folder, unseen."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.study = manifest.study
        self._cells: dict[str, Cell] = {}
        self._checked: dict[str, list[object]] = {}
        self._reported: set[Path] = set()

    @property
    def versions(self) -> dict[str, str]:
        """The libraries that computed the fits. Where there were several versions of one, all of them."""
        found: dict[str, set[str]] = {}
        for part in (part for cell in self.cells() for part in cell.parts):
            for name, version in part.versions.items():
                found.setdefault(name, set()).add(version)
        return {name: ", ".join(sorted(each)) for name, each in found.items()} or self.manifest.versions

    def batches(self, scenario: Scenario, label: str, count: int | None = None) -> Iterator[Batch]:
        """Each stored replication from 1 to `count` once. By default, as far as the study can ask."""
        self.check_same_data(scenario)
        cell = self.cell(scenario, next(method for method in scenario.methods if method.label == label))
        count = self.study.replications.max if count is None else count
        yield from cell.batches(count, builtin_design(scenario), self.manifest.measure_keys)
        self.report_damage(cell)

    def cell(self, scenario: Scenario, method: Method) -> Cell:
        path = self.manifest.cell_path(scenario, method)
        if path not in self._cells:
            self._cells[path] = Cell(self.folder / "store" / path, self.study.timeout)
        return self._cells[path]

    def cells(self) -> list[Cell]:
        every = (
            self.cell(scenario, method) for scenario in self.study.scenarios for method in scenario.methods
        )
        return list(dict.fromkeys(every))

    def report_damage(self, cell: Cell) -> None:
        for path in sorted(cell.damaged - self._reported):
            log.warning(f"{path} is damaged; what it held counts as missing until a run computes it again.")
        self._reported |= cell.damaged

    def set_aside_damaged(self) -> None:
        """Name the damaged files that have come to light, and rename them so that this is said once."""
        for cell in self._cells.values():
            self.report_damage(cell)
            cell.set_aside_damaged()

    def check_same_data(self, scenario: Scenario) -> None:
        """Refuse to go on if two methods saw different data under one replication number."""
        parts = [part for method in scenario.methods for part in self.cell(scenario, method).parts]
        if self._checked.get(scenario.key) == parts or not parts:
            return
        seen = np.full((max(part.replication.max() for part in parts) + 1, 2), np.nan)
        for part in parts:
            wanted = part.replication <= self.study.replications.max
            if (different := part.replication[differ(seen[part.replication], part.digests) & wanted]).size:
                raise InputError(
                    f"in {scenario.title}, the methods did not all see the same data in replication "
                    f"{different[0]}: a library, or a file that the generator reads, has changed. "
                    "Old and new draws are never mixed: run with --fresh, or with another --out."
                )
            seen[part.replication] = np.where(np.isnan(part.digests), seen[part.replication], part.digests)
        self._checked[scenario.key] = list(parts)


def builtin_design(scenario: Scenario) -> Design | None:
    return None if "use" in scenario.data else Design(scenario.data)


def open_store(folder: str | Path) -> Store:
    folder = Path(folder)
    try:
        manifest = Manifest.read(folder)
    except Damaged:
        raise InputError(
            f"{folder / NAME} is damaged. `simstudy run` writes it again, and loses no fit."
        ) from None
    if manifest is None:
        raise InputError(f"{folder} is not a results folder: it has no {NAME}. `simstudy run` makes one.")
    return Store(folder, manifest)
