"""Which rows a fit flags as outliers, beside those that are contaminated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simstudy.records import Floats
from simstudy.records.batch import Batch
from simstudy.records.measure import Better, Quantity, Sort


class _Flagged(NamedTuple):
    """For each fit: so many rows are `flagged`, of so many `rows`."""

    flagged: Floats
    rows: Floats


def _among_all(batch: Batch) -> _Flagged:
    flagged = batch.bits("outliers").sum(axis=1)
    return _Flagged(np.where(batch.has("outliers"), flagged, np.nan), batch.numbers("n"))


def _among_clean(batch: Batch) -> _Flagged:
    """A data set whose rows are all clean is stored with no marks."""
    everything = _among_all(batch)
    flags = batch.bits("outliers")
    clean = batch.bits("clean")
    width = min(flags.shape[1], clean.shape[1])
    flagged = (flags[:, :width] & clean[:, :width]).sum(axis=1)
    has_marks = batch.has("clean")
    return _Flagged(
        np.where(has_marks & batch.has("outliers"), flagged, everything.flagged),
        np.where(has_marks, clean.sum(axis=1), everything.rows),
    )


def _among_contaminated(batch: Batch) -> _Flagged:
    everything = _among_all(batch)
    clean = _among_clean(batch)
    return _Flagged(everything.flagged - clean.flagged, everything.rows - clean.rows)


def _share_flagged(count: Callable[[Batch], _Flagged], heading: str, rows: str, better: Better) -> Quantity:
    return Quantity(
        sort=Sort.SHARE,
        compute=lambda batch, _: np.divide(*count(batch)),
        heading=heading,
        each=f"the share of the {rows} rows that are flagged",
        meaning=f"mean share of the {rows} rows that are flagged",
        statistic="rate",
        better=better,
        trials=lambda batch, _: count(batch).rows,
    )


QUANTITIES = {
    "outlier_tpr": _share_flagged(_among_contaminated, "Outlier TPR", "contaminated", "high"),
    "outlier_fpr": _share_flagged(_among_clean, "Outlier FPR", "clean", "low"),
}
