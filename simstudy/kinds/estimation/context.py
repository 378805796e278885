"""One replication of a study of any estimator or test."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.kinds.estimation.copies import copier_for
from simstudy.kinds.estimation.results import column, restored_estimates, result_values, stored_estimands
from simstudy.plugins.returns import BadReturn, number, sort_of
from simstudy.records import Dataset, Sample
from simstudy.records.batch import Values
from simstudy.records.digests import digest_any
from simstudy.records.foreign import in_python
from simstudy.study.kinds import Context, Split, TuningLoss
from simstudy.study.model import Tuning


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
        self._copy: Callable[[Any], Any] | None = None

    @property
    def _sample(self) -> Sample:
        if self._drawn is None:
            self._drawn = self._draw()
            self._copy = copier_for(self._drawn.data)
        return self._drawn

    def _copied_data(self) -> Any:
        """A copy of the data. If there can be none, `_copy` is None afterwards."""
        data = self._sample.data
        try:
            return self._copy(data) if self._copy else data
        except Exception:  # such as an iterator or a connection, which Python cannot copy
            self._copy = None
            return data

    def _own_data(self) -> Any:
        """The data, which the caller may change without any other caller's seeing it."""
        data = self._copied_data()
        return data if self._copy else self._draw().data

    def detach(self) -> bool:
        self._sample.data = self._copied_data()
        return True  # data that cannot be copied are drawn again for each caller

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

    def tuning_splits(self, tuning: Tuning) -> list[Split]:
        return [Split(self.arguments(), self._errors)]

    def tuning_loss(self, errors: list[Any], tuning: Tuning) -> TuningLoss:
        """The sum of the squared errors."""
        [of_estimands] = errors
        squares = [error * error for error in of_estimands if math.isfinite(error)]
        return TuningLoss(len(of_estimands) - len(squares), sum(squares))

    def _errors(self, result: Any) -> list[float]:
        """Of each estimand that has a true value, with NaN where there is no estimate."""
        values = self.score(result)
        truths = {column("value", name): truth for name, truth in self._sample.truth.items()}
        known = {name: truth for name, truth in truths.items() if truth is not None and not math.isnan(truth)}
        if not known.keys() & values.keys():
            raise BadReturn("returned no estimate of an estimand with a true value, so it cannot be tuned")
        return [values.get(name, math.nan) - truth for name, truth in known.items()]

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
