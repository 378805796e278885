"""Row-weighted least squares along a path of lasso, elastic-net or ridge penalties."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.kernels.cholesky import factorise, inverse_of, solved
from simstudy.estimators.kernels.elastic_net import dual_path, primal_path, project, refit_path
from simstudy.estimators.kernels.linalg import residuals_of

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

    Args:
        Z: One row for each variable, as in `Design`.
        y: The response.
        weights: One for each observation.
        factors: 0 leaves a variable free of the penalty, as an intercept is. Infinity keeps it out.
        standardise: Whether the penalty is on b_j times the variable's standard deviation, as in glmnet.

    Attributes:
        A: The variables times the roots of the weights' shares, less their fit on the free variables.
        norms: The length of each variable in A.
    """

    def __init__(
        self, Z: Matrix, y: Vector, weights: Vector, factors: Vector, standardise: bool = False
    ) -> None:
        rows = weights.nonzero()[0]
        roots = np.sqrt(weights[rows] / weights.sum())

        # An orthonormal basis of the free variables, and the way back to their coefficients.
        self._free = (factors == 0).nonzero()[0]
        left, values, basis = np.linalg.svd(Z[self._free][:, rows] * roots, full_matrices=False)
        rank = np.count_nonzero(values > _ROUNDING * values[:1])
        basis = np.ascontiguousarray(basis[:rank])
        self._basis_to_free = (left[:, :rank] / values[:rank]).T

        self.A = np.empty((len(Z), len(rows)))
        self.norms = np.empty(len(Z))
        self._loadings = np.empty((len(Z), rank))
        project(Z, rows, roots, basis, self.A, self._loadings, self.norms)
        weighted_y = y[rows] * roots
        self._y_loadings = basis @ weighted_y
        self._y = weighted_y - self._y_loadings @ basis
        self._factors = np.where((factors == 0) | (self.norms == 0), np.inf, factors)

        self._scales = np.ones(len(Z))
        if standardise:
            has_intercept_alone = len(self._free) == 1 and np.ptp(Z[self._free[0]]) == 0
            spreads = self.norms if has_intercept_alone else standard_deviations(Z, weights)
            np.divide(1.0, spreads, out=self._scales, where=spreads > 0)
            self.A *= self._scales[:, None]
            self.norms *= self._scales

    @cached_property
    def _gram(self) -> Matrix:
        return self.A @ self.A.T

    @cached_property
    def _products(self) -> Vector:
        return self.A @ self._y

    def _gram_of(self, variables: Indices) -> Matrix:
        if self._is_gram_cheap:
            return self._gram[variables].take(variables, axis=1)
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
        return float(np.max(np.abs(self._products) / self._factors, initial=0.0))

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
            return self.completed(self._ridge_path(l2s))
        p = len(self.A)
        start = np.zeros(p) if start is None else self._penalised_part(start)
        return self.completed(self._sparse_path(l1s, l2s, start, p if most is None else most, tolerance))

    def refitted(self, path: Matrix) -> Matrix:
        """For each fit of a path, least squares on its variables."""
        path = self._penalised_part(path)
        used = np.flatnonzero(path.any(axis=0))
        part = path.take(used, axis=1)
        refit_path(self._gram_of(used), self._products[used], part)
        path[:, used] = part
        return self.completed(path)

    def least_squares(self, variables: Indices) -> tuple[Vector, Matrix, float]:
        """The coefficients of these variables of A, their inverse Gram matrix, and the mean squared error."""
        factor = self._gram_of(variables)
        factorise(factor)
        coef = np.zeros(len(self.A))
        coef[variables] = solved(factor, self._products[variables])
        residuals = residuals_of(self.A, self._y, coef)
        return coef[variables], inverse_of(factor), float(residuals @ residuals)

    def completed(self, path: Matrix) -> Matrix:
        """From coefficients of A to those of Z, with the free variables fitted by least squares."""
        path = path * self._scales
        path[:, self._free] = (self._y_loadings - path @ self._loadings) @ self._basis_to_free
        return path

    def _penalised_part(self, coef: Matrix) -> Matrix:
        """From coefficients of Z to those of A."""
        return np.where(self._factors < np.inf, coef / self._scales, 0.0)

    def _sparse_path(self, l1s: Vector, l2s: Vector, start: Vector, most: int, tolerance: float) -> Matrix:
        p, n = self.A.shape
        path = np.zeros((len(l1s), p))
        # With a ridge, a fit can have far more variables than observations. The dual problem is then smaller.
        most_for_primal = int(1.5 * n) + 10 if l2s.all() else p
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

    def _ridge_path(self, l2s: Vector) -> Matrix:
        """From the eigenvectors of the smaller of A A' and A' A."""
        roots = 1 / np.sqrt(self._factors)
        if len(self.A) <= len(self._y):
            gram = self._gram * np.outer(roots, roots)
            return _ridge_solutions(gram, self._products * roots, l2s) * roots
        A = self.A * roots[:, None]
        return _ridge_solutions(A.T @ A, self._y, l2s) @ A.T * roots


def _ridge_solutions(gram: Matrix, target: Vector, l2s: Vector) -> Matrix:
    """(gram + l2 I)^-1 target for each l2, within the range of `gram`."""
    values, vectors = np.linalg.eigh(gram)
    in_range = values > 1e-14 * values[-1:]
    vectors = vectors[:, in_range]
    return (target @ vectors / (values[in_range] + l2s[:, None])) @ vectors.T
