"""The bisquare S-estimate, whose breakdown point is one half."""

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector, inner, kernel, leaf
from simstudy.estimators.kernels.linalg import (
    add_multiple,
    copy_into,
    dot,
    least_squares_step,
    residuals_of,
    zeros,
)
from simstudy.estimators.kernels.order import scramble, select_size

_REJECTION = 1.54764  # in scales; makes the scale consistent for a normal standard deviation
_EXACT = 1e-10


@leaf
def _total_loss(residuals: Vector, counts: Vector, scale: float) -> tuple[float, float]:
    """The summed loss, and minus its derivative in ln(scale)."""
    precision, total, slope = 1.0 / (_REJECTION * scale), 0.0, 0.0
    for i in range(residuals.size):
        square = min((residuals[i] * precision) ** 2, 1.0)
        total += counts[i] * (1.0 - (1.0 - square) ** 3)
        slope += counts[i] * 6.0 * square * (1.0 - square) ** 2
    return total, slope


@kernel
def s_scale(residuals: Vector, counts: Vector, fitted: int, scale: float) -> float:
    """The scale at which the loss sums to half the degrees of freedom. `scale` is a guess, or 0."""
    target = 0.5 * max(dot(counts, counts) - fitted, 0.5)
    scale = scale or max(1.5 * select_size(residuals, residuals.size // 2), _EXACT)
    low, high = 0.0, np.inf
    for _ in range(60):
        total, slope = _total_loss(residuals, counts, scale)
        low, high = (scale, high) if total > target else (low, scale)
        change = min(max((total - target) / (slope + 1e-300), -0.9), 4.0)
        if abs(change) < 0.01 or high <= _EXACT:
            return max(scale * (1.0 + change), _EXACT)
        scale = scale * (1.0 + change) if low < scale * (1.0 + change) < high else np.sqrt(low * high)
    return scale


@kernel
def refine(Z: Matrix, y: Vector, counts: Vector, coef: Vector, steps: int) -> float:
    """Lower the S-scale of the observations that `counts` marks by reweighting, and return it."""
    residuals, weights = residuals_of(Z, y, coef), np.empty(y.size)
    scale = s_scale(residuals, counts, len(Z), 0.0)
    for _ in range(steps):
        precision = 1.0 / (_REJECTION * scale)
        for i in range(y.size):
            weights[i] = counts[i] * (1.0 - min((residuals[i] * precision) ** 2, 1.0)) ** 2
        least_squares_step(Z, weights, residuals, coef)
        residuals = residuals_of(Z, y, coef)
        scale, before = s_scale(residuals, counts, len(Z), scale), scale
        if scale > 0.998 * before:
            break
    return scale


@inner
def _interpolate(Z: Matrix, y: Vector, draw: int, directions: Matrix, coef: Vector) -> None:
    """The plane through p scattered observations. One that adds no direction is passed over."""
    p, n = Z.shape
    found, values, row = 0, np.empty(p), 0
    copy_into(coef, zeros(p))
    for attempt in range(n + 4 * p):
        row = int(n * scramble(draw * 4 * p + attempt)) if attempt < 4 * p else (row + 1) % n
        length = shortfall = 0.0
        for j in range(p):
            values[j] = Z[j, row]
            length += values[j] ** 2
            shortfall -= values[j] * coef[j]
        for k in range(found):
            share = 0.0
            for j in range(p):
                share += directions[k, j] * values[j]
            for j in range(p):
                values[j] -= share * directions[k, j]
        rest = dot(values, values)
        if rest > 1e-12 * length:
            add_multiple(coef, (y[row] + shortfall) / rest, values)
            for j in range(p):
                directions[found, j] = values[j] * (1.0 / np.sqrt(rest))
            found += 1
            if found == p:
                return


@kernel
def best_elementals(Z: Matrix, y: Vector, counts: Vector, draws: int, best: Matrix) -> None:
    """Fill `best` with the planes of least S-scale among that many planes through p observations."""
    directions, coef, scales = np.empty((len(Z), len(Z))), np.empty(len(Z)), np.empty(len(best))
    target, worst = 0.5 * (dot(counts, counts) - len(Z)), 0
    for draw in range(draws):
        _interpolate(Z, y, draw, directions, coef)
        residuals = residuals_of(Z, y, coef)
        if draw < len(best):
            worst = draw
        elif _total_loss(residuals, counts, scales[worst])[0] >= target:
            continue
        copy_into(best[worst], coef)
        scales[worst] = s_scale(residuals, counts, len(Z), 0.0)
        for k in range(min(draw + 1, len(best))):
            worst = k if scales[k] > scales[worst] else worst
