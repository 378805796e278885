"""Regression as the core meets it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from simstudy.kinds.regression.context import RegressionData
from simstudy.kinds.regression.description import describe_regression
from simstudy.kinds.regression.files import read_file
from simstudy.kinds.regression.fits import disagreement
from simstudy.kinds.regression.generated import outline_dataset
from simstudy.kinds.regression.offer import DENSE, regression_offer
from simstudy.kinds.regression.origin import FurtherRows
from simstudy.kinds.regression.sections import read_section
from simstudy.kinds.regression.tuning import check_method
from simstudy.records import Dataset
from simstudy.records.batch import Values
from simstudy.study.kinds import Context, Description, Generate, Kind, Offer
from simstudy.study.model import DataRequest, DataSection, Method, Outline


class Regression(Kind):
    """Studies whose methods are given X and y, and return slopes or a model."""

    returns = Dataset
    arguments = ("X", "y")
    beside_generator = tuple(FurtherRows.model_fields)
    has_builtin_methods = True

    def read_data(self, request: DataRequest) -> DataSection:
        return read_section(request)

    def outline(self, result: Any, further: Iterable[Any] = ()) -> Outline:
        details = outline_dataset(result, further)
        if np.all(result.beta):
            return Outline(details, features=(DENSE,), is_settled=False)
        return Outline(details)

    def check_method(self, method: Method, data: DataSection) -> tuple[str, ...]:
        return check_method(method, data)

    def contexts(
        self, data: DataSection, generate: Generate | None, files: dict[str, Any], replications: Sequence[int]
    ) -> Callable[[int], Context]:
        return RegressionData(data, generate, files, replications)

    def read_file(self, options: dict[str, Any], folder: str) -> Any:
        return read_file(options, folder)

    def offer(self, sections: Sequence[DataSection]) -> Offer:
        return regression_offer(sections)

    def disagreement(self, old: Values, new: Values) -> str:
        return disagreement(old, new)

    def describe(self, sections: Sequence[DataSection]) -> Description:
        return describe_regression(sections)
