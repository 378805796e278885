"""The user's data, checked and put in units of its own robust scales, which frees every fit of units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simstudy.estimators.compiling import Indices, Matrix, Vector
from simstudy.estimators.kernels.columns import levelling_weights, standardise
from simstudy.estimators.kernels.linalg import SHORT_BLOCK, residuals_of
from simstudy.estimators.repeats import distinct_rows, original_variables
from simstudy.estimators.solvers.least_squares import gram_factor

MOST_CELLS = 10**9  # the copy of X takes 8 GB
_MOST_OF_BOTH = 10**4  # rows and columns; a Gram matrix takes 0.8 GB
_EXACT_SCALE = 1e-9  # of the scale of y
_SORTED_UP_TO = 2000  # rows; numpy sorts faster than we select a median, which saves a quarter of a wide fit
_SORTED_AT_ONCE = 128  # columns, which stay in the processor's cache


@dataclass(slots=True)
class Design:
    """Standardised data.

    Attributes:
        Z: One row for each usable variable, after a row of ones if there is an intercept.
        y: The response.
        intercept: 1 if there is one, and else 0.
        columns: The column of X that each row of Z holds. The intercept is column -1.
        forced: The first so many variables, the intercept among them, are never penalised or dropped.
        centres: What was subtracted from each column of X and, last, from y.
        scales: What each was then divided by.
        tied: 1 for each in which half the values or more are equal, as in a dummy.
        set_aside: The columns that add nothing, each with the earlier column that it repeats or None.
        exact_scale: Residuals on this scale are floating-point error.
        least_scale: No estimate of the scale is below this.
        known_factor: The result of `factor`, once it has been computed.
    """

    Z: Matrix
    y: Vector
    intercept: int
    columns: Indices
    forced: int
    centres: Vector
    scales: Vector
    tied: Vector
    set_aside: dict[int, int | None]
    exact_scale: float
    least_scale: float
    known_factor: Matrix | None = None

    @property
    def y_scale(self) -> float:
        return self.scales.item(-1)

    @property
    def width(self) -> int:
        """The number of columns of X."""
        return len(self.scales) - 1

    @property
    def searched(self) -> Indices:
        """The columns of X that selection may drop."""
        return self.columns[self.forced :]

    def factor(self) -> Matrix:
        """The Gram matrix's Cholesky factor, whose diagonal is 0 for a variable that earlier ones determine.

        Levelling weights change no rank, but stop a far-out cluster from making all variables look alike.
        """
        if self.known_factor is None:
            self.known_factor = gram_factor(self.Z, levelling_weights(self.Z))
        return self.known_factor

    def only(self, variables: Indices) -> "Design":
        """The design with these rows of Z alone, which must be in order."""
        if len(variables) == len(self.Z):
            return self
        return self._with(self.Z.take(variables, axis=0), self.y, self.columns[variables], self.forced)

    def only_rows(self, observations: Indices) -> "Design":
        """The design with these observations alone."""
        return self._with(self.Z.take(observations, axis=1), self.y[observations], self.columns, self.forced)

    def with_all_forced(self) -> "Design":
        return self._with(self.Z, self.y, self.columns, len(self.Z))

    def _with(self, Z: Matrix, y: Vector, columns: Indices, forced: int) -> "Design":
        units = self.centres, self.scales, self.tied, self.set_aside, self.exact_scale, self.least_scale
        return Design(Z, y, self.intercept, columns, forced, *units)

    def distinct(self) -> tuple["Design", Indices | None]:
        """The design with one of each row that has copies and, if any has, each row's place in it."""
        found = distinct_rows(self.Z, self.y)
        if found is None:
            return self, None
        firsts, sources = found
        return self.only_rows(firsts), sources

    def places_of(self, other: "Design") -> Indices:
        """Where the variables of a design made from this one are here."""
        places = np.empty(self.width + 1, np.int64)
        places[self.columns] = np.arange(len(self.Z))
        return places[other.columns]

    def residuals(self, coef: Vector) -> Vector:
        return residuals_of(self.Z, self.y, coef)

    def standardised(self, slopes: ArrayLike) -> Vector:
        """The user's coefficients in these units, with the median residual as the intercept."""
        slopes = np.asarray(slopes, float)
        if len(slopes) != self.width:
            raise ValueError(f"start has {len(slopes)} coefficients, but X has {self.width} columns")
        coef = np.append(slopes * self.scales[:-1] / self.y_scale, 0.0)[self.columns]
        coef[: self.intercept] = np.median(self.residuals(coef))
        return coef

    def support(self, coef: Vector) -> Indices:
        """The forced variables and those with nonzero coefficients."""
        chosen = coef != 0
        chosen[: self.forced] = True
        return chosen.nonzero()[0]

    def selected(self, coef: Vector) -> tuple["Design", Vector]:
        """The design and the coefficients of the variables that are in the model."""
        if np.count_nonzero(coef) == len(coef):
            return self, coef
        variables = self.support(coef)
        return self.only(variables), coef[variables]

    def unit_factors(self) -> Vector:
        """Penalty factors that treat every variable alike, unless it is forced."""
        factors = np.zeros(len(self.Z))
        factors[self.forced :] = 1.0
        return factors

    def require_enough_rows(self) -> None:
        """Raise ValueError if only a penalty could make the fit unique."""
        p, n = self.Z.shape
        if p > n:
            raise ValueError(f"{n} rows cannot determine {p} coefficients without a penalty")


def design_of(
    X: ArrayLike,
    y: ArrayLike,
    fit_intercept: bool,
    drop_redundant: bool = True,
    force: Sequence[int] | None = None,
) -> Design:
    """Check and standardise the data, with one copy of X.

    Args:
        X: One row for each observation.
        y: The response.
        fit_intercept: Whether to centre the data and add a constant.
        drop_redundant: Whether to set aside the columns that add nothing.
        force: The columns that are never penalised or dropped.
    """
    X = np.asarray(X)
    y = np.asarray(y)
    _check_arrays(X, y)
    n, d = X.shape
    intercept = int(fit_intercept)
    table = np.empty((intercept + d + 1, n))
    table[:intercept] = 1.0
    table[-1] = y
    for first in range(0, n, SHORT_BLOCK):  # transposing in blocks keeps both sides in the cache
        table[intercept:-1, first : first + SHORT_BLOCK] = X[first : first + SHORT_BLOCK].T

    centres, scales, tied = _standardise(table[intercept:], bool(intercept))

    # A response far from 0 has lost digits to its own rounding.
    exact = _EXACT_SCALE + 1e-15 * abs(centres.item(-1)) / scales.item(-1)
    columns = np.arange(-intercept, d)
    design = Design(
        table[:-1], table[-1], intercept, columns, intercept, centres, scales, tied, {}, exact, exact
    )
    if force is not None:
        _put_first(design, force)
    if drop_redundant:
        _set_aside_redundant(design)
    return design


def check_size(n: int, d: int) -> None:
    """Raise ValueError if an X of that shape is beyond the limits."""
    if n * d > MOST_CELLS or min(n, d) > _MOST_OF_BOTH:
        raise ValueError(
            f"X is {n:,} by {d:,}, but the limit is {MOST_CELLS:,} cells, "
            f"with at most {_MOST_OF_BOTH:,} rows or at most that many columns"
        )


def _check_arrays(X: np.ndarray, y: np.ndarray) -> None:
    if X.ndim != 2 or y.ndim != 1 or len(X) != len(y):
        raise ValueError(f"X must be n by d and y of length n, but their shapes are {X.shape} and {y.shape}")
    if len(y) < 2:
        raise ValueError(f"a fit needs at least 2 rows, but there is {len(y)} sample")
    check_size(*X.shape)
    if X.dtype.kind == "c" or y.dtype.kind == "c":
        raise ValueError("X and y must be real, not complex")


def _standardise(variables: Matrix, centred: bool) -> tuple[Vector, Vector, Vector]:
    """Standardise the columns of X and then y, in place. Returns their centres, scales and ties."""
    count, n = variables.shape
    centres = np.empty(count)
    scales = np.empty(count)
    tied = np.empty(count)
    for first in range(0, count, _SORTED_AT_ONCE):
        block = slice(first, first + _SORTED_AT_ONCE)
        ordered = np.sort(variables[block]) if n <= _SORTED_UP_TO else np.empty((0, n))
        faulty = standardise(variables[block], ordered, centred, centres[block], scales[block], tied[block])
        if faulty >= 0:
            column = first + faulty
            row = np.flatnonzero(~np.isfinite(variables[column]))[0]
            place = f"y[{row}]" if column == count - 1 else f"X[{row}, {column}]"
            raise ValueError(f"{place} is missing (NaN) or infinite; drop that row or fill it in")
    return centres, scales, tied


def _put_first(design: Design, force: Sequence[int]) -> None:
    for column in force:
        if not 0 <= column < design.width:
            raise ValueError(f"force names column {column}, but those of X run from 0 to {design.width - 1}")
    for column in sorted(set(force)):
        pair = [design.forced, design.intercept + column]
        design.Z[pair] = design.Z[pair[::-1]]
        design.columns[pair] = design.columns[pair[::-1]]
        design.forced += 1
    if design.forced >= len(design.y):
        raise ValueError(
            f"{len(design.y)} rows are too few for {design.forced} coefficients that are forced in"
        )


def _set_aside_redundant(design: Design) -> None:
    """Combinations of columns can be told apart from chance only where there are more rows than columns."""
    p, n = design.Z.shape
    if p < n and np.count_nonzero(design.factor().diagonal()) == p:
        return
    originals = original_variables(design.Z)
    redundant = originals != np.arange(p)
    if p < n and p < len(design.distinct()[0].y):
        redundant |= design.factor().diagonal() == 0
    for variable in redundant.nonzero()[0]:
        original = originals[variable]
        repeats = design.intercept <= original < variable
        design.set_aside[int(design.columns[variable])] = int(design.columns[original]) if repeats else None
    design.forced -= int(np.count_nonzero(redundant[: design.forced]))
    kept = (~redundant).nonzero()[0]
    moved = (kept != np.arange(len(kept))).nonzero()[0]
    for place in moved:  # in place, which saves a copy of the data
        design.Z[place] = design.Z[kept[place]]
    design.Z = design.Z[: len(kept)]
    design.columns = design.columns[kept]
    design.known_factor = None
