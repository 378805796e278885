"""The rules that tune MTE's loss to the data: t, and a floor for the scale."""

import functools
import math
from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.efficiency import histogram, is_skewed, least_determinant
from simstudy.estimators.kernels.inliers import inlier_scale
from simstudy.estimators.kernels.losses import PEAK_DENSITY, TANGENT, Loss, weigh

OUTLYING = 3.0  # in scales

_CANDIDATES = np.geomspace(0.01, 0.4, 12)  # for the order 2
_USUAL = 3  # the place of t = 0.027
_IF_SKEWED = 8  # the place of t = 0.15
_NOISE_IN_PRECISION = 0.3  # over the root of n; only a larger gain unseats the usual t
_BINS = 120
_BIN_WIDTH = 0.1  # in scales
_BLUR = 0.35  # in scales
_IMAGINED_ROWS = 10
_IMAGINED_PER_COEFFICIENT = 3

_PUBLISHED_GRID = np.exp(np.linspace(-7, -2, 20))
_PUBLISHED_LEAST_DENSITY = 1e-4  # if no residual has less, t is 0
_PUBLISHED_ROWS_PER_VARIABLE = 5

_SAMPLE = 2000  # rows, in which steps are looked for
_LEAST_SCALE_IN_STEPS = 0.4


def usual_t(order: int) -> float:
    """The weight falls off where the density is t / order, so t moves with the order."""
    return _CANDIDATES.item(_USUAL) * order / 2


def most_efficient_t(residuals: Vector, scale: float, fitted: int, order: int) -> float:
    """The t with the least asymptotic variance, E psi^2 / (E psi')^2.

    A small sample says little about its tails, and less with each coefficient fitted. So the residuals are
    pooled with imagined ones from 0.9 N(0, 1) + 0.1 N(0, 25). Skewed residuals hint at outliers too near to
    be seen, whose bias the variance does not count, so t is then at least 0.15.
    """
    n = len(residuals)
    tables = _efficiency_tables(order)
    residual_scale = scale * math.sqrt(max(1 - fitted / n, 0.1))
    counts = histogram(residuals, _BIN_WIDTH * residual_scale, _BINS)
    counts += (_IMAGINED_ROWS + _IMAGINED_PER_COEFFICIENT * fitted) * tables.imagined
    precisions = tables.curvatures @ counts / np.sqrt(tables.squared_scores @ counts)
    precisions[_USUAL] *= 1 + _NOISE_IN_PRECISION / math.sqrt(n)
    if is_skewed(residuals, OUTLYING * scale):
        precisions[:_IF_SKEWED] = -np.inf
    return tables.candidates.item(precisions.argmax())


class _EfficiencyTables(NamedTuple):
    """The matrices have a row for each candidate and a column for each bin of the residuals' sizes."""

    candidates: Vector
    squared_scores: Matrix
    curvatures: Matrix
    imagined: Vector


@functools.cache
def _efficiency_tables(order: int) -> _EfficiencyTables:
    candidates = _CANDIDATES * order / 2
    z = (np.arange(_BINS) + 0.5) * _BIN_WIDTH
    weights, curvatures = np.stack([weigh(z, 1.0, Loss(TANGENT, t, order)) for t in candidates], axis=1)
    # Blurring each residual steadies the sum of curvatures. This blur leaves a normal law as it is.
    centres = z * math.sqrt(1 - _BLUR**2)
    blur = _bell(z[:, None] - centres, _BLUR) + _bell(z[:, None] + centres, _BLUR)
    blur /= blur.sum(axis=0)
    density = 0.9 * _bell(z, 1) + 0.1 * _bell(z, 5)
    squared_scores = (weights * z) ** 2
    return _EfficiencyTables(candidates, squared_scores @ blur, curvatures @ blur, density / density.sum())


def _bell(values: np.ndarray, sd: float) -> np.ndarray:
    """The normal density, up to a constant."""
    return np.exp(-((values / sd) ** 2) / 2) / sd


def min_variance_t(active: Matrix, residuals: Vector, scale: float, order: int) -> float:
    """The published rule, given the active variables."""
    border = scale * math.sqrt(2 * math.log(PEAK_DENSITY / _PUBLISHED_LEAST_DENSITY))
    if np.abs(residuals).max() < border:
        return 0.0
    if 0 < len(active) < len(residuals) / _PUBLISHED_ROWS_PER_VARIABLE:
        place = least_determinant(active, residuals, scale, Loss(TANGENT, 0.0, order), _PUBLISHED_GRID)
        if place >= 0:
            return float(_PUBLISHED_GRID[place])
    return float(_PUBLISHED_GRID.mean())


def least_scale_for_steps(design: Design, coef: Vector) -> float:
    """A floor for the scale if the rows that a fit rejects are mostly one step of y from it, or 0.

    Rounding alone can put most rows on a plane, or near it. The rows on the next step are then no outliers.
    """
    stride = len(design.y) // _SAMPLE + 1
    step = _step_of(design.y[::stride], design.exact_scale)
    if not step:
        return 0.0
    residuals = design.residuals(coef)
    scale = inlier_scale(residuals, int(np.count_nonzero(coef)), design.exact_scale)
    sizes = np.abs(residuals[::stride])
    rejected = sizes[sizes > OUTLYING * scale]
    are_on_next_step = 2 * np.count_nonzero(rejected < 1.5 * step) > len(rejected)
    floor = _LEAST_SCALE_IN_STEPS * step
    return floor if are_on_next_step and scale < floor else 0.0


def _step_of(y: Vector, rounding: float) -> float:
    """The least gap between the values of y, if they are few and it occurs twice. Else 0."""
    ordered = np.sort(y)
    gaps = ordered[1:] - ordered[:-1]
    gaps = gaps[gaps > rounding]
    if not 2 <= len(gaps) < len(y) / 3:
        return 0.0
    step = float(gaps.min())
    return step if np.count_nonzero(gaps < 1.001 * step) >= 2 else 0.0
