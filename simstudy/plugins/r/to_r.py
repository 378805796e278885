"""Python's data as R's. What would lose its meaning on the way is refused."""

import datetime
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from simstudy.plugins.r.serial import (
    COMPLEX,
    DOUBLE,
    INTEGER,
    LIST,
    LOGICAL,
    NA_DOUBLE_BITS,
    NA_INTEGER,
    Value,
    Vector,
    integers,
    named_list,
    text,
)
from simstudy.plugins.returns import BadReturn

_LARGEST_INTEGER = 2**31 - 1
_SCALARS = (bool, int, float, complex, str, np.generic, datetime.date, datetime.timedelta)


def to_r(value: Any, what: str) -> Value:
    """The R value that means the same.

    Args:
        value: Numbers, text, arrays, data frames, or containers of these.
        what: What to call the value if it is refused, such as "the parameter 'lam'".
    """
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, np.ndarray):
        return _array(value, what)
    if _is_gap(value):
        return Vector(LOGICAL, [NA_INTEGER], {})
    if isinstance(value, _SCALARS):
        return _sequence([value], what)
    if (items := _named_items(value)) is not None:
        return named_list({str(name): to_r(item, f"'{name}' in {what}") for name, item in items.items()})
    if isinstance(value, list | tuple | range):
        return _sequence(list(value), what)
    return _other(value, what)


def _refusal(what: str, reason: str) -> BadReturn:
    return BadReturn(f"{what} cannot be passed to R: {reason}")


def _with(vector: Vector, **attributes: Value) -> Vector:
    return Vector(vector.type, vector.values, vector.attributes | attributes)


def _with_class(vector: Vector, *classes: str) -> Vector:
    return _with(vector, **{"class": text(list(classes))})


def _named_items(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, SimpleNamespace):
        return vars(value)
    return None


def _sort(item: Any) -> type:
    """Items of one sort can share an R vector."""
    if isinstance(item, bool | np.bool_):
        return bool
    if isinstance(item, int | float | np.integer | np.floating):
        return float
    if isinstance(item, str):
        return str
    return type(item)


def _is_gap(item: Any) -> bool:
    """None, pandas' NA and NaT, or a masked entry. They go by name, so that pandas need not be imported."""
    return type(item).__name__ in ("NoneType", "NAType", "NaTType", "MaskedConstant")


def _sequence(items: list[Any], what: str) -> Vector:
    """A vector if the items are of one sort, with NA for each gap, and otherwise a list."""
    present = [item for item in items if not _is_gap(item)]
    # Among text, flags and dates, NaN can only stand for a gap.
    without_nans = [item for item in present if not (isinstance(item, float) and math.isnan(item))]
    if without_nans and _sort(without_nans[0]) is not float:
        present = without_nans
    sorts = set(map(_sort, present))
    if len(sorts) != 1 or not isinstance(present[0], _SCALARS):
        converted = [to_r(item, f"item {place} of {what}") for place, item in enumerate(items, 1)]
        return Vector(LIST, converted, {})

    [sort] = sorts
    items = [None if _is_gap(item) or _sort(item) is not sort else item for item in items]
    if sort is str:
        return _text(items, what)
    if sort is float:
        # Whole numbers become doubles, as they do when they are typed in R.
        _check_exact([item for item in present if isinstance(item, int | np.integer)], what)
    elif issubclass(sort, datetime.date | datetime.timedelta):
        return _objects(np.array(items, object), what)

    filled = [present[0] if item is None else item for item in items]
    values = np.array(filled, float) if sort is float else np.array(filled)
    return _flat(values, np.array([item is None for item in items]), what)


def _array(array: Any, what: str) -> Vector:
    if array.dtype.names:
        columns = {name: array[name] for name in array.dtype.names}
        return _frame(_columns(columns, what), integers([NA_INTEGER, -len(array)]))
    values = np.asarray(array).ravel("F")
    vector = _flat(values, np.ma.getmaskarray(array).ravel("F"), what)
    if array.ndim > 1:
        return _with(vector, dim=integers(array.shape))
    return vector


def _flat(values: Any, missing: Any, what: str) -> Vector:
    """A flat array, with NA where it is `missing`."""
    kind = values.dtype.kind
    if kind == "f":
        return _doubles(values, missing)
    if kind == "b":
        return Vector(LOGICAL, np.where(missing, NA_INTEGER, values), {})
    if kind in "iu":
        return _whole_numbers(values, missing, what)
    if kind == "c":
        return Vector(COMPLEX, np.where(missing, _doubles(values.real, missing).values, values), {})
    if kind in "Mm":
        return _times(values, missing | np.isnat(values), what)
    if kind in "UT":
        return _text(np.where(missing, np.array(None), values.astype(object)).tolist(), what)
    if kind == "O":
        return _objects(np.where(missing, np.array(None), values), what)
    raise _refusal(what, f"R has nothing like its type, {values.dtype}")


def _doubles(values: Any, missing: Any) -> Vector:
    doubles = values.astype(np.float64)
    doubles.view(np.uint64)[missing] = NA_DOUBLE_BITS
    return Vector(DOUBLE, doubles, {})


def _whole_numbers(values: Any, missing: Any, what: str) -> Vector:
    present = values[~missing]
    if not present.size or max(-int(present.min()), int(present.max())) <= _LARGEST_INTEGER:
        return Vector(INTEGER, np.where(missing, NA_INTEGER, values.astype(np.int32)), {})
    _check_exact(present.tolist(), what)
    return _doubles(values, missing)


def _check_exact(whole_numbers: list[Any], what: str) -> None:
    for number in whole_numbers:
        if int(float(number)) != int(number):
            raise _refusal(what, f"R would round {number}. Convert it to text or to a float")


def _text(values: list[Any], what: str) -> Vector:
    if any("\0" in value for value in values if value):
        raise _refusal(what, "text in R cannot hold the character NUL")
    return text(values)


def _times(values: Any, missing: Any, what: str) -> Vector:
    """Days become a Date, other points in time a POSIXct in UTC, and durations a difftime."""
    is_duration = values.dtype.kind == "m"
    unit = np.datetime_data(values.dtype)[0]
    if unit in ("Y", "M") and is_duration:
        raise _refusal(what, "months and years have no fixed length. Convert them to days")
    if unit in ("Y", "M", "W", "D") and not is_duration:
        days = values.astype("datetime64[D]").astype(np.int64)
        return _with_class(_doubles(days, missing), "Date")

    microseconds = values.astype(f"{values.dtype.kind}8[us]")
    if (microseconds != values)[~missing].any():
        raise _refusal(what, "R would lose its nanoseconds. Round it to microseconds")
    seconds = _doubles(microseconds.astype(np.int64) / 1e6, missing)
    if is_duration:
        return _with_class(_with(seconds, units=text(["secs"])), "difftime")
    return _with_class(_with(seconds, tzone=text(["UTC"])), "POSIXct", "POSIXt")


def _objects(values: Any, what: str) -> Vector:
    """An array of Python objects, which must all be of one sort."""
    import pandas as pd

    missing = pd.isna(values)
    sort = pd.api.types.infer_dtype(values[~missing])
    if sort == "empty":
        return _flat(np.zeros(len(values), bool), missing, what)
    if sort == "string":
        return _text(np.where(missing, np.array(None), values).tolist(), what)
    if sort == "date" and not any(isinstance(value, datetime.datetime) for value in values[~missing]):
        return _flat(np.where(missing, np.array(None), values).astype("datetime64[D]"), missing, what)

    if sort in ("boolean", "integer", "floating", "mixed-integer-float", "datetime", "timedelta"):
        column = pd.Series(pd.array(np.where(missing, np.array(None), values).tolist()))
        if column.dtype != object:
            return _column(column, what)
    sorts = sorted({type(value).__name__ for value in values[~missing]})
    raise _refusal(what, f"it holds objects of type {' and '.join(sorts)}, which fit in no one R vector")


def _other(value: Any, what: str) -> Value:
    library = type(value).__module__.partition(".")[0]
    if library in ("polars", "pyarrow") and hasattr(value, "to_pandas"):
        return _pandas(value.to_pandas(integer_object_nulls=True, date_as_object=True), what)
    if library == "pandas" or hasattr(value, "iloc"):
        return _pandas(value, what)
    if hasattr(value, "__array__"):
        return _array(np.asarray(value), what)
    raise _refusal(what, f"R has nothing like a {type(value).__name__}. Convert it to an array")


def _pandas(value: Any, what: str) -> Value:
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        if isinstance(value.columns, pd.MultiIndex) or not value.columns.astype(str).is_unique:
            raise _refusal(what, f"each column needs one name of its own, and they are {list(value.columns)}")
        labels = _labels(value.index, what)
        if labels and not value.index.is_unique:
            raise _refusal(what, "the labels of its rows repeat. Make them a column with reset_index()")
        return _frame(_columns(dict(value.items()), what), labels or integers([NA_INTEGER, -len(value)]))

    series = pd.Series(value)
    if labels := _labels(series.index, what):
        return _with(_column(series, what), names=labels)
    return _column(series, what)


def _labels(index: Any, what: str) -> Vector | None:
    """None if the index only numbers the rows."""
    if index.nlevels > 1:
        raise _refusal(what, f"its index has the levels {index.names}. Make them columns with reset_index()")
    if index.empty or (index.dtype.kind in "iu" and index.name is None):
        return None
    return text([_label(each) for each in index])


def _label(value: Any) -> str:
    """As R would write it."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)


def _columns(columns: dict[Any, Any], what: str) -> Vector:
    converted: dict[str, Value] = {}
    for name, column in columns.items():
        convert = _array if isinstance(column, np.ndarray) else _column
        converted[str(name)] = convert(column, f"the column '{name}' of {what}")
    return Vector(LIST, list(converted.values()), {"names": text(list(converted))})


def _frame(columns: Vector, row_names: Vector) -> Vector:
    """R writes plain row numbers as NA followed by minus their count."""
    return _with_class(_with(columns, **{"row.names": row_names}), "data.frame")


def _column(series: Any, what: str) -> Vector:
    """To pandas, NaN means missing, so it becomes NA."""
    import pandas as pd

    dtype = series.dtype
    missing = series.isna().to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        return _factor(series.array, what)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered"):  # Arrow's categories
        return _factor(series.array.__arrow_array__().to_pandas().array, what)
    if isinstance(dtype, pd.DatetimeTZDtype):
        in_utc = _flat(series.dt.tz_convert(None).to_numpy(), missing, what)
        return _with(in_utc, tzone=text([_zone_name(dtype.tz, what)]))
    if isinstance(dtype, np.dtype):
        return _flat(series.to_numpy(), missing, what)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):  # the types that can hold pd.NA
        return _flat(series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), missing, what)
    return _flat(series.to_numpy(object), missing, what)


def _factor(categorical: Any, what: str) -> Vector:
    levels = [_label(level) for level in categorical.categories]
    if len(set(levels)) < len(levels):
        raise _refusal(what, "two of its categories are the same when written as text")
    codes = categorical.codes.astype(np.int32)
    factor = _with(integers(np.where(codes < 0, NA_INTEGER, codes + 1)), levels=_text(levels, what))
    if categorical.ordered:
        return _with_class(factor, "ordered", "factor")
    return _with_class(factor, "factor")


def _zone_name(zone: Any, what: str) -> str:
    import zoneinfo

    name = str(zone)
    if name != "UTC":
        try:
            zoneinfo.ZoneInfo(name)
        except (KeyError, ValueError):
            raise _refusal(what, f"its time zone, {name}, has no name. Use tz_convert('UTC')") from None
    return name
