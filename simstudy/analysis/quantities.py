"""The number that each measure takes from each fit, for a whole batch at once. NaN stands for undefined."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.analysis.monte_carlo import Z
from simstudy.measure_names import BIAS, EXTRAS, OWN
from simstudy.records import Floats, Mask
from simstudy.store.batches import Batch


class Scores:
    """The quantities of a batch of successful fits. A variable is selected where its coefficient is not 0."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def of(self, quantity: str) -> Floats:
        if quantity.startswith(OWN):
            return self.batch.measures[quantity.removeprefix(OWN)]
        if quantity.startswith(EXTRAS):
            key = quantity.removeprefix(EXTRAS)
            return np.array([_as_number(extras.get(key)) for extras in self.batch.extras])
        with np.errstate(over="ignore", invalid="ignore"):
            if quantity.startswith(BIAS):
                return self._slope_error(int(quantity.removeprefix(BIAS)) - 1)
            return _QUANTITIES[quantity](self).astype(float)

    @cached_property
    def error(self) -> Floats:
        return self.batch.coef - self.batch.beta

    @cached_property
    def selected(self) -> Mask:
        return self.batch.coef != 0

    @cached_property
    def true(self) -> Mask:
        return self.batch.beta != 0

    @cached_property
    def misses(self) -> Mask:
        return (self.true & ~self.selected).sum(axis=1) > 0

    @cached_property
    def adds(self) -> Mask:
        return (self.selected & ~self.true).sum(axis=1) > 0

    def _slope_error(self, index: int) -> Floats:
        return self.error[:, index] if index < self.error.shape[1] else np.full(len(self.batch), np.nan)


def _as_number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) else np.nan


def _share(events: Mask, among: Mask, given: Mask | bool = True) -> Floats:
    """For each fit, the share of `among` that are `events`. Undefined if there are none, or not `given`."""
    return np.where(given, (events & among).sum(axis=1) / among.sum(axis=1), np.nan)


def _model_error(scores: Scores) -> Floats:
    errors = scores.batch.quadratic_form(scores.error)
    # Coefficients are finite, so NaN comes of overflow: a fit that diverged must count as the worst.
    return np.where(np.isnan(errors), np.inf, errors)


def _coverage(scores: Scores) -> Floats:
    stderr = scores.batch.stderr
    covered = scores.selected & (np.abs(scores.error) <= Z * stderr)
    return _share(covered, scores.true, given=(~np.isnan(stderr)).sum(axis=1) > 0)


def _outliers_found(scores: Scores) -> Floats:
    batch = scores.batch
    contaminated = ~batch.clean & (np.arange(batch.clean.shape[1]) < batch.n[:, None])
    return _share(batch.outliers, contaminated, given=batch.has_outliers)


_QUANTITIES: dict[str, Callable[[Scores], Any]] = {
    "csr": lambda s: ~s.misses & ~s.adds,
    "under": lambda s: s.misses & ~s.adds,
    "over": lambda s: ~s.misses & s.adds,
    "miss": lambda s: s.misses & s.adds,
    "me": _model_error,
    "l2": lambda s: np.sqrt(np.square(s.error).sum(axis=1)),
    "tpr": lambda s: _share(s.selected, s.true),
    "fpr": lambda s: _share(s.selected, ~s.true),
    "model_size": lambda s: s.selected.sum(axis=1),
    "empty": lambda s: ~s.selected.any(axis=1),
    "coverage": _coverage,
    "outlier_tpr": _outliers_found,
    "outlier_fpr": lambda s: _share(s.batch.outliers, s.batch.clean, given=s.batch.has_outliers),
    "seconds": lambda s: s.batch.seconds,
}
