"""The search for a sparse model: a few starts, each improved stepwise, and one criterion to choose by."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from simstudy.estimators.compiling import Indices, Vector
from simstudy.estimators.design import Design
from simstudy.estimators.far_rows import first_fit_without_far_rows, with_far_rows
from simstudy.estimators.kernels.cholesky import leverages_of
from simstudy.estimators.kernels.columns import levelling_weights
from simstudy.estimators.kernels.inliers import grow_inliers
from simstudy.estimators.kernels.losses import Loss
from simstudy.estimators.model import (
    ROWS_PER_VARIABLE,
    SMOOTHED_LAD,
    Model,
    cost_of,
    improved,
    misfit,
    one_pass,
)
from simstudy.estimators.selection import clear_count, fit_if_clear_cut, whole_groups
from simstudy.estimators.solvers.least_squares import gram_factor
from simstudy.estimators.solvers.trimmed import PLANES_UP_TO

# Where there are many more rows than this, the search runs first on a sample of them.
_SAMPLE = 2000
_SAMPLE_PER_VARIABLE = 20
_WORTH_SAMPLING = 2.5
_SAMPLE_PER_RARE_LEVEL = 15
_FEW_FAR_ROWS = 0.01  # of the sample; with more, every one of them must be found

_LEAST_GAIN = 0.1  # of the criterion, for a later start to displace an earlier one

# There is a start on all the variables where they are no more than these.
_ALL_UP_TO = 200
_ALL_UP_TO_SHARE = 0.9  # of the rows
_ALL_IS_ENOUGH = 1 / 3  # of the rows; then no model needs to be made too large

# One cycle of making a model too large and pruning it. The sizes are shares of the largest.
_SIZES = np.array([1, 2, 3, 4, 5, 6, 8, 10, 12, 9, 6, 4, 3]) / 12
_LARGEST_SIZE = 24  # or twice the model's
_CYCLES = 8


def search(design: Design, loss: Loss, resistant: bool, start: Vector | None = None) -> Model:
    """The first model that is clear-cut and the best so far, or else the best from all the starts.

    Args:
        design: The data.
        loss: Under which variables are added and dropped.
        resistant: Whether the search has a high breakdown point.
        start: Coefficients that take the place of all the other starts.
    """
    if start is None:
        start = _start_from_a_sample(design, loss, resistant)
    if start is not None:
        return _judged(improved(design, start, loss), loss)

    if resistant:
        first = first_fit_without_far_rows(design)
    else:
        first = improved(design, np.zeros(len(design.Z)), loss)
    best = first
    least_cost = np.inf
    for coef in _starts(first, loss, resistant):
        trial = improved(first.design, coef, loss)
        cost = cost_of(first.design, trial.coef)
        if cost < least_cost - _LEAST_GAIN:
            best = _judged(with_far_rows(trial, design, first.left_out), loss)
            least_cost = cost
        if best.clear_cut:
            break
    return best


def group_numbers(design: Design, groups: Sequence[object]) -> Indices:
    """The number of each variable's group, from a label for each column of X. The intercept has 0."""
    if len(groups) != design.width:
        raise ValueError(f"groups has {len(groups)} labels, but X has {design.width} columns")
    numbers = {label: number for number, label in enumerate(groups, start=1)}
    return np.array([*(numbers[label] for label in groups), 0])[design.columns]


def in_groups(model: Model, loss: Loss, groups: Indices) -> Model:
    """The model in which the variables that share a number in `groups` are all in or all out."""
    design = model.design
    if design.forced == len(design.Z):
        return model
    coef = whole_groups(design, model.coef, model.weights(loss), groups, model.clear_cut)
    order = design.support(coef)
    return replace(model, coef=coef, order=order, size=len(order) - design.forced)


def _start_from_a_sample(design: Design, loss: Loss, resistant: bool) -> Vector | None:
    size = max(_SAMPLE, _SAMPLE_PER_VARIABLE * len(design.Z))
    if len(design.y) <= _WORTH_SAMPLING * size:
        return None
    pilot = search(_sample(design, size), loss, resistant)
    if pilot.left_out is not None and pilot.left_out.mean() >= _FEW_FAR_ROWS:
        return None
    return pilot.coef


def _sample(design: Design, size: int) -> Design:
    """One row from each of `size` equal stretches, and some more from every rare level of a factor."""
    n = len(design.y)
    rng = np.random.default_rng(0)
    rows = ((np.arange(size) + rng.random(size)) * (n / size)).astype(np.int64)
    tied = design.tied[design.columns] > 0
    tied[: design.intercept] = True
    if tied[design.intercept :].any():
        # Among indicators, a row's leverage is about one over the size of its rarest level.
        levels = design.Z[tied].clip(-1, 1)
        leverages = leverages_of(levels, gram_factor(levels, levelling_weights(levels)))
        drawn = rng.random(n) < _SAMPLE_PER_RARE_LEVEL * leverages
        rows = np.union1d(rows, drawn.nonzero()[0])
    return design.only_rows(rows)


def _starts(first: Model, loss: Loss, resistant: bool) -> Iterator[Vector]:
    """The first fit, a fit to all the variables, and models that are made too large and then pruned.

    The later ones find variables that only matter together, such as neighbours with opposite signs.
    """
    design = first.design
    p, n = design.Z.shape
    yield _or_trimmed(first) if resistant else first.coef
    if p <= min(_ALL_UP_TO_SHARE * n, _ALL_UP_TO):
        full = improved(design.with_all_forced(), np.zeros(p), SMOOTHED_LAD)
        yield _or_trimmed(full) if resistant and p <= 2 * PLANES_UP_TO else full.coef
        if p <= _ALL_IS_ENOUGH * n:
            return
    yield from _pruned_models(first, loss)


def _pruned_models(first: Model, loss: Loss) -> Iterator[Vector]:
    design = first.design
    coef = first.coef.copy()
    size = first.size
    seen = set()
    for _ in range(_CYCLES):
        largest = min(max(_LARGEST_SIZE, 2 * size), (len(design.y) - design.forced) / ROWS_PER_VARIABLE)
        entrants = math.ceil(1.5 * largest)
        for least_size in np.ceil(largest * _SIZES).astype(int).tolist():
            _, _, size = one_pass(design, coef, loss, entrants, least_size)
        choice = (coef != 0).tobytes()
        if choice in seen:
            return
        seen.add(choice)
        yield coef


def _or_trimmed(model: Model) -> Vector:
    """The better of this fit and least trimmed squares, grown to the rows that it predicts."""
    found = model.trimmed()
    if found is None:
        return model.coef
    variables, trimmed = found
    part = model.design.only(variables)
    grow_inliers(part.Z, part.y, trimmed, part.exact_scale)
    # Trimming picks the rows that suit it, which in a small sample gains about AIC's 2p by chance.
    if misfit(part, trimmed) + 2 * len(variables) >= misfit(part, model.coef[variables]):
        return model.coef
    coef = np.zeros(len(model.coef))
    coef[variables] = trimmed
    return coef


def _judged(model: Model, loss: Loss) -> Model:
    """The model of the clear variables alone if they are all that matters, and else the model as it is."""
    design = model.design
    candidates = len(design.Z) - design.forced
    if not candidates:
        return replace(model, clear_cut=True)
    evidence = model.evidence.tolist()
    clear = clear_count(evidence, model.size, len(design.y), candidates)
    if not clear:
        return model
    kept = model.leading(design.forced + clear)
    part = fit_if_clear_cut(design, kept, model.weights(loss), max(evidence[clear:], default=0.0))
    if part is None:
        return model
    coef = np.zeros(len(design.Z))
    coef[kept] = part
    return Model(design, coef, model.order, model.evidence, clear, model.left_out, clear_cut=True)
