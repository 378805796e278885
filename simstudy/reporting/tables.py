"""Arranges the numbers of a table into rows and columns."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from simstudy.analysis.selection import Entry, Selection
from simstudy.reporting import captions
from simstudy.reporting.digits import decimals_for, format_interval, format_number, shown_decimals
from simstudy.reporting.formats import Cell, Column, Row, Table, Words, plain
from simstudy.reporting.notes import footnotes
from simstudy.reporting.words import Glossary
from simstudy.study.model import MEASURE, METHOD
from simstudy.study.schema import MAIN_TABLE

Key = tuple[str, ...]
"""A row or a column, as its label of each of the axes that lie that way."""

_CSV_NUMBERS = {"none": (), "mcse": ("mcse",), "interval": ("low", "high"), "sd": ("sd",)}


class Rounded(NamedTuple):
    """An entry of a table, with its number as it is printed.

    Attributes:
        entry: The entry.
        measure: The name of its measure.
        text: Its number.
        decimals: Those of what follows the number in brackets.
        full_rate: If the number is a rate, the most that it can be.
    """

    entry: Entry
    measure: str
    text: str
    decimals: int
    full_rate: float | None


def rounded_entries(selection: Selection) -> Iterator[Rounded]:
    """Each measure's numbers are rounded alike, as far as their precision allows."""
    for measure in selection.measures:
        entries = selection.entries[measure.name]
        full_rate = selection.full_rate(measure)
        digits = selection.layout.digits.get(measure.name)
        measurements = [entry.found for entry in entries]
        ratios = selection.shows_ratios(measure)
        all_decimals = decimals_for(measurements, digits, rates=full_rate == 1, ratios=ratios)
        for entry, decimals in zip(entries, all_decimals, strict=True):
            text = format_number(entry.found.value, decimals, full_rate)
            yield Rounded(entry, measure.name, text, shown_decimals(text, decimals), full_rate)


def build_table(selection: Selection, name: str = MAIN_TABLE) -> Table:
    """A finished table, with its caption and notes.

    Args:
        selection: Its numbers and their layout.
        name: Its name in the study file.
    """
    study = selection.summary.study
    layout = selection.layout
    glossary = Glossary(study)
    by_column: dict[Key, dict[Key, Rounded]] = {}
    for rounded in rounded_entries(selection):
        labels = rounded.entry.group.levels | {METHOD: rounded.entry.method, MEASURE: rounded.measure}
        row = tuple(labels[axis] for axis in layout.rows)
        column = tuple(labels[axis] for axis in layout.columns)
        by_column.setdefault(column, {})[row] = rounded
    row_keys = _ordered(selection, layout.rows, (row for column in by_column.values() for row in column))
    column_keys = _ordered(selection, layout.columns, by_column)
    columns = []
    for key in column_keys:
        entries = [by_column[key].get(row) for row in row_keys]
        columns.append(_cells(entries, selection.brackets))

    @cache
    def label(axis: str, level: str) -> Words:
        return glossary.measure(layout.measures[level]) if axis == MEASURE else glossary.name(level)

    rows = []
    for key, cells in zip(row_keys, zip(*columns, strict=True), strict=True):
        rows.append(Row(key, tuple(map(label, layout.rows, key)), cells))
    stub = [Column(axis, (glossary.axis(axis),)) for axis in layout.rows]
    return Table(
        name=study.name if name == MAIN_TABLE else f"{study.name}:{name}",
        title=captions.title(selection),
        conventions=captions.conventions(selection, glossary),
        stub=tuple(stub),
        columns=tuple(_column(selection, glossary, key) for key in column_keys),
        rows=tuple(rows),
        notes=tuple(footnotes(selection, glossary)),
        csv_numbers=_CSV_NUMBERS[selection.brackets],
        environment=selection.spec.environment,
    )


def _ordered(selection: Selection, axes: Sequence[str], keys: Iterable[Key]) -> list[Key]:
    levels = selection.layout.levels | {METHOD: tuple(selection.methods)}
    places = [{label: place for place, label in enumerate(levels[axis])} for axis in axes]

    def order(key: Key) -> list[int]:
        return [own[label] for own, label in zip(places, key, strict=True)]

    return sorted(set(keys), key=order)


def _column(selection: Selection, glossary: Glossary, key: Key) -> Column:
    layout = selection.layout
    if layout.solve and layout.columns in ((), (MEASURE,)) and len(layout.measures) == 1:
        return Column(layout.solve.factor, (glossary.axis(layout.solve.factor),))
    if not layout.columns:
        return Column("value", (plain("Value"),))
    names = []
    headings: list[Words] = []
    for axis, level in zip(layout.columns, key, strict=True):
        names.append(level if axis in (METHOD, MEASURE) else f"{axis}={level}")
        if axis == METHOD:
            headings.append(glossary.name(level))
        elif axis != MEASURE:
            headings.append(glossary.level_heading(axis, level))
        elif axis == layout.columns[-1]:
            headings += glossary.measure_parts(layout.measures[level])
        else:
            headings.append(glossary.measure(layout.measures[level]))
    return Column(" ".join(names), tuple(headings))


def _cells(column: list[Rounded | None], brackets: str) -> list[Cell]:
    """Bare numbers are padded so that their decimal points line up."""
    texts = [rounded.text for rounded in column if rounded]
    longest_tail = ""
    if brackets == "none" and not any("e" in text for text in texts):
        longest_tail = max(map(_tail, texts), key=len)
    zeros = "." + "0" * (len(longest_tail) - 1) if longest_tail else ""
    cells = []
    for rounded in column:
        if rounded is None:
            cells.append(Cell())
        else:
            padding = zeros[len(_tail(rounded.text)) :] if rounded.text else ""
            cells.append(_cell(rounded, padding, brackets))
    return cells


def _tail(number: str) -> str:
    """The decimal point, and what follows it."""
    return number.lstrip("-0123456789")


def _cell(rounded: Rounded, padding: str, brackets: str) -> Cell:
    entry = rounded.entry
    found = entry.found
    numbers = {"value": found.value}
    bracket: tuple[str, ...] = ()
    if brackets == "interval":
        numbers |= {"low": found.low, "high": found.high}
        bracket = format_interval(found, rounded.decimals, rounded.full_rate)
    elif brackets != "none":
        numbers[brackets] = entry.sd if brackets == "sd" else found.mcse
        spread = format_number(numbers[brackets], rounded.decimals)
        bracket = (spread,) if spread else ()
    return Cell(numbers, rounded.text, bracket, entry.is_best, entry.has_fewer, padding)
