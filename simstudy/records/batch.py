"""Named values: one fit's as a dict, and many fits' as columns. Workers use these, so nothing heavy loads."""

import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from simstudy.records import Floats, Integers

Values = dict[str, Any]
"""Under each name a number, text, packed flags as bytes, or a vector of float64."""

OK, ERROR, TIMEOUT, CRASH, NO_DATA, MACHINE = range(6)
STATUSES = ("ok", "error", "timeout", "crash", "no data", "machine")

INTEGERS = {
    "replication",
    "cell",
    "origin",
    "status",
    "converged",
    "retry",
    "fingerprint",
    "basis",
    "row",
    "file",
}
"""These are 0 where absent, and every other number is NaN."""

_INCIDENTAL = {"cell", "origin", "fingerprint", "seconds", "message", "warnings"}
_TOLERANCE = 1e-6  # Another processor or BLAS rounds differently, and an iterative solver passes that on.
_ARRAY = "__array__"


class Ragged(NamedTuple):
    """A column of `text`, `bits` or `vector`s, end to end. `lengths` is in bytes, and 0 means absent."""

    form: str
    lengths: Integers
    content: bytes

    def items(self) -> list[bytes]:
        if not self.content:
            return [b""] * len(self.lengths)
        return [self.content[start:stop] for start, stop in pairwise([0, *self.lengths.cumsum().tolist()])]

    def take(self, rows: Integers) -> "Ragged":
        lengths = self.lengths[rows]
        if (self.lengths == self.lengths[0]).all():
            table = np.frombuffer(self.content, np.uint8).reshape(len(self.lengths), self.lengths[0])
            return Ragged(self.form, lengths, table[rows].tobytes())
        stops = self.lengths.cumsum()[rows]
        spans = zip((stops - lengths).tolist(), stops.tolist(), strict=True)
        return Ragged(self.form, lengths, b"".join([self.content[start:stop] for start, stop in spans]))


class Batch:
    """The values of several fits."""

    def __init__(self, length: int, columns: dict[str, Any]) -> None:
        self._length, self.columns = length, columns
        self.memo: dict[str, Any] = {}  # for what several measures derive from the columns

    def __len__(self) -> int:
        return self._length

    @classmethod
    def of(cls, rows: Sequence[Values]) -> "Batch":
        examples: Values = {}
        for row in rows:
            examples.update(row)
        return cls(len(rows), {name: _column(name, example, rows) for name, example in examples.items()})

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        examples = {name: column for batch in batches for name, column in batch.columns.items()}
        columns: dict[str, Any] = {}
        for name, example in examples.items():
            if isinstance(example, Ragged):
                _, lengths, contents = zip(*(batch._ragged(name) for batch in batches), strict=True)
                columns[name] = Ragged(example.form, np.concatenate(lengths), b"".join(contents))
            else:
                columns[name] = np.concatenate([batch.numbers(name) for batch in batches])
        return cls(sum(map(len, batches)), columns)

    def take(self, rows: Integers) -> "Batch":
        if len(rows) == len(self) and (rows == np.arange(len(rows))).all():
            return self
        return Batch(len(rows), {name: column.take(rows) for name, column in self.columns.items()})

    def by_width(self) -> Iterator[tuple[Integers, "Batch"]]:
        """Some of the rows, and a batch of them in which each vector has one length."""
        ragged = (column for column in self.columns.values() if isinstance(column, Ragged))
        widths = [column.lengths for column in ragged if column.form == "vector" and np.ptp(column.lengths)]
        if not widths:
            yield np.arange(len(self)), self
            return
        order = np.lexsort(widths)
        changes = np.flatnonzero(np.diff(np.array(widths)[:, order]).any(axis=0)) + 1
        for rows in np.split(order, changes):
            yield rows, self.take(rows)

    def numbers(self, name: str) -> Any:
        if name in self.columns:
            return self.columns[name]
        return np.zeros(len(self), np.int64) if name in INTEGERS else np.full(len(self), np.nan)

    def vectors(self, name: str) -> Floats:
        """One row for each fit, and no columns where the vector is absent. See `by_width`."""
        return np.frombuffer(self._ragged(name).content).reshape(len(self), -1)

    def has(self, name: str) -> Any:
        return self._ragged(name).lengths > 0

    def bits(self, name: str) -> Any:
        """One row of flags for each fit, padded with False."""
        column = self._ragged(name)
        table = np.zeros((len(self), column.lengths.max()), np.uint8)
        table[np.arange(table.shape[1]) < column.lengths[:, None]] = np.frombuffer(column.content, np.uint8)
        return np.unpackbits(table, axis=1).view(bool)

    def texts(self, name: str) -> list[str]:
        return [item.decode() for item in self._ragged(name).items()]

    def rows(self) -> list[Values]:
        rows: list[Values] = [{} for _ in range(len(self))]
        for name, column in self.columns.items():
            if isinstance(column, Ragged):
                decode = _DECODERS[column.form]
                for row, item in zip(rows, column.items(), strict=True):
                    if item:
                        row[name] = decode(item)
            else:
                for row, number in zip(rows, column.tolist(), strict=True):
                    if number == number:
                        row[name] = number
        return rows

    def fingerprints(self) -> Integers:
        """A hash of each fit's result, which does not depend on the batch that it is in."""
        total = np.zeros(len(self), np.int64)
        for name, column in self.columns.items():
            if name in _INCIDENTAL:
                continue
            if isinstance(column, Ragged):
                words = np.array(list(map(zlib.crc32, column.items())), np.int64)
            else:
                words = np.where(column == column, column, 0).view(np.int64)
            total += (words ^ (words >> 32)) * (zlib.crc32(name.encode()) * 0x3779B97F | 1)
        return total

    def _ragged(self, name: str) -> Ragged:
        return self.columns.get(name) or Ragged("", np.zeros(len(self), np.int64), b"")


_DECODERS: dict[str, Any] = {"text": bytes.decode, "bits": bytes, "vector": np.frombuffer}


def _column(name: str, example: Any, rows: Sequence[Values]) -> Any:
    if isinstance(example, str):
        form, items = "text", [row.get(name, "").encode(errors="backslashreplace") for row in rows]
    elif isinstance(example, bytes):
        form, items = "bits", [row.get(name, b"") for row in rows]
    elif isinstance(example, np.ndarray):
        form, items = "vector", [row[name].tobytes() if name in row else b"" for row in rows]
    elif name in INTEGERS:
        return np.array([row.get(name, 0) for row in rows], np.int64)
    else:
        return np.array([row.get(name, np.nan) for row in rows], np.float64)
    return Ragged(form, np.array(list(map(len, items)), np.int64), b"".join(items))


def inputs_digest(fingerprints: Integers) -> Integers:
    """A hash of the fits that a measure's value comes from, whose fingerprints lie along the last axis."""
    return fingerprints @ np.arange(1, 2 * fingerprints.shape[-1], 2)


def close(old: Any, new: Any) -> bool:
    """Whether two vectors differ only by rounding, relative to the largest entry. Either may be None."""
    if old is None or new is None or np.shape(old) != np.shape(new):
        return old is new
    old, new = np.asarray(old, float), np.asarray(new, float)
    size = np.abs(old[np.isfinite(old)]).max(initial=0.0)
    return np.allclose(new, old, rtol=0, atol=_TOLERANCE * size, equal_nan=True)


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {_ARRAY: value.tolist()}
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    return [_with_text_keys(item) for item in value] if isinstance(value, list | tuple) else value


# JSON rather than pickle, so that reading runs no code. What JSON cannot hold is kept as its repr.
_encode = json.JSONEncoder(default=_as_json, separators=(",", ":")).encode
_decode = json.JSONDecoder(object_hook=lambda it: np.array(it[_ARRAY]) if _ARRAY in it else it).decode


def encode_extras(extras: dict[str, Any]) -> str:
    try:
        return _encode(extras)
    except TypeError:  # a key that JSON does not take, such as a numpy integer
        return _encode(_with_text_keys(extras))


def decode_extras(text: str) -> dict[str, Any]:
    return _decode(text) if text else {}
