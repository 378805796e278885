"""A regression's data in plain text, for the report."""

from simstudy.kinds.regression.context import RegressionData
from simstudy.kinds.regression.notation import number
from simstudy.study.model import TEST, VALIDATION, DataSection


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
