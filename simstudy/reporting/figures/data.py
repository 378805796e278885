"""What a figure draws: a study's measurements and wording, looked up by levels."""

import math
from dataclasses import replace
from typing import NamedTuple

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
from simstudy.study.measures import find_builtin
from simstudy.study.model import METHOD, Scenario

Cell = dict[str, str]
"""A label for each factor and for `method`, or for some of them."""


class Series(NamedTuple):
    """One colour of a figure: the `cell` that picks it out, and its `label` in the legend."""

    cell: Cell
    label: str
    style: Style


class Curve(NamedTuple):
    """Values, and the ends of their Monte Carlo intervals. Any may be NaN."""

    value: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, measurements: list[Measurement]) -> "Curve":
        numbers = np.array([(each.value, each.low, each.high) for each in measurements]).T
        return cls(*np.where(np.isfinite(numbers), numbers, np.nan))

    def take(self, places: list[int]) -> "Curve":
        return Curve(self.value[places], self.low[places], self.high[places])


class FigureData:
    """The numbers and words of one figure.

    Args:
        summary: The study's measures.
        layout: What the figure shows, and where.

    Attributes:
        series: Its colours.
        panels: The cells of the layout's panels that hold any scenario.
    """

    def __init__(self, summary: Summary, layout: FigureLayout) -> None:
        self.summary = summary
        self.layout = layout
        self.spec = layout.spec
        self.study = summary.study
        self.words = Glossary(self.study)
        self._scenarios = {tuple(scenario.levels.values()): scenario for scenario in self.study.scenarios}
        self.series = self._series(layout.spec.series)
        self.panels = [panel for panel in layout.panels if self._has_scenario(panel)]

    def _series(self, axis: str) -> list[Series]:
        series = []
        for label in self.layout.levels[axis]:
            series.append(Series({axis: label}, self.level_words({axis: label}), self.style(axis, label)))
        return series

    def _has_scenario(self, panel: Cell) -> bool:
        levels = {axis: label for axis, label in panel.items() if axis != METHOD}
        return any(levels.items() <= scenario.levels.items() for scenario in self.layout.scenarios)

    def style(self, axis: str, label: str) -> Style:
        """A method or a level keeps its style from figure to figure, whichever others are shown."""
        labels = self.study.method_labels if axis == METHOD else self.study.factors[axis]
        return Style(list(labels).index(label))

    def steps(self) -> list[Cell]:
        """The levels along a single horizontal axis, or one empty cell where there is no such axis."""
        if not self.layout.along:
            return [{}]
        [axis] = self.layout.along
        return [{axis: label} for label in self.layout.levels[axis]]

    def step_labels(self) -> list[str]:
        """The wording of each of the `steps`."""
        if not self.layout.along:
            return [""]
        [axis] = self.layout.along
        return [self.name(label) for label in self.layout.levels[axis]]

    def scenario(self, cell: Cell) -> Scenario | None:
        """None where the study has no such combination of levels."""
        return self._scenarios.get(tuple(cell[factor] for factor in self.study.factors))

    def measurement(self, cell: Cell, measure: Measure) -> Measurement:
        scenario = self.scenario(cell)
        if scenario is None:
            return Measurement()
        return self.summary.measurement(scenario, cell[METHOD], measure)

    def curve(self, cells: list[Cell], measure: Measure) -> Curve:
        """The measure in these cells or, where the figure has a baseline, its ratios to the baseline's."""
        return Curve.of([self._compared(cell, measure) for cell in cells])

    def _compared(self, cell: Cell, measure: Measure) -> Measurement:
        scenario = self.scenario(cell)
        if scenario is None or self.layout.baseline is None:
            return self.measurement(cell, measure)
        own = self.summary.scores(scenario, cell[METHOD], measure)
        baseline = self.summary.scores(scenario, self.layout.baseline, measure)
        return ratio(Reduced.of(own), Reduced.of(baseline))

    def used(self, scenario: Scenario, method: str, measure: Measure) -> int:
        """How many replications are behind one point. A ratio has those that the baseline has too."""
        if self.layout.baseline is None:
            return self.summary.measurement(scenario, method, measure).used
        own = self.summary.scores(scenario, method, measure)
        baseline = self.summary.scores(scenario, self.layout.baseline, measure)
        return int((own.is_given & baseline.is_given).sum()) * own.fits_per_value

    def values(self, cell: Cell, measure: Measure) -> Floats:
        """One for each fit that has one, or for each whole pass where the measure is pooled over folds."""
        scenario = self.scenario(cell)
        if scenario is None:
            return np.empty(0)
        scores = self.summary.scores(scenario, cell[METHOD], measure)
        return scores.times * scores.values[scores.is_given]

    def of_estimand(self, cell: Cell, name: str, measure: Measure) -> Floats:
        """A built-in quantity of the measure's estimand in each replication, with NaN where there is none.

        Args:
            cell: A scenario that the study has, and a method.
            name: The quantity's name, such as `stderr` or `lower`.
            measure: It gives the estimand, and parameters such as the level.
        """
        scenario = self.scenario(cell)
        assert scenario is not None
        builtin = find_builtin(self.study, name)
        given = measure.at(scenario.number).parameters
        parameters = {key: given[key] for key in builtin.parameters}
        wanted = replace(builtin, component=measure.component, parameters=parameters)
        return self.summary.values(scenario, cell[METHOD], wanted)

    def true_value(self, cell: Cell, measure: Measure) -> float:
        """The truth of the measure's estimand, or NaN if there is none or it varies with the replication."""
        truths = self.of_estimand(cell, "truth", measure)
        distinct = np.unique(truths[~np.isnan(truths)])
        return float(distinct[0]) if len(distinct) == 1 else math.nan

    def nominal(self, cell: Cell, measure: Measure) -> float:
        """A coverage's level, or a test's alpha where the null holds, in the measure's units; else NaN."""
        scenario = self.scenario(cell)
        if scenario is None or not measure.is_rate or self.layout.baseline is not None:
            return math.nan
        own = measure.at(scenario.number)
        if own.quantity.ideal_parameter:
            return own.times * own.parameters[own.quantity.ideal_parameter]
        if own.of == "reject" and self.true_value(cell, measure) == own.parameters["null"]:
            return own.times * own.parameters["alpha"]
        return math.nan

    def name(self, name: str) -> str:
        """A factor, level, method or component in the study's own wording."""
        return self.words.name(name).text

    def level_words(self, cell: Cell) -> str:
        parts = []
        for axis, label in cell.items():
            if axis == METHOD:
                parts.append(self.name(label))
            else:
                parts.append(self.words.level_heading(axis, label).text)
        return ", ".join(parts)

    def title(self, panel: Cell) -> list[str]:
        """The levels that tell this panel from the others."""
        return [self.level_words({axis: panel[axis]}) for axis in panel if len(self.layout.levels[axis]) > 1]

    def estimand(self, measure: Measure) -> str:
        """The measure's estimand."""
        return self.words.component(measure).text

    def x_label(self) -> str:
        if self.spec.x_label:
            return self.spec.x_label
        if self.layout.at:
            return self.words.measure(self.layout.at).text
        return self.name(self.layout.x_name)

    def y_label(self, measure: Measure) -> str:
        if self.spec.y_label:
            return self.spec.y_label
        if measure.component and not measure.is_among_several:  # it may have been picked from several
            family = self.summary.expand([self.summary.measure(measure.family)])
            measure = replace(measure, is_among_several=len(family) > 1)
        label = self.words.measure(measure).text
        if self.layout.baseline is not None:
            label += f",\nratio to {self.name(self.layout.baseline)}"
        return label
