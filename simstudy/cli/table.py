"""`simstudy table`."""

import math
import shutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from simstudy.cli.options import FolderArgument
from simstudy.cli.printing import show, tell
from simstudy.errors import InputError

Format = StrEnum("Format", ["text", "markdown", "latex", "typst", "html", "csv", "docx"])
Brackets = StrEnum("Brackets", ["none", "mcse", "interval", "sd"])
Compare = StrEnum("Compare", ["difference", "ratio"])
Environment = StrEnum("Environment", ["auto", "table", "table*", "sidewaystable", "longtable", "tabular"])


def _option(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def table(
    folder: FolderArgument,
    format: Annotated[Format | None, _option(None, "Default: as the output is named, or text.")] = None,
    output: Annotated[Path | None, _option("FILE", "Write to this file. A Word table needs one.")] = None,
    name: Annotated[str, _option("NAME", "Start from this table of the study file. Default: main.")] = "main",
    rows: Annotated[list[str] | None, _option("A,B", "Factors, method or measure down the side.")] = None,
    columns: Annotated[list[str] | None, _option("A,B", "Factors, method or measure along the top.")] = None,
    measures: Annotated[
        list[str] | None, _option("A,B", "The study's measures, or any built-in ones.")
    ] = None,
    where: Annotated[
        list[str] | None, _option("FACTOR=A,B", "Only these levels or methods, in this order. Repeatable.")
    ] = None,
    over: Annotated[
        list[str] | None, _option("FACTOR=HOW", "The max, min, mean or worst over its levels. Repeatable.")
    ] = None,
    solve: Annotated[
        str | None, _option("FACTOR=VALUE", "Show the level at which the one measure reaches this value.")
    ] = None,
    sort: Annotated[str | None, _option("MEASURE", "Order the methods, the best first.")] = None,
    brackets: Annotated[Brackets | None, _option(None, "Monte Carlo errors, 95% intervals or SDs.")] = None,
    digits: Annotated[int | None, _option("N", "Decimals. Default: to suit the precision.")] = None,
    bold: Annotated[bool | None, _option(None, "Mark the best methods and those level with them.")] = None,
    baseline: Annotated[str | None, _option("METHOD", "Compare the other methods with this one.")] = None,
    compare: Annotated[Compare | None, _option(None, "With --baseline. Default: difference.")] = None,
    common: Annotated[bool | None, _option(None, "Only replications that every method finished.")] = None,
    environment: Annotated[Environment | None, _option(None, "For LaTeX. Default: auto.")] = None,
    caption: Annotated[str | None, _option("TEXT", "Replaces the caption's first sentence.")] = None,
    notes: Annotated[bool | None, _option(None, "Define the measures under the table. Default: yes.")] = None,
) -> None:
    """Print a table from stored results, with no fitting."""
    from simstudy.reporting.formats import format_of, layout_remark, render, save
    from simstudy.results import load_results

    results = load_results(folder)
    levels = {**results.study.factors, "method": results.study.method_labels}
    keys = {
        "rows": _split(rows),
        "columns": _split(columns),
        "measures": _split(measures),
        "where": _filters(where or [], levels) or None,
        "over": _settings("--over", over or [], "k=worst") or None,
        "solve": _settings("--solve", [solve] if solve else [], "n=0.8") or None,
        "sort": sort,
        "brackets": brackets and brackets.value,
        "digits": digits,
        "bold": bold,
        "baseline": baseline,
        "compare": compare and compare.value,
        "common": common,
        "environment": environment and environment.value,
        "caption": caption,
        "notes": notes,
    }
    built = results.build_table(name, **{key: value for key, value in keys.items() if value is not None})
    chosen = format.value if format else format_of(output)
    if output:
        save(built, chosen, output)
    else:
        show(render(built, chosen, terminal_width()))
    remark = layout_remark(built, chosen)
    if remark:
        tell(remark)
    if chosen == "csv":  # It has no place for these.
        for words in (built.caption, *built.notes):
            tell(words.text)


def terminal_width() -> float:
    """Output that goes to a file or a pipe is never cut into panels."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf


def _split(options: list[str] | None) -> list[str] | None:
    """The names in an option that may be repeated, and may list several with commas."""
    if options is None:
        return None
    names = (name.strip() for name in ",".join(options).split(","))
    return [name for name in names if name]


def _sides(option: str, form: str) -> tuple[str, str]:
    """What stands before and after an option's equals sign. `form` tells the user how to write it."""
    name, equals, value = option.partition("=")
    if not equals:
        raise InputError(f"{form}, not '{option}'.")
    return name.strip(), value.strip()


def _settings(name: str, options: list[str], example: str) -> dict[str, str]:
    form = f"{name} takes a factor, = and a value, as in {name} {example}"
    return dict(_sides(option, form) for option in options)


def _filters(options: list[str], levels: dict[str, Any]) -> dict[str, list[str]]:
    filters: dict[str, list[str]] = {}
    for option in options:
        axis, wanted = _sides(option, "--where takes FACTOR=LEVEL,LEVEL or method=LABEL,LABEL")
        # A label may itself hold a comma.
        labels = [wanted] if wanted in levels.get(axis, ()) else _split([wanted])
        filters.setdefault(axis, []).extend(labels or [])
    return filters
