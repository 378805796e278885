"""Named values: one fit's as a dict, and many fits' as columns. Workers use these, so nothing heavy loads."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from simstudy.records import Floats, Integers, Mask

Values = dict[str, Any]
"""Under each name a number, text, packed flags as bytes, or a vector of float64."""

Column = Any
"""An array with a number for each fit, or a `Ragged`."""

OK, ERROR, TIMEOUT, CRASH, NO_DATA, MACHINE, ABSENT = range(7)
STATUSES = ("ok", "error", "timeout", "crash", "no data", "machine", "absent")

INTEGERS = {
    *("replication", "status", "converged", "retry"),
    *("cell", "dependencies", "fingerprint", "inputs_digest"),
}
"""The columns of whole numbers. An absent value is 0 in these, and NaN in any other column of numbers."""

_NOT_FINGERPRINTED = {"cell", "dependencies", "fingerprint", "seconds", "message", "warnings"}
_TOLERANCE = 1e-6  # Another processor or BLAS rounds differently, and an iterative solver passes that on.
_ARRAY = "__array__"
_DECODERS: dict[str, Callable[[bytes], Any]] = {"text": bytes.decode, "bits": bytes, "vector": np.frombuffer}


class Ragged(NamedTuple):
    """A column whose items differ in length, laid end to end.

    Arrow's arrays would do, but they import pandas as they convert. See store/parquet.py for what that costs.

    Attributes:
        form: What an item is: `text`, `bits` or `vector`.
        lengths: Each item's length in bytes, which is 0 where it is absent.
        content: The bytes of all the items.
    """

    form: str
    lengths: Integers
    content: bytes

    @classmethod
    def of(cls, form: str, items: list[bytes]) -> "Ragged":
        """A column of these items, each encoded as bytes."""
        return cls(form, np.array(list(map(len, items)), np.int64), b"".join(items))

    @property
    def nbytes(self) -> int:
        return len(self.content)

    def items(self) -> list[bytes]:
        """Each item's bytes."""
        if not self.content:
            return [b""] * len(self.lengths)
        offsets = [0, *self.lengths.cumsum().tolist()]
        return [self.content[start:stop] for start, stop in pairwise(offsets)]

    def take(self, rows: Integers) -> "Ragged":
        """The items at these places."""
        lengths = self.lengths[rows]
        if (self.lengths == self.lengths[0]).all():
            table = np.frombuffer(self.content, np.uint8).reshape(len(self.lengths), self.lengths[0])
            return Ragged(self.form, lengths, table[rows].tobytes())
        stops = self.lengths.cumsum()[rows]
        spans = zip((stops - lengths).tolist(), stops.tolist(), strict=True)
        return Ragged(self.form, lengths, b"".join([self.content[start:stop] for start, stop in spans]))


class Batch:
    """The values of several fits, as columns.

    Args:
        length: The number of fits.
        columns: A column by each name that any of the fits has.
    """

    def __init__(self, length: int, columns: dict[str, Column]) -> None:
        self._length = length
        self.columns = columns
        self.memo: dict[str, Any] = {}  # for what several measures derive from the columns

    def __len__(self) -> int:
        return self._length

    @classmethod
    def of(cls, rows: Sequence[Values]) -> "Batch":
        """The batch of these fits. A column's type is that of its values."""
        examples: Values = {}
        for row in rows:
            examples.update(row)
        return cls(len(rows), {name: _column(name, example, rows) for name, example in examples.items()})

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        """The fits of all these batches, one after another."""
        examples = {name: column for batch in batches for name, column in batch.columns.items()}
        columns: dict[str, Column] = {}
        for name, example in examples.items():
            if isinstance(example, Ragged):
                pieces = [batch._ragged(name) for batch in batches]
                lengths = np.concatenate([piece.lengths for piece in pieces])
                columns[name] = Ragged(example.form, lengths, b"".join([piece.content for piece in pieces]))
            else:
                columns[name] = np.concatenate([batch.numbers(name) for batch in batches])
        return cls(sum(map(len, batches)), columns)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def take(self, rows: Integers) -> "Batch":
        """The fits at these places."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return Batch(len(rows), {name: column.take(rows) for name, column in self.columns.items()})

    def with_columns(self, columns: dict[str, Column]) -> "Batch":
        """The same fits, with these columns added or replaced."""
        return Batch(len(self), self.columns | columns)

    def by_width(self) -> Iterator[tuple[Integers, "Batch"]]:
        """Groups of fits in which each vector has one length: their places, and a batch of them."""
        ragged = (column for column in self.columns.values() if isinstance(column, Ragged))
        widths = [column.lengths for column in ragged if column.form == "vector" and np.ptp(column.lengths)]
        if not widths:
            yield np.arange(len(self)), self
            return
        order = np.lexsort(widths)
        differs_from_next = np.diff(np.array(widths)[:, order]).any(axis=0)
        for rows in np.split(order, np.flatnonzero(differs_from_next) + 1):
            yield rows, self.take(rows)

    def numbers(self, name: str) -> Any:
        """A number for each fit. See `INTEGERS` for those that are absent."""
        if name in self.columns:
            return self.columns[name]
        if name in INTEGERS:
            return np.zeros(len(self), np.int64)
        return np.full(len(self), np.nan)

    def vectors(self, name: str) -> Floats:
        """One row for each fit, and no columns where the vector is absent. See `by_width`."""
        return np.frombuffer(self._ragged(name).content).reshape(len(self), -1)

    def has(self, name: str) -> Mask:
        """Which fits have this text, vector or set of flags."""
        return self._ragged(name).lengths > 0

    def bits(self, name: str) -> Mask:
        """One row of flags for each fit, padded with False."""
        column = self._ragged(name)
        table = np.zeros((len(self), column.lengths.max()), np.uint8)
        is_stored = np.arange(table.shape[1]) < column.lengths[:, None]
        table[is_stored] = np.frombuffer(column.content, np.uint8)
        return np.unpackbits(table, axis=1).view(bool)

    def texts(self, name: str) -> list[str]:
        """A text for each fit, which is empty where it has none."""
        return [item.decode() for item in self._ragged(name).items()]

    def rows(self) -> list[Values]:
        """Each fit's values, without those that are absent or NaN."""
        rows: list[Values] = [{} for _ in range(len(self))]
        for name, column in self.columns.items():
            if isinstance(column, Ragged):
                decode = _DECODERS[column.form]
                for row, item in zip(rows, column.items(), strict=True):
                    if item:
                        row[name] = decode(item)
            else:
                for row, number in zip(rows, column.tolist(), strict=True):
                    if number == number:  # it is not NaN
                        row[name] = number
        return rows

    def fingerprints(self) -> Integers:
        """A hash of each fit's result, which does not depend on the batch that it is in.

        Stores hold these hashes, so the formula must not change.
        """
        total = np.zeros(len(self), np.int64)
        for name, column in self.columns.items():
            if name in _NOT_FINGERPRINTED:
                continue
            # An absent value gives the word 0, and so adds nothing.
            if isinstance(column, Ragged):
                words = np.array(list(map(zlib.crc32, column.items())), np.int64)
            else:
                words = np.where(np.isnan(column), 0, column).view(np.int64)
            odd_weight = zlib.crc32(name.encode()) * 0x3779B97F | 1
            total += (words ^ (words >> 32)) * odd_weight
        return total

    def _ragged(self, name: str) -> Ragged:
        return self.columns.get(name) or Ragged("", np.zeros(len(self), np.int64), b"")


def _column(name: str, example: Any, rows: Sequence[Values]) -> Column:
    """The rows' values of this name, as a column of the `example`'s type."""
    if isinstance(example, str):
        texts = [row.get(name, "") for row in rows]
        return Ragged.of("text", [text.encode(errors="backslashreplace") for text in texts])
    if isinstance(example, bytes):
        return Ragged.of("bits", [row.get(name, b"") for row in rows])
    if isinstance(example, np.ndarray):
        absent = np.empty(0)
        return Ragged.of("vector", [row.get(name, absent).tobytes() for row in rows])
    if name in INTEGERS:
        return np.array([row.get(name, 0) for row in rows], np.int64)
    return np.array([row.get(name, np.nan) for row in rows], np.float64)


def inputs_digest(fingerprints: Integers) -> Integers:
    """One hash of all the fits that a measure's value was computed from.

    Args:
        fingerprints: Along the last axis, those of the fit itself and of any others that the measure takes.
            A missing fit has 0.
    """
    odd_weights = np.arange(1, 2 * fingerprints.shape[-1], 2)
    return fingerprints @ odd_weights


def close(old: Any, new: Any) -> bool:
    """Whether two vectors differ only by rounding, relative to the largest entry. Either may be None."""
    if old is None or new is None or np.shape(old) != np.shape(new):
        return old is new
    old = np.asarray(old, float)
    size = np.abs(old[np.isfinite(old)]).max(initial=0.0)
    return np.allclose(np.asarray(new, float), old, rtol=0, atol=_TOLERANCE * size, equal_nan=True)


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {_ARRAY: value.tolist()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return repr(value)


def _from_json(mapping: dict[str, Any]) -> Any:
    if _ARRAY in mapping:
        return np.array(mapping[_ARRAY])
    return mapping


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_text_keys(item) for item in value]
    return value


_encode = json.JSONEncoder(default=_as_json, separators=(",", ":")).encode
_decode = json.JSONDecoder(object_hook=_from_json).decode


def encode_extras(extras: dict[str, Any]) -> str:
    """As JSON and not as a pickle, so that reading runs no code. What JSON cannot hold becomes its repr."""
    try:
        return _encode(extras)
    except TypeError:  # a key that JSON does not take, such as a numpy integer
        return _encode(_with_text_keys(extras))


def decode_extras(text: str) -> dict[str, Any]:
    """What `encode_extras` was given. No text stands for no extras."""
    return _decode(text or "{}")
