"""From what a regression method returns to the values that are stored, and back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from simstudy.estimators.families import GAUSSIAN
from simstudy.kinds.regression.labels import order_of_labels
from simstudy.kinds.regression.models import fit_of_model
from simstudy.kinds.regression.sklearn_models import intercept_of_predictions, own_predictions
from simstudy.plugins.returns import (
    BadReturn,
    extras_of,
    finite,
    finite_number,
    flag,
    mask,
    number,
    vector,
)
from simstudy.records import Fit, Floats, Mask, Rows
from simstudy.records.batch import Values, close, decode_extras
from simstudy.records.fitted import FittedModel

_FIELDS = [field.name for field in fields(Fit) if field.name != "predictions"]
_FITTED_ATTRIBUTES = ("intercept", "stderr", "outliers", "converged", "df")
_PREDICTIONS = ("predictions", "classes", "scores")
_ON_THE_SCALE_OF_SLOPES = ("coef", "intercept", "stderr", "df")


@dataclass(kw_only=True)
class FamilyFit(Fit):
    """A stored fit to a binary or count response, as a measure is given it.

    `coef` is on the scale of the link. A model that has no such coefficients has `predictions` of the test
    rows instead, which are probabilities or mean counts.

    Attributes:
        family: binomial or poisson.
        classes: A classifier's own prediction for each test row, true for 1.
        scores: How a classifier with no probabilities ranks the test rows. Higher means more likely 1.
    """

    family: str
    classes: Mask | None = None
    scores: Floats | None = None


def fit_values(
    result: Any, X: Floats, names: Sequence[str], test: Callable[[], Rows | None], family: str = GAUSSIAN
) -> Values:
    """What is stored of a method's result. Raises `BadReturn` if that is malformed.

    Args:
        result: Coefficients, a `Fit` or a mapping of its fields, a `FittedModel` or a scikit-learn model.
        X: The covariates that it was fitted to.
        names: The variables' names, if they have any.
        test: Gives the rows to predict, for a model whose coefficients do not tell its predictions.
        family: The response's family. Coefficients are on the scale of its link.
    """
    if isinstance(result, dict):
        result = _fit_of_fields(result)
    elif isinstance(result, FittedModel):
        result = fit_of_model(result, X, names, family)
    if isinstance(result, Fit):
        return _record_values(result, X, names)
    if type(result) is not np.ndarray and any(hasattr(result, name) for name in ("coef_", "fit", "predict")):
        return _model_values(result, X, names, test, family)
    return {"coef": _coefficients(result, X.shape[1], names), "intercept": 0.0}


def _fit_of_fields(given: dict[str, Any]) -> Fit:
    """R gives the fields of a fit as a mapping."""
    for key in given:
        if key not in _FIELDS:
            raise BadReturn(f"returned '{key}', which is none of {', '.join(_FIELDS)}")
    return Fit(**{key: value for key, value in given.items() if value is not None})


def _record_values(fit: Fit, X: Floats, names: Sequence[str]) -> Values:
    n, d = X.shape
    values: Values = {"converged": flag(fit.converged, "converged"), "extras": extras_of(fit.extras)}
    if fit.selected is not None:
        flags = mask(fit.selected, d, "selected").astype(np.float64)
        values["selected"] = _in_column_order(fit.selected, flags, names)
    if fit.coef is not None or fit.selected is None:
        values["coef"] = _coefficients(fit.coef, d, names)
        values["intercept"] = finite_number(fit.intercept, "an intercept")
    if fit.stderr is not None:
        values["stderr"] = _in_column_order(fit.stderr, vector(fit.stderr, d, "standard errors"), names)
    if fit.df is not None:
        values["df"] = number(fit.df, "degrees of freedom")
        if not values["df"] > 0:  # no interval can be formed, and the normal law must not stand in
            values.pop("stderr", None)
    if fit.outliers is not None:
        values["outliers"] = np.packbits(mask(fit.outliers, n, "outliers")).tobytes()
    return values


def _coefficients(given: Any, d: int, names: Sequence[str]) -> Floats:
    hint = "; an intercept goes in Fit(coef, intercept), or in R list(coef = , intercept = )"
    coef = vector(given, d, "coefficients", hint)
    finite(coef, "coefficients")
    if type(given) is np.ndarray and given.dtype == np.float64:
        return coef
    if all(isinstance(entry, bool) for entry in np.asarray(given).ravel().tolist()):
        raise BadReturn(
            "returned True and False as coefficients. Return the slopes, or Fit(selected=...) for a method "
            "that only selects"
        )
    return _in_column_order(given, coef, names)


def _in_column_order(given: Any, values: Floats, names: Sequence[str]) -> Floats:
    """A labelled vector, such as a Series, goes by its labels and not by its order."""
    is_one_row = np.ndim(given) == 2 and len(given) == 1
    index = getattr(given, "columns" if is_one_row else "index", None)
    if index is None or callable(index) or len(values) == 1:
        return values
    labels = [str(label) for label in index]
    if not any(labels):
        return values
    order = order_of_labels(labels, names)
    if order is None:
        raise BadReturn(
            f"returned values labelled {', '.join(labels[:4])}, which does not say which columns they belong "
            "to. Return a plain array in the order of the columns"
        )
    return values[order]


def _model_values(
    model: Any, X: Floats, names: Sequence[str], test: Callable[[], Rows | None], family: str
) -> Values:
    """Of a fitted scikit-learn model, or anything else with `predict`."""
    name = type(model).__name__
    values: Values = {}
    if hasattr(model, "coef_"):
        present = [field for field in _FITTED_ATTRIBUTES if hasattr(model, f"{field}_")]
        given = {field: getattr(model, f"{field}_") for field in present}
        values = _record_values(Fit(model.coef_, **given), X, names)
        if not hasattr(model, "predict"):
            return values
        intercept = intercept_of_predictions(model, X, values["coef"], values["intercept"], family)
        if intercept is not None:
            return values | {"intercept": intercept}
        if family != GAUSSIAN:
            values = _as_selection(values)
    elif not hasattr(model, "predict"):
        raise BadReturn(f"{name} has neither coef_ nor predict after fit")
    held_out = test()
    if held_out is not None:
        values |= own_predictions(model, held_out.X, family)
    elif not values:
        raise BadReturn(
            f"{name} has no coef_ after fit, so only test rows can judge it. Add some under data, as in "
            "test: 1000. If it has not been fitted, return model.fit(X, y)"
        )
    return values


def _as_selection(values: Values) -> Values:
    """Coefficients that are off the link's scale, as of a support vector machine, estimate no slope."""
    kept = {name: value for name, value in values.items() if name not in _ON_THE_SCALE_OF_SLOPES}
    return kept | {"selected": (values["coef"] != 0).astype(np.float64)}


def predicted(fit: Fit, X: Floats) -> Floats:
    """A fit's predictions of these rows. Those of a model that is not linear were made when it was fitted."""
    if fit.predictions is not None:
        return fit.predictions
    if fit.coef is None:
        raise BadReturn("only selects variables, so it has no predictions to be judged by")
    return X.dot(fit.coef) + fit.intercept


def unpacked(bits: bytes, n: int) -> Mask:
    """The n flags that were stored as these bits."""
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=n).view(bool)


def restored_fit(values: Values, family: str = GAUSSIAN) -> Fit:
    """A stored fit as a measure takes it, with arrays of its own.

    Args:
        values: What `fit_values` gave, and the count of training rows as `n`.
        family: The response's family.
    """
    fit = Fit(
        intercept=values.get("intercept", np.nan),
        converged=bool(values.get("converged", True)),
        df=values.get("df"),
    )
    if "coef" in values:
        fit.coef = values["coef"].copy()
    if "stderr" in values and not np.isnan(values["stderr"]).all():
        fit.stderr = values["stderr"].copy()
    if "predictions" in values:
        fit.predictions = values["predictions"].copy()
    if "selected" in values:
        fit.selected = values["selected"] != 0
    if "outliers" in values:
        fit.outliers = unpacked(values["outliers"], int(values["n"]))
    if isinstance(values.get("extras"), str):
        fit.extras = decode_extras(values["extras"])
    if family == GAUSSIAN:
        return fit
    fit = FamilyFit(**vars(fit), family=family)
    if "classes" in values:
        fit.classes = values["classes"] != 0
    if "scores" in values:
        fit.scores = values["scores"].copy()
    return fit


def disagreement(old: Values, new: Values) -> str:
    """How two fits to the same data differ by more than rounding, or nothing."""

    def estimates(values: Values) -> Floats | None:
        return np.append(values["coef"], values["intercept"]) if "coef" in values else None

    def selected(values: Values) -> Any:
        return values.get("selected", values.get("coef", 0)) != 0

    checks = {
        "other variables are selected": np.array_equal(selected(old), selected(new)),
        "the coefficients differ": close(estimates(old), estimates(new)),
        "the predictions differ": all(close(old.get(name), new.get(name)) for name in _PREDICTIONS),
        "the standard errors differ": close(old.get("stderr"), new.get("stderr")),
        "the degrees of freedom differ": close(old.get("df"), new.get("df")),
        "other rows are flagged as outliers": old.get("outliers") == new.get("outliers"),
        "other rows are clean": old.get("clean") == new.get("clean"),
    }
    return next((what for what, is_same in checks.items() if not is_same), "")
