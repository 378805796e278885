"""Regression as the core meets it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from markupsafe import Markup

from simstudy.kinds.estimands import PER_FIT
from simstudy.kinds.regression.context import RegressionData
from simstudy.kinds.regression.description import describe_parts
from simstudy.kinds.regression.files import read_file
from simstudy.kinds.regression.fits import disagreement
from simstudy.kinds.regression.generated import outline_dataset
from simstudy.kinds.regression.origin import TRUTH, FurtherRows
from simstudy.kinds.regression.quantities import regression_quantities
from simstudy.kinds.regression.real import training_rows
from simstudy.kinds.regression.sections import read_section
from simstudy.records import Dataset
from simstudy.records.batch import Batch, Values
from simstudy.records.measure import Quantity
from simstudy.study.kinds import Context, Generate, Kind
from simstudy.study.model import TEST, VALIDATION, DataRequest, DataSection, Tuning

_MODEL = Markup(
    '<p>The rows of a data set are drawn independently from</p>\n<p class="formula"><i>y<sub>i</sub></i> = '
    "intercept + "
    "<i>x<sub>i</sub></i>&prime;<i>&beta;</i> + <i>&epsilon;<sub>i</sub></i>,&emsp;<i>i</i> = 1, &hellip;, "
    "<i>n</i>.</p>\n"
    "<p>Outliers, if any, then spoil rows chosen at random. A row is clean unless it is an outlier or comes "
    "from a "
    "component marked as a contaminant.</p>"
)
_SLOPES = Markup(
    "<p>The slopes <i>&beta;</i>, and the set of true variables: those whose slope is not zero. A fit "
    "selects a variable "
    "if its estimate is not exactly zero. The model error of an estimate <i>b</i> is</p>\n"
    '<p class="formula">(<i>b</i> &minus; <i>&beta;</i>)&prime; E[<i>xx</i>&prime;] (<i>b</i> &minus; '
    "<i>&beta;</i>),</p>\n"
    "<p>where E[<i>xx</i>&prime;] is the second moment of the covariates before any outliers. It leaves out "
    "the intercept.</p>"
)
_PREDICTION = Markup(
    "<p>Real data have no known truth. The methods are judged by their predictions of the rows held out.</p>"
)


class Regression(Kind):
    returns = Dataset
    arguments = ("X", "y")
    beside_generator = tuple(FurtherRows.model_fields)
    has_builtin_methods = True
    per_fit = PER_FIT[:2]
    always_stored = ("rmspe",)

    def read_data(self, request: DataRequest) -> DataSection:
        return read_section(request)

    def outline(self, result: Any) -> dict[str, Any]:
        return outline_dataset(result, None)

    def check_tuning(self, tuning: Tuning, data: DataSection) -> tuple[str, ...]:
        if tuning.by == VALIDATION and VALIDATION not in data.parts:
            raise ValueError(
                "tuning by validation needs validation rows. Add some under data, as in validation: 100."
            )
        if tuning.by == "oracle" and tuning.loss and TEST not in data.parts:
            raise ValueError(
                "the oracle takes a loss on the test rows. Add test rows, or leave loss out for the model "
                "error."
            )
        if not data.generator and tuning.folds > training_rows(data.spec):
            raise ValueError(f"there are too few training rows for {tuning.folds} folds.")
        return (VALIDATION,) if tuning.by == VALIDATION else ()

    def contexts(
        self, data: DataSection, generate: Generate | None, files: dict[str, Any], replications: Sequence[int]
    ) -> Callable[[int], Context]:
        return RegressionData(data, generate, files, replications)

    def read_file(self, options: dict[str, Any], folder: str) -> Any:
        return read_file(options, folder)

    def quantities(self, estimands: tuple[str, ...]) -> dict[str, Quantity]:
        return _quantities(estimands)

    def default_measures(self, data: DataSection) -> tuple[str, ...]:
        if TRUTH in data.features:
            return "csr", "under", "over", "miss", "me_median", "me_mad"
        return "rmspe", "trimmed_rmspe", "model_size"

    def default_figures(self, measures: Sequence[str]) -> dict[str, dict[str, Any]]:
        if "me_median" in measures:
            return {
                "headline": {"measures": ["me_median", "csr"]},
                "model_error": {"kind": "distribution"},
                "selection": {"kind": "selection"},
            }
        first = measures[0]
        return {
            "headline": {"measures": [first]},
            first.lower(): {"kind": "distribution"},
            "selection": {"kind": "frequencies"},
        }

    def disagreement(self, old: Values, new: Values) -> str:
        return disagreement(old, new)

    def describe(self, data: DataSection) -> dict[str, str]:
        return describe_parts(data)

    def introduction(self, sections: Sequence[DataSection]) -> tuple[str, str]:
        has_truth = {TRUTH in section.features for section in sections}
        estimands = (_SLOPES if True in has_truth else Markup()) + (
            _PREDICTION if False in has_truth else Markup()
        )
        if named := sections[0].estimands:
            estimands += Markup("<p>Measures of single slopes are of these: {}.</p>").format(", ".join(named))
        return _MODEL if any("beta" in section.spec for section in sections) else Markup(), estimands

    def fit_columns(self, batch: Batch, with_vectors: bool) -> dict[str, Any]:
        columns = {"intercept": batch.numbers("intercept")}
        absent = np.full((len(batch), max(batch.vectors(name).shape[1] for name in ("coef", "beta"))), np.nan)
        for name in ("coef", "stderr") if with_vectors else ():
            columns[name] = list(np.array(batch.vectors(name) if batch.vectors(name).size else absent))
        return columns

    def footnotes(self, data: DataSection) -> tuple[str, ...]:
        if TRUTH in data.features:
            return data.notes
        return (
            *data.notes,
            "Each replication is one split of the same real data, so the Monte Carlo errors describe the "
            "splits and not new data.",
        )


_quantities = cache(regression_quantities)
