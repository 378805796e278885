"""From the entries under a study file's `measures` to its measures.

An entry is plain data: `of`, any of the other `OPTIONS`, and the quantity's parameters. Where some differ
between the scenarios, it also has `BY_SCENARIO` and `TYPED`.
"""

import logging
import math
from dataclasses import replace
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.plugins.objects import OBJECT
from simstudy.records.measure import Measure, OwnStatistic, Quantile, Statistic
from simstudy.study.measures import (
    WITH_COMPONENT,
    check_applies,
    find_builtin,
    find_measure,
    for_scenarios,
    usual_measure,
    with_statistic,
)
from simstudy.study.model import MEASURE, METHOD, Study
from simstudy.study.problems import Problem, UnknownKey, check_label, under
from simstudy.study.quantities import EXTRAS, offer_for, own_quantity

log = logging.getLogger("simstudy")

OPTIONS = ("of", "name", "statistic", "better", "relative_to", "times")
BY_SCENARIO = "$by_scenario"
"""Holds, for each scenario, the values of the keys that differ."""
TYPED = "$typed"
"""Holds those keys as the study file has them."""

_AMONG = ("zero", "nonzero")


def is_own(of: str) -> bool:
    """Whether this names a user's function, and no built-in quantity."""
    if of.startswith(EXTRAS) or WITH_COMPONENT.fullmatch(of):
        return False
    return ":" in of or bool(OBJECT.fullmatch(of))


def with_measures(study: Study, skip_refused: bool = False) -> Study:
    """The study with its default measures, and then those of its `measure_entries`.

    Args:
        study: The study, as yet without measures.
        skip_refused: Whether a bad entry is left out with a remark. Otherwise it raises a `Problem`.
    """
    defaults = (replace(find_measure(study, name), is_default=True) for name in offer_for(study).defaults)
    measures = {measure.name: measure for measure in defaults}
    for index, entry in enumerate(study.measure_entries):
        try:
            with under("measures", index):
                measure = _read_entry(study, entry)
                _check_name_is_free(measure, entry, measures.get(measure.name))
        except Problem as problem:
            if not skip_refused:
                raise
            log.warning(f"The stored measure {entry.get('name', entry['of'])} is left out: {problem.message}")
        else:
            measures[measure.name] = measure
    return replace(study, measures=tuple(measures.values()))


def _check_name_is_free(measure: Measure, entry: dict[str, Any], earlier: Measure | None) -> None:
    if earlier is None or earlier.is_default:
        return
    is_plain_repeat = len(entry) == 1 and not (measure.is_own or earlier.is_own or earlier.has_own_name)
    if not is_plain_repeat:
        raise Problem((), f"there is a measure called '{measure.name}' already. Give this one a name.")


def _read_entry(study: Study, entry: dict[str, Any]) -> Measure:
    try:
        base = _base_measure(study, entry)
        measure = _with_options(study, base, entry)
        if base.fallback and "statistic" not in entry:
            return replace(measure, fallback=_with_options(study, base.fallback, entry))
        return replace(measure, fallback=None)
    except InputError as error:
        raise Problem((), str(error)) from None


def _base_measure(study: Study, entry: dict[str, Any]) -> Measure:
    of = entry["of"]
    if is_own(of):
        given_as_object = OBJECT.fullmatch(of)
        name = given_as_object[1] if given_as_object else of.rpartition(":")[2]
        return replace(usual_measure(of, own_quantity(of, name, study.asks[of])), name=name)
    base = find_builtin(study, of)
    for parameter, quantity in base.quantity.alternatives.items():
        if parameter in entry:
            if base.component is not None:
                raise InputError(
                    f"with {parameter}, {base.of} has one value, so it takes no [{base.component}]."
                )
            alternative = replace(usual_measure(f"{base.of} {parameter}", quantity), name=base.name)
            return with_statistic(alternative, base.statistic)
    return base


def _with_options(study: Study, base: Measure, entry: dict[str, Any]) -> Measure:
    measure = base
    if "statistic" in entry:
        measure = with_statistic(measure, _statistic(entry["statistic"]))
    if "relative_to" in entry and entry["relative_to"] not in study.method_labels:
        raise Problem(("relative_to",), unknown("method", entry["relative_to"], study.method_labels))
    if "relative_to" in entry and measure.quantity.divisor:
        raise Problem(("relative_to",), f"{measure.of} is a ratio already, so it takes no relative_to.")
    better = entry.get("better")
    measure = replace(
        measure,
        relative_to=entry.get("relative_to"),
        stated_better=float(better) if isinstance(better, int) else better,
        names_statistic=measure.names_statistic and not measure.is_own,
    )
    measure = _with_settings(_named(measure, entry), entry)
    if BY_SCENARIO in entry:
        variants = tuple(_with_settings(measure, settings) for settings in entry[BY_SCENARIO])
        measure = replace(measure, variants=variants, typed=entry[TYPED])
    check_applies(study, measure)
    return for_scenarios(study, measure)


def _statistic(given: Any) -> Statistic:
    if isinstance(given, dict):
        return Quantile(given["quantile"])
    return OwnStatistic(given) if is_own(given) else given


def _named(measure: Measure, entry: dict[str, Any]) -> Measure:
    if "name" in entry:
        name = entry["name"]
        check_label(name, ("name",))
        if WITH_COMPONENT.fullmatch(name) or name in (METHOD, MEASURE):
            raise Problem(("name",), f"a measure cannot be called '{name}'.")
        return replace(measure, name=name, has_own_name=True)
    changes = entry.keys() - {"of", "better"}
    if measure.quantity.needs_reference:
        changes -= {"relative_to"}
    if changes and not measure.is_own:
        example = f"{{name: mine, of: {entry['of']}, ...}}"
        raise Problem(
            (), f"this is no longer the built-in {measure.name}, so give it a name, as in {example}."
        )
    return measure


def _with_settings(measure: Measure, given: dict[str, Any]) -> Measure:
    """With the parameters and the `times` that are given."""
    parameters = {key: value for key, value in given.items() if key not in (*OPTIONS, BY_SCENARIO, TYPED)}
    if not measure.is_own:
        for key, value in parameters.items():
            _check_parameter(measure, key, value)
    return replace(
        measure, parameters=measure.parameters | parameters, times=given.get("times", measure.times)
    )


def _check_parameter(measure: Measure, key: str, value: Any) -> None:
    quantity = measure.quantity
    defaults = {
        name: own for name, own in quantity.parameters.items() if name not in quantity.fixed_parameters
    }
    if key not in defaults:
        known = [*defaults, *quantity.alternatives, *OPTIONS[1:]]
        raise UnknownKey((key,), unknown(f"option of {measure.of} called", key, known))
    is_number = type(value) in (int, float) and math.isfinite(value)
    if key == "among":
        if value not in _AMONG:
            raise Problem((key,), "among is zero or nonzero: the slopes whose true value is, or is not, 0.")
    elif key == "null":
        if not is_number:
            raise Problem((key,), "null is the number that is tested, such as 0 or 1.")
    elif not (is_number and 0 < value < 1):
        raise Problem((key,), f"{key} is a number between 0 and 1, such as {defaults[key]}.")
