"""A far cluster that a plane on all the variables passes through, but a sparse plane does not.

Many small coefficients can together absorb a cluster's offset at almost no cost to the other rows. Selection
would then keep useless variables for the cluster's sake.
"""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector
from simstudy.estimators.kernels.elimination import eliminate
from simstudy.estimators.kernels.inliers import CUTOFF
from simstudy.estimators.kernels.linalg import gram_of, least_squares_step
from simstudy.estimators.tuning.prices import lenient_price, strict_price

_LEAST_OFFSET = 2.0  # in scales


def plane_beside_cluster(
    Z: Matrix, y: Vector, core: Vector, residuals: Vector, scale: float, intercept: int
) -> Vector | None:
    """Let an offset for the rows outside the `core` compete with the variables. If it wins, their fit."""
    p, n = Z.shape
    far, weights = 1 - core, (np.abs(residuals) <= CUTOFF * scale).astype(float)
    if far.sum() < max(8, 0.07 * n) or weights @ far < 0.5 * far.sum():
        return None
    with_offset = np.vstack([Z, far])
    pull = with_offset @ (weights * y)
    order, rises = eliminate(gram_of(with_offset, weights), pull, np.arange(p + 1), intercept)
    evidence = rises / scale**2
    if evidence[order[intercept:] == p].item() < strict_price(n, p):
        return None
    kept = np.sort(order[: intercept + np.flatnonzero(evidence >= lenient_price(n, p))[-1] + 1])
    part, coef = np.zeros(len(kept)), np.zeros(p + 1)
    least_squares_step(with_offset[kept], weights, y, part)
    coef[kept] = part
    return coef[:p] if abs(coef[p]) > _LEAST_OFFSET * scale else None
