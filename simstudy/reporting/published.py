"""The comparison with a study's `published` figures, as a table and as CSV."""

import math
from collections.abc import Iterator

from simstudy.analysis.published import BORDERLINE, DIFFERS, Comparison, compare_published
from simstudy.analysis.summary import Summary
from simstudy.errors import counted
from simstudy.reporting.digits import RATE_DECIMALS, format_number
from simstudy.reporting.formats import Cell, Column, Row, Table, Words, csv_text, plain
from simstudy.reporting.words import Glossary
from simstudy.study.model import METHOD

PUBLISHED = "published"
"""The name by which the comparison is asked for, as a table."""

_MARKS = {"agrees": "", "borderline": "? ", "differs": "! ", "unknown": ""}
_LEGEND = (
    "z is the gap, less the published rounding, over the Monte Carlo error of both studies. "
    f"A cell agrees where |z| is at most {BORDERLINE}, is borderline (?) up to {DIFFERS}, and differs (!) "
    "beyond."
)


def comparison_table(summary: Summary) -> Table:
    study = summary.study
    cells = compare_published(summary)
    words = Glossary(study)
    measures = {cell.measure.name: cell.measure for cell in cells}
    by_row: dict[tuple[str, ...], dict[str, Comparison]] = {}
    for cell in cells:
        by_row.setdefault((*cell.scenario.levels.values(), cell.method), {})[cell.measure.name] = cell
    rows = []
    for key, own in by_row.items():
        for source, cell_of in (("computed", _computed_cell), ("published", _published_cell)):
            numbers = tuple(cell_of(own[name]) if name in own else Cell() for name in measures)
            rows.append(Row((*key, source), (*map(words.name, key), plain(source)), numbers))
    stub = [Column(axis, (words.axis(axis),)) for axis in (*study.factors, METHOD)]
    return Table(
        name=f"{study.name}:{PUBLISHED}",
        title=plain(f"Study {study.name}, beside {study.published['source'].rstrip('.')}."),
        conventions=plain(_conventions(summary)),
        stub=(*stub, Column("source", (plain("Source"),))),
        columns=tuple(Column(name, words.measure_parts(measure)) for name, measure in measures.items()),
        rows=tuple(rows),
        notes=(plain(_LEGEND), plain(agreement(cells)), *_exceptions(cells, words), *_omissions(summary)),
    )


def _conventions(summary: Summary) -> str:
    text = (
        f" The published figures come from {counted(summary.study.published['replications'], 'replication')}."
    )
    if summary.outdated or any(tally.stored < tally.planned for tally in summary.tallies):
        text += " Ours are unfinished or out of date."
    return text


def _omissions(summary: Summary) -> Iterator[Words]:
    """What our figures leave out."""
    failed = sum(tally.failed for tally in summary.tallies)
    discarded = sum(tally.discarded for tally in summary.tallies)
    if failed or discarded:
        yield plain(f"Our figures leave out {counted(failed, 'failed fit')} and {discarded:,} discarded.")
    for note in dict.fromkeys(note for section in summary.study.sections for note in section.notes):
        yield plain(note)


def agreement(cells: list[Comparison]) -> str:
    return f"{sum(cell.verdict == 'agrees' for cell in cells)} of {len(cells)} cells agree."


def _formatted(cell: Comparison, value: float, further_decimals: int = 0) -> str:
    """To as many decimals as were published."""
    is_share = cell.measure.is_rate and cell.measure.times == 1
    published_decimals = round(-math.log10(2 * cell.rounding))
    decimals = max(published_decimals, RATE_DECIMALS if is_share else 0)
    return format_number(value, decimals + further_decimals, is_share)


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
    study = summary.study
    rows: list[list[str | float]] = [
        [*study.factors, "method", "measure", "computed", "mcse", "published", "gap_se", "z", "verdict"]
    ]
    for cell in compare_published(summary):
        numbers = cell.computed.value, cell.computed.mcse, cell.published, cell.error
        rounded = [float(f"{number:.5g}") for number in numbers]
        levels = [study.level_value(factor, label) for factor, label in cell.scenario.levels.items()]
        rows.append([*levels, cell.method, cell.measure.name, *rounded, round(cell.z, 2), cell.verdict])
    return csv_text(rows)
