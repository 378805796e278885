"""Fit the data of a file."""

import inspect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from simstudy.datafile.reading import FileData
from simstudy.datafile.sheet import split_names
from simstudy.errors import InputError
from simstudy.estimators.catalog import method_function
from simstudy.estimators.dummies import Encoding
from simstudy.estimators.summary import FitSummary
from simstudy.estimators.user_data import fit_user_data
from simstudy.records import Floats


@dataclass(frozen=True)
class Analysis:
    """A file's data with the fit to them.

    Attributes:
        data: The file's complete rows.
        summary: The fit.
        X: The predictors as they were fitted, with dummies for labels.
    """

    data: FileData
    summary: FitSummary
    X: Floats

    @property
    def fitted(self) -> Floats:
        return self.X @ self.summary.estimate.coef + self.summary.estimate.intercept

    @property
    def residuals(self) -> Floats:
        return self.data.y - self.fitted


def analyse(
    data: FileData,
    method: str,
    parameters: dict[str, Any],
    *,
    fit_intercept: bool,
    force: Sequence[str] = (),
    group_dummies: bool = False,
    frequency: str | None = None,
) -> Analysis:
    """Fit a built-in estimator to a file's data.

    Args:
        data: The file's complete rows.
        method: The estimator's name.
        parameters: Its parameters.
        fit_intercept: Whether to fit an intercept.
        force: Columns that are never penalised, in any letter case. An entry may list several, with commas.
        group_dummies: Whether a column's dummies are selected together.
        frequency: The column that says how many times each row was seen. It is then no predictor.
    """
    estimator = method_function(method)
    for name in parameters:
        if name not in inspect.signature(estimator).parameters:
            raise InputError(f"{method} has no parameter {name}.")
    predictors = data.predictors
    counts = None
    if frequency is not None:
        counts = _counts(predictors, frequency)
        predictors = predictors.drop(columns=counts.name)
    forced = [_as_spelt_in(predictors, name.strip()) for name in split_names(force, list(predictors))]
    try:
        encoding = Encoding.learn(predictors, fit_intercept=fit_intercept)
        X = encoding.matrix(predictors)
        options = parameters | encoding.options(forced or None, group_dummies)
        estimate = fit_user_data(
            partial(estimator, fit_intercept=fit_intercept, **options), X, data.y, counts
        )
    except ValueError as error:
        raise InputError("\n".join([str(error), *data.notes])) from None
    for name, count in Counter(encoding.names()).items():
        if count > 1:
            raise InputError(f"a column and a dummy are both named {name!r}. Rename the column.")
    summary = FitSummary(
        method=method,
        estimate=estimate,
        response=data.response,
        names=encoding.names(),
        fit_intercept=fit_intercept,
        rows=data.rows,
        rows_are="data rows, counted from 1",
        baselines=encoding.baselines(),
        left_out=data.left_out | encoding.left_out(),
        notes=data.notes,
    )
    return Analysis(data, summary, X)


def _counts(predictors: pd.DataFrame, frequency: str) -> pd.Series:
    name = _as_spelt_in(predictors, frequency)
    if name not in predictors or predictors[name].dtype.kind not in "iuf":
        raise InputError(f"--frequency needs a column of counts, and {frequency!r} is not one of those read.")
    return predictors[name]


def _as_spelt_in(predictors: pd.DataFrame, name: str) -> str:
    """The column that has this name in any letter case. A name that none has is returned as it is."""
    if name in predictors:
        return name
    return {own.casefold(): own for own in predictors}.get(name.casefold(), name)
