"""Moves a solution to a local optimum of its family's objective."""

import numpy as np

from simstudy.estimators.compiling import Vector
from simstudy.estimators.design import Design
from simstudy.estimators.family import Family, Solution
from simstudy.estimators.kernels.descent import descend
from simstudy.estimators.kernels.linalg import least_squares_step
from simstudy.estimators.kernels.losses import Loss, weigh
from simstudy.estimators.kernels.penalties import Penalty, penalty_slopes
from simstudy.estimators.solvers.working_set import FEW, entrants

ROUGH, FINE = 1e-3, 1e-9  # movement of the fitted values in one pass, in scales
_PASSES, _RESCALINGS = 5000, 10
_NO_PENALTY = Penalty()


def weights_of(solution: Solution) -> Vector:
    return weigh(solution.residuals, solution.scale, solution.loss)[0]


def solve(
    solution: Solution, family: Family, penalty: Penalty, factors: Vector, tolerance: float
) -> Solution:
    """Tune the loss and descend, with the scale held fixed."""
    design, scale, loss = solution.design, solution.scale, family.loss(solution)
    coef, tried = solution.coef.copy(), []
    while loss not in tried:
        tried.append(loss)
        converged = _minimise(design, coef, scale, loss, penalty, factors, tolerance)
        solution = Solution(design, coef, design.residuals(coef), scale, loss, converged, penalty.lam)
        loss = family.loss(solution) if family.retunes else loss
    return solution


def solve_without_penalty(solution: Solution, family: Family, tolerance: float) -> Solution:
    return solve(solution, family, _NO_PENALTY, np.zeros(len(solution.coef)), tolerance)


def solve_with_scale(solution: Solution, family: Family, tolerance: float) -> Solution:
    """Fit every variable of the design, estimating the scale again until it settles."""
    for _ in range(_RESCALINGS):
        solution = solve_without_penalty(solution, family, ROUGH)
        before = solution.scale
        solution.scale = family.scale(solution.design, solution.residuals, len(solution.coef))
        if abs(solution.scale - before) <= 0.03 * before:
            break
    return solution if tolerance == ROUGH else solve_without_penalty(solution, family, tolerance)


def moved_to(design: Design, solution: Solution) -> Solution:
    """The least squares fit to other variables, with this solution's weights, scale and loss."""
    coef = np.zeros(len(design.Z))
    least_squares_step(design.Z, weights_of(solution), design.y, coef)
    return Solution(design, coef, design.residuals(coef), solution.scale, solution.loss)


def _minimise(
    design: Design,
    coef: Vector,
    scale: float,
    loss: Loss,
    penalty: Penalty,
    factors: Vector,
    tolerance: float,
) -> bool:
    """Among many variables, work on those in the model and those that break the optimality conditions."""
    Z, y = design.Z, design.y
    if len(Z) <= FEW or not factors.any():
        return descend(Z, y, coef, scale, loss, penalty, factors, tolerance, _PASSES)
    working, converged = ((coef != 0) | (factors == 0)).nonzero()[0], None
    while True:
        residuals = design.residuals(coef)
        pull = np.abs(Z @ (weigh(residuals, scale, loss)[0] * residuals))
        added = entrants(pull, penalty_slopes(penalty, factors, coef, scale, len(y) * scale), working)
        if converged is not None and not len(added):
            return converged
        working = np.union1d(working, added)
        part = coef[working]
        converged = descend(Z[working], y, part, scale, loss, penalty, factors[working], tolerance, _PASSES)
        coef[working] = part
