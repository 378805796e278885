"""The Cholesky factor L of a Gram matrix, and what is solved with it. Singular matrices are allowed.

A `factor` holds L in its lower triangle, with the reciprocals of L's diagonal on the diagonal. A redundant
variable has 0 there, so that every solution leaves it at 0.
"""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel, leaf
from simstudy.estimators.kernels.linalg import (
    SHORT_BLOCK,
    add_multiple,
    copied,
    dot,
    gram_of,
    row_products,
    weighted_products,
)

DEPENDENT = 1e-13  # a variable is redundant if the earlier ones leave less than this share of its square


@leaf
def solve_lower(factor: Matrix, values: Vector) -> None:
    """Replace `values` with L^-1 values. The factor may be larger than they are."""
    for j in range(values.size):
        rest = values[j]
        for k in range(j):
            rest -= factor[j, k] * values[k]
        values[j] = rest * factor[j, j]


@inner
def solve_factored(factor: Matrix, values: Vector) -> None:
    """Replace `values` with (L L')^-1 values. The factor may be larger than they are."""
    solve_lower(factor, values)
    for j in range(values.size - 1, -1, -1):
        solution = values[j] * factor[j, j]
        values[j] = solution
        for k in range(j):
            values[k] -= solution * factor[j, k]


@kernel
def solved(factor: Matrix, values: Vector) -> Vector:
    """(L L')^-1 values."""
    solution = copied(values)
    solve_factored(factor, solution)
    return solution


@inner
def extend_factor(factor: Matrix, row: int) -> float:
    """Turn this row of the matrix into that of the factor, all but its diagonal.

    Returns the part of the variable's square that the earlier ones leave unexplained.
    """
    loadings = factor[row, :row]
    solve_lower(factor, loadings)
    return factor[row, row] - dot(loadings, loadings)


@kernel
def factorise(matrix: Matrix) -> int:
    """Overwrite the matrix with its factor, and count the redundant variables."""
    redundant = 0
    for j in range(len(matrix)):
        unexplained = extend_factor(matrix, j)
        if unexplained > DEPENDENT * abs(matrix[j, j]):
            matrix[j, j] = 1.0 / np.sqrt(unexplained)
        else:
            matrix[j, j] = 0.0
            redundant += 1
    return redundant


@inner
def _inverse_factor(factor: Matrix) -> Matrix:
    """L^-1."""
    inverse = np.zeros((len(factor), len(factor)))
    for j in range(len(factor)):
        inverse[j, j] = factor[j, j]
        for k in range(j):
            add_multiple(inverse[j], -factor[j, k] * factor[j, j], inverse[k, : k + 1])
    return inverse


@kernel
def inverse_of(factor: Matrix) -> Matrix:
    """The inverse of the matrix that was factorised, with zeros for its redundant variables."""
    root = _inverse_factor(factor)
    for j in range(len(root)):
        for k in range(j):
            root[k, j] = root[j, k]
            root[j, k] = 0.0
    return row_products(root, root)


@kernel
def leverages_of(Z: Matrix, factor: Matrix) -> Vector:
    """z' (L L')^-1 z for each observation z."""
    p, n = Z.shape
    leverages = np.zeros(n)
    root = _inverse_factor(factor)
    for first in range(0, n, SHORT_BLOCK):
        part = leverages[first : first + SHORT_BLOCK]
        observations = np.empty((part.size, p))
        for j in range(p):
            for i in range(part.size):
                observations[i, j] = Z[j, np.uint64(first + i)]
        whitened = row_products(root, observations)
        for j in range(p):
            for i in range(part.size):
                part[i] += whitened[j, i] ** 2
    return leverages


@kernel
def least_squares_step(Z: Matrix, weights: Vector, residuals: Vector, coef: Vector) -> Matrix:
    """Move `coef`, which has these residuals, to the weighted least squares fit. Returns the factor."""
    factor = gram_of(Z, weights)
    factorise(factor)
    step = weighted_products(Z, weights, residuals)
    solve_factored(factor, step)
    add_multiple(coef, 1.0, step)
    return factor
