"""A statsmodels class or formula function as a method, with no code of the user's."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import RegressionModel

from simstudy.errors import unknown
from simstudy.plugins.fitted.from_statsmodels import read_fit
from simstudy.plugins.fitted.named_objects import with_objects
from simstudy.plugins.returns import sort_of
from simstudy.records import Floats
from simstudy.records.fitted import INTERCEPT, FittedModel, column_aliases, column_names

RESPONSE = "y"
_COLUMNS = (
    *("weights", "var_weights", "freq_weights", "sigma", "offset", "exposure"),
    *("groups", "time", "status", "entry", "strata"),
)
"""The parameters that have a value for each row. A study file names a column, or an expression of columns."""

_IN_FORMULAS = {"np": np, "log": np.log, "exp": np.exp, "sqrt": np.sqrt}
"""What a formula may use besides the data. By default it would see this module's variables."""


class StatsmodelsMethod:
    """Builds a model of this class and fits it. Its parameters were checked when the study was read.

    Args:
        model_class: Such as `statsmodels.api.RLM`.
        warnings: Gives the warnings of the present call.
    """

    def __init__(self, model_class: Any, warnings: Callable[[], Collection[str]]) -> None:
        self._class = model_class
        self._warnings = warnings

    def __call__(
        self, *data: Any, fit: dict[str, Any] | None = None, names: Sequence[str] = (), **parameters: Any
    ) -> Any:
        """`data` is a table, or the X and y of a regression. `names` are those of X's columns in a file."""
        parameters = with_objects(parameters)
        options = _quiet(self._class) | (fit or {})
        _warn_of_uncorrected_sandwich(self._class, options.get("cov_type"))
        if len(data) == 1:
            return self._fit_formula(_as_frame(data[0]), parameters, options)
        X, y = data
        if "formula" in parameters:
            return self._regress_by_formula(X, y, names, parameters, options)
        return self._regress(X, y, names, parameters, options)

    def _fit_formula(self, frame: pd.DataFrame, parameters: dict[str, Any], options: dict[str, Any]) -> Any:
        subset = parameters.pop("subset", None)
        if subset is not None:  # statsmodels would leave the weights and the like at their full length
            frame = frame[_column(frame, subset).astype(bool)]
        parameters = _with_columns(parameters, frame)
        model = self._class.from_formula(data=frame, eval_env=_IN_FORMULAS, **parameters)
        if _names_columns(options):
            options = _fit_options(options, frame.loc[model.data.row_labels])
        return model.fit(**options)

    def _regress_by_formula(
        self, X: Floats, y: Floats, names: Sequence[str], parameters: dict[str, Any], options: dict[str, Any]
    ) -> FittedModel:
        """A column that the formula leaves out has the slope 0."""
        fitted = self._read(self._fit_formula(_frame_of_regression(X, y, names), parameters, options))
        aliases = column_aliases(X.shape[1], names)
        fitted.chosen = {
            alias: _term_of_column(fitted, alias, name)
            for alias, name in zip(aliases, names or aliases, strict=True)
        }
        return fitted

    def _regress(
        self, X: Floats, y: Floats, names: Sequence[str], parameters: dict[str, Any], options: dict[str, Any]
    ) -> FittedModel:
        if _names_columns(parameters) or _names_columns(options):
            frame = _frame_of_regression(X, y, names)
            parameters = _with_columns(parameters, frame)
            options = _fit_options(options, frame)
        has_intercept = parameters.pop("fit_intercept", True)
        terms = column_names(X.shape[1])
        if has_intercept:
            X = np.column_stack([np.ones(len(X)), X])
            terms.insert(0, INTERCEPT)
        model = self._class(y, X, **parameters)
        model.data.xnames = terms + model.exog_names[len(terms) :]  # its own would call a constant x const
        fitted = self._read(model.fit(**options))
        fitted.intercept = INTERCEPT if has_intercept else None
        return fitted

    def _read(self, result: Any) -> FittedModel:
        return read_fit(result, self._warnings())


def _warn_of_uncorrected_sandwich(model_class: Any, cov_type: Any) -> None:
    """Only least squares has the corrections for small samples, though every model's summary claims them."""
    if str(cov_type).upper() in ("HC1", "HC2", "HC3") and not issubclass(model_class, RegressionModel):
        warn(f"for {model_class.__name__}, statsmodels computes HC0 when asked for {cov_type}", stacklevel=1)


@cache
def _quiet(model_class: Any) -> dict[str, Any]:
    """The options that keep a fit from printing."""
    return {"disp": False} if "disp" in inspect.signature(model_class.fit).parameters else {}


def _as_frame(data: Any) -> pd.DataFrame:
    """With its rows numbered, so that those which a model keeps can be found again."""
    if isinstance(data, Mapping):
        data = pd.DataFrame(data)
    if not isinstance(data, pd.DataFrame):
        raise TypeError(
            f"a formula needs a data frame or a dict of columns, and the data are {sort_of(data)}"
        )
    if data.index.is_unique:
        return data
    return data.reset_index(drop=True)


def _frame_of_regression(X: Floats, y: Floats, names: Sequence[str]) -> pd.DataFrame:
    """A file's columns go by their own names and by their aliases. y is always the response."""
    columns = dict(zip(column_aliases(X.shape[1], names), X.T, strict=True))
    columns.update(zip(names, X.T, strict=False))
    return pd.DataFrame(columns | {RESPONSE: y})


def _term_of_column(fitted: FittedModel, alias: str, name: str) -> str | None:
    """None if the formula leaves the column out. Q quotes a name that Python could not read."""
    words = [word for word in (alias, name) if word not in (RESPONSE, fitted.intercept)]
    spellings = (form.format(word) for word in words for form in ("{}", 'Q("{}")', "Q('{}')"))
    return next((term for term in spellings if term in fitted.terms), None)


def _column(frame: pd.DataFrame, text: str) -> Any:
    if text in frame.columns:
        return frame[text]
    if text.isidentifier():
        raise ValueError(unknown("column", text, map(str, frame.columns)))
    return frame.eval(text)


def _names_columns(parameters: dict[str, Any]) -> bool:
    return any(key == "cov_kwds" or key in _COLUMNS for key in parameters)


def _with_columns(parameters: dict[str, Any], frame: pd.DataFrame) -> dict[str, Any]:
    found = {key: _column(frame, parameters[key]) for key in _COLUMNS if isinstance(parameters.get(key), str)}
    return parameters | found


def _fit_options(options: dict[str, Any], frame: pd.DataFrame) -> dict[str, Any]:
    """With the clusters and times of a robust covariance, which statsmodels wants numbered."""
    filled = dict(options)
    for key in ("groups", "time"):
        given = options.get(key)
        if isinstance(given, str):
            filled[key] = _codes(frame, given)
        elif isinstance(given, list) and all(isinstance(each, str) for each in given):
            filled[key] = np.column_stack([_codes(frame, each) for each in given])
    if options.get("cov_kwds"):
        filled["cov_kwds"] = _fit_options(options["cov_kwds"], frame)
    return filled


def _codes(frame: pd.DataFrame, text: str) -> Any:
    codes, _ = pd.factorize(_column(frame, text), sort=True)
    if (codes < 0).any():
        raise ValueError(f"{text} has missing values")
    return codes
