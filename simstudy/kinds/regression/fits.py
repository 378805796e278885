"""From what a regression method returns to the values that are stored, and back."""

import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from simstudy.plugins.returns import BadReturn, finite, finite_number, mask, numbers, sort_of, vector
from simstudy.records import Fit, Floats, Rows
from simstudy.records.batch import Values, close, decode_extras

_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")
_FIELDS = [field.name for field in fields(Fit) if field.name != "predictions"]
_ROWS_TO_PROBE = 32


def fit_values(result: Any, X: Floats, names: Sequence[str], test: Callable[[], Rows | None]) -> Values:
    """`test` gives the rows to predict, for a model whose coefficients do not tell its predictions."""
    n, d = X.shape
    if isinstance(result, dict):  # as from R
        for key in result.keys() - _FIELDS:
            raise BadReturn(f"returned '{key}', which is none of {', '.join(_FIELDS)}")
        given: dict[str, Any] = {key: value for key, value in result.items() if value is not None}
        result = Fit(given.pop("coef", None), **given)
    if not isinstance(result, Fit):
        if type(result) is not np.ndarray and (
            hasattr(result, "coef_") or hasattr(result, "fit") or hasattr(result, "predict")
        ):
            return _model_values(result, X, names, test)
        return {"coef": _coefficients(result, d, names), "intercept": 0.0}
    values = {
        "coef": _coefficients(result.coef, d, names),
        "intercept": finite_number(result.intercept, "an intercept"),
    }
    if result.stderr is not None:
        values["stderr"] = _aligned(result.stderr, vector(result.stderr, d, "standard errors"), names)
    if result.outliers is not None:
        values["outliers"] = np.packbits(mask(result.outliers, n, "outliers")).tobytes()
    if not isinstance(result.extras, dict):
        raise BadReturn(f"returned {sort_of(result.extras)} as extras, not a dict")
    return values | {"converged": bool(result.converged), "extras": result.extras}


def _coefficients(given: Any, d: int, names: Sequence[str]) -> Floats:
    coef = finite(
        vector(given, d, "coefficients", "; an intercept goes in Fit(coef, intercept)"), "coefficients"
    )
    if type(given) is np.ndarray and given.dtype == np.float64:
        return coef
    if all(isinstance(entry, bool) for entry in np.asarray(given).ravel().tolist()):
        raise BadReturn(
            "returned True and False as coefficients. Return the slopes, with 0 for a variable left out"
        )
    return _aligned(given, coef, names)


def _aligned(given: Any, values: Floats, names: Sequence[str]) -> Floats:
    """A labelled vector, such as a Series, goes by its labels and not by its order."""
    index = getattr(given, "columns" if np.ndim(given) == 2 and len(given) == 1 else "index", None)
    if index is None or callable(index) or len(values) == 1:
        return values
    labels = list(map(str, index))
    if sorted(labels) == sorted(names):
        return values[list(map(labels.index, names))]
    matches = [match for label in labels if (match := _NUMBERED.fullmatch(label))]
    places = np.array([int(match[2]) for match in matches])
    is_one_series = len(matches) == len(labels) and len({(match[1], match[3]) for match in matches}) == 1
    if is_one_series and places.min() <= 1 and sorted(places - places.min()) == list(range(len(labels))):
        return values[np.argsort(places)]
    if not any(labels):
        return values
    raise BadReturn(
        f"returned values labelled {', '.join(labels[:4])}, which does not say which columns they belong to. "
        "Label them by position, or return a plain array in the order of the columns"
    )


def _model_values(model: Any, X: Floats, names: Sequence[str], test: Callable[[], Rows | None]) -> Values:
    """A fitted scikit-learn regressor, or anything else with `predict`."""
    name, values, is_linear = type(model).__name__, {}, False
    if hasattr(model, "coef_"):
        attributes = {
            "stderr": "stderr_",
            "outliers": "outliers_",
            "converged": "converged_",
            "intercept": "intercept_",
        }
        given = {
            key: getattr(model, attribute)
            for key, attribute in attributes.items()
            if hasattr(model, attribute)
        }
        values, is_linear = fit_values(Fit(model.coef_, **given), X, names, test), True
    if not hasattr(model, "predict"):
        if not is_linear:
            raise BadReturn(f"{name} has neither coef_ nor predict after fit")
        return values
    if is_linear:  # `intercept_` may belong to centred columns, and `predict` may not be linear at all
        rows = X[:: -(-len(X) // _ROWS_TO_PROBE)].copy()
        linear, predicted = rows @ values["coef"], _predictions(model, rows)
        if not close(predicted, linear + values["intercept"]):
            intercept = float(np.mean(predicted - linear))
            if is_linear := close(predicted, linear + intercept):
                values["intercept"] = intercept
    if not is_linear:
        if (held_out := test()) is not None:
            values["predictions"] = finite(_predictions(model, held_out.X), "predictions")
        elif not values:
            raise BadReturn(
                f"{name} has no coef_ after fit, so only test rows can judge it. Add some under data, as in "
                "test: 1000"
            )
    return values


def _predictions(model: Any, X: Floats) -> Floats:
    return vector(numbers(model.predict(X), "predictions"), len(X), "predictions")


def predicted(fit: Fit, X: Floats) -> Floats:
    return X.dot(fit.coef) + fit.intercept if fit.predictions is None else fit.predictions


def unpacked(bits: bytes, n: int) -> Any:
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=n).view(bool)


def restored_fit(values: Values) -> Fit:
    coef, stderr, predictions = (
        values[name].copy() if name in values else None for name in ("coef", "stderr", "predictions")
    )
    return Fit(
        coef,  # type: ignore[arg-type]
        values.get("intercept", np.nan),
        None if stderr is None or np.isnan(stderr).all() else stderr,
        unpacked(values["outliers"], int(values["n"])) if "outliers" in values else None,
        bool(values.get("converged", True)),
        decode_extras(values["extras"]) if isinstance(values.get("extras"), str) else {},
        predictions,
    )


def disagreement(old: Values, new: Values) -> str:
    def estimates(values: Values) -> Any:
        return np.append(values["coef"], values["intercept"]) if "coef" in values else None

    checks = {
        "other variables are selected": np.array_equal(old.get("coef", 0) != 0, new.get("coef", 0) != 0),
        "the coefficients differ": close(estimates(old), estimates(new)),
        "the predictions differ": close(old.get("predictions"), new.get("predictions")),
        "the standard errors differ": close(old.get("stderr"), new.get("stderr")),
        "other rows are flagged as outliers": old.get("outliers") == new.get("outliers"),
        "other rows are clean": old.get("clean") == new.get("clean"),
    }
    return next((what for what, same in checks.items() if not same), "")
