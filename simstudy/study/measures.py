"""From the name of a measure, such as `me_median` or `bias[effect]`, to the measure."""

import re
from dataclasses import replace

from simstudy.errors import InputError, suggestion, unknown
from simstudy.records.measure import Measure, OwnStatistic, Quantile, Quantity, Sort, Statistic
from simstudy.study.model import Study
from simstudy.study.quantities import EXTRAS, find_quantity, named_quantities, offer_for, refusal

WITH_COMPONENT = re.compile(r"(?P<family>[^\[]+)\[(?P<component>.+)\]")

_SUFFIXES = ("mean", "median", "mad", "sd", "max")
_MOST_COMPONENTS_LISTED = 30


class UnknownMeasure(InputError):
    """No measure has this name."""


def usual_measure(name: str, quantity: Quantity) -> Measure:
    """The quantity's usual statistic, with its default parameters."""
    return Measure(
        name=name,
        of=name,
        quantity=quantity,
        statistic=quantity.statistic,
        parameters=dict(quantity.parameters),
    )


def with_statistic(measure: Measure, statistic: Statistic) -> Measure:
    """The measure with another statistic. Raises InputError if that makes no sense for its quantity."""
    quantity = measure.quantity
    is_usual = statistic == quantity.statistic or (statistic == "mean" and quantity.statistic == "rate")
    if is_usual:
        return replace(measure, statistic=quantity.statistic)
    if quantity.has_one_statistic:
        raise InputError(_why_one_statistic(measure, statistic))
    if statistic == "rate" and quantity.sort is not Sort.REPORTED:
        raise InputError(f"{measure.of} is no share or outcome, so it has no rate. Take its mean.")
    return replace(measure, statistic=statistic, names_statistic=True)


def _why_one_statistic(measure: Measure, statistic: Statistic) -> str:
    quantity = measure.quantity
    if isinstance(statistic, Quantile):
        statistic = "quantile"
    elif isinstance(statistic, OwnStatistic):
        statistic = "other statistic"
    reason = "is defined over all the replications"
    if quantity.statistic == "rate":
        reason = "is a rate over the replications"
    meant = quantity.instead.get(statistic, measure.of)
    return f"{measure.of} {reason}, so it has no {statistic}. Did you mean '{meant}'?"


def builtin_measure(study: Study, name: str) -> Measure | None:
    """The measure NAME or NAME_STATISTIC of a built-in quantity. Raises InputError for a senseless one."""
    quantity = find_quantity(study, name)
    suffixed = None
    if quantity is None or name.startswith(EXTRAS):
        suffixed = _with_suffix(study, name)
    if quantity is None:
        return suffixed
    # The name of an entry in `extras`, or of one slope, does not tell which statistic is usual.
    names_statistic = name not in named_quantities(study)
    return replace(usual_measure(name, quantity), names_statistic=names_statistic, fallback=suffixed)


def _with_suffix(study: Study, name: str) -> Measure | None:
    stem, _, suffix = name.rpartition("_")
    quantity = find_quantity(study, stem) if suffix in _SUFFIXES else None
    if quantity is None:
        return None
    measure = with_statistic(usual_measure(stem, quantity), suffix)
    return replace(measure, name=name, names_statistic=not quantity.has_one_statistic)


def for_scenarios(study: Study, measure: Measure) -> Measure:
    """The measure, pooled over each pass in the scenarios whose replications are folds."""
    by_pass = measure.quantity.by_pass
    if by_pass is None or all(section.pass_length == 1 for section in study.sections):
        return measure
    variants = []
    for scenario in study.scenarios:
        variant = measure.at(scenario.number)
        variants.append(replace(variant, quantity=by_pass) if scenario.data.pass_length > 1 else variant)
    return replace(measure, variants=tuple(variants))


def find_measure(study: Study, name: str) -> Measure:
    """One of the study's measures, a built-in one, or a component of either. Raises InputError."""
    for measure in study.measures:
        if measure.name == name:
            return measure
    match = WITH_COMPONENT.fullmatch(name)
    if match and not name.startswith(EXTRAS):
        return _component(study, find_measure(study, match["family"]), match["component"])
    measure = find_builtin(study, name)
    check_applies(study, measure)
    return for_scenarios(study, measure)


def find_builtin(study: Study, name: str) -> Measure:
    """A built-in measure or one of its components, whatever the study's own are called."""
    measure = builtin_measure(study, name)
    if measure:
        return measure
    match = WITH_COMPONENT.fullmatch(name)
    if match:
        return _component(study, find_builtin(study, match["family"]), match["component"])
    raise UnknownMeasure(_no_such_measure(study, name))


def check_applies(study: Study, measure: Measure) -> None:
    """Raise InputError if the measure applies to none of the study's scenarios, or lacks its reference."""
    reason = refusal(study, measure.quantity)
    if reason:
        raise InputError(f"{measure.name} does not apply: {reason}.")
    if measure.quantity.needs_reference and measure.relative_to is None:
        example = f"{{of: {measure.of}, relative_to: {study.method_labels[0]}}}"
        raise InputError(
            f"{measure.of} compares two methods. Name the other under measures, as in {example}."
        )


def _no_such_measure(study: Study, name: str) -> str:
    quantities = named_quantities(study)
    builtin = [each for each, quantity in quantities.items() if not refusal(study, quantity)]
    with_statistics = [each for each in builtin if not quantities[each].has_one_statistic]
    suffixed = [f"{each}_{suffix}" for each in with_statistics for suffix in _SUFFIXES]
    hint = suggestion(name, [*(measure.name for measure in study.measures), *quantities, *suffixed])
    builtin += [f"{stem}_J for J from 1" for stem in offer_for(study).numbered]
    return (
        f"there is no measure '{name}'.{hint} This study can measure: {', '.join(builtin)}, and extras.KEY. "
        "Most take _mean, _median, _mad, _sd or _max after them. Your own is written file.py:name."
    )


def _component(study: Study, measure: Measure, component: str) -> Measure:
    components = measure.quantity.components
    if measure.component is not None or (components is None and not measure.is_own):
        raise InputError(f"{measure.name} has one value, so write it with no [{component}].")
    # A generator may name other estimands in the scenarios that no trial has drawn.
    may_have_others = len(study.sections) > 1 and any(section.generator for section in study.sections)
    if components and not may_have_others:
        known = list(dict.fromkeys(name for section in study.sections for name in components(section)))
        if known and component not in known:
            what = f"value of {measure.name} called"
            raise InputError(unknown(what, component, known[:_MOST_COMPONENTS_LISTED]))
    return measure.for_component(component)


def stored_measures(study: Study) -> list[Measure]:
    """One measure for each computation that a run makes and stores."""
    measures = list(study.measures)
    for name in offer_for(study).always_stored:
        measure = find_builtin(study, name)
        if not refusal(study, measure.quantity):
            measures.append(for_scenarios(study, measure))
    by_source: dict[str, Measure] = {}
    for measure in measures:
        if measure.stored:
            by_source.setdefault(measure.source, measure)
    return list(by_source.values())
