"""`simstudy fit`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from simstudy.cli.printing import tell

Format = StrEnum("Format", ["text", "json"])
Method = StrEnum("Method", ["mte", "lad_lasso"])
Mark = StrEnum("Mark", ["point", "comma"])


def _option(panel: str, metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def fit(
    file: Annotated[
        Path, typer.Argument(help="CSV or other text, a workbook, Parquet, Stata, SPSS, SAS or RDS.")
    ],
    response: Annotated[str, _option("Columns", "COLUMN", "The column to explain.")],
    predictors: Annotated[
        list[str] | None, _option("Columns", "A,B", "Use only these. Default: all others.")
    ] = None,
    exclude: Annotated[list[str] | None, _option("Columns", "A,B", "Leave these out.")] = None,
    categorical: Annotated[
        list[str] | None, _option("Columns", "A,B", "Make dummies of these, even of numbers.")
    ] = None,
    numeric: Annotated[
        list[str] | None, _option("Columns", "A,B", "Take these as quantities, not identifiers.")
    ] = None,
    force: Annotated[list[str] | None, _option("Columns", "A,B", "Never penalise or drop these.")] = None,
    group_dummies: Annotated[
        bool, _option("Columns", None, "Select a column's dummies together. Default: one by one.")
    ] = False,
    frequency: Annotated[
        str | None, _option("Columns", "COLUMN", "How many times each row was seen.")
    ] = None,
    format: Annotated[Format, _option("Output", None, "Default: text.")] = Format.text,
    figure: Annotated[
        Path | None, _option("Output", "FILE", "Save diagnostics as .png, .pdf or .svg.")
    ] = None,
    weights: Annotated[
        Path | None, _option("Output", "FILE", "Save each row's residual, weight and interval as CSV.")
    ] = None,
    sheet: Annotated[str | None, _option("File", "NAME", "Default: the one that has the response.")] = None,
    decimal: Annotated[Mark | None, _option("File", None, "Default: what the cells show.")] = None,
    missing: Annotated[
        list[str] | None,
        _option("File", "TEXT", "What marks a missing value, in place of NA and its like. Repeatable."),
    ] = None,
    footer: Annotated[int | None, _option("File", "N", "Skip the last N rows, and no others.")] = None,
    encoding: Annotated[str, _option("File", "NAME", "Default: utf-8.")] = "utf-8",
    method: Annotated[Method, _option("Estimator", None, "Default: mte.")] = Method.mte,
    penalty: Annotated[
        str | None,
        _option(
            "Estimator", "NAME", "adaptive_lasso (default), lasso, scad, mcp, ridge, elastic_net or none."
        ),
    ] = None,
    lam: Annotated[
        str | None, _option("Estimator", "VALUE", "auto (default), cv, cv_1se, bic, ebic, log_n or a number.")
    ] = None,
    l1_ratio: Annotated[
        float | None, _option("Estimator", "SHARE", "Of the elastic net. Default: 0.5.")
    ] = None,
    gamma: Annotated[
        float | None, _option("Estimator", "VALUE", "The adaptive lasso's exponent. Default: 1.")
    ] = None,
    shrink: Annotated[
        bool | None, _option("Estimator", None, "Where no sparse model is clear. Default: MTE does, LAD not.")
    ] = None,
    scale: Annotated[str | None, _option("Estimator", "VALUE", "auto (default) or a number.")] = None,
    t: Annotated[
        str | None, _option("Estimator", "VALUE", "auto (default), min_variance or a number.")
    ] = None,
    order: Annotated[int | None, _option("Estimator", "K", "Of the Taylor expansion. Default: 2.")] = None,
    start: Annotated[str | None, _option("Estimator", "NAME", "auto (default) or lad.")] = None,
    refit: Annotated[bool | None, _option("Estimator", None, "Default: where lam is auto.")] = None,
    intercept: Annotated[bool, _option("Estimator", None, "Default: fit one.")] = True,
) -> None:
    """Fit a robust sparse regression to your own table of data."""
    from simstudy.datafile import exports
    from simstudy.datafile.fitting import analyse
    from simstudy.datafile.reading import Request, read_data

    exports.check_destinations(file, figure=figure, weights=weights)
    request = Request(
        response=response,
        predictors=[*predictors, frequency] if predictors and frequency else predictors or (),
        exclude=exclude or (),
        categorical=categorical or (),
        numeric=numeric or (),
        footer=footer,
        missing=missing or (),
        decimal=decimal,
        sheet=sheet,
        encoding=encoding,
    )
    given = {
        "t": t,
        "order": order,
        "start": start,
        "refit": refit,
        "scale": scale,
        "penalty": penalty,
        "lam": lam,
        "l1_ratio": l1_ratio,
        "gamma": gamma,
        "shrink": shrink and "auto",
    }
    parameters = {name: _typed(value) for name, value in given.items() if value is not None}
    analysis = analyse(
        read_data(file, request),
        method.value,
        parameters,
        fit_intercept=intercept,
        force=force or (),
        group_dummies=group_dummies,
        frequency=frequency,
    )

    exports.save(analysis, figure=figure, weights=weights)
    if format is Format.json:
        for caution in [*analysis.summary.warnings(), *analysis.summary.cautions()]:
            tell(caution)
        print(exports.as_json(analysis))
    else:
        print(analysis.summary)


def _typed(value: object) -> object:
    """A number where the text is one."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value
