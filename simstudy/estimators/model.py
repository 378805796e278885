"""A sparse model of the search, the criterion that judges it, and the steps that improve it."""

from dataclasses import dataclass

import numpy as np

from simstudy.estimators.compiling import Indices, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.inliers import deviance, inlier_scale
from simstudy.estimators.kernels.losses import HUBER, TANGENT, Loss, weigh
from simstudy.estimators.kernels.stepwise import stepwise_pass
from simstudy.estimators.selection import prices
from simstudy.estimators.solvers.trimmed import least_trimmed_squares
from simstudy.records import Mask

SMOOTHED_LAD = Loss(HUBER, 0.75)  # |z| with its corner rounded off: selection needs a curvature
BOUNDED = Loss(TANGENT, 0.1, 2)  # about 90% efficient, and halves a row's weight at 2.3 scales
ROWS_PER_VARIABLE = 5  # that a high-breakdown fit needs, by Rousseeuw's rule of thumb
_PASSES = 20
_LEAST_ENTRANTS = 8
_SPARE_ROWS_PER_ENTRANT = 4
# Outliers can hide variables, so trimming is given at least so many, as far as rows allow.
_TRIMMED_VARIABLES = 9


@dataclass(slots=True)
class Model:
    """A sparse fit.

    Attributes:
        design: The data that it was fitted to.
        coef: One coefficient for each variable of the design.
        order: The forced variables, and then the best others by rank.
        evidence: The squared z-value that each of those others adds to the ones before it.
        size: How many of those others are in the model.
        left_out: The rows of the design that was searched which this one lacks, as being far out in x.
        clear_cut: Whether its variables stand out from all the rest.
    """

    design: Design
    coef: Vector
    order: Indices
    evidence: Vector
    size: int
    left_out: Mask | None = None
    clear_cut: bool = False

    @property
    def kept(self) -> Indices:
        """The variables in the model."""
        return self.leading(self.design.forced + self.size)

    def leading(self, count: int) -> Indices:
        return np.sort(self.order[:count])

    def scale_of(self, residuals: Vector) -> float:
        return scale_of(self.design, residuals, self.design.forced + self.size)

    def weights(self, loss: Loss) -> Vector:
        residuals = self.design.residuals(self.coef)
        return weigh(residuals, self.scale_of(residuals), loss)[0]

    def trimmed(self, h: int | None = None) -> tuple[Indices, Vector] | None:
        """The leading variables and their least trimmed squares fit to h rows, or None if they are too many.

        The default h has the highest breakdown point.
        """
        design = self.design
        n = len(design.y)
        least = min(_TRIMMED_VARIABLES, n // ROWS_PER_VARIABLE)
        variables = self.leading(max(design.forced + self.size, least))
        if not 0 < len(variables) <= n / 2:
            return None
        h = h or (n + len(variables)) // 2 + 1
        residuals = design.residuals(self.coef)
        step = least_trimmed_squares(design.Z[variables], residuals, h, design.exact_scale)
        return variables, self.coef[variables] + step


def scale_of(design: Design, residuals: Vector, fitted: int) -> float:
    """The scale of the inliers, for a fit with that many coefficients."""
    return max(inlier_scale(residuals, fitted, design.exact_scale), design.least_scale)


def misfit(design: Design, coef: Vector) -> float:
    """The normal deviance, in which every outlier costs the same."""
    residuals = design.residuals(coef)
    return deviance(residuals, scale_of(design, residuals, int(np.count_nonzero(coef))))


def cost_of(design: Design, coef: Vector) -> float:
    """The criterion of the search: the misfit, and a price for each variable."""
    size = np.count_nonzero(coef[design.forced :])
    return misfit(design, coef) + sum(prices(design)[:size].tolist())


def improved(design: Design, start: Vector, loss: Loss) -> Model:
    """Add and drop variables until the choice repeats."""
    coef = start.copy()
    size = int(np.count_nonzero(coef[design.forced :]))
    seen = {(coef != 0).tobytes()}
    for _ in range(_PASSES):
        spare_rows = len(design.y) - design.forced - size
        entrants = min(_LEAST_ENTRANTS + size // 2, spare_rows // _SPARE_ROWS_PER_ENTRANT)
        order, evidence, size = one_pass(design, coef, loss, max(entrants, 1), 0)
        choice = (coef != 0).tobytes()
        if choice in seen:
            break
        seen.add(choice)
    return Model(design, coef, order, evidence, size)


def one_pass(
    design: Design, coef: Vector, loss: Loss, entrants: int, least_size: int
) -> tuple[Indices, Vector, int]:
    """Offer that many variables to `coef`, in place. Returns a model's order, evidence and size."""
    return stepwise_pass(
        design.Z,
        design.y,
        coef,
        loss,
        design.least_scale,
        design.forced,
        prices(design),
        entrants,
        least_size,
    )
