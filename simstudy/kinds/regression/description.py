"""A regression's data in words, for the report."""

from collections.abc import Sequence

from simstudy.estimators.families import BINOMIAL, GAUSSIAN, POISSON
from simstudy.kinds.regression.context import RegressionData
from simstudy.kinds.regression.notation import BETA, EPSILON, MINUS, PRIME, number
from simstudy.kinds.regression.origin import family_of
from simstudy.study.kinds import Description
from simstudy.study.model import TEST, TRUTH, VALIDATION, DataSection

_PREDICTOR = f"intercept + x{PRIME}{BETA}"
_MODELS = {
    GAUSSIAN: f"The rows of a data set are drawn independently from y = {_PREDICTOR} + {EPSILON}.",
    BINOMIAL: f"Given x, each binary response is drawn independently, and is 1 with log odds {_PREDICTOR}.",
    POISSON: f"Given x, each count is drawn independently from the Poisson law with mean exp({_PREDICTOR}).",
}
_OUTLIERS = (
    "Outliers, if any, then spoil rows chosen at random. A row is clean unless it is an outlier or comes "
    "from a component marked as a contaminant."
)
_SLOPES = (
    f"The estimands are the slopes {BETA}, and the set of true variables: those whose slope is not zero. A "
    "fit selects a variable if its estimate is not exactly zero."
)
_MODEL_ERROR = (
    f"The model error of an estimate b is (b {MINUS} {BETA}){PRIME} E[xx{PRIME}] (b {MINUS} {BETA}), where "
    f"E[xx{PRIME}] is the second moment of the covariates before any outliers. It leaves out the intercept."
)
_PREDICTION = "With no true slopes, the methods are judged by their predictions of the rows held out."


def describe_regression(sections: Sequence[DataSection]) -> Description:
    """The model, the parts of each data section, and the estimands."""
    simulated = [section for section in sections if TRUTH in section.features]
    families_of_designs = {family_of(section.spec) for section in simulated if not section.generator}
    model = [text for family, text in _MODELS.items() if family in families_of_designs]
    if model:
        model.append(_OUTLIERS)

    estimands = []
    if simulated:
        estimands.append(_SLOPES)
    if any(family_of(section.spec) == GAUSSIAN for section in simulated):
        estimands.append(_MODEL_ERROR)
    if len(simulated) < len(sections):
        estimands.append(_PREDICTION)
    if sections[0].estimands:
        estimands.append(f"Measures of single slopes are of these: {', '.join(sections[0].estimands)}.")
    parts = {section: describe_parts(section) for section in sections}
    if any(family_of(section.spec) != GAUSSIAN for section in sections):
        for section in sections:
            parts[section]["Family"] = family_of(section.spec)
    return Description(model=model, parts=parts, estimands=estimands)


def describe_parts(data: DataSection) -> dict[str, str]:
    """The parts of one data section, by their headings."""
    spec = data.spec
    source = RegressionData(data, generate=None, contents={}, replications=[])
    parts = source.origin.describe()
    if "outliers" in spec:
        # A generator's d is not known here. The rival model's slopes are then shown as they are listed.
        d = spec.get("d") or max(len(spec["outliers"].get("beta", ())), 1)
        parts |= source.outliers(d).describe(spec)
    elif "beta" in spec:
        parts["Outlying rows"] = "0"
    if VALIDATION in spec:
        parts["Validation rows"] = number(spec[VALIDATION])
    if TEST in spec and "file" not in spec:  # how many rows a split holds out can vary
        parts["Test rows"] = number(spec[TEST])
    return parts
