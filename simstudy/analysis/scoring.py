"""From a quantity's column to the scores behind a cell, with `discard`, `relative_to` and `times` applied."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simstudy.analysis.fits import FitTable
from simstudy.analysis.own_statistics import OwnStatistics
from simstudy.analysis.quantities import Quantities, divisor_of, inputs_of, trials_of
from simstudy.analysis.scores import Scores, rescaled, summarise
from simstudy.analysis.statistics import Measurement, measure_rows
from simstudy.records import Floats, Integers, Mask
from simstudy.records.measure import Derived, Measure, OwnStatistic
from simstudy.study.model import Scenario, Study

_VALUES_AT_ONCE = 2**20


class Scoring:
    """Makes the scores of cells. A `method` is a place in the study, and `count` a number of replications.

    Args:
        study: The study.
        fits: Its table of fits.
        quantities: The columns of that table.
        own_statistics: The values of users' own statistics.
    """

    def __init__(
        self, study: Study, fits: FitTable, quantities: Quantities, own_statistics: OwnStatistics
    ) -> None:
        self._study = study
        self._fits = fits
        self._quantities = quantities
        self._own_statistics = own_statistics

    def values(self, measure: Measure, scenario: Scenario, method: int, count: int) -> Floats:
        """Each replication's value, in the units that tables show. For a ratio, its numerator's."""
        values = self._fit_by_fit(measure, scenario.number, method, count)
        return values if measure.is_ratio else values * measure.at(scenario.number).times

    def scores(
        self, measure: Measure, scenario: Scenario, method: int, count: int, kept: Mask | None = None
    ) -> Scores:
        """The scores behind one cell, of the first `count` replications or those of them `kept`."""
        scores = self._undivided(measure, scenario, method, count, kept)
        divisor = divisor_of(measure)
        if divisor:
            scores = replace(scores, divisor=self._undivided(divisor, scenario, method, count, kept))
        elif measure.is_ratio:
            place = self._reference(measure)
            reference = self._undivided(measure, scenario, place, count, kept)
            if measure.quantity.needs_reference:
                scores, reference = reference, scores
            scores = replace(scores, divisor=reference, is_own_reference=place == method)
        variant = measure.at(scenario.number)
        scores = replace(scores, times=variant.times, better=variant.better, scenario=scenario.number)
        if measure.quantity.percent_change:
            return replace(scores, offset=-1, times=100 * variant.times)
        return scores

    def measurements(self, measure: Measure, planned: Sequence[int]) -> list[list[Measurement]]:
        """The measure by scenario and method."""
        has_passes = any(section.pass_length > 1 for section in self._study.sections)
        if not (measure.is_ratio or has_passes or isinstance(measure.statistic, OwnStatistic)):
            return self._all_at_once(measure, planned)
        methods = range(len(self._study.method_labels))
        found = []
        for scenario, count in zip(self._study.scenarios, planned, strict=True):
            found.append([summarise(self.scores(measure, scenario, method, count)) for method in methods])
        return found

    def _all_at_once(self, measure: Measure, planned: Sequence[int]) -> list[list[Measurement]]:
        """The same as cell by cell, which takes several times as long for thousands of scenarios."""
        assert not isinstance(measure.statistic, OwnStatistic)
        found: list[list[Measurement]] = [[] for _ in planned]
        for count in set(planned):
            alike = np.flatnonzero(np.equal(planned, count))
            at_once = max(1, _VALUES_AT_ONCE // count)
            for start in range(0, len(alike), at_once):
                scenarios = alike[start : start + at_once]
                for method in range(len(self._study.method_labels)):
                    values = self._fit_by_fit(measure, scenarios, method, count)
                    trials = self._mean_trials(measure, self._fits.lines(scenarios, method, count), values)
                    measured = measure_rows(measure.statistic, values, trials)
                    for scenario, own in zip(scenarios.tolist(), measured, strict=True):
                        times = measure.at(scenario).times
                        found[scenario].append(rescaled(own, times))
        return found

    def _undivided(
        self, measure: Measure, scenario: Scenario, method: int, count: int, kept: Mask | None
    ) -> Scores:
        """The scores of one method, before they are divided by another measure or scaled."""
        values = self._fit_by_fit(measure, scenario.number, method, count, kept)
        trials = self._mean_trials(measure, self._fits.lines(scenario.number, method, count), values)
        statistic: Any = measure.statistic
        if isinstance(statistic, OwnStatistic):
            statistic = partial(self._own_statistics.bootstrap, statistic.use)
        pass_length = scenario.data.pass_length
        if isinstance(measure.quantity.compute, Derived):
            derive = partial(self._fit_by_fit, measure, scenario.number, method, count)
            return Scores(values, statistic, float(trials), pass_length=pass_length, derive=derive)
        if not measure.at(scenario.number).quantity.pool:
            return Scores(values, statistic, float(trials), pass_length=pass_length)
        # Every fit of a pass has that pass's value. If any is left out, so is the pass.
        whole_passes = values[: count - count % pass_length].reshape(-1, pass_length)
        return Scores(whole_passes.max(axis=1), statistic, fits_per_value=pass_length)

    def _fit_by_fit(
        self, measure: Measure, scenarios: Any, method: int, count: int, kept: Mask | None = None
    ) -> Floats:
        """Each replication's value, along the last axis, in one scenario or in each of an array of them."""
        values = self._of_lines(measure, self._fits.lines(scenarios, method, count), kept)
        if measure.divides_fit_by_fit:
            lines = self._fits.lines(scenarios, self._reference(measure), count)
            with np.errstate(all="ignore"):
                values = values / self._of_lines(measure, lines, kept)
        return values

    def _of_lines(self, measure: Measure, lines: Integers, kept: Mask | None) -> Floats:
        """The quantity in these lines. It is NaN where it rests on a discarded fit, or is not `kept`."""
        is_left_out = self._quantities.left_out(measure)[lines]
        if kept is not None:
            is_left_out = is_left_out | ~kept
        inputs = []
        for each in inputs_of(measure):
            values = self._quantities.column(each)[lines].astype(np.float64, copy=False)
            inputs.append(np.where(is_left_out, np.nan, values))
        compute = measure.quantity.compute
        if not isinstance(compute, Derived):
            return inputs[0]
        with np.errstate(all="ignore"):
            return compute.function(*inputs)

    def _mean_trials(self, measure: Measure, lines: Integers, values: Floats) -> Any:
        """What a share is a share of, on average over the replications that have one."""
        counting = trials_of(measure)
        if counting is None:
            return 1.0
        is_given = ~np.isnan(values)
        trials = np.where(is_given, self._quantities.column(counting)[lines], 0)
        return trials.sum(axis=-1) / np.maximum(is_given.sum(axis=-1), 1)

    def _reference(self, measure: Measure) -> int:
        return self._study.method_labels.index(str(measure.relative_to))
