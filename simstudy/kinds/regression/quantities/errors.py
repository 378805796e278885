"""How far a fit's slopes are from the true ones."""

import math
from typing import Any

import numpy as np

from simstudy.kinds.regression.noise import stored_error_variance
from simstudy.kinds.regression.origin import NO_SIGNAL, UNCENTRED
from simstudy.kinds.regression.quantities.slopes import FittedSlopes, not_linear, of_slopes, without_truth
from simstudy.records import Floats
from simstudy.records.batch import Batch
from simstudy.records.measure import Quantity, Sort
from simstudy.study.model import DataSection


def slope_bias(position: int) -> Quantity:
    """The quantity `bias_J`, for the slope at this position from 1."""

    def error(slopes: FittedSlopes) -> Any:
        if position > slopes.coef.shape[1]:
            return {}
        return slopes.coef[:, position - 1] - slopes.beta[:, position - 1]

    return Quantity(
        sort=Sort.SIGNED_ERROR,
        compute=of_slopes(error),
        heading=f"Bias of slope {position}",
        each=f"the estimate of slope {position} less its true value",
        each_heading=f"Error of slope {position}",
        better=0.0,
        refuses=without_truth,
    )


def _relative_risk(batch: Batch, _: DataSection) -> Floats:
    null_error = batch.numbers("null_error")
    return np.where(null_error > 0, batch.numbers("model_error") / null_error, np.nan)


def _without_model_error(data: DataSection) -> str:
    return without_truth(data) or not_linear(data, "l2 for the slopes, or deviance on test rows")


def _without_signal(data: DataSection) -> str:
    if NO_SIGNAL in data.features:
        return "every slope is 0, so b = 0 has no error"
    return _without_model_error(data)


def _variance_explained(batch: Batch, data: DataSection) -> Floats:
    signal = batch.numbers("signal_variance")
    noise = stored_error_variance(data.spec, signal)
    return 1 - (batch.numbers("model_error") + noise) / (signal + noise)


def _without_variance(data: DataSection) -> str:
    if "error" not in data.spec:
        return not_linear(data, "deviance on test rows") or "only a built-in design tells the variance of y"
    if UNCENTRED in data.features:
        return "the model error leaves out the intercept, so x must have mean 0. Use rmspe on test rows"
    if "snr" in data.spec:
        return ""
    if isinstance(data.spec.get("error_scale"), str):
        return "with a formula for error_scale, the errors' variance is known only where snr is given"
    if not math.isfinite(stored_error_variance(data.spec, np.ones(1))):
        return "the errors have no variance"
    return ""


QUANTITIES = {
    "me": Quantity(
        sort=Sort.LOSS,
        compute=lambda batch, _: batch.numbers("model_error"),
        heading="Model error",
        each="the model error",
        formula=(
            "(b - beta)' E[xx'] (b - beta), over the slopes",
            r"$(\hat\beta-\beta)^\top \mathrm{E}[xx^\top](\hat\beta-\beta)$, over the slopes",
        ),
        better="low",
        refuses=_without_model_error,
    ),
    "l1": Quantity(
        sort=Sort.LOSS,
        compute=of_slopes(lambda slopes: np.abs(slopes.coef - slopes.beta).sum(axis=1)),
        heading="L1 error",
        each="the sum of the slopes' absolute errors",
        better="low",
        refuses=without_truth,
    ),
    "l2": Quantity(
        sort=Sort.LOSS,
        compute=of_slopes(lambda slopes: np.sqrt(np.square(slopes.coef - slopes.beta).sum(axis=1))),
        heading="L2 error",
        each="the Euclidean distance from the true slopes",
        better="low",
        refuses=without_truth,
    ),
    "relative_risk": Quantity(
        sort=Sort.LOSS,
        compute=_relative_risk,
        heading="Relative risk",
        each="the model error over that of b = 0",
        better="low",
        refuses=_without_signal,
    ),
    "pve": Quantity(
        sort=Sort.NUMBER,
        compute=_variance_explained,
        heading="PVE",
        each="the proportion of variance explained, 1 - (model error + var(error)) / var(y)",
        better="high",
        refuses=_without_variance,
        by_section=True,
    ),
}
