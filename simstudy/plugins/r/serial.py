"""Vectors and lists in R's binary serialisation, version 2, as the manual "R Internals" describes it."""

import struct
from collections.abc import Mapping
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

LOGICAL = 10
INTEGER = 13
DOUBLE = 14
COMPLEX = 15
TEXT = 16
LIST = 19

NA_INTEGER = -(2**31)
"""Also the NA of a logical vector."""
NA_DOUBLE_BITS = 0x7FF00000000007A2
"""R tells NA from other NaNs by these bits."""

_SYMBOL = 1
_PAIR = 2
_STRING = 9
_RAW = 24
_NULL = 254
_EARLIER_SYMBOL = 255

_IS_OBJECT = 1 << 8
_HAS_ATTRIBUTES = 1 << 9
_HAS_TAG = 1 << 10
_IS_LATIN1 = 1 << 14
_IS_UTF8 = 1 << 15

_DTYPES: dict[int, np.dtype[Any]] = {
    LOGICAL: np.dtype(np.int32),
    INTEGER: np.dtype(np.int32),
    DOUBLE: np.dtype(np.float64),
    COMPLEX: np.dtype(np.complex128),
}
# Native byte order, the format's version, the R that wrote it, and the oldest R that can read it.
_HEADER = b"B\n" + struct.pack("3i", 2, 0x030500, 0x020300)
_ONE = struct.Struct("i")
_TWO = struct.Struct("2i")


class Vector(NamedTuple):
    """An R vector or list. NULL is None, and a raw vector is `bytes`.

    Attributes:
        type: One of this module's constants, such as `DOUBLE`.
        values: A flat array of numbers, a list of text with None for NA, or a list of R values.
        attributes: R values by name, such as "names", "dim" and "class".
    """

    type: int
    values: Any
    attributes: dict[str, Any]

    def attribute(self, name: str) -> list[Any]:
        """The values of an attribute, or an empty list if there is none."""
        if name not in self.attributes:
            return []
        return list(self.attributes[name].values)

    def fields(self) -> dict[str, Any]:
        """The items of a list by their names."""
        return dict(zip(self.attribute("names"), self.values, strict=True))


Value = Vector | bytes | None


def text(values: list[Any]) -> Vector:
    """A character vector."""
    return Vector(TEXT, values, {})


def integers(values: Any) -> Vector:
    """An integer vector."""
    return Vector(INTEGER, np.array(values, np.int32), {})


def named_list(items: Mapping[str, Value]) -> Vector:
    """A list with names."""
    if not items:
        return Vector(LIST, [], {})
    return Vector(LIST, list(items.values()), {"names": text(list(items))})


def serialise(value: Value) -> bytes:
    """What R's `unserialize` reads."""
    parts = [_HEADER]
    _write(value, parts)
    return b"".join(parts)


def _write(value: Value, parts: list[bytes]) -> None:
    if value is None:
        parts.append(_ONE.pack(_NULL))
        return
    if isinstance(value, bytes):
        parts += [_TWO.pack(_RAW, len(value)), value]
        return

    flags = value.type
    if value.attributes:
        flags |= _HAS_ATTRIBUTES
    if "class" in value.attributes:
        flags |= _IS_OBJECT
    parts.append(_TWO.pack(flags, len(value.values)))

    if value.type == LIST:
        for item in value.values:
            _write(item, parts)
    elif value.type == TEXT:
        parts += map(_string, value.values)
    else:
        parts.append(np.asarray(value.values, _DTYPES[value.type]).tobytes())

    if value.attributes:
        for name, attribute in value.attributes.items():
            parts += [_TWO.pack(_PAIR | _HAS_TAG, _SYMBOL), _string(name)]
            _write(attribute, parts)
        parts.append(_ONE.pack(_NULL))


def _string(value: str | None) -> bytes:
    if value is None:
        return _TWO.pack(_STRING, -1)
    content = value.encode()
    return _TWO.pack(_STRING | _IS_UTF8, len(content)) + content


def unserialise(content: bytes) -> Any:
    """The value that R's `serialize` wrote. It may hold only vectors and lists."""
    return _Reader(content).value()


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._read = BytesIO(content).read
        self._read(len(_HEADER))
        self._symbols: list[str] = []

    def value(self) -> Value:
        flags = self._integer()
        type = flags & 0xFF
        if type == _NULL:
            return None
        length = self._integer()
        if type == _RAW:
            return self._read(length)

        values: Any
        if type == LIST:
            values = [self.value() for _ in range(length)]
        elif type == TEXT:
            values = [self._string() for _ in range(length)]
        else:
            dtype = _DTYPES[type]
            values = np.frombuffer(self._read(length * dtype.itemsize), dtype)

        attributes = {}
        if flags & _HAS_ATTRIBUTES:
            while self._integer() != _NULL:
                name = self._symbol()
                attributes[name] = self.value()
        return Vector(type, values, attributes)

    def _integer(self) -> int:
        return _ONE.unpack(self._read(4))[0]

    def _string(self) -> str | None:
        flags, length = _TWO.unpack(self._read(8))
        if length < 0:
            return None
        if flags & _IS_LATIN1:
            return self._read(length).decode("cp1252", "replace")  # as R itself reads "latin1"
        return self._read(length).decode("utf-8", "replace")

    def _symbol(self) -> str:
        """A symbol is spelled out once, and numbered after that."""
        flags = self._integer()
        if flags & 0xFF == _EARLIER_SYMBOL:
            return self._symbols[(flags >> 8) - 1]
        self._symbols.append(str(self._string()))
        return self._symbols[-1]
