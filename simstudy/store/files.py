"""Parquet files that appear whole or not at all, and carry their checksum in their name.

Arrays go to and from Arrow as bare buffers, because its converters import pandas (half a second).
"""

import json
import os
import zlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simstudy.errors import InputError

_VECTOR = pa.large_list(pa.float64())
_TYPES = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "flag": pa.bool_(),
    "text": pa.large_string(),
    "bits": pa.large_binary(),
    "vector": _VECTOR,
}


class Damaged(Exception):
    """A file is not as it was written."""


class Vectors(NamedTuple):
    """A column of vectors, end to end."""

    offsets: NDArray[np.int64]
    values: NDArray[np.float64]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}. What was stored is kept, and the same command resumes."
        ) from None


def write_table(
    folder: Path, stem: str, kinds: dict[str, str], rows: Sequence[Sequence[Any]], note: dict[str, str]
) -> Path:
    """`kinds` names each column and its kind, in the order of a row."""
    columns = zip(kinds.values(), zip(*rows, strict=True) if rows else [()] * len(kinds), strict=True)
    table = pa.Table.from_arrays(
        [_to_arrow(kind, values) for kind, values in columns],
        names=list(kinds),
        metadata={"simstudy": json.dumps(note)},
    )
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_statistics=False)
    content = sink.getvalue().to_pybytes()
    path = folder / f"{stem}-{_checksum(content)}.parquet"
    write_atomically(path, content)
    return path


def read_table(path: Path, names: Sequence[str] | None = None) -> tuple[dict[str, Any], dict[str, str]]:
    """The columns, each an array or `Vectors`, and the note that was written with them."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not path.stem.endswith(_checksum(content)):
        raise Damaged(path)
    file = pq.ParquetFile(pa.BufferReader(content))
    table = file.read(names, use_threads=False)
    columns = {name: _from_arrow(pa.concat_arrays(table[name].chunks)) for name in table.column_names}
    return columns, json.loads(file.schema_arrow.metadata[b"simstudy"])


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _to_arrow(kind: str, values: Sequence[Any]) -> pa.Array:
    def assemble(type_: pa.DataType, length: int, *buffers: Any, **more: Any) -> pa.Array:
        return pa.Array.from_buffers(type_, length, [None, *map(pa.py_buffer, buffers)], **more)

    if kind == "flag":
        return assemble(_TYPES[kind], len(values), np.packbits(values, bitorder="little"))
    if kind in ("integer", "number"):
        return assemble(_TYPES[kind], len(values), np.array(values, np.int64 if kind == "integer" else float))
    if kind == "text":
        values = [text.encode(errors="backslashreplace") for text in values]
    offsets, content = np.cumsum([0, *map(len, values)], dtype=np.int64), b"".join(values)
    if kind == "vector":
        numbers = assemble(pa.float64(), len(content) // 8, content)
        return assemble(_VECTOR, len(values), offsets // 8, children=[numbers])
    return assemble(_TYPES[kind], len(values), offsets, content)


def _from_arrow(array: pa.Array) -> Any:
    _, first, *others = array.buffers()
    if array.type == pa.bool_():
        return np.unpackbits(np.frombuffer(first, np.uint8), count=len(array), bitorder="little").view(bool)
    if not others:
        return np.frombuffer(first or b"", np.int64 if array.type == pa.int64() else float, len(array))
    offsets = np.frombuffer(first, np.int64, len(array) + 1)
    if array.type == _VECTOR:
        return Vectors(offsets, _from_arrow(array.values))
    content, is_text = others[0].to_pybytes()[: offsets[-1]], array.type == pa.large_string()
    if (
        len(array) > 1
        and (np.diff(offsets) == offsets[1]).all()
        and content == content[: offsets[1]] * len(array)
    ):
        return _from_arrow(array[:1]).repeat(len(array))  # as most statuses and messages are
    items: list[Any] = [content[start:stop] for start, stop in pairwise(offsets.tolist())]
    return np.array([item.decode() for item in items] if is_text else items, object)
