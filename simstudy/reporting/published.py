"""The comparison with a study's `published` figures, as a table and as CSV."""

import math
from collections.abc import Iterator

from simstudy.analysis.published import BORDERLINE, DIFFERS, Comparison, compare_published
from simstudy.analysis.summary import Summary, told_apart
from simstudy.errors import counted
from simstudy.reporting.captions import data_notes
from simstudy.reporting.digits import RATE_DECIMALS, format_number, to_figures
from simstudy.reporting.formats import Cell, Column, Row, Table, Words, csv_text, plain
from simstudy.reporting.words import Glossary
from simstudy.study.model import METHOD

PUBLISHED = "published"
"""The name by which the comparison is asked for, as a table."""

_CSV_FIGURES = 5
_MARKS = {"agrees": "", "borderline": "? ", "differs": "! ", "unknown": ""}
_LEGEND = (
    "z is the gap, less the published rounding, over the Monte Carlo error of both studies. "
    f"A cell agrees where |z| is at most {BORDERLINE}, is borderline (?) up to {DIFFERS}, and differs (!) "
    "beyond."
)


def comparison_table(summary: Summary) -> Table:
    """Each row of our figures above the published ones, with a note on each cell that does not agree."""
    study = summary.study
    cells = compare_published(summary)
    words = Glossary(study)
    measures = {measure.name: measure for measure in told_apart([cell.measure for cell in cells])}
    by_row: dict[tuple[str, ...], dict[str, Comparison]] = {}
    for cell in cells:
        key = (*cell.scenario.levels.values(), cell.method)
        by_row.setdefault(key, {})[cell.measure.name] = cell
    rows = []
    for key, own in by_row.items():
        labels = [words.name(name) for name in key]
        for source, cell_of in (("computed", _computed_cell), ("published", _published_cell)):
            numbers = tuple(cell_of(own[name]) if name in own else Cell() for name in measures)
            rows.append(Row((*key, source), (*labels, plain(source)), numbers))
    stub = [Column(axis, (words.axis(axis),)) for axis in (*study.factors, METHOD)]
    stub.append(Column("source", (plain("Source"),)))
    columns = [Column(name, words.measure_parts(measure)) for name, measure in measures.items()]
    notes = [plain(_LEGEND), plain(agreement(cells)), *_exceptions(cells, words), *_omissions(summary, cells)]
    return Table(
        name=f"{study.name}:{PUBLISHED}",
        title=plain(f"Study {study.name}, beside {study.published['source'].rstrip('.')}."),
        conventions=plain(_conventions(summary)),
        stub=tuple(stub),
        columns=tuple(columns),
        rows=tuple(rows),
        notes=tuple(notes),
    )


def _conventions(summary: Summary) -> str:
    replications = counted(summary.study.published["replications"], "replication")
    text = f" The published figures come from {replications}."
    if summary.outdated or any(tally.to_do for tally in summary.tallies):
        text += " Ours are unfinished or out of date."
    return text


def _omissions(summary: Summary, cells: list[Comparison]) -> Iterator[Words]:
    """What those of our figures that are compared leave out."""
    tallies = [summary.tally(*row) for row in {(cell.scenario, cell.method) for cell in cells}]
    failed = sum(tally.failed for tally in tallies)
    discarded = sum(tally.discarded for tally in tallies)
    if failed or discarded:
        yield plain(f"Our figures leave out {counted(failed, 'failed fit')} and {discarded:,} discarded.")
    yield from map(plain, data_notes(summary.study.scenarios))


def agreement(cells: list[Comparison]) -> str:
    """A sentence that counts the cells that agree."""
    return f"{sum(cell.verdict == 'agrees' for cell in cells)} of {len(cells)} cells agree."


def _formatted(cell: Comparison, value: float, further_decimals: int = 0) -> str:
    """To as many decimals as were published."""
    full_rate = cell.measure.times if cell.measure.is_rate else None
    published_decimals = round(-math.log10(2 * cell.rounding))
    decimals = max(published_decimals, RATE_DECIMALS if full_rate == 1 else 0)
    return format_number(value, decimals + further_decimals, full_rate)


def _computed_cell(cell: Comparison) -> Cell:
    value = cell.computed.value
    return Cell({"value": value}, _MARKS[cell.verdict] + _formatted(cell, value))


def _published_cell(cell: Comparison) -> Cell:
    return Cell({"value": cell.published}, _formatted(cell, cell.published))


def _exceptions(cells: list[Comparison], words: Glossary) -> Iterator[Words]:
    for cell in cells:
        if cell.verdict == "agrees":
            continue
        where = words.name(cell.method)
        if cell.scenario.levels:
            where += ", " + words.scenario(cell.scenario.levels)
        ours = _formatted(cell, cell.computed.value, further_decimals=1) or "no value"
        yield where + f", {cell.measure.name}: {ours} against {cell.text}, z = {cell.z:+.1f}, {cell.verdict}."


def comparison_csv(summary: Summary) -> str:
    """The text of comparison.csv, which has a line for each published figure."""
    study = summary.study
    rows: list[list[str | float]] = [
        [*study.factors, "method", "measure", "computed", "mcse", "published", "gap_se", "z", "verdict"]
    ]
    for cell in compare_published(summary):
        numbers = [
            to_figures(cell.computed.value, _CSV_FIGURES),
            to_figures(cell.computed.mcse, _CSV_FIGURES),
            cell.published,
            to_figures(cell.error, _CSV_FIGURES),
            round(cell.z, 2),
        ]
        levels = [study.level_value(factor, label) for factor, label in cell.scenario.levels.items()]
        rows.append([*levels, cell.method, cell.measure.name, *numbers, cell.verdict])
    return csv_text(rows)
