"""Chooses a method's parameters, separately for each label that it gives, and repeats no call."""

import math
from collections.abc import Callable
from itertools import count, product
from typing import Any, NamedTuple

from simstudy.plugins.calling import Loaded
from simstudy.plugins.fitted import with_models_read
from simstudy.plugins.returns import BadReturn, sort_of
from simstudy.study.kinds import Context
from simstudy.workers.work import Job

CallMethod = Callable[[tuple[Any, ...], dict[str, Any]], Any]
"""A method as a function of its arguments and its parameters."""


class Outcome(NamedTuple):
    """What a method gave for one label: a `result` with the tuned `choice` of parameters, or an `error`."""

    result: Any
    warnings: dict[str, None]
    choice: dict[str, Any] | None = None
    error: BaseException | None = None


def result_for(job: Job, label: str | None, result: Any, warnings: dict[str, None]) -> Any:
    """What is scored for one label of a job, given what its call returned and warned of."""
    return with_models_read(_part_for(label, result), job.terms, warnings)


def _part_for(label: str | None, result: Any) -> Any:
    """One label's part of a result. A method without `gives` has the label None, and one part."""
    if label is None:
        return result
    if not hasattr(result, "items"):
        raise BadReturn(f"returned {sort_of(result)}, not a mapping with an entry for '{label}'")
    parts = {str(name): part for name, part in result.items()}
    if label not in parts:
        raise BadReturn(f"returned no entry for '{label}', but only for: {', '.join(parts) or 'nothing'}")
    return parts[label]


class _Candidate:
    """One combination of parameters. Every label asks for the same calls, and only the first makes them."""

    def __init__(self, choice: dict[str, Any], job: Job, method: Loaded, call: CallMethod) -> None:
        self.warnings: dict[str, None] = {}
        self._job = job
        self._parameters = job.parameters | choice
        self._method = method
        self._call = call
        self._results: list[Any] = []
        self._error: Exception | None = None

    def fit_for(self, label: str | None) -> Callable[..., Any]:
        """The method as a function of the data, which gives this label's part."""
        numbers = count()

        def fit(*arguments: Any) -> Any:
            number = next(numbers)
            if number == len(self._results):
                self._make_call(arguments)
            return result_for(self._job, label, self._results[number], self.warnings)

        return fit

    def _make_call(self, arguments: tuple[Any, ...]) -> None:
        if self._error:
            raise self._error
        self._method.warnings = self.warnings
        try:
            self._results.append(self._call(arguments, self._parameters))
        except Exception as error:
            self._error = error
            raise


def tune(job: Job, method: Loaded, context: Context, call: CallMethod) -> list[Outcome]:
    """For each label, the outcome of the first combination of candidates with the least loss.

    A label fails if, for any candidate, the method raises or that label's part is missing or bad.
    """
    assert job.tuning
    labels = job.gives or (None,)
    best: dict[str | None, Outcome] = {}
    least_loss: dict[str | None, float] = {}
    for values in product(*job.tuning.candidates.values()):
        choice = dict(zip(job.tuning.candidates, values, strict=True))
        candidate = _Candidate(choice, job, method, call)
        for label in labels:
            if label in best and best[label].error:
                continue
            try:
                loss, result = context.tuning_loss(candidate.fit_for(label), job.tuning)
            except Exception as error:
                best[label] = Outcome(None, candidate.warnings, error=error)
                continue
            to_beat = least_loss.get(label, math.nan)
            if loss < to_beat or math.isnan(to_beat):
                least_loss[label] = loss
                best[label] = Outcome(result, candidate.warnings, choice)

    # Cross-validation has not fitted all the data yet. Labels that chose alike share that call too.
    refits: dict[str, _Candidate] = {}
    for label, outcome in best.items():
        if outcome.result is None and outcome.choice is not None:
            refit = refits.setdefault(repr(outcome.choice), _Candidate(outcome.choice, job, method, call))
            try:
                result = refit.fit_for(label)(*context.arguments())
                best[label] = Outcome(result, refit.warnings, outcome.choice)
            except Exception as error:
                best[label] = Outcome(None, refit.warnings, error=error)
    return [best[label] for label in labels]
