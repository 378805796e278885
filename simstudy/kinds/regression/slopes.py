"""The ways to write `beta`. Fixed slopes become a list that stops at its last nonzero entry."""

from typing import Annotated, Any

import numpy as np
from markupsafe import Markup
from numpy.random import Generator
from pydantic import Field, RootModel

from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import NumberLaw, build_law, read_law
from simstudy.kinds.regression.notation import number, vector
from simstudy.records import Floats
from simstudy.study.formulas import evaluate, formula_text, refuse_unfilled
from simstudy.study.problems import Place, Problem
from simstudy.study.validation import Count, Number, Section, validate

_PATTERNS = ("first", "spaced", "random")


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
    return isinstance(given, dict) or type(given) in (int, float)


def read_slopes(given: Any, d: int, place: Place, files: Files, too_long: Place | None = None) -> Any:
    if type(given) in (int, float):  # as a formula with no j comes to
        given = {"first": d, "value": given}
    if (text := formula_text(given)) is not None:
        return _trimmed(_by_formula(given, text, d, place))
    if isinstance(given, dict):
        return _read_pattern(validate(SlopesSpec, given, place), d, place, files)
    slopes = validate(SlopeList, given, place).root
    if len(slopes) > d:
        raise Problem(
            too_long or place, f"d is {d}, but beta has {len(slopes)} entries. Raise d, or shorten beta."
        )
    return _trimmed(slopes)


def _trimmed(slopes: Any) -> list[float]:
    slopes = list(slopes)
    while slopes and not slopes[-1]:
        slopes.pop()
    return slopes


def _by_formula(given: Any, text: str, d: int, place: Place) -> list[float]:
    try:
        refuse_unfilled(given, "j".__eq__, ["j"])
    except ValueError as error:
        raise Problem(place, str(error)) from None
    slopes = np.broadcast_to(evaluate(text, {"j": np.arange(1.0, d + 1)}), d)
    for j in np.flatnonzero(~np.isfinite(slopes))[:1]:
        raise Problem(place, f"this formula comes to {slopes[j]} at j = {j + 1}.")
    # Rounded, since processors differ in the last bit of exp and sin, and the slopes key the draws.
    return [float(f"{slope:.10g}") for slope in slopes.tolist()]


def _read_pattern(spec: SlopesSpec, d: int, place: Place, files: Files) -> Any:
    forms = [name for name in ("at", *_PATTERNS) if getattr(spec, name) is not None]
    if len(forms) != 1 or (spec.at is not None and "value" in spec.model_fields_set):
        raise Problem(
            place,
            "write a list, {at: {1: 3}}, {first: 5, value: 1}, the same with spaced or random, or a formula.",
        )
    slopes = np.zeros(d)
    for position, slope in (spec.at or {}).items():
        if not position.isdecimal() or not 1 <= int(position) <= d:
            raise Problem(
                (*place, "at", position), f"a position is a whole number from 1 to d, which is {d}."
            )
        slopes[int(position) - 1] = slope
    if spec.at is not None:
        return _trimmed(slopes.tolist())
    [form], is_law = forms, isinstance(spec.value, dict | str) and formula_text(spec.value) is None
    if (count := getattr(spec, form)) > d:
        raise Problem((*place, form), f"there are only d = {d} slopes.")
    at = (*place, "value")
    value: Any = (
        read_law(spec.value, None, at, files) if is_law else validate(RootModel[Number], spec.value, at).root
    )
    if is_law or form == "random":
        return {form: count, "value": value}
    slopes[_positions(form, count, d)] = value
    return _trimmed(slopes.tolist())


def _positions(form: str, count: int, d: int) -> Any:
    return np.arange(count) if form == "first" else np.linspace(0, d - 1, count).round().astype(int)


class Slopes:
    """`fixed` is None where they are drawn anew in each replication."""

    def __init__(self, spec: Any, d: int, files: Files) -> None:
        self.spec, self.d, self.fixed = spec, d, None
        if isinstance(spec, list):
            self.fixed = np.zeros(d)
            self.fixed[: len(spec)] = spec
            self.fixed.flags.writeable = False
        else:
            self.form = next(name for name in _PATTERNS if name in spec)
            self.law = build_law(spec["value"], None, files) if isinstance(spec["value"], dict) else None

    def draw(self, rng: Generator) -> Floats:
        if self.fixed is not None:
            return self.fixed
        slopes, count = np.zeros(self.d), self.spec[self.form]
        places = (
            rng.choice(self.d, count, replace=False)
            if self.form == "random"
            else _positions(self.form, count, self.d)
        )
        slopes[places] = self.law.draw(rng, count)[0] if self.law else self.spec["value"]
        return slopes

    def times(self, X: Floats, beta: Floats) -> Floats:
        """X beta. Fixed slopes stop at their last nonzero entry, so wide designs cost no more."""
        used = len(self.spec) if self.fixed is not None else self.d
        return X[:, :used] @ beta[:used]

    def formula(self) -> str:
        if self.fixed is not None:
            support = np.flatnonzero(self.fixed)
            if len(self.spec) > 20 >= len(support):
                return ", ".join(f"{number(self.spec[j])} at {j + 1}" for j in support) + "; the others 0"
            return vector(self.spec, self.d)
        where = {"first": "the first {}", "spaced": "{} evenly spaced", "random": "{} at random positions"}[
            self.form
        ]
        value = Markup("from {}").format(self.law.formula()) if self.law else number(self.spec["value"])
        return Markup("{}, each {}, anew in each replication; the others 0").format(
            where.format(self.spec[self.form]), value
        )
