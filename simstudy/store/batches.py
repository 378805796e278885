"""Stored fits as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.records import Fit, Floats, Mask, Truth
from simstudy.store.rows import OK, decode_extras

Integers = NDArray[np.int64]
Objects = NDArray[np.object_]


@dataclass(frozen=True)
class Batch:
    """m fits with the same number d of coefficients. Every array has one row for each fit.

    `status` is one of those in `store.rows`. A failed fit has a `message`, and NaN for its estimates; d is 0
    where the generator failed. `warnings` holds one warning a line. `stderr` is NaN where the method gave
    none. `measures` has the user's own by name: NaN where one failed, for the reason in `measure_messages`.
    """

    replication: Integers
    status: Objects
    message: Objects
    warnings: Objects
    converged: Mask
    seconds: Floats
    coef: Floats
    intercept: Floats
    stderr: Floats
    packed_outliers: Objects
    extras_text: Objects
    n: Integers
    digests: Floats
    packed_clean: Objects
    beta: Floats
    true_intercept: Floats
    second_moment: Objects
    measures: dict[str, Floats] = field(default_factory=dict)
    measure_messages: dict[str, Objects] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.replication)

    @property
    def ok(self) -> Mask:
        return self.status == OK

    @property
    def has_outliers(self) -> Mask:
        """Whether the method said which rows are outliers."""
        return self.packed_outliers.astype(bool)

    @cached_property
    def outliers(self) -> Mask:
        """m by max(n), and False beyond a data set's own n."""
        return self._unpack(self.packed_outliers)

    @cached_property
    def clean(self) -> Mask:
        """m by max(n), and False beyond a data set's own n."""
        return self._unpack(self.packed_clean)

    @cached_property
    def extras(self) -> list[dict[str, Any]]:
        return [decode_extras(text) for text in self.extras_text]

    def quadratic_form(self, vectors: Floats) -> Floats:
        """v' E[xx'] v for each row v, under that fit's own second moment."""
        moments, values = self.second_moment, np.empty(len(self))
        changes = np.flatnonzero(moments[1:] != moments[:-1]) + 1
        for start, stop in pairwise([0, *changes, len(self)] if len(self) else []):
            values[start:stop] = moments[start].quadratic_form(vectors[start:stop])
        return values

    def fit(self, row: int) -> Fit:
        return Fit(
            coef=self.coef[row].copy(),
            intercept=float(self.intercept[row]),
            stderr=None if np.isnan(self.stderr[row]).all() else self.stderr[row].copy(),
            outliers=self._mask(self.packed_outliers, row) if self.packed_outliers[row] else None,
            converged=bool(self.converged[row]),
            extras=decode_extras(self.extras_text[row]),
        )

    def truth(self, row: int) -> Truth:
        clean = self._mask(self.packed_clean, row)
        return Truth(self.beta[row].copy(), self.second_moment[row], clean, float(self.true_intercept[row]))

    def take(self, rows: Mask | Integers | slice) -> "Batch":
        return _combine([self], lambda arrays: arrays[0][rows])

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        return _combine(batches, np.concatenate)

    def _mask(self, packed: Objects, row: int) -> Mask:
        return np.unpackbits(np.frombuffer(packed[row], np.uint8), count=self.n[row]).view(bool)

    def _unpack(self, packed: Objects) -> Mask:
        n = int(self.n.max(initial=0))
        width = -(-n // 8)
        table = np.frombuffer(b"".join(row.ljust(width, b"\0") for row in packed), np.uint8)
        return np.unpackbits(table.reshape(len(self), width), axis=1, count=n).view(bool)


def _combine(batches: Sequence[Batch], operation: Any) -> Batch:
    columns: dict[str, Any] = {}
    for column in fields(Batch):
        parts = [getattr(batch, column.name) for batch in batches]
        if isinstance(parts[0], dict):
            columns[column.name] = {name: operation([part[name] for part in parts]) for name in parts[0]}
        else:
            columns[column.name] = operation(parts)
    return Batch(**columns)
