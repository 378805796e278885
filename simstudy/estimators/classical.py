"""statsmodels' unpenalised M and MM estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import HuberT, TukeyBiweight
from statsmodels.robust.resistant_linear_model import RLMDetSMM
from statsmodels.robust.robust_linear_model import RLM

from simstudy.estimators.design import Design, design_of
from simstudy.estimators.estimate import Estimate
from simstudy.estimators.family import Solution
from simstudy.estimators.inference import estimate_of
from simstudy.estimators.parameters import checked
from simstudy.estimators.penalty import require_enough_rows

_ITERATIONS = 200
_MM_ITERATIONS = 50  # fixed by statsmodels


@checked
def fit_m(X: ArrayLike, y: ArrayLike, *, norm: str = "huber", fit_intercept: bool = True) -> Estimate:
    """`RLM` with Huber's or Tukey's loss at 95% efficiency, from least squares, with the MAD as the scale."""
    design = design_of(X, y, fit_intercept)
    require_enough_rows(design)
    loss = HuberT() if norm == "huber" else TukeyBiweight()
    return _estimate(design, RLM(design.y, design.Z.T, M=loss).fit(maxiter=_ITERATIONS), _ITERATIONS)


@checked
def fit_mm(X: ArrayLike, y: ArrayLike, *, fit_intercept: bool = True) -> Estimate:
    """`RLMDetSMM`: Tukey's loss at 95% efficiency, from a deterministic S-estimate and with its scale."""
    design = design_of(X, y, fit_intercept)
    require_enough_rows(design)
    model = RLMDetSMM(design.y, design.Z.T, col_indices=np.arange(design.intercept, len(design.Z)))
    return _estimate(design, model.fit(scale_binding=True), _MM_ITERATIONS)


def _estimate(design: Design, results: Any, iterations: int) -> Estimate:
    coef = np.array(results.params)
    converged = results.fit_history["iteration"] < iterations
    solution = Solution(design, coef, design.residuals(coef), results.scale, converged=converged)
    covariance = np.array(results.cov_params(), order="C")
    return estimate_of(solution, design, coef, covariance, solution.residuals, results.weights)
