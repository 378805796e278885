"""The form of a study file's top level."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from simstudy.measure_names import Better, Statistic
from simstudy.study import limits
from simstudy.study.figures import Figures
from simstudy.study.outputs import Labels, Name, Tables
from simstudy.study.validation import Count, Positive, PositiveCount, Section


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

    use: str = Field(description="A built-in name, file.py:name or package.module:name.")


class OwnMeasure(Section):
    use: str = Field(description="file.py:name or package.module:name, a function f(fit, truth).")
    statistic: Statistic = Field(
        default="mean", description="How its values are summarised over replications."
    )
    better: Better | None = Field(
        default=None, description="Which direction is better, for bold and for sorting."
    )


def as_use(given: Any) -> Any:
    """A lone name stands for {use: name}."""
    return {"use": given} if isinstance(given, str) else given


MeasureEntry = Annotated[OwnMeasure, BeforeValidator(as_use, json_schema_input_type=str | OwnMeasure)]


class StudyFile(Section):
    """A Monte Carlo study of regression estimators."""

    name: Annotated[Name, AfterValidator(_folder_name)] = Field(
        "study", description="Results go to results/<name>. The default is the file's name."
    )
    aims: str = Field(default="", description="What the study is for. It opens the report.")
    seed: Count = Field(default=0, description="With the data section, decides every random draw.")
    replications: ReplicationCount | Precision = Field(description="Data sets for each scenario.")
    timeout: Positive | None = Field(default=None, description="The seconds that one fit may take.")
    definitions: Any = Field(default=None, description="Ignored: a place for YAML anchors.")
    grid: dict[str, Any] = Field(default={}, description="Factors, crossed. $name stands for the level.")
    exclude: Any = Field(default=None, description="Combinations of levels to leave out.")
    data: dict[str, Any] | str = Field(description="How a data set is drawn.")
    methods: dict[str, Any] = Field(min_length=1, description="A label for each method to run.")
    measures: list[MeasureEntry] = Field(default=[], description="Measures besides the six standard ones.")
    tables: Tables = Field(default={}, description="Tables by name; `main` is table.md and table.tex.")
    figures: Figures = Field(default={}, description="Figures by name, for the report.")
    labels: Labels = Field(default={}, description="Wording for factors, levels, methods and measures.")

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, given: Any) -> Any:
        """A key whose lines are all commented out is as good as absent."""
        return {
            key: value for key, value in given.items() if value is not None or key not in cls.model_fields
        }
