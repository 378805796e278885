"""Any smooth loss with any penalty, at one strength or along a path."""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.losses import Loss
from simstudy.estimators.kernels.penalties import Penalty
from simstudy.estimators.kernels.reweighted import Stopping, reweighted_path

# The mean squared change of the fitted values in one pass, in scales, at which a fit has converged.
FINE = 1e-18
ROUGH = 1e-6
_PASSES = 5000
_NO_RIDGE = np.zeros(1)


def minimise_smooth(
    design: Design,
    start: Vector,
    scale: float,
    loss: Loss,
    penalty: Penalty,
    factors: Vector,
    tolerance: float,
) -> tuple[Vector, bool]:
    """A local minimum of sum_i loss(r_i / scale) + n sum_j factors_j penalty(b_j / scale).

    Returns the coefficients, and whether they have converged.
    """
    y = design.y / scale
    lams = np.array([penalty.lam])
    path, converged = smooth_path(
        design.Z, y, loss, penalty.kind, factors, lams, _NO_RIDGE, start / scale, len(start), tolerance
    )
    return path[0] * scale, converged


def smooth_path(
    Z: Matrix,
    y: Vector,
    loss: Loss,
    kind: int,
    factors: Vector,
    l1s: Vector,
    l2s: Vector,
    start: Vector,
    most: int,
    tolerance: float,
) -> tuple[Matrix, bool]:
    """The coefficients that `reweighted_path` finds, and whether the last have converged."""
    stopping = Stopping(float(tolerance), _PASSES, most)
    is_wide_ridge = len(Z) > len(y) and l2s.all() and not l1s.any() and np.count_nonzero(factors) > len(y)
    if not is_wide_ridge:
        return reweighted_path(Z, y, loss, kind, factors, l1s, l2s, start, stopping)

    # A ridge fit lies in the span of the observations, which has fewer dimensions.
    penalised = factors > 0
    free = int(np.count_nonzero(~penalised))
    roots = np.sqrt(factors[penalised])
    basis, rotated = np.linalg.qr(Z[penalised] / roots[:, None])
    small_Z = np.vstack([Z[~penalised], rotated])
    small_factors = np.repeat([0.0, 1.0], [free, len(y)])
    small_start = np.append(start[~penalised], (start[penalised] * roots) @ basis)
    small, converged = reweighted_path(small_Z, y, loss, kind, small_factors, l1s, l2s, small_start, stopping)
    path = np.empty((len(small), len(Z)))
    path[:, ~penalised] = small[:, :free]
    path[:, penalised] = small[:, free:] @ basis.T / roots
    return path, converged
