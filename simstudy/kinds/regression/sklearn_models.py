"""What a fitted model in the manner of scikit-learn predicts, and whether its coefficients tell that."""

import math
from typing import Any

import numpy as np

from simstudy.estimators.families import BINOMIAL, FAMILIES, GAUSSIAN
from simstudy.plugins.returns import BadReturn, finite, mask, numbers, vector
from simstudy.records import Floats, Mask
from simstudy.records.batch import Values, close

_ROWS_TO_PROBE = 32
_STRETCH = 2  # ranges of the training rows
_NEVER_CLIPPING = (
    "sklearn.",
    "simstudy.",
)  # so these are spared a second call of `predict`
_EXAMPLES = {"binomial": "LogisticRegression", "poisson": "PoissonRegressor"}


def intercept_of_predictions(model: Any, X: Floats, coef: Floats, stated: float, family: str) -> float | None:
    """The intercept with which the coefficients give the model's predictions, or None if none does.

    Args:
        model: A fitted model with `predict`.
        X: The covariates that it was fitted to.
        coef: Its slopes.
        stated: The intercept that it states, which may be for centred columns.
        family: The response's family, whose link leads from the coefficients to the predictions.

    Raises:
        BadReturn: If the model is linear and the family is not.
    """
    rows = X[:: math.ceil(len(X) / _ROWS_TO_PROBE)].copy()
    signal = rows @ coef
    means = _means(model, rows, family)
    if means is None:
        return None
    if family == GAUSSIAN:
        intercept = _linear_intercept(means, signal, stated)
        is_linear = intercept is not None and _is_linear_further_out(model, X, coef, intercept)
        return intercept if is_linear else None
    if close(means, FAMILIES[family].mean(signal + stated)):
        has_own_threshold = _is_classifier(model, family) and not _cuts_at_a_half(model, X, coef, stated)
        return None if has_own_threshold else stated
    if not _is_classifier(model, family) and _linear_intercept(means, signal, stated) is not None:
        raise BadReturn(
            f"{type(model).__name__} fits a linear model, and this response is {family}. Use a method for "
            f"that family, such as sklearn.linear_model:{_EXAMPLES[family]}"
        )
    return None


def _is_linear_further_out(model: Any, X: Floats, coef: Floats, intercept: float) -> bool:
    """A model that clips its predictions may be linear on the rows that it was fitted to."""
    if getattr(model.predict, "__module__", "").startswith(_NEVER_CLIPPING):
        return True
    order = np.argsort(X @ coef)
    ends = X[order[[0, -1]]]
    rows = ends + _STRETCH * (ends - ends[::-1])
    try:
        return close(_means(model, rows.copy(), GAUSSIAN), rows @ coef + intercept)
    except Exception:  # it may refuse rows that these data cannot have
        return True


def _linear_intercept(predictions: Floats, signal: Floats, stated: float) -> float | None:
    if close(predictions, signal + stated):
        return stated
    implied = float(np.mean(predictions - signal))
    return implied if close(predictions, signal + implied) else None


def _cuts_at_a_half(classifier: Any, X: Floats, coef: Floats, intercept: float) -> bool:
    """Whether it predicts 1 for just those rows whose probability is above a half."""
    eta = X @ coef + intercept
    is_clear = np.abs(eta) > 1e-6
    return np.array_equal(_classes(classifier, X.copy())[is_clear], eta[is_clear] > 0)


def own_predictions(model: Any, X: Floats, family: str) -> Values:
    """What is stored of a model's predictions of these rows, under the names of `FamilyFit`'s fields.

    Args:
        model: A fitted model with `predict`.
        X: The rows' covariates.
        family: The response's family.
    """
    values: Values = {}
    means = _means(model, X, family)
    if means is not None:
        values["predictions"] = finite(means, "predictions")
        if family != GAUSSIAN:
            _check_range(model, means, family)
    elif hasattr(model, "decision_function"):
        values["scores"] = finite(vector(model.decision_function(X), len(X), "scores"), "scores")
    if _is_classifier(model, family):
        values["classes"] = _classes(model, X).astype(np.float64)
    return values


def _check_range(model: Any, means: Floats, family: str) -> None:
    impossible = means[np.isnan(FAMILIES[family].link(means))]
    if impossible.size:
        raise BadReturn(
            f"{type(model).__name__} predicts a mean that a {family} response cannot have, as a linear model "
            "may. Use a method for that family"
        )


def _is_classifier(model: Any, family: str) -> bool:
    """In a linear model's study, whatever `predict` gives is taken as a number."""
    return family != GAUSSIAN and (hasattr(model, "classes_") or hasattr(model, "predict_proba"))


def _means(model: Any, X: Floats, family: str) -> Floats | None:
    """The mean response of each row, by the model. None for a classifier with no probabilities."""
    if not _is_classifier(model, family):
        return vector(model.predict(X), len(X), "predictions")
    if family != BINOMIAL:
        raise BadReturn(f"{type(model).__name__} is a classifier, and this response is a count")
    if not hasattr(model, "predict_proba"):
        return None
    probabilities = numbers(model.predict_proba(X), "probabilities")
    if probabilities.ndim == 2:
        # There is no column for 1 if no training row had it.
        is_one = np.asarray(getattr(model, "classes_", [0, 1])) == 1
        probabilities = probabilities[:, is_one].sum(axis=1)
    # An average of probabilities may pass 1 by a rounding error.
    probabilities = vector(probabilities, len(X), "probabilities")
    return np.where(np.isclose(probabilities, 1, rtol=1e-9), np.minimum(probabilities, 1), probabilities)


def _classes(model: Any, X: Floats) -> Mask:
    return mask(model.predict(X), len(X), "classes")
