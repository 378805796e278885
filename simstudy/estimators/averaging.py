"""The cross-validated average of the lasso, the relaxed lasso, ridge and stepwise selection."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.criteria import folds_of
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.stepwise import select_backward
from simstudy.estimators.selection import prices
from simstudy.estimators.solvers.path import LeastSquaresPath, standard_deviations

_METHODS = ("lasso", "relaxed lasso", "ridge", "stepwise")
_FOLDS = 5
_FOLDS_OF_FEW_ROWS = 10  # a small sample cannot spare a fifth of its rows
_FEW_ROWS = 50
# The lams fall evenly on a logarithmic scale, from 0 for the largest to 1 for the least.
_LASSO_STEPS = np.linspace(0, 1, 20)
_RIDGE_STEPS = np.linspace(0, 1, 30)
_TOLERANCE = 1e-7
_TEMPERATURE = 10.0  # Leung and Barron (2006) need 4, for errors that are known better than folds know them
_TIE = 1e-6  # between deviances
_LEAST_RIDGE_SHARE = 0.05  # where every variable must have a coefficient
_LARGEST_CELL = 10.0  # in robust scales, that counts towards a variable's spread
_LEAST_SPREAD = 0.5
# The most variables that are refitted, and that are offered to stepwise selection, as shares of the rows.
_REFITTED_SHARE = 1 / 2
_OFFERED_SHARE = 1 / 4
_MOST_REFITTED = 150  # variables in either; larger models would take a third of the time at 2,000 x 500


class Choice(NamedTuple):
    """The best fit on one method's path: its place among all the fits, and its share of the average."""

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
        self._factors = design.unit_factors()
        self._l1s, self._l2s = self._lams(weights)

        residuals = self._cross_validate(weights, np.abs(clipped).sum(axis=0))
        sums_of_squares = residuals**2 @ (weights * counts)
        deviances = weights.sum() * np.log(sums_of_squares + 1e-300)
        path_lengths = [len(self._l1s), len(self._l1s), len(self._l2s), 1]
        self.choices = _choices(deviances, path_lengths, dense)
        self.errors = self._mixed(residuals)
        self.gain = float(deviances[0] - deviances.min())

    @property
    def l1(self) -> float:
        """The lasso's best penalty."""
        return self._l1s.item(self.choices["lasso"].place)

    def fit(self, weights: Vector, sparse: Vector) -> Vector:
        """The coefficients from all the folds. The variables of `sparse` are on offer to the stepwise fit."""
        return self._mixed(self._fits(weights * self._counts, sparse)) / self._spreads

    def _mixed(self, by_fit: Matrix) -> Vector:
        places, shares = zip(*self.choices.values(), strict=True)
        return np.array(shares) @ by_fit.take(places, axis=0)

    def _problem(self, weights: Vector) -> LeastSquaresPath:
        return LeastSquaresPath(self._Z, self._design.y, weights, self._factors)

    def _lams(self, weights: Vector) -> tuple[Vector, Vector]:
        """The lasso's, which end at one variable to two rows, and ridge's."""
        p, n = self._Z.shape
        problem = self._problem(weights * self._counts)
        least_l1_share, least_l2 = (1e-3, 1e-5 * p) if p > n else (1e-4, 1e-5)
        largest_l2 = 30 * p
        l1s = (problem.largest_l1 + 1e-12) * least_l1_share**_LASSO_STEPS
        l2s = largest_l2 * (least_l2 / largest_l2) ** _RIDGE_STEPS
        if p > n / 2:
            l1s = l1s[: len(problem.solve(l1s, most=n // 2, tolerance=_TOLERANCE))]
        return l1s, l2s

    def _cross_validate(self, weights: Vector, lengths: Vector) -> Matrix:
        """The out-of-fold residuals of every fit.

        Rows are dealt to the folds by their lengths in x, so that no order of rows or columns matters.
        """
        y = self._design.y
        ranks = lengths.round(6).argsort(kind="stable").argsort()
        folds = folds_of(ranks, _FOLDS_OF_FEW_ROWS if len(y) < _FEW_ROWS else _FOLDS)
        predictions = []
        for _, held in folds:
            fold_weights = weights * self._counts
            fold_weights[held] = 0
            predictions.append(self._fits(fold_weights, None) @ self._Z.take(held, axis=1))
        places = np.concatenate([held for _, held in folds]).argsort()
        return y - np.concatenate(predictions, axis=1).take(places, axis=1)

    def _fits(self, weights: Vector, sparse: Vector | None) -> Matrix:
        """The methods' paths, one after another. Each begins with its simplest fit."""
        p = len(self._Z)
        rows = int(np.count_nonzero(weights))
        problem = self._problem(weights)
        lasso = problem.sparse_slopes(self._l1s, np.zeros(len(self._l1s)), np.zeros(p), p, _TOLERANCE)
        sizes = self._design.forced + (lasso != 0).sum(axis=1)

        offered = lasso[_last_fit_within(sizes, _OFFERED_SHARE * rows)] != 0
        if sparse is not None:
            offered |= (sparse != 0) & (problem.norms > 0)
        stepwise = self._stepwise(problem, weights, offered.nonzero()[0])

        last_refitted = _last_fit_within(sizes, _REFITTED_SHARE * rows)
        refitted = problem.refitted_slopes(np.concatenate([lasso[: last_refitted + 1], stepwise[None]]))
        relaxed = refitted.take(np.minimum(np.arange(len(lasso)), last_refitted), axis=0)
        ridge = problem.ridge_slopes(self._l2s)
        return problem.completed(np.concatenate([lasso, relaxed, ridge, refitted[-1:]]))

    def _stepwise(self, problem: LeastSquaresPath, weights: Vector, pool: Indices) -> Vector:
        """The slopes that backward elimination keeps of the pool's, at the search's prices."""
        design = self._design
        slopes, inverse, mean_square = problem.least_squares(pool)
        df = max(int(np.count_nonzero(weights)) - design.forced - len(pool), 1)
        mean_square = max(mean_square, df * design.least_scale**2 * weights.max() / weights.sum())
        order, _, size = select_backward(inverse, slopes.copy(), 0, mean_square, float(df), prices(design), 0)
        kept = order[:size]
        stepwise = np.zeros(len(self._Z))
        stepwise[pool[kept]] = slopes[kept]
        return stepwise


def _spreads(design: Design, clipped: Matrix, weights: Vector) -> Vector:
    """What each variable is divided by before it is penalised.

    One that hardly varies in the fitted rows must not be scaled up, for it would extrapolate wildly.
    """
    overall = clipped.std(axis=1) if design.intercept else np.sqrt(np.mean(clipped**2, axis=1))
    return np.maximum(overall, standard_deviations(design.Z, weights)).clip(_LEAST_SPREAD)


def _last_fit_within(sizes: Indices, most: float) -> int:
    """About the place of the last fit with no more coefficients than that. The first always counts."""
    return int(np.count_nonzero(sizes[1:] <= min(most, _MOST_REFITTED)))


def _choices(deviances: Vector, path_lengths: list[int], dense: bool) -> dict[str, Choice]:
    places = {}
    first = 0
    for method, length in zip(_METHODS, path_lengths, strict=True):
        path = deviances[first : first + length]
        # Refits can be the same in every fold and yet differ on all the rows. Rounding must not choose.
        places[method] = first + int(np.argmax(path <= path.min() + _TIE))
        first += length
    least = deviances.min()
    odds = {method: math.exp((least - deviances[place]) / _TEMPERATURE) for method, place in places.items()}
    if dense:
        odds["ridge"] = max(odds["ridge"], _LEAST_RIDGE_SHARE)
    total = sum(odds.values())
    return {method: Choice(place, odds[method] / total) for method, place in places.items()}
