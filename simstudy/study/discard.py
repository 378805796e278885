"""A study's `discard`: the condition under which a fit is left out of every measure."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simstudy.errors import InputError, suggestion
from simstudy.records import Floats, Mask
from simstudy.records.measure import Measure, Sort
from simstudy.study.formulas import check_formula, evaluate, is_condition, names_in
from simstudy.study.measures import usual_measure
from simstudy.study.model import Study
from simstudy.study.quantities import find_quantity, named_quantities, refusal

_FIELD_NAMES = {"value": "estimate"}
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


class Condition(NamedTuple):
    """A formula, and for each name in it the measure whose values it stands for."""

    formula: str
    measures: dict[str, Measure]

    def holds(self, values: Mapping[str, Floats]) -> Mask:
        """For each fit. A comparison with a value that the fit lacks is false."""
        in_full = {name: own.astype(np.float64) for name, own in values.items()}
        return np.abs(evaluate(self.formula, in_full | _TRUTH_VALUES)) > 0


def discard_condition(study: Study) -> Condition:
    """Raises InputError if the study's `discard` is no condition on single fits."""
    formula = study.discard
    try:
        check_formula(formula)
    except ValueError as error:
        raise InputError(str(error)) from None
    measures = {name: _measure_for(study, name) for name in names_in(formula) if name not in _TRUTH_VALUES}
    lone = measures.get(formula.strip())
    is_lone_flag = lone is not None and lone.quantity.sort in (Sort.OUTCOME, Sort.REPORTED)
    if not measures or not (is_condition(formula) or is_lone_flag):
        raise InputError(f"'{formula}' is no condition on a fit. Write a comparison, as in stderr > 10.")
    return Condition(formula, measures)


def _measure_for(study: Study, name: str) -> Measure:
    quantity_name = _FIELD_NAMES.get(name, name)
    quantity = find_quantity(study, quantity_name)
    if quantity is None:
        hint = suggestion(name, named_quantities(study))
        raise InputError(
            f"a fit has no '{name}'.{hint} The condition may use estimate, stderr, lower, upper, p, df, "
            "converged, extras.KEY, and other numbers of a single fit."
        )
    if quantity.sort is Sort.OVERALL or not callable(quantity.compute):
        raise InputError(f"{name} is not a number that is stored with each fit, so it cannot discard one.")
    reason = refusal(study, quantity)
    if reason:
        raise InputError(f"{name} does not apply: {reason}.")
    return usual_measure(quantity_name, quantity)
