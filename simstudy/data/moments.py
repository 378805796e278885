"""E[xx'] as a weighted sum of structured matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy.data.matrices import Dense, Matrix
from simstudy.records import Floats


@dataclass(frozen=True, eq=False)
class Term:
    """weight * (spread * matrix + mean mean')."""

    weight: float
    spread: float
    matrix: Matrix
    mean: Floats

    def times(self, vectors: Floats) -> Floats:
        along_mean = (vectors * self.mean).sum(axis=-1, keepdims=True) * self.mean
        return self.weight * (self.spread * self.matrix.times(vectors) + along_mean)


class SecondMoment:
    """A symmetric d-by-d matrix that supports `@` on either side and exists in full only on request."""

    __array_priority__ = 100  # `array @ moment` comes to __rmatmul__ instead of building the matrix

    def __init__(self, terms: list[Term]) -> None:
        self.terms = terms
        self.shape = (len(terms[0].mean),) * 2

    @classmethod
    def of(cls, matrix: Any) -> "SecondMoment":
        """Wrap the full matrix that a user's generator returned."""
        if isinstance(matrix, cls):
            return matrix
        return cls([Term(1.0, 1.0, Dense(matrix), np.zeros(len(matrix)))])

    def quadratic_form(self, vectors: Floats) -> Floats:
        """v' E[xx'] v for each row v."""
        # One product per row: BLAS rounds a row differently according to the batch that it is in.
        apart = np.ascontiguousarray(vectors)[..., None, :]
        return ((apart @ self) * apart).sum(axis=-1)[..., 0]

    def __rmatmul__(self, other: ArrayLike) -> Floats:
        vectors = np.asarray(other, dtype=np.float64)
        if vectors.shape[-1:] != self.shape[:1]:
            raise ValueError(f"cannot multiply shape {vectors.shape} by a second moment of {self.shape}")
        return sum((term.times(vectors) for term in self.terms), np.zeros(vectors.shape))

    def __matmul__(self, other: ArrayLike) -> Floats:
        return (np.asarray(other).T @ self).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(np.eye(self.shape[0]) @ self, dtype=dtype)
