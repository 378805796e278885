"""The smallest model that reproduces a reference fit (Piironen, Paasiniemi and Vehtari 2020).

The distance between two fits is the mean squared difference of their predictions for a new row. It is
estimated with shrunken correlations, since among many variables a few can match any fit on the rows at hand.
"""

import math

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.reference import Reference
from simstudy.estimators.solvers.path import LeastSquaresPath

_SIMES_LEVEL = 0.5  # a stricter test would miss weak signals that the lasso finds
_NOTABLE_SHARE = 0.01  # of the reference's variance; a variable that adds this much always enters
_MOST_CANDIDATES = 1000
_LEAST_NEW = 1e-9  # the share of a variable's variance that the model must leave, for it to enter


def projected(design: Design, counts: Vector, reference: Reference, groups: Indices | None) -> Vector:
    """The coefficients of the first model of forward selection that is within scale^2 / n of the reference.

    Args:
        design: The data, with one of each row that has copies.
        counts: How many copies each row stands for.
        reference: The fit to reproduce. It is returned as it is if too many variables are needed.
        groups: A number for each variable. Those that share one are all in or all out.
    """
    problem = LeastSquaresPath(design.Z, design.y, reference.weights * counts, design.unit_factors())
    variables = design.forced + problem.norms[design.forced :].nonzero()[0]
    coef = np.zeros(len(design.Z))
    if not len(variables):
        return problem.completed(coef[None])[0]
    norms = problem.norms[variables]
    A = problem.A[variables] / norms[:, None]
    slopes = reference.coef[variables] * norms

    n = reference.weights.sum()
    shrinkage = correlation_shrinkage(A, n)
    covariances = (1 - shrinkage) * (A @ (slopes @ A)) + shrinkage * slopes  # of each with the reference
    chosen = np.empty(0, np.int64)
    with_y = problem.products[variables] / norms / (problem.spread + 1e-300)
    # Effects that cancel hide from the correlations with y, but not from cross-validation.
    if reference.average.gain > math.log(n) or simes_p(with_y, n - design.forced - 1) < _SIMES_LEVEL:
        candidates = np.argsort(-np.abs(slopes), kind="stable")[:_MOST_CANDIDATES]
        correlations = _correlations(A[candidates], shrinkage)
        variance = float(covariances @ slopes)
        order = forward_selection(correlations, covariances[candidates], variance, reference.scale**2 / n)
        if order is None:
            return reference.coef
        chosen = candidates[order]
    if groups is not None:
        wanted = np.append(groups[: design.forced], groups[variables[chosen]])
        chosen = np.isin(groups[variables], wanted).nonzero()[0]

    correlations = _correlations(A[chosen], shrinkage)
    correlations[np.diag_indices(len(chosen))] += 1e-12  # a group may be collinear in the rows that count
    coef[variables[chosen]] = np.linalg.solve(correlations, covariances[chosen]) / norms[chosen]
    return problem.completed(coef[None])[0]


def simes_p(correlations: Vector, df: float) -> float:
    """The p-value of the hypothesis that all these correlations are 0 (Simes 1986)."""
    unexplained = np.maximum(1 - correlations**2, _LEAST_NEW)
    z_values = np.sqrt(-max(df - 0.5, 0) * np.log(unexplained))  # as rare as the t statistics
    p_values = sorted(math.erfc(z / math.sqrt(2)) for z in z_values.tolist())
    return min(p * len(p_values) / rank for rank, p in enumerate(p_values, start=1))


def correlation_shrinkage(A: Matrix, n: float) -> float:
    """The share by which to shrink the correlations A A' of n rows towards 0 (Schäfer and Strimmer 2005).

    It is the sum of their variances over the sum of their squares.
    """
    smaller = A @ A.T if len(A) < A.shape[1] else A.T @ A
    squared_correlations = np.vdot(smaller, smaller) - len(A)
    if squared_correlations < 1e-12:
        return 0.0
    squares = A * A
    by_row = squares.sum(axis=0)
    variances = by_row @ by_row - np.vdot(squares, squares) - squared_correlations / n
    return float(np.clip(variances / squared_correlations, 0, 1))


def forward_selection(
    correlations: Matrix, covariances: Vector, variance: float, tolerance: float
) -> list[int] | None:
    """The variables that bring the distance from a fit within the tolerance, or None if all of them do not.

    Args:
        correlations: Among the variables.
        covariances: Of each variable with the fit.
        variance: Of the fit.
        tolerance: For the variance of the fit that the variables leave unexplained.
    """
    count = len(covariances)
    order: list[int] = []
    distance = variance
    unexplained = np.ones(count)
    loadings = np.empty((count, count))  # of all variables on what each step has added
    for step in range(count):
        can_enter = unexplained > _LEAST_NEW
        gains = np.divide(covariances**2, unexplained, out=np.zeros(count), where=can_enter)
        best = int(gains.argmax())
        is_close = distance <= tolerance and gains[best] <= _NOTABLE_SHARE * variance
        if is_close or not can_enter[best]:
            break
        length = math.sqrt(unexplained[best])
        loadings[step] = (correlations[best] - loadings[:step, best] @ loadings[:step]) / length
        covariances = covariances - covariances[best] / length * loadings[step]
        unexplained -= loadings[step] ** 2
        distance -= gains[best]
        order.append(best)
    return order if distance <= tolerance else None


def _correlations(A: Matrix, shrinkage: float) -> Matrix:
    correlations = A @ A.T
    correlations *= 1 - shrinkage
    np.fill_diagonal(correlations, 1.0)
    return correlations
