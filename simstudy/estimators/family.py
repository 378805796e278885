"""What sets one penalised estimator apart from another, and the fit that it is working on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simstudy.estimators.compiling import Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.inliers import inlier_scale
from simstudy.estimators.kernels.losses import Loss
from simstudy.estimators.kernels.order import residual_mad

LEAST_SQUARES = Loss()


@dataclass(slots=True)
class Solution:
    """A fit in the units of its design."""

    design: Design
    coef: Vector
    residuals: Vector
    scale: float
    loss: Loss = LEAST_SQUARES
    converged: bool = True
    lam: float = 0.0


@dataclass(slots=True)
class Family:
    """A start for designs with few variables, a rule for the scale, and a rule that tunes the loss to a fit.

    `screening` is the loss that guides the search for a sparse start. With `resists_leverage`, rows can be
    left out for their place in x. With `retunes`, the loss is tuned again as the fit moves, until it repeats.
    """

    start: Callable[[Design], Vector]
    estimated_scale: Callable[[Design, Vector, int], float]
    loss: Callable[[Solution], Loss]
    screening: Loss
    given_scale: str | float = "auto"
    resists_leverage: bool = False
    retunes: bool = False

    def scale(self, design: Design, residuals: Vector, fitted: int) -> float:
        if isinstance(self.given_scale, str):
            return self.spread(design, residuals, fitted)
        return self.given_scale / design.y_scale

    def spread(self, design: Design, residuals: Vector, fitted: int) -> float:
        """The scale of these residuals, even where the errors' own is given."""
        return max(self.estimated_scale(design, residuals, fitted), design.least_scale)

    def solution_at(self, design: Design, coef: Vector) -> Solution:
        residuals = design.residuals(coef)
        return Solution(design, coef, residuals, self.scale(design, residuals, int(np.count_nonzero(coef))))


def scale_of_inliers(design: Design, residuals: Vector, fitted: int) -> float:
    return inlier_scale(residuals, fitted, design.exact_scale)


def median_scale(_: Design, residuals: Vector, fitted: int) -> float:
    return residual_mad(residuals, fitted)


def standard_deviation(_: Design, residuals: Vector, fitted: int) -> float:
    return float(np.sqrt(residuals @ residuals / max(len(residuals) - fitted, 1)))
