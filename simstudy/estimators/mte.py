"""Penalised maximum tangent likelihood (Li, Qin, Li and Yu)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Indices, Vector
from simstudy.estimators.criteria import Validation
from simstudy.estimators.design import Design, design_of
from simstudy.estimators.estimate import LinearFit, linear_fit
from simstudy.estimators.inference import allow_for_selection, resistant_covariance, shrunken_fit
from simstudy.estimators.kernels.covariance import sandwich
from simstudy.estimators.kernels.losses import TANGENT, Loss, weigh
from simstudy.estimators.kernels.penalties import Penalty
from simstudy.estimators.lam_path import fit_on_path
from simstudy.estimators.model import BOUNDED, Model, scale_of
from simstudy.estimators.parameters import (
    COEFFICIENTS,
    RIDGES,
    SMOOTH_PENALTY,
    Start,
    at_least,
    builtin,
    whole_from,
)
from simstudy.estimators.penalty import Penalisation
from simstudy.estimators.projection import projected
from simstudy.estimators.reference import needs_reference, reference_fit
from simstudy.estimators.search import group_numbers, in_groups, search
from simstudy.estimators.selection import prices
from simstudy.estimators.solvers.lad import lad_fit
from simstudy.estimators.solvers.smooth import FINE, ROUGH, minimise_smooth
from simstudy.estimators.tuning import least_scale_for_steps, min_variance_t, most_efficient_t, usual_t
from simstudy.records import Mask

_RESCALINGS = 10
_SETTLED_SCALE = 0.03  # its relative change
# The pilot of a given lam has all the variables, if they are no more than these.
_PILOT_VARIABLES = 200
_PILOT_SHARE = 0.1  # of the rows


@builtin(
    t=at_least(0).also("auto", "min_variance"),
    order=whole_from(1),
    start=COEFFICIENTS.also("auto", "lad"),
    penalty=SMOOTH_PENALTY,
)
def fit_mte(
    X: ArrayLike,
    y: ArrayLike,
    *,
    t: str | float = "auto",
    order: int = 2,
    start: Start = "auto",
    refit: str | bool = "auto",
    scale: str | float = "auto",
    penalty: str = "adaptive_lasso",
    lam: str | float = "auto",
    l1_ratio: float = 0.5,
    gamma: float = 1.0,
    shrink: str | bool = "auto",
    force: Sequence[int] | None = None,
    groups: Sequence[object] | None = None,
    fit_intercept: bool = True,
    validation: Validation = None,
) -> LinearFit:
    """Maximise sum_i ln_t(phi(r_i / s)) / w_0 - n sum_j p(|b_j|).

    ln_t is the logarithm above t and its Taylor expansion of that `order` below, phi is the standard normal
    density, s is the `scale`, and w_0 is the weight of a zero residual (1 unless t > phi(0)). The parameters
    are those of `MTELasso` and its `fit`, with columns counted from 0.
    """
    if lam == "auto" and penalty in RIDGES:
        lam = "cv"
    penalisation = Penalisation(penalty, lam, l1_ratio, gamma, validation=validation)
    penalisation.check(groups)
    design = design_of(X, y, fit_intercept, force=force)
    problem = _Problem(design, t, int(order), scale, start)
    if penalisation.is_off:
        design.require_enough_rows()
        return problem.unpenalised()
    if lam != "auto":
        return problem.with_lam(penalisation, refit != "auto" and bool(refit))

    model = problem.search(problem.sample)
    numbers = None
    if groups is not None:
        numbers = group_numbers(design, groups)
        model = in_groups(model, BOUNDED, numbers)
    is_default = penalisation.is_adaptive and refit == "auto" and scale == "auto" and problem.resistant
    if shrink and is_default and needs_reference(problem.sample, model):
        return problem.by_projection(model, numbers)
    return problem.sparse(model, penalisation, bool(refit) or groups is not None)


@dataclass(slots=True)
class _Solution:
    """A fit in the units of its design."""

    design: Design
    coef: Vector
    residuals: Vector
    scale: float
    loss: Loss = BOUNDED
    converged: bool = True


class _Problem:
    """One data set and the parameters of the loss.

    Attributes:
        design: All the rows, to which the last step is fitted.
        sample: One of each row that has copies. Every choice is made on these.
        sources: The place in `sample` of each row, or None if there are no copies.
        resistant: Whether the fit has a high breakdown point.
        left_out: The rows of `sample` that the search has left out, as being far out in x.
    """

    def __init__(self, design: Design, t: str | float, order: int, scale: str | float, start: Start) -> None:
        self.design = design
        self.sample, self.sources = design.distinct()
        self.t = t
        self.order = order
        self.given_scale = None if isinstance(scale, str) else scale / design.y_scale
        self.start = _given_start(design, start)
        # Least squares, which t = 0 asks for, leaves no row out.
        self.resistant = isinstance(start, str) and start == "auto" and t != 0
        self.left_out: Mask | None = None

    def search(self, design: Design) -> Model:
        model = search(design, BOUNDED, self.resistant, self.start)
        if self._raise_least_scale(model.design, model.coef):
            design.least_scale = self.sample.least_scale
            model = search(design, BOUNDED, self.resistant, self.start)
        self.left_out = model.left_out
        return model

    def unpenalised(self) -> LinearFit:
        model = self.search(self.sample.with_all_forced())
        solution = self._refitted(self._at(model.design, model.coef))
        return self._with_left_out_rows(self._estimate(solution, 0.0))

    def sparse(self, model: Model, penalisation: Penalisation, refit: bool) -> LinearFit:
        """Without `refit`, the penalty shrinks each selected variable by about 1 / z standard errors."""
        n = len(model.design.y)
        kept = model.kept
        solution = self._at(model.design.only(kept), model.coef[kept])
        if refit:
            price = prices(model.design).item(model.size) if len(kept) < len(model.coef) else math.log(n)
            lam = penalisation.lam_at(price, n)
            solution = self._refitted(solution)
        else:
            lam = penalisation.lam_at(1.0, n)
            solution = self._settled(solution)
            terms = penalisation._replace(lam=lam).terms(solution.design, solution.coef, solution.scale)
            solution = self._solve(self._with_copies(solution), *terms, FINE)
        fit = self._estimate(solution, lam)
        design = model.design if self.sources is None else self._fitted_rows_of(self.design)
        coef = np.zeros(len(model.coef))
        coef[kept] = solution.coef
        allow_for_selection(fit, design, coef, fit.weights, solution.scale, model.clear_cut)
        return self._with_left_out_rows(fit)

    def by_projection(self, model: Model, groups: Indices | None) -> LinearFit:
        """The smallest model that reproduces a cross-validated reference fit."""

        def loss_rule(errors: Vector, scale: float) -> Loss:
            if self.t == "auto":
                return Loss(TANGENT, usual_t(self.order), self.order)
            # The first residuals are those of the search's rows, and the later ones those of all rows.
            design = model.design if len(errors) == len(model.design.y) else self.sample
            return self._tuned_loss(_Solution(design, model.coef, errors, scale))

        sources = np.arange(len(self.design.y)) if self.sources is None else self.sources
        counts = np.bincount(sources).astype(float)
        reference = reference_fit(self.sample, counts, model, loss_rule, dense=groups is not None)
        coef = projected(self.sample, counts, reference, groups)
        average = reference.average
        weights = reference.weights[sources]
        tuning = {"lam": average.l1 / reference.scale, "t": reference.loss.tuning}
        fit = shrunken_fit(self.design, coef, average.errors[sources], weights, reference.scale, **tuning)
        fit.outliers = np.asarray(fit.outliers) | (weights == 0)
        fit.selection = "projection"
        fit.blend = {method: choice.share for method, choice in average.choices.items()}
        fit.uncertainty = None
        return fit

    def with_lam(self, penalisation: Penalisation, refit: bool) -> LinearFit:
        """The plain estimator, at a lam that is given or that a criterion chooses."""
        pilot = self._with_copies(self._pilot())
        design = pilot.design
        if penalisation.is_tuned and pilot.scale <= design.exact_scale:
            # No shrinking can improve on an exact fit.
            return self.sparse(self.search(self.sample), penalisation, refit=True)
        is_on_path = penalisation.is_tuned or penalisation.penalty in RIDGES
        if is_on_path:
            loss = self._tuned_loss(pilot)
            coef, lam, converged = fit_on_path(design, loss, pilot.scale, pilot.coef, penalisation)
            solution = _Solution(design, coef, design.residuals(coef), pilot.scale, loss, converged)
        else:
            penalty, factors = penalisation.terms(design, pilot.coef, pilot.scale)
            solution = self._solve(pilot, penalty, factors, FINE)
            lam = penalty.lam
        if refit:
            solution = self._refitted_selection(solution)
        fit = self._estimate(solution, lam, shrunken=is_on_path and not refit)
        fit.searched = design.searched
        return self._with_left_out_rows(fit)

    def _raise_least_scale(self, design: Design, coef: Vector) -> bool:
        """Keep the scale from falling below the rounding of a response in whole steps. Says if it had to."""
        if self.given_scale is not None:
            return False
        floor = least_scale_for_steps(design, coef)
        if floor:
            self.design.least_scale = floor
            self.sample.least_scale = floor
        return bool(floor)

    def _pilot(self) -> _Solution:
        """Where rows abound, the unpenalised fit supplies the scale, and refines a start of our own."""
        p, n = self.sample.Z.shape
        rows_abound = 2 * p <= n
        if self.start is not None:
            self._raise_least_scale(self.sample, self.start)
            pilot = self._at(self.sample, self.start)
            if rows_abound and self.given_scale is None:
                pilot.scale = self._settled(pilot).scale
            return pilot
        has_few_variables = p <= min(_PILOT_SHARE * n, _PILOT_VARIABLES)
        model = self.search(self.sample.with_all_forced() if has_few_variables else self.sample)
        model.design.forced = self.sample.forced
        pilot = self._at(model.design, model.coef)
        if rows_abound:
            return self._without_penalty(self._settled(pilot), FINE)
        return pilot

    def _at(self, design: Design, coef: Vector) -> _Solution:
        residuals = design.residuals(coef)
        scale = self.given_scale or scale_of(design, residuals, int(np.count_nonzero(coef)))
        return _Solution(design, coef, residuals, scale)

    def _tuned_loss(self, solution: _Solution) -> Loss:
        if self.t == "auto":
            fitted = int(np.count_nonzero(solution.coef))
            t = most_efficient_t(solution.residuals, solution.scale, fitted, self.order)
        elif self.t == "min_variance":
            active, _ = solution.design.selected(solution.coef)
            t = min_variance_t(active.Z, solution.residuals, solution.scale, self.order)
        else:
            t = float(self.t)
        return Loss(TANGENT, t, self.order)

    def _solve(self, solution: _Solution, penalty: Penalty, factors: Vector, tolerance: float) -> _Solution:
        """Tune t and descend, with the scale held fixed. The published rule tunes again until t repeats."""
        design = solution.design
        scale = solution.scale
        loss = self._tuned_loss(solution)
        tried = []
        while loss not in tried:
            tried.append(loss)
            coef, converged = minimise_smooth(design, solution.coef, scale, loss, penalty, factors, tolerance)
            solution = _Solution(design, coef, design.residuals(coef), scale, loss, converged)
            if self.t == "min_variance":
                loss = self._tuned_loss(solution)
        return solution

    def _without_penalty(self, solution: _Solution, tolerance: float) -> _Solution:
        return self._solve(solution, Penalty(), np.zeros(len(solution.coef)), tolerance)

    def _settled(self, solution: _Solution) -> _Solution:
        """Roughly fit every variable of the design, estimating the scale again until it settles."""
        for _ in range(_RESCALINGS):
            before = solution.scale
            solution = self._without_penalty(solution, ROUGH)
            if self.given_scale is None:
                solution.scale = scale_of(solution.design, solution.residuals, len(solution.coef))
            if abs(solution.scale - before) <= _SETTLED_SCALE * before:
                break
        return solution

    def _refitted(self, solution: _Solution) -> _Solution:
        return self._without_penalty(self._with_copies(self._settled(solution)), FINE)

    def _refitted_selection(self, penalised: _Solution) -> _Solution:
        sample = self.sample
        if self.left_out is not None:
            sample = sample.only_rows((~self.left_out).nonzero()[0])
        sample, coef = sample.selected(penalised.coef)
        sample.require_enough_rows()
        solution = self._refitted(_Solution(sample, coef, sample.residuals(coef), penalised.scale))
        solution.converged &= penalised.converged
        return solution

    def _fitted_rows(self) -> Mask | None:
        """Those of `design`, or None for all."""
        if self.left_out is None:
            return None
        if self.sources is None:
            return ~self.left_out
        return ~self.left_out[self.sources]

    def _fitted_rows_of(self, design: Design) -> Design:
        fitted = self._fitted_rows()
        return design if fitted is None else design.only_rows(fitted.nonzero()[0])

    def _with_copies(self, solution: _Solution) -> _Solution:
        if self.sources is None:
            return solution
        design = self._fitted_rows_of(self.design.only(self.design.places_of(solution.design)))
        return _Solution(design, solution.coef, design.residuals(solution.coef), solution.scale)

    def _estimate(self, solution: _Solution, lam: float, shrunken: bool = False) -> LinearFit:
        residuals = solution.residuals
        scale = solution.scale
        weights, curvatures = weigh(residuals, scale, solution.loss)
        if not weights.max() > 0:
            raise ValueError("every row is an outlier: the scale is too small, or the penalty too strong")
        if shrunken:
            fit = shrunken_fit(solution.design, solution.coef, residuals, weights, scale)
        else:
            design, coef = solution.design.selected(solution.coef)
            if self.resistant:
                covariance = resistant_covariance(design, coef, residuals, weights, curvatures, scale)
            else:
                covariance = sandwich(design.Z, residuals, weights, curvatures)
            fit = linear_fit(design, coef, residuals, weights, scale, covariance)
        fit.converged = solution.converged
        fit.extras |= {"lam": float(lam), "t": solution.loss.tuning, "shrunken": shrunken}
        return fit

    def _with_left_out_rows(self, fit: LinearFit) -> LinearFit:
        """They get no weight, and count as outliers."""
        fitted = self._fitted_rows()
        if fitted is not None:
            weights = np.zeros(len(fitted))
            weights[fitted] = fit.weights
            outliers = ~fitted
            outliers[fitted] = fit.outliers
            fit.weights = weights
            fit.outliers = outliers
        return fit


def _given_start(design: Design, start: Start) -> Vector | None:
    if not isinstance(start, str):
        return design.standardised(start)
    if start == "lad" and len(design.Z) < len(design.y):
        return lad_fit(design.Z, design.y)[0]
    return None
