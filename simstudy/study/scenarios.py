"""Cross the grid, and resolve the data and the methods of each combination."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from simstudy.data.keys import content_key
from simstudy.data.laws import without_marks
from simstudy.study.calls import Calls
from simstudy.study.data_section import canonical_data
from simstudy.study.file_schema import StudyFile
from simstudy.study.grid import EXCLUDE, Combination, Filling, Grid, listed
from simstudy.study.model import Scenario
from simstudy.study.problems import Place, Problem, UnknownKey, check_label

Resolved = TypeVar("Resolved")


def expand_scenarios(file: StudyFile, grid: Grid, calls: Calls) -> tuple[Scenario, ...]:
    _check_factors_are_used(file, grid)
    exclusions = listed(file.exclude or [], (EXCLUDE,)) + listed(
        file.grid.get(EXCLUDE) or [], ("grid", EXCLUDE)
    )
    combinations = grid.combinations(exclusions)
    sections = _for_each(combinations, grid, file.data, ("data",), partial(_keyed_data, file.seed, calls))
    methods = []
    for label, given in file.methods.items():
        check_label(label, ("methods", label))
        methods.append(_for_each(combinations, grid, given, ("methods", label), partial(calls.method, label)))
    return tuple(
        Scenario(levels, *section, methods=row)
        for levels, section, row in zip(combinations, sections, zip(*methods, strict=True), strict=True)
    )


def _keyed_data(seed: int, calls: Calls, given: Any) -> tuple[dict[str, Any], str, str]:
    """A scenario's `data`, `key` and `draw_key`."""
    if isinstance(given, dict) and "use" in given:
        data, identity = calls.generator(given)
        return data, content_key(seed, identity), content_key(seed, identity)
    data = canonical_data(given)
    return data, content_key(seed, data), content_key(seed, without_marks(data))


def _check_factors_are_used(file: StudyFile, grid: Grid) -> None:
    used = grid.factors_in(file.data, ("data",)) | grid.factors_in(file.methods, ("methods",))
    for name in grid.levels:
        if name not in used:
            fix = f"Write ${name} under data or methods, or remove it."
            raise Problem(("grid", name), f"nothing uses this factor. {fix}")


def _for_each(
    combinations: list[Combination], grid: Grid, given: Any, place: Place, resolve: Callable[[Any], Resolved]
) -> list[Resolved]:
    """Resolve a part of the file for every combination, but only once for those that fill it in alike."""
    used = grid.factors_in(given, place)
    relevant = [tuple(item for item in levels.items() if item[0] in used) for levels in combinations]
    resolved = {}
    for levels in dict.fromkeys(relevant):
        filling = Filling(grid, dict(levels))
        filled = filling.fill(given, place)
        try:
            resolved[levels] = resolve(filled)
        except Problem as problem:
            where = f" (Where {', '.join(' = '.join(level) for level in levels)}.)" if levels else ""
            typed = filling.origin(problem.place)
            if isinstance(problem, UnknownKey):
                typed = (*filling.origin(problem.place[:-1]), problem.place[-1])
            raise Problem(typed, problem.message + where) from None
    return [resolved[levels] for levels in relevant]
