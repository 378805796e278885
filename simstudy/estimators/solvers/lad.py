"""Exact penalised LAD at any size: a large problem is solved through small ones that share its solution."""

from collections.abc import Callable

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.kernels.cholesky import solved
from simstudy.estimators.kernels.linalg import residuals_of
from simstudy.estimators.kernels.order import select_size
from simstudy.estimators.kernels.penalties import Penalty, renew_slopes
from simstudy.estimators.kernels.simplex import solve_lad
from simstudy.estimators.kernels.smooth_lad import approach_lad, reduced
from simstudy.estimators.solvers.least_squares import gram_factor

# It moves the coefficients in place, and returns the dual solution and whether that proves the minimum.
Solver = Callable[[Matrix, Vector, Vector, Vector], tuple[Vector, bool]]

_DIRECT_SIZE = 4000  # cells of Z
_FEW_VARIABLES = 40  # which are worked on all at once
_LEAST_ENTRANTS = 20
_INTERIOR_FROM = 120  # variables
_SAMPLE_FROM = 200_000  # rows
_SAMPLE_STRIDE = 10
_STEPS_FROM_AFAR = 15
_STEPS_FROM_A_SAMPLE = 4
_LINEARISATIONS = 200
_INTERIOR_GAP = 1e-7
_TO_THE_BOUNDARY = 0.9995  # the share of the way that an interior step may go


def lad_fit(Z: Matrix, y: Vector) -> tuple[Vector, bool]:
    """The coefficients without a penalty, and whether they are proven to be a minimum."""
    coef = np.zeros(len(Z))
    proven = minimise_lad(Z, y, np.zeros(len(Z)), coef)
    return coef, proven


def minimise_penalised_lad(
    Z: Matrix, y: Vector, penalty: Penalty, factors: Vector, coef: Vector, scale: float
) -> bool:
    """Move `coef` through weighted lassos, until the penalty's slopes there stop changing."""
    slopes = np.zeros(len(coef))
    renew_slopes(penalty.kind, penalty.lam, factors, coef, scale, len(y), slopes)
    for _ in range(_LINEARISATIONS):
        proven = minimise_lad(Z, y, slopes, coef)
        if not renew_slopes(penalty.kind, penalty.lam, factors, coef, scale, len(y), slopes):
            return proven
    return False


def minimise_lad(Z: Matrix, y: Vector, penalties: Vector, coef: Vector) -> bool:
    """Move `coef` to a minimum of sum_i |r_i| + sum_j penalties_j |coef_j|. True if that is proven."""
    if Z.size <= _DIRECT_SIZE and len(Z) <= len(y):
        return solve_lad(Z, y, penalties, coef)[1]
    coef[penalties == np.inf] = 0
    if len(Z) <= _FEW_VARIABLES:
        working = (penalties < np.inf).nonzero()[0]
    else:
        working = ((coef != 0) | (penalties == 0)).nonzero()[0]
    while len(working) < len(Z):
        part = coef[working]
        dual, proven = _through_near_rows(Z[working], y, penalties[working], part)
        coef[working] = part
        entrants = _entrants(np.abs(Z @ dual), penalties, working)
        if not len(entrants):
            return proven
        working = np.union1d(working, entrants)
    return _through_near_rows(Z, y, penalties, coef)[1]


def _entrants(gradients: Vector, penalties: Vector, working: Indices) -> Indices:
    """The variables outside the working set whose absolute gradients most exceed their penalties."""
    excess = gradients - penalties * (1 + 1e-10)
    excess[working] = 0
    violators = (excess > 0).nonzero()[0]
    most = max(_LEAST_ENTRANTS, len(working) // 2)
    return violators[np.argsort(-excess[violators])[:most]]


def _through_near_rows(Z: Matrix, y: Vector, penalties: Vector, coef: Vector) -> tuple[Vector, bool]:
    """Among many rows, a rough fit shows which few can lie on the exact one."""
    p, n = Z.shape
    near_rows = int(4 * p + 1.5 * np.sqrt(p * n))
    if Z.size <= _DIRECT_SIZE or 2 * near_rows > n or not p:
        return _solve_few_rows(Z, y, penalties, coef)
    if n <= _SAMPLE_FROM:
        residuals = approach_lad(Z, y, penalties, coef, 0.5, _STEPS_FROM_AFAR)
    else:  # a sample stays in the cache, and leaves few steps for all the rows
        sample_Z = Z[:, ::_SAMPLE_STRIDE].copy()
        sample_y = y[::_SAMPLE_STRIDE].copy()
        approach_lad(sample_Z, sample_y, penalties / _SAMPLE_STRIDE, coef, 0.5, _STEPS_FROM_AFAR)
        residuals = approach_lad(Z, y, penalties, coef, near_rows / n, _STEPS_FROM_A_SAMPLE)
    return _summing_far_rows(Z, y, penalties, coef, residuals, near_rows, _solve_few_rows)


def _solve_few_rows(Z: Matrix, y: Vector, penalties: Vector, coef: Vector) -> tuple[Vector, bool]:
    """With many variables the simplex needs many steps, so an interior point method shows it the vertex."""
    p, n = Z.shape
    if p < _INTERIOR_FROM or n < 1.5 * p:
        return solve_lad(Z, y, penalties, coef)
    penalty_rows = np.diag(penalties)[:, penalties > 0]
    coef[:] = _interior_point(np.hstack([Z, penalty_rows]), np.append(y, np.zeros(penalty_rows.shape[1])))
    return _summing_far_rows(Z, y, penalties, coef, residuals_of(Z, y, coef), p + p // 10, solve_lad)


def _interior_point(Z: Matrix, y: Vector) -> Vector:
    """Nearly the LAD fit, by Mehrotra's predictor and corrector on the dual (Portnoy and Koenker 1997).

    Each row has a share x of 0 to 1, and x is optimal when its residual is w - z with x z = (1 - x) w = 0.
    """
    coef = np.zeros(len(Z))
    residuals = y.copy()
    x = np.full(len(y), 0.5)
    margin = np.median(np.abs(y)) + 1e-3
    w = np.maximum(y, 0) + margin
    z = np.maximum(-y, 0) + margin
    for _ in range(50):
        gap = _duality_gap(x, z, w)
        if gap < _INTERIOR_GAP:
            break
        weights = 1 / (z / x + w / (1 - x))
        factor = gram_factor(Z, weights)
        z_target = w_target = np.zeros(len(y))  # what x z and (1 - x) w should become
        for _ in ("predictor", "corrector"):
            target = residuals - w_target / (1 - x) + z_target / x
            step = solved(factor, Z @ (weights * target))
            change = step @ Z
            dx = weights * (target - change)
            dz = (z_target - z * dx) / x - z
            dw = (w_target + w * dx) / (1 - x) - w
            primal = _step_length(-dx / x, dx / (1 - x))
            dual = _step_length(-dz / z, -dw / w)
            next_gap = _duality_gap(x + primal * dx, z + dual * dz, w + dual * dw)
            centring = next_gap**3 / gap**2
            z_target = centring - dx * dz
            w_target = centring + dx * dw
        x = x + primal * dx
        z = z + dual * dz
        w = w + dual * dw
        coef += dual * step
        residuals -= dual * change
    return coef


def _duality_gap(x: Vector, z: Vector, w: Vector) -> float:
    return float(x @ z + (1 - x) @ w) / (2 * len(x))


def _step_length(*relative_falls: Vector) -> float:
    """The longest step, up to 1, that keeps quantities positive which fall by these shares in a full step."""
    fastest = max(falls.max() for falls in relative_falls)
    return _TO_THE_BOUNDARY / max(fastest, _TO_THE_BOUNDARY)


def _summing_far_rows(
    Z: Matrix, y: Vector, penalties: Vector, coef: Vector, residuals: Vector, size: int, solve: Solver
) -> tuple[Vector, bool]:
    """Keep about `size` rows near a rough fit, and sum those above it into one row and those below into one.

    Summing can only lower the objective, and leaves it unchanged where no summed row has changed side. So a
    solution that moves none across is exact (Portnoy and Koenker 1997). Rows that do cross are put back.
    """
    while True:
        near = np.abs(residuals) <= max(select_size(residuals, min(size, len(y) - 1)), 1e-9)
        for _ in range(4):
            sides = np.sign(residuals) * ~near
            small_Z, small_y = reduced(Z, y, sides)
            solution = coef.copy()
            small_dual, proven = solve(small_Z, small_y, penalties, solution)
            crossed = sides * residuals_of(Z, y, solution) < -1e-12
            if not crossed.any():
                coef[:] = solution
                dual = np.where(sides > 0, small_dual[-2], small_dual[-1])
                dual[near] = small_dual[:-2]
                return dual, proven
            if np.count_nonzero(crossed) > len(small_y):
                break
            near |= crossed
        size *= 3
