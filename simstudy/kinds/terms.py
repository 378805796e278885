"""Finds the term of a fitted model that estimates an estimand. It never chooses between candidates."""

import json
import re
from collections.abc import Sequence

from simstudy.errors import unknown
from simstudy.plugins.returns import BadReturn
from simstudy.records import Estimate
from simstudy.records.fitted import INTERCEPT, FittedModel

_NAMES_OF_INTERCEPT = (INTERCEPT, "(intercept)", "const")
_LEVELS_OF_INDICATOR = ("[T.True]", "[T.1]", "[T.1.0]", "TRUE")
_MOST_LISTED = 12


def check_chosen(chosen: Sequence[str], estimands: Sequence[str]) -> None:
    """Raise ValueError unless each key of a method's `terms` is an estimand."""
    for name in chosen:
        if name not in estimands:
            form = "terms maps each estimand to the model's name for it"
            raise ValueError(f"{form}, and {unknown('estimand', name, estimands)}")


def estimate_of(model: FittedModel, estimand: str) -> Estimate | None:
    """The model's estimate, or None if the method's `terms` says that it has none."""
    if estimand not in model.chosen:
        return term_estimate(model, _term_for(model, estimand))
    term = model.chosen[estimand]
    if term is None:
        return None
    return term_estimate(model, term)


def term_estimate(model: FittedModel, term: str) -> Estimate:
    """The estimate of the term with just this name."""
    count = model.terms.count(term)
    if count == 0:
        raise BadReturn(f"returned a model with no term '{term}'. {its_terms(model)}")
    if count > 1:
        raise BadReturn(f"returned a model in which {count} terms are called '{term}'. {its_terms(model)}")
    if term in model.aliased:
        raise BadReturn(
            f"returned a model whose term '{term}' is aliased: it is collinear with other terms, so it has "
            f"no estimate. {its_terms(model)}"
        )
    return model.estimates[model.terms.index(term)]


def its_terms(model: FittedModel) -> str:
    listed = ", ".join(model.terms[:_MOST_LISTED]) or "none"
    if len(model.terms) > _MOST_LISTED:
        return f"Its terms are: {listed}, and {len(model.terms) - _MOST_LISTED} more."
    return f"Its terms are: {listed}."


def _term_for(model: FittedModel, estimand: str) -> str:
    if estimand in model.terms:
        return estimand
    if model.intercept and estimand.lower() in _NAMES_OF_INTERCEPT:
        return model.intercept

    # A factor's term depends on which level is the baseline. Only an indicator's is beyond doubt.
    name = re.escape(estimand)
    of_factor = re.compile(rf"(?:{name}|(?:C|factor|as\.factor)\({name}(?P<coding>,.*)?\))(?P<level>[^:]+)")
    levels = [match for match in map(of_factor.fullmatch, model.terms) if match]
    if len(levels) == 1 and levels[0]["level"] in _LEVELS_OF_INDICATOR and not levels[0]["coding"]:
        return levels[0].string

    if levels:
        fault = f"in which it is ambiguous which term is '{estimand}'"
        example = json.dumps(levels[0].string, ensure_ascii=False)
    else:
        fault = f"with no term '{estimand}'"
        example = "TERM"
    raise BadReturn(
        f"returned a model {fault}. {its_terms(model)} Name the one that you mean in the method, as in "
        f"terms: {{{estimand}: {example}}}, or write null if it has none"
    )
