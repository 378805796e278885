"""The changes between two versions of a study, as text, Markdown or CSV."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tabulate import tabulate

from simstudy.analysis.diff import Change, Gravity, NewLeaders, Revision
from simstudy.analysis.summary import Summary
from simstudy.errors import counted
from simstudy.reporting.formats import csv_text, plain
from simstudy.reporting.formats.markdown import escape_markdown

_COLUMNS = ("method", "measure", "old", "new", "mcse", "cause")
_HEADINGS = {
    Gravity.BEYOND_ERROR: "changed by more than Monte Carlo error",
    Gravity.NO_ERROR_KNOWN: "changed, with no Monte Carlo error to judge by",
    Gravity.WITHIN_ERROR: "changed within Monte Carlo error",
    Gravity.ADDED_OR_REMOVED: "added or removed",
}
_FEWEST_FIGURES = 4
_MOST_FIGURES = 12


@dataclass(frozen=True)
class Diff:
    """All that differs between two versions.

    Attributes:
        factors: The factors of both.
        changes: The numbers that changed.
        warnings: Whether either side is unfinished or out of date.
        leaders: Where a table's best method has changed.
    """

    factors: list[str]
    changes: list[Change]
    warnings: list[str]
    leaders: list[str]

    @property
    def notes(self) -> list[str]:
        return self.warnings + self.leaders

    def render(self, format: str) -> str:
        """As text, markdown or csv. CSV has no place for the notes."""
        if format == "csv":
            rows = [[*self._place(each), each.old, each.new, each.mcse, each.cause] for each in self.changes]
            return csv_text([[*self.factors, *_COLUMNS], *rows])
        escape = escape_markdown if format == "markdown" else _as_text
        parts = [escape(warning) for warning in self.warnings]
        for (is_shown, gravity), section in groupby(self.changes, lambda each: (each.is_shown, each.gravity)):
            changes = list(section)
            where = "" if is_shown else " that no table shows"
            grid = self._grid(changes, escape, "pipe" if format == "markdown" else "simple")
            parts.append(f"{counted(len(changes), 'number')}{where} {_HEADINGS[gravity]}:\n\n{grid}")
        if not self.changes:
            parts.append("No number changed.")
        parts += map(escape, self.leaders)
        return "\n\n".join(parts) + "\n"

    def _grid(self, changes: list[Change], escape: Callable[[str], str], style: str) -> str:
        rows = []
        for change in changes:
            place = [escape(str(label)) for label in self._place(change)]
            rows.append([*place, *_numbers(change), change.cause])
        return tabulate(rows, [*map(escape, self.factors), *_COLUMNS], style, disable_numparse=True)

    def _place(self, change: Change) -> list[Any]:
        measure = f"{change.measure} in table {change.table}" if change.table else change.measure
        return [*(change.levels.get(factor, "") for factor in self.factors), change.method, measure]


def _as_text(text: str) -> str:
    return plain(text).text


def _numbers(change: Change) -> list[str]:
    """The old and the new number with enough figures to tell them apart, and the error."""
    figures = _FEWEST_FIGURES
    while figures < _MOST_FIGURES and _rounded(change.old, figures) == _rounded(change.new, figures):
        figures += 1
    return [_rounded(change.old, figures), _rounded(change.new, figures), _rounded(change.mcse, 2)]


def _rounded(number: float, figures: int) -> str:
    return "" if math.isnan(number) else f"{number:.{figures}g}"


def compare_studies(old: Summary, new: Summary) -> Diff:
    """Compare the numbers of summary.csv and of every table.

    Args:
        old: The earlier version's results.
        new: The later version's.
    """
    revision = Revision(old, new)
    warnings = [*_warnings("old", old), *_warnings("new", new)]
    leaders = [_leaders_note(each) for each in revision.new_leaders()]
    factors = list(dict.fromkeys([*new.study.factors, *old.study.factors]))
    return Diff(factors, revision.changes(), warnings, leaders)


def _warnings(side: str, summary: Summary) -> Iterator[str]:
    if summary.outdated:
        yield f"Since the {side} results were computed, {'; '.join(summary.outdated)}."
    if any(tally.to_do for tally in summary.tallies):
        yield f"The {side} results are unfinished."


def _leaders_note(leaders: NewLeaders) -> str:
    where = "".join(f", {factor} = {label}" for factor, label in leaders.levels.items())
    was = " and ".join(leaders.old)
    now = " and ".join(leaders.new)
    return (
        f"In table {leaders.table}{where}, the best method in {leaders.measure} was {was} and is now {now}."
    )
