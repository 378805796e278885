"""The rows' weights and the reference fit, for data in which no sparse model is clear-cut."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simstudy.estimators.averaging import Average
from simstudy.estimators.compiling import Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.bisquare import m_scale
from simstudy.estimators.kernels.losses import Loss, weigh
from simstudy.estimators.model import BOUNDED, ROWS_PER_VARIABLE, SMOOTHED_LAD, Model, improved
from simstudy.estimators.selection import is_narrow

# From out-of-fold residuals and their scale to the loss that weighs the rows.
LossRule = Callable[[Vector, float], Loss]

# In a small sample, a model that does not keep most rows may be clear-cut by chance.
_SMALL_SAMPLE = 50
_MOST_ROWS = 0.9
_LEAST_ROWS = 10
_FIRST_SHARE = 0.75  # of the rows, which the first round fits
_MANY_ROWS = 1000  # beyond, the search's own residuals replace the first round, saving a third of the time
_CUTOFF = 2.5  # M-scales, within which a residual counts towards the scale
_TRUNCATED_SD = 0.9546  # of a standard normal variable within that cutoff
_NEGLIGIBLE = 1e-3  # a row of less weight is left out, since it may lie arbitrarily far off
# Far rows go out again if they raise the others' error by this factor, and there are so many to show it.
_HARM = 1.25
_ENOUGH_ROWS = 40


class Reference(NamedTuple):
    """The fit that the selected model must reproduce.

    Attributes:
        coef: Its coefficients.
        average: How it is made up, and its out-of-fold residuals.
        weights: Those that these residuals give the rows.
        loss: The loss that gave them.
        scale: The weighted root mean square of these residuals.
    """

    coef: Vector
    average: Average
    weights: Vector
    loss: Loss
    scale: float


def needs_reference(design: Design, model: Model) -> bool:
    """Whether the search's model is in doubt, and the design has rows and errors enough to cross-validate."""
    n = len(design.y)
    if model.clear_cut and n >= _SMALL_SAMPLE:
        return False
    if model.clear_cut and model.weights(BOUNDED).sum() >= _MOST_ROWS * n:
        return False
    scale = model.scale_of(model.design.residuals(model.coef))
    return n >= _LEAST_ROWS and design.forced < len(design.Z) and scale > design.exact_scale


def reference_fit(
    design: Design, counts: Vector, model: Model, loss_rule: LossRule, dense: bool
) -> Reference:
    """Cross-validate on the rows that trimming keeps, weigh all rows by the result, and do that once more.

    Args:
        design: The data, with one of each row that has copies.
        counts: How many copies each row stands for.
        model: What the search found.
        loss_rule: It tunes the loss.
        dense: Whether every variable must have a coefficient.
    """
    ordinary = np.ones(len(design.y), bool) if model.left_out is None else ~model.left_out
    if len(design.y) > _MANY_ROWS:
        first_errors = design.residuals(model.coef)
    else:
        h = math.ceil(_FIRST_SHARE * len(design.y))
        weights = np.zeros(len(design.y))
        weights[ordinary] = _first_weights(_small_enough(model, h), h, loss_rule)
        first_errors = Average(design, weights, counts, dense).errors
    weights, _ = _weigh_rows(design, first_errors, loss_rule)
    second = Average(design, weights, counts, dense)

    # Among many rows that are far out in x, some have small residuals by accident, and they spoil the fit.
    others = weights * ordinary
    can_tell = model.left_out is not None and is_narrow(design) and others.sum() >= _ENOUGH_ROWS
    error_without = others @ first_errors**2
    error_with = others @ second.errors**2
    do_far_rows_harm = can_tell and error_with > _HARM * error_without
    if do_far_rows_harm:
        second = Average(design, others, counts, dense)
    weights, loss = _weigh_rows(design, second.errors, loss_rule)
    if do_far_rows_harm:
        weights *= ordinary

    scale = max(math.sqrt(weights @ second.errors**2 / weights.sum()), design.least_scale)
    return Reference(second.fit(weights, model.coef), second, weights, loss, scale)


def _small_enough(model: Model, h: int) -> Model:
    """The model, or LAD on its leading variables if it has too many for h rows.

    With few rows to a variable, some subset of the rows fits almost exactly by chance.
    """
    most = max(h // ROWS_PER_VARIABLE, model.design.forced + 1)
    if len(model.kept) <= most:
        return model
    design = model.design.only(model.leading(most))
    return improved(design.with_all_forced(), np.zeros(most), SMOOTHED_LAD)


def _first_weights(model: Model, h: int, loss_rule: LossRule) -> Vector:
    """The model's own weights, on the h rows that least trimmed squares fits best.

    In a small sample the search can take a group of outliers for wide errors, and trimming does not.
    """
    design = model.design
    residuals = design.residuals(model.coef)
    scale = model.scale_of(residuals)
    weights = _weights(residuals, scale, loss_rule(residuals, scale))
    if h >= len(design.y):
        return weights
    trimmed = model.trimmed(h)
    if trimmed is not None:
        variables, coef = trimmed
        residuals = design.only(variables).residuals(coef)
    sizes = np.abs(residuals)
    return weights * (sizes <= np.sort(sizes)[h - 1] + design.exact_scale)


def _weigh_rows(design: Design, errors: Vector, loss_rule: LossRule) -> tuple[Vector, Loss]:
    """The scale is a reweighted M-scale: the standard deviation of the errors that are not far beyond it."""
    inliers = errors[np.abs(errors) <= _CUTOFF * m_scale(errors, 0, 0.0, 1e-8)]
    scale = max(math.sqrt(np.mean(inliers**2)) / _TRUNCATED_SD, design.least_scale)
    loss = loss_rule(errors, scale)
    return _weights(errors, scale, loss), loss


def _weights(residuals: Vector, scale: float, loss: Loss) -> Vector:
    weights, _ = weigh(residuals, scale, loss)
    weights[weights < _NEGLIGIBLE] = 0
    return weights
