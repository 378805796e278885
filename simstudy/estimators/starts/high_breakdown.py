"""A start that up to half of the rows cannot break. The start decides which optimum is found."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.inliers import CUTOFF, deviance, grow_inliers, inlier_scale, is_exact
from simstudy.estimators.kernels.leverage import central_rows, suspect_rows
from simstudy.estimators.kernels.linalg import (
    factorise,
    gram_of,
    least_squares_step,
    leverages_of,
    residuals_of,
)
from simstudy.estimators.kernels.order import select_size
from simstudy.estimators.kernels.s_estimate import best_elementals, refine, s_scale
from simstudy.estimators.kernels.smooth_lad import rough_lad
from simstudy.estimators.starts.clusters import plane_beside_cluster
from simstudy.records import Mask

_SAMPLE, _SAMPLE_PER_VARIABLE = 1000, 10
_ELEMENTALS_UP_TO = 25  # variables; beyond, a subset free of outliers is too rare to look for
_ROWS_FOR_LAYERS = 6  # to a variable; with fewer, chance alone makes layers
_ELEMENTAL_DRAWS, _LAD_PASSES = 100, 6


def high_breakdown_start(design: Design) -> Vector:
    """An S-estimate, made efficient by least squares on the rows that it explains."""
    Z, y = design.Z, design.y
    if len(y) > (size := max(_SAMPLE, _SAMPLE_PER_VARIABLE * len(Z))):
        rows = _sample(Z, size)
        Z, y = Z.take(rows, axis=1), y[rows]
    half, core = central_rows(Z)
    coef, scale = _s_estimate(Z, y, half, core)
    if _finds_exact_fit(Z, y, coef, scale, design.least_scale):
        return coef
    # A plane through a far cluster inflates the scale of all rows, but not that of the central ones.
    residuals, grown = residuals_of(Z, y, coef), coef.copy()
    scale = min(inlier_scale(part, len(Z), design.least_scale) for part in (residuals, residuals[core > 0]))
    grow_inliers(Z, y, grown)
    suspect = suspect_rows(Z, residuals, scale, len(Z)) > 0
    coef = _without_suspects(Z, y, suspect, coef, grown, design.least_scale) if suspect.any() else grown
    residuals = residuals_of(Z, y, coef)
    scale = _floored_scale(residuals, len(Z), design.least_scale)
    if (beside := plane_beside_cluster(Z, y, core, residuals, scale, design.intercept)) is not None:
        return beside
    if suspect.any() or len(y) < _ROWS_FOR_LAYERS * len(Z):
        return coef
    return _best_layer(Z, y, coef, residuals, scale, design.least_scale)


def _best_layer(
    Z: Matrix, y: Vector, coef: Vector, residuals: Vector, scale: float, least_scale: float
) -> Vector:
    """The fit to the rows above or below the plane, if it runs between two layers and one fits better.

    A third or more of the rows, shifted by only several scales, can draw an S-estimate in between.
    """
    sizes = np.abs(residuals)
    central, inside = np.count_nonzero(sizes < 0.5 * scale), np.count_nonzero(sizes < CUTOFF * scale)
    if central > 0.34 * inside:  # a normal law has 0.385
        return coef
    best, least = coef, deviance(residuals, scale, CUTOFF)
    for side in (residuals > 0, residuals < 0):
        trial = rough_lad(Z, y, side.astype(float), _LAD_PASSES)
        grow_inliers(Z, y, trial)
        left = residuals_of(Z, y, trial)
        tighter = _floored_scale(left, len(Z), least_scale)
        if tighter < 0.5 * scale and (cost := deviance(left, tighter, CUTOFF)) < least:
            best, least = trial, cost
    return best


def _floored_scale(residuals: Vector, fitted: int, least_scale: float) -> float:
    return max(inlier_scale(residuals, fitted, least_scale), least_scale)


def _without_suspects(
    Z: Matrix, y: Vector, suspect: Mask, rough: Vector, grown: Vector, least_scale: float
) -> Vector:
    """The fit to the other rows, unless `grown` explains the suspects at no real cost to those.

    An S-estimate can be too rough to reach good leverage points, which then look suspect.
    """
    trusted_Z, trusted_y = Z.compress(~suspect, axis=1), y[~suspect]
    refine(trusted_Z, trusted_y, np.ones(len(trusted_y)), rough, 20)
    grow_inliers(trusted_Z, trusted_y, rough)
    residuals = residuals_of(trusted_Z, trusted_y, rough)
    scale = _floored_scale(residuals, len(Z), least_scale)
    without, with_all = (
        np.minimum(np.abs(r) / scale, CUTOFF) for r in (residuals, residuals_of(Z, y, grown))
    )
    cost = with_all[~suspect] @ with_all[~suspect] - without @ without
    return grown if np.mean(with_all[suspect] < CUTOFF) >= 0.75 and cost < 2 * len(Z) + 10 else rough


def _sample(Z: Matrix, size: int) -> Indices:
    """One row from each of `size` equal stretches, and about 15 from every level of a factor."""
    n, rng = Z.shape[1], np.random.default_rng(0)
    rows = ((np.arange(size) + rng.random(size)) * (n / size)).astype(np.int64)
    seen = Z.take(rows, axis=1)
    usual = np.partition(seen, size // 2)[:, size // 2, None]
    tied = (2 * np.count_nonzero(seen == usual, axis=1) >= size).nonzero()[0]
    if len(tied) < 2 and np.all(Z[tied] == 1):
        return rows
    levels = np.ones((len(tied) + 1, n))
    for level, row in zip(levels, tied, strict=False):
        np.not_equal(Z[row], usual[row], out=level)
    factor = gram_of(levels, levels[-1])
    factorise(factor)
    # Among indicators, a row's leverage is about one over the size of its rarest level.
    return np.union1d(rows, (rng.random(n) < 15 * leverages_of(levels, factor)).nonzero()[0])


def _s_estimate(Z: Matrix, y: Vector, half: Vector, core: Vector) -> tuple[Vector, float]:
    """The least S-scale from several candidates, unless the fit to the `core` rows is clearly better there.

    A tight far cluster can buy a low scale on all rows with a plane that suits the central ones badly.
    """
    p, n = Z.shape
    everyone = np.ones(n)
    central = rough_lad(Z, y, half, _LAD_PASSES)
    candidates = np.empty((4 if p <= _ELEMENTALS_UP_TO else 2, p))
    candidates[0], candidates[1] = rough_lad(Z, y, everyone, _LAD_PASSES), central
    if len(candidates) > 2:
        best_elementals(Z, y, everyone, _ELEMENTAL_DRAWS, candidates[2:])
    scales = [refine(Z, y, everyone, coef, 3) for coef in candidates]
    best = candidates[scales.index(min(scales))]
    scale = refine(Z, y, everyone, best, 20)
    members = core.sum()
    if 2 * p < members < n:
        central_scale = refine(Z, y, core, central, 20)
        rival_scale = s_scale(residuals_of(Z, y, best), core, p, scale)
        has_majority = select_size(residuals_of(Z, y, central), n // 2) < 3.5 * central_scale
        if has_majority and members * np.log(rival_scale / central_scale) > p + 2:
            return central, central_scale
    return best, scale


def _finds_exact_fit(Z: Matrix, y: Vector, coef: Vector, scale: float, least_scale: float) -> bool:
    """Move `coef` to a plane that holds most rows exactly, if there is one nearby.

    The S-scale vanishes only at (n + p) / 2 rows, so a bare majority shows as a small median residual.
    """
    trial, residuals = coef.copy(), residuals_of(Z, y, coef)
    for _ in range(10):
        border = max(select_size(residuals, len(y) // 2), least_scale)
        if border > max(0.4 * scale, least_scale):
            return False
        least_squares_step(Z, (np.abs(residuals) <= border).astype(float), residuals, trial)
        residuals = residuals_of(Z, y, trial)
        if is_exact(residuals, len(Z), least_scale):
            coef[:] = trial
            return True
        scale = 2.4 * border
    return False
