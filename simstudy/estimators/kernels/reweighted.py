"""Any smooth loss with any penalty, by majorise-minimise.

On each pass the loss weighs the observations, the penalty weighs the coefficients, and one weighted elastic
net is solved. No pass makes the objective worse.
"""

from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector, inner, kernel
from simstudy.estimators.kernels.active_set import minimise_on_gram
from simstudy.estimators.kernels.linalg import (
    LONG_BLOCK,
    add_multiple,
    copied,
    copy_into,
    count_nonzero,
    dot,
    fill,
    residuals_of,
)
from simstudy.estimators.kernels.losses import Loss, weigh_into
from simstudy.estimators.kernels.penalties import Penalty, penalty_slopes
from simstudy.estimators.kernels.working_set import NOBODY, enlarged, entry_cutoff, gradient_ratios

# A Gram matrix from earlier weights serves while the true curvature along a step is about what it assumes.
_LEAST_CURVATURE = 0.7
_MOST_CURVATURE = 1.4
_CLIMBING_CURVATURE = 1.9  # from 2 on, the step would make the objective worse
_ROUNDING = 1e-28  # of the squares of the fitted values


class Stopping(NamedTuple):
    """When the solver stops.

    Attributes:
        tolerance: A fit has converged when the mean squared change of its fitted values is below this.
        passes: The most passes for one fit.
        most: The path ends at the first fit with more nonzero coefficients.
    """

    tolerance: float = 0.0
    passes: int = 0
    most: int = 0


@inner
def _fill_gram(gram: Matrix, Z: Matrix, working: Indices, weights: Vector, known: int) -> None:
    """Z W Z' / n for the working variables, of which the first `known` are there already."""
    n = weights.size
    weighted = np.empty(min(n, LONG_BLOCK))
    for a in range(known, working.size):
        fill(gram[a, : a + 1], 0.0)
    for first in range(0, n, LONG_BLOCK):
        block_weights = weights[first : first + LONG_BLOCK]
        for a in range(known, working.size):
            variable = Z[working[a], first : first + LONG_BLOCK]
            for i in range(variable.size):
                weighted[i] = block_weights[i] * variable[i]
            for b in range(a + 1):
                gram[a, b] += dot(Z[working[b], first : first + LONG_BLOCK], weighted) / n
                gram[b, a] = gram[a, b]


@kernel
def reweighted_path(
    Z: Matrix,
    y: Vector,
    loss: Loss,
    kind: int,
    factors: Vector,
    l1s: Vector,
    l2s: Vector,
    start: Vector,
    stopping: Stopping,
) -> tuple[Matrix, bool]:
    """Minimise mean_i loss(r_i) + sum_j factors_j (penalty_l1(|b_j|) + l2 b_j^2 / 2), each from the last fit.

    An infinite factor keeps a variable out. Returns one row of coefficients for each l1 and l2, and whether
    the last has converged.
    """
    p, n = Z.shape
    path = np.zeros((l1s.size, p))
    start = copied(start)
    for j in range(p):
        if factors[j] == np.inf:
            start[j] = 0.0
    residuals = residuals_of(Z, y, start)
    weights = np.empty(n)
    scores = np.empty(n)
    moves = np.empty(n)
    weigh_into(residuals, 1.0, loss, weights, weights)

    # The first `count` entries of these belong to the working variables.
    count = 0
    working = np.empty(p, np.int64)
    coef = np.zeros(p)
    gradient = np.zeros(p)
    working_factors = np.zeros(p)
    gram = np.empty((0, 0))
    gram_weights = copied(weights)

    size = 0
    members = np.empty(p, np.int64)
    factor = np.empty((0, 0))

    limits = copied(factors)
    earlier_scores = np.zeros(n)
    earlier_gradients = np.zeros(p)
    norms = np.zeros(p)
    ratios = np.zeros(p)
    cutoff = 0.0
    for j in range(p):
        ratios[j] = start[j] != 0.0 or factors[j] == 0.0
        if not ratios[j]:
            norms[j] = np.sqrt(dot(Z[j], Z[j]))

    settled = False
    for point in range(l1s.size):
        l1 = l1s[point]
        l2 = l2s[point]
        if point and l2 != l2s[point - 1]:
            size = 0
        settled = False
        for _ in range(stopping.passes):
            if settled and count == p:
                break
            weigh_into(residuals, 1.0, loss, weights, weights)
            for i in range(n):
                scores[i] = weights[i] * residuals[i] * (1.0 / n)
            if settled:
                gradient_ratios(Z, norms, limits, l1, scores, earlier_scores, earlier_gradients, ratios)
                cutoff = entry_cutoff(ratios, count)
                if cutoff == NOBODY:
                    break

            if cutoff != NOBODY:
                known = count
                for j in range(p):
                    if ratios[j] > cutoff:
                        working[count] = j
                        working_factors[count] = factors[j]
                        coef[count] = start[j]
                        limits[j] = np.inf
                        count += 1
                if count > len(gram):
                    gram = enlarged(gram, known, min(2 * count + 20, p))
                    factor = enlarged(factor, size, len(gram))
                _fill_gram(gram, Z, working[:count], gram_weights, known)
                cutoff = NOBODY

            tolerance = stopping.tolerance
            for a in range(count):
                gradient[a] = dot(Z[working[a]], scores)
                tolerance += _ROUNDING * gram[a, a] * coef[a] ** 2
            before = copied(coef[:count])
            # A concave penalty is replaced by its tangent. Only L1, which is its own tangent, has a ridge.
            slopes = penalty_slopes(Penalty(kind, 1.0 if l2 else l1), working_factors, before, 1.0, 1.0)
            strength = l1 if l2 else 1.0
            size = minimise_on_gram(
                gram, gradient, slopes, strength, l2, coef[:count], factor, members, size, tolerance
            )

            fill(moves, 0.0)
            for a in range(count):
                if coef[a] != before[a]:
                    add_multiple(moves, coef[a] - before[a], Z[working[a]])
            curvature = assumed = 0.0
            for i in range(n):
                curvature += weights[i] * moves[i] ** 2
                assumed += gram_weights[i] * moves[i] ** 2
            if curvature > _CLIMBING_CURVATURE * assumed:
                copy_into(coef, before)
            else:
                add_multiple(residuals, -1.0, moves)
            settled = max(curvature, assumed) <= n * tolerance
            if not _LEAST_CURVATURE * assumed <= curvature <= _MOST_CURVATURE * assumed:
                copy_into(gram_weights, weights)
                _fill_gram(gram, Z, working[:count], weights, 0)
                size = 0
        for a in range(count):
            path[point, working[a]] = coef[a]
        if count_nonzero(coef[:count]) > stopping.most:
            return path[: point + 1], settled
    return path, settled
