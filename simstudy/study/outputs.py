"""What a study file says about its tables: the keys `tables` and `labels`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

MAIN_TABLE = "main"


def _as_text(value: Any) -> Any:
    """A level such as 100 or true is matched by its label."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_label(value: Any) -> Any:
    return value if isinstance(value, dict | Label) else {"text": value}


Name = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list, json_schema_input_type=Name | list[Name])]
Digits = Annotated[int, Field(ge=0, le=12)]
# A table's name becomes a file's name, also where the disk ignores letter case.
TableName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]


class Label(BaseModel):
    """Wording to show. `latex` goes into LaTeX as it is, and `text` stays text in every format."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    text: Name | None = None
    latex: str | None = None


Wording = Annotated[Label, BeforeValidator(_as_label, json_schema_input_type=str | Label)]


class TableSpec(BaseModel):
    """One table. With no key set it shows every scenario, method and measure."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    rows: Names = Field(
        default=(), description="Factors, `method` or `measure` down the side, outermost first."
    )
    columns: Names = Field(
        default=(), description="Factors, `method` or `measure` along the top, outermost first."
    )
    measures: Names = Field(default=(), description="The measures to show, in order.")
    where: dict[str, Names] = Field(
        default={}, description="For a factor or `method`, the levels to show, in order."
    )
    sort: str | None = Field(default=None, description="Order the methods by this measure, the best first.")
    brackets: Literal["none", "mcse", "interval"] | None = Field(
        default=None,
        description="What follows each value: its Monte Carlo standard error, or its 95% interval.",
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
    environment: Literal["auto", "table", "longtable", "tabular"] = Field(
        default="auto",
        description="The LaTeX environment; `auto` takes longtable where one page is too short.",
    )
    caption: Wording | None = Field(default=None, description="Replaces the caption's first sentence.")


Tables = dict[TableName, TableSpec]
Labels = dict[Name, Wording]
