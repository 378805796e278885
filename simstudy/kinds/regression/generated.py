"""Rows from a user's generator."""

import json
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import Spec, build_law, read_law
from simstudy.kinds.regression.matrices import FullMoment, MatrixSpec, SecondMoment
from simstudy.kinds.regression.origin import TRUTH, FurtherRows, Origin
from simstudy.kinds.regression.outliers import read_outliers
from simstudy.plugins.returns import BadReturn, finite, finite_number, mask, numbers, sort_of, vector
from simstudy.records import Dataset, Floats
from simstudy.records.batch import Values, close
from simstudy.records.digests import digest_array
from simstudy.records.keys import canonical_text
from simstudy.records.streams import Streams
from simstudy.study.kinds import Generate
from simstudy.study.model import DataRequest, DataSection
from simstudy.study.problems import Problem


class Generated(Origin):
    schema = FurtherRows

    def __init__(
        self, section: DataSection, generate: Generate | None, files: Files, streams: Streams
    ) -> None:
        super().__init__(section, generate, files, streams)
        self._generate: Any = generate

    @classmethod
    def read(
        cls, given: FurtherRows, request: DataRequest, files: Files
    ) -> tuple[Spec, Spec, dict[str, Any]]:
        n, d = request.outline.get("shape", (0, 1))
        outliers = read_outliers(given.outliers, None, d, files)
        spec = ({"outliers": outliers} if outliers else {}) | given.counts(d)
        return spec, request.identity, {"features": (TRUTH,), "size": n * d}

    def draw(self, rng: Generator, replication: int) -> Dataset:
        return checked_dataset(self._generate(rng, replication))

    def draw_further(
        self, rng: Generator, replication: int, part: str, training: Callable[[], Dataset]
    ) -> Dataset:
        """Calls the generator again. If it draws other slopes, y is moved onto this replication's model."""
        own, wanted, pieces = training(), self.spec[part], []
        probe = np.cos(np.arange(own.X.shape[1]))
        own_moment = probe @ own.second_moment
        while wanted > 0:
            more = checked_dataset(self._generate(rng, -int(rng.integers(2**62))))
            if len(more.beta) != len(own.beta) or not close(own_moment, probe @ more.second_moment):
                raise BadReturn(f"drew x from another law in a further call, so it cannot supply {part} rows")
            if len(own.y) > 30 and np.array_equal(more.y, own.y):
                raise BadReturn(f"gave the training rows again, so it cannot supply {part} rows")
            y = more.y + more.X @ (own.beta - more.beta) + (own.intercept - more.intercept)
            clean = np.ones(len(y), bool) if more.clean is None else more.clean
            pieces.append((more.X[:wanted], y[:wanted], clean[:wanted]))
            wanted -= len(y)
        X, y, clean = map(np.concatenate, zip(*pieces, strict=True))
        return Dataset(X, y, own.beta, own.second_moment, clean, own.intercept)

    def truth(self, data: Dataset) -> Values:
        null_error = data.second_moment.quadratic_form(data.beta)
        if not 0 <= null_error < math.inf and not -1e-9 < null_error < 0:
            raise BadReturn("returned a second moment that is not finite and positive semidefinite")
        digest = digest_array(data.beta) + null_error + abs(data.intercept)
        return {
            "beta": data.beta,
            "true_intercept": data.intercept,
            "null_error": null_error,
            "digest_truth": digest,
        }

    def second_moment(self, training: Callable[[], Dataset]) -> Any:
        return _Later(training)

    def describe(self) -> dict[str, str]:
        return {}


class _Later(SecondMoment):
    """A second moment is not stored, so a measure that uses one has the data drawn again."""

    def __init__(self, training: Callable[[], Dataset]) -> None:
        self._training = training

    def __getattr__(self, name: str) -> Any:
        return getattr(self._training().second_moment, name)


def checked_dataset(result: Any) -> Dataset:
    """With copies of its arrays, which a generator may use again."""
    if not isinstance(result, Dataset):
        raise BadReturn(f"returned {sort_of(result)}, not a simstudy.Dataset")
    X = numbers(result.X, "X")
    if X.ndim != 2 or not X.size:
        raise BadReturn(f"returned an X of shape {X.shape}, not n by d")
    n, d = X.shape
    return Dataset(
        X.copy(),
        vector(result.y, n, "responses"),
        finite(vector(result.beta, d, "true coefficients"), "true coefficients"),
        _moment(result.second_moment, d),
        None if result.clean is None else mask(result.clean, n, "clean"),
        finite_number(result.intercept, "an intercept"),
    )


def _moment(given: Any, d: int) -> SecondMoment:
    if isinstance(given, (str, dict)):
        return _structured(canonical_text(given), d)
    is_operator = not hasattr(given, "__array__") and hasattr(given, "shape") and hasattr(given, "__matmul__")
    matrix: Any = (
        given if is_operator or isinstance(given, SecondMoment) else numbers(given, "a second moment")
    )
    if tuple(matrix.shape) != (d, d):
        raise BadReturn(f"returned a second moment of shape {matrix.shape}, not {(d, d)}")
    if isinstance(matrix, np.ndarray):
        return FullMoment(matrix)
    return SecondMoment(lambda vectors: _product(matrix, vectors), d)


def _product(operator: Any, vectors: Floats) -> Floats:
    return np.asarray(operator @ vectors.T).T


@lru_cache(maxsize=16)
def _structured(text: str, d: int) -> SecondMoment:
    given = json.loads(text)
    is_matrix = given == "identity" or (
        isinstance(given, dict) and given.keys() <= MatrixSpec.model_fields.keys()
    )
    try:
        return build_law(
            read_law({"normal": {"cov": given}} if is_matrix else given, d, (), Files()), d, Files()
        ).second_moment
    except Problem as problem:
        raise BadReturn(f"returned {text} as a second moment: {problem.message}") from None
