"""A table's caption and footnotes. They hold counts and conventions only, so every run writes the same."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from simstudy.analysis.quantities import caution_of
from simstudy.analysis.summary import Tally
from simstudy.errors import counted
from simstudy.records.measure import Measure
from simstudy.reporting.entries import Selection
from simstudy.reporting.formats import BOLD, FEWER, Words, joined, plain
from simstudy.reporting.words import Glossary, declared
from simstudy.study.kinds import find_kind
from simstudy.study.model import MEASURE, Scenario

SCENARIOS_LISTED = 4

MAD_CONVENTION = " MAD is the unscaled median absolute deviation from the median."
BRACKETS = {
    "mcse": "In parentheses: Monte Carlo standard errors.",
    "interval": "In brackets: 95% Monte Carlo intervals.",
    "sd": "In parentheses: standard deviations over the replications.",
}
REDUCTIONS = {"max": "largest", "min": "smallest", "mean": "mean"}


def title(selection: Selection) -> Words:
    """The caption's first sentence."""
    caption = selection.spec.caption
    words = declared(caption.model_dump() if caption else {}, f"Study {selection.summary.study.name}")
    return Words(
        *(part if part.endswith((".", "?", "!")) else f"{part}." for part in (words.text, words.latex))
    )


def conventions(selection: Selection, glossary: Glossary) -> Words:
    """The rest of the caption: what a reader must know to read any number."""
    layout, words = selection.layout, Words()
    if selection.summary.outdated:
        words += " These results are out of date."
    if _missing(selection):
        words += " The run is unfinished."
    if MEASURE not in layout.rows + layout.columns:
        words += " " + glossary.measure(selection.measures[0]) + "."
    if layout.fixed:
        fixed = (glossary.axis(axis) + " = " + glossary.name(layout.levels[axis][0]) for axis in layout.fixed)
        words += " For " + joined(", ", fixed) + "."
    for place, (factor, how) in enumerate(layout.over.items()):
        opening, count = "Then the" if place else "The", len(layout.levels[factor])
        words += f" {opening} {REDUCTIONS[how]} value over the {count} levels of "
        words += glossary.axis(factor) + "."
    # A measure with a single component is headed by its own name, so the caption says what it is of.
    if lone := {each.component for each in selection.measures if each.component not in (None, each.heading)}:
        words += " Measured: " + joined(", ", map(glossary.name, sorted(map(str, lone)))) + "."
    if layout.baseline is not None:
        relation = " Ratios to " if selection.comparison == "ratio" else " Differences from "
        words += relation + glossary.name(layout.baseline) + ", paired by replication."
    counts = [selection.summary.planned[scenario.number] for scenario in selection.scenarios]
    words += f" {_range(counts)} replication{'s' if max(counts) > 1 else ''}"
    words += " per scenario." if len(counts) > 1 else "."
    return words + (MAD_CONVENTION if any(m.statistic == "mad" for m in selection.measures) else "")


def footnotes(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    summary, entries = selection.summary, [entry for _, own in selection.entries for entry in own]
    if summary.outdated:
        yield plain(
            f"Out of date: since these fits were made, {'; '.join(summary.outdated)}. Run the study again."
        )
    if missing := _missing(selection):
        yield plain(f"Unfinished: {_fits(missing)} still to do. Run the study again to finish it.")
    if any(entry.fewer for entry in entries):
        yield plain(f"{FEWER} From fewer replications than planned.")
    yield from _common(selection)
    for method in selection.involved:
        yield from _troubles(selection, glossary, method)
    yield from _undefined(selection, glossary)
    yield from _cautions(selection, glossary)
    yield from _precision(selection, glossary)
    sections = {scenario.data.features: scenario.data for scenario in selection.scenarios}.values()
    yield from (plain(note) for data in sections for note in find_kind(summary.study.kind).footnotes(data))
    if selection.brackets in BRACKETS:
        yield plain(BRACKETS[selection.brackets])
    if selection.brackets != "none" and {"max", "min"} & set(selection.layout.over.values()):
        yield plain(
            "An extreme has the error of the level that attains it, and overshoots where several come close."
        )
    if selection.comparison == "ratio" and any(math.isnan(entry.found.low) for entry in entries):
        yield plain("A ratio to 0 has no value, and only a positive ratio has a Monte Carlo error.")
    if selection.layout.bold:
        yield _bold(selection, glossary)
    yield _definitions(selection, glossary)


def _tallies(selection: Selection, method: str) -> list[Tally]:
    """For each scenario shown."""
    labels = selection.summary.study.method_labels
    own = selection.summary.tallies[labels.index(method) :: len(labels)]
    return [own[scenario.number] for scenario in selection.scenarios]


def _range(counts: Sequence[int]) -> str:
    return f"{min(counts):,}" if min(counts) == max(counts) else f"{min(counts):,} to {max(counts):,}"


def _fits(count: int) -> str:
    return counted(count, "fit")


def _missing(selection: Selection) -> int:
    return sum(
        each.planned - each.stored + each.unmeasured
        for method in selection.involved
        for each in _tallies(selection, method)
    )


def _by_scenario(glossary: Glossary, details: Sequence[tuple[Scenario, str]]) -> Words:
    parts = [
        glossary.scenario(scenario.levels) + (": " if scenario.levels and detail else "") + detail
        for scenario, detail in details[:SCENARIOS_LISTED]
    ]
    if more := len(details) - len(parts):
        parts.append(plain(f"and {more:,} more scenario{'s' if more > 1 else ''}"))
    return " (" + joined("; ", parts) + ")" if parts[0].text else Words()


def _common(selection: Selection) -> Iterator[Words]:
    if selection.spec.common:
        counts = [
            int(selection.summary.finished_by_all(s, selection.involved).sum()) for s in selection.scenarios
        ]
        yield plain(f"Limited to the replications that every method finished: {_range(counts)} per scenario.")


def _troubles(selection: Selection, glossary: Glossary, method: str) -> Iterator[Words]:
    tallies = list(zip(selection.scenarios, _tallies(selection, method), strict=True))
    total = _fits(sum(tally.stored for _, tally in tallies))
    name = glossary.name(method)
    if any(tally.unrepeatable for _, tally in tallies):
        yield name + " is not reproducible: given the same data and seeds again, it gave another fit."
    if prevented := sum(tally.machine for _, tally in tallies):
        yield (
            name
            + f": the machine prevented {_fits(prevented)}, as for want of memory. The next run tries again."
        )
    if failed := [
        (s, f"{tally.used:,} used, {tally.failed:,} failed") for s, tally in tallies if tally.failed
    ]:
        kinds = sum((Counter(tally.failures) for _, tally in tallies if tally.failed), Counter[str]())
        causes = ", ".join(f"{kind} {count:,}" for kind, count in sorted(kinds.items()))
        sentence = f": {kinds.total():,} of {total} failed and are left out"
        yield name + sentence + _by_scenario(glossary, failed) + f". By cause: {causes}."
    for field, verb in (("unconverged", "did not converge"), ("warned", "gave a warning")):
        if counts := [(s, getattr(tally, field)) for s, tally in tallies if getattr(tally, field)]:
            where = _by_scenario(glossary, [(s, f"{count:,}" if s.levels else "") for s, count in counts])
            yield name + f": {sum(n for _, n in counts):,} of {total} {verb} and are included" + where + "."


def _used(selection: Selection, measure: Measure, method: str) -> int:
    labels = selection.summary.study.method_labels
    own = selection.summary.measurements(measure)[labels.index(method) :: len(labels)]
    return sum([own[scenario.number].used for scenario in selection.scenarios])


def _undefined(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    """Successful fits that have no value of a measure, such as coverage without standard errors."""
    finished = {
        method: sum(tally.used for tally in _tallies(selection, method)) for method in selection.involved
    }
    measures: dict[Words, list[Measure]] = {}
    for measure in selection.measures:
        lacking = {method: count - _used(selection, measure, method) for method, count in finished.items()}
        parts = [
            f"{count:,} of {_fits(finished[method])} of " + glossary.name(method)
            for method, count in lacking.items()
            if count
        ]
        if parts:
            measures.setdefault(joined(", ", parts), []).append(measure)
    for where, own in measures.items():
        names = joined("; ", map(glossary.measure, own[: SCENARIOS_LISTED * 2]))
        more = f" and {len(own) - SCENARIOS_LISTED * 2:,} more" if len(own) > SCENARIOS_LISTED * 2 else ""
        yield names + more + f" {'are' if own[1:] else 'is'} undefined in " + where + "."


def _cautions(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    summary, numbers = selection.summary, [scenario.number for scenario in selection.scenarios]
    for caution in {each.name: each for each in filter(None, map(caution_of, selection.measures))}.values():
        flags = summary.quantities.columns(caution).get(None, np.zeros(1)) == 1
        counts = summary.quantities.count(flags, summary.cells, np.array(summary.planned)[:, None])[
            numbers
        ].sum(axis=0)
        for method, count in zip(summary.study.method_labels, counts.tolist(), strict=True):
            if count and method in selection.involved:
                yield glossary.name(method) + f": {_fits(count)} {caution.definition}."


def _precision(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    replications = selection.summary.study.replications
    if not replications.mcse:
        return
    targets = (
        f"{target:g} for " + glossary.measure(selection.summary.measure(name))
        for name, target in replications.mcse.items()
    )
    words = "Target Monte Carlo standard error: " + joined("; ", targets) + "."
    if short := [
        (scenario, "") for scenario in selection.scenarios if selection.summary.missed_target(scenario)
    ]:
        words += f" It was not reached within {replications.max:,} replications"
        words += _by_scenario(glossary, short) + "."
    yield words


def _bold(selection: Selection, glossary: Glossary) -> Words:
    words = BOLD + (
        ": the best method in each scenario, and each that a paired comparison at the 5% level "
        "cannot separate from it."
    )
    if oracles := selection.oracles(selection.scenarios):
        names = (glossary.name(method) for method in selection.methods if method in oracles)
        words += " Told the truth, and so not ranked: " + joined(", ", names) + "."
    return words


def _definitions(selection: Selection, glossary: Glossary) -> Words:
    parts, formulas = {}, {}
    for measure in selection.measures:
        quantity, is_component = measure.quantity, measure.heading == measure.component
        if quantity.formula:
            formulas[quantity.heading] = f"{quantity.heading}: " + Words(*quantity.formula) + "."
        if not (quantity.formula and measure.group == quantity.heading):
            name = glossary.measure_parts(measure)[0] if is_component else glossary.measure(measure)
            parts[measure.family] = name + f": {measure.definition}."
    return joined(" ", [*parts.values(), *formulas.values()])
