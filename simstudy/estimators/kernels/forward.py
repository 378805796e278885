"""Forward selection by least squares."""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.linalg import add_fitted, add_multiple, copied, copy_into, dot

_LEAST_NEW = 1e-11  # the share of a variable's square that the model must leave, for it to enter
_LEAST_GAIN = 1e-22  # of y's square
_TIE = 1e-12  # of a gain; the first of tied variables enters


@inner
def _best_entrant(gradient: Vector, unexplained: Vector, squares: Vector, least_gain: float) -> int:
    """The variable that lowers the sum of squares most, or -1."""
    best = -1
    gain = least_gain
    for j in range(gradient.size):
        if unexplained[j] > _LEAST_NEW * squares[j] and gradient[j] ** 2 > gain * unexplained[j]:
            best = j
            gain = (1.0 + _TIE) * gradient[j] ** 2 / unexplained[j]
    return best


@kernel
def forward_path(Z: Matrix, y: Vector, gram: Matrix, intercept: int, path: Matrix) -> None:
    """Row k of `path` becomes the fit after k steps.

    The intercept's step is the first. `gram` is Z Z', or empty. Step k adds a unit vector q_k, the part of
    its variable that is new. Row k of `loadings` is Z q_k, and row k of `recipes` has q_k's coefficients.
    """
    p = len(Z)
    loadings = np.empty((len(path), p))
    recipes = np.zeros((len(path), p))
    overlaps = np.empty(len(path))
    gradient = np.empty(p)
    squares = np.empty(p)
    for j in range(p):
        gradient[j] = dot(Z[j], y)
        squares[j] = dot(Z[j], Z[j])
    unexplained = copied(squares)
    least_gain = _LEAST_GAIN * dot(y, y)
    for k in range(len(path) - 1):
        copy_into(path[k + 1], path[k])
        best = 0 if k < intercept else _best_entrant(gradient, unexplained, squares, least_gain)
        if best < 0:
            continue
        for step in range(k):
            overlaps[step] = loadings[step, best]
        copy_into(loadings[k], gram[best] if len(gram) else np.dot(Z, Z[best]))
        add_fitted(loadings[k], -1.0, loadings, overlaps[:k])
        recipes[k, best] = 1.0
        add_fitted(recipes[k], -1.0, recipes, overlaps[:k])
        length = np.sqrt(unexplained[best])
        fitted = gradient[best] / length
        for j in range(p):
            loadings[k, j] /= length
            recipes[k, j] /= length
            unexplained[j] -= loadings[k, j] ** 2
        add_multiple(gradient, -fitted, loadings[k])
        add_multiple(path[k + 1], fitted, recipes[k])
