"""The yardstick: a fit that is told the truth."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.design import design_of
from simstudy.estimators.estimate import LinearFit
from simstudy.estimators.families import FAMILIES, GAUSSIAN
from simstudy.estimators.parameters import FLAG, builtin
from simstudy.estimators.rivals.fitting import least_squares_fit
from simstudy.estimators.rivals.likelihood import likelihood_fit
from simstudy.records import Truth


@builtin(clean_rows=FLAG)
def fit_oracle(
    X: ArrayLike, y: ArrayLike, *, truth: Truth, clean_rows: bool = True, fit_intercept: bool = True
) -> LinearFit:
    """Least squares, or a family's maximum likelihood, on the true variables and the uncontaminated data.

    Args:
        X: The covariates.
        y: The responses.
        truth: Tells the true variables and the clean rows.
        clean_rows: Leave out contaminated rows. Where single cells were spoiled, use the unspoiled cells.
        fit_intercept: Whether the model has an intercept.
    """
    X = np.asarray(X)
    y = np.asarray(y)
    outliers = ~truth.clean if clean_rows else np.zeros(len(y), bool)
    rows = ~outliers
    if clean_rows and truth.unspoiled is not None:
        X = truth.unspoiled.X
        rows = np.ones(len(y), bool) if truth.unspoiled.clean is None else truth.unspoiled.clean
    columns = np.flatnonzero(truth.beta)
    known_X = X.take(columns, axis=1).compress(rows, axis=0)
    if truth.family == GAUSSIAN:
        design = design_of(known_X, y[rows], fit_intercept)
        design.require_enough_rows()
        fit = least_squares_fit(design)
    else:
        fit = likelihood_fit(known_X, y[rows], FAMILIES[truth.family], fit_intercept)

    coef = np.zeros(X.shape[1])
    stderr = np.zeros(X.shape[1])
    coef[columns] = fit.coef
    stderr[columns] = fit.stderr
    fit.coef = coef
    fit.stderr = stderr
    fit.outliers = outliers
    fit.weights = rows.astype(float)
    fit.set_aside = {}
    return fit
