"""A fitted model of any library or language, in the one form that every kind of study reads."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from simstudy.records import Estimate, Floats

INTERCEPT = "intercept"


def column_names(d: int) -> list[str]:
    """What formulas and a method's `terms` call the columns of a regression's X."""
    return [f"x{number}" for number in range(1, d + 1)]


def column_aliases(d: int, names: Sequence[str]) -> Sequence[str]:
    """x1, x2 and so on, unless the variables' own `names` use any of those, which would be ambiguous."""
    positions = column_names(d)
    return positions if set(positions).isdisjoint(names) else names


@dataclass(slots=True)
class FittedModel:
    """A test has no terms, so it is read as a plain `Estimate` and not as one of these.

    Attributes:
        terms: The model's names for its terms, in its own order, with the intercept and any aliased terms.
        estimates: One for each term. Only those that are needed are looked up, so they may be made then.
        intercept: The name of the term that is the intercept, if there is one.
        aliased: The terms that these data cannot estimate, since they are collinear with others.
        converged: False if the fit stopped early, or if no finite estimate exists.
        link: Its link function, such as "identity", "logit" or "log". None if that is not known.
        response: The left side of its formula, if it has one.
        has_offset: Whether its linear predictor has a part with no coefficient.
        predictors: The linear predictor of each row that it was fitted to, if that is known.
        auxiliary: The terms that are no coefficients, such as a negative binomial model's dispersion.
        chosen: The method's key `terms`, which the worker fills in. It maps an estimand to the model's name
            for it, or to None if the model leaves it out.
    """

    terms: Sequence[str]
    estimates: Sequence[Estimate]
    intercept: str | None = None
    aliased: Collection[str] = ()
    converged: bool = True
    link: str | None = None
    response: str = ""
    has_offset: bool = False
    predictors: Floats | None = None
    auxiliary: Collection[str] = ()
    chosen: Mapping[str, str | None] = field(default_factory=dict)
