"""What is measured of a regression fit. A new measure is one entry of `QUANTITIES`.

A variable is selected where its coefficient is not exactly 0, and true where its slope is not.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.kinds.estimands import Estimates, estimand_quantities, normal_quantile
from simstudy.kinds.regression.noise import stored_error_variance
from simstudy.kinds.regression.origin import NO_SIGNAL, TRUTH
from simstudy.kinds.regression.prediction import KEEP, prediction_errors
from simstudy.records import Floats, Mask
from simstudy.records.batch import Batch
from simstudy.records.measure import INTERVAL_LEVEL, Better, Quantity
from simstudy.study.model import TEST, DataSection

_NEARLY_ZERO = 1e-12


class Fits:
    """Successful fits to data with a truth, with one row each and the same number of coefficients."""

    def __init__(self, batch: Batch) -> None:
        # The batch keeps this, so a reference back to it would delay the freeing of both.
        self.coef, self.beta, self.stderr = map(batch.vectors, ("coef", "beta", "stderr"))

    @cached_property
    def selected(self) -> Mask:
        return self.coef != 0

    @cached_property
    def true(self) -> Mask:
        return self.beta != 0

    @cached_property
    def counts(self) -> tuple[Floats, ...]:
        """Of true variables selected, others selected, true ones missed, and others left out."""
        hits = np.count_nonzero(self.selected & self.true, axis=1).astype(float)
        added, missed = (np.count_nonzero(each, axis=1) - hits for each in (self.selected, self.true))
        return hits, added, missed, self.coef.shape[1] - hits - added - missed


def _of_fits(function: Callable[..., Any]) -> Callable[..., Any]:
    """A model with no coefficients has no value."""

    def compute(batch: Batch, data: DataSection, **parameters: Any) -> Any:
        if "fits" not in batch.memo:
            batch.memo["fits"] = Fits(batch)
        return function(batch.memo["fits"], **parameters) if batch.memo["fits"].coef.size else {}

    return compute


def _without_truth(data: DataSection) -> str:
    return "" if TRUTH in data.features else "real data have no true slopes"


def _without_test(data: DataSection) -> str:
    return "" if TEST in data.parts else "there are no test rows. Add some under data, as in test: 1000"


def _nearly_zero(fits: Fits) -> Mask:
    sizes = np.abs(fits.coef)
    largest = np.maximum(sizes.max(axis=1), np.abs(fits.beta).max(axis=1, initial=0))
    return (fits.selected & (sizes < _NEARLY_ZERO * largest[:, None])).any(axis=1)


_ROUNDING = Quantity(
    _of_fits(_nearly_zero),
    "",
    "had a coefficient under 1e-12 of the largest, which counts as selected since it is not exactly 0",
)


def _selection(
    function: Callable[..., Any],
    heading: str,
    definition: str,
    better: Better,
    statistic: Any = "rate",
    **more: Any,
) -> Quantity:
    """`function` is of the four `Fits.counts`."""
    what = definition.removeprefix("mean ").replace("share of fits that", "whether fits")
    compute = _of_fits(lambda fits: function(*fits.counts))
    return Quantity(
        compute,
        heading,
        f"the {what}",
        statistic,
        better,
        definition,
        _without_truth,
        caution=_ROUNDING,
        **more,
    )


def _counting(function: Callable[..., Any]) -> Callable[..., Any]:
    return _of_fits(lambda fits: function(*fits.counts))


def _matthews(hits: Floats, added: Floats, missed: Floats, zeros: Floats) -> Floats:
    spread = np.sqrt((hits + added) * (hits + missed) * (zeros + added) * (zeros + missed))
    has_both = (hits + missed > 0) & (added + zeros > 0)
    return np.where(has_both, np.where(spread > 0, (hits * zeros - added * missed) / spread, 0), np.nan)


def _slope_error(fits: Fits, j: int) -> Any:
    return fits.coef[:, j - 1] - fits.beta[:, j - 1] if j <= fits.coef.shape[1] else {}


def _coverage(fits: Fits, level: float) -> Any:
    stderr = fits.stderr
    if not stderr.size:
        return {}
    judged, is_given = fits.selected & fits.true, stderr >= 0
    covered = judged & (np.abs(fits.coef - fits.beta) <= normal_quantile(level) * stderr)
    is_defined = is_given.any(axis=1) & ~(judged & ~is_given).any(axis=1)
    return np.where(is_defined, covered.sum(axis=1) / fits.true.sum(axis=1), np.nan)


def _flagged(batch: Batch, clean: bool) -> tuple[Floats, Floats]:
    """Of the rows that are clean, or of those that are not: how many are flagged, and how many there are."""
    flags, marks = batch.bits("outliers"), batch.bits("clean")
    width = min(flags.shape[1], marks.shape[1])
    all_clean, flagged, n = ~batch.has("clean"), flags.sum(axis=1), batch.numbers("n")
    among = np.where(all_clean, n, marks.sum(axis=1))
    hits = np.where(all_clean, flagged, (flags[:, :width] & marks[:, :width]).sum(axis=1))
    hits, among = (hits, among) if clean else (flagged - hits, n - among)
    return np.where(batch.has("outliers"), hits, np.nan), among


def _detection(clean: bool, heading: str, rows: str, better: Better) -> Quantity:
    return Quantity(
        lambda batch, _: np.divide(*_flagged(batch, clean)),
        heading,
        f"the share of the {rows} rows that are flagged",
        "rate",
        better,
        f"mean share of the {rows} rows that are flagged",
        trials=lambda batch, _: _flagged(batch, clean)[1],
    )


def _explained(batch: Batch, data: DataSection) -> Floats:
    signal = batch.numbers("signal_variance")
    noise = stored_error_variance(data.spec, signal)
    return 1 - (batch.numbers("model_error") + noise) / (signal + noise)


def _without_variance(data: DataSection) -> str:
    if "error" not in data.spec:
        return "only a built-in design tells the variance of y"
    if "snr" not in data.spec and isinstance(data.spec.get("error_scale"), str):
        return "with a formula for error_scale, the errors' variance is known only where snr is given"
    return (
        ""
        if "snr" in data.spec or math.isfinite(stored_error_variance(data.spec, np.ones(1)))
        else "the errors have no variance"
    )


def _relative_risk(batch: Batch, _: DataSection) -> Floats:
    null_error = batch.numbers("null_error")
    return np.where(null_error > 0, batch.numbers("model_error") / null_error, np.nan)


def _without_signal(data: DataSection) -> str:
    return "every slope is 0, so b = 0 has no error" if NO_SIGNAL in data.features else _without_truth(data)


def variables(data: DataSection) -> Sequence[str]:
    return data.names or [str(position) for position in range(1, data.spec.get("d", 0) + 1)]


def _each_selected(batch: Batch, data: DataSection) -> dict[str, Mask]:
    selected = batch.vectors("coef") != 0
    return dict(zip(data.names or map(str, range(1, selected.shape[1] + 1)), selected.T, strict=False))


def _prediction(part: str, heading: str, what: str) -> Quantity:
    return Quantity(
        "prediction_errors",
        heading,
        what,
        better="low",
        refuses=_without_test,
        parameters={"keep": KEEP},
        part=part,
        function=prediction_errors,
    )


QUANTITIES = {
    "csr": _selection(
        lambda tp, fp, fn, tn: (fn == 0) & (fp == 0),
        "CSR",
        "share of fits that select exactly the true variables",
        "high",
    ),
    "under": _selection(
        lambda tp, fp, fn, tn: (fn > 0) & (fp == 0),
        "Under",
        "share of fits that miss a true variable and add none",
        "low",
    ),
    "over": _selection(
        lambda tp, fp, fn, tn: (fn == 0) & (fp > 0),
        "Over",
        "share of fits that keep every true variable and add another",
        "low",
    ),
    "miss": _selection(
        lambda tp, fp, fn, tn: (fn > 0) & (fp > 0),
        "Miss",
        "share of fits that miss a true variable and add another",
        "low",
    ),
    "tpr": _selection(
        lambda tp, fp, fn, tn: tp / (tp + fn),
        "TPR",
        "mean share of the true variables that are selected",
        "high",
        trials=_counting(lambda tp, fp, fn, tn: tp + fn),
    ),
    "fnr": _selection(
        lambda tp, fp, fn, tn: fn / (tp + fn),
        "FNR",
        "mean share of the true variables that are missed",
        "low",
        trials=_counting(lambda tp, fp, fn, tn: tp + fn),
    ),
    "fpr": _selection(
        lambda tp, fp, fn, tn: fp / (fp + tn),
        "FPR",
        "mean share of the other variables that are selected",
        "low",
        trials=_counting(lambda tp, fp, fn, tn: fp + tn),
    ),
    "fdr": _selection(
        lambda tp, fp, fn, tn: fp / np.maximum(tp + fp, 1),
        "FDR",
        "mean share of the selected variables that are not true, 0 for an empty model",
        "low",
        trials=_counting(lambda tp, fp, fn, tn: tp + fp + 1),
    ),
    "f1": _selection(
        lambda tp, fp, fn, tn: np.where(tp + fn > 0, 2 * tp / (2 * tp + fp + fn), np.nan),
        "F1",
        "mean F1 score of the selection",
        "high",
        trials=_counting(lambda tp, fp, fn, tn: 2 * tp + fp + fn),
    ),
    "mcc": _selection(
        _matthews, "MCC", "mean Matthews correlation of the selection with the truth", "high", "mean"
    ),
    "correct_zeros": _selection(
        lambda tp, fp, fn, tn: tn,
        "Correct zeros",
        "mean number of zero slopes that are estimated as 0",
        "high",
        "mean",
    ),
    "incorrect_zeros": _selection(
        lambda tp, fp, fn, tn: fn,
        "Incorrect zeros",
        "mean number of nonzero slopes that are estimated as 0",
        "low",
        "mean",
    ),
    "model_size": Quantity(
        _of_fits(lambda fits: fits.selected.sum(axis=1)),
        "Size",
        "the number of selected variables",
        definition="mean number of selected variables",
        caution=_ROUNDING,
    ),
    "empty": Quantity(
        _of_fits(lambda fits: ~fits.selected.any(axis=1)),
        "Empty",
        "whether no variable is selected",
        "rate",
        None,
        "share of fits that select no variable",
        caution=_ROUNDING,
    ),
    "selected": Quantity(
        _each_selected,
        "Selected",
        "whether the variable is selected",
        "rate",
        None,
        "share of fits that select the variable",
        components=variables,
        caution=_ROUNDING,
    ),
    "me": Quantity(
        lambda batch, _: batch.numbers("model_error"),
        "Model error",
        "the model error",
        better="low",
        refuses=_without_truth,
        formula=(
            "(b - beta)' E[xx'] (b - beta), over the slopes",
            r"$(\hat\beta-\beta)^\top \mathrm{E}[xx^\top](\hat\beta-\beta)$, over the slopes",
        ),
    ),
    "l2": Quantity(
        _of_fits(lambda fits: np.sqrt(np.square(fits.coef - fits.beta).sum(axis=1))),
        "L2 error",
        "the Euclidean distance from the true slopes",
        better="low",
        refuses=_without_truth,
    ),
    "relative_risk": Quantity(
        _relative_risk,
        "Relative risk",
        "the model error over that of b = 0",
        better="low",
        refuses=_without_signal,
    ),
    "pve": Quantity(
        _explained,
        "PVE",
        "the proportion of variance explained, 1 - (model error + var(error)) / var(y)",
        better="high",
        refuses=_without_variance,
        by_section=True,
    ),
    "bias_J": Quantity(
        _of_fits(_slope_error),
        "Bias of slope J",
        "the estimate of slope J less its true value",
        better=0.0,
        refuses=_without_truth,
    ),
    "coverage": Quantity(
        _of_fits(_coverage),
        "Coverage",
        "the share of the true nonzero slopes inside their intervals",
        "rate",
        INTERVAL_LEVEL,
        "mean share of the true nonzero slopes inside their 95% intervals, a dropped one counting as outside",
        _without_truth,
        parameters={"level": INTERVAL_LEVEL},
        trials=_of_fits(lambda fits, level: fits.true.sum(axis=1)),
    ),
    "outlier_tpr": _detection(False, "Outlier TPR", "contaminated", "high"),
    "outlier_fpr": _detection(True, "Outlier FPR", "clean", "low"),
    "rmspe": _prediction("rmspe", "RMSPE", "the root mean squared prediction error on the test rows"),
    "trimmed_rmspe": _prediction(
        "trimmed_rmspe",
        "Trimmed RMSPE",
        "the root mean squared prediction error on the best-predicted 90% of the test rows",
    ),
    "mape": _prediction("mape", "MAPE", "the median absolute prediction error on the test rows"),
}


def _estimates(batch: Batch, data: DataSection) -> dict[str, Estimates]:
    """A variable that is left out has the interval [0, 0]."""
    coef, stderr, beta = (batch.vectors(name) for name in ("coef", "stderr", "beta"))
    found, absent = {}, np.full(len(batch), np.nan)
    for name in data.estimands:
        if (j := data.names.index(name) if name in data.names else int(name) - 1) < coef.shape[1]:
            spread = (
                np.where((coef[:, j] == 0) & (stderr >= 0).any(axis=1), 0, stderr[:, j])
                if stderr.size
                else absent
            )
            truth = beta[:, j] if beta.size else absent
            found[name] = Estimates(
                coef[:, j], np.where(spread >= 0, spread, np.nan), absent, absent, absent, absent, truth
            )
    return found


def regression_quantities(estimands: tuple[str, ...]) -> dict[str, Quantity]:
    """Without estimands, `coverage` is over all the true variables."""
    each = estimand_quantities(_estimates, _without_truth)
    if estimands:
        return QUANTITIES | each
    reason = "it is of single slopes. Name them at the top of the file, as in estimands: [1, 5]"
    return {name: replace(quantity, refuses=lambda _: reason) for name, quantity in each.items()} | QUANTITIES
