"""Weighted least squares."""

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.kernels.cholesky import DEPENDENT, factorise, least_squares_step
from simstudy.estimators.kernels.linalg import BLAS_FROM, LONG_BLOCK, gram_of

_LAPACK_FROM = 80  # variables, from which it takes under half the time of the kernel


def least_squares(Z: Matrix, y: Vector, weights: Vector) -> Vector:
    """The coefficients. Those of redundant variables are 0."""
    coef = np.zeros(len(Z))
    least_squares_step(Z, weights, y, coef)
    return coef


def gram_factor(Z: Matrix, weights: Vector, order: Indices | None = None) -> Matrix:
    """The Cholesky factor of Z W Z', in the form of kernels/cholesky.py. No weight may be negative.

    An `order` of the variables gives the factor for Z[order], without that copy.
    """
    gram = _gram(Z, weights)
    if order is not None:
        gram = gram.take(order, axis=0).take(order, axis=1)
    if len(gram) >= _LAPACK_FROM:
        factor = _lapack_factor(gram)
        if factor is not None:
            return factor
    factorise(gram)
    return gram


def _gram(Z: Matrix, weights: Vector) -> Matrix:
    p, n = Z.shape
    if p < BLAS_FROM:
        return gram_of(Z, weights)
    gram = np.zeros((p, p))
    roots = np.sqrt(weights)
    for first in range(0, n, LONG_BLOCK):
        block = Z[:, first : first + LONG_BLOCK] * roots[first : first + LONG_BLOCK]
        gram += block @ block.T  # only numpy has the symmetric product
    return gram


def _lapack_factor(gram: Matrix) -> Matrix | None:
    """None if a variable is redundant, which LAPACK does not allow."""
    try:
        factor = np.asarray(np.linalg.cholesky(gram), np.float64)
    except np.linalg.LinAlgError:
        return None
    if not np.all(factor.diagonal() ** 2 > DEPENDENT * gram.diagonal()):
        return None
    np.fill_diagonal(factor, 1 / factor.diagonal())
    return factor
