"""Rows from a user's generator.

Validation and test rows come from further calls of it. If those draw other coefficients, their rows are moved
onto the replication's own model. That is right only where the model is known: a linear one, or a `family`.
"""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator

from simstudy.estimators.families import FAMILIES, GAUSSIAN
from simstudy.kinds.regression.datasets import checked_dataset
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import Spec
from simstudy.kinds.regression.matrices import SecondMoment
from simstudy.kinds.regression.origin import DATA, CheckedData, FurtherRows, Origin
from simstudy.kinds.regression.outliers import has_rival, read_outliers
from simstudy.plugins.returns import BadReturn
from simstudy.records import Dataset, Floats, Mask
from simstudy.records.batch import Values, close
from simstudy.records.digests import digest_array
from simstudy.study.model import TEST, TRUTH, DataRequest
from simstudy.study.problems import Problem

# For the trial draws that tell whether a generator's coefficients vary, and its model is linear.
_DRAWS_TO_COMPARE = 4
_TRIAL_ROWS = 4000
_TRIAL_GROUPS = 4
_LARGEST_Z = 6  # a linear model passes it in one trial of a hundred million
_LEAST_TREND = 0.3  # a correlation with the row's number
_LEAST_TREND_Z = 3.5

_FEWEST_UNREPEATABLE_ROWS = 30  # fewer binary responses can repeat by chance

_NAME_THE_FAMILY = "If y is binary or a count, name its family in the Dataset: binomial or poisson"
_ADVICE = (
    f"{_NAME_THE_FAMILY}. If some rows are contaminated, flag the others as clean. Otherwise keep the "
    "coefficients the same in every call"
)
_ONE_MODEL = "Held-out rows come from further calls of the generator, which must all draw from one model."


class Generated(Origin):
    """Rows from calls of the user's generator."""

    schema = FurtherRows

    @classmethod
    def read(cls, given: FurtherRows, request: DataRequest, files: Files) -> CheckedData:
        outline = request.outline.details
        n, d = outline.get("shape", (0, 1))  # there is none if every trial draw failed
        family = outline.get("family", GAUSSIAN)
        spec: Spec = {}
        if family != GAUSSIAN:
            spec["family"] = family
        outliers = read_outliers(given.outliers, None, d, family, files)
        if has_rival(outliers) and outline.get("whole_responses"):
            reason = "a rival model is linear, and this generator's responses are whole numbers"
            raise Problem((*DATA, "outliers"), f"{reason}. {_NAME_THE_FAMILY}.")
        if outliers:
            spec["outliers"] = outliers

        counts = given.counts(d)
        for part, count in counts.items():
            if outline.get("is_ordered") and count % n:
                reason = (
                    f"the generator's rows come in an order, so part of a call would be a biased {part} set"
                )
                raise Problem((*DATA, part), f"{reason}. Ask for a multiple of {n:,}, or shuffle the rows.")
        if not outline.get("has_slopes", True):
            _check_without_slopes(counts, outliers)
            return CheckedData(spec | counts, request.identity, n * d, notes=(_ONE_MODEL,))
        notes: tuple[str, ...] = ()
        if counts and outline.get("random_coefficients"):
            if not outline["can_move_rows"]:
                part = next(iter(counts))
                raise Problem((*DATA, part), f"the generator {_cannot_move(part)}.")
            notes = (_moved_rows_note(" and ".join(counts), family),)
        return CheckedData(spec | counts, request.identity, n * d, (TRUTH,), notes=notes)

    def draw(self, rng: Generator, replication: int) -> Dataset:
        assert self.generate is not None
        data = checked_dataset(self.generate(rng, replication))
        if data.family != self.family:
            raise BadReturn(
                f"returned the family {data.family}, and {self.family} in a trial draw. If the family "
                "depends on the scenario, add test rows, so that each scenario has a trial of its own"
            )
        if (data.beta is not None) != self.has_slopes:
            raise BadReturn("returned true slopes in some calls and none in others")
        return data

    def draw_further(
        self, rng: Generator, replication: int, part: str, training: Callable[[], Dataset]
    ) -> Dataset:
        own = training()
        wanted = self.spec[part]
        pieces: list[Dataset] = []
        rows = 0
        while rows < wanted:
            # A negative number seeds the global generators as no replication does.
            more = self.draw(rng, -int(rng.integers(2**62)))
            _check_further_call(more, own, part)
            if not _same_coefficients(more, own):
                more.y = _moved_response(more, own, rng, part)
            pieces.append(more)
            rows += len(more.y)
        X = np.concatenate([piece.X for piece in pieces])[:wanted]
        y = np.concatenate([piece.y for piece in pieces])[:wanted]
        clean = np.concatenate([clean_rows(piece) for piece in pieces])[:wanted]
        return Dataset(X, y, own.beta, own.second_moment, clean, own.intercept, own.family)

    def truth(self, data: Dataset) -> Values:
        if not self.has_slopes:
            return {}
        truth = {"beta": data.beta, "true_intercept": data.intercept}
        null_error = 0.0
        if data.second_moment is not None:
            null_error = data.second_moment.quadratic_form(data.beta)
            if not -1e-9 < null_error < math.inf:
                raise BadReturn("returned a second moment that is not finite and positive semidefinite")
            truth["null_error"] = null_error
        # One number that changes with any part of the truth, by which a changed generator is noticed.
        return truth | {"digest_truth": digest_array(data.beta) + null_error + abs(data.intercept)}

    def second_moment(self, training: Callable[[], Dataset]) -> Any:
        # Only drawing the data tells whether another family's generator gives one.
        may_lack_one = self.family != GAUSSIAN
        return training().second_moment if may_lack_one else _MomentOnDemand(training)

    def describe(self) -> dict[str, str]:
        return {}


class _MomentOnDemand(SecondMoment):
    """A second moment is not stored, so a measure that uses one has the data drawn again."""

    def __init__(self, training: Callable[[], Dataset]) -> None:
        self._training = training

    def __getattr__(self, name: str) -> Any:
        return getattr(self._training().second_moment, name)


def _check_without_slopes(counts: dict[str, int], outliers: Spec) -> None:
    if TEST not in counts:
        reason = "the generator gives no true slopes, so only test rows can judge a fit"
        raise Problem((*DATA, "use"), f"{reason}. Add some, as in test: 1000.")
    if has_rival(outliers):
        raise Problem((*DATA, "outliers"), "the generator gives no true model to vary. Give x, y or shift.")


def clean_rows(data: Dataset) -> Mask:
    """A flag for each row, also where all are clean."""
    if data.clean is None:
        return np.ones(len(data.y), dtype=bool)
    return data.clean


def _same_coefficients(first: Dataset, second: Dataset) -> bool:
    return np.array_equal(first.beta, second.beta) and first.intercept == second.intercept


def _has_whole_responses(data: Dataset) -> bool:
    """Such responses are binary or counts, which no linear model with continuous errors gives."""
    return data.family == GAUSSIAN and bool((data.y == np.rint(data.y)).all())


def _check_further_call(more: Dataset, own: Dataset, part: str) -> None:
    if more.X.shape[1] != own.X.shape[1] or not _same_moment(more, own):
        raise BadReturn(f"drew x from another law in a further call, so it cannot supply {part} rows")
    if len(own.y) > _FEWEST_UNREPEATABLE_ROWS and np.array_equal(more.y, own.y):
        # Rare events can give equal responses by chance, but then not on equal covariates too.
        is_constant = np.ptp(own.y) == 0
        if not is_constant and (own.family == GAUSSIAN or np.array_equal(more.X, own.X)):
            raise BadReturn(f"gave the training rows again, so it cannot supply {part} rows")


def _same_moment(first: Dataset, second: Dataset) -> bool:
    if first.second_moment is None or second.second_moment is None:
        return True
    probe = np.cos(np.arange(len(first.beta)))  # any vector with no pattern will do
    return close(probe @ first.second_moment, probe @ second.second_moment)


def _moved_response(more: Dataset, own: Dataset, rng: Generator, part: str) -> Floats:
    """The response that the rows of a further call have under the replication's own coefficients."""
    if own.family != GAUSSIAN:
        if not clean_rows(more).all():
            raise BadReturn(
                f"draws new coefficients in each call and contaminates some rows, so it cannot supply {part} "
                "rows from one replication's model. Spoil the rows with `outliers` instead"
            )
        return FAMILIES[own.family].draw(rng, more.X @ own.beta + own.intercept)
    if _has_whole_responses(more):
        raise BadReturn(_cannot_move(part))
    return more.y + more.X @ (own.beta - more.beta) + (own.intercept - more.intercept)


def _cannot_move(part: str) -> str:
    return (
        "draws new coefficients in each call, and its y is not intercept + x'beta + error, so further calls "
        f"cannot supply {part} rows from one replication's model. {_ADVICE}"
    )


def _moved_rows_note(parts: str, family: str) -> str:
    start = (
        f"The generator draws new coefficients in each call, so the {parts} rows have x from further calls"
    )
    if family != GAUSSIAN:
        return f"{start}, and y from the {family} model with the replication's own coefficients."
    return (
        f"{start}, whose errors were added to the replication's own linear model. This assumes that the "
        "errors do not depend on the coefficients."
    )


def outline_dataset(result: Any, further: Iterable[Any]) -> dict[str, Any]:
    """What trial draws say of a generator, as plain data.

    Args:
        result: The first draw.
        further: More draws. Each is made only when it is taken.
    """
    first = checked_dataset(result)
    outline = {"shape": first.X.shape, "family": first.family, "whole_responses": _has_whole_responses(first)}
    others = map(checked_dataset, further)
    draws = [first, *islice(others, _DRAWS_TO_COMPARE)]
    outline["is_ordered"] = _seems_ordered(draws)
    if first.beta is None:
        return outline | {"has_slopes": False}
    if all(_same_coefficients(first, other) for other in draws):
        return outline
    can_move_rows = True
    if first.family == GAUSSIAN:
        draws += islice(others, _TRIAL_ROWS // len(first.y))
        can_move_rows = _seems_linear(draws)
    return outline | {"random_coefficients": True, "can_move_rows": can_move_rows}


def _seems_ordered(draws: list[Dataset]) -> bool:
    """Whether y or some column of X clearly rises or falls with the row's number, in every draw alike."""
    if len(draws) <= _DRAWS_TO_COMPARE or len({data.X.shape[1] for data in draws}) > 1:
        return False
    trends = np.array([_trends(data) for data in draws])
    return bool((np.abs(trends.sum(axis=0)) == len(draws)).any())


def _trends(data: Dataset) -> Floats:
    """For each column, y and the clean flags: the sign of a clear correlation with the row's number, or 0."""
    n = len(data.y)
    columns = np.column_stack([data.X, data.y, clean_rows(data)])
    places = np.arange(n) - (n - 1) / 2
    with np.errstate(all="ignore"):
        centred = columns - columns.mean(axis=0)
        correlations = places @ centred / np.linalg.norm(places) / np.linalg.norm(centred, axis=0)
    is_clear = np.abs(correlations) > max(_LEAST_TREND, _LEAST_TREND_Z / math.sqrt(n))
    return np.where(is_clear, np.sign(correlations), 0)


def _seems_linear(draws: list[Dataset]) -> bool:
    """Whether the clean rows' errors have one median at all levels of x'beta, as in a linear model."""
    if all(map(_has_whole_responses, draws)):
        return False
    signals = []
    is_high = []
    for data in draws:
        clean = clean_rows(data)
        signal = data.X[clean] @ data.beta
        errors = data.y[clean] - signal - data.intercept
        if len(errors) > 1:
            rounding = 1e-9 * np.median(np.abs(data.y[clean]))
            signals.append(signal - np.median(signal))
            is_high.append(errors > np.median(errors) + rounding)
    if not signals:
        return True
    pooled_signals = np.concatenate(signals)
    pooled_is_high = np.concatenate(is_high)
    cuts = np.quantile(pooled_signals, np.arange(1, _TRIAL_GROUPS) / _TRIAL_GROUPS)
    groups = cuts.searchsorted(pooled_signals)
    for group in np.unique(groups):
        flags = pooled_is_high[groups == group]
        standard_error = 0.5 / math.sqrt(len(flags))
        if abs(flags.mean() - pooled_is_high.mean()) > _LARGEST_Z * standard_error:
            return False
    return True
