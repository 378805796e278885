"""Which methods and losses suit which data, and the loss by which `tune` compares candidates."""

import math
from collections.abc import Sequence

import numpy as np

from simstudy.errors import unknown
from simstudy.estimators.catalog import METHODS
from simstudy.estimators.families import GAUSSIAN
from simstudy.kinds.regression.family_prediction import FAMILY_LOSSES, family_verdicts, pooled_family_measures
from simstudy.kinds.regression.fits import FamilyFit, predicted
from simstudy.kinds.regression.origin import family_of
from simstudy.kinds.regression.prediction import LOSSES, residual_measures
from simstudy.kinds.regression.real import training_rows
from simstudy.plugins.returns import BadReturn
from simstudy.records import Fit, Floats, Rows
from simstudy.study.model import TEST, VALIDATION, DataSection, Method, Tuning

_LOSSES = {GAUSSIAN: LOSSES, **FAMILY_LOSSES}
_NEEDS = {
    "deviance": "predicted probabilities or means",
    "misclassification": "predictions",
    "auc": "scores for rows of both classes",
}


def check_method(method: Method, data: DataSection) -> tuple[str, ...]:
    """The parts of the data that the method's tuning reads. Raises ValueError if it does not suit them."""
    family = family_of(data.spec)
    use = method.call.use
    if family != GAUSSIAN and use in METHODS and use != "oracle":
        raise ValueError(
            f"{use} fits a linear model, and this response is {family}. Use oracle, a model for that family "
            "from scikit-learn, or your own function."
        )
    if method.tuning is None:
        return ()
    _check_tuning(method.tuning, data)
    if method.tuning.by == VALIDATION:
        return (VALIDATION,)
    return ()


def _check_tuning(tuning: Tuning, data: DataSection) -> None:
    family = family_of(data.spec)
    losses = _LOSSES[family]
    if tuning.loss is not None and tuning.loss not in losses:
        if any(tuning.loss in others for others in _LOSSES.values()):
            raise ValueError(f"{tuning.loss} does not suit the {family} family. Use {' or '.join(losses)}.")
        raise ValueError(unknown("loss", tuning.loss, losses))
    if tuning.by == VALIDATION and VALIDATION not in data.parts:
        raise ValueError(
            "tuning by validation needs validation rows. Add some under data, as in validation: 100."
        )
    if tuning.by == "oracle" and TEST not in data.parts:
        if family != GAUSSIAN:
            raise ValueError(
                "the oracle takes a loss on the test rows. Add some under data, as in test: 1000."
            )
        if tuning.loss:
            raise ValueError(
                "the oracle takes a loss on the test rows. Add test rows, or leave loss out for the model "
                "error."
            )
    if not data.generator and tuning.folds > training_rows(data.spec):
        raise ValueError(f"there are too few training rows for {tuning.folds} folds.")


def held_out_errors(fit: Fit, rows: Rows) -> Floats:
    """What `pooled_loss` needs to know of a fit's predictions of these rows."""
    if isinstance(fit, FamilyFit):
        return family_verdicts(fit, rows)
    return rows.y - predicted(fit, rows.X)


def pooled_loss(folds: Sequence[Floats], loss: str | None, family: str) -> float:
    """The loss over the rows of all these folds, for which less is better.

    Args:
        folds: The `held_out_errors` of each.
        loss: Its name, or None for the family's usual one.
        family: The response's family.
    """
    loss = loss or _LOSSES[family][0]
    if family == GAUSSIAN:
        return residual_measures(np.concatenate(folds))[loss]
    value = pooled_family_measures(folds)[loss]
    if math.isnan(value):  # otherwise the first candidate would win unseen
        raise BadReturn(f"cannot be tuned by {loss}, which needs {_NEEDS[loss]}. Name another loss")
    return -value if loss == "auc" else value
