"""The record that the built-in estimators return, and how it is made from a fit in the design's units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from simstudy.estimators.compiling import Matrix, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.covariance import in_user_units
from simstudy.estimators.tuning import OUTLYING
from simstudy.records import Fit, Floats

_NO_COVARIANCE = np.empty((0, 0))


class Uncertainty(NamedTuple):
    """The covariance of the coefficients of some standardised columns. The other fields are the design's."""

    covariance: Floats
    columns: np.ndarray
    centres: Floats
    scales: Floats

    def variance_at(self, X: Floats) -> Floats:
        """Of the fitted value of each row."""
        is_slope = self.columns >= 0
        columns = self.columns[is_slope]
        Z = np.ones((len(X), len(self.columns)))
        Z[:, is_slope] = (X[:, columns] - self.centres[columns]) / self.scales[columns]
        return np.sum(Z @ self.covariance * Z, axis=1).clip(0) * self.scales[-1] ** 2


class RejectedEnd(NamedTuple):
    """One end of a column at which nearly all rows are outliers: `flagged` of the `rows` from `border` on."""

    column: int
    is_upper: bool
    border: float
    flagged: int
    rows: int


@dataclass(kw_only=True)
class LinearFit(Fit):
    """A `Fit` with what a data analyst wants besides.

    `stderr` is 0 for a variable that was not selected. `extras` holds `scale`, and `lam` and `t` where the
    method has them.

    Attributes:
        weights: Each row's weight in the fit, from 0 to 1.
        intercept_stderr: The intercept's standard error.
        set_aside: The columns that add nothing, each with the earlier column that it repeats or None.
        searched: The columns among which variables were selected.
        selection: How they were selected under `lam: auto`. The standard errors then allow for it.
        blend: Each method's share of the reference fit, where the selection was by projection.
        uncertainty: For prediction intervals. It is None where the scale is that of out-of-fold errors.
        rejected_ends: Filled in for a user's own data.
        far_group: Likewise, how many outliers form a group that lies apart in several columns.
        frequencies: How often each row was seen, if a user gave that.
    """

    weights: Floats
    intercept_stderr: float = 0.0
    set_aside: dict[int, int | None] = field(default_factory=dict)
    searched: Sequence[int] | np.ndarray = ()
    selection: Literal["clear-cut", "stepwise", "projection"] | None = None
    blend: dict[str, float] = field(default_factory=dict)
    uncertainty: Uncertainty | None = None
    rejected_ends: Sequence[RejectedEnd] = ()
    far_group: int = 0
    frequencies: np.ndarray | None = None


def linear_fit(
    design: Design,
    coef: Vector,
    residuals: Vector,
    weights: Vector,
    scale: float,
    covariance: Matrix | None = None,
    converged: bool = True,
    **extras: float,
) -> LinearFit:
    """A fit in the user's units, from one in the design's.

    Args:
        design: The data, with at least the variables that are in the model.
        coef: One coefficient for each of its variables.
        residuals: Those by which rows are flagged as outliers.
        weights: Each row's weight in the fit.
        scale: Of the residuals.
        covariance: Of the coefficients, or None for a fit without standard errors.
        converged: Whether the solver did.
        **extras: What else to report.
    """
    units = design.columns, design.centres, design.scales
    slopes, errors, intercept, intercept_error = in_user_units(
        coef, _NO_COVARIANCE if covariance is None else covariance, *units
    )
    user_scale = float(scale * design.y_scale) if scale > design.exact_scale else 0.0
    fit = LinearFit(
        slopes,
        intercept,
        outliers=np.abs(residuals) > OUTLYING * scale,
        converged=converged,
        extras={"scale": user_scale, **extras},
        weights=weights,
        set_aside=design.set_aside,
    )
    if covariance is not None:
        fit.stderr = errors
        fit.intercept_stderr = intercept_error
        fit.df = max(len(weights) - len(coef), 1)
        fit.uncertainty = Uncertainty(covariance, *units)
    return fit
