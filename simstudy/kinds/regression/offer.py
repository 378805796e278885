"""The measures and figures that a regression study has by default. They follow what its data can tell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simstudy.estimators.families import BINOMIAL, GAUSSIAN, POISSON
from simstudy.kinds.regression.origin import family_of
from simstudy.kinds.regression.quantities import regression_quantities
from simstudy.kinds.regression.quantities.errors import slope_bias
from simstudy.records.batch import Batch
from simstudy.study.kinds import Offer
from simstudy.study.model import TEST, TRUTH, DataSection

DENSE = "dense"
"""The feature of data in which every variable is true, so that there is nothing to select."""

_OF_REAL_DATA = (
    "Each replication is one split of the same real data, so the Monte Carlo errors describe the splits and "
    "not new data."
)
_OF_PREDICTIONS = {
    GAUSSIAN: ("rmspe", "trimmed_rmspe"),
    BINOMIAL: ("misclassification", "auc", "deviance"),
    POISSON: ("deviance",),
}
_OUTCOMES = {"csr": "Correct", "over": "Over-fitted", "under": "Under-fitted", "miss": "Missed and added"}


def regression_offer(sections: Sequence[DataSection]) -> Offer:
    """What can be measured and shown of a study with these data sections."""
    simulated = [section for section in sections if TRUTH in section.features]
    has_real_data = any(TRUTH not in each.features and not each.generator for each in sections)
    has_estimands = bool(sections[0].estimands)
    can_select = any(DENSE not in section.features for section in simulated)
    has_linear_truth = any(family_of(section.spec) == GAUSSIAN for section in simulated)
    has_family_truth = any(family_of(section.spec) != GAUSSIAN for section in simulated)
    of_predictions = _prediction_defaults(sections)

    defaults: list[str] = []
    if can_select:
        defaults += ["csr", "under", "over", "miss"]
    if has_linear_truth:
        defaults += ["me_median", "me_mad"]
    if has_family_truth:
        defaults += ["l2_median"]  # a median, since separated data have no finite estimate
    if simulated and has_estimands:
        defaults += ["bias", "emp_se", "coverage"]
    defaults += of_predictions
    if len(simulated) < len(sections):
        defaults += ["model_size"]

    if has_linear_truth:
        headline = ["me_median"]
        figures = {"model_error": _distribution("me_median")}
    else:
        headline = of_predictions[:1] or ["l2_median"]
        figures = {headline[0]: _distribution(headline[0])}
    if can_select:
        headline += ["csr"]
        figures["selection"] = {"kind": "selection"}
    if not simulated:
        figures["selection"] = {"kind": "frequencies"}
    elif has_estimands:
        headline = ["bias", "coverage"]
        figures["intervals"] = {"kind": "zip"}
    return Offer(
        quantities=regression_quantities(has_estimands),
        numbered={"bias": slope_bias},
        defaults=defaults,
        headline=headline,
        figures=figures,
        figure_measures={
            "selection": "csr",
            "frequencies": "selected",
            "zip": "coverage",
            "scatter": "estimate",
        },
        figure_subjects={"selection": "Outcomes of variable selection", "frequencies": "Selection frequency"},
        outcomes=_OUTCOMES,
        per_fit=("estimate", "stderr"),
        fit_columns=_fit_columns,
        always_stored=("rmspe", "deviance", "auc"),
        notes=[_OF_REAL_DATA] if has_real_data else [],
    )


def _prediction_defaults(sections: Sequence[DataSection]) -> list[str]:
    """The default measures on test rows. A linear model with a truth gets none, since it has model error."""
    names: list[str] = []
    for section in sections:
        family = family_of(section.spec)
        if TEST in section.parts and (family != GAUSSIAN or TRUTH not in section.features):
            names += _OF_PREDICTIONS[family]
    return list(dict.fromkeys(names))


def _distribution(measure: str) -> dict[str, Any]:
    return {"kind": "distribution", "measures": [measure]}


def _fit_columns(batch: Batch, with_vectors: bool) -> dict[str, Any]:
    columns = {"intercept": batch.numbers("intercept")}
    if with_vectors:
        d = max(batch.vectors(name).shape[1] for name in ("coef", "beta"))
        for name in ("coef", "stderr"):
            vectors = batch.vectors(name)
            if not vectors.size:
                vectors = np.full((len(batch), d), np.nan)
            columns[name] = list(vectors.copy())
    return columns
