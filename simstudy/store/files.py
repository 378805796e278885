"""Files that appear whole or not at all, and batches as Parquet.

Arrays go to and from Arrow as bare buffers, because its converters import pandas (half a second).
"""

import json
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.errors import InputError
from simstudy.records.batch import Batch, Ragged

_FORMS = {"text": pa.large_string(), "bits": pa.large_binary(), "vector": pa.large_list(pa.float64())}


class Damaged(Exception):
    """A file is not as it was written."""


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


def checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def read_checked(path: Path) -> bytes:
    """The content of a file whose name ends in its checksum. FileNotFoundError passes through."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not path.stem.endswith(checksum(content)):
        raise Damaged(path)
    return content


def to_parquet(batch: Batch, note: dict[str, Any]) -> bytes:
    arrays = [_to_arrow(column) for column in batch.columns.values()]
    table = pa.Table.from_arrays(arrays, names=list(batch.columns), metadata={"simstudy": json.dumps(note)})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_statistics=False)
    return sink.getvalue().to_pybytes()


def from_parquet(content: bytes, names: Sequence[str] | None = None) -> tuple[Batch, dict[str, Any]]:
    """Those of the columns that the file has, and the note that was written with them."""
    file = pq.ParquetFile(pa.BufferReader(content))
    schema = file.schema_arrow
    table = file.read(names and [name for name in names if name in schema.names], use_threads=False)
    columns = {name: _from_arrow(pa.concat_arrays(table[name].chunks)) for name in table.column_names}
    return Batch(file.metadata.num_rows, columns), json.loads(schema.metadata[b"simstudy"])


def _assemble(type_: pa.DataType, length: int, *buffers: Any, **more: Any) -> pa.Array:
    return pa.Array.from_buffers(type_, length, [None, *map(pa.py_buffer, buffers)], **more)


def _to_arrow(column: Any) -> pa.Array:
    if not isinstance(column, Ragged):
        return _assemble(pa.from_numpy_dtype(column.dtype), len(column), np.ascontiguousarray(column))
    form, lengths, content = column
    offsets = np.append(0, lengths.cumsum())
    if form != "vector":
        return _assemble(_FORMS[form], len(lengths), offsets, content)
    numbers = _assemble(pa.float64(), len(content) // 8, content)
    return _assemble(_FORMS[form], len(lengths), offsets // 8, children=[numbers])


def _from_arrow(array: pa.Array) -> Any:
    _, first, *others = array.buffers()
    if array.type == pa.bool_():
        flags = np.unpackbits(np.frombuffer(first, np.uint8), count=len(array), bitorder="little")
        return flags.astype(np.int64)
    if not others:
        return np.frombuffer(first or b"", np.int64 if array.type == pa.int64() else float, len(array))
    offsets = np.frombuffer(first, np.int64, len(array) + 1)
    form = next(name for name, type_ in _FORMS.items() if array.type == type_)
    if form == "vector":
        offsets = 8 * offsets
    return Ragged(form, np.diff(offsets), others[-1][: offsets[-1]].to_pybytes() if offsets[-1] else b"")
