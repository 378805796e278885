"""The grid: its factors, their combinations, and the references and formulas that use them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simstudy.errors import unknown
from simstudy.records.keys import canonical, canonical_text
from simstudy.study import limits
from simstudy.study.document import Document
from simstudy.study.formulas import CONSTANTS, fill_formula, formula_text, names_and_constants_in
from simstudy.study.model import SUMMARY_COLUMNS
from simstudy.study.problems import Place, Problem, check_label
from simstudy.study.scalars import spelling

EXCLUDE = "exclude"

_SPACINGS: dict[str, Any] = {"linspace": np.linspace, "logspace": np.geomspace}
_VALUE_FIGURES = 12  # machines may differ in the later ones, and the values key the draws
_FEWEST_LABEL_FIGURES = 3
_LONGEST_EXACT_LABEL = 6

Combination = dict[str, str]
"""A label for each factor."""


@dataclass(frozen=True)
class Level:
    """A value, and where it was typed."""

    value: Any
    place: Place


def listed(given: Any, place: Place) -> list[Level]:
    """The entries of a list. A lone value stands for a list of one."""
    if isinstance(given, list):
        return [Level(value, (*place, index)) for index, value in enumerate(given)]
    return [Level(given, place)]


def find_label(levels: dict[str, Any], typed: str) -> str | None:
    """The label that some text stands for: 0.2 finds a level typed as 0.20, and one whose value is 0.2.

    Args:
        levels: A factor's values, by their labels.
        typed: The text.
    """
    if typed in levels:
        return typed
    number = _as_float(typed)
    for label in levels:
        if math.isclose(_as_float(label), number):
            return label
    for label, value in levels.items():
        if math.isclose(_as_float(value), number):
            return label
    return None


def _as_float(value: Any) -> float:
    """NaN for anything that is no number."""
    if isinstance(value, bool):
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def spaced_values(given: Any, place: Place) -> list[float] | None:
    """The values of `{logspace: [first, last, count]}` or `linspace`, and None for anything else."""
    if not isinstance(given, dict) or len(given) != 1 or not given.keys() <= _SPACINGS.keys():
        return None
    name = next(iter(given))
    place = (*place, name)
    numbers = [_as_float(entry.value) for entry in listed(given[name], place)]
    if len(numbers) != 3 or not all(map(math.isfinite, numbers)):
        raise Problem(place, f"write the first value, the last and their count, as in {name}: [0.1, 10, 5].")
    first, last, count = numbers
    if first == last or not count.is_integer() or not 2 <= count <= limits.SCENARIOS:
        message = f"the ends must differ, and the count be whole and from 2 to {limits.SCENARIOS:,}."
        raise Problem(place, message)
    if name == "logspace" and min(first, last) <= 0:
        raise Problem(place, "logspace takes the first and last values themselves, which must be positive.")
    values = _SPACINGS[name](first, last, int(count))
    if name == "linspace":  # a level that should be 0 may come out as 1e-17
        values[np.abs(values) < 1e-13 * np.abs(values).max()] = 0
    return [_to_figures(value, _VALUE_FIGURES) for value in values]


def _to_figures(value: float, figures: int) -> float:
    return canonical(float(f"{value:.{figures}g}"))


def _spaced_labels(values: list[float], place: Place) -> list[str]:
    """With as few figures as tell the values apart."""
    for figures in range(_FEWEST_LABEL_FIGURES, _VALUE_FIGURES + 1):
        labels = [_short_label(value, figures) for value in values]
        if len(set(labels)) == len(labels):
            return labels
    raise Problem(place, "these values are too close to tell apart.")


def _short_label(value: float, figures: int) -> str:
    if len(str(value)) <= _LONGEST_EXACT_LABEL:
        return str(value)
    return str(_to_figures(value, figures))


class Grid:
    """A study's factors.

    Args:
        document: The study file, which knows how each level was typed.
        factors: What stands under `grid`.
        data: The data section, whose numbers a formula may use.

    Attributes:
        levels: For each factor, its levels by their labels.
        values: The same, with only the levels' values.
        spaced: The factors from `linspace` or `logspace`, whose labels are their values rounded.
    """

    def __init__(self, document: Document, factors: dict[str, Any], data: Any) -> None:
        self._document = document
        self._data = data
        self.spaced: list[str] = []
        self.levels: dict[str, dict[str, Level]] = {}
        self.values: dict[str, dict[str, Any]] = {}
        for name, given in factors.items():
            if name != EXCLUDE:
                self.levels[name] = self._read_factor(name, given)
                self.values[name] = {label: level.value for label, level in self.levels[name].items()}
        size = math.prod(map(len, self.levels.values()))
        if size > limits.SCENARIOS:
            message = f"the grid has {size:,} scenarios, and the limit is {limits.SCENARIOS:,}. Split it up."
            raise Problem(("grid",), message)

    def add_factor(self, name: str, values: dict[str, Any], place: Place) -> None:
        """Add a factor that is not typed under `grid`, but named at `place`. `values` are by their labels."""
        for label in values:
            check_label(label, place)
        self.values[name] = values
        self.levels[name] = {label: Level(value, place) for label, value in values.items()}

    def _read_factor(self, name: str, given: Any) -> dict[str, Level]:
        place = ("grid", name)
        check_label(name, place)
        if name in SUMMARY_COLUMNS:
            raise Problem(place, f"'{name}' is a column of summary.csv. Give the factor another name.")
        if "." in name or name.startswith("$"):
            raise Problem(place, "a factor's name has no dot in it, and no $ before it.")
        if given in (None, [], {}):
            raise Problem(place, "this factor has no levels. List them, as in [100, 200].")
        values = spaced_values(given, place)
        if values:
            self.spaced.append(name)
            labels = _spaced_labels(values, place)
            return {label: Level(value, place) for label, value in zip(labels, values, strict=True)}
        if isinstance(given, dict):
            levels = {label: Level(value, (*place, label)) for label, value in given.items()}
        else:
            levels = self._label_as_typed(listed(given, place))
        for label, level in levels.items():
            check_label(label, level.place)
        return levels

    def _as_typed(self, level: Level) -> str:
        return self._document.unquoted.get(level.place, spelling(level.value))

    def _label_as_typed(self, levels: list[Level]) -> dict[str, Level]:
        labelled = {}
        meanings = set()
        for level in levels:
            label = self._as_typed(level)
            meaning = canonical_text(level.value)
            if label in labelled or meaning in meanings:
                raise Problem(level.place, f"the level {label} is given twice. Remove one.")
            labelled[label] = level
            meanings.add(meaning)
        return labelled

    def combinations(self, exclusions: list[Level]) -> list[Combination]:
        """Every combination that none of the `exclusions` matches, with the last factor varying fastest."""
        rules = [self._read_exclusion(exclusion) for exclusion in exclusions]
        kept = []
        for labels in itertools.product(*self.levels.values()):
            combination = dict(zip(self.levels, labels, strict=True))
            if not any(_matches(combination, rule) for rule in rules):
                kept.append(combination)
        if not kept:
            raise Problem(exclusions[0].place[:-1], "this leaves out every scenario.")
        return kept

    def _read_exclusion(self, exclusion: Level) -> dict[str, set[str]]:
        """For each factor that it names, the labels that it matches."""
        if not isinstance(exclusion.value, dict) or not exclusion.value:
            raise Problem(exclusion.place, "name a combination to leave out, as in {n: 100, d: 500}.")
        rule = {}
        for name, wanted in exclusion.value.items():
            place = (*exclusion.place, name)
            if name not in self.levels:
                raise Problem(place, unknown("factor", name, self.levels))
            rule[name] = {self._label_of(name, level) for level in listed(wanted, place)}
        return rule

    def _label_of(self, factor: str, wanted: Level) -> str:
        values = self.values[factor]
        label = find_label(values, self._as_typed(wanted))
        if label is not None:
            return label
        for label, value in values.items():
            if canonical_text(value) == canonical_text(wanted.value):
                return label
        raise Problem(wanted.place, unknown(f"level of {factor} called", spelling(wanted.value), values))

    def factors_in(self, value: Any, place: Place, trail: tuple[str, ...] = ()) -> set[str]:
        """The factors that a value refers to, itself or through their levels.

        Args:
            value: Any part of the study file.
            place: Where it stands.
            trail: The factors and the keys of the data section that led here.
        """
        found: set[str] = set()
        for mention in _mentions(value, place):
            name = mention.name
            if name in self.levels:
                if name in trail:
                    raise Problem(mention.place, f"${name} is defined in terms of itself.")
                found.add(name)
                for level in self.levels[name].values():
                    found |= self.factors_in(level.value, level.place, (*trail, name))
            elif mention.is_reference:
                cause = f"${name} has no levels: {unknown('factor', name, self.levels)}"
                fix = "Add it under grid, or write $$ for a dollar sign. Arithmetic goes in {formula: ...}."
                raise Problem(mention.place, f"{cause} {fix}")
            elif f"data.{name}" not in trail:
                found |= self.factors_in(self.data_part(name), ("data", name), (*trail, f"data.{name}"))
        return found

    def data_part(self, name: str) -> Any:
        """What the data section has under this key for a formula to use, or None."""
        if not isinstance(self._data, dict) or name == "use":
            return None
        return self._data.get(name)


def _matches(combination: Combination, rule: dict[str, set[str]]) -> bool:
    return all(combination[factor] in labels for factor, labels in rule.items())


class _Substitution(NamedTuple):
    """A reference at `used` was replaced by the level at `defined`."""

    used: Place
    defined: Place


class FilledIn:
    """Fills in one combination's levels and formulas, and remembers where each value came from."""

    def __init__(self, grid: Grid, combination: Combination) -> None:
        self._grid = grid
        self._combination = combination
        self._substitutions: list[_Substitution] = []
        self._open_formulas: list[Place] = []

    def fill(self, value: Any, place: Place) -> Any:
        """A copy of the value at this place, with its references and formulas filled in."""
        formula = formula_text(value)
        if formula is not None:
            return self._fill_formula(formula, place)
        if isinstance(value, dict):
            return {key: self.fill(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item, (*place, index)) for index, item in enumerate(value)]
        if _is_reference(value):
            level = self._look_up(value[1:])
            self._substitutions.append(_Substitution(place, level.place))
            return self.fill(level.value, level.place)
        if isinstance(value, str):
            return value.removeprefix("$")  # $$5 stands for $5
        return value

    def keys_holding(self, factors: set[str], value: Any) -> frozenset[str]:
        """The keys of a mapping under which any of these factors stands.

        If the whole mapping is a level of one of the factors, those are all its keys.
        """
        is_their_level = False
        while _is_reference(value):
            is_their_level |= _factor_of(value[1:]) in factors
            value = self._look_up(value[1:]).value
        if not factors or not isinstance(value, dict):
            return frozenset()
        if is_their_level:
            return frozenset(value)
        return frozenset(key for key, item in value.items() if factors & self._grid.factors_in(item, ()))

    def _fill_formula(self, text: str, place: Place) -> Any:
        if place in self._open_formulas:
            raise Problem(place, "this formula is defined in terms of itself.")
        self._open_formulas.append(place)
        numbers = {}
        for name in names_and_constants_in(text):
            level = self._meaning_in_formula(name)
            if level is None:
                continue
            value = self.fill(level.value, level.place)
            if type(value) not in (int, float):
                raise Problem(place, f"{name} is {spelling(value)[:60]} here, and a formula needs a number.")
            numbers[name] = value
        self._open_formulas.pop()
        try:
            return fill_formula(text, numbers)
        except ValueError as error:
            raise Problem(place, str(error)) from None

    def _meaning_in_formula(self, name: str) -> Level | None:
        """A factor comes first, and then a key of the data section. None leaves the name as it is."""
        if _factor_of(name) in self._grid.levels:
            level = self._look_up(name)
        else:
            level = Level(self._grid.data_part(name), ("data", name))
            if level.value is None:
                return None
        if name in CONSTANTS and level.place in self._open_formulas:  # as in pi: {formula: pi / 4}
            return None
        return level

    def _look_up(self, reference: str) -> Level:
        """The level that `n` stands for, or the part of one that `size.n` does."""
        factor, *keys = reference.split(".")
        level = self._grid.levels[factor][self._combination[factor]]
        for key in keys:
            parts = level.value if isinstance(level.value, dict) else {}
            if key not in parts:
                raise Problem(level.place, f"${reference} looks here, but {unknown('key', key, parts)}")
            level = Level(parts[key], (*level.place, key))
        return level

    def origin(self, place: Place) -> Place:
        """Where the value that is now at `place` was typed."""
        for used, defined in self._substitutions:
            if place[: len(used)] == used:
                place = (*defined, *place[len(used) :])
        return place


def _is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("$") and not value.startswith("$$")


def _factor_of(reference: str) -> str:
    """`size`, for `size.n`."""
    return reference.partition(".")[0]


class _Mention(NamedTuple):
    """A name in a `$reference` or in a formula."""

    name: str
    place: Place
    is_reference: bool


def _mentions(value: Any, place: Place) -> Iterator[_Mention]:
    formula = formula_text(value)
    if formula is not None:
        for name in names_and_constants_in(formula):
            yield _Mention(_factor_of(name), place, is_reference=False)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _mentions(item, (*place, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _mentions(item, (*place, index))
    elif _is_reference(value):
        yield _Mention(_factor_of(value[1:]), place, is_reference=True)
