"""Searches many variables for the sparse model with the least extended BIC."""

import math

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.family import LEAST_SQUARES, Family
from simstudy.estimators.kernels.elimination import eliminate
from simstudy.estimators.kernels.inliers import CUTOFF, deviance
from simstudy.estimators.kernels.lasso import solve_lasso
from simstudy.estimators.kernels.leverage import central_rows
from simstudy.estimators.kernels.linalg import gram_of, least_squares_step, residuals_of
from simstudy.estimators.kernels.losses import weigh
from simstudy.estimators.kernels.penalties import MCP, Penalty, penalty_slopes
from simstudy.estimators.tuning.prices import model_price
from simstudy.estimators.tuning.selection import with_strongest_others

_STEPS, _SHRINK, _ENTRANTS = 150, 0.88, 30
_PATIENCE = 40  # variables beyond twice the best model's: the signal often emerges from a crowd of decoys
_TIDE = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 8, 6, 5, 4]) / 12  # model sizes, as shares of the largest
_TIDES = 4
_WILD_CELL = 5.0  # in robust scales


def model_cost(design: Design, residuals: Vector, fitted: int, family: Family) -> float:
    """The extended BIC. For a robust family, every outlier costs the same."""
    p, n, scale = len(design.Z), len(residuals), family.spread(design, residuals, fitted)
    misfit = deviance(residuals, scale, np.inf if family.screening == LEAST_SQUARES else CUTOFF)
    return misfit + model_price(n, p - design.intercept, fitted - design.intercept)


class SparseSearch:
    """Holds the coefficients of the best model met so far, starting from the empty one."""

    def __init__(self, design: Design, family: Family) -> None:
        self.design, self.family, self.least_cost = design, family, np.inf
        self.counts = _ordinary_rows(design.Z) if family.resists_leverage else np.ones(len(design.y))
        self.best = np.zeros(len(design.Z))
        self._try(np.arange(design.intercept), self._weigh(design.y, design.intercept)[0])

    def follow_path(self) -> None:
        """Lower the penalty of a reweighted lasso step by step, and try the strong variables of each fit."""
        design = self.design
        (p, n), intercept = design.Z.shape, design.intercept
        coef, residuals, lam = np.zeros(p), design.y, np.inf
        kept = tried = np.arange(intercept)
        weights, scale = self._weigh(residuals, intercept)
        for _ in range(_STEPS):
            pool = with_strongest_others(design, kept, weights, residuals, max(_ENTRANTS, len(kept) // 2))
            Z, part = design.Z[pool], coef[pool]
            gram = gram_of(Z, weights)
            lam = _step_down(gram, Z @ (weights * residuals), part, lam, weights.sum(), intercept)
            coef[pool], residuals, active = part, residuals_of(Z, design.y, part), design.support(part)
            order, rises = eliminate(gram, Z @ (weights * design.y), active, intercept)
            kept, (weights, scale) = pool[active], self._weigh(residuals, len(active))
            strong = np.sort(pool[order[: intercept + np.count_nonzero(rises > math.log(p) * scale**2)]])
            if not np.array_equal(strong, tried):
                tried = strong
                self._try(strong, weights)
            if len(kept) >= min(p, n / 3, 2 * np.count_nonzero(self.best) + _PATIENCE) or lam < 1e-3 * scale:
                return

    def exchange(self) -> None:
        """Swap the weakest variables for those that the residuals point to, while the size rises and falls.

        This finds what shrinkage hides from the path, such as correlated neighbours with opposite signs.
        """
        design, intercept = self.design, self.design.intercept
        n, kept, residuals = len(design.y), design.support(self.best), design.residuals(self.best)
        largest = min(max(24, 2 * len(kept)), n / 8)
        for size in np.tile(np.ceil(largest * _TIDE).astype(int), _TIDES):
            weights = self._weigh(residuals, len(kept))[0]
            pool = with_strongest_others(design, kept, weights, residuals, math.ceil(0.8 * largest))
            Z = design.Z[pool]
            order, _ = eliminate(
                gram_of(Z, weights), Z @ (weights * design.y), np.arange(len(pool)), intercept
            )
            kept = np.sort(pool[order[: intercept + size]])
            residuals = self._try(kept, weights)

    def cost(self, residuals: Vector, fitted: int) -> float:
        """On the ordinary rows alone, or variables would be chosen for happening to fit the others."""
        return model_cost(self.design, residuals[self.counts > 0], fitted, self.family)

    def leaves_signal(self) -> bool:
        """Whether the variables outside the best model, all together, explain more than chance would."""
        design, fitted, residuals = (
            self.design,
            len(self.design.support(self.best)),
            self.design.residuals(self.best),
        )
        weights, step = self._weigh(residuals, fitted)[0], np.zeros(len(design.Z))
        least_squares_step(design.Z, weights, residuals, step)
        before, after = ((weights * r) @ r for r in (residuals, residuals_of(design.Z, residuals, step)))
        added, free = max(len(step) - fitted, 1), max(weights.sum() - len(step), 1)
        f_bound = math.exp(2 * math.sqrt(2 / added + 2 / free))
        return bool((before - after) / added > f_bound * after / free)

    def _try(self, rows: Indices, weights: Vector) -> Vector:
        """Fit these variables, keep the fit if it is the best so far, and return its residuals."""
        design, Z, part = self.design, self.design.Z[rows], np.zeros(len(rows))
        least_squares_step(Z, weights, design.y, part)
        residuals = residuals_of(Z, design.y, part)
        least_squares_step(Z, self._weigh(residuals, len(rows))[0], residuals, part)
        residuals = residuals_of(Z, design.y, part)
        if (cost := self.cost(residuals, len(rows))) < self.least_cost:
            self.best, self.least_cost = np.zeros(len(design.Z)), cost
            self.best[rows] = part
        return residuals

    def _weigh(self, residuals: Vector, fitted: int) -> tuple[Vector, float]:
        scale = self.family.spread(self.design, residuals, fitted)
        return weigh(residuals, scale, self.family.screening)[0] * self.counts, scale


def _ordinary_rows(Z: Matrix) -> Vector:
    """One wild cell among many hardly moves a distance, so it counts alone, if such cells are rare."""
    core = central_rows(Z)[1]
    tame = core * (np.maximum(Z.max(axis=0), -Z.min(axis=0)) < _WILD_CELL)
    return tame if tame.sum() > 0.7 * len(tame) else core


def _step_down(gram: Matrix, pull: Vector, coef: Vector, lam: float, total: float, intercept: int) -> float:
    """Lower lam enough to admit a variable, and refit. A mild MCP lets strong variables shed their bias."""
    means = gram[0] / total if intercept else 0.0
    norms = np.sqrt(np.maximum(gram.diagonal() / total - means**2, 0.0))
    waiting = (coef == 0) & (norms > 0)
    norms[:intercept], waiting[:intercept] = 0, False
    lam = _SHRINK * min(lam, np.max(np.abs(pull[waiting]) / norms[waiting], initial=0.0) / total)
    solve_lasso(gram, pull, penalty_slopes(Penalty(MCP, lam), norms, coef, 2.0, total), coef)
    return lam
