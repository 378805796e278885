"""How much evidence a variable needs under `lam: auto`. Evidence and prices are squared z-values."""

import functools
import math

import numpy as np

from simstudy.estimators.compiling import Indices, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.cholesky import inverse_of, least_squares_step, solved
from simstudy.estimators.kernels.columns import levelling_weights
from simstudy.estimators.kernels.linalg import residuals_of
from simstudy.estimators.kernels.stepwise import least_rises

NARROW = 0.8  # coefficients to a row, up to which all the variables can be fitted

_PRICE_PER_LOG = 2.3  # the best of m useless variables has about 2 ln m
_LEAST_PRICE = 2.0  # AIC's
_STRONG_BESIDE_SUBSTITUTE = 12.0
_GAP = 2.33  # z-values this far apart differ at 5%, on one side
_LEVEL_TIMES_ROWS = 2.0
_STRICT_PRICES = 2.5  # that a group must be worth to join a clear-cut model


def prices(design: Design) -> Vector:
    """For each next variable, BIC's price or a little over what the best of the useless ones would reach."""
    return _prices(len(design.y), len(design.Z) - design.forced)


@functools.lru_cache(64)
def _prices(n: int, d: int) -> Vector:
    still_out = np.arange(d, 0.0, -1)
    return np.maximum(_PRICE_PER_LOG * np.log(still_out), max(math.log(n), _LEAST_PRICE))


def is_narrow(design: Design) -> bool:
    """Whether there are rows enough to fit all the variables."""
    return len(design.Z) < NARROW * len(design.y) or design.forced == len(design.Z)


def clear_count(evidence: list[float], size: int, n: int, d: int) -> int:
    """How many of the first `size` of d variables are strong, if a gap parts them from the rest. Else 0."""
    for count in range(size, 0, -1):
        # A few variables can look strong by standing in for their neighbours, and so they need more.
        strong = (3 + 5 / count) * _prices(n, d).item(0)
        strongest_other = max(evidence[count:], default=0.0)
        ahead = (math.sqrt(strongest_other) + _GAP) ** 2
        if evidence[count - 1] >= max(strong, ahead):
            return count
    return 0


def fit_if_clear_cut(design: Design, kept: Indices, weights: Vector, strongest: float) -> Vector | None:
    """The fit to these variables, unless another could replace one, or the others matter.

    The others are tested together, and by the `strongest` evidence that any of them has.
    """
    p, n = design.Z.shape
    others = p - len(kept)
    level = _level(n, len(kept) - design.forced)
    if others and others * math.erfc(math.sqrt(strongest / 2)) < level:
        return None

    coef, rises, residuals = least_rises(design.Z, design.y, weights, kept)
    scores = weights * residuals
    squares = scores @ residuals
    df = max(weights.sum() - len(kept), 1)
    rounding = df * design.exact_scale**2
    weakest = df * math.log1p(rises[design.forced :].min() / max(squares, rounding))
    if weakest < _STRONG_BESIDE_SUBSTITUTE:
        return None
    if not others or not is_narrow(design) or squares <= rounding:
        return coef

    # Bartlett's correction makes this a chi-squared statistic.
    statistic = -(n - (p + len(kept)) / 2 - 1) * math.log1p(-_explained_share(design, scores))
    return coef if _log_chance(statistic, others) > math.log(level) else None


def whole_groups(design: Design, coef: Vector, weights: Vector, groups: Indices, strict: bool) -> Vector:
    """The fit after backward elimination among the selected variables and groups, a whole group at a time.

    `groups` labels each variable. Every group of several competes, as far as rows allow. A group must be as
    significant as one variable would be at its price, or at a higher one if `strict`.
    """
    pool = np.isin(groups, groups[design.support(coef)])
    has_company = np.bincount(groups)[groups] > 1
    if np.count_nonzero(pool | has_company) < NARROW * weights.sum():
        pool |= has_company
    price = prices(design).item(0) * (_STRICT_PRICES if strict else 1)
    while True:
        variables = pool.nonzero()[0]
        part, chances = _test_groups(design.only(variables), weights, groups[variables])
        if not chances or max(chances.values()) < _log_chance(price, 1):
            coef = np.zeros(len(coef))
            coef[variables] = part
            return coef
        weakest = max(chances, key=chances.__getitem__)
        pool &= groups != weakest


def _test_groups(design: Design, weights: Vector, groups: Indices) -> tuple[Vector, dict[int, float]]:
    """Weighted least squares, and the logarithm of the p-value of each group that has no forced variable."""
    coef = np.zeros(len(design.Z))
    inverse = inverse_of(least_squares_step(design.Z, weights, design.y, coef))
    residuals = residuals_of(design.Z, design.y, coef)
    df = max(weights.sum() - len(coef), 1)
    squares = max((weights * residuals) @ residuals, df * design.least_scale**2)
    chances = {}
    for label in np.setdiff1d(groups, groups[: design.forced]).tolist():
        members = groups == label
        size = int(members.sum())
        rise = coef[members] @ np.linalg.pinv(inverse[members][:, members], hermitian=True) @ coef[members]
        statistic = (df + size / 2 - 1) * math.log1p(rise / squares)
        chances[label] = _log_chance(statistic, size)
    return coef, chances


def _level(n: int, clear: int) -> float:
    """The level of each of the two tests of the variables left out, beside that many clear ones.

    Several strong effects with nothing between them and noise are themselves a sign of sparsity; one is not.
    The level falls to 0 as n grows, which makes selection consistent.
    """
    return _LEVEL_TIMES_ROWS / (n * clear**2)


def _explained_share(design: Design, scores: Vector) -> float:
    """The share of the scores' sum of squares that all the variables explain."""
    products = design.Z @ (levelling_weights(design.Z) * scores)
    explained = products @ solved(design.factor(), products)
    return min(float(explained / (scores @ scores)), 1.0 - 1e-12)


def _log_chance(value: float, df: int) -> float:
    """The leading term of the chi-squared tail: exact for 2 degrees of freedom, and close if it is small."""
    if value <= df:
        return 0.0
    log_density = (df / 2 - 1) * math.log(value / 2) - value / 2 - math.lgamma(df / 2)
    return log_density + math.log(value / max(value - df + 2, 1))
