"""One replication of a study of any estimator or test."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType, NoneType
from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.kinds.estimation.results import column, restored_estimates, result_values, stored_estimands
from simstudy.plugins.returns import BadReturn, number, sort_of
from simstudy.records import Dataset, Sample
from simstudy.records.batch import Values
from simstudy.records.digests import digest_any
from simstudy.records.foreign import RData, in_python
from simstudy.study.kinds import Context
from simstudy.study.model import Tuning

_ATOMS = (float, int, str, NoneType)
_DEEPEST = 4


def checked_sample(result: Any, stated_truth: dict[str, float | None] | None = None) -> Sample:
    """A generator's result as a `Sample`, with NaN for a true value that there is not.

    Args:
        result: What the generator returned.
        stated_truth: The study file's `truth`. If there is one, the result is the data alone.
    """
    if stated_truth is not None:
        if result is None or isinstance(result, Sample | Dataset):
            raise BadReturn(
                f"returned {sort_of(result)}. With `truth` in the study file, it returns the data"
            )
        result = Sample(result, stated_truth)
    if not isinstance(result, Sample):
        raise BadReturn(f"returned {sort_of(result)}, not a simstudy.Sample")
    if not hasattr(result.truth, "items") or not dict(result.truth.items()):
        found = sort_of(result.truth)
        raise BadReturn(f"returned {found} as the truth, not a dict of estimands and their values")
    truth = {}
    for name, value in result.truth.items():
        truth[str(name)] = math.nan if value is None else number(value, f"the true {name}")
    return Sample(result.data, truth)


class SampleContext(Context):
    """One replication's sample, of which each method gets its own copy.

    Args:
        draw: Gives the checked sample. It is called when that is first needed, and again for each method if
            the data cannot be copied.
    """

    def __init__(self, draw: Callable[[], Sample]) -> None:
        self._draw = draw
        self._drawn: Sample | None = None
        self._can_copy = True

    @property
    def _sample(self) -> Sample:
        if self._drawn is None:
            self._drawn = self._draw()
            self._can_copy = not _copies_badly(self._drawn.data)
        return self._drawn

    def _own_data(self) -> Any:
        """The data, which the caller may change without any other caller's seeing it."""
        sample = self._sample
        if self._can_copy:
            with suppress(Exception):  # such as an iterator or a connection, which Python cannot copy
                return copy.deepcopy(sample.data)
        return self._draw().data

    def record(self) -> Values:
        sample = self._sample
        values: Values = {column("truth", name): value for name, value in sample.truth.items()}
        values["digest_x"] = digest_any(sample.data)
        values["digest_y"] = digest_any(list(sample.truth.values()))
        return values

    def arguments(self) -> tuple[Any, ...]:
        return (self._own_data(),)

    def supply(self, name: str, stored: Values | None = None) -> Any:
        if name == "truth" and stored:
            return {each: stored.get(column("truth", each)) for each in stored_estimands(stored)}
        return self._own_data() if name == "data" else None

    def score(self, result: Any) -> Values:
        return result_values(result, list(self._sample.truth))

    def restore(self, stored: Values) -> Any:
        return restored_estimates(stored)

    def tuning_loss(self, fit: Callable[..., Any], tuning: Tuning) -> tuple[float, Any]:
        """The sum of the squared errors. A candidate whose estimate is NaN must not win by that."""
        result = fit(*self.arguments())
        values = self.score(result)
        errors = []
        for name, truth in self._sample.truth.items():
            if column("value", name) in values and truth is not None and not math.isnan(truth):
                errors.append(values[column("value", name)] - truth)
        if not errors:
            raise BadReturn("returned no estimate of an estimand with a true value, so it cannot be tuned")
        loss = sum(error * error for error in errors)
        return math.inf if math.isnan(loss) else loss, result

    def save(self, path: Path) -> None:
        data = self._sample.data
        try:
            arrays = _named_arrays(in_python(data))
        except BadReturn as error:
            raise InputError(f"{error}, or save the data as .rds.") from None
        if path.suffix.lower() == ".npz":
            with path.open("wb") as file:
                np.savez(file, **arrays)  # type: ignore[arg-type]
            return
        shapes = {array.shape for array in arrays.values()}
        if len(shapes) != 1 or len(shapes.pop()) != 1:
            raise InputError("these data are not columns of one length. Save them as .npz.")
        import pandas as pd

        pd.DataFrame(arrays).to_csv(path, index=False)


def _named_arrays(data: Any) -> dict[str, np.ndarray]:
    if isinstance(data, tuple):
        return {f"data{place}": np.asarray(item) for place, item in enumerate(data, 1)}
    if hasattr(data, "items") and np.ndim(data) != 1:  # a mapping or a data frame, and no Series
        return {str(name): np.asarray(item) for name, item in data.items()}
    return {"data": np.asarray(data)}


def _copies_badly(data: Any, depth: int = 0) -> bool:
    """Whether `deepcopy` would share or lose a part.

    It shares a function's variables and a list in a pandas cell. It loses what was attached to an array or
    to a data frame, such as patsy's `design_info`.
    """
    if type(data) is RData or (type(data) is np.ndarray and data.dtype.kind != "O"):
        return False
    if isinstance(data, FunctionType):
        return True
    is_array = isinstance(data, np.ndarray) or hasattr(data, "iloc")
    if is_array and any(not name.startswith("_") for name in getattr(data, "__dict__", ())):
        return True
    if depth == _DEEPEST:
        return False
    if isinstance(data, dict):
        parts: Any = data.values()
    elif isinstance(data, list | tuple):
        parts = data
    elif isinstance(data, np.ndarray):
        parts = data.flat if data.dtype.kind == "O" else ()
    elif hasattr(data, "iloc"):
        frame = data.to_frame() if data.ndim == 1 else data
        of_objects = [place for place, dtype in enumerate(frame.dtypes) if dtype == np.dtype(object)]
        return any(not isinstance(cell, _ATOMS) for place in of_objects for cell in frame.iloc[:, place])
    else:
        parts = getattr(data, "__dict__", {}).values()
    return any(_copies_badly(part, depth + 1) for part in parts if not isinstance(part, _ATOMS))
