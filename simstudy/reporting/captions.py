"""A table's caption: its title, and what a reader must know to read any of its numbers."""

from collections.abc import Iterable, Iterator, Sequence

from simstudy.analysis.selection import Selection
from simstudy.reporting.formats import Words, joined, plain
from simstudy.reporting.words import Glossary, declared, with_full_stop
from simstudy.study.model import MEASURE, Scenario

_REDUCTIONS = {"max": "largest", "min": "smallest", "mean": "mean", "worst": "worst"}


def title(selection: Selection) -> Words:
    """The caption's first sentence."""
    caption = selection.spec.caption
    words = declared(caption.model_dump() if caption else {}, f"Study {selection.summary.study.name}")
    return Words(with_full_stop(words.text), with_full_stop(words.latex))


def conventions(selection: Selection, glossary: Glossary) -> Words:
    """The rest of the caption, with a space before it."""
    return " " + joined(" ", _sentences(selection, glossary))


def _sentences(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    layout = selection.layout
    first_measure = selection.measures[0]
    if selection.summary.outdated:
        yield plain("These results are out of date.")
    if fits_to_do(selection):
        yield plain("The run is unfinished.")
    if layout.solve:
        reaches = glossary.family(first_measure) + f" reaches {layout.solve.target:g}."
        yield "The value of " + glossary.axis(layout.solve.factor) + " at which " + reaches
    elif MEASURE not in layout.rows + layout.columns:
        yield glossary.measure(first_measure) + "."
    if layout.fixed:
        fixed = (glossary.axis(axis) + " = " + glossary.name(layout.levels[axis][0]) for axis in layout.fixed)
        yield "For " + joined(", ", fixed) + "."
    for place, (factor, how) in enumerate(layout.over.items()):
        opening = "Then the" if place else "The"
        if layout.solve:  # it is the measure that is reduced, and not the solution
            opening = "Then its" if place else "The measure is taken as its"
        yield f"{opening} {_REDUCTIONS[how]} value over " + _reduced_levels(selection, glossary, factor) + "."
    # The heading of a measure with a single component does not say what it is of.
    lone = [each for each in selection.measures if each.component and not each.is_among_several]
    if lone:
        others_are_named = any(each.is_among_several for each in selection.measures)
        opening = "Measured, where nothing else is named: " if others_are_named else "Measured: "
        yield opening + glossary.component(lone[0]) + "."
    if layout.baseline is not None:
        relation = "Ratios to " if selection.comparison == "ratio" else "Differences from "
        yield relation + glossary.name(layout.baseline) + ", paired by replication."
    yield plain(_replications(selection))
    if any(measure.statistic == "mad" for measure in selection.measures):
        yield plain("MAD is the unscaled median absolute deviation from the median.")


def _reduced_levels(selection: Selection, glossary: Glossary, factor: str) -> Words:
    level_sets = selection.reduced_levels(factor)
    count = count_range([len(levels) for levels in level_sets])
    if len(level_sets) == 1:
        return f"the {count} levels of " + glossary.axis(factor)
    some = f"{count} of the {len(frozenset.union(*level_sets))} levels of " + glossary.axis(factor)
    return some + "; the grid has gaps, so the numbers are not all over the same levels"


def _replications(selection: Selection) -> str:
    counts = [selection.summary.planned[scenario.number] for scenario in selection.scenarios]
    noun = "replications" if max(counts) > 1 else "replication"
    scope = " per scenario" if len(counts) > 1 else ""
    return f"{count_range(counts)} {noun}{scope}."


def count_range(counts: Sequence[int]) -> str:
    """Such as "500 to 1,000", or one number where all the counts are equal."""
    if min(counts) == max(counts):
        return f"{min(counts):,}"
    return f"{min(counts):,} to {max(counts):,}"


def data_notes(scenarios: Iterable[Scenario]) -> list[str]:
    """What a reader must know of these scenarios' data, such as how many of a file's rows were dropped."""
    return list(dict.fromkeys(note for scenario in scenarios for note in scenario.data.notes))


def fits_to_do(selection: Selection) -> int:
    """How many of the table's fits are missing, or lack a value that a run computes."""
    summary = selection.summary
    tallies = (summary.tally(each, method) for each in selection.scenarios for method in selection.involved)
    return sum(tally.to_do for tally in tallies)
