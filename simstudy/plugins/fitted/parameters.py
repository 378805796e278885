"""Checks a statsmodels method's parameters before any fit. statsmodels ignores many that it does not know."""

import inspect
import re
from typing import Any

from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.discrete.discrete_model import DiscreteModel
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import RegressionModel

from simstudy.errors import unknown
from simstudy.plugins.fitted.named_objects import with_objects
from simstudy.plugins.fitted.statsmodels_method import RESPONSE

_GIVEN_BY_US = ("self", "endog", "exog", "data")
_OF_COVARIANCE = ("cov_type", "cov_kwds", "use_t")
_OF_OPTIMISER = ("method", "start_params", "maxiter", "tol", "gtol", "ftol", "xtol", "pgtol", "disp")
_OF_IRLS = ("atol", "rtol", "tol_criterion", "wls_method", "optim_hessian")
_IN_COV_KWDS = (
    *("groups", "time", "maxlags", "kernel", "scale"),
    *("use_correction", "df_correction", "adjust_df", "scaling_factor"),
)
_RANDOM_EFFECT = re.compile(r"[~+]\s*\([^()]*\|")


def check_parameters(model_class: Any, parameters: dict[str, Any], is_regression: bool) -> None:
    """Raise ValueError for what statsmodels would ignore or misread."""
    if "formula" in parameters:
        _check_formula(parameters, is_regression)
    elif not is_regression:
        raise ValueError("this model needs a formula, as in formula: y ~ trt + age. Add it.")
    if not isinstance(parameters.get("fit_intercept", True), bool):
        raise ValueError("fit_intercept must be true or false.")
    _check_model(model_class, parameters)
    _check_fit(model_class, parameters.get("fit", {}))
    with_objects(parameters)


def _check_formula(parameters: dict[str, Any], is_regression: bool) -> None:
    formula = parameters["formula"]
    if not isinstance(formula, str) or "~" not in formula:
        raise ValueError("a formula has the response, ~ and the terms, as in y ~ trt + age.")
    if "fit_intercept" in parameters:
        raise ValueError("a formula has an intercept unless it ends in - 1. Remove fit_intercept.")
    if is_regression and formula.partition("~")[0].strip() != RESPONSE:
        raise ValueError("in a regression the response is y, even in a file. Write y ~ and then the terms.")

    # Python would take these habits of R for operations on the bits of whole numbers.
    if _RANDOM_EFFECT.search(formula):
        raise ValueError("statsmodels takes random effects beside the formula, as in groups: centre.")
    if "^" in formula:
        raise ValueError("statsmodels writes a power with **, as in I(age ** 2).")


def _check_model(model_class: Any, parameters: dict[str, Any]) -> None:
    known = _parameters_of(model_class.__init__)
    if "formula" in parameters:
        known |= _parameters_of(model_class.from_formula)
    names = list(dict.fromkeys([*known, "formula", "fit", "fit_intercept"]))
    for name in parameters:
        if name in names:
            continue
        if name in _fit_names(model_class):
            raise ValueError(f"{name} belongs to the model's fit. Write fit: {{{name}: ...}}.")
        if name == "link" and "family" in known:
            raise ValueError("the link belongs to the family, as in family: {binomial: {link: probit}}.")
        raise ValueError(unknown(f"parameter of {model_class.__name__} called", name, names))
    for name, parameter in known.items():
        if parameter.default is parameter.empty and name not in parameters:
            raise ValueError(f"{model_class.__name__} needs the parameter '{name}'. Add it.")


def _check_fit(model_class: Any, options: Any) -> None:
    if not isinstance(options, dict):
        raise ValueError("fit holds the parameters of the model's fit, as in fit: {cov_type: HC3}.")
    _check_options(options, _fit_names(model_class), f"parameter of {model_class.__name__}.fit called")
    if "cov_kwds" in options:
        if "cov_type" not in options or not isinstance(options["cov_kwds"], dict):
            raise ValueError("write cov_kwds as in fit: {cov_type: cluster, cov_kwds: {groups: school}}.")
        _check_options(options["cov_kwds"], list(_IN_COV_KWDS), "entry of cov_kwds called")


def _check_options(options: dict[str, Any], names: list[str], what: str) -> None:
    for name, value in options.items():
        if name not in names:
            raise ValueError(unknown(what, name, names))
        if isinstance(value, str) and value.lower() in ("yes", "no", "on", "off"):  # any text would be true
            raise ValueError(f"{name} must be true or false.")
        if isinstance(value, dict) and "tune" in value:
            raise ValueError("tune the whole of fit, as in fit: {tune: [{q: 0.4}, {q: 0.5}], by: cv}.")


def _fit_names(model_class: Any) -> list[str]:
    """The parameters of `fit`, with those that it passes on to some effect."""
    names = list(_parameters_of(model_class.fit))
    passes_on = inspect.getfullargspec(model_class.fit).varkw and not issubclass(model_class, RegressionModel)
    if passes_on:
        names += _OF_OPTIMISER
    if passes_on and issubclass(model_class, GLM):
        names += _OF_IRLS
    if issubclass(model_class, DiscreteModel | GenericLikelihoodModel):
        names += _OF_COVARIANCE
    return list(dict.fromkeys(names))


def _parameters_of(function: Any) -> dict[str, inspect.Parameter]:
    return {
        name: each
        for name, each in inspect.signature(function).parameters.items()
        if name not in _GIVEN_BY_US and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
