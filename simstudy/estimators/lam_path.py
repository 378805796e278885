"""The plain penalised estimator of any loss, at a `lam` that is given or chosen along one path."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.criteria import Criterion, ridge_freedom
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.losses import Loss, weigh
from simstudy.estimators.kernels.penalties import Penalty
from simstudy.estimators.penalty import Penalisation
from simstudy.estimators.solvers.lad import minimise_penalised_lad
from simstudy.estimators.solvers.smooth import FINE, smooth_path

_LAMS = 50
_FOR_TUNING = 1e-5  # the mean squared change of the fitted values in one pass, in scales
_LARGEST_CELL = 4.0  # that counts towards the largest lam of a bounded loss, which ignores far rows
# The sizes of residuals at which a loss is tabulated.
_SIZES = np.append(np.linspace(0, 10, 500, endpoint=False), np.geomspace(10, 1e12, 500))


class PathFit(NamedTuple):
    coef: Vector
    lam: float
    converged: bool


def fit_on_path(
    design: Design, loss: Loss | None, scale: float, start: Vector, penalisation: Penalisation
) -> PathFit:
    """Minimise sum_i loss(r_i / scale) + n sum_j p(|b_j| / scale), with the loss and the scale held fixed.

    Args:
        design: The data. For a ridge to share a coefficient among repeated columns, it must keep them all.
        loss: A smooth loss, or None for LAD.
        scale: In the design's units, as the start and the result are.
        start: It gives the adaptive lasso its factors, and a bounded loss its optimum.
        penalisation: Its `lam` is a number, log_n or a criterion.
    """
    penalty, factors = penalisation.terms(design, start, scale)
    problem = _Problem(design.Z, design.y / scale, loss, penalty.kind, factors, penalisation.l1_share)
    lam = penalty.lam
    coef = start / scale
    if penalisation.is_tuned:
        lam, coef = _choose(design, problem, coef, scale, penalisation)
    [coef], converged = problem.solve(np.array([lam]), coef, len(coef), FINE)
    return PathFit(coef * scale, lam, converged)


@dataclass
class _Problem:
    """With y in scales."""

    Z: Matrix
    y: Vector
    loss: Loss | None
    kind: int
    factors: Vector
    l1_share: float

    def only_rows(self, rows: Indices) -> "_Problem":
        return replace(self, Z=self.Z.take(rows, axis=1), y=self.y[rows])

    def solve(self, lams: Vector, start: Vector, most: int, tolerance: float) -> tuple[Matrix, bool]:
        """The fits up to the first with over `most` variables, and whether the last has converged."""
        if self.loss is None:
            return self._solve_lad(lams, start, most)
        l1s = lams * self.l1_share
        l2s = lams * (1 - self.l1_share)
        return smooth_path(
            self.Z, self.y, self.loss, self.kind, self.factors, l1s, l2s, start, most, tolerance
        )

    def solve_both_ways(self, lams: Vector, first: int, start: Vector, most: int) -> Matrix:
        """Rough fits at falling lams, found outwards from the one in the place `first`."""
        weaker, _ = self.solve(lams[first:], start, most, _FOR_TUNING)
        if first == 0:
            return weaker
        stronger, _ = self.solve(lams[:first][::-1].copy(), weaker[0], len(start), _FOR_TUNING)
        return np.vstack([stronger[::-1], weaker])

    def _solve_lad(self, lams: Vector, start: Vector, most: int) -> tuple[Matrix, bool]:
        path = []
        coef = start.copy()
        for lam in lams:
            proven = minimise_penalised_lad(self.Z, self.y, Penalty(self.kind, lam), self.factors, coef, 1.0)
            path.append(coef.copy())
            if np.count_nonzero(coef) > most:
                break
        return np.array(path), proven


def _choose(
    design: Design, problem: _Problem, start: Vector, scale: float, penalisation: Penalisation
) -> tuple[float, Vector]:
    """The chosen lam, and the fit there."""
    criterion = _for_loss(penalisation.criterion(), problem.loss, scale)
    lams, first = _grid(problem, penalisation)
    has_ridge = problem.l1_share < 1
    most = len(start) if has_ridge else criterion.largest_model(design) + design.intercept
    path = scale * problem.solve_both_ways(lams, first, start, most)

    def refit(rows: Indices, count: int) -> Matrix:
        return scale * problem.only_rows(rows).solve_both_ways(
            lams[: max(count, first + 1)], first, start, most
        )

    def freedom() -> Vector:
        centred = design.Z - design.intercept * design.Z.mean(axis=1, keepdims=True)
        return ridge_freedom(centred, path, lams * (1 - problem.l1_share))

    best = criterion.choose(design, path, refit, freedom if has_ridge else None)
    return float(lams[best]), path[best] / scale


def _grid(problem: _Problem, penalisation: Penalisation) -> tuple[Vector, int]:
    """Falling values of lam, and the place of the one to be fitted first.

    That is the largest for a convex loss. A bounded one could not leave the empty model, so it begins where
    the penalty is at the level of the noise, which keeps the start's optimum, and goes both ways.
    """
    p, n = problem.Z.shape
    is_bounded = problem.loss is not None and _derivatives(problem.loss)[-1] == 0
    if problem.l1_share == 0:
        noise_level = 1 / n
        lams = np.geomspace(1000.0 * max(p / n, 1), 0.01 * noise_level, _LAMS)
    else:
        noise_level = penalisation.lam_at(1.0, n)
        Z = problem.Z.clip(-_LARGEST_CELL, _LARGEST_CELL) if is_bounded else problem.Z
        gradients = np.abs(Z @ _monotone_scores(problem.y, problem.loss)) / n
        penalised = problem.factors > 0
        emptying = np.max(gradients[penalised] / problem.factors[penalised], initial=0.0)
        # The margin allows for the intercept, which moves away from the median.
        largest = max(1.5 * emptying, 2 * noise_level) / problem.l1_share
        could_interpolate = p >= n and not penalisation.is_adaptive
        lams = np.geomspace(largest, noise_level * (0.3 if could_interpolate else 0.03), _LAMS)
    if not is_bounded:
        return lams, 0
    return lams, int(np.count_nonzero(lams > noise_level))


def _derivatives(loss: Loss) -> Vector:
    """Of the loss, at `_SIZES`."""
    weights, _ = weigh(_SIZES, 1.0, loss)
    return _SIZES * weights


def _monotone_scores(residuals: Vector, loss: Loss | None) -> Vector:
    """The loss's derivative, held at its peak where it would fall again."""
    if loss is None:
        return np.sign(residuals)
    held = np.maximum.accumulate(_derivatives(loss))
    return np.sign(residuals) * np.interp(np.abs(residuals), _SIZES, held)


def _for_loss(criterion: Criterion, loss: Loss | None, scale: float) -> Criterion:
    """Residuals count by the loss itself. LAD's deviance is Laplace's, and a smooth one twice the loss."""
    if loss is None:
        return replace(criterion, error=_mean_size, deviance=_laplace_deviance)
    derivatives = _derivatives(loss)
    trapezoids = np.diff(_SIZES) * (derivatives[1:] + derivatives[:-1]) / 2
    values = np.append(0, np.cumsum(trapezoids))

    def mean_loss(residuals: Matrix) -> Vector:
        return np.interp(np.abs(residuals), _SIZES * scale, values).mean(axis=1)

    def deviance(residuals: Matrix) -> Vector:
        return 2 * residuals.shape[1] * mean_loss(residuals)

    return replace(criterion, error=mean_loss, deviance=deviance)


def _mean_size(residuals: Matrix) -> Vector:
    return np.abs(residuals).mean(axis=1)


def _laplace_deviance(residuals: Matrix) -> Vector:
    return 2 * residuals.shape[1] * np.log(_mean_size(residuals) + 1e-12)
