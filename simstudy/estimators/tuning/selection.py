"""What `lam: auto` does: the penalty's path proposes variables, and backward elimination prunes them."""

import math
from dataclasses import replace

import numpy as np

from simstudy.estimators.compiling import Indices, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.family import Family, Solution
from simstudy.estimators.kernels.columns import score_statistics
from simstudy.estimators.kernels.elimination import best_on_path, eliminate
from simstudy.estimators.kernels.linalg import gram_of
from simstudy.estimators.kernels.losses import weigh
from simstudy.estimators.penalty import penalty_of
from simstudy.estimators.solvers.smooth import ROUGH, moved_to, solve_with_scale, weights_of
from simstudy.estimators.tuning.prices import number_to_keep

# lam times the root of n: about the z-value at which a variable drops out
_THRESHOLDS = np.geomspace(0.002, 8, 16)
_ROUNDS = 10


def select(design: Design, start: Vector, family: Family, penalty: str) -> Solution:
    """The unpenalised fit to the chosen variables, with the lam that proposed them.

    From a sparse start, the variables that the residuals point to compete with it until the choice repeats.
    The design may be narrowed to the chosen variables in place.
    """
    kept = design.support(start)
    current = solve_with_scale(family.solution_at(design.only(kept), start[kept]), family, ROUGH)
    p, n = design.Z.shape
    if len(kept) == p:
        kept, lam = _choose(current, penalty, p - design.intercept)
        current = moved_to(design.narrow_to(kept), current)
        return replace(solve_with_scale(current, family, ROUGH), lam=lam)
    for _ in range(_ROUNDS):
        count = max(1, min(n // 10, 5 + len(kept) // 4))
        pool = with_strongest_others(design, kept, weights_of(current), current.residuals, count)
        chosen, lam = _choose(moved_to(design.only(pool), current), penalty, p - design.intercept)
        if np.array_equal(pool[chosen], kept):
            break
        kept = pool[chosen]
        current = solve_with_scale(moved_to(design.only(kept), current), family, ROUGH)
    return replace(current, lam=lam)


def with_strongest_others(
    design: Design, kept: Indices, weights: Vector, residuals: Vector, count: int
) -> Indices:
    """The kept variables, and the `count` others with the largest score statistics."""
    scores = score_statistics(design.Z, weights, residuals, bool(design.intercept))
    scores[kept] = np.inf
    size = min(len(kept) + count, len(scores))
    return np.sort(np.argpartition(-scores, size - 1)[:size])


def _choose(pilot: Solution, penalty: str, d: int) -> tuple[Indices, float]:
    """Choose among the pilot's variables, which are some of d, in the quadratic approximation to its loss."""
    design = pilot.design
    n, intercept = len(design.y), design.intercept
    weights, curvatures = weigh(pilot.residuals, pilot.scale, pilot.loss)
    gram, scores, total = gram_of(design.Z, weights), weights * pilot.residuals, weights.sum()
    dof = max(total - len(gram), 1.0)
    # The coefficients' covariance is about this variance times the inverse of the weighted Gram matrix.
    variance = scores @ scores * (total / max(curvatures.sum(), 0.1 * total, 1e-300)) ** 2 / dof
    variance = max(variance, design.least_scale**2)
    (kind, _), factors = penalty_of(design, penalty, 1.0, pilot.coef, pilot.scale)
    lams = _THRESHOLDS**2 / n if penalty == "adaptive_lasso" else _THRESHOLDS / math.sqrt(n)
    shrunk = np.empty(len(gram))
    lam = best_on_path(gram, pilot.coef, pilot.scale, variance, n, kind, factors, lams, shrunk)
    order, rises = eliminate(gram, gram @ pilot.coef, design.support(shrunk), intercept)
    count = number_to_keep(_evidence(rises, variance, dof + len(gram) - len(order)), n, d)
    return np.sort(order[: intercept + count]), lam


def _evidence(rises: Vector, variance: float, dof: float) -> list[float]:
    """Each rise in the sum of squares as an F statistic, turned into an equally rare squared z-value."""
    squares, evidence = variance * dof, []
    for rise in reversed(rises.tolist()):
        evidence.append((dof - 0.5) * math.log1p(rise / squares))
        squares, dof = squares + rise, dof + 1
    return evidence[::-1]
