"""Covariance matrices that keep their structure, and E[xx'] as an operator on the last axis."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, Protocol

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from simstudy.kinds.regression.notation import number, vector
from simstudy.records import Floats
from simstudy.study.problems import Place, Problem
from simstudy.study.validation import Correlation, Number, Section

_SMALL = 64  # Up to this d, one full matrix is quicker than any structure.
_LARGEST_SHOWN = 8


class MatrixSpec(Section):
    """With no key set, the identity."""

    ar1: Correlation | None = Field(default=None, description="Entries r^|i - j|.")
    equicorrelated: Correlation | None = Field(default=None, description="1 on the diagonal and r elsewhere.")
    rows: list[list[Number]] | None = None

    def canonical(self, d: int, place: Place) -> Any:
        if self.rows is not None:
            return _checked_rows(self.rows, d, place)
        if self.equicorrelated and 1 + (d - 1) * self.equicorrelated <= 0:
            raise Problem(
                place, f"this matrix is not positive definite. With d = {d}, r must exceed -1/{d - 1}."
            )
        structure = {name: r for name, r in self if r}
        return structure if structure and d > 1 else "identity"


def _as_matrix(given: Any) -> Any:
    if isinstance(given, list):
        return {"rows": given}
    if given == "identity":
        return {}
    if not isinstance(given, dict) or len(given) != 1 or None in given.values():
        raise ValueError("a matrix is identity, {ar1: r}, {equicorrelated: r} or a list of rows.")
    return given


MatrixForm = Annotated[
    MatrixSpec,
    BeforeValidator(_as_matrix, json_schema_input_type=Literal["identity"] | list[list[float]] | MatrixSpec),
]


def _checked_rows(rows: list[list[float]], d: int, place: Place) -> Any:
    if [len(row) for row in rows] != [d] * d:
        raise Problem(place, f"with d = {d} columns, the matrix needs {d} rows of {d} numbers.")
    entries = np.array(rows)
    if (lopsided := np.argwhere(~np.isclose(entries, entries.T, rtol=1e-12, atol=0))).size:
        i, j = lopsided[0] + 1
        raise Problem(place, f"this matrix is not symmetric: entries ({i}, {j}) and ({j}, {i}) differ.")
    spread = np.sqrt(np.abs(np.diag(entries)))
    if not spread.all() or np.linalg.eigvalsh(entries / np.outer(spread, spread))[0] <= d * 1e-14:
        fix = "Check that the variances are positive and the correlations are not too large."
        raise Problem(place, f"this matrix is not positive definite. {fix}")
    return "identity" if np.array_equal(entries, np.eye(d)) else rows


class Covariance(Protocol):
    def times(self, vectors: Floats) -> Floats:
        """The product with each vector."""

    def correlate(self, normals: Floats) -> Floats:
        """Give independent standard normal rows this covariance. May overwrite them."""

    def formula(self) -> Markup: ...


class Identity:
    def times(self, vectors: Floats) -> Floats:
        return vectors

    def correlate(self, normals: Floats) -> Floats:
        return normals

    def formula(self) -> Markup:
        return Markup("<i>I</i>")


class Dense:
    def __init__(self, rows: list[list[float]]) -> None:
        self.entries = np.asarray(rows, dtype=np.float64)

    @cached_property
    def _root(self) -> Floats:
        # Cholesky's factor is unique; eigenvectors differ between machines.
        return np.asarray(np.linalg.cholesky(self.entries, upper=True), dtype=np.float64)

    def times(self, vectors: Floats) -> Floats:
        return vectors @ self.entries

    def correlate(self, normals: Floats) -> Floats:
        return normals @ self._root

    def formula(self) -> Markup:
        if len(self.entries) > _LARGEST_SHOWN:
            return Markup("the {0} &times; {0} matrix in manifest.json").format(len(self.entries))
        return Markup("[{}]").format(", ".join(map(vector, self.entries.tolist())))


class Equicorrelated:
    """(1 - r) I + r 11'."""

    def __init__(self, r: float) -> None:
        self.r = r

    def times(self, vectors: Floats) -> Floats:
        return (1 - self.r) * vectors + self.r * vectors.sum(axis=-1, keepdims=True)

    def correlate(self, normals: Floats) -> Floats:
        # The symmetric root, which unlike a shared factor also serves a negative r.
        across, along = np.sqrt(1 - self.r), np.sqrt(1 + (normals.shape[-1] - 1) * self.r)
        shared = (along - across) * normals.mean(axis=-1, keepdims=True)
        normals *= across
        normals += shared
        return normals

    def formula(self) -> Markup:
        return Markup("[{}&thinsp;<i>I</i> + {}&thinsp;<b>11</b>&prime;]").format(
            number(1 - self.r), _factor(self.r)
        )


class AR1:
    """Entries r^|i - j|."""

    BLOCK = 16

    def __init__(self, r: float) -> None:
        self.r = r
        steps = np.arange(self.BLOCK)
        self._root = np.triu(float(r) ** np.abs(steps[:, None] - steps))
        self._root[1:] *= np.sqrt(1 - r * r)

    def times(self, vectors: Floats) -> Floats:
        """Each pass doubles the reach of a sum over earlier entries, and of one over later entries."""
        forward, backward, reach = vectors.copy(), vectors.copy(), 1
        while reach < vectors.shape[-1] and abs(weight := self.r**reach) > 1e-20:
            forward[..., reach:] += weight * forward[..., :-reach]
            backward[..., :-reach] += weight * backward[..., reach:]
            reach *= 2
        return forward + backward - vectors

    def correlate(self, normals: Floats) -> Floats:
        """A first-order recursion by blocks, each of which begins at the last one's end."""
        d = normals.shape[-1]
        if d <= self.BLOCK:
            return normals @ self._root[:d, :d]
        for start in range(0, d - 1, self.BLOCK - 1):
            block = normals[..., start : start + self.BLOCK]
            block[...] = block @ self._root[: block.shape[-1], : block.shape[-1]]
        return normals

    def formula(self) -> Markup:
        return Markup("[{}<sup>|<i>i</i>&minus;<i>j</i>|</sup>]").format(_factor(self.r))


def _factor(r: float) -> str:
    return number(r) if r > 0 else f"({number(r)})"


def build_matrix(spec: Any) -> Covariance:
    if spec == "identity":
        return Identity()
    if isinstance(spec, list):
        return Dense(spec)
    return AR1(spec["ar1"]) if "ar1" in spec else Equicorrelated(spec["equicorrelated"])


class SecondMoment:
    """A symmetric d-by-d matrix that supports `@` on either side, and exists in full only on request."""

    __array_priority__ = 100  # `array @ moment` comes to __rmatmul__ instead of building the matrix

    def __init__(self, times: Callable[[Floats], Floats], d: int) -> None:
        self._times, self.shape = times, (d, d)

    @cached_property
    def _full(self) -> Floats:
        return np.asarray(self)

    def quadratic_form(self, vector: Floats) -> float:
        return float((vector.dot(self._full) if len(vector) <= _SMALL else self._times(vector)).dot(vector))

    def __rmatmul__(self, other: ArrayLike) -> Floats:
        vectors = np.asarray(other, dtype=np.float64)
        if vectors.shape[-1:] != self.shape[:1]:
            raise ValueError(f"cannot multiply shape {vectors.shape} by a second moment of {self.shape}")
        return np.array(self._times(vectors))

    def __matmul__(self, other: ArrayLike) -> Floats:
        return (np.asarray(other).T @ self).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self._times(np.eye(self.shape[0])), dtype=dtype)


class FullMoment(SecondMoment):
    """The matrix that a generator returned, which is never copied."""

    def __init__(self, matrix: Floats) -> None:
        super().__init__(lambda vectors: vectors @ matrix, len(matrix))
        self._full = matrix

    def quadratic_form(self, vector: Floats) -> float:
        if len(vector) > _SMALL and 4 * len(support := vector.nonzero()[0]) < len(vector):
            return float(vector[support].dot(self._full[np.ix_(support, support)]).dot(vector[support]))
        return float(vector.dot(self._full).dot(vector))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self._full, dtype=dtype)
