"""Checks a table's keys against its study, and settles what goes down the side and along the top."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from simstudy.errors import InputError, unknown
from simstudy.records.measure import Measure
from simstudy.study.grid import find_label
from simstudy.study.measures import UnknownMeasure, find_measure, stored_measures
from simstudy.study.model import MEASURE, METHOD, Scenario, Study
from simstudy.study.problems import Problem
from simstudy.study.quantities import named_quantities
from simstudy.study.schema import MAIN_TABLE, TableSpec
from simstudy.study.validation import validate

Expand = Callable[[Sequence[Measure]], list[Measure]]
"""Puts a measure's components in its place. Only the stored fits tell what they are."""


class Solve(NamedTuple):
    """A table of the `factor`'s level at which the measure reaches `target`. `positions` has the levels."""

    factor: str
    target: float
    positions: dict[str, float]


@dataclass(frozen=True)
class Layout:
    """What a table shows, and where. Its axes are the factors, `method` and `measure`.

    Attributes:
        rows: The axes down the side, the outermost first.
        columns: The axes along the top.
        fixed: The axes that `where` holds at one level, which the caption names.
        over: The factors that are reduced, each with how.
        solve: The factor that is solved for, if any.
        levels: The labels that are shown of each axis.
        scenarios: The scenarios behind the numbers.
        measures: The measures, by name.
        bold: The names of those whose best methods are marked.
        digits: The decimals of those for which the table states them.
        sort: The measures that order the methods.
        baseline: The method that the others are compared with.
    """

    rows: tuple[str, ...]
    columns: tuple[str, ...]
    fixed: tuple[str, ...]
    over: dict[str, str]
    solve: Solve | None
    levels: dict[str, tuple[str, ...]]
    scenarios: tuple[Scenario, ...]
    measures: dict[str, Measure]
    bold: frozenset[str]
    digits: dict[str, int]
    sort: list[Measure]
    baseline: str | None

    @property
    def reduced(self) -> list[str]:
        """The factors whose levels make one number together."""
        return [*self.over, self.solve.factor] if self.solve else list(self.over)


class _Axes(NamedTuple):
    """What `rows` or `columns` lists: axes, and any measures that it names in place of `measure`."""

    axes: tuple[str, ...]
    measures: list[str]


def table_specs(study: Study) -> dict[str, TableSpec]:
    """The main table, which every study has, and then the study file's others."""
    specs = {name: TableSpec.model_validate(keys) for name, keys in study.tables.items()}
    return {MAIN_TABLE: TableSpec()} | specs


def lay_out_table(study: Study, spec: TableSpec, expand: Expand = list) -> Layout:
    """Check a table's keys against its study. Raises a Problem whose place is the key at fault.

    Args:
        study: The study.
        spec: The table's keys.
        expand: Puts a measure's components in its place, once the stored fits tell what they are.
    """
    down = _read_axes(study, "rows", spec.rows)
    across = _read_axes(study, "columns", spec.columns)
    shown = {measure.name: measure for measure in expand(_chosen_measures(study, spec, down, across))}
    baseline = _baseline(spec, study)
    levels = _levels(study, spec, baseline) | {MEASURE: tuple(shown)}
    _check_places(study, spec, down.axes, across.axes)
    _check_worst(spec, shown)
    sort = [] if spec.sort is None else expand([_measure(study, "sort", spec.sort)])
    _check_mean_of_worst(spec, [*shown.values(), *sort])
    placed = (*down.axes, *across.axes, *spec.over, *spec.solve)
    unplaced = [axis for axis in levels if axis not in placed]
    fixed = tuple(axis for axis in unplaced if axis in spec.where and len(levels[axis]) == 1)
    rows, columns = _placed(down.axes, across.axes, [axis for axis in unplaced if axis not in fixed])
    if MEASURE in unplaced and len(shown) == 1 and len(columns) > 1:
        columns = tuple(axis for axis in columns if axis != MEASURE)  # the caption names it, once
    return Layout(
        rows=rows,
        columns=columns,
        fixed=fixed,
        over=dict(spec.over),
        solve=_solve(study, spec, levels),
        levels=levels,
        scenarios=_scenarios(study, levels, spec),
        measures=shown,
        bold=_bold(study, spec, shown),
        digits=_digits(study, spec, shown),
        sort=sort,
        baseline=baseline,
    )


def changed_spec(spec: TableSpec, keys: Mapping[str, Any]) -> TableSpec:
    """`spec` with `keys` in place of its own, and without those of its own that would contradict them."""
    given = validate(TableSpec, dict(keys))
    newly_placed = given.rows + given.columns
    newly_reduced = [*given.over, *given.solve]
    implied: dict[str, Any] = {
        "rows": tuple(axis for axis in spec.rows if axis not in newly_reduced),
        "columns": tuple(axis for axis in spec.columns if axis not in newly_reduced),
    }
    if newly_placed:
        implied = {"rows": (), "columns": ()}
    taken = (*newly_placed, *newly_reduced)
    implied["over"] = {factor: how for factor, how in spec.over.items() if factor not in taken}
    implied["solve"] = {factor: target for factor, target in spec.solve.items() if factor not in taken}
    if given.baseline is not None or given.solve:
        implied["bold"] = False
        if spec.brackets == "sd":
            implied["brackets"] = None
    if given.solve:
        implied |= {"sort": None, "baseline": None, "compare": None, "digits": None}
    stated = {key: getattr(given, key) for key in keys}
    return spec.model_copy(update=implied | stated | {"where": spec.where | given.where})


def find_shown_measure(study: Study, name: str) -> Measure:
    """A measure whose values are at hand. Raises InputError for one that no run has been asked to compute."""
    measure = find_measure(study, name)
    if measure.stored and measure.source not in {each.source for each in stored_measures(study)}:
        raise InputError(
            f"{name} is computed by a run. List it under measures and run, which refits nothing."
        )
    return measure


def level_numbers(levels: Mapping[str, Any]) -> dict[str, float] | None:
    """Each level's number, or None where the levels are not all finite numbers."""
    numbers = {}
    for label, value in levels.items():
        if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
            return None
        numbers[label] = float(value)
    return numbers


def _measure(study: Study, key: str, name: str) -> Measure:
    try:
        return find_shown_measure(study, name)
    except InputError as error:
        raise Problem((key,), str(error)) from None


def _read_axes(study: Study, key: str, names: Sequence[str]) -> _Axes:
    axes = [*study.axes, MEASURE]
    measures = [name for name in names if name not in axes]
    for name in measures:
        try:
            find_shown_measure(study, name)
        except UnknownMeasure:
            known = [*axes, *(measure.name for measure in study.measures), *named_quantities(study)]
            raise Problem((key,), unknown("factor or measure", name, dict.fromkeys(known))) from None
        except InputError as error:
            raise Problem((key,), str(error)) from None
    in_order = [name if name in axes else MEASURE for name in names]
    return _Axes(tuple(dict.fromkeys(in_order)), measures)


def _chosen_measures(study: Study, spec: TableSpec, down: _Axes, across: _Axes) -> Sequence[Measure]:
    if spec.measures and (down.measures or across.measures):
        raise Problem(("measures",), "the measures are named among the rows or columns already")
    names = spec.measures or down.measures or across.measures
    measures = [_measure(study, "measures", name) for name in names]
    if not spec.solve:
        return measures or study.measures
    measures = measures or [measure for measure in study.measures if not measure.is_default]
    if len(measures) != 1:
        raise Problem(("solve",), "this is for a table of one measure. Name it under measures.")
    return measures


def _check_places(study: Study, spec: TableSpec, rows: tuple[str, ...], columns: tuple[str, ...]) -> None:
    for axis in rows:
        if axis in columns:
            raise Problem(("columns",), f"'{axis}' is among the rows already")
    for key in ("over", "solve"):
        for factor in getattr(spec, key):
            if factor not in study.factors:
                raise Problem((key,), unknown("factor", factor, study.factors))
            if factor in rows + columns:
                raise Problem((key,), f"'{factor}' has a place among the rows or columns")


def _check_worst(spec: TableSpec, shown: Mapping[str, Measure]) -> None:
    if "worst" not in spec.over.values():
        return
    for name, measure in shown.items():
        if measure.better is None:
            advice = "Leave it out, use max or min, or give the measure a `better`."
            raise Problem(("over",), f"'{name}' has no best value, and so no worst. {advice}")


def _check_mean_of_worst(spec: TableSpec, measures: Sequence[Measure]) -> None:
    """Worst biases of -2 and 2 would have the mean 0, which looks perfect."""
    reductions = list(spec.over.values())
    if "worst" not in reductions or "mean" not in reductions[reductions.index("worst") :]:
        return
    for measure in measures:
        if isinstance(measure.better, float):
            raise Problem(
                ("over",),
                f"the worst values of '{measure.name}' may lie on both sides of {measure.better:g}, "
                "and would cancel in a mean. Take the worst over both factors, or use max or min for worst.",
            )


def _solve(study: Study, spec: TableSpec, levels: Mapping[str, Sequence[str]]) -> Solve | None:
    if not spec.solve:
        return None
    [(factor, target)] = spec.solve.items()
    positions = level_numbers({label: study.factors[factor][label] for label in levels[factor]})
    if positions is None or len(set(positions.values())) < max(len(positions), 2):
        raise Problem(("solve",), f"'{factor}' needs two or more levels that are different numbers")
    if factor in spec.over:
        raise Problem(("solve",), f"'{factor}' is reduced by over already")
    conflicts = {
        "baseline": spec.baseline,
        "bold": spec.bold,
        "sort": spec.sort,
        "brackets": spec.brackets == "sd",
    }
    for key, is_set in conflicts.items():
        if is_set:
            raise Problem((key,), f"this is for values of a measure, and with solve the table shows {factor}")
    return Solve(factor, target, positions)


def _placed(
    rows: tuple[str, ...], columns: tuple[str, ...], rest: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The rows and the columns, with a place for the axes that the table's keys leave out."""
    if rows and not columns:
        return rows, tuple(rest)
    rows += tuple(axis for axis in rest if axis != MEASURE)
    if MEASURE in rest:
        columns += (MEASURE,)
    return rows, columns


def _levels(study: Study, spec: TableSpec, baseline: str | None) -> dict[str, tuple[str, ...]]:
    """The labels to show of each factor and of `method`."""
    axes = study.axes
    levels = {axis: tuple(labels) for axis, labels in axes.items()}
    for axis, wanted in spec.where.items():
        if axis not in axes:
            raise Problem(("where",), unknown("factor", axis, axes))
        if not wanted:
            raise Problem(("where",), f"no level of '{axis}' is listed")
        levels[axis] = tuple(dict.fromkeys(_level("where", axis, name, axes[axis]) for name in wanted))
    levels[METHOD] = tuple(method for method in levels[METHOD] if method != baseline)
    if not levels[METHOD]:
        raise Problem(("baseline",), f"no other method is left to compare with '{baseline}'")
    return levels


def _level(key: str, axis: str, name: str, labels: dict[str, Any]) -> str:
    label = find_label(labels, name)
    if label is None:
        raise Problem((key,), unknown(METHOD if axis == METHOD else f"level of {axis} called", name, labels))
    return label


def _scenarios(study: Study, levels: Mapping[str, Sequence[str]], spec: TableSpec) -> tuple[Scenario, ...]:
    kept = study.scenarios
    for factor in spec.where.keys() - {METHOD}:
        wanted = set(levels[factor])
        kept = tuple(scenario for scenario in kept if scenario.levels[factor] in wanted)
    if not kept:
        raise Problem(("where",), "the grid excludes every scenario with these levels")
    return kept


def _baseline(spec: TableSpec, study: Study) -> str | None:
    if spec.baseline is None:
        if spec.compare is not None:
            methods = ", ".join(study.method_labels)
            raise Problem(("compare",), f"a {spec.compare} needs a baseline, one of: {methods}")
        return None
    if spec.brackets == "sd":
        raise Problem(("brackets",), "a comparison has no SD over the replications. Use mcse or interval")
    return _level("baseline", METHOD, spec.baseline, study.axes[METHOD])


def _bold(study: Study, spec: TableSpec, shown: Mapping[str, Measure]) -> frozenset[str]:
    if spec.bold and spec.baseline is not None:
        raise Problem(("bold",), "a table of comparisons has no bold; its intervals say what differs")
    if isinstance(spec.bold, bool):
        return frozenset(name for name in shown if spec.bold and not _why_no_best(shown[name], spec))
    for name in spec.bold:
        reason = _why_no_best(_measure(study, "bold", name), spec)
        if reason:
            raise Problem(("bold",), f"'{name}' {reason}")
    return frozenset(name for name, measure in shown.items() if {name, measure.family} & set(spec.bold))


def _why_no_best(measure: Measure, spec: TableSpec) -> str:
    if measure.better is None:
        return "has no best value (a measure can say better: low or high)"
    if isinstance(measure.better, float) and {"max", "min"} & set(spec.over.values()):
        return "has an ideal value, so its largest or smallest is no worst case. Reduce it by worst"
    return ""


def _digits(study: Study, spec: TableSpec, shown: Mapping[str, Measure]) -> dict[str, int]:
    if isinstance(spec.digits, int):
        return dict.fromkeys(shown, spec.digits)
    given = {_measure(study, "digits", name).name: digits for name, digits in (spec.digits or {}).items()}
    of_families = {name: given[measure.family] for name, measure in shown.items() if measure.family in given}
    return of_families | given
