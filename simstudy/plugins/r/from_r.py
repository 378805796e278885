"""Data drawn in R, as a Python method or measure gets them. What would lose its meaning is refused."""

from typing import Any

import numpy as np

from simstudy.plugins.r.serial import DOUBLE, INTEGER, LIST, LOGICAL, NA_INTEGER, TEXT, Value, Vector
from simstudy.plugins.returns import BadReturn

_SECONDS_IN = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def from_r(value: Value, what: str) -> Any:
    """The Python value that means the same.

    Args:
        value: What `as_data` in values.R made of the data.
        what: What to call the value if it is refused.
    """
    if not isinstance(value, Vector):
        return value
    if "data.frame" in value.attribute("class"):
        return _frame(value, what)
    if value.type == LIST:
        return _list(value, what)
    if len(value.attribute("dim")) > 1:
        return _matrix(value, what)
    if names := value.attribute("names"):
        import pandas as pd

        return pd.Series(_column(value, what), index=names)
    if value.attribute("class"):
        return _column(value, what)
    values = _array(value)
    if len(values) == 1:
        return values.tolist()[0]
    return values


def _refusal(what: str, reason: str) -> BadReturn:
    return BadReturn(f"{what} cannot be passed from R to Python: {reason}")


def _refuse_class(vector: Vector, what: str) -> None:
    if classes := vector.attribute("class"):
        raise _refusal(what, f"Python has nothing like R's {classes[0]}. Return plain vectors in its place")


def _check_names(names: list[Any], what: str) -> None:
    for name in names:
        if not name:
            raise _refusal(what, "only some of its parts have names")
    if len(set(names)) < len(names):
        repeated = max(names, key=names.count)
        raise _refusal(what, f"it has two parts called '{repeated}'")


def _list(vector: Vector, what: str) -> Any:
    _refuse_class(vector, what)
    if vector.attribute("dim"):
        raise _refusal(what, "it is a matrix of lists")
    names = vector.attribute("names")
    if not names:
        return [from_r(item, f"item {place} of {what}") for place, item in enumerate(vector.values, 1)]
    _check_names(names, what)
    return {name: from_r(item, f"'{name}' in {what}") for name, item in vector.fields().items()}


def _array(vector: Vector) -> Any:
    """NA is NaN among doubles and None among text. Among integers and flags it is masked."""
    if vector.type == TEXT:
        return np.array(vector.values, object)
    if vector.type in (LOGICAL, INTEGER):
        missing = vector.values == NA_INTEGER
        values = np.where(missing, 0, vector.values).astype(bool if vector.type == LOGICAL else np.int64)
        if missing.any():
            return np.ma.masked_array(values, missing)
        return values
    return without_na_bits(vector.values)


def without_na_bits(doubles: Any) -> Any:
    """A copy with ordinary NaNs. R's NA is a signalling NaN, at which numpy's arithmetic warns."""
    return np.where(np.isnan(doubles), np.nan, doubles)


def _matrix(vector: Vector, what: str) -> Any:
    """An array, or a data frame if it is a matrix with names."""
    _refuse_class(vector, what)
    shape = vector.attribute("dim")
    labels = [each and each.values for each in vector.attribute("dimnames")]
    array = _array(vector).reshape(shape, order="F")
    if not any(labels):
        return array
    if len(shape) > 2:
        raise _refusal(what, "an array in Python has no dimnames. Remove them with unname()")

    import pandas as pd

    return pd.DataFrame(array, index=labels[0], columns=labels[1])


def _frame(frame: Vector, what: str) -> Any:
    import pandas as pd

    _check_names(frame.attribute("names"), what)
    columns = {name: _column(each, f"the column '{name}' of {what}") for name, each in frame.fields().items()}
    row_names = frame.attributes["row.names"]
    if row_names.type == TEXT:
        return pd.DataFrame(columns, index=row_names.values)
    count = len(row_names.values)
    if count and row_names.values[0] == NA_INTEGER:  # R writes plain row numbers as NA and their count
        count = abs(int(row_names.values[1]))
    return pd.DataFrame(columns, index=pd.RangeIndex(count))


def _column(vector: Value, what: str) -> Any:
    """As pandas holds a column."""
    import pandas as pd

    if not isinstance(vector, Vector):
        raise _refusal(what, "it holds raw bytes")
    classes = vector.attribute("class")
    if "factor" in classes:
        return _factor(vector, what)
    if {"Date", "POSIXct", "difftime"} & set(classes):
        return _times(vector, what)
    _refuse_class(vector, what)
    if vector.type == LIST or np.prod(vector.attribute("dim")[1:]) > 1:
        raise _refusal(what, "it holds several values in each row. Make a column of each")

    values = _array(vector)
    if not np.ma.is_masked(values):
        return values
    if vector.type == LOGICAL:
        return pd.arrays.BooleanArray(values.data, values.mask)
    return pd.arrays.IntegerArray(values.data, values.mask)


def _factor(vector: Vector, what: str) -> Any:
    import pandas as pd

    levels = vector.attribute("levels")
    if None in levels:
        raise _refusal(what, "NA is one of its levels. Give that level a name")
    codes = np.where(vector.values == NA_INTEGER, 0, vector.values) - 1
    return pd.Categorical.from_codes(codes, levels, ordered="ordered" in vector.attribute("class"))


def _times(vector: Vector, what: str) -> Any:
    """R counts days or seconds since 1970, or the units that a difftime names."""
    import pandas as pd

    classes = vector.attribute("class")
    counts = _array(vector)
    if vector.type != DOUBLE:
        counts = np.ma.filled(counts.astype(float), np.nan)
    if np.isinf(counts).any():
        raise _refusal(what, "it holds an infinite date or time")

    unit = "secs"
    if "Date" in classes:
        unit = "days"
    elif "difftime" in classes:
        [unit] = vector.attribute("units")
    durations = np.round(counts * _SECONDS_IN[unit] * 1e6).astype("timedelta64[us]")
    if "difftime" in classes:
        return durations
    moments = np.datetime64(0, "us") + durations
    if "Date" in classes:
        return moments

    # With no zone, R shows a time in that of the machine, which must not affect a study.
    zone = next(iter(vector.attribute("tzone")), "") or "UTC"
    return pd.DatetimeIndex(moments, tz="UTC").tz_convert(zone).array
