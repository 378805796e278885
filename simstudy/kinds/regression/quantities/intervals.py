"""The intervals of a fit's slopes. A variable that is left out has the interval [0, 0]."""

from typing import Any

import numpy as np

from simstudy.kinds.estimates import Estimates, critical_value
from simstudy.kinds.regression.quantities.slopes import FittedSlopes, of_slopes, without_truth
from simstudy.records import Floats, Mask
from simstudy.records.batch import Batch
from simstudy.records.measure import INTERVAL_LEVEL, Quantity, Sort
from simstudy.study.model import DataSection


def _standard_errors(slopes: FittedSlopes) -> Floats:
    """0 for a variable that is left out, and NaN throughout for a fit that gives none."""
    if not slopes.stderr.size:
        return np.full(slopes.coef.shape, np.nan)
    is_given = slopes.stderr >= 0
    is_left_out = (slopes.coef == 0) & is_given.any(axis=1, keepdims=True)
    return np.where(is_left_out, 0, np.where(is_given, slopes.stderr, np.nan))


def slope_estimates(batch: Batch, data: DataSection) -> dict[str, Estimates]:
    """The estimates of the slopes that the study names as its estimands."""
    slopes = FittedSlopes.of(batch)
    stderr = _standard_errors(slopes)
    absent = np.full(len(batch), np.nan)
    found = {}
    for name in data.estimands:
        column = data.names.index(name) if name in data.names else int(name) - 1
        if column < slopes.coef.shape[1]:
            found[name] = Estimates(
                value=slopes.coef[:, column],
                stderr=stderr[:, column],
                df=slopes.df,
                lower=absent,
                upper=absent,
                level=absent,
                p=absent,
                has_p=np.zeros(len(batch), bool),
                truth=slopes.beta[:, column] if slopes.beta.size else absent,
            )
    return found


def _chosen(slopes: FittedSlopes, among: str) -> Mask:
    return slopes.beta == 0 if among == "zero" else slopes.beta != 0


def _half_widths(slopes: FittedSlopes, level: float) -> Floats:
    return critical_value(level, slopes.df)[:, None] * _standard_errors(slopes)


def _mean_over(values: Floats, chosen: Mask) -> Floats:
    """NaN for a fit with no such slope, or in which one of them has no value."""
    return np.where(chosen, values, 0).sum(axis=1) / chosen.sum(axis=1)


def _coverage(slopes: FittedSlopes, level: float, among: str) -> Any:
    half_widths = _half_widths(slopes, level)
    is_inside = np.abs(slopes.coef - slopes.beta) <= half_widths
    covers = np.where(np.isnan(half_widths), np.nan, is_inside)
    return _mean_over(covers, _chosen(slopes, among))


def _length(slopes: FittedSlopes, level: float, among: str) -> Any:
    return _mean_over(2 * _half_widths(slopes, level), _chosen(slopes, among))


_PARAMETERS = {"level": INTERVAL_LEVEL, "among": "nonzero"}

OVER_SLOPES = {
    "coverage": Quantity(
        sort=Sort.SHARE,
        compute=of_slopes(_coverage),
        heading="Coverage",
        each="the share of the {among} slopes inside their intervals",
        meaning="mean share of the {among} slopes inside their {level} intervals, [0, 0] if dropped",
        statistic="rate",
        ideal_parameter="level",
        parameters=_PARAMETERS,
        instead={"median": "coverage"},
        refuses=without_truth,
        trials=of_slopes(lambda slopes, level, among: _chosen(slopes, among).sum(axis=1)),
    ),
    "ci_length": Quantity(
        sort=Sort.LOSS,
        compute=of_slopes(_length),
        heading="Length",
        each="the mean length of the {among} slopes' {level} intervals, a dropped one having length 0",
        better="low",
        parameters=_PARAMETERS,
        refuses=without_truth,
    ),
}
