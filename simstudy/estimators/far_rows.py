"""Rows that are far out in x take no part in the search at first. They join if a fit can explain them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simstudy.estimators.compiling import Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.inliers import CUTOFF, grow_inliers
from simstudy.estimators.kernels.leverage import far_cluster, remoteness
from simstudy.estimators.model import BOUNDED, SMOOTHED_LAD, Model, cost_of, improved, one_pass
from simstudy.records import Mask

# If more rows than this lie just past the cutoff for each within it, those within are there by accident.
_NEAR_MISSES_PER_HIT = 0.4
_NEAR_MISS = 3 * CUTOFF
_SLACK = 4.0  # of the criterion


def in_far_cluster(design: Design) -> Mask:
    """The rows of a minority that a gap in x separates from the others, if there is one."""
    tied = design.tied[design.columns]
    tied[: design.intercept] = 1
    return far_cluster(design.Z, tied) > 0


def first_fit_without_far_rows(design: Design) -> Model:
    """Stepwise LAD on the rows that are not far out in x. Those that are left out are always a minority."""
    cluster = in_far_cluster(design)
    remote = remoteness(design.Z) > 1
    far = cluster | remote
    if 2 * np.count_nonzero(far) >= len(far):
        far = cluster
    others = (~far).nonzero()[0]
    empty = np.zeros(len(design.Z))
    if not 2 * design.forced < len(others) < len(far):
        return improved(design, empty, SMOOTHED_LAD)
    model = improved(design.only_rows(others), empty, SMOOTHED_LAD)
    model.left_out = far
    return model


def with_far_rows(model: Model, design: Design, far: Mask | None) -> Model:
    """A fit to all rows that explains the far ones at little cost to the others, or else this model."""
    if far is None:
        return model
    # Refitting costs the other rows about 1 for each coefficient, and one more variable is allowed.
    allowance = model.size + _SLACK + math.log(len(design.y))
    for coef in _starts_on_all_rows(model, design):
        residuals = design.residuals(coef)
        sizes = np.abs(residuals[far]) / model.scale_of(residuals[~far])
        hits = np.count_nonzero(sizes <= CUTOFF)
        near_misses = np.count_nonzero(sizes <= _NEAR_MISS) - hits
        if near_misses >= _NEAR_MISSES_PER_HIT * hits:
            continue
        if coef is model.coef or cost_of(model.design, coef) < cost_of(model.design, model.coef) + allowance:
            return improved(design, coef, BOUNDED)
    return replace(model, left_out=far)


def _starts_on_all_rows(model: Model, design: Design) -> Iterator[Vector]:
    """The model as it is, grown to the far rows that it predicts, and refitted with a variable on offer."""
    yield model.coef

    kept = model.kept
    part = model.coef[kept]
    grow_inliers(design.Z[kept], design.y, part, design.exact_scale)
    grown = model.coef.copy()
    grown[kept] = part
    yield grown

    extended = model.coef.copy()
    one_pass(design, extended, SMOOTHED_LAD, 1, model.size)
    yield extended
