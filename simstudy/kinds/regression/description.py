"""A regression's data in words, for the report."""

from collections.abc import Sequence

from simstudy.kinds.regression.context import RegressionData
from simstudy.kinds.regression.notation import number
from simstudy.study.kinds import Description
from simstudy.study.model import TEST, TRUTH, VALIDATION, DataSection

_MODEL = (
    "The rows of a data set are drawn independently from y = intercept + x'β + ε.",
    "Outliers, if any, then spoil rows chosen at random. A row is clean unless it is an outlier or comes "
    "from a component marked as a contaminant.",
)
_SLOPES = (
    "The estimands are the slopes β, and the set of true variables: those whose slope is not zero. A fit "
    "selects a variable if its estimate is not exactly zero.",
    "The model error of an estimate b is (b - β)' E[xx'] (b - β), where E[xx'] is the second moment of the "
    "covariates before any outliers. It leaves out the intercept.",
)
_PREDICTION = (
    "Real data have no known truth. The methods are judged by their predictions of the rows held out."
)


def describe_regression(sections: Sequence[DataSection]) -> Description:
    estimands: list[str] = []
    if any(TRUTH in section.features for section in sections):
        estimands += _SLOPES
    if any(TRUTH not in section.features for section in sections):
        estimands.append(_PREDICTION)
    if sections[0].estimands:
        estimands.append(f"Measures of single slopes are of these: {', '.join(sections[0].estimands)}.")
    has_design = any("beta" in section.spec for section in sections)
    parts = {section: describe_parts(section) for section in sections}
    return Description(model=_MODEL if has_design else (), parts=parts, estimands=estimands)


def describe_parts(data: DataSection) -> dict[str, str]:
    """The parts of one data section, by their headings."""
    spec = data.spec
    source = RegressionData(data, generate=None, contents={}, replications=[])
    parts = source.origin.describe()
    if "family" in spec:
        parts["Family"] = spec["family"]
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
