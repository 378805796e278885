"""Stepwise selection of variables under any loss. Evidence and prices are squared z-values."""

import math

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.cholesky import DEPENDENT, inverse_of, least_squares_step
from simstudy.estimators.kernels.inliers import inlier_scale
from simstudy.estimators.kernels.linalg import (
    add_fitted,
    add_multiple,
    copied,
    count_nonzero,
    dot,
    fill,
    gather,
    residuals_of,
    total,
)
from simstudy.estimators.kernels.losses import HUBER, Loss, weigh_into
from simstudy.estimators.kernels.order import residual_mad, select_size

_LEAST_CURVATURE = 0.1  # of the mean weight; it bounds the length of Newton's step


@inner
def _weigh(residuals: Vector, fitted: int, loss: Loss, least_scale: float, weights: Vector) -> float:
    """Fill in the weights, and return their sum over that of the curvatures."""
    if loss.kind == HUBER:
        scale = residual_mad(residuals, fitted)
    else:
        scale = inlier_scale(residuals, fitted, least_scale)
    curvatures = np.empty(residuals.size)
    weigh_into(residuals, max(scale, least_scale), loss, weights, curvatures)
    total_weight = total(weights)
    return total_weight / max(total(curvatures), _LEAST_CURVATURE * total_weight)


@inner
def _promise(Z: Matrix, weights: Vector, residuals: Vector, forced: int) -> Vector:
    """For each variable, the fall in the weighted sum of squares from fitting it to the residuals.

    It is fitted beside the first forced variable. Without the intercept, a dummy would count too little.
    """
    weighted_first = np.zeros(weights.size)
    first_square = 1e-300
    first_product = 0.0
    if forced:
        for i in range(weights.size):
            weighted_first[i] = weights[i] * Z[0, i]
            first_square += weighted_first[i] * Z[0, i]
            first_product += weighted_first[i] * residuals[i]
    falls = np.zeros(len(Z))
    for j in range(len(Z)):
        product = square = overlap = 0.0
        for i in range(weights.size):
            weighted = weights[i] * Z[j, i]
            product += weighted * residuals[i]
            square += weighted * Z[j, i]
            overlap += weighted_first[i] * Z[j, i]
        product -= overlap * (first_product / first_square)
        unexplained = square - overlap * (overlap / first_square)
        if unexplained > DEPENDENT * square:
            falls[j] = product * (product / unexplained)
    return falls


@inner
def _pool(promise: Vector, coef: Vector, forced: int, entrants: int) -> Indices:
    """The variables in the model, and that many others with the most promise."""
    size = entrants
    for j in range(coef.size):
        if j < forced or coef[j] != 0.0:
            promise[j] = np.inf
            size += 1
    border = select_size(promise, max(coef.size - size, 0))
    pool = np.empty(coef.size, np.int64)
    count = 0
    for j in range(coef.size):
        pool[count] = j
        count += promise[j] >= border and promise[j] > 0.0
    return pool[:count]


@kernel
def eliminate(inverse: Matrix, coef: Vector, forced: int) -> tuple[Indices, Vector]:
    """From a least squares fit and its inverse Gram matrix, drop the cheapest variable again and again.

    Returns the first `forced` variables, which stay, and then the others from the last to go; and for each of
    those others the rise in the sum of squares that it caused. Overwrites both inputs.
    """
    order = np.empty(coef.size, np.int64)
    rises = np.empty(coef.size - forced)
    is_ranked = np.zeros(coef.size)
    for j in range(forced):
        order[j] = j
        is_ranked[j] = 1.0
    for place in range(rises.size - 1, -1, -1):
        weakest = -1
        for j in range(coef.size):
            rise = coef[j] ** 2 / inverse[j, j] if inverse[j, j] > 0.0 else 0.0
            if not is_ranked[j] and (weakest < 0 or rise < rises[place]):
                weakest = j
                rises[place] = rise
        order[forced + place] = weakest
        is_ranked[weakest] = 1.0
        pivot = inverse[weakest]
        if pivot[weakest] > 0.0:
            add_multiple(coef, -coef[weakest] / pivot[weakest], pivot)
            for j in range(coef.size):
                if not is_ranked[j]:
                    add_multiple(inverse[j], -pivot[j] / pivot[weakest], pivot)
    return order, rises


@inner
def _as_evidence(rises: Vector, squares: float, df: float) -> None:
    """Turn each rise into the squared z-value that is as rare as its F statistic.

    `squares` and `df` belong to the model that has all the variables.
    """
    for place in range(rises.size - 1, -1, -1):
        rise = rises[place]
        rises[place] = (df - 0.5) * math.log1p(rise / squares)
        squares += rise
        df += 1.0


@inner
def _best_size(evidence: Vector, prices: Vector, least_size: int) -> int:
    """The number of leading variables whose evidence most exceeds their prices."""
    size = min(least_size, evidence.size)
    gain = best_gain = 0.0
    for place in range(evidence.size):
        gain += evidence[place] - prices[place]
        if gain > best_gain:
            size = max(size, place + 1)
            best_gain = gain
    return size


@kernel
def select_backward(
    inverse: Matrix, coef: Vector, forced: int, squares: float, df: float, prices: Vector, least_size: int
) -> tuple[Indices, Vector, int]:
    """Rank the variables of a least squares fit as `eliminate` does, and count those worth their price.

    The fit has that sum of `squares` on `df` degrees of freedom. The results are those of `stepwise_pass`.
    """
    order, evidence = eliminate(inverse, coef, forced)
    _as_evidence(evidence, squares, df)
    return order, evidence, _best_size(evidence, prices, least_size)


@kernel
def stepwise_pass(
    Z: Matrix,
    y: Vector,
    coef: Vector,
    loss: Loss,
    least_scale: float,
    forced: int,
    prices: Vector,
    entrants: int,
    least_size: int,
) -> tuple[Indices, Vector, int]:
    """Add the most promising variables, rank all by backward elimination, and refit those worth their price.

    The k-th variable costs `prices[k]`, and the new fit replaces `coef`. Returns the ranking, the evidence
    that each variable adds to those before it, and how many were kept. The last two leave out the `forced`
    variables.
    """
    residuals = residuals_of(Z, y, coef)
    weights = np.empty(y.size)
    stretch = _weigh(residuals, count_nonzero(coef), loss, least_scale, weights)
    pool = _pool(_promise(Z, weights, residuals, forced), coef, forced, entrants)
    part = Z if pool.size == len(Z) else gather(Z, pool)

    # Least squares on the stretched residuals is a Newton step, which is fair to the newcomers.
    response = copied(y)
    add_multiple(response, stretch - 1.0, residuals)
    newton = np.zeros(pool.size)
    inverse = inverse_of(least_squares_step(part, weights, response, newton))
    add_fitted(response, -1.0, part, newton)
    squares = 0.0
    for i in range(y.size):
        squares += (weights[i] * response[i]) ** 2
    df = max(total(weights) - pool.size, 1.0)
    squares = max(squares, df * least_scale**2)

    order, evidence, size = select_backward(inverse, newton, forced, squares, df, prices, least_size)
    for a in range(order.size):
        order[a] = pool[order[a]]

    # Fit the kept variables with these weights, and once more with the weights that this fit gives.
    part = gather(Z, order[: forced + size])
    kept = np.zeros(forced + size)
    least_squares_step(part, weights, y, kept)
    residuals = residuals_of(part, y, kept)
    _weigh(residuals, kept.size, loss, least_scale, weights)
    least_squares_step(part, weights, residuals, kept)
    fill(coef, 0.0)
    for a in range(kept.size):
        coef[order[a]] = kept[a]
    return order, evidence, size


@kernel
def least_rises(Z: Matrix, y: Vector, weights: Vector, kept: Indices) -> tuple[Vector, Vector, Vector]:
    """Weighted least squares on the kept variables: the coefficients, their worth, and the residuals.

    A variable's worth is the rise in the sum of squares from dropping it, with its best substitute let in.
    """
    part = gather(Z, kept)
    coef = np.zeros(kept.size)
    inverse = inverse_of(least_squares_step(part, weights, y, coef))
    residuals = residuals_of(part, y, coef)
    rises = np.zeros(kept.size)
    is_kept = np.zeros(len(Z))
    for a in range(kept.size):
        is_kept[kept[a]] = 1.0
        if inverse[a, a]:
            rises[a] = coef[a] ** 2 / inverse[a, a]

    weighted = np.empty(y.size)
    products = np.empty(kept.size)
    loadings = np.empty(kept.size)  # the regression of the substitute on the kept variables
    for j in range(len(Z)):
        if is_kept[j]:
            continue
        for i in range(y.size):
            weighted[i] = weights[i] * Z[j, i]
        for a in range(kept.size):
            products[a] = dot(weighted, part[a])
        for a in range(kept.size):
            loadings[a] = dot(inverse[a], products)
        square = dot(weighted, Z[j])
        unexplained = square - dot(loadings, products)
        if unexplained > DEPENDENT * square:
            slope = dot(weighted, residuals) / unexplained
            for a in range(kept.size):
                variance = inverse[a, a] + loadings[a] ** 2 / unexplained
                rises[a] = min(rises[a], (coef[a] - loadings[a] * slope) ** 2 / variance)
    return coef, rises, residuals
