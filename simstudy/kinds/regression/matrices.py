"""Covariance matrices that keep their structure, and E[xx'] as an operator on the last axis."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from simstudy.kinds.regression.notation import MINUS, PRIME, TIMES, number, vector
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
        """Check the matrix for d columns. Returns "identity", one structure with its r, or a list of rows."""
        if self.rows is not None:
            return _checked_rows(self.rows, d, place)
        if self.equicorrelated and 1 + (d - 1) * self.equicorrelated <= 0:
            raise Problem(
                place, f"this matrix is not positive definite. With d = {d}, r must exceed -1/{d - 1}."
            )
        structure = {name: r for name, r in self if r}
        if d == 1 or not structure:
            return "identity"
        return structure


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
    asymmetric = np.argwhere(~np.isclose(entries, entries.T, rtol=1e-12, atol=0))
    if asymmetric.size:
        i, j = asymmetric[0] + 1
        raise Problem(place, f"this matrix is not symmetric: entries ({i}, {j}) and ({j}, {i}) differ.")
    if not _is_positive_definite(entries):
        fix = "Check that the variances are positive and the correlations are not too large."
        raise Problem(place, f"this matrix is not positive definite. {fix}")
    if np.array_equal(entries, np.eye(d)):
        return "identity"
    return rows


def _is_positive_definite(entries: Floats) -> bool:
    """Judged by the correlations, so that the columns' units do not matter."""
    variances = np.diag(entries)
    if (variances <= 0).any():
        return False
    sds = np.sqrt(variances)
    least_eigenvalue = np.linalg.eigvalsh(entries / np.outer(sds, sds))[0]
    return least_eigenvalue > len(entries) * 1e-14


class Covariance(Protocol):
    """A covariance matrix, which may never exist as d by d numbers."""

    def times(self, vectors: Floats) -> Floats:
        """The product with each vector."""

    def correlate(self, normals: Floats) -> Floats:
        """Give independent standard normal rows this covariance. May overwrite them."""

    def describe(self) -> str:
        """The matrix in plain text."""


class Identity:
    """That of uncorrelated columns with variance 1."""

    def times(self, vectors: Floats) -> Floats:
        return vectors

    def correlate(self, normals: Floats) -> Floats:
        return normals

    def describe(self) -> str:
        return "I"


class Dense:
    """A matrix that the study file gives entry by entry."""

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

    def describe(self) -> str:
        d = len(self.entries)
        if d > _LARGEST_SHOWN:
            return f"the {d} {TIMES} {d} matrix in manifest.json"
        return f"[{', '.join(map(vector, self.entries.tolist()))}]"


class Equicorrelated:
    """(1 - r) I + r 11'."""

    def __init__(self, r: float) -> None:
        self.r = r

    def times(self, vectors: Floats) -> Floats:
        return (1 - self.r) * vectors + self.r * vectors.sum(axis=-1, keepdims=True)

    def correlate(self, normals: Floats) -> Floats:
        # The symmetric root, which unlike a shared factor also serves a negative r.
        d = normals.shape[-1]
        sd_along_ones = np.sqrt(1 + (d - 1) * self.r)
        sd_across = np.sqrt(1 - self.r)
        shared = (sd_along_ones - sd_across) * normals.mean(axis=-1, keepdims=True)
        normals *= sd_across
        normals += shared
        return normals

    def describe(self) -> str:
        return f"[{number(1 - self.r)} I + {_bracket_negative(self.r)}\N{MIDDLE DOT}11{PRIME}]"


class AR1:
    """Entries r^|i - j|."""

    BLOCK = 16

    def __init__(self, r: float) -> None:
        self.r = r
        # Cholesky's factor for BLOCK neighbouring columns.
        steps = np.arange(self.BLOCK)
        self._root = np.triu(float(r) ** np.abs(steps[:, None] - steps))
        self._root[1:] *= np.sqrt(1 - r * r)

    def times(self, vectors: Floats) -> Floats:
        """Each pass doubles the reach of a sum over earlier entries, and of one over later entries."""
        forward = vectors.copy()
        backward = vectors.copy()
        reach = 1
        while reach < vectors.shape[-1] and abs(self.r**reach) > 1e-20:
            weight = self.r**reach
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
            width = block.shape[-1]
            block[...] = block @ self._root[:width, :width]
        return normals

    def describe(self) -> str:
        return f"[{_bracket_negative(self.r)}^|i{MINUS}j|]"


def _bracket_negative(r: float) -> str:
    return number(r) if r > 0 else f"({number(r)})"


def build_matrix(spec: Any) -> Covariance:
    """The matrix that `MatrixSpec.canonical` stands for."""
    if spec == "identity":
        return Identity()
    if isinstance(spec, list):
        return Dense(spec)
    if "ar1" in spec:
        return AR1(spec["ar1"])
    return Equicorrelated(spec["equicorrelated"])


class SecondMoment:
    """A symmetric d-by-d matrix that supports `@` on either side, and exists in full only on request.

    Args:
        times: Multiplies the matrix with each vector on the last axis of an array.
        d: The number of columns.
    """

    __array_priority__ = 100  # `array @ moment` comes to __rmatmul__ instead of building the matrix

    def __init__(self, times: Callable[[Floats], Floats], d: int) -> None:
        self._times = times
        self.shape = (d, d)

    @cached_property
    def _full(self) -> Floats:
        return np.asarray(self)

    def quadratic_form(self, vector: Floats) -> float:
        """vector' E[xx'] vector."""
        if len(vector) <= _SMALL:
            return float(vector.dot(self._full).dot(vector))
        return float(self._times(vector).dot(vector))

    def __rmatmul__(self, other: ArrayLike) -> Floats:
        vectors = np.asarray(other, dtype=np.float64)
        if vectors.shape[-1:] != self.shape[:1]:
            raise ValueError(f"cannot multiply shape {vectors.shape} by a second moment of {self.shape}")
        return np.array(self._times(vectors))

    def __matmul__(self, other: ArrayLike) -> Floats:
        return (np.asarray(other).T @ self).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self._times(np.eye(self.shape[0])), dtype=dtype)


class OperatorMoment(SecondMoment):
    """An object that a generator returned, such as a sparse matrix, of which only `@` is known."""

    def __init__(self, operator: Any) -> None:
        super().__init__(lambda vectors: np.asarray(operator @ vectors.T).T, operator.shape[0])


class FullMoment(SecondMoment):
    """The matrix that a generator returned. It may be large, so it is not copied."""

    def __init__(self, matrix: Floats) -> None:
        super().__init__(lambda vectors: vectors @ matrix, len(matrix))
        self._full = matrix

    def quadratic_form(self, vector: Floats) -> float:
        matrix = self._full
        # The error of a sparse fit needs only a few of the d by d entries.
        if len(vector) > _SMALL and np.count_nonzero(vector) < len(vector) / 4:
            support = vector.nonzero()[0]
            vector = vector[support]
            matrix = matrix[np.ix_(support, support)]
        return float(vector.dot(matrix).dot(vector))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self._full, dtype=dtype)
