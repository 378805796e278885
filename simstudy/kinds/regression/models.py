"""A fitted model with named terms, as the fit of a regression."""

import re
from collections.abc import Sequence

import numpy as np

from simstudy.kinds.regression.labels import order_of_labels
from simstudy.kinds.terms import its_terms, term_estimate
from simstudy.plugins.returns import BadReturn
from simstudy.records import Estimate, Fit, Floats
from simstudy.records.fitted import INTERCEPT, FittedModel, column_aliases

# Two linear predictors agree if they differ by less than these shares of their spread and of their size.
_SHARE_OF_SPREAD = 1e-6
_SHARE_OF_SIZE = 1e-10
_LEFT_OUT = Estimate(0.0)
_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log"}
_LEAVES_VALUES_ALONE = re.compile(r"(\w+::)?(Q|Surv|c|cbind|drop|factor|data\.matrix|as\.\w+)\(")
_INDEX = re.compile(r"\[.*\]")


def _check_link(model: FittedModel, family: str) -> None:
    """Coefficients on another scale are no estimates of the slopes, and would give wrong predictions."""
    if model.link not in (None, _LINKS[family]):
        raise BadReturn(
            f"returned a model with the {model.link} link, and these data's family is {family}, with the "
            f"{_LINKS[family]} link. Fit a model of that family and link"
        )


def _is_transformed(text: str) -> bool:
    """Whether a formula's response or term is computed from the data, as log(y) and poly(x1, 2) are."""
    if text.isidentifier() or _LEAVES_VALUES_ALONE.match(text):
        return False
    return not set("(+-*/^:").isdisjoint(_INDEX.sub("", text))


def _check_scale(model: FittedModel) -> None:
    """The measures take intercept + x'slopes as the model's prediction of y."""
    advice = "so its coefficients alone do not predict y. If they are the slopes that you mean, return them"
    if model.has_offset:
        raise BadReturn(f"returned a model with an offset, {advice}")
    if _is_transformed(model.response):
        raise BadReturn(f"returned a model of {model.response}, {advice}")


def _check_columns(model: FittedModel, predictors: Floats) -> None:
    """A model of scaled or reordered columns has other slopes, which do not give its linear predictors."""
    if model.predictors is None:
        return
    if len(model.predictors) == len(predictors):
        # Row by row, since swapping two dummies gives the same predictors in another order.
        gaps = np.abs(model.predictors - predictors)
    else:  # it was fitted to some of the rows
        gaps = _gaps_to_nearest(model.predictors, predictors)
    size = max(np.abs(predictors).max(), 1)
    if gaps.max() > _SHARE_OF_SPREAD * np.ptp(predictors) + _SHARE_OF_SIZE * size:
        raise BadReturn(
            "returned a model that was not fitted to X as it was given, as after scaling or reordering its "
            "columns or rows. Return the slopes and the intercept for X itself"
        )


def _gaps_to_nearest(values: Floats, candidates: Floats) -> Floats:
    ordered = np.sort(candidates)
    places = np.searchsorted(ordered, values)
    neighbours = ordered.take([places - 1, places], mode="clip")
    return np.abs(neighbours - values).min(axis=0)


def fit_of_model(model: FittedModel, X: Floats, names: Sequence[str], family: str) -> Fit:
    """The model's intercept and slopes, with its own standard errors and degrees of freedom.

    Args:
        model: A model that is linear in the columns of X.
        X: The covariates that the method was given.
        names: The variables' names, if they have any.
        family: The response's family.
    """
    _check_link(model, family)
    _check_scale(model)
    intercept = model.chosen.get(INTERCEPT, model.intercept)
    terms = _terms_of_columns(model, intercept, X.shape[1], names)
    slopes = [term_estimate(model, term) if term else _LEFT_OUT for term in terms]
    fit = Fit(np.array([slope.value for slope in slopes], np.float64), converged=model.converged)
    if intercept:
        fit.intercept = term_estimate(model, intercept).value  # type: ignore[assignment]  # checked later
    _check_columns(model, X.dot(fit.coef) + fit.intercept)

    # A fit has one law for all its intervals. Without it, the model's own intervals cannot be formed again.
    dfs = {slope.df for slope in slopes if slope is not _LEFT_OUT}
    if len(dfs) == 1 and None not in dfs:
        fit.df = dfs.pop()
        fit.stderr = np.array([slope.stderr for slope in slopes], np.float64)
    return fit


def _terms_of_columns(
    model: FittedModel, intercept: str | None, d: int, names: Sequence[str]
) -> list[str | None]:
    """The term for each column, or None where the model leaves it out."""
    others = [term for term in model.terms if term != intercept and term not in model.auxiliary]
    if model.chosen.keys() - {INTERCEPT}:
        terms = _chosen_terms(model, d, names)
        for term in others:
            if term not in terms:
                raise BadReturn(
                    f"returned a model whose term '{term}' is no column's slope. {its_terms(model)}"
                )
        return terms

    for term in others:
        if term not in names and _is_transformed(term):
            raise BadReturn(
                f"returned a model whose term '{term}' is no column of X. Only a model that is linear in "
                "those columns can be read. In Python, return an object with `predict` instead"
            )
    if len(others) != d:
        raise BadReturn(
            f"returned a model with {len(others)} slopes for {d} columns. {its_terms(model)} Return the "
            "slopes, with 0 for a column that is left out. If the terms never change, you may instead say "
            "in the method which column has which, as in terms: {x1: TERM, x2: null}"
        )
    order = [0] if d == 1 else order_of_labels(others, names)
    if order is None:
        raise BadReturn(
            f"returned a model whose terms do not say which columns they belong to. {its_terms(model)} Name "
            "them in the method, as in terms: {x1: TERM}"
        )
    return [others[place] for place in order]


def _chosen_terms(model: FittedModel, d: int, names: Sequence[str]) -> list[str | None]:
    """A column that `terms` does not mention goes by its own name."""
    columns = column_aliases(d, names)
    for key in model.chosen:
        if key != INTERCEPT and key not in columns and key not in names:
            raise BadReturn(f"has '{key}' in its terms, and the columns are {columns[0]} to {columns[-1]}")
    terms = []
    for column, name in zip(columns, names or columns, strict=True):
        unmentioned = name if name in model.terms else column
        terms.append(model.chosen.get(name, model.chosen.get(column, unmentioned)))
    return terms
