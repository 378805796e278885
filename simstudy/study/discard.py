"""A study's `discard`: the condition under which a fit is left out of every measure."""

from collections.abc import Mapping

from simstudy.errors import InputError, suggestion
from simstudy.records import Floats, Mask
from simstudy.records.measure import Measure, Sort
from simstudy.study.formulas import check_formula, evaluate, is_condition, is_true, names_in
from simstudy.study.measures import usual_measure
from simstudy.study.model import Study
from simstudy.study.problems import Problem
from simstudy.study.quantities import find_quantity, named_quantities, refusal

_FIELD_NAMES = {"value": "estimate"}
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


def discard_measures(study: Study) -> dict[str, Measure]:
    """For each name in the study's `discard`, the measure whose values it stands for."""
    names = [name for name in names_in(study.discard) if name not in _TRUTH_VALUES]
    return {name: _measure_for(study, name) for name in names}


def discard_holds(study: Study, values: Mapping[str, Floats]) -> Mask:
    """For each fit, given its values by name. A comparison with a value that the fit lacks is false."""
    return is_true(evaluate(study.discard, {**values, **_TRUTH_VALUES}))


def check_discard(study: Study) -> None:
    """Raise a `Problem` if the study has a `discard` that is no condition on single fits."""
    formula = study.discard
    if not formula:
        return
    try:
        check_formula(formula)
        measures = discard_measures(study)
    except ValueError as error:
        raise Problem(("discard",), str(error)) from None
    lone = measures.get(formula.strip())
    is_lone_flag = lone is not None and lone.quantity.sort in (Sort.OUTCOME, Sort.REPORTED)
    if not measures or not (is_condition(formula) or is_lone_flag):
        advice = "Write a comparison, as in stderr > 10."
        raise Problem(("discard",), f"'{formula}' is no condition on a fit. {advice}")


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
