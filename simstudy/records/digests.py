"""Numbers that tell one data set from another.

They are sums rather than hashes, because machines that draw the same data may round it differently.
"""

import math
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy.records import Floats
from simstudy.records.foreign import RData

_TOLERANCE = 1e-9
_DEPTH = 8


@lru_cache(maxsize=64)
def _weights(length: int) -> Floats:
    return 0.5 + np.arange(1, length + 1) * 0.6180339887498949 % 1


def digest_array(values: Floats) -> float:
    """Of a vector or a matrix. Every term is positive, so nothing cancels, and yet a change of sign shows."""
    sums = values.dot(_weights(values.shape[1])) if values.ndim == 2 else values
    weights = _weights(len(sums))
    digest = float(abs(sums).dot(weights)) + 0.5 * float(sums.dot(weights))
    if math.isfinite(digest):
        return digest
    return digest_array(np.nan_to_num(values, posinf=1, neginf=-1).clip(-1e150, 1e150))


def digest_any(data: Any, depth: int = 0) -> float:
    """Of arrays, numbers and text within any containers, data frames and plain objects."""
    if type(data) is float:
        return abs(data) + 0.5 * data if math.isfinite(data) else 0.0
    if type(data) is RData:
        return data.digest
    if isinstance(data, np.ndarray):
        if data.dtype.kind in "fiub":
            return digest_array(data if data.ndim == 1 else data.ravel())
        data = [data.real, data.imag] if data.dtype.kind == "c" else data.ravel().tolist()
    if isinstance(data, (dict, Mapping)):
        data = list(data.values())
    if isinstance(data, (list, tuple)):
        total = 0.0
        for place, item in enumerate(data if depth < _DEPTH else (), 1):
            total += digest_any(item, depth + 1) * (0.5 + place * 0.6180339887498949 % 1)
        return total
    if isinstance(data, (float, int, np.number, np.bool_)):
        return digest_any(float(np.real(data)), depth)
    if isinstance(data, str):
        return zlib.crc32(data.encode(errors="replace")) / 2**32
    if hasattr(data, "columns"):
        return digest_any([np.asarray(data[name]) for name in data.columns], depth)
    if hasattr(data, "__array__"):
        return digest_any(np.asarray(data), depth)
    return digest_any(getattr(data, "__dict__", ()), depth)


def differ(first: Any, second: Any) -> Any:
    """NaN stands for a data set that was never drawn, and differs from none."""
    return np.abs(first - second) > _TOLERANCE * np.abs(first)


def same_data(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether two fits saw the same data with the same truth."""
    return not any(differ(old[name], new[name]) for name in old if name.startswith("digest_") and name in new)
