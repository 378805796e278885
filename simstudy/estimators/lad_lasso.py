"""Penalised least absolute deviations, solved exactly."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Vector
from simstudy.estimators.criteria import Validation
from simstudy.estimators.design import Design, design_of
from simstudy.estimators.estimate import LinearFit, linear_fit
from simstudy.estimators.inference import allow_for_selection, shrunken_fit
from simstudy.estimators.kernels.covariance import lad_covariance
from simstudy.estimators.kernels.losses import weigh
from simstudy.estimators.kernels.order import residual_mad
from simstudy.estimators.lam_path import fit_on_path
from simstudy.estimators.model import SMOOTHED_LAD, Model
from simstudy.estimators.parameters import builtin
from simstudy.estimators.penalty import Penalisation
from simstudy.estimators.search import group_numbers, in_groups, search
from simstudy.estimators.solvers.lad import lad_fit, minimise_penalised_lad

_ROWS_PER_COEFFICIENT = 7  # with fewer, the copies of the zero residuals could move the MAD notably


@builtin()
def fit_lad_lasso(
    X: ArrayLike,
    y: ArrayLike,
    *,
    scale: str | float = "auto",
    penalty: str = "adaptive_lasso",
    lam: str | float = "auto",
    gamma: float = 1.0,
    shrink: str | bool = False,
    force: Sequence[int] | None = None,
    groups: Sequence[object] | None = None,
    fit_intercept: bool = True,
    validation: Validation = None,
) -> LinearFit:
    """Minimise sum_i |r_i| / s + n sum_j p(|b_j|), where s is the `scale`.

    The parameters are those of `LADLasso` and its `fit`, with columns counted from 0.
    """
    penalisation = Penalisation(penalty, lam, gamma=gamma, validation=validation)
    penalisation.check(groups)
    design = design_of(X, y, fit_intercept, force=force)
    given_scale = None if isinstance(scale, str) else scale / design.y_scale
    if penalisation.is_off:
        design.require_enough_rows()
        coef, proven = lad_fit(design.Z, design.y)
        return _estimate(design, coef, given_scale, 0.0, proven)
    if lam != "auto":
        return _with_lam(design, _start(design), given_scale, penalisation)

    model = search(design.distinct()[0], SMOOTHED_LAD, resistant=False)
    if groups is not None:
        model = in_groups(model, SMOOTHED_LAD, group_numbers(design, groups))
        lam = 0.0  # a penalty could split a group
    elif shrink and not model.clear_cut:
        return _with_lam(design, model.coef, given_scale, Penalisation("lasso", "cv"))
    else:
        lam = penalisation.lam_at(1.0, len(design.y))
    return _sparse(design, model, given_scale, penalisation._replace(lam=lam))


def _start(design: Design) -> Vector:
    """The fit without a penalty or, where the rows are too few for that, the search's."""
    if 2 * len(design.Z) > len(design.y):
        sample, _ = design.distinct()
        if len(sample.Z) >= len(sample.y):
            return search(sample, SMOOTHED_LAD, resistant=False).coef
    return lad_fit(design.Z, design.y)[0]


def _with_lam(
    design: Design, coef: Vector, given_scale: float | None, penalisation: Penalisation
) -> LinearFit:
    """From this start, which also gives the scale and the adaptive lasso's factors."""
    scale = given_scale or _mad(design, design.residuals(coef), coef)
    if penalisation.is_tuned:
        coef, lam, proven = fit_on_path(design, None, scale, coef, penalisation)
        residuals = design.residuals(coef)
        weights, _ = weigh(residuals, scale, SMOOTHED_LAD)
        fit = shrunken_fit(design, coef, residuals, weights, scale, lam=lam)
        fit.converged = proven
        return fit
    penalty, factors = penalisation.terms(design, coef, scale)
    proven = minimise_penalised_lad(design.Z, design.y, penalty, factors, coef, scale)
    fit = _estimate(design, coef, scale, penalty.lam, proven)
    fit.searched = design.searched
    return fit


def _sparse(design: Design, model: Model, given_scale: float | None, penalisation: Penalisation) -> LinearFit:
    """The exact fit to the variables that the search has found."""
    part = design.only(model.kept)
    part_coef, _ = lad_fit(part.Z, part.y)
    scale = given_scale or _mad(part, part.residuals(part_coef), part_coef)
    penalty, factors = penalisation.terms(part, part_coef, scale)
    proven = minimise_penalised_lad(part.Z, part.y, penalty, factors, part_coef, scale)
    fit = _estimate(part, part_coef, scale, penalty.lam, proven)
    coef = np.zeros(len(design.Z))
    coef[model.kept] = part_coef
    allow_for_selection(fit, design, coef, fit.weights, scale, model.clear_cut)
    return fit


def _estimate(design: Design, coef: Vector, scale: float | None, lam: float, proven: bool) -> LinearFit:
    """The weights are only for display. They are those of Huber's loss."""
    residuals = design.residuals(coef)
    scale = scale or _mad(design, residuals, coef)
    design, coef = design.selected(coef)
    weights, _ = weigh(residuals, scale, SMOOTHED_LAD)
    covariance = lad_covariance(design.Z, residuals)
    return linear_fit(design, coef, residuals, weights, scale, covariance, proven, lam=lam, shrunken=False)


def _mad(design: Design, residuals: Vector, coef: Vector) -> float:
    """The MAD, less the zeros that the coefficients buy. Each copy of such a row is a zero too."""
    fitted = int(np.count_nonzero(coef))
    if _ROWS_PER_COEFFICIENT * fitted > len(residuals):
        residuals = design.distinct()[0].residuals(coef)
    return max(residual_mad(residuals, fitted), design.least_scale)
