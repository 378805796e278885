"""Which scenarios and methods each figure of a study shows where."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from simstudy.errors import unknown
from simstudy.records.measure import Measure, Sort
from simstudy.study import limits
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
    "selection": ("at", "baseline", "measures", "log"),
    "nested_loop": ("at", "x"),
    "frequencies": ("at", "x", "baseline", "log"),
    "zip": ("at", "x", "baseline", "log", "series"),
}
_WITH_OWN_MEASURE = ("selection", "frequencies", "zip")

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
    panels: tuple[dict[str, str], ...]
    positions: dict[str, float] | None
    at: Measure | None
    baseline: str | None


def lay_out_figure(study: Study, spec: FigureSpec, expand: Expand = list) -> FigureLayout:
    """Raises a Problem whose place is the key at fault."""
    for key in _UNUSED_KEYS[spec.kind]:
        if key in spec.model_fields_set:
            raise Problem((key,), f"a {spec.kind} figure does not use this key. Remove it.")
    names = spec.measures or (_default_measure(study, spec.kind, expand),)
    table = lay_out_table(study, TableSpec(measures=names, where=spec.where, baseline=spec.baseline), expand)
    measures = tuple(table.measures.values())
    for measure in measures:
        _check_measure(spec, measure)
    levels = {axis: table.levels[axis] for axis in (*study.factors, METHOD)}
    if spec.series not in levels:
        raise Problem(("series",), unknown("factor", spec.series, levels))
    along = _along(study, spec, levels)
    return FigureLayout(
        spec=spec,
        levels=levels,
        scenarios=table.scenarios,
        measures=measures,
        along=along,
        panels=_panels(spec, levels, along, len(measures)),
        positions=_positions(study.factors[along[0]], spec.x or "") if len(along) == 1 else None,
        at=None if spec.at is None else _measure_at(study, spec.at),
        baseline=table.baseline,
    )


def _default_measure(study: Study, kind: str, expand: Expand) -> str:
    if kind not in _WITH_OWN_MEASURE:
        return _headline(study, expand)[0]
    figure_measures = offer_for(study).figure_measures
    if kind not in figure_measures:
        raise Problem(("kind",), f"this study's data have nothing for a {kind} figure to show.")
    return figure_measures[kind]


def _check_measure(spec: FigureSpec, measure: Measure) -> None:
    has_components = measure.quantity.components is not None
    if spec.kind == "zip" and (measure.of != "coverage" or not has_components or measure.is_ratio):
        advice = "In a regression, name some: estimands: [1]."
        raise Problem((), f"a zip figure shows the coverage of estimands. {advice}")
    if spec.kind == "frequencies" and not (has_components or measure.is_own):
        raise Problem(
            ("measures",), f"{measure.name} has one value, and this figure shows one for each variable."
        )
    if spec.kind == "distribution" and (measure.is_ratio or measure.quantity.sort is Sort.OUTCOME):
        raise Problem(("measures",), f"{measure.name} has no number in each fit, so it has no distribution.")


def _along(study: Study, spec: FigureSpec, levels: Levels) -> tuple[str, ...]:
    free = [factor for factor in study.factors if factor != spec.series]
    varying = [factor for factor in free if len(levels[factor]) > 1]
    if spec.kind == "nested_loop":
        return tuple(varying or free[:1])
    if "x" in _UNUSED_KEYS[spec.kind] or not (free or spec.x):
        return ()
    if spec.x is not None:
        factor = spec.x.partition(".")[0]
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
    has_series = "series" not in _UNUSED_KEYS[spec.kind]
    splitting = [axis for axis in levels if axis not in along and not (has_series and axis == spec.series)]
    count = math.prod(len(levels[axis]) for axis in splitting)
    if spec.kind != "frequencies":  # there the measures lie along the axis
        count *= measures
    if count > limits.PANELS:
        advice = "Choose levels with where, or use kind: nested_loop."
        raise Problem((), f"this figure has {count} panels, and the limit is {limits.PANELS}. {advice}")
    combinations = itertools.product(*(levels[axis] for axis in splitting))
    return tuple(dict(zip(splitting, labels, strict=True)) for labels in combinations)


def _positions(levels: dict[str, Any], x: str) -> dict[str, float] | None:
    """Each level's number, or the number under the keys that follow the factor in `x`."""
    keys = x.split(".")[1:]
    numbers = {}
    for label, value in levels.items():
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if keys and level_numbers({label: value}) is None:
            raise Problem(("x",), f"the level {label} has no number under {'.'.join(keys)}.")
        numbers[label] = value
    return level_numbers(numbers)


def _measure_at(study: Study, name: str) -> Measure:
    try:
        return lay_out_table(study, TableSpec(measures=(name,))).measures[name]
    except Problem as problem:
        raise Problem(("at",), problem.message) from None


def _headline(study: Study, expand: Expand) -> tuple[str, ...]:
    """The measures that the study asks for, or else those that its kind suggests and its fits have."""
    shown = expand(study.measures)
    families = [measure.family for measure in shown]
    asked = [measure.family for measure in shown if not measure.is_default and measure.of != "selected"]
    suggested = [name for name in offer_for(study).headline if name in families]
    return tuple(dict.fromkeys(asked or suggested or families[:1]))[:_MOST_HEADLINE_MEASURES]


def study_figures(study: Study, expand: Expand) -> dict[str, FigureLayout]:
    """The figures that the study file names, or else those of the default ones that are not too crowded."""
    if study.figures:
        return {
            name: lay_out_figure(study, FigureSpec(**keys), expand) for name, keys in study.figures.items()
        }
    layouts = {}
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
