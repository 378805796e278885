"""Sparse least trimmed squares (Alfons, Croux and Gelper 2013), as robustHD defines and reweights it."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.criteria import Criterion, Validation
from simstudy.estimators.design import design_of
from simstudy.estimators.estimate import LinearFit, linear_fit
from simstudy.estimators.parameters import FLAG, between, builtin
from simstudy.estimators.penalty import Penalisation
from simstudy.estimators.rivals.fitting import weights_on
from simstudy.estimators.rivals.trimming import CUTOFF, Trimming


@builtin(keep=between(0.5, 1), reweight=FLAG)
def fit_sparse_lts(
    X: ArrayLike,
    y: ArrayLike,
    *,
    keep: float = 0.75,
    reweight: bool = True,
    penalty: str = "lasso",
    lam: str | float = "auto",
    gamma: float = 1.0,
    folds: int = 5,
    scale: str | float = "auto",
    fit_intercept: bool = True,
    validation: Validation = None,
) -> LinearFit:
    """Minimise the sum of the h = `keep` n smallest r_i^2, plus h lam sum_j |b_j| length_j.

    Each length is that of a column on those h rows.

    Args:
        X: One row for each observation.
        y: The response.
        keep: The share of the rows that the raw fit keeps.
        reweight: Whether the lasso is then fitted to the rows within 2.24 scales.
        penalty, lam, gamma, folds, validation: As `Penalisation` has them. auto is bic.
        scale: In the units of y. With it, with log_n and for the other penalties, `lam` is in MTE's units.
        fit_intercept: Whether the model has one.
    """
    rule = "bic" if lam == "auto" else lam
    penalisation = Penalisation(penalty, rule, gamma=gamma, folds=folds, validation=validation)
    penalisation.check()
    design = design_of(X, y, fit_intercept, drop_redundant=penalisation.is_off or penalisation.is_adaptive)
    problem = Trimming(design, design.unit_factors(), float(keep), bool(reweight))
    if penalisation.is_off:
        design.require_enough_rows()
        rule = 0.0
    elif scale != "auto" or lam == "log_n" or penalty != "lasso":
        problem, given_lam = _in_scales(problem, penalisation, scale)
        if not penalisation.is_tuned:
            rule = given_lam

    if isinstance(rule, str):
        lam, fit = problem.tuned(penalisation.criterion())
    else:
        lam = float(rule)
        fit = problem.finish(lam, problem.search(lam)[0])
    residuals = design.residuals(fit.coef)
    weights = weights_on(fit.rows, len(design.y))
    estimate = linear_fit(design, fit.coef, residuals, weights, fit.scale, lam=lam)
    estimate.outliers = np.abs(residuals) > CUTOFF * fit.scale
    return estimate


def _in_scales(problem: Trimming, penalisation: Penalisation, scale: str | float) -> tuple[Trimming, float]:
    """The problem in MTE's units, and its lam unless that is to be tuned.

    The default fit supplies the scale and the adaptive lasso's factors, where they are needed.
    """
    design = problem.design
    start = np.zeros(len(design.Z))
    if isinstance(scale, str) or penalisation.is_adaptive:
        _, default = replace(problem, reweight=True).tuned(Criterion("bic"))
        start = default.coef
    spread = default.scale if isinstance(scale, str) else scale / design.y_scale
    penalty, factors = penalisation.terms(design, start, spread)
    return replace(problem, factors=factors, kind=penalty.kind, scale=spread, start=start), penalty.lam
