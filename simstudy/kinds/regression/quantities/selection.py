"""Which variables a fit selects, beside the true ones.

A variable is true where its slope is not 0. It is selected where the fit's `selected` says so, or else where
its coefficient is not exactly 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simstudy.kinds.regression.quantities.slopes import without_truth
from simstudy.records import Floats, Mask
from simstudy.records.batch import Batch
from simstudy.records.measure import Better, Caution, Quantity, Sort
from simstudy.study.model import DataSection

_NEARLY_ZERO = 1e-12


class Counts(NamedTuple):
    """How many variables are of each sort, in each fit.

    Attributes:
        hits: The true variables that are selected.
        missed: The true variables that are not.
        added: The other variables that are selected.
        omitted: The other variables that are not.
    """

    hits: Floats
    missed: Floats
    added: Floats
    omitted: Floats


def _selected(batch: Batch) -> Mask:
    stated = batch.vectors("selected")
    return (stated if stated.size else batch.vectors("coef")) != 0


def _counts(batch: Batch) -> Counts | None:
    """Several quantities need these, so the batch remembers them."""
    if "counts" not in batch.memo:
        selected = _selected(batch)
        if not selected.size:
            return None
        true = batch.vectors("beta") != 0
        hits = np.count_nonzero(selected & true, axis=1).astype(float)
        missed = np.count_nonzero(true, axis=1) - hits
        added = np.count_nonzero(selected, axis=1) - hits
        omitted = selected.shape[1] - hits - missed - added
        batch.memo["counts"] = Counts(hits, missed, added, omitted)
    return batch.memo["counts"]


def _of_counts(function: Callable[[Counts], Any]) -> Callable[..., Any]:
    def compute(batch: Batch, _: DataSection) -> Any:
        counts = _counts(batch)
        return {} if counts is None else function(counts)

    return compute


def _of_selected(function: Callable[[Mask], Any]) -> Callable[..., Any]:
    def compute(batch: Batch, _: DataSection) -> Any:
        selected = _selected(batch)
        return function(selected) if selected.size else {}

    return compute


def _selects_by_rounding(batch: Batch, _: DataSection) -> Any:
    sizes = np.abs(batch.vectors("coef"))
    if not sizes.size or batch.vectors("selected").size:
        return {}
    largest_true = np.abs(batch.vectors("beta")).max(axis=1, initial=0)
    largest = np.maximum(sizes.max(axis=1), largest_true)
    return ((sizes > 0) & (sizes < _NEARLY_ZERO * largest[:, None])).any(axis=1)


_ROUNDING = Caution(
    _selects_by_rounding,
    "had a coefficient under 1e-12 of the largest, which counts as selected since it is not exactly 0",
)


def _number(function: Callable[[Counts], Any], heading: str, what: str, better: Better) -> Quantity:
    return Quantity(
        sort=Sort.NUMBER,
        compute=_of_counts(function),
        heading=heading,
        each=f"the {what}",
        meaning=f"mean {what}",
        better=better,
        refuses=without_truth,
        caution=_ROUNDING,
    )


def _outcome(function: Callable[[Counts], Any], heading: str, they_do: str, better: Better) -> Quantity:
    return replace(
        _number(function, heading, "", better),
        sort=Sort.OUTCOME,
        each=f"whether fits {they_do}",
        meaning=f"share of fits that {they_do}",
        statistic="rate",
    )


def _share(
    function: Callable[[Counts], Any],
    trials: Callable[[Counts], Any],
    heading: str,
    what: str,
    better: Better,
) -> Quantity:
    quantity = _number(function, heading, what, better)
    return replace(quantity, sort=Sort.SHARE, statistic="rate", trials=_of_counts(trials))


def _true(counts: Counts) -> Floats:
    return counts.hits + counts.missed


def _others(counts: Counts) -> Floats:
    return counts.added + counts.omitted


def _size(counts: Counts) -> Floats:
    return counts.hits + counts.added


def _f1(counts: Counts) -> Floats:
    return np.where(_true(counts) > 0, 2 * counts.hits / (_true(counts) + _size(counts)), np.nan)


def _matthews(counts: Counts) -> Floats:
    unselected = counts.omitted + counts.missed
    spread = np.sqrt(_size(counts) * _true(counts) * _others(counts) * unselected)
    agreement = counts.hits * counts.omitted - counts.added * counts.missed
    correlation = np.where(spread > 0, agreement / spread, 0)
    return np.where((_true(counts) > 0) & (_others(counts) > 0), correlation, np.nan)


def _variables(data: DataSection) -> Sequence[str]:
    return data.names or _positions(data.spec.get("d", 0))


def _positions(d: int) -> list[str]:
    return [str(position) for position in range(1, d + 1)]


def _each_selected(batch: Batch, data: DataSection) -> dict[str, Mask]:
    selected = _selected(batch)
    names = data.names or _positions(selected.shape[1])
    return dict(zip(names, selected.T, strict=False))


QUANTITIES = {
    "csr": _outcome(
        lambda counts: (counts.missed == 0) & (counts.added == 0),
        "CSR",
        "select exactly the true variables",
        "high",
    ),
    "under": _outcome(
        lambda counts: (counts.missed > 0) & (counts.added == 0),
        "Under",
        "miss a true variable and add none",
        "low",
    ),
    "over": _outcome(
        lambda counts: (counts.missed == 0) & (counts.added > 0),
        "Over",
        "keep every true variable and add another",
        "low",
    ),
    "miss": _outcome(
        lambda counts: (counts.missed > 0) & (counts.added > 0),
        "Miss",
        "miss a true variable and add another",
        "low",
    ),
    "sure_screening": _outcome(
        lambda counts: counts.missed == 0, "Sure screening", "select every true variable", "high"
    ),
    "tpr": _share(
        lambda counts: counts.hits / _true(counts),
        _true,
        "TPR",
        "share of the true variables that are selected",
        "high",
    ),
    "fnr": _share(
        lambda counts: counts.missed / _true(counts),
        _true,
        "FNR",
        "share of the true variables that are missed",
        "low",
    ),
    "fpr": _share(
        lambda counts: counts.added / _others(counts),
        _others,
        "FPR",
        "share of the other variables that are selected",
        "low",
    ),
    "fdr": _share(
        lambda counts: counts.added / np.maximum(_size(counts), 1),
        lambda counts: _size(counts) + 1,
        "FDR",
        "share of the selected variables that are not true, 0 for an empty model",
        "low",
    ),
    "f1": _share(
        _f1, lambda counts: _true(counts) + _size(counts), "F1", "F1 score of the selection", "high"
    ),
    "mcc": _number(_matthews, "MCC", "Matthews correlation of the selection with the truth", "high"),
    "correct_zeros": _number(
        lambda counts: counts.omitted,
        "Correct zeros",
        "number of zero slopes that are estimated as 0",
        "high",
    ),
    "incorrect_zeros": _number(
        lambda counts: counts.missed,
        "Incorrect zeros",
        "number of nonzero slopes that are estimated as 0",
        "low",
    ),
    "model_size": Quantity(
        sort=Sort.NUMBER,
        compute=_of_selected(lambda selected: selected.sum(axis=1)),
        heading="Size",
        each="the number of selected variables",
        meaning="mean number of selected variables",
        caution=_ROUNDING,
    ),
    "empty": Quantity(
        sort=Sort.OUTCOME,
        compute=_of_selected(lambda selected: ~selected.any(axis=1)),
        heading="Empty",
        each="whether no variable is selected",
        meaning="share of fits that select no variable",
        statistic="rate",
        caution=_ROUNDING,
    ),
    "selected": Quantity(
        sort=Sort.OUTCOME,
        compute=_each_selected,
        heading="Selected",
        each="whether the variable is selected",
        meaning="share of fits that select the variable",
        statistic="rate",
        components=_variables,
        caution=_ROUNDING,
    ),
}
