"""A batch as a Parquet file, with a note in its metadata and a checksum in its name.

Arrays go to and from Arrow as bare buffers, because its converters import pandas. That import would add over
a tenth to the time of a finished Table 1, and over a fifth to that of `diff`.
"""

import json
import re
import zlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.records.batch import Batch, Column, Ragged

Note = dict[str, Any]

_FILE_NAME = re.compile(r"([0-9a-f]{16})-(\d+)-([0-9a-f]{8})\.v3\.parquet")
_ARROW_TYPES = {"text": pa.large_string(), "bits": pa.large_binary(), "vector": pa.large_list(pa.float64())}
_FLOAT_BYTES = 8


class FileName(NamedTuple):
    """The name of one of a store's files. Names sort in the order in which the files were written.

    Attributes:
        run: The stamp of the run that wrote it.
        number: Its place among that run's files.
        checksum: That of its content.
    """

    run: int
    number: int
    checksum: str

    @classmethod
    def of(cls, run: int, number: int, content: bytes) -> "FileName":
        return cls(run, number, checksum(content))

    def __str__(self) -> str:
        return f"{self.run:016x}-{self.number}-{self.checksum}.v3.parquet"


def file_names(names: Iterable[str], pattern: re.Pattern[str] = _FILE_NAME) -> dict[str, FileName]:
    """Those of the names that are a store's, in order, each with its parts."""
    matches = filter(None, map(pattern.fullmatch, names))
    found = {match[0]: FileName(int(match[1], 16), int(match[2]), match[3]) for match in matches}
    return {name: found[name] for name in sorted(found, key=found.__getitem__)}


def checksum(content: bytes) -> str:
    """As it stands in a file's name."""
    return f"{zlib.crc32(content):08x}"


def to_parquet(batch: Batch, note: Note) -> bytes:
    """The content of a file with these columns, and with the note in its metadata."""
    arrays = [_to_arrow(column) for column in batch.columns.values()]
    table = pa.Table.from_arrays(arrays, names=list(batch.columns), metadata={"simstudy": json.dumps(note)})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_statistics=False)
    return sink.getvalue().to_pybytes()


def from_parquet(content: bytes, is_wanted: Callable[[str], bool] = lambda _: True) -> tuple[Batch, Note]:
    """The columns whose names are wanted, and the note that was written with them."""
    file = pq.ParquetFile(pa.BufferReader(content))
    schema = file.schema_arrow
    table = file.read(list(filter(is_wanted, schema.names)), use_threads=False)
    columns = {name: _from_arrow(pa.concat_arrays(table[name].chunks)) for name in table.column_names}
    return Batch(file.metadata.num_rows, columns), json.loads(schema.metadata[b"simstudy"])


def _array(arrow_type: pa.DataType, length: int, *buffers: Any, children: Any = None) -> pa.Array:
    no_nulls = None
    return pa.Array.from_buffers(
        arrow_type, length, [no_nulls, *map(pa.py_buffer, buffers)], children=children
    )


def _to_arrow(column: Column) -> pa.Array:
    if not isinstance(column, Ragged):
        return _array(pa.from_numpy_dtype(column.dtype), len(column), np.ascontiguousarray(column))
    arrow_type = _ARROW_TYPES[column.form]
    offsets = np.append(0, column.lengths.cumsum())
    if column.form != "vector":
        return _array(arrow_type, len(column.lengths), offsets, column.content)
    numbers = _array(pa.float64(), len(column.content) // _FLOAT_BYTES, column.content)
    return _array(arrow_type, len(column.lengths), offsets // _FLOAT_BYTES, children=[numbers])


def _from_arrow(array: pa.Array) -> Column:
    if array.type == pa.bool_():
        return np.array(array.to_pylist(), np.int64)
    if array.type in (pa.int64(), pa.float64()):
        return np.from_dlpack(array)
    form = next(name for name, arrow_type in _ARROW_TYPES.items() if array.type == arrow_type)
    _, offset_buffer, *_, content_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1)
    if form == "vector":
        offsets = offsets * _FLOAT_BYTES
    content = content_buffer[: offsets[-1]].to_pybytes() if offsets[-1] else b""
    return Ragged(form, np.diff(offsets), content)
