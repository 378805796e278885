"""The form of the data section, once grid levels are filled in."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from simstudy.study.validation import Correlation, Count, Number, Positive, PositiveCount, Section, Share

Vector = Number | list[Number]


class Matrix(Section):
    """With no key set, the identity."""

    ar1: Correlation | None = Field(default=None, description="Entries r^|i - j|.")
    equicorrelated: Correlation | None = Field(default=None, description="1 on the diagonal and r elsewhere.")
    rows: list[list[Number]] | None = None


def _as_matrix(given: Any) -> Any:
    if isinstance(given, list):
        return {"rows": given}
    if given == "identity":
        return {}
    if not isinstance(given, dict) or len(given) != 1 or None in given.values():
        raise ValueError("a matrix is identity, {ar1: r}, {equicorrelated: r} or a list of rows.")
    return given


MatrixForm = Annotated[
    Matrix,
    BeforeValidator(_as_matrix, json_schema_input_type=Literal["identity"] | list[list[float]] | Matrix),
]


class Normal(Section):
    mean: Number = 0
    sd: Positive = 1


class MultivariateNormal(Section):
    mean: Vector = 0
    cov: MatrixForm = Field(default_factory=Matrix)
    sd: Positive = Field(
        default=1, description="Multiplies every column: the covariance is sd^2 times `cov`."
    )


class MultivariateT(Section):
    df: Positive
    mean: Vector = 0
    scatter: MatrixForm = Field(default_factory=Matrix)


class ScipyParameters(Section):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number]


class Law(Section):
    """One name and its parameters. A name that is not a field is a law of `scipy.stats`."""

    model_config = ConfigDict(extra="allow")

    weight: Share | None = Field(
        None, description="In a mixture. One component may omit it to take the rest."
    )
    contaminant: bool = Field(
        default=False, description="Rows from this component of a mixture are not clean."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_parameters(cls, given: Any) -> Any:
        """`cauchy` and `cauchy:` both stand for `cauchy: {}`."""
        if isinstance(given, str):
            return {given: {}}
        if isinstance(given, dict):
            return {key: {} if value is None and key != "weight" else value for key, value in given.items()}
        return given


class ErrorLaw(Law):
    """The law of one number: normal, mixture, constant, or any of `scipy.stats` by scipy's own names."""

    normal: Normal | None = None
    mixture: list["ErrorLaw"] | None = Field(default=None, min_length=1)
    constant: Number | None = None


class CovariateLaw(Law):
    """The law of a row: normal, t, mixture, constant, or independent columns from a law of `scipy.stats`."""

    normal: MultivariateNormal | None = None
    t: MultivariateT | None = None
    mixture: list["CovariateLaw"] | None = Field(default=None, min_length=1)
    constant: Vector | None = None


class Outliers(Section):
    """Rows that are spoiled after y is formed."""

    fraction: Share | None = Field(default=None, description="Spoil round(fraction * n) rows.")
    count: Count | None = Field(default=None, description="Spoil this many rows.")
    x: CovariateLaw | None = Field(default=None, description="Replaces their covariates.")
    y: ErrorLaw | None = Field(default=None, description="Replaces their response.")
    beta: list[Number] | None = Field(
        default=None, description="Forms their response again, from a rival model."
    )
    intercept: Number | None = Field(default=None, description="The rival model's intercept.")
    error: ErrorLaw | None = Field(default=None, description="The rival model's errors.")


class Data(Section):
    """y = intercept + x'beta + error."""

    n: PositiveCount = Field(description="Rows.")
    beta: list[Number] = Field(description="The true slopes.")
    d: PositiveCount | None = Field(default=None, description="Columns; pads `beta` with zeros.")
    intercept: Number = 0
    x: CovariateLaw = Field(default={"normal": {}}, validate_default=True, description="The covariates' law.")
    error: ErrorLaw = Field(default={"normal": {}}, validate_default=True, description="The errors' law.")
    outliers: Outliers | None = None
