"""Finds a start where the variables are many, by following a reweighted penalised path from the empty model."""

import math

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.family import LEAST_SQUARES, Family
from simstudy.estimators.kernels.elimination import eliminate
from simstudy.estimators.kernels.inliers import CUTOFF
from simstudy.estimators.kernels.lasso import solve_lasso
from simstudy.estimators.kernels.leverage import central_rows
from simstudy.estimators.kernels.linalg import gram_of, least_squares_step, residuals_of
from simstudy.estimators.kernels.losses import weigh
from simstudy.estimators.kernels.penalties import MCP, Penalty, penalty_slopes
from simstudy.estimators.prices import model_price
from simstudy.estimators.selection import select, with_strongest_others
from simstudy.estimators.starts import least_squares_start

_STEPS, _SHRINK, _ENTRANTS = 150, 0.88, 30
_PATIENCE = (
    40  # variables beyond twice the best model's, since the signal often emerges from a crowd of decoys
)


def starting_point(design: Design, family: Family) -> Vector:
    """The family's own start where rows abound; otherwise, whichever start leads to the best sparse model."""
    p, n = design.Z.shape
    if p <= max(n / 10, min(n / 3, 10), 1):
        return family.start(design)
    best, least = sparse_start(design, family)
    # With few rows to a variable, a high-breakdown fit can always find a spurious tight half.
    for start in [family.start] * (p <= 0.6 * n) + [least_squares_start] * (n / 3 < p <= 0.9 * n):
        coef = start(design)
        chosen = select(design, coef, family, "lasso")
        cost = model_cost(design, chosen.residuals, len(chosen.coef), family)
        if cost < least:
            best, least = coef, cost
    return best


def sparse_start(design: Design, family: Family) -> tuple[Vector, float]:
    """The best of the pruned and refitted models along the path, and its cost."""
    (p, n), intercept = design.Z.shape, design.intercept
    counts = central_rows(design.Z)[1] if family.resists_leverage else np.ones(n)
    coef, kept, residuals, lam = np.zeros(p), np.arange(intercept), design.y, np.inf
    weights, scale = _weigh(design, residuals, intercept, family, counts)
    tried = kept
    best, least = _refitted(design, kept, weights, family, counts)
    for _ in range(_STEPS):
        pool = with_strongest_others(design, kept, weights, residuals, max(_ENTRANTS, len(kept) // 2))
        Z, part = design.Z[pool], coef[pool]
        gram = gram_of(Z, weights)
        lam = _step_down(gram, Z @ (weights * residuals), part, lam, weights.sum(), intercept)
        coef[pool], residuals = part, residuals_of(Z, design.y, part)
        active = design.support(part)
        order, rises = eliminate(gram, Z @ (weights * design.y), active, intercept)
        weights, scale = _weigh(design, residuals, len(active), family, counts)
        strong = np.sort(pool[order[: intercept + np.count_nonzero(rises > math.log(p) * scale**2)]])
        if not np.array_equal(strong, tried):
            tried, (candidate, cost) = strong, _refitted(design, strong, weights, family, counts)
            best, least = (candidate, cost) if cost < least else (best, least)
        kept = pool[active]
        if len(kept) >= min(p, n / 3, 2 * np.count_nonzero(best) + _PATIENCE) or lam < 1e-3 * scale:
            break
    return best, least


def _step_down(gram: Matrix, pull: Vector, coef: Vector, lam: float, total: float, intercept: int) -> float:
    """Lower lam enough to admit a variable, and refit. A mild MCP lets strong variables shed their bias."""
    norms = np.sqrt(gram.diagonal() / total)
    waiting = (coef == 0) & (norms > 0)
    norms[:intercept], waiting[:intercept] = 0, False
    lam = _SHRINK * min(lam, np.max(np.abs(pull[waiting]) / norms[waiting], initial=0.0) / total)
    solve_lasso(gram, pull, penalty_slopes(Penalty(MCP, lam), norms, coef, 2.0, total), coef)
    return lam


def _refitted(
    design: Design, rows: Indices, weights: Vector, family: Family, counts: Vector
) -> tuple[Vector, float]:
    Z, part, residuals = design.Z[rows], np.zeros(len(rows)), design.y
    for again in (True, False):
        least_squares_step(Z, weights, residuals, part)
        residuals = residuals_of(Z, design.y, part)
        weights = _weigh(design, residuals, len(rows), family, counts)[0] if again else weights
    coef = np.zeros(len(design.Z))
    coef[rows] = part
    return coef, model_cost(design, residuals, len(rows), family)


def _weigh(
    design: Design, residuals: Vector, fitted: int, family: Family, counts: Vector
) -> tuple[Vector, float]:
    scale = family.spread(design, residuals, fitted)
    return weigh(residuals, scale, family.screening)[0] * counts, scale


def model_cost(design: Design, residuals: Vector, fitted: int, family: Family) -> float:
    """The extended BIC of a normal model in which, for a robust family, every outlier costs the same."""
    (p, n), scale = design.Z.shape, family.spread(design, residuals, fitted)
    z = np.minimum(np.abs(residuals) / scale, np.inf if family.screening == LEAST_SQUARES else CUTOFF)
    return 2 * n * math.log(scale) + z @ z + model_price(n, p - design.intercept, fitted - design.intercept)
