"""What is measured of a regression fit. A new quantity is one entry in one of these modules."""

from dataclasses import replace
from functools import cache

from simstudy.kinds.estimands import estimand_quantities
from simstudy.kinds.regression.quantities import detection, errors, intervals, prediction, selection
from simstudy.kinds.regression.quantities.slopes import without_truth
from simstudy.records.measure import Quantity

_NO_ESTIMANDS = (
    "it describes one slope at a time. Choose the slopes at the top of the file, as in estimands: [1, 2]. "
    "The error of all the slopes together is l2, and that of predictions is rmspe"
)


@cache
def regression_quantities(has_estimands: bool) -> dict[str, Quantity]:
    """Without estimands, or with `among`, `coverage` and `ci_length` are means over slopes."""
    quantities = selection.QUANTITIES | errors.QUANTITIES | detection.QUANTITIES | prediction.QUANTITIES
    for name, quantity in estimand_quantities(intervals.slope_estimates, without_truth).items():
        over_slopes = intervals.OVER_SLOPES.get(name)
        if not has_estimands:
            quantities[name] = over_slopes or replace(quantity, refuses=lambda _: _NO_ESTIMANDS)
        elif over_slopes:
            quantities[name] = replace(quantity, alternatives={"among": over_slopes})
        else:
            quantities[name] = quantity
    return quantities
