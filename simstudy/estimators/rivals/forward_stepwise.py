"""Forward stepwise selection."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Indices, Matrix
from simstudy.estimators.criteria import Criterion, Validation
from simstudy.estimators.design import design_of
from simstudy.estimators.estimate import LinearFit
from simstudy.estimators.kernels.forward import forward_path
from simstudy.estimators.parameters import CRITERIA, builtin, whole_from
from simstudy.estimators.rivals.fitting import least_squares_fit

_WHOLE_GRAM_FROM = 1 / 4  # steps to a variable


@builtin(size=whole_from(0).also(*CRITERIA))
def fit_forward_stepwise(
    X: ArrayLike,
    y: ArrayLike,
    *,
    size: str | int = "cv",
    folds: int = 10,
    fit_intercept: bool = True,
    validation: Validation = None,
) -> LinearFit:
    """Least squares on `size` variables, each the one that lowered the sum of squares most when it entered.

    Args:
        X: One row for each observation.
        y: The response.
        size: The number of steps, or a criterion. Among too many variables to fit, that looks at up to n / 2.
        folds: For cross-validation.
        fit_intercept: Whether the model has one.
        validation: The pair (X, y) for tuning by validation.
    """
    design = design_of(X, y, fit_intercept, drop_redundant=False)
    p, n = design.Z.shape

    def path_of(rows: Indices, count: int) -> Matrix:
        """So many fits, from the one with no variable."""
        Z = design.Z.take(rows, axis=1)
        steps = min(design.intercept + count - 1, p, len(rows))
        path = np.zeros((steps + 1, p))
        gram = Z @ Z.T if len(path) > _WHOLE_GRAM_FROM * p else np.empty((0, 0))
        forward_path(Z, design.y[rows], gram, design.intercept, path)
        return path[design.intercept :]

    if isinstance(size, str):
        most = p if p < n - 1 else n // 2
        path = path_of(np.arange(n), most + 1)
        coef = path[Criterion(size, validation, int(folds)).choose(design, path, path_of)]
    else:
        coef = path_of(np.arange(n), int(size) + 1)[-1]
    return least_squares_fit(design.only(design.support(coef)))
