"""Chooses how to start, by the number of rows to a variable."""

from collections.abc import Callable
from dataclasses import replace

from simstudy.estimators.compiling import Vector
from simstudy.estimators.design import Design
from simstudy.estimators.family import Family
from simstudy.estimators.starts.classic import least_squares_start
from simstudy.estimators.starts.sparse_search import SparseSearch, model_cost
from simstudy.estimators.tuning.selection import select


def starting_point(design: Design, family: Family) -> Vector:
    """The family's own start where rows abound; otherwise, whichever start leads to the best sparse model."""
    p, n = design.Z.shape
    if p <= max(n / 10, min(n / 3, 10), 1):
        return family.start(design)
    search = SparseSearch(design, family)
    search.follow_path()
    dense_starts: list[Callable[[Design], Vector]] = [least_squares_start] if n / 3 < p <= 0.9 * n else []
    if p <= 0.6 * n:  # beyond, a high-breakdown fit can always find a spurious tight half
        dense_starts.append(family.start)
    else:
        search.exchange()
    best, least = search.best, search.least_cost
    for start in dense_starts:
        coef = start(design)
        chosen = select(replace(design, Z=design.Z.copy()), coef, family, "lasso")
        if (cost := model_cost(design, chosen.residuals, len(chosen.coef), family)) < least:
            best, least = coef, cost
    return best
