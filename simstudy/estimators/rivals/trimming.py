"""The search for sparse least trimmed squares, at one lam and along a path."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.criteria import Criterion
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.penalties import L1, Penalty, penalty_slopes
from simstudy.estimators.kernels.trimmed_lasso import concentrate_lassos, fit_samples, lasso_on_rows
from simstudy.estimators.solvers.path import EXACT
from simstudy.estimators.solvers.trimmed import central_rows

_NORMAL = NormalDist()
CUTOFF = _NORMAL.inv_cdf(0.9875)  # in scales

_STARTS = 80
_ROWS_PER_START = 3
_KEPT_FITS = 5
_STEPS = 40
# The random starts are compared on a sample of so many rows.
_SAMPLE = 400
_SAMPLE_PER_VARIABLE = 4

_ROUNDS_OF_SHAKING = 100
_SHAKES = 10  # in a round
_SHAKEN_SHARES = (0.3, 0.55, 0.8)  # of a fit's rows, in turn
# Shaking ends after so many idle rounds, and so many more for a fit that has as many variables as rows.
_PATIENCE = 1.98
_PATIENCE_IF_SATURATED = 33

_LAMS = 40
_SEARCHED_LAMS = (20, 33, 38)  # places on the path
_ROWS_PER_COEFFICIENT = 10  # from which the path ends at 0
_TANGENTS = 200  # times that a concave penalty is replaced by its tangent
_SETTLED = 1e-8  # in scales


class TrimmedFit(NamedTuple):
    coef: Vector
    scale: float
    rows: Indices


@dataclass
class Trimming:
    """The problem at any lam.

    Attributes:
        design: The data.
        factors: Each coefficient's share of the penalty.
        keep: The share of the rows that the raw fit keeps.
        reweight: Whether the result is fitted to the rows that the raw fit does not reject.
        kind: Of the penalty.
        scale: If it is 0, lam is robustHD's lambda. Otherwise lam is in MTE's units, with this scale.
        start: A fit to start from, and at which a concave penalty is first replaced by its tangent.
    """

    design: Design
    factors: Vector
    keep: float = 0.75
    reweight: bool = True
    kind: int = L1
    scale: float = 0.0
    start: Vector | None = None

    @property
    def h(self) -> int:
        return math.ceil(self.keep * len(self.design.y) - 1e-9)

    @property
    def _normalise(self) -> bool:
        """robustHD scales each column on the rows that are kept."""
        return self.scale == 0

    def tuned(self, criterion: Criterion) -> tuple[float, TrimmedFit]:
        """The lam that the criterion chooses, and the fit there."""
        lams = self._lams()
        raw = self._raw_path(lams, criterion.largest_model(self.design))
        fits = [self.finish(lam, coef) for lam, coef in zip(lams, raw, strict=False)]
        deviances = 2 * len(self.design.y) * np.log([fit.scale for fit in fits])
        criterion = replace(criterion, error=_trimmed_square, deviance=lambda _: deviances)

        def refit(rows: Indices, count: int) -> Matrix:
            part = replace(self, design=self.design.only_rows(rows))
            path = part._raw_path(lams[:count], len(self.factors))
            return np.array([part.finish(lam, coef).coef for lam, coef in zip(lams, path, strict=False)])

        best = criterion.choose(self.design, np.array([fit.coef for fit in fits]), refit)
        lam = float(lams[best])
        if lam == 0:  # a search without the penalty would give up its resistance to leverage
            return lam, fits[best]
        return lam, self.finish(lam, self.search(lam, raw[best][None])[0])

    def search(self, lam: float, known: Matrix | None = None) -> Matrix:
        """The best raw fits, in order, from random starts, `known` fits, and shaking the best so far."""
        p, n = self.design.Z.shape
        fits = self._central_fits(lam)
        if known is not None:
            fits = np.vstack([known, fits])
        if self.h == n:
            return self._concentrated(lam, fits)[:_KEPT_FITS]

        size = max(_SAMPLE, _SAMPLE_PER_VARIABLE * p)
        sample = self
        if n > size:
            rows = np.random.default_rng(0).choice(n, size, replace=False)
            sample = replace(self, design=self.design.only_rows(rows))
        starts = np.zeros((_STARTS, p))
        sample._fit_samples(lam, np.arange(min(n, size)), _ROWS_PER_START if lam else p, 0, starts)
        fits = np.vstack([fits, sample._concentrated(lam, starts, steps=2)[:_KEPT_FITS]])
        return self._shaken(lam, self._concentrated(lam, fits)[:_KEPT_FITS], size)

    def finish(self, lam: float, raw: Vector) -> TrimmedFit:
        """The raw fit or, with `reweight`, the fit to the rows that it does not reject."""
        design = self.design
        if self.kind != L1:
            for _ in range(_TANGENTS):
                before = raw
                raw = self._concentrated(lam, raw[None], tangent_at=raw)[0]
                if self._has_settled(raw, before):
                    break
        fit = self._with_scale(raw, self._nearest(raw), lost=0)
        if not self.reweight:
            return fit
        rows = (np.abs(design.residuals(raw)) <= CUTOFF * fit.scale).nonzero()[0]
        coef = raw.copy()
        for _ in range(_TANGENTS):
            before = coef.copy()
            thresholds = self._thresholds(lam, len(rows), coef)
            lasso_on_rows(
                design.Z, design.y, rows, design.intercept, thresholds, self._normalise, EXACT, coef
            )
            if self.kind == L1 or self._has_settled(coef, before):
                break
        return self._with_scale(coef, rows, lost=1)

    def _has_settled(self, coef: Vector, before: Vector) -> bool:
        return bool(np.abs(coef - before).max() <= _SETTLED * self.scale)

    def _shaken(self, lam: float, fits: Matrix, sample_size: int) -> Matrix:
        """Starts again from random parts of a good fit's rows, until that has long brought nothing."""
        idle_rounds = 0
        for seed in range(1, _ROUNDS_OF_SHAKING):
            best = fits[0]
            # Every other round shakes the best fit, and the rest shake each of the fits in turn.
            chosen = seed // 2 % len(fits) if seed % 2 else 0
            shaken = np.repeat(fits[[chosen]], _SHAKES, axis=0)
            size = math.ceil(min(self.h, sample_size) * _SHAKEN_SHARES[seed % len(_SHAKEN_SHARES)])
            self._fit_samples(lam, self._nearest(shaken[0]), size, seed, shaken)
            fits = self._concentrated(lam, np.vstack([fits, shaken]))[:_KEPT_FITS]
            idle_rounds = idle_rounds + 1 if np.abs(fits[0] - best).max() < 1e-4 else 0
            # The more variables there are in the model, the more local optima there are.
            patience = _PATIENCE * min(sample_size / len(self.design.y), 1)
            patience += _PATIENCE_IF_SATURATED * np.count_nonzero(best) / self.h
            if idle_rounds >= patience:
                break
        return fits

    def _with_scale(self, coef: Vector, rows: Indices, lost: int) -> TrimmedFit:
        """The scale takes these rows for the middle of a normal sample, less `lost` degrees of freedom."""
        residuals = self.design.residuals(coef)[rows]
        share = len(rows) / len(self.design.y)
        border = _NORMAL.inv_cdf(min((1 + share) / 2, 1 - 1e-16))
        truncated_variance = 1 - 2 * border * _NORMAL.pdf(border) / share
        variance = residuals @ residuals / max(len(rows) - lost, 1) / truncated_variance
        return TrimmedFit(coef, max(math.sqrt(variance), self.design.least_scale), rows)

    def _lams(self) -> Vector:
        """The authors' forty steps down from a robust guess at the least lam that gives the empty model."""
        design = self.design
        p, n = design.Z.shape
        Z = design.Z[design.intercept :].clip(-2, 2)
        Z -= design.intercept * Z.mean(axis=1, keepdims=True)
        products = np.abs(Z @ design.y.clip(-2, 2))
        if self.scale:
            largest = np.max(products / self.factors[design.intercept :], initial=0.0) / (n * self.scale)
            return np.geomspace(2 * largest + 1 / n, 0.1 / n, _LAMS)
        largest = 2 / n * np.max(products / (np.linalg.norm(Z, axis=1) + 1e-300), initial=0.0)
        lams = (largest or 1.0) * design.y_scale * np.linspace(1, 0, _LAMS + 1)
        return lams if _ROWS_PER_COEFFICIENT * p <= self.h else lams[:-1]

    def _raw_path(self, lams: Vector, most: int) -> list[Vector]:
        """Searches at a few of the lams, and carries the best fits down the path and up again."""
        path = []
        fits = self._central_fits(lams[0])
        for place, lam in enumerate(lams):
            fits = self.search(lam, fits)[:2] if place in _SEARCHED_LAMS else self._concentrated(lam, fits)
            path.append(fits[0])
            if np.count_nonzero(fits[0]) > most:
                break
        for place in reversed(range(len(path) - 1)):
            path[place] = self._concentrated(lams[place], np.array(path[place : place + 2]))[0]
        return path

    def _central_fits(self, lam: float) -> Matrix:
        p, n = self.design.Z.shape
        fits = np.zeros((2, p))
        for k, rows in enumerate(central_rows(self.design.Z, self.design.y, (n + 1) // 2)):
            self._fit_samples(lam, rows, len(rows), 0, fits[k : k + 1])
        return fits if self.start is None else np.vstack([fits, self.start])

    def _fit_samples(self, lam: float, pool: Indices, size: int, seed: int, fits: Matrix) -> None:
        design = self.design
        size = min(size, len(pool))
        thresholds = self._thresholds(lam, size, self.start)
        fit_samples(design.Z, design.y, pool, size, seed, design.intercept, thresholds, self._normalise, fits)

    def _concentrated(
        self, lam: float, fits: Matrix, steps: int = _STEPS, tangent_at: Vector | None = None
    ) -> Matrix:
        """The distinct results, from the best. A concave penalty is its tangent, by default at the start."""
        design = self.design
        fits = fits.copy()
        thresholds = self._thresholds(lam, self.h, self.start if tangent_at is None else tangent_at)
        objectives = concentrate_lassos(
            design.Z, design.y, self.h, design.intercept, thresholds, self._normalise, steps, fits
        )
        distinct = np.count_nonzero(objectives < np.inf)
        return fits[objectives.argsort()[:distinct]]

    def _thresholds(self, lam: float, rows: int, coef: Vector | None) -> Vector:
        """The penalty's slopes at `coef`, for half the sum of squares of that many rows."""
        if coef is None or not self.scale:
            return self.factors * (rows * lam / 2 / self.design.y_scale)
        multiple = rows / self.h * len(self.design.y) * self.scale
        return penalty_slopes(Penalty(self.kind, float(lam)), self.factors, coef, self.scale, multiple)

    def _nearest(self, coef: Vector) -> Indices:
        return np.abs(self.design.residuals(coef)).argpartition(self.h - 1)[: self.h]


def _trimmed_square(residuals: Matrix) -> Vector:
    """The mean of the smallest three quarters of the squares."""
    kept = math.ceil(0.75 * residuals.shape[1])
    return np.sort(residuals**2, axis=1)[:, :kept].mean(axis=1)
