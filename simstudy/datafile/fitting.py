"""Fit the data of a file."""

import inspect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from simstudy.datafile.reading import FileData
from simstudy.errors import InputError
from simstudy.estimators.catalog import method_function
from simstudy.estimators.dummies import Encoding
from simstudy.estimators.estimate import fit_weighted
from simstudy.estimators.summary import FitSummary
from simstudy.records import Floats


@dataclass(frozen=True)
class Analysis:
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
    """`force` and `frequency` name columns, in any letter case. `frequency` is then no predictor."""
    estimator = method_function(method)
    for name in parameters.keys() - inspect.signature(estimator).parameters.keys():
        raise InputError(f"{method} has no parameter {name}.")
    predictors, counts = data.predictors, None
    spelled = {name.casefold(): name for name in predictors} | {name: name for name in predictors}
    if frequency is not None:
        column = spelled.get(frequency, spelled.get(frequency.casefold()))
        if column is None or predictors[column].dtype.kind not in "iuf":
            raise InputError(
                f"--frequency needs a column of counts, and {frequency!r} is not one of those read."
            )
        predictors, counts = predictors.drop(columns=column), predictors[column]
    listed = [part.strip() for entry in force for part in ([entry] if entry in spelled else entry.split(","))]
    try:
        encoding = Encoding.learn(predictors, fit_intercept=fit_intercept)
        X = encoding.matrix(predictors)
        forced = [spelled.get(name, spelled.get(name.casefold(), name)) for name in listed]
        options = parameters | encoding.options(forced or None, group_dummies)
        estimate = fit_weighted(partial(estimator, fit_intercept=fit_intercept, **options), X, data.y, counts)
    except ValueError as error:
        raise InputError("\n".join([str(error), *data.notes])) from None
    if clashes := [name for name, count in Counter(encoding.names()).items() if count > 1]:
        raise InputError(f"a column and a dummy are both named {clashes[0]!r}. Rename the column.")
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
