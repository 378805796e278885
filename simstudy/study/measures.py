"""From the names and entries of a study file to its measures."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.errors import InputError, suggestion, unknown
from simstudy.plugins.objects import OBJECT
from simstudy.records import Floats
from simstudy.records.batch import Batch, decode_extras
from simstudy.records.measure import OF_SPREAD, Better, Measure, Quantity, Statistic, statistic_words
from simstudy.study.kinds import find_kind
from simstudy.study.model import DataSection, Study
from simstudy.study.problems import Problem, UnknownKey, check_label, under

_COMPONENT = re.compile(r"([^\[]+)\[(.+)\]")
_WITH_STATISTIC = re.compile(r"(.+)_(median|mad|mean|sd|max)")
_NUMBERED = re.compile(r"(.+_)([1-9][0-9]*)")
_EXTRAS = "extras."
_OPTIONS = ("of", "name", "statistic", "better", "relative_to", "times")


def is_own(of: str) -> bool:
    return (
        not of.startswith(_EXTRAS)
        and not _COMPONENT.fullmatch(of)
        and (":" in of or bool(OBJECT.fullmatch(of)))
    )


def _extra(batch: Batch, data: DataSection, key: str) -> Floats:
    values = (decode_extras(text).get(key) for text in batch.texts("extras"))
    return np.array([float(value) if isinstance(value, int | float) else np.nan for value in values])


def quantities(study: Study) -> dict[str, Quantity]:
    seconds = Quantity(
        lambda batch, _: batch.numbers("seconds"),
        "Seconds",
        "the seconds per fit",
        "mean",
        "low",
        "mean seconds per fit",
    )
    return find_kind(study.kind).quantities(study.sections[0].estimands) | {"seconds": seconds}


def _quantity(study: Study, name: str) -> tuple[Quantity, dict[str, Any], bool] | None:
    """With the parameters that its name gives, and whether its heading always spans that of the statistic."""
    known = quantities(study)
    if name in known and not name.endswith("_J"):
        return known[name], {}, False
    if name.startswith(_EXTRAS) and (key := name.removeprefix(_EXTRAS)):
        return (
            Quantity(_extra, key, f"the value that a method reports as {key}", "median"),
            {"key": key},
            True,
        )
    if (match := _NUMBERED.fullmatch(name)) and (quantity := known.get(f"{match[1]}J")):
        heading, what = (text.replace("J", match[2]) for text in (quantity.heading, quantity.what))
        return replace(quantity, heading=heading, what=what), {"j": int(match[2])}, True
    return None


def _measure(
    name: str, of: str, quantity: Quantity, statistic: Statistic | None, spanned: bool, **more: Any
) -> Measure:
    statistic = quantity.statistic if statistic is None else statistic
    heading, noun = statistic_words(statistic)
    usual = statistic == quantity.statistic
    better: Better = quantity.better
    if not usual and statistic in (*OF_SPREAD, "max"):
        better = None if statistic == "max" else "low"
    definition = (usual and quantity.definition) or f"{noun} of {quantity.what}"
    heading, group = (heading, quantity.heading) if spanned else (quantity.heading, "")
    return Measure(name, of, quantity, statistic, better, heading, definition, group, **more)


def builtin_measure(study: Study, name: str) -> Measure | None:
    """NAME or NAME_STATISTIC, for one of the kind's quantities, `seconds` or `extras.KEY`."""
    match = _WITH_STATISTIC.fullmatch(name)
    readings: list[tuple[Any, ...]] = [match.groups()] if match else []
    for of, statistic in [*readings, (name, None)]:
        if found := _quantity(study, of):
            quantity, parameters, spanned = found
            return _measure(
                name,
                of,
                quantity,
                statistic,
                spanned or bool(statistic),
                parameters=quantity.parameters | parameters,
            )
    return None


def find_measure(study: Study, name: str) -> Measure:
    """One of the study's measures, a built-in one, or a component of either. Raises InputError."""
    own = {measure.name: measure for measure in study.measures}
    if measure := own.get(name) or builtin_measure(study, name):
        _check_applies(study, measure)
        return measure
    if match := _COMPONENT.fullmatch(name):
        return _component(study, find_measure(study, match[1]), match[2])
    names = [*own, *(name for name, each in quantities(study).items() if _applies(study, each)), "me_median"]
    raise InputError(
        f"there is no measure '{name}'.{suggestion(name, [*names, *quantities(study)])} Built in: "
        f"{', '.join(quantities(study))} "
        "(J from 1) and extras.KEY, each also with _mean, _median, _mad, _sd or _max. Your own is written "
        "file.py:name."
    )


def _applies(study: Study, quantity: Quantity) -> bool:
    return not all(quantity.refuses(section) for section in study.sections)


def _check_applies(study: Study, measure: Measure) -> None:
    if not _applies(study, measure.quantity):
        raise InputError(f"{measure.name} does not apply: {measure.quantity.refuses(study.sections[0])}.")


def _component(study: Study, measure: Measure, component: str) -> Measure:
    components = measure.quantity.components
    if measure.component is not None or (components is None and not measure.is_own):
        raise InputError(f"{measure.name} has one value, so write it with no [{component}].")
    # What a generator draws is known from one trial only.
    if components and not (len(study.sections) > 1 and any(section.generator for section in study.sections)):
        known = dict.fromkeys(name for section in study.sections for name in components(section))
        if known and component not in known:
            raise InputError(unknown(f"value of {measure.name} called", component, list(known)[:30]))
    return measure.for_component(component)


def with_measures(study: Study) -> Study:
    """The default measures, then those of `measure_entries`. Raises a Problem at a bad entry."""
    kind = find_kind(study.kind)
    scopes = {section.features: section for section in study.sections}.values()
    names = dict.fromkeys(name for section in scopes for name in kind.default_measures(section))
    measures = {name: replace(find_measure(study, name), default=True) for name in names}
    for index, entry in enumerate(study.measure_entries):
        with under("measures", index):
            measure = _entry(study, entry)
            if (
                measure.name in measures
                and not measures[measure.name].default
                and (len(entry) > 1 or measure.is_own or measures[measure.name].is_own)
            ):
                raise Problem(
                    (), f"there is a measure called '{measure.name}' already. Give this one a name."
                )
        measures[measure.name] = measure
    return replace(study, measures=tuple(measures.values()))


def _entry(study: Study, entry: dict[str, Any]) -> Measure:
    of, parameters = entry["of"], {key: value for key, value in entry.items() if key not in _OPTIONS}
    if is_own(of):
        name = match[1] if (match := OBJECT.fullmatch(of)) else of.rpartition(":")[2]
        quantity = Quantity(of, name, "the study's own measure", refuses=_refuses_missing(study.asks[of]))
        base = _measure(name, of, quantity, None, False)
    else:
        try:
            base = find_measure(study, of)
        except InputError as error:
            raise Problem((), str(error)) from None
        _check_parameters(base, parameters)
    statistic = entry.get("statistic")
    if statistic is not None:
        statistic = statistic["quantile"] if isinstance(statistic, dict) else statistic
        spanned = not base.is_own and statistic != base.quantity.statistic
        base = _measure(
            base.name,
            base.of,
            base.quantity,
            statistic,
            spanned,
            parameters=base.parameters,
            component=base.component,
        )
    measure = replace(base, parameters=base.parameters | parameters)
    if parameters:
        ideal = parameters.get("level") if isinstance(base.better, float) else None
        measure = replace(measure, definition=_defined_with(base, parameters), better=ideal or base.better)
    measure = _rescaled(study, measure, entry.get("relative_to"), entry.get("times", 1))
    if "name" in entry:
        check_label(entry["name"], ("name",))
        if _COMPONENT.fullmatch(entry["name"]) or entry["name"] in ("method", "measure"):
            raise Problem(("name",), f"a measure cannot be called '{entry['name']}'.")
        measure = replace(measure, name=entry["name"], heading=entry["name"], group="")
    elif not base.is_own and len(entry.keys() - {"better"}) > 1:
        raise Problem(
            (),
            f"this is no longer the built-in {base.name}, so give it a name, as in {{name: mine, of: {of}}}.",
        )
    if not _applies(study, measure.quantity):
        raise Problem((), f"{measure.name} does not apply: {measure.quantity.refuses(study.sections[0])}.")
    better = entry.get("better", measure.better)
    return replace(measure, better=float(better) if isinstance(better, int) else better)


def _defined_with(measure: Measure, parameters: dict[str, Any]) -> str:
    """A built-in's definition gives its parameters as percentages."""
    definition = measure.definition
    for key, value in parameters.items():
        if key in measure.parameters and (usual := f" {100 * measure.parameters[key]:g}%") in definition:
            definition = definition.replace(usual, f" {100 * value:g}%")
        else:
            definition += f", with {key} = {value}"
    return definition


def _refuses_missing(asks: list[str]) -> Any:
    parts = [name for name in ("validation", "test") if name in asks]
    return lambda data: next(
        (f"it asks for {name} rows, and the data have none" for name in parts if name not in data.parts), ""
    )


def _check_parameters(measure: Measure, parameters: dict[str, Any]) -> None:
    known = measure.quantity.parameters
    for key, value in parameters.items():
        if key not in known:
            raise UnknownKey(
                (key,), unknown(f"option of {measure.name} called", key, [*known, *_OPTIONS[1:]])
            )
        if type(value) is not float or not 0 < value < 1:
            raise Problem((key,), f"{key} is a number between 0 and 1, such as {known[key]}.")


def _rescaled(study: Study, measure: Measure, relative_to: str | None, times: float) -> Measure:
    if relative_to is None and times == 1:
        return measure
    definition, better = measure.definition, measure.better
    if relative_to is not None:
        if relative_to not in study.method_labels:
            raise Problem(("relative_to",), unknown("method", relative_to, study.method_labels))
        definition += f", each fit's over that of {relative_to} on the same data"
        better = None if isinstance(better, float) else better
    if times != 1:
        definition += f", times {times:g}"
        better = better * times if isinstance(better, float) else better
    statistic = "mean" if measure.statistic == "rate" else measure.statistic
    return replace(
        measure,
        relative_to=relative_to,
        times=times,
        definition=definition,
        better=better,
        statistic=statistic,
    )


def stored_measures(study: Study) -> list[Measure]:
    """One for each computation that a run makes and stores."""
    always = (builtin_measure(study, name) for name in find_kind(study.kind).always_stored)
    measures = [*study.measures, *(each for each in always if each and _applies(study, each.quantity))]
    return list(
        {each.source: each for each in reversed(measures) if isinstance(each.quantity.compute, str)}.values()
    )
