"""How well a fit predicts a binary or count response.

These measures need rows that are not stored, so a run computes and stores them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simstudy.estimators.families import BINOMIAL, FAMILIES, POISSON
from simstudy.kinds.regression.fits import FamilyFit
from simstudy.records import Floats, Rows

FAMILY_LOSSES = {BINOMIAL: ("deviance", "misclassification", "auc"), POISSON: ("deviance",)}
"""The measures of each family. Tuning uses the first by default."""


class Verdicts(NamedTuple):
    """What a fit makes of each row. Whatever it cannot say is NaN.

    Attributes:
        y: The row's response.
        deviance: The row's deviance.
        is_wrong: 1 where a binary response is misclassified, and 0 elsewhere.
        score: Ranks binary rows. Higher means more likely 1.
    """

    y: Floats
    deviance: Floats
    is_wrong: Floats
    score: Floats


def verdicts(fit: FamilyFit, rows: Rows) -> Verdicts:
    """Judge a fit on some rows. If it has predictions of its own, they must be of these rows."""
    family = FAMILIES[fit.family]
    unknown = np.full(len(rows.y), np.nan)
    with np.errstate(all="ignore"):
        if fit.predictions is not None:
            eta = family.link(fit.predictions)
        elif fit.coef is not None:
            eta = rows.X.dot(fit.coef) + fit.intercept
        else:
            eta = unknown
        deviances = family.deviances(rows.y, eta)
    if eta is not unknown:
        deviances[np.isnan(deviances)] = np.inf  # a fit that diverged counts as the worst
    if fit.family != BINOMIAL:
        return Verdicts(rows.y, deviances, unknown, unknown)

    is_wrong = unknown
    if fit.classes is not None:
        is_wrong = 1.0 * (fit.classes != rows.y)
    elif eta is not unknown:
        is_wrong = 1.0 * ((eta > 0) != rows.y)
    score = eta if fit.scores is None else fit.scores
    return Verdicts(rows.y, deviances, is_wrong, score)


def _mean_deviance(found: Verdicts) -> dict[str, float]:
    with np.errstate(over="ignore"):
        return {"deviance": float(found.deviance.mean())}


def _of_classes(found: Verdicts) -> dict[str, float]:
    return {
        "misclassification": float(found.is_wrong.mean()),
        "auc": _auc(found.score[found.y == 1], found.score[found.y == 0]),
    }


def _auc(of_ones: Floats, of_zeros: Floats) -> float:
    """The chance that a row with y = 1 scores above one with y = 0. A tie counts as a half."""
    if not of_ones.size or not of_zeros.size or np.isnan(of_ones).any() or np.isnan(of_zeros).any():
        return math.nan
    of_ones = np.sort(of_ones)  # the search is quicker in order
    of_zeros = np.sort(of_zeros)
    below = of_zeros.searchsorted(of_ones, side="left")
    below_or_tied = of_zeros.searchsorted(of_ones, side="right")
    return float(below.sum() + below_or_tied.sum()) / (2 * of_ones.size * of_zeros.size)


def mean_deviance(fit: FamilyFit, test: Rows) -> dict[str, float]:
    """The deviance per test row."""
    return _mean_deviance(verdicts(fit, test))


def classification_errors(fit: FamilyFit, test: Rows) -> dict[str, float]:
    """The share of the test rows that are misclassified, and the area under their ROC curve."""
    return _of_classes(verdicts(fit, test))


def family_verdicts(fit: FamilyFit, test: Rows) -> Floats:
    """What a run stores of each fold, to be pooled: the `Verdicts`, end to end."""
    return np.concatenate(verdicts(fit, test))


def pooled_family_measures(folds: Sequence[Floats]) -> dict[str, float]:
    """Every measure of all the rows of several folds, from the `family_verdicts` of each."""
    by_field = [fold.reshape(len(Verdicts._fields), -1) for fold in folds]
    found = Verdicts(*np.hstack(by_field))
    return _mean_deviance(found) | _of_classes(found)
