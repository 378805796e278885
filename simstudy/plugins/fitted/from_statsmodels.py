"""The results of statsmodels' fits and tests."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from statsmodels.base.elastic_net import RegularizedResults
from statsmodels.base.model import LikelihoodModelResults, Model
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats.contrast import ContrastResults

from simstudy.plugins.fitted.diagnosis import aliased_columns, has_converged, link_of
from simstudy.plugins.fitted.wald import wald_estimates
from simstudy.plugins.returns import BadReturn, number, sort_of
from simstudy.records import Estimate
from simstudy.records.fitted import FittedModel


def read_statsmodels(result: Any, warnings: Collection[str]) -> Estimate | FittedModel:
    """`warnings` are those of the call that gave the result."""
    if isinstance(_unwrapped(result), LikelihoodModelResults | RegularizedResults):
        return read_fit(result, warnings)
    if isinstance(result, ContrastResults):
        return _contrast(result)
    if isinstance(result, Model):
        raise BadReturn(f"returned a model, {type(result).__name__}, that is not fitted. Return its .fit()")
    if hasattr(result, "pvalue"):
        return Estimate(p=number(result.pvalue, "a test's p-value"))
    raise BadReturn(
        f"returned {sort_of(result)}, which is neither a fit with coefficients nor a test. Put the numbers "
        "that you mean in a simstudy.Estimate"
    )


def read_fit(result: Any, warnings: Collection[str]) -> FittedModel:
    """Any result of a model's `fit` or `fit_regularized` whose coefficients are one vector."""
    result = _unwrapped(result)
    model = result.model
    terms = _terms(result)
    _check_response(model)
    values = np.asarray(result.params, np.float64)[: len(terms)]
    if isinstance(result, RegularizedResults):
        estimates = [Estimate(value) for value in values.tolist()]
    else:
        stderrs = np.asarray(result.bse, np.float64)[: len(terms)]
        estimates = wald_estimates(values, stderrs, _degrees_of_freedom(result))

    fitted = FittedModel(terms, estimates, converged=has_converged(result, warnings), link=link_of(model))
    if hasattr(model, "formula") and isinstance(model.endog_names, str):
        fitted.response = model.endog_names
    fitted.has_offset = _has_offset(model)
    if _has_column_for_each(model, terms):
        fitted.intercept = _intercept(model, terms)
        fitted.aliased = [terms[column] for column in aliased_columns(result)]
        fitted.auxiliary = terms[model.exog.shape[1] :]
        fitted.predictors = model.exog @ values[: model.exog.shape[1]]
    return fitted


def _unwrapped(result: Any) -> Any:
    """A result's wrapper would make a Series of all that is read."""
    return getattr(result, "_results", result)


def _has_offset(model: Any) -> bool:
    parts = [getattr(model, "offset", None), getattr(model, "exposure", None)]  # the second is kept as a log
    return any(part is not None and np.any(part) for part in parts)


def _check_response(model: Any) -> None:
    """Of a response with two levels, a GLM's formula counts the first as success, which flips the signs."""
    columns = model.endog_names if isinstance(model, GLM) else None
    if isinstance(columns, list) and all(str(name).endswith("]") for name in columns):
        raise BadReturn(
            f"returned a model of the chance of {columns[0]}, and not of {columns[-1]}. Give it a "
            "response of 0 and 1, as in I(1 * died) ~ trt"
        )


def _terms(result: Any) -> list[str]:
    model = result.model
    if np.ndim(result.params) == 1:
        # The other parameters of a mixed model are its variances over the scale, under the variances' names.
        if hasattr(result, "fe_params"):
            return [str(name) for name in model.exog_names[: len(result.fe_params)]]
        data = getattr(model, "data", None)
        for names in (getattr(data, "param_names", None), getattr(result, "exog_names", None)):
            if names is not None and len(names) == len(result.params):
                return [str(name) for name in names]
    raise BadReturn(
        f"returned {sort_of(result)}, whose coefficients are not one named vector. Put the numbers that you "
        "mean in a simstudy.Estimate"
    )


def _degrees_of_freedom(result: Any) -> float:
    """With clusters, those for inference are fewer than the residuals'."""
    if not result.use_t:
        return math.inf
    return float(getattr(result, "df_resid_inference", result.df_resid))


def _has_column_for_each(model: Any, terms: list[str]) -> bool:
    """Whether the first terms are the columns of `exog`. They are not in most models of time series."""
    exog: Any = getattr(model, "exog", None)
    if np.ndim(exog) != 2:
        return False
    is_of_time_series = type(model).__module__.startswith("statsmodels.tsa")
    is_of_two_parts = hasattr(model, "exog_infl")
    return exog.shape[1] <= len(terms) and not is_of_time_series and not is_of_two_parts


def _intercept(model: Any, terms: list[str]) -> str | None:
    column = getattr(model.data, "const_idx", None)
    if column is None or model.exog[0, column] != 1:
        return None
    return terms[int(column)]


def _contrast(result: Any) -> Estimate:
    """The result of `t_test`, `f_test` or `wald_test`. Only the first estimates anything."""
    p = number(result.pvalue, "a test's p-value")
    if result.distribution not in ("t", "norm"):
        return Estimate(p=p)
    df = result.df_denom if result.distribution == "t" else math.inf
    [estimate] = wald_estimates(np.ravel(result.effect), np.ravel(result.sd), float(df))
    estimate.p = p  # its null hypothesis need not be 0
    return estimate
