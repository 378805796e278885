"""Where a study's values go in the store. A cell holds one method's fits to one data section, by replication.

Its key is made of content alone, so that a label, an order or another design can never stand in for it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.records import Integers
from simstudy.records.keys import digest_bytes
from simstudy.records.measure import Measure
from simstudy.study.measures import stored_measures
from simstudy.study.model import TEST, Method, Scenario, Study


@dataclass(frozen=True, slots=True)
class StoreCell:
    """One method's fits to one data section, or one measure's values for those fits.

    Attributes:
        key: What its rows are stored under.
        test_key: What they are stored under if they used the test rows. It covers those rows too.
        scenario: The first of the scenarios that share it.
        method: Likewise, the first of the methods.
        measure: The measure whose values it holds, if it holds no fits.
        fits: For a measure, the cells that it is computed from: the method's own, then any others.
    """

    key: str
    test_key: str
    scenario: Scenario
    method: Method
    measure: Measure | None = None
    fits: tuple[int, ...] = ()

    @property
    def owner(self) -> str:
        """What computes the cell, as messages call it."""
        return self.method.label if self.measure is None else f"the measure {self.measure.name}"


def _key(*parts: str) -> str:
    return digest_bytes(" ".join(parts).encode())


class Cells:
    """The cells of a study, numbered from 0 with the `fit_count` cells of fits first.

    Attributes:
        all: The cells, by number.
        numbers: Each cell's number, by either of its keys.
        of_fits: `of_fits[s][m]` is the cell of method m in scenario s.
        of_measures: The same for each stored measure by its `source`, with -1 where it does not apply.
    """

    def __init__(self, study: Study) -> None:
        self.all: list[StoreCell] = []
        self.numbers: dict[str, int] = {}
        self.of_fits = [[self._of_fits(each, method) for method in each.methods] for each in study.scenarios]
        self.fit_count = len(self.all)
        self.of_measures = {
            measure.source: [
                self._of_measure(study, each, measure.at(each.number)) for each in study.scenarios
            ]
            for measure in stored_measures(study)
        }

    @cached_property
    def fit_table(self) -> Integers:
        """`fits` of every cell, padded with -1."""
        width = max(len(cell.fits) for cell in self.all)
        return np.array([cell.fits + (-1,) * (width - len(cell.fits)) for cell in self.all], np.int64)

    def _number(self, cell: StoreCell) -> int:
        """The number of a cell, which is added if it is new."""
        if cell.test_key not in self.numbers:
            if cell.key in self.numbers:  # another cell differs only in its test rows
                cell = replace(cell, key=cell.test_key)
            self.numbers[cell.key] = len(self.all)
            self.numbers[cell.test_key] = len(self.all)
            self.all.append(cell)
        return self.numbers[cell.test_key]

    def _of_fits(self, scenario: Scenario, method: Method) -> int:
        parts = scenario.data.parts
        entry = [] if method.gives is None else [f"gives {method.gives}"]
        key = _key(scenario.data.key, method.call.key, *(parts[name] for name in method.reads), *entry)
        return self._number(StoreCell(key, _key(key, parts.get(TEST, "")), scenario, method))

    def _of_measure(self, study: Study, scenario: Scenario, measure: Measure) -> list[int]:
        data = scenario.data
        fits = self.of_fits[scenario.number]
        if measure.quantity.refuses(data):
            return [-1] * len(fits)
        asks = study.asks[measure.of] if measure.is_own else [TEST]
        parts = [key for name, key in data.parts.items() if name in asks]
        others = fits if "others" in asks else []
        if others:
            parts += [*study.method_labels, *(self.all[other].key for other in others)]
        numbers = []
        for method, fit in zip(scenario.methods, fits, strict=True):
            key = _key(self.all[fit].test_key, measure.source, repr(measure.parameters), *parts)
            numbers.append(self._number(StoreCell(key, key, scenario, method, measure, (fit, *others))))
        return numbers
