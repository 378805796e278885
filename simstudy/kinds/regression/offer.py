"""The measures and figures that a regression study has by default. They follow what its data can tell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simstudy.kinds.regression.quantities import regression_quantities
from simstudy.kinds.regression.quantities.errors import slope_bias
from simstudy.records.batch import Batch
from simstudy.study.kinds import Offer
from simstudy.study.model import TRUTH, DataSection

DENSE = "dense"
"""The feature of data in which every variable is true, so that there is nothing to select."""

_OF_REAL_DATA = (
    "Each replication is one split of the same real data, so the Monte Carlo errors describe the splits and "
    "not new data."
)
_OUTCOMES = {"csr": "Correct", "over": "Over-fitted", "under": "Under-fitted", "miss": "Missed and added"}


def regression_offer(sections: Sequence[DataSection]) -> Offer:
    simulated = [section for section in sections if TRUTH in section.features]
    has_estimands = bool(sections[0].estimands)
    defaults: list[str] = []
    headline: list[str] = []
    figures: dict[str, dict[str, Any]] = {}
    if simulated:
        headline = ["me_median"]
        figures["model_error"] = {"kind": "distribution", "measures": ["me_median"]}
        if any(DENSE not in section.features for section in simulated):
            defaults += ["csr", "under", "over", "miss"]
            headline += ["csr"]
            figures["selection"] = {"kind": "selection"}
        defaults += ["me_median", "me_mad"]
    if simulated and has_estimands:
        defaults += ["bias", "emp_se", "coverage"]
        headline = ["bias", "coverage"]
        figures["intervals"] = {"kind": "zip"}
    if len(simulated) < len(sections):
        defaults += ["rmspe", "trimmed_rmspe", "model_size"]
    if not simulated:
        headline = ["rmspe"]
        figures["rmspe"] = {"kind": "distribution", "measures": ["rmspe"]}
        figures["selection"] = {"kind": "frequencies"}
    return Offer(
        quantities=regression_quantities(has_estimands),
        numbered={"bias": slope_bias},
        defaults=defaults,
        headline=headline,
        figures=figures,
        figure_measures={"selection": "csr", "frequencies": "selected", "zip": "coverage"},
        outcomes=_OUTCOMES,
        per_fit=("estimate", "stderr"),
        fit_columns=_fit_columns,
        always_stored=("rmspe",),
        notes=[_OF_REAL_DATA] if len(simulated) < len(sections) else [],
    )


def _fit_columns(batch: Batch, with_vectors: bool) -> dict[str, Any]:
    columns = {"intercept": batch.numbers("intercept")}
    if with_vectors:
        d = max(batch.vectors(name).shape[1] for name in ("coef", "beta"))
        for name in ("coef", "stderr"):
            vectors = batch.vectors(name)
            columns[name] = list(vectors.copy() if vectors.size else np.full((len(batch), d), np.nan))
    return columns
