"""The cross-validated average of the lasso, the relaxed lasso, ridge and stepwise selection."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector
from simstudy.estimators.criteria import folds_of
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.stepwise import select_backward
from simstudy.estimators.selection import prices
from simstudy.estimators.solvers.path import LeastSquaresPath, standard_deviations
from simstudy.records import Mask

_FOLDS = 5
_FOLDS_OF_FEW_ROWS = 10  # a small sample cannot spare a fifth of its rows
_FEW_ROWS = 50
_LASSO_LAMS = 20
_RIDGE_LAMS = 30
_TOLERANCE = 1e-7
_TEMPERATURE = 10.0  # Leung and Barron (2006) need 4, for errors that are known better than folds know them
_LEAST_RIDGE_SHARE = 0.05  # where every variable must have a coefficient
_LARGEST_CELL = 10.0  # in robust scales, that counts towards a variable's spread
_LEAST_SPREAD = 0.5
# The most variables that are refitted, and that are offered to stepwise selection, as shares of the rows.
_REFITTED_SHARE = 1 / 2
_OFFERED_SHARE = 1 / 4
_MOST_REFITTED = 150  # variables in either; larger models would take a third of the time at 2,000 x 500


class Choice(NamedTuple):
    """The best fit on one method's path: its place there, and its share of the average."""

    place: int
    share: float


class Average:
    """Each method at its best lam, with a share that falls exponentially with its cross-validated deviance.

    Args:
        design: The data.
        weights: One for each row.
        counts: How many copies each row stands for.
        dense: Whether every variable must have a coefficient.

    Attributes:
        choices: For each method.
        errors: The average's out-of-fold residuals.
        gain: How far the best method's deviance is below that of the empty model.
    """

    def __init__(self, design: Design, weights: Vector, counts: Vector, dense: bool) -> None:
        self._design = design
        self._counts = counts
        clipped = design.Z.clip(-_LARGEST_CELL, _LARGEST_CELL)
        self._spreads = _spreads(design, clipped, weights * counts)
        self._Z = design.Z / self._spreads[:, None]
        self._l1s, self._l2s = self._lams(weights)

        residuals = self._cross_validate(weights, np.abs(clipped).sum(axis=0))
        deviances = {}
        for method, path in residuals.items():
            sums_of_squares = path**2 @ (weights * counts)
            deviances[method] = weights.sum() * np.log(sums_of_squares + 1e-300)
        self.choices = _choices(deviances, dense)
        self.errors = self._mixed(residuals)
        empty_deviance = deviances["lasso"][0]
        least_deviance = min(path.min() for path in deviances.values())
        self.gain = float(empty_deviance - least_deviance)

    @property
    def l1(self) -> float:
        """The lasso's best penalty."""
        return self._l1s.item(self.choices["lasso"].place)

    def fit(self, weights: Vector, sparse: Vector) -> Vector:
        """The coefficients from all the folds. The variables of `sparse` are on offer to the stepwise fit."""
        return self._mixed(self._paths(weights, sparse)) / self._spreads

    def _mixed(self, paths: dict[str, Matrix]) -> Vector:
        parts = [share * paths[method][place] for method, (place, share) in self.choices.items()]
        return np.sum(parts, axis=0)

    def _problem(self, weights: Vector) -> LeastSquaresPath:
        return LeastSquaresPath(self._Z, self._design.y, weights * self._counts, self._design.unit_factors())

    def _lams(self, weights: Vector) -> tuple[Vector, Vector]:
        """The lasso's, which end at one variable to two rows, and ridge's."""
        p, n = self._Z.shape
        problem = self._problem(weights)
        largest_l1 = problem.largest_l1 + 1e-12
        if p > n:
            l1s = np.geomspace(largest_l1, 1e-3 * largest_l1, _LASSO_LAMS)
            l2s = np.geomspace(30 * p, 1e-5 * p, _RIDGE_LAMS)
        else:
            l1s = np.geomspace(largest_l1, 1e-4 * largest_l1, _LASSO_LAMS)
            l2s = np.geomspace(30 * p, 1e-5, _RIDGE_LAMS)
        if p > n / 2:
            l1s = l1s[: len(problem.solve(l1s, most=n // 2, tolerance=_TOLERANCE))]
        return l1s, l2s

    def _cross_validate(self, weights: Vector, lengths: Vector) -> dict[str, Matrix]:
        """The out-of-fold residuals of every fit.

        Rows are dealt to the folds by their lengths in x, so that no order of rows or columns matters.
        """
        y = self._design.y
        ranks = lengths.round(6).argsort(kind="stable").argsort()
        residuals: dict[str, Matrix] = {}
        for _, held in folds_of(ranks, _FOLDS_OF_FEW_ROWS if len(y) < _FEW_ROWS else _FOLDS):
            fold_weights = weights.copy()
            fold_weights[held] = 0
            held_Z = self._Z.take(held, axis=1)
            for method, path in self._paths(fold_weights, None).items():
                if method not in residuals:
                    residuals[method] = np.empty((len(path), len(y)))
                residuals[method][:, held] = y[held] - path @ held_Z
        return residuals

    def _paths(self, weights: Vector, sparse: Vector | None) -> dict[str, Matrix]:
        """Each method's fits, from the simplest."""
        rows = np.count_nonzero(weights)
        problem = self._problem(weights)
        lasso = problem.solve(self._l1s, tolerance=_TOLERANCE)
        last_refitted = _last_fit_within(lasso, min(_REFITTED_SHARE * rows, _MOST_REFITTED))
        refitted = problem.refitted(lasso[: last_refitted + 1])
        pilot = lasso[_last_fit_within(lasso, min(_OFFERED_SHARE * rows, _MOST_REFITTED))]
        offered = pilot != 0 if sparse is None else (pilot != 0) | (sparse != 0)
        return {
            "lasso": lasso,
            "relaxed lasso": refitted[np.arange(len(lasso)).clip(max=last_refitted)],
            "ridge": problem.solve(0, self._l2s),
            "stepwise": self._stepwise(problem, weights * self._counts, offered),
        }

    def _stepwise(self, problem: LeastSquaresPath, weights: Vector, offered: Mask) -> Matrix:
        """A path of one fit: backward elimination among the offered variables, at the search's prices."""
        design = self._design
        can_enter = offered & (problem.norms > 0)
        can_enter[: design.forced] = False
        pool = can_enter.nonzero()[0]
        coef, inverse, mean_square = problem.least_squares(pool)
        df = max(int(np.count_nonzero(weights)) - design.forced - len(pool), 1)
        mean_square = max(mean_square, df * design.least_scale**2 * weights.max() / weights.sum())
        order, _, size = select_backward(inverse, coef.copy(), 0, mean_square, float(df), prices(design), 0)
        kept = order[:size]
        path = np.zeros((1, len(offered)))
        path[0, pool[kept]] = coef[kept]
        return problem.refitted(path)


def _spreads(design: Design, clipped: Matrix, weights: Vector) -> Vector:
    """What each variable is divided by before it is penalised.

    One that hardly varies in the fitted rows must not be scaled up, for it would extrapolate wildly.
    """
    overall = clipped.std(axis=1) if design.intercept else np.sqrt(np.mean(clipped**2, axis=1))
    return np.maximum(overall, standard_deviations(design.Z, weights)).clip(_LEAST_SPREAD)


def _last_fit_within(path: Matrix, most: float) -> int:
    """About the place of the last fit with no more coefficients than that. The first always counts."""
    sizes = np.count_nonzero(path[1:], axis=1)
    return int(np.count_nonzero(sizes <= most))


def _choices(deviances: dict[str, Vector], dense: bool) -> dict[str, Choice]:
    least = min(path.min() for path in deviances.values())
    odds = {method: math.exp((least - path.min()) / _TEMPERATURE) for method, path in deviances.items()}
    if dense:
        odds["ridge"] = max(odds["ridge"], _LEAST_RIDGE_SHARE)
    total = sum(odds.values())
    return {method: Choice(int(path.argmin()), odds[method] / total) for method, path in deviances.items()}
