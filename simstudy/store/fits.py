"""The layout of a file of fits, and of a file of one measure's values for them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from simstudy.data.design import Design
from simstudy.data.moments import SecondMoment
from simstudy.records import Floats
from simstudy.store.batches import Batch, Integers, Objects
from simstudy.store.files import Vectors
from simstudy.store.rows import Draw, Outcome

_KINDS = {int: "integer", float: "number", bool: "flag", str: "text", bytes: "vector"}
_FIELDS = Draw.__annotations__ | Outcome.__annotations__
FIT_COLUMNS = {name: _KINDS[kind] for name, kind in _FIELDS.items()} | {"clean": "bits", "outliers": "bits"}
MEASURE_COLUMNS = {"replication": "integer", "value": "number", "message": "text"}
_AS_STORED = (
    *("replication", "status", "message", "warnings", "converged", "seconds"),
    *("intercept", "n", "true_intercept"),
)


def to_batches(columns: dict[str, Any], design: Design | None) -> Iterator[Batch]:
    """One batch for each d. The truth is that of `design`, or else the one that was stored."""
    moments = _second_moments(columns["second_moment"], design)
    for d in sorted(set(columns["d"].tolist())):
        rows = np.flatnonzero(columns["d"] == d)
        beta = design.beta if design and d else _matrix(columns["beta"], rows, d)
        yield Batch(
            **{name: columns[name][rows] for name in _AS_STORED},
            coef=_matrix(columns["coef"], rows, d),
            stderr=_matrix(columns["stderr"], rows, d),
            packed_outliers=columns["outliers"][rows],
            extras_text=columns["extras"][rows],
            digests=np.column_stack([columns["digest_x"][rows], columns["digest_y"][rows]]),
            packed_clean=columns["clean"][rows],
            beta=np.broadcast_to(beta, (len(rows), d)),
            second_moment=moments[rows],
        )


def _matrix(vectors: Vectors, rows: Integers, d: int) -> Floats:
    """The vectors of these rows, with NaN for those that are absent."""
    if len(rows) == len(vectors.lengths) and len(vectors.values) == len(rows) * d:
        return vectors.values.reshape(len(rows), d)
    present = vectors.lengths[rows] > 0
    if not present.any():
        return np.broadcast_to(np.nan, (len(rows), d))
    matrix = np.full((len(rows), d), np.nan)
    matrix[present] = vectors.values[vectors.offsets[rows[present], None] + np.arange(d)]
    return matrix


def _second_moments(vectors: Vectors, design: Design | None) -> Objects:
    starts = np.flatnonzero(vectors.lengths)
    distinct = np.empty(len(starts) + 1, object)
    distinct[0] = design.second_moment if design else None
    for place, row in enumerate(starts, 1):
        values = vectors.values[vectors.offsets[row] : vectors.offsets[row + 1]]
        distinct[place] = SecondMoment.of(values.reshape(round(len(values) ** 0.5), -1))
    return distinct[np.cumsum(vectors.lengths > 0)]
