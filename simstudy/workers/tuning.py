"""Chooses a method's parameters, separately for each label that it gives, and repeats no call."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

from simstudy.plugins.calling import Loaded
from simstudy.plugins.returns import BadReturn
from simstudy.study.kinds import Context, TuningLoss
from simstudy.workers.outcomes import Outcome, outcome_for, result_for
from simstudy.workers.work import Job

CallMethod = Callable[[tuple[Any, ...], dict[str, Any]], Any]
"""A method as a function of its arguments and its parameters."""

Label = str | None
Choice = dict[str, Any]
"""A candidate for each tuned parameter."""


class Tuner:
    """Tunes one job's method on one data set."""

    def __init__(self, job: Job, method: Loaded, context: Context, call: CallMethod) -> None:
        assert job.tuning
        self._job = job
        self._tuning = job.tuning
        self._method = method
        self._context = context
        self._call = call
        self._labels: Sequence[Label] = job.gives or (None,)
        self._scored: dict[Label, Outcome] = {}
        self._failed: dict[Label, Outcome] = {}

    def outcomes(self) -> list[Outcome]:
        """For each label, the outcome of the first combination of candidates with the least loss.

        A label fails if, for any candidate, the method raises or that label's part is missing or bad.
        """
        candidates = self._tuning.candidates
        choices = [dict(zip(candidates, values, strict=True)) for values in product(*candidates.values())]
        is_cross_validated = self._tuning.by == "cv"
        least_loss: dict[Label, TuningLoss] = {}
        best: dict[Label, Choice] = {}
        for choice in choices:
            losses, returned = self._try(choice)
            for label, loss in losses.items():
                if label not in least_loss or loss < least_loss[label]:
                    least_loss[label] = loss
                    best[label] = choice
                    if not is_cross_validated:
                        self._score(label, returned, choice)
        for label, loss in least_loss.items():
            with self._failing([label]):
                if math.isinf(loss.size) and len(choices) > 1:  # or the first would win unseen
                    raise BadReturn(
                        "cannot be tuned, since every candidate's loss is infinite. Name another `loss`"
                    )
        if is_cross_validated:
            for choice in choices:
                self._fit_all_rows(choice, [label for label in self._unfailed() if best[label] is choice])
        outcomes = self._scored | self._failed
        return [outcomes[label] for label in self._labels]

    def _try(self, choice: Choice) -> tuple[dict[Label, TuningLoss], Any]:
        """The loss of each label that has not failed, and what the last call returned."""
        errors: dict[Label, list[Any]] = {label: [] for label in self._unfailed()}
        if not errors:
            return {}, None
        returned = None
        self._method.warnings = {}
        with self._failing(self._unfailed()):
            for split in self._context.tuning_splits(self._tuning):
                returned = self._call(split.arguments, self._job.parameters | choice)
                for label in self._unfailed():
                    with self._failing([label]):
                        result = result_for(self._job, label, returned, self._method.warnings)
                        errors[label].append(split.errors_of(result))
        losses = {}
        for label in self._unfailed():
            with self._failing([label]):
                losses[label] = self._context.tuning_loss(errors[label], self._tuning)
        return losses, returned

    def _fit_all_rows(self, choice: Choice, labels: list[Label]) -> None:
        """Labels that chose alike share one call."""
        if not labels:
            return
        self._method.warnings = {}
        with self._failing(labels):
            returned = self._call(self._context.arguments(), self._job.parameters | choice)
            for label in labels:
                self._score(label, returned, choice)

    def _score(self, label: Label, returned: Any, choice: Choice) -> None:
        warnings = self._method.warnings
        self._scored[label] = outcome_for(self._job, label, returned, warnings, self._context, choice)

    def _unfailed(self) -> list[Label]:
        return [label for label in self._labels if label not in self._failed]

    @contextmanager
    def _failing(self, labels: list[Label]) -> Iterator[None]:
        """An error inside fails these labels."""
        try:
            yield
        except Exception as error:
            for label in labels:
                self._failed.setdefault(label, Outcome({}, self._method.warnings, error))
