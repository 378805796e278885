"""One fit as it is stored. Workers build these, so this module imports nothing heavy."""

import json
import math
from typing import Any, NamedTuple

import numpy as np

OK = "ok"
ERROR = "error"  # the method raised, or returned something that is not a fit
TIMEOUT = "timeout"
CRASH = "crash"
NO_DATA = "no data"  # the generator failed

_ARRAY = "__array__"


class Draw(NamedTuple):
    """What is kept of a data set. Vectors are raw float64 and masks are packed bits; empty means absent.

    The truth of a built-in design is in the manifest, not here. An empty `second_moment` after a full one in
    the same file repeats it.
    """

    replication: int
    n: int = 0
    d: int = 0
    digest_x: float = math.nan
    digest_y: float = math.nan
    clean: bytes = b""
    true_intercept: float = 0.0
    beta: bytes = b""
    second_moment: bytes = b""


class Outcome(NamedTuple):
    """What came of one fit. The `seconds` of a timeout are the limit that it ran into."""

    status: str
    message: str = ""
    warnings: str = ""
    seconds: float = math.nan
    converged: bool = False
    coef: bytes = b""
    intercept: float = math.nan
    stderr: bytes = b""
    outliers: bytes = b""
    extras: str = ""


Row = tuple[Any, ...]
"""The fields of a `Draw` and then those of an `Outcome`."""


def split_row(row: Row) -> tuple[Draw, Outcome]:
    return Draw(*row[: len(Draw._fields)]), Outcome(*row[len(Draw._fields) :])


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {_ARRAY: value.tolist()}
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _from_json(content: dict[str, Any]) -> Any:
    return np.array(content[_ARRAY]) if _ARRAY in content else content


# JSON rather than pickle, so that reading runs no code. What JSON cannot hold is kept as its repr.
encode_extras = json.JSONEncoder(default=_as_json, separators=(",", ":")).encode
_decode = json.JSONDecoder(object_hook=_from_json).decode


def decode_extras(text: str) -> dict[str, Any]:
    return _decode(text) if text else {}
