"""The ways to write `beta`.

In canonical form, slopes that never vary are a list that stops at its last nonzero entry. Random ones are
{pattern: count, value: a number or a law}.
"""

from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field, RootModel

from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import NumberLaw, Spec, build_law, read_law
from simstudy.kinds.regression.notation import number, vector
from simstudy.records import Floats, Integers
from simstudy.study.formulas import evaluate, formula_text, refuse_unfilled
from simstudy.study.problems import Place, Problem
from simstudy.study.validation import Count, Number, Section, validate

_PATTERNS = {"first": "the first {}", "spaced": "{} evenly spaced", "random": "{} at random positions"}
_MOST_LISTED = 20


class SlopesSpec(Section):
    at: dict[str, Number] | None = Field(default=None, description="Slopes by position, from 1.")
    first: Count | None = Field(default=None, description="So many slopes at the start.")
    spaced: Count | None = Field(
        default=None, description="So many, evenly spaced from the first to the last."
    )
    random: Count | None = Field(default=None, description="So many, at new positions in each replication.")
    value: NumberLaw = Field(default=1, description="Their value: a number, or a law to draw each from.")


SlopeList = RootModel[list[Number]]
SlopesForm = Annotated[Any, Field(json_schema_extra={"form": "Slopes"})]


def is_pattern(given: Any) -> bool:
    """Whether these slopes are written as a rule, which does not say how many columns there are."""
    return isinstance(given, dict) or type(given) in (int, float)


def read_slopes(given: Any, d: int, place: Place, files: Files) -> list[float] | Spec:
    """Check slopes, and return their canonical form.

    Args:
        given: The slopes as the study file has them.
        d: The number of columns.
        place: Where they stand in the study file.
        files: The data section's files.
    """
    if type(given) in (int, float):  # which is what a formula with no j comes to
        given = {"first": d, "value": given}
    if formula_text(given) is not None:
        return _trimmed(_read_formula(given, d, place))
    if isinstance(given, dict):
        return _read_pattern(validate(SlopesSpec, given, place), d, place, files)
    slopes = validate(SlopeList, given, place).root
    check_length(slopes, d, place)
    return _trimmed(slopes)


def check_length(slopes: list[Any], d: int, place: Place) -> None:
    """Refuse more slopes than there are columns, `d`, as a fault at this place in the study file."""
    if len(slopes) > d:
        raise Problem(place, f"d is {d}, but beta has {len(slopes)} entries. Raise d, or shorten beta.")


def _trimmed(slopes: list[float]) -> list[float]:
    slopes = list(slopes)
    while slopes and not slopes[-1]:
        slopes.pop()
    return slopes


def _read_formula(given: Any, d: int, place: Place) -> list[float]:
    try:
        refuse_unfilled(given, lambda name: name == "j", ["j"])
    except ValueError as error:
        raise Problem(place, str(error)) from None
    positions = np.arange(1.0, d + 1)
    slopes = np.broadcast_to(evaluate(str(formula_text(given)), {"j": positions}), d)
    not_finite = np.flatnonzero(~np.isfinite(slopes))
    if not_finite.size:
        first = not_finite[0]
        raise Problem(place, f"this formula comes to {slopes[first]} at j = {first + 1}.")
    # Rounded, since processors differ in the last bit of exp and sin, and the slopes key the draws.
    return [float(f"{slope:.10g}") for slope in slopes.tolist()]


def _read_pattern(spec: SlopesSpec, d: int, place: Place, files: Files) -> list[float] | Spec:
    patterns = [name for name in ("at", *_PATTERNS) if getattr(spec, name) is not None]
    if len(patterns) != 1 or (spec.at is not None and "value" in spec.model_fields_set):
        raise Problem(
            place,
            "write a list, {at: {1: 3}}, {first: 5, value: 1}, the same with spaced or random, or a formula.",
        )
    if spec.at is not None:
        return _read_positions(spec.at, d, (*place, "at"))

    pattern = patterns[0]
    count = getattr(spec, pattern)
    if count > d:
        raise Problem((*place, pattern), f"there are only d = {d} slopes.")
    if isinstance(spec.value, dict | str) and formula_text(spec.value) is None:
        return {pattern: count, "value": read_law(spec.value, None, (*place, "value"), files)}
    value = validate(RootModel[Number], spec.value, (*place, "value")).root
    if pattern == "random":
        return {pattern: count, "value": value}
    slopes = np.zeros(d)
    slopes[_positions(pattern, count, d)] = value
    return _trimmed(slopes.tolist())


def _read_positions(by_position: dict[str, float], d: int, place: Place) -> list[float]:
    slopes = [0.0] * d
    for position, slope in by_position.items():
        if not position.isdecimal() or not 1 <= int(position) <= d:
            raise Problem((*place, position), f"a position is a whole number from 1 to d, which is {d}.")
        slopes[int(position) - 1] = slope
    return _trimmed(slopes)


def _positions(pattern: str, count: int, d: int) -> Integers:
    if pattern == "first":
        return np.arange(count)
    return np.linspace(0, d - 1, count).round().astype(int)


class ListedSlopes:
    """Slopes that never vary. `values` has all d of them."""

    def __init__(self, listed: list[float], d: int) -> None:
        self._listed = listed
        self.values = np.zeros(d)
        self.values[: len(listed)] = listed
        self.values.flags.writeable = False

    def draw(self, rng: Generator) -> Floats:
        return self.values

    def times(self, X: Floats, beta: Floats) -> Floats:
        """X beta. The zeros after the last slope are skipped, so a wide design costs no more."""
        used = len(self._listed)
        return X[:, :used] @ beta[:used]

    def describe(self) -> str:
        support = np.flatnonzero(self.values)
        if len(support) <= _MOST_LISTED < len(self._listed):
            entries = [f"{number(self._listed[j])} at {j + 1}" for j in support]
            return f"{', '.join(entries)}; the others 0"
        return vector(self._listed, len(self.values))


class RandomSlopes:
    """Slopes whose positions or values are random."""

    def __init__(self, spec: Spec, d: int, files: Files) -> None:
        self._d = d
        self._pattern = next(name for name in _PATTERNS if name in spec)
        self._count = spec[self._pattern]
        self._value = spec["value"]
        self._law = build_law(self._value, None, files) if isinstance(self._value, dict) else None

    def draw(self, rng: Generator) -> Floats:
        positions: Any
        if self._pattern == "random":
            positions = rng.choice(self._d, self._count, replace=False)
        else:
            positions = _positions(self._pattern, self._count, self._d)
        slopes = np.zeros(self._d)
        slopes[positions] = self._law.draw(rng, self._count).values if self._law else self._value
        return slopes

    def times(self, X: Floats, beta: Floats) -> Floats:
        return X @ beta

    def describe(self) -> str:
        where = _PATTERNS[self._pattern].format(self._count)
        value = f"from {self._law.describe()}" if self._law else number(self._value)
        return f"{where}, each {value}; the others 0"


def build_slopes(spec: list[float] | Spec, d: int, files: Files) -> ListedSlopes | RandomSlopes:
    """The slopes with this canonical form.

    Args:
        spec: What `read_slopes` gave.
        d: The number of columns.
        files: The data section's files.
    """
    if isinstance(spec, list):
        return ListedSlopes(spec, d)
    return RandomSlopes(spec, d, files)
