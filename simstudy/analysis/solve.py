"""The level of a numeric factor at which a measure reaches a value, such as the n that gives 80% power.

The curve is interpolated where such curves are nearly straight: against the square root of the level, with a
rate on the probit scale and any other positive measure on the logarithmic one. The interval holds each level
at which the curve is within its error of the target. That error is the Monte Carlo error plus the gap between
a cubic through the nearest levels and a straight line. The gap stands for what a coarse grid cannot show.
"""

import math
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from simstudy.analysis.reductions import Reduced
from simstudy.analysis.statistics import Measurement, Z
from simstudy.records import Floats, Mask

_STEPS = 2001  # places at which the curve is evaluated between two levels


class Unsolved(Enum):
    """Why there is no solution."""

    UNDEFINED = "the measure has no finite value at some level"
    ONE_LEVEL = "the grid has only one level"
    ABOVE = "the measure is above that value at every level"
    BELOW = "the measure is below that value at every level"
    SEVERAL_CROSSINGS = "the measure crosses that value more than once"
    JUMP = "the worst value jumps there from one side of its ideal to the other"


class _Segment(NamedTuple):
    """The curve between two levels: at each position, its `gap` from the target and its error's `reach`."""

    positions: Floats
    gap: Floats
    reach: Floats


def solve(
    positions: Sequence[float], levels: Sequence[Reduced], target: float, are_worst_cases: bool = False
) -> Measurement | Unsolved:
    """Where the measure reaches the target. An end of the interval that lies outside the grid is NaN.

    Args:
        positions: The factor's levels, in increasing order.
        levels: The measure at each.
        target: The value to reach.
        are_worst_cases: Whether each is the worst over another factor. Such a curve can jump over its ideal.
    """
    values = np.array([level.found.value for level in levels])
    if not np.isfinite(values).all():
        return Unsolved.UNDEFINED
    crossings = _crossings(values - target)
    if not crossings:
        return Unsolved.ABOVE if values[0] > target else Unsolved.BELOW
    if len(crossings) > 1:
        return Unsolved.SEVERAL_CROSSINGS
    if are_worst_cases and _straddle_the_ideal(*levels[crossings[0] : crossings[0] + 2]):
        return Unsolved.JUMP
    curve = _Curve(np.array(positions), levels, target)
    segment = curve.segment(crossings[0])
    solution = float(segment.positions[np.abs(segment.gap).argmin()])
    low = curve.interval_end(crossings[0], solution, direction=-1)
    high = curve.interval_end(crossings[0], solution, direction=1)
    used = min(level.found.used for level in levels)
    return Measurement(solution, (high - low) / (2 * Z), low, high, used)


def _crossings(gaps: Floats) -> list[int]:
    """The segments in which the curve meets the target, each by the place of its first level."""
    signs = np.sign(gaps)
    between_levels = np.flatnonzero(signs[:-1] * signs[1:] < 0)
    at_levels = np.flatnonzero(signs == 0).clip(max=len(gaps) - 2)
    return [*between_levels.tolist(), *at_levels.tolist()]


def _straddle_the_ideal(first: Reduced, second: Reduced) -> bool:
    if not (isinstance(first.better, float) and isinstance(second.better, float)):
        return False
    return (first.found.value - first.better) * (second.found.value - second.better) < 0


class _Curve:
    """The measure against the factor, both on the scales on which they are interpolated."""

    def __init__(self, positions: Floats, levels: Sequence[Reduced], target: float) -> None:
        self._positions = positions
        self._levels = levels
        values = np.array([level.found.value for level in levels])
        errors = np.array([level.found.mcse for level in levels])
        scores = levels[0].cells[0]
        self._is_saturated: Mask = np.zeros(len(levels), bool)
        if scores.is_rate and 0 < target < scores.times and values.max() <= scores.times:
            rates = values / scores.times
            self._is_saturated = (rates == 0) | (rates == 1)
            half_a_fit = 0.5 / (1 + np.array([level.found.used for level in levels]))
            probits = ndtri(rates.clip(half_a_fit, 1 - half_a_fit))
            density = np.exp(-(probits**2) / 2) / math.sqrt(2 * math.pi)
            self._gaps = probits - ndtri(target / scores.times)
            self._errors = errors / scores.times / density
        elif values.min() > 0:
            self._gaps = np.log(values / target)
            self._errors = errors / values
        else:
            self._gaps = values - target
            self._errors = errors

    def segment(self, first: int) -> _Segment:
        """The curve from the level at this place to the next."""
        ends = [first, first + 1]
        outer = [place for place in (first - 1, first + 2) if 0 <= place < len(self._positions)]
        # A rate of 0 or 1 tells nothing of how far out on the probit scale it is.
        nodes = ends + [place for place in outer if not self._is_saturated[place]]
        positions = np.linspace(self._positions[first], self._positions[first + 1], _STEPS)
        weights = _lagrange_weights(self._scaled(self._positions[nodes]), self._scaled(positions))
        gap = weights @ self._gaps[nodes]
        if len(nodes) > 2:
            line = np.interp(self._scaled(positions), self._scaled(self._positions[ends]), self._gaps[ends])
        else:  # no further level shows a bend, so compare with the line against the level itself
            line = np.interp(positions, self._positions[ends], self._gaps[ends])
        variance = np.sum(weights @ self._covariance(nodes) * weights, axis=1)
        reach = Z * np.sqrt(variance.clip(0)) + np.abs(gap - line)
        for end in ends:
            if self._is_saturated[end]:  # the curve may get there at once
                reach[np.sign(gap) != np.sign(self._gaps[end])] = np.inf
        return _Segment(positions, gap, reach)

    def interval_end(self, first: int, solution: float, direction: int) -> float:
        """Walk from the solution until the curve is clearly off the target."""
        while 0 <= first < len(self._positions) - 1:
            positions, gap, reach = self.segment(first)
            if np.isnan(reach).any():
                break
            is_beyond = direction * (positions - solution) > 0
            excluded = positions[is_beyond & (np.abs(gap) > reach)]
            if len(excluded):
                return float(excluded[0] if direction > 0 else excluded[-1])
            first += direction
        return math.nan

    def _scaled(self, positions: Floats) -> Floats:
        return np.sqrt(positions) if self._positions[0] >= 0 else positions

    def _covariance(self, nodes: list[int]) -> Floats:
        """Levels that share their draws err together."""
        terms = [self._levels[place].expansion().terms for place in nodes]
        directions = np.zeros((len(nodes), max(map(len, terms))))
        for direction, own in zip(directions, terms, strict=True):
            direction[: len(own)] = own / (np.linalg.norm(own) or 1)
        correlation = directions @ directions.T
        np.fill_diagonal(correlation, 1)
        return correlation * np.outer(self._errors[nodes], self._errors[nodes])


def _lagrange_weights(nodes: Floats, places: Floats) -> Floats:
    """For each place, the weight of each node's value in the polynomial through them all."""
    weights = np.ones((len(places), len(nodes)))
    for column, node in enumerate(nodes):
        for other in np.delete(nodes, column):
            weights[:, column] *= (places - other) / (node - other)
    return weights
