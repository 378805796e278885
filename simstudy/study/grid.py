"""The grid: its factors, their combinations, and the references and formulas that use them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.errors import unknown
from simstudy.records.keys import canonical, canonical_text
from simstudy.study import limits
from simstudy.study.document import Document
from simstudy.study.formulas import CONSTANTS, fill_formula, formula_text, names_and_constants_in
from simstudy.study.problems import Place, Problem, check_label
from simstudy.study.scalars import spelling

RESERVED = ("method", "measure", "value", "mcse", "used", "failed")
EXCLUDE = "exclude"

_SPACINGS: dict[str, Any] = {"linspace": np.linspace, "logspace": np.geomspace}
_LABEL_FIGURES = 3

Combination = dict[str, str]
"""A label for each factor."""


@dataclass(frozen=True)
class Level:
    value: Any
    place: Place


def find_label(levels: dict[str, Any], typed: str) -> str | None:
    """The label that some text stands for: 0.2 finds a level typed as 0.20, and one whose value is 0.2."""
    if typed in levels:
        return typed
    number = _as_float(typed)
    for candidates in (zip(levels, levels, strict=True), levels.items()):
        for label, value in candidates:
            if math.isclose(_as_float(value), number, rel_tol=1e-9):
                return label
    return None


def _as_float(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def spaced_values(given: Any, place: Place) -> list[float] | None:
    """The values of `{logspace: [first, last, count]}` or `linspace`, and None for anything else."""
    if not isinstance(given, dict) or len(given) != 1 or not given.keys() <= _SPACINGS.keys():
        return None
    [(name, numbers)] = canonical(given).items()
    place = (*place, name)
    if (
        not isinstance(numbers, list)
        or len(numbers) != 3
        or not all(math.isfinite(_as_float(x)) for x in numbers)
    ):
        raise Problem(place, f"write the first value, the last and their count, as in {name}: [0.1, 10, 5].")
    first, last, count = map(float, numbers)
    if not count.is_integer() or not 2 <= count <= limits.SCENARIOS or first == last:
        raise Problem(
            place, f"the ends must differ, and the count be whole and from 2 to {limits.SCENARIOS:,}."
        )
    if name == "logspace" and min(first, last) <= 0:
        raise Problem(place, "logspace takes the first and last values themselves, which must be positive.")
    values = _SPACINGS[name](first, last, int(count))
    if name == "linspace":
        values[np.abs(values) < 1e-13 * np.abs(values).max()] = 0
    return [canonical(float(f"{value:.12g}")) for value in values]


class Grid:
    """`spaced` names the factors whose labels are rounded values. Formulas may use `data`'s numbers."""

    def __init__(self, document: Document, factors: dict[str, Any], data: Any) -> None:
        self._document, self.data = document, data
        self.spaced: list[str] = []
        self.levels = {name: self._read(name, given) for name, given in factors.items() if name != EXCLUDE}
        self.values = {
            name: {label: level.value for label, level in levels.items()}
            for name, levels in self.levels.items()
        }
        size = math.prod(map(len, self.levels.values()))
        if size > limits.SCENARIOS:
            message = f"the grid has {size:,} scenarios, and the limit is {limits.SCENARIOS:,}. Split it up."
            raise Problem(("grid",), message)

    def _read(self, name: str, given: Any) -> dict[str, Level]:
        place = ("grid", name)
        check_label(name, place)
        if name in RESERVED:
            raise Problem(place, f"'{name}' is a column of summary.csv. Give the factor another name.")
        if "." in name or name.startswith("$"):
            raise Problem(place, "a factor's name has no dot in it, and no $ before it.")
        if given in (None, [], {}):
            raise Problem(place, "this factor has no levels. List them, as in [100, 200].")
        if values := spaced_values(given, place):
            self.spaced.append(name)
            return {
                label: Level(value, place)
                for label, value in zip(_rounded(values, place), values, strict=True)
            }
        if isinstance(given, dict):
            levels = {label: Level(value, (*place, label)) for label, value in given.items()}
        else:
            levels = self._label(listed(given, place))
        for label, level in levels.items():
            check_label(label, level.place)
        return levels

    def _label(self, levels: list[Level]) -> dict[str, Level]:
        labelled, seen = {}, set()
        for level in levels:
            label = self._document.unquoted.get(level.place, spelling(level.value))
            text = canonical_text(level.value)
            if label in labelled or text in seen:
                raise Problem(level.place, f"the level {label} is given twice. Remove one.")
            labelled[label] = level
            seen.add(text)
        return labelled

    def combinations(self, exclusions: list[Level]) -> list[Combination]:
        """Every combination that no exclusion matches, with the last factor varying fastest."""
        rules = [self._rule(exclusion) for exclusion in exclusions]
        crossed = (
            dict(zip(self.levels, row, strict=True)) for row in itertools.product(*self.levels.values())
        )
        kept = [
            combination
            for combination in crossed
            if not any(all(combination[name] in labels for name, labels in rule.items()) for rule in rules)
        ]
        if not kept:
            raise Problem(exclusions[0].place[:-1], "this leaves out every scenario.")
        return kept

    def _rule(self, exclusion: Level) -> dict[str, set[str]]:
        if not isinstance(exclusion.value, dict) or not exclusion.value:
            raise Problem(exclusion.place, "name a combination to leave out, as in {n: 100, d: 500}.")
        rule = {}
        for name, wanted in exclusion.value.items():
            place = (*exclusion.place, name)
            if name not in self.levels:
                raise Problem(place, unknown("factor", name, self.levels))
            rule[name] = {self._label_of(name, level.value, level.place) for level in listed(wanted, place)}
        return rule

    def _label_of(self, name: str, wanted: Any, place: Place) -> str:
        levels, text = self.values[name], canonical_text(wanted)
        label = find_label(levels, self._document.unquoted.get(place, spelling(wanted)))
        label = label or next(
            (label for label, value in levels.items() if canonical_text(value) == text), None
        )
        if label is None:
            raise Problem(place, unknown(f"level of {name} called", spelling(wanted), levels))
        return label

    def factors_in(self, value: Any, place: Place, trail: tuple[str, ...] = ()) -> set[str]:
        """The factors that a value refers to, itself or through their levels."""
        found: set[str] = set()
        for name, at, is_reference in _names(value, place):
            if name in self.levels:
                if name in trail:
                    raise Problem(at, f"${name} is defined in terms of itself.")
                found.add(name)
                for level in self.levels[name].values():
                    found |= self.factors_in(level.value, level.place, (*trail, name))
            elif is_reference:
                fix = "Add it under grid, or write $$ for a dollar sign. Arithmetic goes in {formula: ...}."
                raise Problem(at, f"${name} has no levels: {unknown('factor', name, self.levels)} {fix}")
            elif f"data.{name}" not in trail and (part := self.data_part(name)) is not None:
                found |= self.factors_in(part, ("data", name), (*trail, f"data.{name}"))
        return found

    def data_part(self, name: str) -> Any:
        return self.data.get(name) if isinstance(self.data, dict) and name != "use" else None


def _rounded(values: list[float], place: Place) -> list[str]:
    """With as few figures as tell them apart. Whole numbers and short decimals stay as they are."""
    for figures in range(_LABEL_FIGURES, 13):
        labels = [str(x if len(str(x)) <= 6 else canonical(float(f"{x:.{figures}g}"))) for x in values]
        if len(set(labels)) == len(labels):
            return labels
    raise Problem(place, "these values are too close to tell apart.")


class FilledIn:
    """Fills in one combination's levels and formulas, and remembers where each value came from."""

    def __init__(self, grid: Grid, combination: Combination) -> None:
        self._grid, self._combination = grid, combination
        self._origins: list[tuple[Place, Place]] = []
        self._evaluating: list[Place] = []

    def fill(self, value: Any, place: Place) -> Any:
        if isinstance(value, dict):
            if (text := formula_text(value)) is not None:
                return self._formula(text, place)
            return {key: self.fill(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item, (*place, index)) for index, item in enumerate(value)]
        if _is_reference(value):
            level = self._look_up(value[1:])
            self._origins.append((place, level.place))
            return self.fill(level.value, level.place)
        return value.removeprefix("$") if isinstance(value, str) else value

    def keys_holding(self, factors: set[str], value: Any) -> frozenset[str]:
        """The keys of a mapping under which any of these factors stands."""
        whole = False
        while _is_reference(value):
            whole |= value[1:].partition(".")[0] in factors
            value = self._look_up(value[1:]).value
        items = value.items() if isinstance(value, dict) and factors else ()
        return frozenset(key for key, item in items if whole or factors & self._grid.factors_in(item, ()))

    def _formula(self, text: str, place: Place) -> Any:
        if place in self._evaluating:
            raise Problem(place, "this formula is defined in terms of itself.")
        self._evaluating.append(place)
        values = {}
        for name in names_and_constants_in(text):
            if name.partition(".")[0] in self._grid.levels:
                level = self._look_up(name)
            elif (part := self._grid.data_part(name)) is not None:
                level = Level(part, ("data", name))
            else:
                continue
            if name in CONSTANTS and level.place in self._evaluating:  # as in pi: {formula: pi / 4}
                continue
            values[name] = self.fill(level.value, level.place)
            if type(values[name]) not in (int, float):
                raise Problem(
                    place, f"{name} is {spelling(values[name])[:60]} here, and a formula needs a number."
                )
        self._evaluating.pop()
        try:
            return fill_formula(text, values)
        except ValueError as error:
            raise Problem(place, str(error)) from None

    def _look_up(self, reference: str) -> Level:
        name, *keys = reference.split(".")
        level = self._grid.levels[name][self._combination[name]]
        for key in keys:
            known = level.value if isinstance(level.value, dict) else {}
            if key not in known:
                raise Problem(level.place, f"${reference} looks here, but {unknown('key', key, known)}")
            level = Level(known[key], (*level.place, key))
        return level

    def origin(self, place: Place) -> Place:
        """Where the value now at `place` was typed."""
        for used, defined in self._origins:
            if place[: len(used)] == used:
                place = (*defined, *place[len(used) :])
        return place


def listed(given: Any, place: Place) -> list[Level]:
    """A lone value stands for a list of one."""
    if isinstance(given, list):
        return [Level(value, (*place, index)) for index, value in enumerate(given)]
    return [Level(given, place)]


def _is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("$") and not value.startswith("$$")


def _names(value: Any, place: Place) -> Iterator[tuple[str, Place, bool]]:
    """Each name in a reference or a formula, where it stands, and whether it is in a reference."""
    if (text := formula_text(value)) is not None:
        yield from ((name.partition(".")[0], place, False) for name in names_and_constants_in(text))
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _names(item, (*place, step))
    elif _is_reference(value):
        yield value[1:].partition(".")[0], place, True
