"""Covariance matrices that keep their structure. Vectors lie along the last axis."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from simstudy.records import Floats


class Matrix(Protocol):
    def times(self, vectors: Floats) -> Floats:
        """The product with each vector."""

    def correlate(self, normals: Floats) -> Floats:
        """Give independent standard normal rows this covariance. May overwrite them."""


class Identity:
    def times(self, vectors: Floats) -> Floats:
        return vectors

    def correlate(self, normals: Floats) -> Floats:
        return normals


class Dense:
    def __init__(self, rows: Any) -> None:
        self.entries = np.asarray(rows, dtype=np.float64)

    @cached_property
    def _root(self) -> Floats:
        # Cholesky's factor is unique; eigenvectors differ between machines.
        return np.asarray(np.linalg.cholesky(self.entries, upper=True), dtype=np.float64)

    def times(self, vectors: Floats) -> Floats:
        return vectors @ self.entries

    def correlate(self, normals: Floats) -> Floats:
        return normals @ self._root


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


class AR1:
    """Entries r^|i - j|."""

    BLOCK = 16

    def __init__(self, r: float) -> None:
        self.r = r
        steps = np.arange(self.BLOCK)
        self._sums = np.triu(float(r) ** np.abs(steps[:, None] - steps))
        self._root = self._sums.copy()
        self._root[1:] *= np.sqrt(1 - r * r)

    def times(self, vectors: Floats) -> Floats:
        forward = self._recur(vectors.copy(), self._sums)
        backward = self._recur(vectors[..., ::-1].copy(), self._sums)
        return forward + backward[..., ::-1] - vectors

    def correlate(self, normals: Floats) -> Floats:
        if normals.shape[-1] <= self.BLOCK:
            return normals @ self._root[: normals.shape[-1], : normals.shape[-1]]
        return self._recur(normals, self._root)

    def _recur(self, values: Floats, step: Floats) -> Floats:
        """Run a first-order recursion in place by blocks, each of which begins at the last one's end."""
        for start in range(0, values.shape[-1] - 1, self.BLOCK - 1):
            block = values[..., start : start + self.BLOCK]
            block[...] = block @ step[: block.shape[-1], : block.shape[-1]]
        return values


def build_matrix(spec: Any) -> Matrix:
    if spec == "identity":
        return Identity()
    if isinstance(spec, list):
        return Dense(spec)
    return AR1(spec["ar1"]) if "ar1" in spec else Equicorrelated(spec["equicorrelated"])
