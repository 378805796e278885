"""Starting points for designs with more rows than variables. The start decides which optimum is found."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.inliers import grow_inliers, inlier_scale, is_exact
from simstudy.estimators.kernels.leverage import central_rows, trusted_rows
from simstudy.estimators.kernels.linalg import least_squares_step, residuals_of
from simstudy.estimators.kernels.order import select_size
from simstudy.estimators.kernels.s_estimate import best_elementals, refine, s_scale
from simstudy.estimators.kernels.smooth_lad import rough_lad
from simstudy.estimators.lad import minimise_lad

_SAMPLE, _SAMPLE_PER_VARIABLE = 1000, 10
_ELEMENTALS_UP_TO = 25  # variables; beyond, a subset free of outliers is too rare to look for
_ELEMENTAL_DRAWS, _LAD_PASSES = 100, 6


def least_squares_start(design: Design) -> Vector:
    coef = np.zeros(len(design.Z))
    least_squares_step(design.Z, np.ones(len(design.y)), design.y, coef)
    return coef


def lad_start(design: Design) -> Vector:
    coef = np.zeros(len(design.Z))
    minimise_lad(design.Z, design.y, np.zeros(len(coef)), coef)
    return coef


def high_breakdown_start(design: Design) -> Vector:
    """An S-estimate, made efficient by least squares on the rows that it explains."""
    Z, y = design.Z, design.y
    if len(y) > (size := max(_SAMPLE, _SAMPLE_PER_VARIABLE * len(Z))):
        rows = _sample(Z, size)
        Z, y = Z.take(rows, axis=1), y[rows]
    coef, scale = _s_estimate(Z, y)
    if _finds_exact_fit(Z, y, coef, scale, design.least_scale):
        return coef
    residuals = residuals_of(Z, y, coef)
    rows = trusted_rows(Z, residuals, inlier_scale(residuals, len(Z), design.least_scale)).nonzero()[0]
    if len(rows) < len(y):
        Z, y = Z.take(rows, axis=1), y[rows]
        refine(Z, y, np.ones(len(y)), coef, 20)
    grow_inliers(Z, y, coef)
    return coef


def _sample(Z: Matrix, size: int) -> Indices:
    """One row from each of `size` equal stretches, and some from every rare level of a dummy."""
    n = Z.shape[1]
    rng = np.random.default_rng(0)
    rows = ((np.arange(size) + rng.random(size)) * (n / size)).astype(np.int64)
    for variable, seen in zip(Z, Z.take(rows, axis=1), strict=True):
        usual = seen[0] if seen[0] in seen[1:3] else seen[1]
        if np.count_nonzero(seen != usual) < 15:
            rare = (variable != usual).nonzero()[0]
            rows = np.union1d(rows, rare[:: len(rare) // 15 or 1])
    return rows


def _s_estimate(Z: Matrix, y: Vector) -> tuple[Vector, float]:
    p, n = Z.shape
    everyone = np.ones(n)
    half, core = central_rows(Z)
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
        has_majority = select_size(residuals_of(Z, y, central), n // 2) < 2.5 * central_scale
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
        least_squares_step(Z, 1.0 * (np.abs(residuals) <= border), residuals, trial)
        residuals = residuals_of(Z, y, trial)
        if is_exact(residuals, len(Z), least_scale):
            coef[:] = trial
            return True
        scale = 2.4 * border
    return False
