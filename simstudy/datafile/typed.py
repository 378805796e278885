"""Files that declare their columns' names and types: Parquet, Stata, SPSS, SAS and R's RDS.

The libraries are imported only for a file that needs them.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.datafile.sheet import Sheet, ValueLabels, clean_text, repeated_name
from simstudy.errors import InputError

_READSTAT_FUNCTIONS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
SUFFIXES = (".parquet", ".pq", ".rds", *_READSTAT_FUNCTIONS)


class _Stored(NamedTuple):
    """A column as a library gives it."""

    name: str
    cells: pa.Array | pa.ChunkedArray
    value_labels: ValueLabels | None = None


def read_typed(path: Path, encoding: str) -> Sheet:
    """Every row and column of the file.

    Args:
        path: The file, whose name ends in one of `SUFFIXES`.
        encoding: That of its text, for an old file that does not declare it or declares the wrong one.
    """
    suffix = path.suffix.lower()
    try:
        if suffix in _READSTAT_FUNCTIONS:
            stored = _read_with_readstat(path, encoding)
        elif suffix == ".rds":
            stored = _read_rds(path, encoding)
        else:
            stored = _read_parquet(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged file makes these libraries raise errors of any kind.
        advice = ""
        if isinstance(error, UnicodeError) or "encoding" in str(error):
            advice = " If its text is not UTF-8, name the encoding, as in `--encoding cp1252`."
        raise InputError(f"it is damaged, or is no {suffix} file ({error}).{advice}") from None
    if not stored or not len(stored[0].cells):
        raise InputError("it has no rows of data.")
    names = [clean_text(column.name) for column in stored]
    _refuse_repeated_names(names)
    value_labels = {}
    for name, column in zip(names, stored, strict=True):
        if column.value_labels:
            value_labels[name] = _distinct(column.value_labels)
    return Sheet(
        names,
        columns=[_in_plain_type(column.cells) for column in stored],
        lines=np.arange(1, len(stored[0].cells) + 1),
        is_typed=True,
        value_labels=value_labels,
    )


def _refuse_repeated_names(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise repeated_name(name, count)


def _distinct(value_labels: ValueLabels) -> ValueLabels:
    """Codes that share a label are told apart by their codes, and never merged."""
    labels = {code: clean_text(label) for code, label in value_labels.items()}
    uses = Counter(labels.values())
    for code, label in labels.items():
        if label and uses[label] > 1:
            labels[code] = f"{label} ({str(code).removesuffix('.0')})"
    return labels


def _in_plain_type(cells: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Flags are TRUE and FALSE, as in a workbook, and all of Arrow's kinds of text are one."""
    if isinstance(cells, pa.Array):
        cells = pa.chunked_array([cells])
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "TRUE", "FALSE")
    if cells.type in (pa.large_string(), pa.string_view(), pa.null()):
        return cells.cast(pa.string())
    if pa.types.is_decimal(cells.type):
        return cells.cast(pa.string()).cast(pa.float64())  # A direct cast does not round correctly.
    return cells


def _read_parquet(path: Path) -> list[_Stored]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        table = file.read()
    # Only pandas' own metadata hold an index that is a range, and tell which numbers are categories.
    from_pandas = table.schema.pandas_metadata or {"index_columns": [], "columns": []}
    stored = []
    for index in from_pandas["index_columns"]:
        if isinstance(index, dict) and index["name"]:
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == len(table):  # Another program may have dropped rows since.
                stored.append(_Stored(str(index["name"]), pa.array(values)))
    categorical = {
        column["name"] for column in from_pandas["columns"] if column["pandas_type"] == "categorical"
    }
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if name.startswith("__index_level_"):  # An index of pandas that has no name.
            continue
        if name in categorical and not pa.types.is_dictionary(cells.type):
            cells = pa.array(pd.Categorical(cells.to_pandas()))
        stored.append(_Stored(name, cells))
    return stored


def _read_with_readstat(path: Path, encoding: str) -> list[_Stored]:
    """pandas' own readers give no codes beside their labels, and read a 0 of SAS's as 5e-79."""
    import pyreadstat

    read = getattr(pyreadstat, _READSTAT_FUNCTIONS[path.suffix.lower()])
    options = {} if encoding == "utf-8" else {"encoding": encoding}
    frame, metadata = read(str(path), **options)
    return [
        _Stored(name, pa.array(values, from_pandas=True), metadata.variable_value_labels.get(name))
        for name, values in frame.items()
    ]


class _RObject(NamedTuple):
    """An object of one of R's classes that matter here, as the package rdata finds it."""

    r_class: str
    values: Any
    attributes: Mapping[str, Any]


_R_CLASSES = ("data.frame", "Date", "POSIXct", "integer64", "haven_labelled")


def _read_rds(path: Path, encoding: str) -> list[_Stored]:
    try:
        import rdata
    except ImportError:
        raise InputError('reading an RDS file needs an extra: pip install "simstudy[rds]"') from None

    def keeper(r_class: str) -> Callable[[Any, Mapping[str, Any]], _RObject]:
        return lambda values, attributes: _RObject(r_class, values, attributes)

    constructors: dict[Any, Any] = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        **{name: keeper(name) for name in _R_CLASSES},
    }
    with warnings.catch_warnings(action="ignore"):  # It warns of every subclass, such as a tibble.
        found = rdata.read_rds(path, constructor_dict=constructors, default_encoding=encoding)
    if not isinstance(found, _RObject) or found.r_class != "data.frame":
        raise InputError("it holds no data frame. In R, save one with saveRDS(as.data.frame(x), file).")
    _refuse_repeated_names(list(map(str, found.attributes["names"])))
    return [_r_column(str(name), values) for name, values in found.values.items()]


def _r_column(name: str, values: Any) -> _Stored:
    if isinstance(values, pd.Categorical):
        return _Stored(name, pa.array(values))
    if not isinstance(values, _RObject):
        return _Stored(name, _r_vector(values))
    if values.r_class == "haven_labelled":
        labels = values.attributes.get("labels")
        if labels is None:
            return _Stored(name, _r_vector(values.values))
        texts = map(str, labels.coords[labels.dims[0]].values)
        return _Stored(name, _r_vector(values.values), dict(zip(labels.values.tolist(), texts, strict=True)))
    if values.r_class == "integer64":  # Integers are kept in the bits of doubles, and the least is NA.
        integers = np.asarray(values.values).view(np.int64)
        return _Stored(name, pa.array(integers, mask=integers == np.iinfo(np.int64).min))
    if values.r_class == "data.frame":
        first_column, *_ = values.values.values()
        return _Stored(name, _neither_numbers_nor_text(len(first_column)))
    unit = "D" if values.r_class == "Date" else "s"
    return _Stored(name, pa.array(pd.to_datetime(_r_vector(values.values).to_pandas(), unit=unit)))


def _r_vector(values: Any) -> pa.Array:
    if isinstance(values, list):
        return _neither_numbers_nor_text(len(values))
    values = np.asanyarray(values)
    if values.size != len(values) or values.dtype.kind == "c":  # scale() gives a matrix of one column.
        return _neither_numbers_nor_text(len(values))
    values = values.ravel()
    return pa.array(np.ma.getdata(values), mask=np.ma.getmaskarray(values), from_pandas=True)


def _neither_numbers_nor_text(length: int) -> pa.Array:
    return pa.nulls(length, pa.binary())
