"""Turns what a method returned into the values that are stored.

A method may return the same array or model from every call. So a result is scored before the next call.
"""

from typing import Any, NamedTuple

from simstudy.plugins.fitted import with_models_read
from simstudy.plugins.returns import BadReturn, sort_of
from simstudy.records.batch import Values, encode_extras
from simstudy.study.kinds import Context
from simstudy.workers.work import Job


class Outcome(NamedTuple):
    """What a method gave for one label: the `values` to store, or an `error`."""

    values: Values
    warnings: dict[str, None]
    error: BaseException | None = None


def outcome_for(
    job: Job,
    label: str | None,
    returned: Any,
    warnings: dict[str, None],
    context: Context,
    choice: dict[str, Any] | None = None,
) -> Outcome:
    """Score one label's part of what a call returned. `choice` has the parameters that tuning chose."""
    try:
        result = result_for(job, label, returned, warnings)
        values = context.score(result)
        extras = values.pop("extras", None)
        if choice:
            extras = (extras or {}) | choice
        if extras:
            values["extras"] = encode_extras(extras)
    except Exception as error:
        return Outcome({}, warnings, error)
    values.setdefault("converged", True)
    if warnings and _warned_of_convergence(result, warnings):
        values["converged"] = False
    return Outcome(values, warnings)


def result_for(job: Job, label: str | None, returned: Any, warnings: dict[str, None]) -> Any:
    """What is scored for one label of a job, given what its call returned and warned of."""
    return with_models_read(_part_for(label, returned), job.terms, warnings)


def _part_for(label: str | None, returned: Any) -> Any:
    """A method without `gives` has the label None, and one part."""
    if label is None:
        return returned
    if not hasattr(returned, "items"):
        raise BadReturn(f"returned {sort_of(returned)}, not a mapping with an entry for '{label}'")
    parts = {str(name): part for name, part in returned.items()}
    if label not in parts:
        raise BadReturn(f"returned no entry for '{label}', but only for: {', '.join(parts) or 'nothing'}")
    return parts[label]


def _warned_of_convergence(result: Any, warnings: dict[str, None]) -> bool:
    """This is how scikit-learn's estimators say that they have not converged."""
    is_estimator = hasattr(result, "fit")
    return is_estimator and any(text.startswith("ConvergenceWarning") for text in warnings)
