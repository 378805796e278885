"""Errors of prediction on the test rows. With folds, they are pooled over each pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simstudy.kinds.regression.prediction import (
    KEEP,
    mean_ape,
    prediction_errors,
    prediction_residuals,
    residual_measures,
)
from simstudy.records import Floats
from simstudy.records.measure import Quantity, Sort, Stored
from simstudy.study.model import TEST, DataSection


def _without_test(data: DataSection) -> str:
    return "" if TEST in data.parts else "there are no test rows. Add some under data, as in test: 1000"


_USUAL = Stored("prediction_errors", prediction_errors)


def _prediction_error(name: str, heading: str, each: str, stored: Stored = _USUAL) -> Quantity:
    def pool(folds: Sequence[Floats], keep: float) -> float:
        return residual_measures(np.concatenate(folds), keep)[name]

    quantity = Quantity(
        sort=Sort.LOSS,
        compute=stored._replace(part=name),
        heading=heading,
        each=each,
        better="low",
        parameters={"keep": KEEP},
        fixed_parameters=() if "{keep}" in each else ("keep",),
        refuses=_without_test,
    )
    by_pass = replace(quantity, compute=Stored("prediction_residuals", prediction_residuals), pool=pool)
    return replace(quantity, by_pass=by_pass)


QUANTITIES = {
    "rmspe": _prediction_error("rmspe", "RMSPE", "the root mean squared prediction error on the test rows"),
    "trimmed_rmspe": _prediction_error(
        "trimmed_rmspe",
        "Trimmed RMSPE",
        "the root mean squared prediction error on the best-predicted {keep} of the test rows",
    ),
    "mape": _prediction_error("mape", "MAPE", "the median absolute prediction error on the test rows"),
    "mean_ape": _prediction_error(
        "mean_ape",
        "Mean APE",
        "the mean absolute prediction error on the test rows",
        stored=Stored("mean_ape", mean_ape),
    ),
}
