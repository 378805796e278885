"""Chooses one of a path of fits: by cross-validation, on validation rows, or by an information criterion."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.design import Design

Validation = tuple[ArrayLike, ArrayLike] | None
# Given some observations and a count, it returns so many first fits of the path to them, or fewer.
Refit = Callable[[Indices, int], Matrix]

# Cross-validation first tries the path up to the larger of these sizes. Below them, little would be saved.
_SMALL_MODEL = 100  # variables
_SMALL_SHARE = 1 / 7  # of all the variables
_WORTH_CUTTING = 1.8  # times that size must the whole path reach
_NEARLY_SATURATED = 0.9  # variables to a row
_BATCHES = 10  # of rows, whose spread gives a rise in the error its standard error


class Fold(NamedTuple):
    fitted: Indices
    held: Indices


def folds_of(ranks: Indices, count: int) -> list[Fold]:
    """Deal the rows to that many folds in the order of their ranks. Rows of equal rank stay together."""
    labels = ranks % count
    used = min(count, int(ranks.max()) + 1)
    return [Fold((labels != k).nonzero()[0], (labels == k).nonzero()[0]) for k in range(used)]


def shuffled_folds(design: Design, count: int) -> list[Fold]:
    """From one fixed shuffle, so that fits need no random state. The copies of a row share its fold."""
    distinct, sources = design.distinct()
    ranks = np.random.default_rng(0).permutation(len(distinct.y))
    return folds_of(ranks if sources is None else ranks[sources], count)


def mean_square(residuals: Matrix) -> Vector:
    return np.einsum("ki,ki->k", residuals, residuals) / residuals.shape[1]


def normal_deviance(residuals: Matrix) -> Vector:
    """Up to a constant, with the variance estimated for each fit."""
    return residuals.shape[1] * np.log(mean_square(residuals) + 1e-24)


@dataclass
class Criterion:
    """A rule that chooses among fits.

    Attributes:
        name: cv, cv_1se, validation, bic or ebic.
        validation: The user's pair (X, y).
        folds: How many there are.
        error: From a row of residuals for each fit to each fit's mean loss.
        deviance: Likewise, to minus twice each fit's log-likelihood.
    """

    name: str
    validation: Validation = None
    folds: int = 10
    error: Callable[[Matrix], Vector] = mean_square
    deviance: Callable[[Matrix], Vector] = normal_deviance

    def largest_model(self, design: Design) -> int:
        """The deviance of a fit that nearly interpolates falls without limit, so BIC must not see one."""
        p, n = design.Z.shape
        if self.name in ("bic", "ebic") and p >= n - 1:
            return n // 2
        return p

    def choose(
        self, design: Design, path: Matrix, refit: Refit, freedom: Callable[[], Vector] | None = None
    ) -> int:
        """The best row of `path`, which begins with the simplest fit. Of equals it takes the first.

        `freedom` gives the degrees of freedom, where they are not the numbers of variables.
        """
        if self.name in ("cv", "cv_1se"):
            folds = shuffled_folds(design, self.folds)
            residuals = self._cross_validated(design, path, refit, folds)
            if self.name == "cv_1se":
                return self._within_one_standard_error(residuals, folds)
            return int(self.error(residuals).argmin())
        if self.name == "validation":
            Z, y = _in_units_of(design, self.validation)
            return int(self.error(y - path @ Z).argmin())
        p, n = design.Z.shape
        sizes = freedom() if freedom else np.count_nonzero(path[:, design.intercept :], axis=1)
        costs = self.deviance(design.y - path @ design.Z) + sizes * math.log(n)
        if self.name == "ebic":
            costs += [2 * _log_choices(p - design.intercept, size) for size in sizes]
        costs[sizes > self.largest_model(design)] = np.inf
        return int(costs.argmin())

    def _within_one_standard_error(self, residuals: Matrix, folds: list[Fold]) -> int:
        """The first fit whose error is within one standard error of the least, as glmnet's lambda.1se."""
        errors = self.error(residuals)
        best = errors.argmin()
        by_fold = np.array([self.error(residuals[[best]][:, fold.held])[0] for fold in folds])
        sizes = [len(fold.held) for fold in folds]
        spread = np.average((by_fold - np.average(by_fold, weights=sizes)) ** 2, weights=sizes)
        standard_error = math.sqrt(spread / (len(folds) - 1))
        return int(np.argmax(errors <= errors[best] + standard_error))

    def _cross_validated(self, design: Design, path: Matrix, refit: Refit, folds: list[Fold]) -> Matrix:
        """The out-of-fold residuals. Large models cost the most, so the path ends where the error rises."""
        sizes = np.maximum.accumulate(np.count_nonzero(path, axis=1))
        most = self._first_size_to_try(design, path, sizes)
        while _WORTH_CUTTING * most <= min(sizes[-1], len(design.y)):
            count = int(np.count_nonzero(sizes <= most))
            if count:
                residuals = _out_of_fold(design, count, refit, folds)
                if self._has_turned_up(residuals, sizes[: len(residuals)]):
                    return residuals
            most *= 2
        return _out_of_fold(design, len(path), refit, folds)

    def _first_size_to_try(self, design: Design, path: Matrix, sizes: Indices) -> float:
        p, n = design.Z.shape
        most = max(_SMALL_MODEL, int(p * _SMALL_SHARE))
        unsaturated = sizes < _NEARLY_SATURATED * n
        if _WORTH_CUTTING * most > sizes[-1] or not unsaturated.any():
            return most
        # The error can rise and then fall much further. Generalised cross-validation sees that coming.
        guesses = self.error(design.y - path[unsaturated] @ design.Z) / (n - sizes[unsaturated]) ** 2
        return max(most, 1.5 * sizes[guesses.argmin()])

    def _has_turned_up(self, residuals: Matrix, sizes: Indices) -> bool:
        """Whether all the largest fits are two standard errors worse than the best."""
        best = int(self.error(residuals).argmin())
        errors = np.array([self.error(batch) for batch in np.array_split(residuals, _BATCHES, axis=1)])
        rises = errors[:, sizes == sizes[-1]] - errors[:, [best]]
        standard_errors = rises.std(axis=0, ddof=1) / math.sqrt(_BATCHES)
        return bool(np.all(rises.mean(axis=0) > 2 * standard_errors))


def ridge_freedom(Z: Matrix, path: Matrix, l2s: Vector) -> Vector:
    """The trace of the hat matrix on each fit's variables, for centred Z and the objective's mean loss."""
    freedom = np.empty(len(path))
    active = np.zeros(len(Z), bool)
    eigenvalues = np.empty(0)
    for k, coef in enumerate(path):
        if not np.array_equal(active, coef != 0):
            active = coef != 0
            eigenvalues = np.linalg.svd(Z[active], compute_uv=False) ** 2 / Z.shape[1]
        freedom[k] = np.sum(eigenvalues / (eigenvalues + l2s[k] + 1e-300))
    return freedom


def _out_of_fold(design: Design, count: int, refit: Refit, folds: list[Fold]) -> Matrix:
    """The residuals of the first `count` fits, or of as many as every fold has."""
    residuals = np.empty((count, len(design.y)))
    for fitted, held in folds:
        path = refit(fitted, count)[:count]
        count = len(path)
        residuals[:count, held] = design.y[held] - path @ design.Z.take(held, axis=1)
    return residuals[:count]


def _log_choices(d: int, size: float) -> float:
    return math.lgamma(d + 1) - math.lgamma(size + 1) - math.lgamma(d - size + 1)


def _in_units_of(design: Design, validation: Validation) -> tuple[Matrix, Vector]:
    if validation is None:
        raise ValueError("tuning by validation needs validation rows: give validation=(X, y)")
    X = np.asarray(validation[0], float)
    y = np.asarray(validation[1], float)
    if y.ndim != 1 or X.shape != (len(y), design.width) or not len(y):
        raise ValueError(
            f"validation must be X with {design.width} columns and its y, "
            f"but their shapes are {X.shape} and {y.shape}"
        )
    if not (np.isfinite(X).all() and np.isfinite(y).all()):
        raise ValueError("the validation rows have a missing (NaN) or infinite value")
    standardised = (X - design.centres[:-1]) / design.scales[:-1]
    variables = standardised.T[design.columns[design.intercept :]]
    Z = np.vstack([np.ones((design.intercept, len(y))), variables])
    return Z, (y - design.centres[-1]) / design.y_scale
