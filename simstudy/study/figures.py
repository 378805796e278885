"""Which scenarios and methods each figure of a study shows where."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.records.measure import Measure, Sort
from simstudy.study import limits
from simstudy.study.measures import find_measure
from simstudy.study.model import METHOD, Scenario, Study
from simstudy.study.problems import Problem
from simstudy.study.quantities import offer_for
from simstudy.study.schema import FigureSpec, TableSpec
from simstudy.study.tables import Expand, lay_out_table, level_numbers

_MOST_DEFAULT_PANELS = 12
_MOST_DEFAULT_MARKS = 60
_MOST_HEADLINE_MEASURES = 3
_UNUSED_KEYS = {
    "line": (),
    "distribution": ("at", "baseline"),
    "selection": ("at", "baseline", "measures", "log", "reference"),
    "nested_loop": ("at", "x"),
    "frequencies": ("at", "x", "baseline", "log"),
    "zip": ("at", "x", "baseline", "log", "series", "reference"),
    "scatter": ("at", "x", "baseline", "series"),
}
_WITH_OWN_MEASURE = ("selection", "frequencies", "zip", "scatter")
_NAME_ESTIMANDS = "In a regression, name some: estimands: [1]."

Levels = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class FigureLayout:
    """What a figure shows, and where. Its axes are the factors and `method`.

    Attributes:
        spec: The figure's keys.
        levels: The labels that are shown of each axis.
        scenarios: The scenarios that are drawn.
        measures: The measures that are drawn.
        along: The factors along the horizontal axis.
        x_name: What that axis is called, where it is of one factor.
        panels: For each panel, its label of each axis that is neither along nor the series.
        positions: The numbers of the levels along the horizontal axis, if they are numbers.
        at: The measure that places each point along that axis instead.
        baseline: The method that the others are divided by.
    """

    spec: FigureSpec
    levels: Levels
    scenarios: tuple[Scenario, ...]
    measures: tuple[Measure, ...]
    along: tuple[str, ...]
    x_name: str
    panels: tuple[dict[str, str], ...]
    positions: dict[str, float] | None
    at: Measure | None
    baseline: str | None

    @property
    def has_series(self) -> bool:
        """Whether colours tell the levels of `series` apart. Otherwise each method has its own panels."""
        return _has_series(self.spec)


def _has_series(spec: FigureSpec) -> bool:
    return "series" not in _UNUSED_KEYS[spec.kind]


def lay_out_figure(study: Study, spec: FigureSpec, expand: Expand = list) -> FigureLayout:
    """Check a figure's keys against its study. Raises a Problem whose place is the key at fault.

    Args:
        study: The study.
        spec: The figure's keys.
        expand: Puts a measure's components in its place, once the stored fits tell what they are.
    """
    for key in _UNUSED_KEYS[spec.kind]:
        if key in spec.model_fields_set:
            raise Problem((key,), f"a {spec.kind} figure does not use this key. Remove it.")
    if spec.kind == "scatter" and not any(section.estimands for section in study.sections):
        raise Problem(("kind",), f"a scatter figure shows the estimates of estimands. {_NAME_ESTIMANDS}")
    names = spec.measures or (_default_measure(study, spec.kind, expand),)
    table = lay_out_table(study, TableSpec(measures=names, where=spec.where, baseline=spec.baseline), expand)
    measures = tuple(table.measures.values())
    for measure in measures:
        _check_measure(spec, measure)
    if spec.kind == "frequencies" and len({measure.family for measure in measures}) > 1:
        raise Problem(("measures",), "this figure has one vertical axis, so it shows one measure.")
    levels = {axis: table.levels[axis] for axis in study.axes}
    if spec.series not in levels:
        raise Problem(("series",), unknown("factor", spec.series, levels))
    along = _along(study, spec, levels)
    x_path = _x_path(study, spec.x) if spec.x else along
    positions = None
    if len(along) == 1:
        positions = _positions(study.factors[along[0]], x_path[1:])
    return FigureLayout(
        spec=spec,
        levels=levels,
        scenarios=table.scenarios,
        measures=measures,
        along=along,
        x_name=x_path[-1] if x_path else "",
        panels=_panels(spec, levels, along, len(measures)),
        positions=positions,
        at=None if spec.at is None else _measure_at(study, spec.at, expand),
        baseline=table.baseline,
    )


def _default_measure(study: Study, kind: str, expand: Expand) -> str:
    offer = offer_for(study)
    if kind in _WITH_OWN_MEASURE:
        if kind not in offer.figure_measures:
            raise Problem(("kind",), f"this study's data have nothing for a {kind} figure to show.")
        return offer.figure_measures[kind]
    names = _headline(study, expand)
    if kind == "distribution":
        candidates = [*names, *offer.headline, *offer.defaults]
        return next((name for name in candidates if _has_distribution(find_measure(study, name))), names[0])
    return names[0]


def _has_distribution(measure: Measure) -> bool:
    return not measure.is_ratio and measure.quantity.sort is not Sort.OUTCOME


def _check_measure(spec: FigureSpec, measure: Measure) -> None:
    has_components = measure.quantity.components is not None
    if spec.kind == "zip" and (measure.of != "coverage" or not has_components or measure.is_ratio):
        raise Problem((), f"a zip figure shows the coverage of estimands. {_NAME_ESTIMANDS}")
    is_plain = measure.relative_to is None and measure.times == 1 and not measure.variants
    if spec.kind == "scatter" and not (measure.of == "estimate" and is_plain):
        advice = "To choose an estimand, write estimate[NAME]."
        raise Problem(("measures",), f"a scatter figure shows the estimates as they are. {advice}")
    if spec.kind == "frequencies" and not (has_components or measure.is_own):
        message = f"{measure.name} has one value, and this figure shows one for each variable."
        raise Problem(("measures",), message)
    if spec.kind == "distribution" and not _has_distribution(measure):
        raise Problem(("measures",), f"{measure.name} has no number in each fit, so it has no distribution.")


def _x_path(study: Study, x: str) -> tuple[str, ...]:
    """The factor, and the keys within its levels. A file's column may have a dot in its own name."""
    return (x,) if x in study.factors else tuple(x.split("."))


def _along(study: Study, spec: FigureSpec, levels: Levels) -> tuple[str, ...]:
    free = [factor for factor in study.factors if factor != spec.series]
    varying = [factor for factor in free if len(levels[factor]) > 1]
    if spec.kind == "nested_loop":
        return tuple(varying or free[:1])
    if "x" in _UNUSED_KEYS[spec.kind] or not (free or spec.x):
        return ()
    if spec.x is not None:
        factor = _x_path(study, spec.x)[0]
        if factor not in free:
            raise Problem(("x",), unknown("factor", factor, free))
        return (factor,)

    def suitability(factor: str) -> tuple[bool, int]:
        """The likeliest axis is numeric, and then the longest."""
        return level_numbers(study.factors[factor]) is not None, len(levels[factor])

    return (max(varying or free, key=suitability),)


def _panels(
    spec: FigureSpec, levels: Levels, along: Sequence[str], measures: int
) -> tuple[dict[str, str], ...]:
    splitting = [axis for axis in levels if axis not in along]
    if _has_series(spec):
        splitting.remove(spec.series)
    count = math.prod(len(levels[axis]) for axis in splitting)
    if spec.kind != "frequencies":  # there the measures lie along the axis
        count *= measures
    if count > limits.PANELS:
        advice = "Choose levels with where, or use kind: nested_loop."
        raise Problem((), f"this figure has {count} panels, and the limit is {limits.PANELS}. {advice}")
    combinations = itertools.product(*(levels[axis] for axis in splitting))
    return tuple(dict(zip(splitting, labels, strict=True)) for labels in combinations)


def _positions(levels: dict[str, Any], keys: Sequence[str]) -> dict[str, float] | None:
    """Each level's number, or the number under these keys of it."""
    numbers = {}
    for label, value in levels.items():
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if keys and level_numbers({label: value}) is None:
            raise Problem(("x",), f"the level {label} has no number under {'.'.join(keys)}.")
        numbers[label] = value
    return level_numbers(numbers)


def _measure_at(study: Study, name: str, expand: Expand) -> Measure:
    try:
        first, *others = lay_out_table(study, TableSpec(measures=(name,)), expand).measures.values()
    except Problem as problem:
        raise Problem(("at",), problem.message) from None
    if others:
        raise Problem(("at",), f"{name} has several values. Name one, as in {first.name}.")
    return first


def _headline(study: Study, expand: Expand) -> tuple[str, ...]:
    """The measures that the study asks for, or else those that its kind suggests and its fits have."""
    shown = expand(study.measures)
    families = [measure.family for measure in shown]
    offer = offer_for(study)
    by_variable = offer.figure_measures.get("frequencies")  # it would need a panel for each variable
    asked = [measure.family for measure in shown if not measure.is_default and measure.of != by_variable]
    suggested = [name for name in offer.headline if name in families]
    return tuple(dict.fromkeys(asked or suggested or families[:1]))[:_MOST_HEADLINE_MEASURES]


def study_figures(study: Study, expand: Expand) -> dict[str, FigureLayout]:
    """The figures that the study file names, or else those of the default ones that are not too crowded."""
    layouts = {}
    for name, keys in study.figures.items():
        try:
            layouts[name] = lay_out_figure(study, FigureSpec(**keys), expand)
        except Problem as problem:  # some faults show only once the measures' components are known
            raise InputError(f"the figure {name}: {problem.message}") from None
    if layouts:
        return layouts
    for name, spec in _default_figures(study, expand).items():
        layout = _if_readable(study, spec, expand)
        if layout is None and len(spec.measures) > 1:
            layout = _if_readable(study, spec.model_copy(update={"measures": spec.measures[:1]}), expand)
        if layout:
            layouts[name] = layout
    return layouts


def _default_figures(study: Study, expand: Expand) -> dict[str, FigureSpec]:
    varying = sum(len(levels) > 1 for levels in study.factors.values())
    headline = _headline(study, expand)
    figures = {}
    if varying > 1:
        figures["overview"] = FigureSpec(kind="nested_loop", measures=headline)
    if varying or any(not measure.is_default for measure in study.measures):
        figures["trend"] = FigureSpec(measures=headline if varying < 3 else headline[:1])
    offer = offer_for(study)
    families = {measure.family for measure in expand(study.measures)}
    for name, keys in offer.figures.items():
        spec = FigureSpec(**keys)
        drawn = spec.measures[0] if spec.measures else offer.figure_measures[spec.kind]
        if drawn in families or spec.kind == "frequencies":  # that one's measure is in no default table
            figures[name] = spec
    return figures


def _if_readable(study: Study, spec: FigureSpec, expand: Expand) -> FigureLayout | None:
    try:
        layout = lay_out_figure(study, spec, expand)
    except Problem:
        return None
    if len(layout.panels) > _MOST_DEFAULT_PANELS:
        return None
    if spec.kind in ("line", "nested_loop"):
        return layout
    marks = math.prod(len(layout.levels[axis]) for axis in (*layout.along, METHOD))
    if spec.kind == "frequencies":
        marks = len(layout.measures)
    return layout if marks <= _MOST_DEFAULT_MARKS else None
