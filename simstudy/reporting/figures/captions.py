"""The sentences that several kinds of figure share: what their measures are, and what they leave out."""

from collections.abc import Iterator
from itertools import product

from simstudy.errors import counted
from simstudy.reporting.figures.data import FigureData
from simstudy.reporting.words import has_or_have, is_or_are
from simstudy.study.model import METHOD


def measure_names(source: FigureData) -> str:
    """The labels of the vertical axes, on one line."""
    labels = (source.y_label(measure).replace("\n", " ") for measure in source.layout.measures)
    return "; ".join(dict.fromkeys(labels))


def definitions(source: FigureData) -> list[str]:
    """What each measure is, with its parameters, its scale and what it is divided by."""
    measures = [*source.layout.measures, *filter(None, [source.layout.at])]
    words = source.words
    sentences = (f"{words.family(measure).text}: {words.definition(measure)}." for measure in measures)
    return list(dict.fromkeys(sentences))


def fixed_levels(source: FigureData) -> str:
    """The levels that hold throughout the figure, and so stand in no panel's title."""
    fixed = {axis: labels[0] for axis, labels in source.layout.levels.items() if len(labels) == 1}
    if source.layout.has_series:  # the legend names it
        fixed.pop(source.spec.series, None)
    return source.level_words(fixed)


def shortfalls(source: FigureData) -> Iterator[str]:
    """How the fits behind the figure fall short of those that were planned."""
    summary = source.summary
    by_method = {
        method: [summary.tally(scenario, method) for scenario in source.layout.scenarios]
        for method in _methods_behind(source)
    }
    tallies = [tally for own in by_method.values() for tally in own]
    planned = sum(tally.planned for tally in tallies)
    stored = sum(tally.stored for tally in tallies)
    finished = planned - sum(tally.to_do for tally in tallies)
    failed = sum(tally.failed for tally in tallies)
    discarded = sum(tally.discarded for tally in tallies)
    unrepeatable = [method for method, own in by_method.items() if any(tally.unrepeatable for tally in own)]
    of_all = counted(stored, "fit")
    if finished < planned:
        yield f"Unfinished: {finished:,} of {counted(planned, 'fit')} {has_or_have(finished)} run."
    if summary.outdated:
        yield "Out of date: run the study again."
    if any(tally.has_one_data_set for tally in tallies):
        yield "In some scenario, every replication drew the same data set."
    if unrepeatable:
        yield f"Not reproducible: {', '.join(map(source.name, unrepeatable))}."
    if failed and source.study.is_imported:
        yield f"{failed:,} of {of_all} {has_or_have(failed)} no estimate in the file."
    elif failed:
        yield f"{failed:,} of {of_all} failed and {is_or_are(failed)} left out."
    if discarded:
        yield f"{discarded:,} of {of_all} {is_or_are(discarded)} discarded, since {source.study.discard}."
    yield from _fewest_replications(source)
    yield from _infinite_values(source)


def _fewest_replications(source: FigureData) -> Iterator[str]:
    """A few failures in all may still be most of one point's fits. A point that has none is not drawn."""
    layout = source.layout
    measures = [*layout.measures, *filter(None, [layout.at])]
    short = []
    for scenario, method, measure in product(layout.scenarios, layout.levels[METHOD], measures):
        used = source.used(scenario, method, measure)
        planned = source.summary.planned[scenario.number]
        if 0 < used < planned:
            short.append((used, planned, {METHOD: method} | scenario.levels))
    if short:
        used, planned, cell = min(short, key=lambda point: point[0] / point[1])
        yield f"Results rest on as few as {used:,} of {planned:,} replications ({source.level_words(cell)})."


def _infinite_values(source: FigureData) -> Iterator[str]:
    """Without this, a method's worst results would vanish from the figure."""
    layout = source.layout
    measures = [measure for measure in layout.measures if not measure.is_rate]
    names = []
    for method in _methods_behind(source):
        cells = (
            source.summary.scores(each, method, measure) for each in layout.scenarios for measure in measures
        )
        if any(scores.infinite_fits for scores in cells):
            names.append(source.name(method))
    if names:
        yield f"Some fits of {', '.join(names)} have infinite values, and what is infinite is not drawn."


def undefined_values(source: FigureData) -> Iterator[str]:
    """Counts the successful fits that have no value of a measure, such as coverage without an interval."""
    summary = source.summary
    cells = [(each, method) for each in source.layout.scenarios for method in source.layout.levels[METHOD]]
    used = sum(summary.tally(*cell).used for cell in cells)
    # The components of one measure tend to lack the same fits, and there may be thousands of them.
    lacking: dict[str, int] = {}
    for measure in source.layout.measures:
        name = source.words.family(measure).text
        with_value = sum(summary.measurement(*cell, measure).used for cell in cells)
        lacking[name] = max(lacking.get(name, 0), used - with_value)
    for name, count in lacking.items():
        if count:
            yield f"{name} is undefined in {count:,} of {counted(used, 'fit')}."


def _methods_behind(source: FigureData) -> list[str]:
    """Those that are shown, and those that they are divided by."""
    layout = source.layout
    divisors = [layout.baseline, *(measure.relative_to for measure in layout.measures)]
    return list(dict.fromkeys([*layout.levels[METHOD], *filter(None, divisors)]))
