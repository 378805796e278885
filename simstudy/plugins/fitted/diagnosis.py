"""What a statsmodels fit does not say of itself: which terms are aliased, and whether it found an optimum."""

from collections.abc import Collection
from typing import Any

import numpy as np
from statsmodels.base.elastic_net import RegularizedResults
from statsmodels.discrete.discrete_model import (
    CountModel,
    GeneralizedPoisson,
    Logit,
    NegativeBinomial,
    NegativeBinomialP,
    Poisson,
    Probit,
)
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import RegressionModel
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.regression.quantile_regression import QuantReg
from statsmodels.robust.robust_linear_model import RLM

from simstudy.records import Floats

_NO_DIRECTION = 1e-10  # a singular value, as a share of the largest, once every column has length 1
_WELL_CONDITIONED = 1e-7
_ROUNDING = 1e-12
_QUANTREG_TOLERANCE = 1e-6
_SETTLED = 1e-3  # a last step, in standard errors
_STILL_MOVING = 0.005  # a further step of a linear predictor, relative to its size
_UNDETERMINED = 1e4  # the standard error of a linear predictor
_EXTREME_HAZARDS = 10  # the range of the log hazards

_FAMILIES_WITH_ZEROS = (families.Binomial, families.Poisson, families.NegativeBinomial)

_LINKS = {
    (RegressionModel, RLM, MixedLM): "identity",
    (Logit,): "logit",
    (Probit,): "probit",
    (CountModel,): "log",
    (PHReg,): "log hazard",
}


def link_of(model: Any) -> str | None:
    """None where it is not known."""
    if isinstance(model, GLM):
        return type(model.family.link).__name__.lower()
    return next((link for classes, link in _LINKS.items() if isinstance(model, classes)), None)


def aliased_columns(result: Any) -> list[int]:
    """The columns whose coefficients the data do not determine. The pseudo-inverse gives each a value."""
    model = result.model
    if _is_restricted(result):
        return []
    # Least squares has these already. Using them saves a tenth of a study of such fits.
    known = getattr(model, "wexog_singular_values", None)
    if known is not None and len(known) == model.exog.shape[1] and known[-1] > _WELL_CONDITIONED * known[0]:
        return []

    design = _design(model)
    lengths = np.linalg.norm(design, axis=0)
    _, sizes, directions = np.linalg.svd(design / np.where(lengths > 0, lengths, 1), full_matrices=False)
    row_space = directions[sizes > _NO_DIRECTION * sizes[0]]
    # A coefficient is estimable if its unit vector lies in the row space.
    is_aliased = (row_space**2).sum(axis=0) < 1 - _ROUNDING
    return np.flatnonzero(is_aliased[: model.exog.shape[1]]).tolist()


def _is_restricted(result: Any) -> bool:
    """A penalty or a constraint determines coefficients that the data alone would not."""
    is_penalised = isinstance(result, RegularizedResults) or hasattr(result, "trimmed")
    return is_penalised or hasattr(result.model, "penal") or hasattr(result, "constraints")


def _design(model: Any) -> Floats:
    """The rows that have any weight. A Cox model's baseline hazards act as intercepts, so they are added."""
    if isinstance(model, PHReg):
        strata = np.zeros(len(model.exog)) if model.strata is None else np.asarray(model.strata)
        return np.column_stack([model.exog, strata[:, None] == np.unique(strata)]).astype(np.float64)
    if isinstance(model, GLM):
        return model.exog[model.freq_weights * model.var_weights > 0]
    return np.asarray(getattr(model, "wexog", model.exog), np.float64)


def has_converged(result: Any, warnings: Collection[str]) -> bool:
    """False if the fit stopped early, or if no finite estimate exists.

    Args:
        result: A fit without its wrapper.
        warnings: Those of the call that made it. QuantReg and PHReg keep no other record.
    """
    result = getattr(result, "results_constrained", result)  # the outer fit of such a pair takes no step
    model = result.model
    of_optimiser = getattr(result, "mle_retvals", None) or {}
    if not (getattr(result, "converged", True) and of_optimiser.get("converged", True)):
        return False
    if _is_restricted(result):
        return True
    if isinstance(model, RLM):
        return _has_settled(result)
    if isinstance(model, QuantReg):
        return not (_warned(warnings) and _last_step(result.history).max() > _QUANTREG_TOLERANCE)
    if isinstance(model, PHReg):
        return _cox_has_converged(result, warnings)
    return not _is_separated(result)


def _warned(warnings: Collection[str]) -> bool:
    return any(text.startswith(("ConvergenceWarning", "IterationLimitWarning")) for text in warnings)


def _last_step(history: dict[str, Any]) -> Floats:
    path = [np.inf, *history["params"]]
    return np.abs(path[-1] - path[-2])


def _has_settled(result: Any) -> bool:
    """RLM neither warns nor keeps its tolerance, so its last step is judged beside the standard errors."""
    if not hasattr(result, "fit_history") or result.scale == 0:  # an exact fit needs no step
        return True
    return bool(np.all(_last_step(result.fit_history) <= _SETTLED * result.bse))


def _cox_has_converged(result: Any, warnings: Collection[str]) -> bool:
    """The warnings may be of another fit in the same call, so they only say when to look closer."""
    model = result.model
    centred = model.exog - model.exog.mean(axis=0)
    if not _warned(warnings) and np.ptp(centred @ result.params) < _EXTREME_HAZARDS:
        return True
    try:
        covariance = np.linalg.inv(-model.hessian(result.params))
    except np.linalg.LinAlgError:
        return False
    return _is_at_optimum(centred, result.params, model.score(result.params), covariance)


def _is_separated(result: Any) -> bool:
    """Under separation some coefficient is infinite, yet a fit may stop once its likelihood has settled."""
    model = result.model
    covariance = getattr(result, "normalized_cov_params", None)
    if type(model) is GLM and isinstance(model.family, _FAMILIES_WITH_ZEROS):
        score = model.score(result.params, scale=1.0)
    elif type(model) in (Logit, Probit, Poisson):
        score = model.score(result.params)
    elif type(model) in (NegativeBinomial, NegativeBinomialP, GeneralizedPoisson):
        return not _mean_is_at_optimum(model, result.params)
    else:
        return False
    return covariance is not None and not _is_at_optimum(model.exog, result.params, score, covariance)


def _mean_is_at_optimum(model: Any, params: Floats) -> bool:
    """Of a count model whose last parameter is a dispersion, which may properly end at its bound."""
    count = model.exog.shape[1]
    try:
        covariance = np.linalg.inv(-model.hessian(params)[:count, :count])
    except np.linalg.LinAlgError:
        return False
    return _is_at_optimum(model.exog, params[:count], model.score(params)[:count], covariance)


def _is_at_optimum(design: Floats, params: Floats, score: Floats, covariance: Floats) -> bool:
    """There the likelihood is curved in every direction, and a Newton step moves no linear predictor."""
    with np.errstate(all="ignore"):
        spread = design @ covariance
        is_still = np.abs(spread @ score) < _STILL_MOVING * (1 + np.abs(design @ params))
        is_determined = np.abs((spread * design).sum(axis=1)) < _UNDETERMINED**2
    return bool(is_still.all() and is_determined.all())
