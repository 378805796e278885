"""What a figure draws: a study's estimates and wording, looked up by levels."""

from dataclasses import dataclass

import numpy as np

from simstudy.analysis.monte_carlo import Estimate
from simstudy.analysis.summary import Summary
from simstudy.measure_names import Measure
from simstudy.records import Floats
from simstudy.reporting.figures.style import Style
from simstudy.reporting.words import Glossary
from simstudy.study.figures import FigureLayout
from simstudy.study.model import Scenario
from simstudy.study.table_layout import METHOD

Cell = dict[str, str]
"""A label for each factor and for `method`, or for some of them."""


@dataclass(frozen=True)
class Series:
    cell: Cell
    label: str
    style: Style


class Source:
    def __init__(self, summary: Summary, layout: FigureLayout) -> None:
        self.summary, self.layout, self.study = summary, layout, summary.study
        self.words = Glossary(self.study.labels)
        self._scenarios = {tuple(scenario.levels.values()): scenario for scenario in self.study.scenarios}
        self.series = self._series(layout.spec.series)
        self.panels = [panel for panel in layout.panels if self.scenarios_in(panel)]

    def _series(self, axis: str) -> list[Series]:
        # A method keeps its style from figure to figure, whichever others are shown.
        every = list(self.study.method_labels if axis == METHOD else self.study.factors[axis])
        return [
            Series({axis: label}, self.level_words({axis: label}), Style(every.index(label)))
            for label in self.layout.levels[axis]
        ]

    def scenarios_in(self, panel: Cell) -> list[Scenario]:
        fixed = [(axis, label) for axis, label in panel.items() if axis != METHOD]
        return [
            scenario
            for scenario in self.layout.scenarios
            if all(item in scenario.levels.items() for item in fixed)
        ]

    def steps(self) -> list[Cell]:
        """The levels along a single horizontal axis; one empty cell where there is no such axis."""
        return [{axis: label} for axis in self.layout.along for label in self.layout.levels[axis]] or [{}]

    def scenario(self, cell: Cell) -> Scenario | None:
        """None where the grid excludes it."""
        return self._scenarios.get(tuple(cell[factor] for factor in self.study.factors))

    def estimate(self, cell: Cell, measure: Measure) -> Estimate:
        scenario = self.scenario(cell)
        return Estimate() if scenario is None else self.summary.estimate(scenario, cell[METHOD], measure)

    def curve(self, cells: list[Cell], measure: Measure) -> Floats:
        """Three rows: the values, or their ratios to the baseline, and the ends of their intervals."""
        estimates = [self._relative(cell, measure) for cell in cells]
        curve = np.array([(estimate.value, estimate.low, estimate.high) for estimate in estimates]).T
        return np.where(np.isfinite(curve), curve, np.nan)

    def _relative(self, cell: Cell, measure: Measure) -> Estimate:
        scenario, baseline = self.scenario(cell), self.layout.baseline
        if scenario is None or baseline is None:
            return self.estimate(cell, measure)
        return self.summary.comparison(scenario, cell[METHOD], baseline, measure, "ratio")

    def values(self, cell: Cell, measure: Measure) -> Floats:
        """One for each fit that succeeded."""
        if (scenario := self.scenario(cell)) is None:
            return np.empty(0)
        values = self.summary.values(scenario, cell[METHOD], measure)
        return values[~np.isnan(values)]

    def level_words(self, cell: Cell) -> str:
        return ", ".join(
            (self.words.name(label) if axis == METHOD else self.words.level(axis, label)).text
            for axis, label in cell.items()
        )

    def title(self, panel: Cell) -> list[str]:
        """The levels that tell this panel from the others."""
        return [self.level_words({axis: panel[axis]}) for axis in panel if len(self.layout.levels[axis]) > 1]

    def quantity(self, measure: Measure) -> str:
        """What the measure summarises: "Model error" for its median."""
        group, heading = self.words.measure_parts(measure)
        return group.text or heading.text

    def x_label(self) -> str:
        spec = self.layout.spec
        if self.layout.at:
            return spec.x_label or self.words.measure(self.layout.at).text
        name = spec.x.rpartition(".")[2] if spec.x else "".join(self.layout.along)
        return spec.x_label or self.words.name(name).text

    def y_label(self, measure: Measure) -> str:
        baseline = self.layout.baseline
        ratio = "" if baseline is None else f",\nratio to {self.words.name(baseline).text}"
        return self.layout.spec.y_label or self.words.measure(measure).text + ratio
