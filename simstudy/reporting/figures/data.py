"""What a figure draws: a study's measurements and wording, looked up by levels."""

from dataclasses import dataclass

import numpy as np

from simstudy.analysis.paired import ratio
from simstudy.analysis.reductions import Reduced
from simstudy.analysis.statistics import Measurement
from simstudy.analysis.summary import Summary
from simstudy.records import Floats
from simstudy.records.measure import Measure
from simstudy.reporting.figures.style import Style
from simstudy.reporting.words import Glossary
from simstudy.study.figures import FigureLayout
from simstudy.study.model import METHOD, Scenario

Levels = dict[str, str]
"""A label for each factor and for `method`, or for some of them."""


@dataclass(frozen=True)
class Series:
    cell: Levels
    label: str
    style: Style


class FigureData:
    def __init__(self, summary: Summary, layout: FigureLayout) -> None:
        self.summary, self.layout, self.study = summary, layout, summary.study
        self.words = Glossary(self.study)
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

    def scenarios_in(self, panel: Levels) -> list[Scenario]:
        fixed = [(axis, label) for axis, label in panel.items() if axis != METHOD]
        return [
            scenario
            for scenario in self.layout.scenarios
            if all(item in scenario.levels.items() for item in fixed)
        ]

    def steps(self) -> list[Levels]:
        """The levels along a single horizontal axis; one empty cell where there is no such axis."""
        return [{axis: label} for axis in self.layout.along for label in self.layout.levels[axis]] or [{}]

    def step_labels(self) -> list[str]:
        return ["".join(self.words.name(label).text for label in step.values()) for step in self.steps()]

    def scenario(self, cell: Levels) -> Scenario | None:
        """None where the grid excludes it."""
        return self._scenarios.get(tuple(cell[factor] for factor in self.study.factors))

    def measurement(self, cell: Levels, measure: Measure) -> Measurement:
        scenario = self.scenario(cell)
        return (
            Measurement() if scenario is None else self.summary.measurement(scenario, cell[METHOD], measure)
        )

    def curve(self, cells: list[Levels], measure: Measure) -> Floats:
        """Three rows: the values, or their ratios to the baseline, and the ends of their intervals."""
        found = [self._relative(cell, measure) for cell in cells]
        curve = np.array([(each.value, each.low, each.high) for each in found]).T
        return np.where(np.isfinite(curve), curve, np.nan)

    def _relative(self, cell: Levels, measure: Measure) -> Measurement:
        scenario, baseline = self.scenario(cell), self.layout.baseline
        if scenario is None or baseline is None:
            return self.measurement(cell, measure)
        scores = (self.summary.scores(scenario, each, measure) for each in (cell[METHOD], baseline))
        return ratio(*map(Reduced.of, scores))

    def values(self, cell: Levels, measure: Measure) -> Floats:
        """One for each fit that succeeded."""
        if (scenario := self.scenario(cell)) is None:
            return np.empty(0)
        values = self.summary.values(scenario, cell[METHOD], measure)
        return values[~np.isnan(values)]

    def level_words(self, cell: Levels) -> str:
        return ", ".join(
            (self.words.name(label) if axis == METHOD else self.words.level_heading(axis, label)).text
            for axis, label in cell.items()
        )

    def title(self, panel: Levels) -> list[str]:
        """The levels that tell this panel from the others."""
        return [self.level_words({axis: panel[axis]}) for axis in panel if len(self.layout.levels[axis]) > 1]

    def quantity(self, measure: Measure) -> str:
        """What the measure summarises: "Model error" for its median."""
        return self.words.each_fit(measure)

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
