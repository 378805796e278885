"""The relaxed lasso, in the simple form of Hastie, Tibshirani and Tibshirani (2020)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.criteria import Criterion, Validation
from simstudy.estimators.design import design_of
from simstudy.estimators.estimate import LinearFit
from simstudy.estimators.parameters import CRITERIA, NON_NEGATIVE, between, builtin
from simstudy.estimators.rivals.fitting import penalised_least_squares_fit
from simstudy.estimators.rivals.ls_lasso import Paths
from simstudy.estimators.solvers.path import FOR_TUNING, LeastSquaresPath

_LAMS = 50
_GAMMAS = np.linspace(1, 0, 10)


@builtin(lam=NON_NEGATIVE.also(*CRITERIA), gamma=between(0, 1).also("auto"))
def fit_relaxed_lasso(
    X: ArrayLike,
    y: ArrayLike,
    *,
    lam: str | float = "cv",
    gamma: str | float = "auto",
    folds: int = 10,
    fit_intercept: bool = True,
    validation: Validation = None,
) -> LinearFit:
    """`gamma` times the lasso, plus 1 - `gamma` times least squares on the lasso's variables.

    Args:
        X: One row for each observation.
        y: The response.
        lam: glmnet's lambda, or a criterion.
        gamma: A number, or auto for the criterion of `lam`. Beside a given `lam` that is cross-validation.
        folds: For cross-validation.
        fit_intercept: Whether the model has one.
        validation: The pair (X, y) for tuning by validation.
    """
    design = design_of(X, y, fit_intercept, drop_redundant=False)
    paths = Paths(design)
    lams = paths.lams(_LAMS) if isinstance(lam, str) else np.array([lam / design.y_scale])
    gammas = _GAMMAS if isinstance(gamma, str) else np.array([float(gamma)])

    def refit(rows: Indices, count: int) -> Matrix:
        problem = paths.problem(rows)
        lassos = problem.solve(lams[: math.ceil(count / len(gammas))], tolerance=FOR_TUNING)
        return _blends(problem, lassos, gammas)

    best = 0
    if len(lams) * len(gammas) > 1:
        criterion = Criterion(lam if isinstance(lam, str) else "cv", validation, int(folds))
        path = _blends(paths.whole, paths.whole.solve(lams, tolerance=FOR_TUNING), gammas)
        best = criterion.choose(design, path, refit)
    lam_place, gamma_place = divmod(best, len(gammas))
    lasso = paths.whole.solve(lams[: lam_place + 1])[-1:]
    [coef] = _blends(paths.whole, lasso, gammas[[gamma_place]])
    tuning = {"lam": float(lams[lam_place] * design.y_scale), "gamma": float(gammas[gamma_place])}
    return penalised_least_squares_fit(design, coef, True, **tuning)


def _blends(problem: LeastSquaresPath, lassos: Matrix, gammas: Vector) -> Matrix:
    """One row for each lasso and, within it, for each gamma."""
    steps = problem.refitted(lassos) - lassos
    used = np.flatnonzero(lassos.any(axis=0) | steps.any(axis=0))
    blends = np.zeros((len(lassos), len(gammas), lassos.shape[1]))
    blends[..., used] = lassos[:, None, used] + (1 - gammas[:, None]) * steps[:, None, used]
    return blends.reshape(-1, lassos.shape[1])
