"""The form of a study file, apart from its data section, which is its kind's."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from simstudy.errors import unknown
from simstudy.study import limits
from simstudy.study.model import METHOD
from simstudy.study.validation import Count, Name, Names, Number, Positive, PositiveCount, Section, as_list

MAIN_TABLE = "main"

_STATISTICS = ("mean", "median", "mad", "sd", "rate", "max")


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*", name.strip()) or len(name.encode()) > 200:
        raise ValueError(
            f"'{name}' cannot name a folder under results/. Keep it short, with no slash, colon or leading "
            "dot, and choose another place with --out."
        )
    return name


def _within_limit(replications: int) -> int:
    if replications > limits.REPLICATIONS:
        raise ValueError(f"{replications:,} is more than the limit of {limits.REPLICATIONS:,} replications.")
    return replications


ReplicationCount = Annotated[PositiveCount, AfterValidator(_within_limit)]
Digits = Annotated[int, Field(ge=0, le=12)]
# It becomes a file's name, also where the disk ignores letter case.
OutputName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]


class Precision(Section):
    """Run each scenario until the Monte Carlo standard errors are this small."""

    min: ReplicationCount
    max: ReplicationCount
    mcse: dict[str, Positive] = Field(min_length=1, description="The target for each measure.")

    @model_validator(mode="after")
    def _ordered(self) -> "Precision":
        if self.min > self.max:
            raise ValueError(f"min is {self.min:,}, which is more than max, {self.max:,}.")
        return self


class Use(Section):
    """What to call. Every other key is one of its parameters."""

    model_config = ConfigDict(extra="allow")

    use: str = Field(description="A built-in name, file.py:name, file.R:name or package.module:name.")


def as_use(given: Any) -> Any:
    """A lone name stands for {use: name}."""
    return {"use": given} if isinstance(given, str) else given


class CrossValidation(Section):
    cv: Annotated[PositiveCount, Field(ge=2)] = Field(description="Folds.")


class Tune(Section):
    """Choose this parameter in each replication."""

    tune: list[Any] | dict[str, Any] = Field(
        min_length=1, description="The candidates: a list, logspace or linspace."
    )
    by: Literal["validation", "oracle", "cv"] | CrossValidation
    loss: str | None = Field(default=None, description="The measure of prediction error to make least.")


class QuantileSpec(Section):
    quantile: Annotated[Number, Field(gt=0, lt=1)]


def _known_statistic(name: str) -> str:
    if name not in _STATISTICS and ":" not in name and "@" not in name:
        others = "or write {quantile: 0.9}, or your own function as file.py:name."
        raise ValueError(f"{unknown('statistic', name, _STATISTICS).removesuffix('.')}, {others}")
    return name


StatisticName = Annotated[str, AfterValidator(_known_statistic), Field(examples=list(_STATISTICS))]


class Scaling(Section):
    """A measure's `times`, once any factor or formula in it is filled in."""

    times: Positive


class MeasureSpec(Section):
    """A quantity for each fit, and a statistic over the replications. Every other key is a parameter."""

    model_config = ConfigDict(extra="allow")

    of: str | None = Field(default=None, description="A built-in measure, or a function as file.py:name.")
    use: str | None = Field(default=None, description="The same as `of`.")
    name: Name | None = Field(default=None, description="What tables call it.")
    statistic: StatisticName | QuantileSpec | None = None
    better: Literal["low", "high"] | Number | None = Field(
        default=None, description="A direction or the ideal value, for bold and sorting."
    )
    relative_to: Name | None = Field(default=None, description="The method to divide by.")
    times: Any = Field(default=None, description="Multiplies the measure, as by 100 for percentages.")

    @property
    def settings(self) -> dict[str, Any]:
        """The keys that may hold a factor or a formula: the parameters, and `times`."""
        scaling = {} if self.times is None else {"times": self.times}
        return (self.model_extra or {}) | scaling


MeasureEntry = Annotated[MeasureSpec, BeforeValidator(as_use, json_schema_input_type=str | MeasureSpec)]


class Label(Section):
    """Wording to show. `latex` goes into LaTeX as it is, and `text` stays text in every format."""

    text: Name | None = None
    latex: str | None = None


def _as_label(value: Any) -> Any:
    return value if isinstance(value, dict | Label) else {"text": value}


Wording = Annotated[Label, BeforeValidator(_as_label, json_schema_input_type=str | Label)]
Where = Annotated[
    dict[str, Names], Field(description="For a factor or `method`, the levels to show, in order.")
]


class TableSpec(Section):
    """One table. With no key set it shows every scenario, method and measure."""

    rows: Names = Field(
        default=(), description="Factors, `method` or `measure` down the side, outermost first."
    )
    columns: Names = Field(
        default=(), description="Factors, `method` or `measure` along the top, outermost first."
    )
    measures: Names = Field(default=(), description="The measures to show, in order.")
    where: Where = Field(default={})
    over: dict[str, Literal["max", "min", "mean", "worst"]] = Field(
        default={}, description="Factors over whose levels to reduce, the first one first."
    )
    solve: dict[str, Number] = Field(
        default={}, max_length=1, description="A numeric factor, and the value that the measure is to reach."
    )
    sort: str | None = Field(default=None, description="Order the methods by this measure, the best first.")
    brackets: Literal["none", "mcse", "interval", "sd"] | None = Field(
        default=None,
        description="After each value: its Monte Carlo error or interval, or the SD over the replications.",
    )
    digits: Digits | dict[str, Digits] | None = Field(
        default=None, description="Decimals, for all or by measure."
    )
    bold: bool | Names = Field(
        default=False, description="Mark the best methods, in all measures or in those named."
    )
    baseline: Name | None = Field(default=None, description="Compare every other method with this one.")
    compare: Literal["difference", "ratio"] | None = Field(
        default=None, description="How to compare with `baseline`."
    )
    common: bool = Field(
        default=False, description="Use only the replications that every method shown finished."
    )
    environment: Literal["auto", "table", "table*", "sidewaystable", "longtable", "tabular"] = Field(
        default="auto",
        description="The LaTeX environment; `auto` is `table`, continued in further floats if it is long.",
    )
    caption: Wording | None = Field(default=None, description="Replaces the caption's first sentence.")
    notes: bool = Field(default=True, description="Whether the measures are defined under the table.")


Numbers = Annotated[tuple[Number, ...], BeforeValidator(as_list, json_schema_input_type=float | list[float])]
FigureKind = Literal["line", "distribution", "selection", "nested_loop", "frequencies", "zip", "scatter"]


class FigureSpec(Section):
    """One figure. Each factor that it does not use otherwise splits it into panels."""

    kind: FigureKind = Field(default="line", description="What to draw.")
    measures: Names = Field(default=(), description="The measures to draw, each in its own panels.")
    x: Name | None = Field(
        default=None, description="The factor along the axis, or a number in its levels: size.n."
    )
    at: str | None = Field(
        default=None, description="Place each point along the axis at this measure's value."
    )
    series: Name = Field(default=METHOD, description="What the colours stand for: `method` or a factor.")
    where: Where = Field(default={})
    baseline: Name | None = Field(default=None, description="Draw each method's ratio to this one.")
    reference: Numbers | None = Field(
        default=None, description="Draw a line at this value, or these, in place of any at the nominal level."
    )
    log: Literal["auto", "none", "x", "y", "both"] = Field(
        default="auto", description="The logarithmic axes."
    )
    x_label: str | None = Field(default=None, description="Replaces the wording under the axis.")
    y_label: str | None = Field(default=None, description="Replaces the wording beside the axis.")
    caption: Wording | None = Field(default=None, description="Replaces the caption's first sentence.")


class PublishedSpec(Section):
    """Someone else's figures for this study, to be compared cell by cell."""

    source: str = Field(description="Where they were published.")
    replications: PositiveCount = Field(description="How many replications they come from.")
    values: list[dict[str, Any]] = Field(
        min_length=1,
        description="Rows with the levels, the method, and a value or 'value (standard error)' by measure.",
    )


class EstimatesSpec(Section):
    """Estimates that were computed elsewhere, with a row for each scenario, method and replication."""

    file: str = Field(description="The file, relative to the study file.")
    estimate: Name = Field(description="The column of estimates. The estimand is named after it.")
    stderr: Name | None = Field(default=None, description="The column of standard errors.")
    lower: Name | None = Field(default=None, description="The column of the intervals' lower ends.")
    upper: Name | None = Field(default=None, description="The column of their upper ends.")
    level: Annotated[Number, Field(gt=0, lt=1)] = Field(default=0.95, description="Those intervals' level.")
    p: Name | None = Field(default=None, description="The column of p-values for the value 0.")
    df: Positive | str | None = Field(
        default=None, union_mode="left_to_right", description="The degrees of freedom, or their column."
    )
    truth: Number | str | None = Field(
        default=None, union_mode="left_to_right", description="The true value, or its column."
    )
    method: Name | None = Field(default=None, description="The column that names each row's method.")
    replication: Name | None = Field(default=None, description="The column that identifies each data set.")
    by: Names = Field(default=(), description="The columns that together name a scenario.")
    missing: Names = Field(default=(), description="What marks a missing value.")
    decimal: Literal["point", "comma"] | None = None
    sheet: Name | None = None
    encoding: str = "utf-8"
    footer: Count | None = Field(default=None, description="How many rows at the end are no data.")

    @property
    def naming_columns(self) -> list[str]:
        """The columns that together tell one row from every other."""
        return [name for name in (*self.by, self.method, self.replication) if name]

    @model_validator(mode="after")
    def _consistent(self) -> "EstimatesSpec":
        if self.method and not self.replication:
            raise ValueError("name the column of `replication` too, by which the methods are paired.")
        names = [*self.naming_columns, self.estimate, self.stderr, self.lower, self.upper, self.p]
        for name in filter(None, names):
            if names.count(name) > 1:
                raise ValueError(f"the column {name} is named twice. Each key needs a column of its own.")
        return self


_OF_A_SIMULATION = ("replications", "data", "methods")


class StudyFile(Section):
    """A Monte Carlo study."""

    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": list(_OF_A_SIMULATION)}, {"required": ["estimates"]}]}
    )

    name: Annotated[Name, AfterValidator(_folder_name)] = Field(
        "study", description="Results go to results/<name>. The default is the file's name."
    )
    aims: str = Field(default="", description="What the study is for. It opens the report.")
    seed: Count = Field(default=0, description="With the data section, decides every random draw.")
    replications: ReplicationCount | Precision = Field(
        default_factory=int, description="Data sets for each scenario."
    )
    timeout: Positive | None = Field(default=None, description="The seconds that one fit may take.")
    definitions: Any = Field(default=None, description="Ignored: a place for YAML anchors.")
    grid: dict[str, Any] = Field(default={}, description="Factors, crossed. $name stands for the level.")
    exclude: Any = Field(default=None, description="Combinations of levels to leave out.")
    same_draws: Names = Field(default=(), description="Factors whose levels share their clean rows.")
    data: dict[str, Any] | str = Field(default_factory=dict, description="How a data set is drawn.")
    estimands: Names = Field(
        default=(), description="In a regression, the slopes that bias, coverage and their like are of."
    )
    methods: dict[str, Any] = Field(
        default_factory=dict, min_length=1, description="A label for each method to run."
    )
    estimates: EstimatesSpec | None = Field(
        default=None, description="A file of estimates, in place of data, grid, methods and replications."
    )
    measures: list[MeasureEntry] = Field(default=[], description="Measures besides the default ones.")
    discard: str | None = Field(
        default=None,
        description="Fits for which this holds, such as stderr > 10, are left out of every measure.",
    )
    tables: dict[OutputName, TableSpec] = Field(
        default={}, description="Tables by name; `main` is table.md and table.tex."
    )
    figures: dict[OutputName, FigureSpec] = Field(default={}, description="Figures by name, for the report.")
    labels: dict[Name, Wording] = Field(
        default={}, description="Wording for factors, levels, methods and measures."
    )
    published: PublishedSpec | None = None

    @model_validator(mode="after")
    def _complete(self) -> "StudyFile":
        for key in _OF_A_SIMULATION:
            if self.estimates is None and key not in self.model_fields_set:
                raise ValueError(f"'{key}' is missing. Add it.")
        return self

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, given: Any) -> Any:
        """A key whose lines are all commented out is as good as absent."""
        return {
            key: value for key, value in given.items() if value is not None or key not in cls.model_fields
        }
