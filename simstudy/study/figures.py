"""Which scenarios and methods each figure of a study shows where."""

import itertools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from simstudy.errors import unknown
from simstudy.records.measure import Measure
from simstudy.study import limits
from simstudy.study.kinds import find_kind
from simstudy.study.model import METHOD, Scenario, Study
from simstudy.study.problems import Problem
from simstudy.study.schema import FigureSpec, TableSpec
from simstudy.study.tables import Expand, lay_out_table

_DEFAULT_PANELS = 12
_DEFAULT_BARS = 60
_UNUSED_KEYS = {
    "line": (),
    "distribution": ("at", "baseline"),
    "selection": ("at", "baseline", "measures", "log"),
    "nested_loop": ("at", "x"),
    "frequencies": ("at", "x", "baseline", "log"),
    "zip": ("at", "x", "baseline", "log", "series"),
}
_OWN_MEASURES = {"selection": "csr", "frequencies": "selected", "zip": "coverage"}


@dataclass(frozen=True)
class FigureLayout:
    """`levels` has the labels shown of each factor and of `method`; each axis but `series` is `along` the
    horizontal axis or splits the figure into `panels`. `positions` has the numbers of the levels along it."""

    spec: FigureSpec
    levels: dict[str, tuple[str, ...]]
    scenarios: tuple[Scenario, ...]
    measures: tuple[Measure, ...]
    along: tuple[str, ...]
    panels: tuple[dict[str, str], ...]
    positions: dict[str, float] | None
    at: Measure | None
    baseline: str | None


def lay_out_figure(study: Study, spec: FigureSpec, expand: Expand = list) -> FigureLayout:
    """Raises a Problem whose place is the key at fault."""
    for key in spec.model_fields_set.intersection(_UNUSED_KEYS[spec.kind]):
        raise Problem((key,), f"a {spec.kind} figure does not use this key. Remove it.")
    names = spec.measures or (_OWN_MEASURES.get(spec.kind) or _headline(study, expand)[0],)
    table = lay_out_table(study, TableSpec(measures=names, where=spec.where, baseline=spec.baseline), expand)
    measures = tuple(table.measures.values())
    _check_measures(spec, measures)
    levels = {axis: table.levels[axis] for axis in (*study.factors, METHOD)}
    if spec.series not in levels:
        raise Problem(("series",), unknown("factor", spec.series, levels))
    along = (
        () if "x" in _UNUSED_KEYS[spec.kind] and spec.kind != "nested_loop" else _along(study, spec, levels)
    )
    rest = [axis for axis in levels if axis not in along and (axis != spec.series or spec.kind == "zip")]
    panels = [
        dict(zip(rest, row, strict=True)) for row in itertools.product(*(levels[axis] for axis in rest))
    ]
    if (count := len(panels) * (1 if spec.kind == "frequencies" else len(measures))) > limits.PANELS:
        fix = "Choose levels with where, or use kind: nested_loop."
        raise Problem((), f"this figure has {count} panels, and the limit is {limits.PANELS}. {fix}")
    return FigureLayout(
        spec=spec,
        levels=levels,
        scenarios=table.scenarios,
        measures=measures,
        along=along,
        panels=tuple(panels),
        positions=_positions(study.factors[along[0]], spec.x or "") if len(along) == 1 else None,
        at=None if spec.at is None else _measure_at(study, spec.at),
        baseline=table.baseline,
    )


def _check_measures(spec: FigureSpec, measures: Sequence[Measure]) -> None:
    for measure in measures:
        if spec.kind == "zip" and (measure.of != "coverage" or not measure.quantity.components):
            raise Problem(
                (),
                "a zip figure shows the coverage of estimands. In a regression, name some: estimands: [1].",
            )
        if spec.kind == "frequencies" and not (measure.quantity.components or measure.is_own):
            raise Problem(
                ("measures",), f"{measure.name} has one value, and this figure shows one for each variable."
            )


def _along(study: Study, spec: FigureSpec, levels: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    free = [factor for factor in study.factors if factor != spec.series]
    if spec.x is not None:
        factor = spec.x.partition(".")[0]
        if factor not in free:
            raise Problem(("x",), unknown("factor", factor, free))
        return (factor,)
    varying = [factor for factor in free if len(levels[factor]) > 1]
    if spec.kind == "nested_loop":
        return tuple(varying or free[:1])
    # The likeliest axis is numeric, and then the longest.
    ranked = sorted(
        varying or free, key=lambda name: (not _positions(study.factors[name], ""), -len(levels[name]))
    )
    return tuple(ranked[:1])


def _positions(levels: dict[str, Any], x: str) -> dict[str, float] | None:
    """Each level's number, or None where the levels are not all numbers."""
    keys = x.split(".")[1:]
    for key in keys:
        levels = {
            label: value.get(key) if isinstance(value, dict) else None for label, value in levels.items()
        }
    if not (others := [label for label, value in levels.items() if not _is_finite_number(value)]):
        return {label: float(value) for label, value in levels.items()}
    if keys:
        raise Problem(("x",), f"the level {others[0]} has no number under {'.'.join(keys)}.")
    return None


def _is_finite_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _measure_at(study: Study, name: str) -> Measure:
    try:
        return lay_out_table(study, TableSpec(measures=(name,))).measures[name]
    except Problem as problem:
        raise Problem(("at",), problem.message) from None


def _kinds_figures(study: Study, expand: Expand) -> dict[str, dict[str, Any]]:
    return find_kind(study.kind).default_figures([measure.family for measure in expand(study.measures)])


def _headline(study: Study, expand: Expand) -> tuple[str, ...]:
    return tuple(next(iter(_kinds_figures(study, expand).values()))["measures"])


def study_figures(study: Study, expand: Expand) -> dict[str, FigureLayout]:
    """Without a `figures` key: panels where they are few, and nested loops otherwise."""
    if study.figures:
        return {
            name: lay_out_figure(study, FigureSpec(**keys), expand) for name, keys in study.figures.items()
        }
    varying = sum(len(levels) > 1 for levels in study.factors.values())
    headline, (_, *others) = _headline(study, expand), _kinds_figures(study, expand).items()
    figures = {"overview": FigureSpec(kind="nested_loop", measures=headline)} if varying > 1 else {}
    figures |= {"trend": FigureSpec(measures=headline if varying < 3 else headline[:1])} if varying else {}
    figures |= {name: FigureSpec(**keys) for name, keys in others}
    return {name: layout for name, spec in figures.items() if (layout := _if_compact(study, spec, expand))}


def _if_compact(study: Study, spec: FigureSpec, expand: Expand) -> FigureLayout | None:
    try:
        layout = lay_out_figure(study, spec, expand)
    except Problem:
        return None
    marks = math.prod(len(layout.levels[axis]) for axis in (*layout.along, METHOD))
    marks = len(layout.measures) if spec.kind == "frequencies" else marks
    compact = len(layout.panels) <= _DEFAULT_PANELS and (
        spec.kind in ("line", "nested_loop") or marks <= _DEFAULT_BARS
    )
    return layout if compact else None
