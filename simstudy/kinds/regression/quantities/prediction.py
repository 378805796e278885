"""Errors of prediction on the test rows. With folds, they are pooled over each pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simstudy.kinds.regression.family_prediction import (
    FAMILY_LOSSES,
    classification_errors,
    family_verdicts,
    mean_deviance,
    pooled_family_measures,
)
from simstudy.kinds.regression.origin import family_of
from simstudy.kinds.regression.prediction import (
    KEEP,
    mean_ape,
    prediction_errors,
    prediction_residuals,
    residual_measures,
)
from simstudy.kinds.regression.quantities.slopes import not_linear
from simstudy.records import Floats
from simstudy.records.measure import Better, Quantity, Sort, Stored
from simstudy.study.model import TEST, DataSection


def _without_test(data: DataSection) -> str:
    return "" if TEST in data.parts else "there are no test rows. Add some under data, as in test: 1000"


def _without_residuals(data: DataSection) -> str:
    instead = " or ".join(FAMILY_LOSSES.get(family_of(data.spec), ()))
    return not_linear(data, instead) or _without_test(data)


_USUAL = Stored("prediction_errors", prediction_errors)
_DEVIANCE = Stored("mean_deviance", mean_deviance)
_CLASSIFICATION = Stored("classification_errors", classification_errors)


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
        refuses=_without_residuals,
    )
    by_pass = replace(quantity, compute=Stored("prediction_residuals", prediction_residuals), pool=pool)
    return replace(quantity, by_pass=by_pass)


def _family_measure(name: str, heading: str, each: str, better: Better) -> Quantity:
    families = [family for family, names in FAMILY_LOSSES.items() if name in names]

    # Measures that share a stored computation must apply to the same data.
    stored = _DEVIANCE if name == "deviance" else _CLASSIFICATION

    def refuses(data: DataSection) -> str:
        if family_of(data.spec) not in families:
            return f"it is for data of the family {' or '.join(families)}"
        return _without_test(data)

    def pool(folds: Sequence[Floats]) -> float:
        return pooled_family_measures(folds)[name]

    quantity = Quantity(
        sort=Sort.LOSS if better == "low" else Sort.NUMBER,
        meaning=f"mean {each}",
        compute=stored._replace(part=name),
        heading=heading,
        each=f"the {each}",
        better=better,
        refuses=refuses,
    )
    by_pass = replace(quantity, compute=Stored(f"{stored.name} by row", family_verdicts), pool=pool)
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
    "misclassification": _family_measure(
        "misclassification",
        "Misclassification",
        "share of the test rows that are misclassified",
        "low",
    ),
    "auc": _family_measure("auc", "AUC", "area under the ROC curve of the test rows", "high"),
    "deviance": _family_measure("deviance", "Deviance", "deviance per test row", "low"),
}
