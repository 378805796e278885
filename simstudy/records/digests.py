"""Numbers that tell one data set from another.

They are sums rather than hashes, because machines that draw the same data may round it differently.
"""

import math
import zlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy.records import Floats
from simstudy.records.foreign import RData

_TOLERANCE = 1e-9
_DEEPEST = 8
_GOLDEN_RATIO = 0.6180339887498949
_LARGEST = 1e150


def _weight(place: Any) -> Any:
    """A number between 0.5 and 1.5 that differs for each place from 1, so that the order matters."""
    return 0.5 + place * _GOLDEN_RATIO % 1


@lru_cache(maxsize=64)
def _weights(length: int) -> Floats:
    return _weight(np.arange(1, length + 1))


def digest_array(values: Floats) -> float:
    """Of a vector or a matrix. Every term is positive, so nothing cancels, and yet a change of sign shows."""
    sums = values.dot(_weights(values.shape[1])) if values.ndim == 2 else values
    weights = _weights(len(sums))
    digest = float(abs(sums).dot(weights)) + 0.5 * float(sums.dot(weights))
    if math.isfinite(digest):
        return digest
    return digest_array(np.nan_to_num(values, posinf=1, neginf=-1).clip(-_LARGEST, _LARGEST))


def digest_any(data: Any, depth: int = 0) -> float:
    """Of arrays, numbers and text within any containers, data frames and plain objects."""
    if type(data) is float:
        return abs(data) + 0.5 * data if math.isfinite(data) else 0.0
    if type(data) is RData:
        return data.digest
    if isinstance(data, np.ndarray):
        if hasattr(data, "mask") and data.dtype.kind in "fiub":
            data = np.ma.filled(data, 0)
        if data.dtype.kind in "fiub":
            return digest_array(data if data.ndim == 1 else data.ravel())
        if data.dtype.kind == "c":
            return _digest_items([data.real, data.imag], depth)
        return _digest_items(data.ravel().tolist(), depth)
    if isinstance(data, (list, tuple)):
        return _digest_items(data, depth)
    if isinstance(data, (dict, Mapping)):
        return _digest_items(data.values(), depth)
    if isinstance(data, (float, int, np.number, np.bool_)):
        return digest_any(float(np.real(data)))
    if isinstance(data, str):
        return zlib.crc32(data.encode(errors="replace")) / 2**32
    if hasattr(data, "columns"):
        return _digest_items([np.asarray(data[name]) for name in data.columns], depth)
    if hasattr(data, "__array__"):
        return digest_any(np.asarray(data), depth)
    return digest_any(getattr(data, "__dict__", ()), depth)


def _digest_items(items: Iterable[Any], depth: int) -> float:
    total = 0.0
    if depth < _DEEPEST:
        for place, item in enumerate(items, 1):
            total += digest_any(item, depth + 1) * _weight(place)
    return total


def differ(first: Any, second: Any) -> Any:
    """NaN stands for a data set that was never drawn, and differs from none."""
    return np.abs(first - second) > _TOLERANCE * np.abs(first)


def same_data(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether two fits saw the same data with the same truth."""
    digests = [name for name in old if name.startswith("digest_") and name in new]
    return not any(differ(old[name], new[name]) for name in digests)
