"""Standard errors that allow for a fit's choice of rows, for its choice of variables, and for shrinking.

A selected variable's coefficient takes up the effect of any correlated one that was dropped. So its error is
judged in a wider model that keeps those as *controls*: its variance there, plus its squared distance from it.
"""

import math

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.estimate import LinearFit, Uncertainty, linear_fit
from simstudy.estimators.kernels.cholesky import inverse_of
from simstudy.estimators.kernels.columns import closest_correlations
from simstudy.estimators.kernels.covariance import in_user_units, sandwich, spread_trend
from simstudy.estimators.kernels.leverage import remoteness
from simstudy.estimators.kernels.losses import HUBER, Loss, weigh
from simstudy.estimators.kernels.penalties import Penalty
from simstudy.estimators.selection import NARROW
from simstudy.estimators.solvers.least_squares import gram_factor, least_squares
from simstudy.estimators.solvers.smooth import ROUGH, minimise_smooth

_GROSS = 12.0  # in scales; beyond it a row is taken to be wrong, and not just noisy
_HUBER = Loss(HUBER, 1.75)  # the usual corner, on a scale that counts the noisy rows too
_TREND_LEVEL = 0.1  # of the test for unequal variances
_CHOICE_OF_ROWS = 4.0  # over the degrees of freedom, is the share that it adds to a variance
_SAMPLE = 2000  # rows, which show every correlation that could bias a coefficient notably


def resistant_covariance(
    design: Design, coef: Vector, residuals: Vector, weights: Vector, curvatures: Vector, scale: float
) -> Matrix:
    """The sandwich, widened for a fit that picks its rows: in a small sample, and if their variances differ.

    Of the rows with a larger variance such a fit keeps those that happen to agree with it, so it looks more
    precise than it is. Its error is then that of Huber's fit, which keeps all, plus its distance from it.
    """
    p, n = design.Z.shape
    covariance = sandwich(design.Z, residuals, weights, curvatures)
    if weights.min() < 0.5 and _do_variances_differ(design, residuals, scale):
        is_ordinary = (remoteness(design.Z) == 1) & (np.abs(residuals) <= _GROSS * scale)
        part = design.only_rows(is_ordinary.nonzero()[0])
        huber, _ = minimise_smooth(part, coef, scale, _HUBER, Penalty(), np.zeros(p), ROUGH)
        residuals = part.residuals(huber)
        wider = sandwich(part.Z, residuals, *weigh(residuals, scale, _HUBER))
        wider += np.outer(huber - coef, huber - coef)
        shortfalls = np.maximum(covariance.diagonal() - wider.diagonal(), 0)
        covariance = wider + np.diag(shortfalls)
    return covariance * (1 + _CHOICE_OF_ROWS / max(n - p, 1))


def allow_for_selection(
    fit: LinearFit, design: Design, coef: Vector, weights: Vector, scale: float, clear_cut: bool
) -> None:
    """Widen the standard errors of a sparse fit by what the controls add to them.

    Args:
        fit: The fit, with standard errors that take its model as given.
        design: Its rows, with all the variables.
        coef: One coefficient for each of these.
        weights: The rows' weights.
        scale: Of the residuals.
        clear_cut: Whether the search found the model to be so.
    """
    fit.searched = design.searched
    fit.selection = "clear-cut" if clear_cut else "stepwise"
    kept = design.support(coef)
    if scale <= design.exact_scale or not design.forced < len(kept) < len(coef):
        return
    variables = _with_controls(design, coef, weights, clear_cut)
    size = len(kept)
    if len(variables) <= size:
        return

    # The kept variables come first, so the factor of their Gram matrix is a corner of the whole one.
    in_wide = np.sort(variables)
    order = in_wide.searchsorted(np.concatenate([kept, variables[size:]]))
    Z = design.only(in_wide).Z
    factor = gram_factor(Z, weights, order)
    wide_inverse = inverse_of(factor)[:size]
    own_inverse = inverse_of(factor[:size, :size].copy())
    products = (Z @ (weights * design.residuals(coef)))[order]
    shift = wide_inverse @ products - own_inverse @ products[:size]
    added = scale**2 * (wide_inverse[:, :size] - own_inverse) + shift * shift[:, None]

    assert fit.uncertainty is not None
    covariance = fit.uncertainty.covariance + added
    units = design.columns[kept], design.centres, design.scales
    _, fit.stderr, _, fit.intercept_stderr = in_user_units(coef[kept], covariance, *units)


def shrunken_fit(
    design: Design, coef: Vector, residuals: Vector, weights: Vector, scale: float, **extras: float
) -> LinearFit:
    """A fit whose standard errors count its distance from weighted least squares with the controls.

    If it has too many variables for least squares, the errors of the smaller coefficients are NaN.
    """
    variables = np.sort(_with_controls(design, coef, weights, clear_cut=False))
    wide = design.only(variables)
    wide_coef = least_squares(wide.Z, wide.y, weights)
    wide_residuals = wide.residuals(wide_coef)
    df = max(float(weights.sum()) - len(variables), 1.0)
    covariance = sandwich(wide.Z, wide_residuals, weights, weights)
    if wide is not design:  # its variables were picked to fit, so its residuals are too small
        variance = float(weights @ wide_residuals**2) / df
        covariance *= max(scale**2 / (variance + 1e-300), 1.0)
    distance = coef[variables] - wide_coef
    units = wide.columns, wide.centres, wide.scales
    _, stderr, wide_intercept, intercept_stderr = in_user_units(wide_coef, covariance, *units)

    fit = linear_fit(design, coef, residuals, weights, scale, None, True, shrunken=True, **extras)
    is_slope = wide.columns >= 0
    columns = wide.columns[is_slope]
    fit.stderr = np.full(design.width, np.nan)
    user_distance = distance[is_slope] * design.y_scale / design.scales[columns]
    fit.stderr[columns] = np.hypot(stderr[columns], user_distance)
    fit.stderr[fit.coef == 0] = 0
    fit.intercept_stderr = math.hypot(intercept_stderr, fit.intercept - wide_intercept)
    fit.df = df
    fit.searched = design.searched
    fit.uncertainty = Uncertainty(covariance, *units)
    return fit


def _do_variances_differ(design: Design, residuals: Vector, scale: float) -> bool:
    if scale <= design.exact_scale:
        return False
    tests = len(design.Z) - design.intercept + 1
    largest_z = spread_trend(design.Z, residuals, scale, _GROSS)
    return tests * math.erfc(largest_z / math.sqrt(2)) < _TREND_LEVEL


def _with_controls(design: Design, coef: Vector, weights: Vector, clear_cut: bool) -> Indices:
    """The model's variables, from the largest, and then its controls.

    The controls are all the other variables, if the selection is in doubt and rows allow. Otherwise they are
    those that are significantly correlated with a selected one, as in double selection (Belloni,
    Chernozhukov and Hansen 2014), up to one variable for two rows.
    """
    p, n = design.Z.shape
    kept = design.support(coef)
    sizes = np.abs(coef[kept])
    sizes[: design.forced] = np.inf
    ranked = kept[np.argsort(-sizes, kind="stable")]
    rows = weights.sum()
    if p <= NARROW * rows and not clear_cut:
        return np.concatenate([ranked, np.setdiff1d(np.arange(p), kept)])
    most = max(int(rows / 2), design.forced)
    if len(kept) >= most:
        return ranked[:most]

    stride = n // _SAMPLE + 1
    Z = np.ascontiguousarray(design.Z[:, ::stride])
    correlations = closest_correlations(Z, weights[::stride].copy(), kept, bool(design.intercept))
    correlations[kept] = 0
    by_chance = math.sqrt(2 * math.log(p * max(len(kept), 1)) * stride / rows)
    controls = (correlations > by_chance).nonzero()[0]
    controls = controls[np.argsort(-correlations[controls], kind="stable")]
    return np.concatenate([ranked, controls[: most - len(kept)]])
