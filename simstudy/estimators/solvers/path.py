"""Row-weighted least squares along a path of lasso, elastic-net or ridge penalties."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.kernels.cholesky import factorise, inverse_of, solved
from simstudy.estimators.kernels.elastic_net import dual_path, primal_path, project, refit_path

# The squared change in the fitted values that ends the sweeps, over the square of y.
EXACT = 1e-20
FOR_TUNING = 1e-8
_WHOLE_GRAM = 1000  # variables
_ROUNDING = 1e-12


def standard_deviations(Z: Matrix, weights: Vector) -> Vector:
    """Of each variable, with the sum of the weights as the divisor. A constant has 1."""
    shares = weights / weights.sum()
    means = Z @ shares
    spreads = np.sqrt((Z - means[:, None]) ** 2 @ shares)
    return np.where(spreads > _ROUNDING * np.abs(means), spreads, 1.0)


class LeastSquaresPath:
    """Minimises sum_i w_i r_i^2 / (2 sum_i w_i) + sum_j factors_j (l1 |b_j| + l2 b_j^2 / 2).

    Observations of weight 0 cost nothing, so a fold is left out by its weights:

        problem = LeastSquaresPath(Z, y, weights * (folds != k), factors)
        coefs = problem.solve(lams * l1_ratio, lams * (1 - l1_ratio), tolerance=FOR_TUNING)
        errors = y[folds == k] - coefs @ Z[:, folds == k]

    A *slope* is the coefficient of a variable of A. `completed` turns slopes into coefficients of Z.

    Args:
        Z: One row for each variable, as in `Design`.
        y: The response.
        weights: One for each observation.
        factors: 0 leaves a variable free of the penalty, as an intercept is. Infinity keeps it out.
        standardise: Whether the penalty is on b_j times the variable's standard deviation, as in glmnet.

    Attributes:
        A: The variables times the roots of the weights' shares, less their fit on the free variables.
        norms: The length of each variable in A.
        products: Of each variable in A with y.
    """

    def __init__(
        self, Z: Matrix, y: Vector, weights: Vector, factors: Vector, standardise: bool = False
    ) -> None:
        rows = weights.nonzero()[0]
        roots = np.sqrt(weights[rows] / weights.sum())
        self._free = (factors == 0).nonzero()[0]
        projected, loadings, norms = project(Z, y, rows, roots, self._free)
        self.A = projected[:-1]
        self.norms = norms[:-1]
        self._loadings = loadings[:-1]
        self._y = projected[-1]
        self._y_loadings = loadings[-1]
        self._factors = np.where(self.norms > 0, factors, np.inf)

        self._scales = np.ones(len(Z))
        if standardise:
            has_intercept_alone = len(self._free) == 1 and np.ptp(Z[self._free[0]]) == 0
            spreads = self.norms if has_intercept_alone else standard_deviations(Z, weights)
            np.divide(1.0, spreads, out=self._scales, where=spreads > 0)
            self.A *= self._scales[:, None]
            self.norms *= self._scales
        self.products = self.A @ self._y

    @cached_property
    def _gram(self) -> Matrix:
        return self.A @ self.A.T

    def _gram_of(self, variables: Indices) -> Matrix:
        if self._is_gram_cheap:
            return self._gram.take(variables, axis=0).take(variables, axis=1)
        A = self.A[variables]
        return A @ A.T

    @property
    def _is_gram_cheap(self) -> bool:
        return len(self.A) <= min(len(self._y), _WHOLE_GRAM)

    @property
    def spread(self) -> float:
        """The root mean square of the residuals where only the free variables are fitted."""
        return float(np.sqrt(self._y @ self._y))

    @property
    def largest_l1(self) -> float:
        """The least l1 at which every penalised coefficient is 0."""
        return float((np.abs(self.products) / self._factors).max(initial=0.0))

    def solve(
        self,
        l1: ArrayLike,
        l2: ArrayLike = 0.0,
        start: Vector | None = None,
        most: int | None = None,
        tolerance: float = EXACT,
    ) -> Matrix:
        """One row of coefficients for each pair of l1 and l2, best given from the strongest to the weakest.

        The path ends early at the first fit with over `most` penalised variables.
        """
        zeros = np.zeros(max(np.size(l1), np.size(l2)))
        l1s = zeros + np.asarray(l1)
        l2s = zeros + np.asarray(l2)
        if not l1s.any():
            return self.completed(self.ridge_slopes(l2s))
        p = len(self.A)
        start = np.zeros(p) if start is None else self._slopes_of(start)
        return self.completed(self.sparse_slopes(l1s, l2s, start, p if most is None else most, tolerance))

    def refitted(self, path: Matrix) -> Matrix:
        """For each fit of a path, least squares on its variables."""
        return self.completed(self.refitted_slopes(self._slopes_of(path)))

    def refitted_slopes(self, slopes: Matrix) -> Matrix:
        used = np.flatnonzero(slopes.any(axis=0))
        part = slopes.take(used, axis=1)
        refit_path(self._gram_of(used), self.products[used], part)
        refitted = np.zeros(slopes.shape)
        refitted[:, used] = part
        return refitted

    def least_squares(self, variables: Indices) -> tuple[Vector, Matrix, float]:
        """The slopes of these variables, their inverse Gram matrix, and the mean squared error."""
        factor = self._gram_of(variables)
        factorise(factor)
        slopes = solved(factor, self.products[variables])
        residuals = self._y - slopes @ self.A.take(variables, axis=0)
        return slopes, inverse_of(factor), float(residuals @ residuals)

    def completed(self, slopes: Matrix) -> Matrix:
        """The coefficients of Z, with the free variables fitted by least squares."""
        path = slopes * self._scales
        path[:, self._free] = self._y_loadings - path @ self._loadings
        return path

    def _slopes_of(self, coef: Matrix) -> Matrix:
        return np.where(self._factors < np.inf, coef / self._scales, 0.0)

    def sparse_slopes(self, l1s: Vector, l2s: Vector, start: Vector, most: int, tolerance: float) -> Matrix:
        """The lasso's or the elastic net's, as in `solve`."""
        p, n = self.A.shape
        path = np.zeros((len(l1s), p))
        # With a ridge, a fit can have far more variables than observations. The dual problem is then smaller.
        most_for_primal = int(1.5 * n) + 10 if np.count_nonzero(l2s) == len(l2s) else p
        done = 0
        if np.count_nonzero(start) <= most_for_primal:
            gram = self._gram if self._is_gram_cheap else np.empty((0, 0))
            stopping = min(most, most_for_primal), tolerance * (self._y @ self._y)
            done = primal_path(
                self.A, self._y, gram, self.norms, self._factors, l1s, l2s, start, *stopping, path
            )
            start = path[done - 1]
            if done == len(path) or np.count_nonzero(start) > most:
                return path[:done]
        dual_path(self.A, self._y, self._factors, l1s[done:], l2s[done:], start, path[done:])
        return path

    def ridge_slopes(self, l2s: Vector) -> Matrix:
        """From the eigenvectors of the smaller of A A' and A' A."""
        roots = 1 / np.sqrt(self._factors)
        if len(self.A) <= len(self._y):
            gram = self._gram * roots * roots[:, None]
            return _ridge_solutions(gram, self.products * roots, l2s) * roots
        A = self.A * roots[:, None]
        return _ridge_solutions(A.T @ A, self._y, l2s) @ A.T * roots


def _ridge_solutions(gram: Matrix, target: Vector, l2s: Vector) -> Matrix:
    """(gram + l2 I)^-1 target for each l2, within the range of `gram`."""
    values, vectors = np.linalg.eigh(gram)
    values[values <= 1e-14 * values[-1:]] = np.inf
    return (target @ vectors / (values + l2s[:, None])) @ vectors.T
