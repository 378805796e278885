"""Penalised least squares as glmnet and ncvreg define and tune it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.criteria import Criterion, Validation, ridge_freedom
from simstudy.estimators.design import Design, design_of
from simstudy.estimators.estimate import LinearFit
from simstudy.estimators.kernels.losses import Loss
from simstudy.estimators.lam_path import PathFit
from simstudy.estimators.parameters import NON_NEGATIVE, SMOOTH_PENALTY, builtin
from simstudy.estimators.penalty import CONCAVE, Penalisation
from simstudy.estimators.rivals.fitting import (
    least_squares_fit,
    ordinary_least_squares,
    penalised_least_squares_fit,
    residual_deviation,
    selected_for_refit,
    smooth_fit,
    wants_refit,
    weights_on,
)
from simstudy.estimators.solvers.path import EXACT, FOR_TUNING, LeastSquaresPath, standard_deviations
from simstudy.estimators.solvers.smooth import smooth_path

_LEAST_L1_SHARE = 1e-3  # glmnet's, for the largest lam of a ridge
_WARM_START_STRIDE = 10  # of the path's lams, on the way to a given one


@builtin(penalty=SMOOTH_PENALTY, lam2=NON_NEGATIVE.also("auto"))
def fit_ls_lasso(
    X: ArrayLike,
    y: ArrayLike,
    *,
    penalty: str = "lasso",
    lam: str | float = "auto",
    l1_ratio: float = 0.5,
    gamma: float = 1.0,
    lam2: str | float = "auto",
    folds: int = 10,
    refit: str | bool = "auto",
    scale: str | float = "auto",
    fit_intercept: bool = True,
    validation: Validation = None,
) -> LinearFit:
    """Minimise sum_i r_i^2 / 2n + sum_j p(|b_j| sd_j), with `lam` chosen by cross-validation.

    Args:
        X: One row for each observation.
        y: The response.
        penalty, lam, l1_ratio, gamma, folds, validation: As `Penalisation` has them. auto is cv.
        lam2: For Zou and Hastie's elastic net. It fixes the ridge, and multiplies the slopes by 1 + lam2.
        refit: Whether to fit the selected variables again without the penalty.
        scale: In the units of y. With it, with log_n and for the adaptive lasso, `lam` is in MTE's units.
        fit_intercept: Whether the model has one.
    """
    penalisation = Penalisation(penalty, "cv" if lam == "auto" else lam, l1_ratio, gamma, folds, validation)
    penalisation.check()
    is_in_scales = scale != "auto" or lam == "log_n" or penalisation.is_adaptive
    if lam2 != "auto" and (penalty != "elastic_net" or l1_ratio != 0.5 or is_in_scales):
        raise ValueError(
            "lam2 needs the penalty elastic_net, and goes with none of l1_ratio, scale and log_n"
        )
    is_plain = penalisation.is_off and lam2 in ("auto", 0)
    design = design_of(X, y, fit_intercept, drop_redundant=is_plain or penalisation.is_adaptive)
    if is_plain:
        design.require_enough_rows()
        return least_squares_fit(design, lam=0.0)
    if is_in_scales:
        return _in_scales(design, penalisation, scale, refit)

    if isinstance(lam2, str):
        paths = Paths(design, penalty, penalisation.l1_share)
    else:
        paths = Paths(design, ridge=float(lam2))
    fit = paths.tuned(penalisation.criterion()) if penalisation.is_tuned else paths.at(float(lam))
    if wants_refit(refit):
        part, _ = selected_for_refit(design, fit.coef)
        return least_squares_fit(part, lam=fit.lam)
    return penalised_least_squares_fit(design, fit.coef, fit.converged, lam=fit.lam)


def _in_scales(
    design: Design, penalisation: Penalisation, scale: str | float, refit: str | bool
) -> LinearFit:
    """Least squares or, with too few rows, the lasso supplies the scale and the adaptive lasso's factors."""
    if len(design.Z) < len(design.y):
        start = ordinary_least_squares(design)
    else:
        start = Paths(design).tuned(Criterion("cv")).coef
    spread = residual_deviation(design, start) if isinstance(scale, str) else scale / design.y_scale
    return smooth_fit(design, Loss(), spread, start, penalisation, refit)


@dataclass
class Paths:
    """glmnet's and ncvreg's paths, in the design's units.

    Attributes:
        design: The data.
        penalty: Its name.
        l1_share: The share of lam that falls on |b|.
        ridge: Zou and Hastie's fixed one.
    """

    design: Design
    penalty: str = "lasso"
    l1_share: float = 1.0
    ridge: float = 0.0

    def __post_init__(self) -> None:
        self._all_rows = np.arange(len(self.design.y))
        self.whole = self.problem(self._all_rows)

    def problem(self, rows: Indices) -> LeastSquaresPath:
        design = self.design
        weights = weights_on(rows, len(design.y))
        return LeastSquaresPath(design.Z, design.y, weights, design.unit_factors(), standardise=True)

    def lams(self, count: int = 100) -> Vector:
        """From the least that gives the empty model, down to a share of it that depends on the shape."""
        p, n = self.design.Z.shape
        is_wide = p - self.design.intercept > n
        if self.l1_share == 0:
            least = 1e-7  # glmnet's ridge ends too early for a strong signal, and loses to least squares
        elif self.penalty in CONCAVE:
            least = 0.05 if is_wide else 1e-3
        else:
            least = 0.01 if is_wide else 1e-4
        largest = (self.whole.largest_l1 or 1.0) / max(self.l1_share, _LEAST_L1_SHARE)
        return largest * np.geomspace(1, least, count)

    def at(self, lam: float) -> PathFit:
        """The fit at this lam, which is in the units of y."""
        last = lam / self.design.y_scale
        lams = self.lams()
        lams = np.append(lams[lams > last], last)
        if self.penalty in CONCAVE:  # the optimum depends on the way there
            path, converged = self._solve_concave(lams, self._all_rows, None, EXACT)
            return PathFit(path[-1], float(lam), converged)
        path = self._solve(lams[::-_WARM_START_STRIDE][::-1], self._all_rows, tolerance=EXACT)
        return PathFit(path[-1], float(lam), True)

    def tuned(self, criterion: Criterion) -> PathFit:
        lams = self.lams()
        has_ridge = self.l1_share < 1 or self.ridge > 0
        most = None if has_ridge else criterion.largest_model(self.design)
        path = self._solve(lams, self._all_rows, most)

        def freedom() -> Vector:
            Z, _, _ = self._standardised(self._all_rows)
            return ridge_freedom(Z, path, self._l2s(lams, self.whole))

        def refit(rows: Indices, count: int) -> Matrix:
            return self._solve(lams[:count], rows)

        best = criterion.choose(self.design, path, refit, freedom if has_ridge else None)
        return self.at(lams[best] * self.design.y_scale)

    def _solve(
        self, lams: Vector, rows: Indices, most: int | None = None, tolerance: float = FOR_TUNING
    ) -> Matrix:
        """The coefficients at each lam, for these observations."""
        if self.penalty in CONCAVE:
            return self._solve_concave(lams, rows, most, tolerance)[0]
        problem = self.whole if rows is self._all_rows else self.problem(rows)
        path = problem.solve(lams * self.l1_share, self._l2s(lams, problem), most=most, tolerance=tolerance)
        if self.ridge:
            first_slope = self.design.intercept
            means = self.design.Z[first_slope:, rows].mean(axis=1, keepdims=True)
            path[:, :first_slope] -= self.ridge * path[:, first_slope:] @ means
            path[:, first_slope:] *= 1 + self.ridge
        return path

    def _l2s(self, lams: Vector, problem: LeastSquaresPath) -> Vector:
        """glmnet standardises y, which divides its ridge by y's spread."""
        return self.ridge + lams * (1 - self.l1_share) / (problem.spread or 1.0)

    def _standardised(self, rows: Indices) -> tuple[Matrix, Vector, Vector]:
        """These observations, and the means and standard deviations that were taken out of them."""
        Z = self.design.Z.take(rows, axis=1)
        means = self.design.intercept * Z.mean(axis=1)
        spreads = standard_deviations(Z, np.ones(len(rows)))
        return (Z - means[:, None]) / spreads[:, None], means, spreads

    def _solve_concave(
        self, lams: Vector, rows: Indices, most: int | None, tolerance: float
    ) -> tuple[Matrix, bool]:
        design = self.design
        p = len(design.Z)
        Z, means, spreads = self._standardised(rows)
        level = design.intercept * design.y[rows].mean()
        y = design.y[rows] - level
        tolerance *= (y @ y) / len(y)
        if len(y) > 2 * p:
            Z, y = _compressed(Z, y)
        kind = CONCAVE[self.penalty]
        no_ridge = np.zeros(len(lams))
        path, converged = smooth_path(
            Z, y, Loss(), kind, np.ones(p), lams, no_ridge, np.zeros(p), most or p, tolerance
        )
        path /= spreads
        path[:, : design.intercept] = (level - path @ means)[:, None]
        return path, converged


def _compressed(Z: Matrix, y: Vector) -> tuple[Matrix, Vector]:
    """As many observations as variables, which give the same mean squares up to a constant."""
    p, n = Z.shape
    values, vectors = np.linalg.eigh(Z @ Z.T / n)
    in_range = values > 1e-14 * values[-1:]
    roots = np.sqrt(np.where(in_range, values * p, 0.0))
    small_Z = vectors * roots
    small_Z[~Z.any(axis=1)] = 0  # the eigenvectors' rounding must not turn a constant into a variable
    products = p / n * (Z @ y) @ vectors
    return small_Z, products / np.where(in_range, roots, np.inf)
