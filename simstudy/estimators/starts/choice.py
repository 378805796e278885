"""Chooses how to start, by the number of rows to a variable."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from simstudy.estimators.compiling import Vector
from simstudy.estimators.design import Design
from simstudy.estimators.family import Family
from simstudy.estimators.starts.classic import least_squares_start
from simstudy.estimators.starts.sparse_search import SparseSearch
from simstudy.estimators.tuning.selection import select

_CHEAP = 50  # variables, up to which a start on all of them is always worth its time


def starting_point(design: Design, family: Family) -> Vector:
    """The family's own start where rows abound; otherwise, whichever start leads to the best sparse model."""
    p, n = design.Z.shape
    if p <= max(min(n / 10, 200), min(n / 3, 10), 1):
        return family.start(design)
    search = SparseSearch(design, family)
    search.follow_path()
    if p > min(_CHEAP, 0.6 * n):
        search.exchange()
    best, least = search.best, search.least_cost
    if p > 0.9 * n or (p > _CHEAP and not search.leaves_signal()):
        return best
    for start in _dense_starts(p / n, family):
        coef = start(design)
        chosen = select(replace(design, Z=design.Z.copy()), coef, family, "lasso")
        if (cost := search.cost(chosen.residuals, len(chosen.coef))) < least:
            best, least = coef, cost
    return best


def _dense_starts(crowding: float, family: Family) -> Iterator[Callable[[Design], Vector]]:
    """With few rows to a variable, a high-breakdown fit can always find a spurious tight half."""
    if crowding > 1 / 3:
        yield least_squares_start
    if crowding <= 0.6:
        yield family.start
