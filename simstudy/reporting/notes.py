"""A table's footnotes. They hold counts and conventions only, so every run writes the same."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from simstudy.analysis import statistics
from simstudy.analysis.quantities import UNCONVERGED, WARNED, caution_of, divisor_of, inputs_of
from simstudy.analysis.selection import Entry, Selection
from simstudy.errors import counted
from simstudy.records.measure import Derived, Measure, OwnStatistic
from simstudy.reporting.captions import count_range, data_notes, fits_to_do
from simstudy.reporting.formats import BOLD, FEWER, Words, joined, plain
from simstudy.reporting.words import Glossary, is_or_are
from simstudy.study.model import Scenario
from simstudy.study.quantities import offer_for

_MOST_SCENARIOS_LISTED = 4
_MOST_MEASURES_LISTED = 8
_BRACKETS = {
    "mcse": "In parentheses: Monte Carlo standard errors.",
    "interval": "In brackets: 95% Monte Carlo intervals.",
    "sd": "In parentheses: standard deviations over the replications.",
}


def footnotes(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    """Every table says what was left out or went wrong. With `notes`, the definitions follow.

    Args:
        selection: The table's numbers and their layout.
        glossary: The study's wording.
    """
    entries = [entry for own in selection.entries.values() for entry in own]
    yield from _state(selection)
    if any(entry.has_fewer for entry in entries):
        yield plain(f"{FEWER} From fewer replications than planned.")
        if any(measure.relative_to for measure in selection.measures):
            yield plain("A measure relative to another method uses the replications that both have.")
    yield from _data(selection, glossary)
    for method in selection.involved:
        yield from _troubles(selection, glossary, method)
    yield from _undefined(selection, glossary)
    yield from _others_discarded(selection, glossary)
    yield from _infinite(selection, glossary)
    yield from _unsolved(glossary, entries)
    yield from _cancelling(selection, glossary)
    yield from _cautions(selection, glossary)
    yield from _varying_inputs(selection)
    yield from _precision(selection, glossary)
    if selection.spec.notes:
        yield from map(plain, offer_for(selection.summary.study).notes)
        yield from _errors(selection, entries)
        yield from _bold(selection, glossary, entries)
        yield _definitions(selection, glossary)


def _state(selection: Selection) -> Iterator[Words]:
    outdated = selection.summary.outdated
    if outdated:
        yield plain(f"Out of date: since these fits were made, {'; '.join(outdated)}. Run the study again.")
    to_do = fits_to_do(selection)
    if to_do:
        yield plain(f"Unfinished: {counted(to_do, 'fit')} still to do. Run the study again to finish it.")


def _data(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    summary = selection.summary
    scenarios = selection.scenarios
    if selection.spec.common:
        counts = [int(summary.finished_by_all(each, selection.involved).sum()) for each in scenarios]
        yield plain(
            f"Limited to the replications that every method finished: {count_range(counts)} per scenario."
        )
        if summary.study.discard and any(measure.counts_discarded for measure in selection.measures):
            yield plain("The rate of convergence also uses those in which a fit was discarded.")
    if any(tally.used for tally in summary.tallies):
        for name in summary.quantities.unreported_in_discard():
            yield plain(f"The condition for discarding a fit uses {name}, for which no fit has a number.")
    repeated = [each for each in scenarios if summary.tally(each, selection.involved[0]).has_one_data_set]
    if repeated:
        where = _by_scenario(glossary, dict.fromkeys(repeated, ""))
        yield (
            "Every replication drew the same data set"
            + where
            + ", so these numbers say nothing of new data. Check whether the generator sets its own seed."
        )
    yield from map(plain, data_notes(scenarios))


def _by_scenario(glossary: Glossary, details: Mapping[Scenario, str]) -> Words:
    """The first few scenarios, each with its detail, in parentheses."""
    parts = []
    for scenario, detail in list(details.items())[:_MOST_SCENARIOS_LISTED]:
        colon = ": " if scenario.levels and detail else ""
        parts.append(glossary.scenario(scenario.levels) + colon + detail)
    if len(details) > len(parts):
        parts.append(plain(f"and {counted(len(details) - len(parts), 'more scenario')}"))
    listed = joined("; ", parts)
    return " (" + listed + ")" if listed.text else Words()


def _troubles(selection: Selection, glossary: Glossary, method: str) -> Iterator[Words]:
    """The counts of one method's fits that failed, were discarded, did not converge or gave a warning."""
    study = selection.summary.study
    tallies = {scenario: selection.summary.tally(scenario, method) for scenario in selection.scenarios}
    stored = sum(tally.stored for tally in tallies.values())
    name = glossary.name(method)
    if any(tally.unrepeatable for tally in tallies.values()):
        yield name + " is not reproducible: given the same data and seeds again, it gave another fit."
    prevented = sum(tally.machine for tally in tallies.values())
    if prevented:
        reason = "as for want of memory. The next run tries again."
        yield name + f": the machine prevented {counted(prevented, 'fit')}, {reason}"

    of_all = f"of {counted(stored, 'fit')}"
    failed = {scenario: tally for scenario, tally in tallies.items() if tally.failures}
    if failed and study.is_imported:
        count, where = _count_by_scenario(glossary, {each: tally.failed for each, tally in failed.items()})
        total = counted(stored, "replication")
        yield name + f": the file has no estimate for {count:,} of {total}" + where + "."
    elif failed:
        causes = sum((Counter(tally.failures) for tally in failed.values()), Counter[str]())
        used = selection.count_used(method)
        details = {each: f"{used[each]:,} used, {tally.failed:,} failed" for each, tally in failed.items()}
        by_cause = ", ".join(f"{cause} {count:,}" for cause, count in sorted(causes.items()))
        sentence = f": {causes.total():,} {of_all} failed and {is_or_are(causes.total())} left out"
        yield name + sentence + _by_scenario(glossary, details) + f". By cause: {by_cause}."
    by_fate = {
        "discarded": {scenario: tally.discarded for scenario, tally in tallies.items()},
        "unconverged": selection.count_used(method, UNCONVERGED),
        "warned": selection.count_used(method, WARNED),
    }
    for fate, counts in by_fate.items():
        count, where = _count_by_scenario(glossary, counts)
        verb = is_or_are(count)
        fates = {
            "discarded": f"{verb} discarded, since {study.discard}",
            "unconverged": f"did not converge and {verb} included",
            "warned": f"gave a warning and {verb} included",
        }
        if count:
            yield name + f": {count:,} {of_all} {fates[fate]}" + where + "."


def _count_by_scenario(glossary: Glossary, counts: Mapping[Scenario, int]) -> tuple[int, Words]:
    """The total of the counts, and the scenarios that add to it, in parentheses."""
    details = {each: f"{count:,}" if each.levels else "" for each, count in counts.items() if count}
    return sum(counts.values()), _by_scenario(glossary, details)


def _undefined(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    """Successful fits that have no value of a measure, such as coverage without standard errors."""
    finished = {method: sum(selection.count_used(method).values()) for method in selection.involved}
    by_counts: dict[Words, list[Measure]] = {}
    for measure in selection.measures:
        parts = []
        for method, count in finished.items():
            used = sum(selection.measurement(each, method, measure).used for each in selection.scenarios)
            if used < count:
                parts.append(f"{count - used:,} of {counted(count, 'fit')} of " + glossary.name(method))
        if parts:
            by_counts.setdefault(joined(", ", parts), []).append(measure)
    for counts, measures in by_counts.items():
        names = joined("; ", map(glossary.measure, measures[:_MOST_MEASURES_LISTED]))
        if len(measures) > _MOST_MEASURES_LISTED:
            names += f" and {len(measures) - _MOST_MEASURES_LISTED:,} more"
        if len(measures) == 1:
            yield names + " is undefined in " + counts + "."
        else:
            yield "These are undefined in " + counts + ": " + names + "."
    for measure in selection.measures:
        is_own = isinstance(measure.statistic, OwnStatistic)
        entries = selection.entries[measure.name]
        if is_own and any(finished[entry.method] and not entry.found.used for entry in entries):
            advice = " has a value only where a run computed it, for a table of the study file."
            yield "The statistic of " + glossary.measure(measure) + advice


def _others_discarded(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    """The discarded fits may be those of a method that the table does not show."""
    summary = selection.summary
    study = summary.study
    names = dict.fromkeys(glossary.family(each) for each in selection.measures if study.takes_others(each))
    tallies = (summary.tally(each, method) for each in selection.scenarios for method in study.method_labels)
    if names and any(tally.discarded for tally in tallies):
        for name in names:
            yield (
                name + " is given every method's fit, so it leaves out each replication with a discarded one."
            )


def _infinite(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    """Fits whose infinite values leave a cell with no finite number."""
    for measure in selection.measures:
        parts = []
        for method in selection.involved:
            cells = [selection.measurement(each, method, measure) for each in selection.scenarios]
            if all(math.isfinite(found.value) for found in cells if found.used):
                continue
            used = sum(found.used for found in cells)
            infinite = sum(
                selection.scores(each, method, measure).infinite_fits for each in selection.scenarios
            )
            if infinite:
                parts.append(f"{infinite:,} of {counted(used, 'fit')} of " + glossary.name(method))
        if not parts:
            continue
        words = glossary.measure(measure) + " is infinite in " + joined(", ", parts) + "."
        if measure.divides_fit_by_fit:
            reference = glossary.name(str(measure.relative_to))
            words += (
                " A ratio is infinite where its numerator is, or where the value of " + reference + " is 0."
            )
        yield words


def _unsolved(glossary: Glossary, entries: list[Entry]) -> Iterator[Words]:
    """Where `solve` has no answer, and why."""
    by_reason: dict[str, list[Words]] = {}
    for entry in entries:
        if entry.unsolved:
            levels = [glossary.level(*level) for level in entry.group.levels.items()]
            place = joined(", ", [*levels, glossary.name(entry.method)])
            by_reason.setdefault(entry.unsolved.value, []).append(place)
    for reason, places in by_reason.items():
        yield f"There is no number where {reason} (" + _first_few(places, _MOST_SCENARIOS_LISTED) + ")."


def _first_few(parts: list[Words], most: int) -> Words:
    listed = joined("; ", parts[:most])
    return listed + f"; and {len(parts) - most:,} more" if len(parts) > most else listed


def _cancelling(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    """A mean of the biases -1 and 1 looks perfect."""
    methods = [*selection.methods, *filter(None, [selection.layout.baseline])]
    parts = []
    for measure in selection.measures:
        names = [glossary.name(method) for method in methods if selection.cancels(method, measure)]
        if names:
            parts.append(glossary.measure(measure) + " (" + joined(", ", names) + ")")
    if parts:
        opening = (
            "Levels above and below the ideal value cancel, so these means look better than the levels: "
        )
        yield opening + _first_few(parts, _MOST_MEASURES_LISTED) + "."


def _cautions(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    cautions = {caution.name: caution for caution in map(caution_of, selection.measures) if caution}
    for remark, caution in cautions.items():
        for method in selection.involved:
            count = sum(selection.count_used(method, caution).values())
            if count:
                yield glossary.name(method) + f": {counted(count, 'fit')} {remark}."


def _varying_inputs(selection: Selection) -> Iterator[Words]:
    """The usual definition of an empirical SE presumes one true value."""
    summary = selection.summary
    divisors = filter(None, map(divisor_of, selection.measures))
    remarks = set()
    for measure in [*selection.measures, *divisors]:
        compute = measure.quantity.compute
        if isinstance(compute, Derived) and compute.remark not in remarks:
            column = summary.quantities.column(inputs_of(measure)[-1])
            cells = (column[summary.lines(each, selection.methods[0])] for each in selection.scenarios)
            if any(statistics.measure("sd", cell).value > 0 for cell in cells):
                remarks.add(compute.remark)
                yield plain(compute.remark)


def _precision(selection: Selection, glossary: Glossary) -> Iterator[Words]:
    summary = selection.summary
    replications = summary.study.replications
    if not replications.mcse:
        return
    short = [scenario for scenario in selection.scenarios if summary.missed_target(scenario)]
    if not short and not selection.spec.notes:
        return
    targets = []
    for name, target in replications.mcse.items():
        measure = summary.measure(name)
        with_component = replace(measure, is_among_several=bool(measure.component))
        targets.append(f"{target:g} for " + glossary.measure(with_component))
    words = "Target Monte Carlo standard error: " + joined("; ", targets) + "."
    if short:
        words += f" It was not reached within {replications.max:,} replications"
        words += _by_scenario(glossary, dict.fromkeys(short, "")) + "."
    yield words


def _errors(selection: Selection, entries: list[Entry]) -> Iterator[Words]:
    """What the brackets hold, and why some numbers have none."""
    if any(scenario.data.pass_length > 1 for scenario in selection.scenarios):
        yield plain(
            "Each replication holds out one fold. Errors of prediction are pooled over each whole pass "
            "through the folds, and Monte Carlo errors are those of whole passes."
        )
    if selection.brackets == "none":
        return
    yield plain(_BRACKETS[selection.brackets])
    if selection.brackets == "sd" and "mean" in selection.layout.over.values():
        yield plain("They are of all the averaged levels together, and so include the spread between them.")
    measured = [entry.found for entry in entries if entry.found.used]
    lacks_interval = any(math.isnan(found.low) or math.isnan(found.high) for found in measured)
    if set(selection.layout.over.values()) - {"mean"}:
        note = (
            "An extreme has the error of the level that attains it, and overshoots where several come close."
        )
        if selection.comparison:
            note += " A comparison then has no error."
        elif selection.brackets == "interval":
            note = "An extreme overshoots where several levels come close, and its interval allows for that."
        yield plain(note)
    has_ratios = any(map(selection.shows_ratios, selection.measures))
    if lacks_interval and has_ratios:
        yield plain(
            "A ratio to 0 has no value. One that is 0, or whose divisor may be 0, has no Monte Carlo error."
        )
    if selection.layout.solve:
        note = "The intervals allow for the interpolation between the grid's levels."
        yield plain(f"{note} One that reaches beyond the grid is not shown." if lacks_interval else note)


def _bold(selection: Selection, glossary: Glossary, entries: list[Entry]) -> Iterator[Words]:
    if not selection.layout.bold:
        return
    words = BOLD + (
        ": the best method in each scenario, and each that a paired comparison at the 5% level "
        "cannot separate from it."
    )
    if any(entry.has_fewer for entry in entries) and not selection.spec.common:
        words += (
            " A method that lacks replications is not the best if a rival clearly beats it in those that"
            " both have."
            " A number whose 95% interval is wholly worse than the best one's is never marked."
        )
    if set(selection.layout.over.values()) - {"mean"}:
        words += " Where several levels come close to an extreme, the comparison is not paired."
    oracles = selection.oracles(selection.scenarios)
    names = [glossary.name(method) for method in selection.methods if method in oracles]
    if names:
        words += " Told the truth, and so not ranked: " + joined(", ", names) + "."
    yield words


def _definitions(selection: Selection, glossary: Glossary) -> Words:
    definitions = {}
    formulas = {}
    for measure in selection.measures:
        quantity = measure.quantity
        if quantity.formula:
            formulas[quantity.heading] = f"{quantity.heading}: " + Words(*quantity.formula) + "."
        heading_says_all = quantity.formula and measure.names_statistic and not measure.has_own_name
        if not heading_says_all:
            name = glossary.family(measure) if measure.is_among_several else glossary.measure(measure)
            definitions[measure.family] = name + f": {glossary.definition(measure)}."
    return joined(" ", [*definitions.values(), *formulas.values()])
