"""Checks a table's keys against its study, and settles what goes down the side and along the top."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.records.measure import Measure
from simstudy.study.grid import find_label
from simstudy.study.measures import find_measure, quantities, stored_measures
from simstudy.study.model import MEASURE, METHOD, Scenario, Study
from simstudy.study.problems import Problem
from simstudy.study.schema import MAIN_TABLE, TableSpec
from simstudy.study.validation import validate

Expand = Callable[[Sequence[Measure]], list[Measure]]
"""Puts a measure's components in its place. Only the stored fits tell what they are."""


@dataclass(frozen=True)
class Layout:
    """A table's axes, which are the factors, `method` and `measure`, and the `levels` shown of each.

    An axis in neither `rows` nor `columns` is reduced `over`, or `fixed` at one level by `where`, or it is
    the only measure.
    """

    rows: tuple[str, ...]
    columns: tuple[str, ...]
    fixed: tuple[str, ...]
    over: dict[str, str]
    levels: dict[str, tuple[str, ...]]
    scenarios: tuple[Scenario, ...]
    measures: dict[str, Measure]
    bold: frozenset[str]
    digits: dict[str, int]
    sort: list[Measure]
    baseline: str | None


def table_specs(study: Study) -> dict[str, TableSpec]:
    """The main table, which every study has, and then the study file's others."""
    return {MAIN_TABLE: TableSpec()} | {
        name: TableSpec.model_validate(keys) for name, keys in study.tables.items()
    }


def lay_out_table(study: Study, spec: TableSpec, expand: Expand = list) -> Layout:
    """Raises a Problem whose place is the key at fault."""
    rows, in_rows = _read_axes(study, "rows", spec.rows)
    columns, in_columns = _read_axes(study, "columns", spec.columns)
    if both := [axis for axis in rows if axis in columns]:
        raise Problem(("columns",), f"'{both[0]}' is among the rows already")
    if spec.measures and (in_rows or in_columns):
        raise Problem(("measures",), "the measures are named among the rows or columns already")
    named = [_measure(study, "measures", name) for name in spec.measures or in_rows or in_columns]
    shown = {measure.name: measure for measure in expand(named or study.measures)}
    levels = _filtered({**study.factors, METHOD: dict.fromkeys(study.method_labels)}, spec.where) | {
        MEASURE: tuple(shown)
    }
    baseline = _baseline(spec, study)
    if baseline is not None:
        levels[METHOD] = tuple(method for method in levels[METHOD] if method != baseline)
        if not levels[METHOD]:
            raise Problem(("baseline",), f"no other method is left to compare with '{baseline}'")
    for factor in spec.over:
        if factor not in study.factors:
            raise Problem(("over",), unknown("factor", factor, study.factors))
        if factor in rows + columns:
            raise Problem(("over",), f"'{factor}' has a place among the rows or columns")
    unplaced = [axis for axis in levels if axis not in (*rows, *columns, *spec.over)]
    fixed = tuple(axis for axis in unplaced if axis in spec.where and len(levels[axis]) == 1)
    rows, columns = _placed(rows, columns, [axis for axis in unplaced if axis not in fixed])
    if MEASURE in unplaced and len(shown) == 1 and len(columns) > 1:
        columns = tuple(axis for axis in columns if axis != MEASURE)  # The caption names it, once.
    return Layout(
        rows=rows,
        columns=columns,
        fixed=fixed,
        over=dict(spec.over),
        levels=levels,
        scenarios=_scenarios(study, levels, spec),
        measures=shown,
        bold=_bold(study, spec, shown),
        digits=_digits(study, spec, shown),
        sort=[] if spec.sort is None else expand([_measure(study, "sort", spec.sort)]),
        baseline=baseline,
    )


def changed_spec(spec: TableSpec, keys: Mapping[str, Any]) -> TableSpec:
    """`spec` with `keys` in place of its own. What it says that the new keys leave no room for is dropped."""
    given = validate(TableSpec, dict(keys))
    changes = {key: getattr(given, key) for key in keys} | {"where": spec.where | given.where}
    if given.rows or given.columns:
        over = {factor: how for factor, how in spec.over.items() if factor not in given.rows + given.columns}
        changes = {"rows": (), "columns": (), "over": over} | changes
    for axes in ("rows", "columns"):
        changes.setdefault(axes, tuple(axis for axis in getattr(spec, axes) if axis not in given.over))
    if given.baseline is not None:
        changes = {"bold": False, "brackets": None if spec.brackets == "sd" else spec.brackets} | changes
    return spec.model_copy(update=changes)


def _scenarios(study: Study, levels: Mapping[str, Sequence[str]], spec: TableSpec) -> tuple[Scenario, ...]:
    kept = study.scenarios
    for factor in spec.where.keys() - {METHOD}:
        wanted = set(levels[factor])
        kept = tuple(scenario for scenario in kept if scenario.levels[factor] in wanted)
    if not kept:
        raise Problem(("where",), "the grid excludes every scenario with these levels")
    return kept


def _measure(study: Study, key: str, name: str) -> Measure:
    try:
        measure = find_measure(study, name)
    except InputError as error:
        raise Problem((key,), str(error)) from None
    if isinstance(measure.quantity.compute, str) and measure.source not in {
        each.source for each in stored_measures(study)
    }:
        raise Problem(
            (key,),
            f"{name} is computed by a run. List it under measures and run again, which refits nothing.",
        )
    return measure


def _read_axes(study: Study, key: str, names: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """The axes that `names` lists, and the measures that it names in place of `measure`."""
    axes = [*study.factors, METHOD, MEASURE]
    measures = [name for name in names if name not in axes]
    for name in measures:
        try:
            _measure(study, key, name)
        except Problem as problem:
            if not problem.message.startswith("there is no measure"):
                raise
            known = dict.fromkeys([*axes, *(measure.name for measure in study.measures), *quantities(study)])
            raise Problem((key,), unknown("factor or measure", name, known)) from None
    return tuple(dict.fromkeys(name if name in axes else MEASURE for name in names)), measures


def _placed(
    rows: tuple[str, ...], columns: tuple[str, ...], rest: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Give a place to the axes that the table's keys leave out."""
    if rows and not columns:
        return rows, tuple(rest)
    left = tuple(axis for axis in rest if axis != MEASURE)
    return (*rows, *left), (*columns, *(axis for axis in rest if axis == MEASURE))


def _filtered(
    levels: Mapping[str, dict[str, Any]], where: Mapping[str, Sequence[str]]
) -> dict[str, tuple[str, ...]]:
    kept = {axis: tuple(labels) for axis, labels in levels.items()}
    for axis, wanted in where.items():
        if axis not in levels:
            raise Problem(("where",), unknown("factor", axis, levels))
        if not wanted:
            raise Problem(("where",), f"no level of '{axis}' is listed")
        kept[axis] = tuple(dict.fromkeys(_level("where", axis, name, levels[axis]) for name in wanted))
    return kept


def _level(key: str, axis: str, name: str, labels: dict[str, Any]) -> str:
    if (label := find_label(labels, name)) is None:
        raise Problem((key,), unknown(METHOD if axis == METHOD else f"level of {axis} called", name, labels))
    return label


def _baseline(spec: TableSpec, study: Study) -> str | None:
    if spec.baseline is None:
        if spec.compare is not None:
            raise Problem(
                ("compare",), f"a {spec.compare} needs a baseline, one of: {', '.join(study.method_labels)}"
            )
        return None
    if spec.brackets == "sd":
        raise Problem(("brackets",), "a comparison has no SD over the replications. Use mcse or interval")
    return _level("baseline", METHOD, spec.baseline, dict.fromkeys(study.method_labels))


def _bold(study: Study, spec: TableSpec, shown: Mapping[str, Measure]) -> frozenset[str]:
    if spec.bold and spec.baseline is not None:
        raise Problem(("bold",), "a table of comparisons has no bold; its intervals say what differs")
    if isinstance(spec.bold, bool):
        return frozenset(name for name in shown if spec.bold and shown[name].better is not None)
    for name in spec.bold:
        if _measure(study, "bold", name).better is None:
            raise Problem(("bold",), f"'{name}' has no best value (a measure can say better: low or high)")
    return frozenset(name for name, measure in shown.items() if {name, measure.family} & set(spec.bold))


def _digits(study: Study, spec: TableSpec, shown: Mapping[str, Measure]) -> dict[str, int]:
    if isinstance(spec.digits, int):
        return dict.fromkeys(shown, spec.digits)
    given = {_measure(study, "digits", name).name: digits for name, digits in (spec.digits or {}).items()}
    return {name: given[measure.family] for name, measure in shown.items() if measure.family in given} | given
