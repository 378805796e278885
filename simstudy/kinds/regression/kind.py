"""Regression as the core meets it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from markupsafe import Markup

from simstudy.errors import unknown
from simstudy.kinds.estimands import PER_FIT
from simstudy.kinds.regression.context import RegressionData, origin_class
from simstudy.kinds.regression.design import SHARED
from simstudy.kinds.regression.files import Files, read_file
from simstudy.kinds.regression.fits import disagreement
from simstudy.kinds.regression.generated import checked_dataset
from simstudy.kinds.regression.notation import number
from simstudy.kinds.regression.origin import DATA, TRUTH, FurtherRows
from simstudy.kinds.regression.quantities import regression_quantities
from simstudy.records import Dataset
from simstudy.records.batch import Batch, Values
from simstudy.records.keys import canonical, content_key
from simstudy.records.measure import Quantity
from simstudy.study.kinds import Context, Generate, Kind
from simstudy.study.model import TEST, VALIDATION, Call, DataRequest, DataSection, Tuning
from simstudy.study.problems import Problem
from simstudy.study.validation import validate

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
        origin, files = origin_class(request.given, bool(request.generator)), Files(request.folder)
        spec, deciding, fields = origin.read(validate(origin.schema, request.given, DATA), request, files)
        spec = canonical(spec | ({SHARED: True} if request.shared else {}))
        training = {key: value for key, value in spec.items() if key not in (VALIDATION, TEST)}
        draw_key = content_key(request.seed, deciding)
        key = training_key(draw_key, request.generator, training)
        # Real data's test rows are those that the validation rows leave over.
        parts = {
            part: f"{part} {spec[part]} {spec.get(VALIDATION) if 'file' in spec else ''}"
            for part in (VALIDATION, TEST)
            if part in spec
        }
        estimands = _estimands(request.estimands, fields.get("names", ()), spec.get("d"))
        return DataSection(
            spec, key, draw_key, request.generator, parts, estimands=estimands, files=files.options, **fields
        )

    def outline(self, result: Any) -> dict[str, Any]:
        return {"shape": checked_dataset(result).X.shape}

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
        if tuning.folds > data.spec.get("train", data.spec.get("n", tuning.folds)):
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
        source = RegressionData(data, None, {}, [])
        parts = source.origin.describe()
        if "outliers" in data.spec:
            parts |= source.outliers(
                data.spec.get("d") or len(data.spec["outliers"].get("beta") or "x")
            ).describe()
        elif "beta" in data.spec:
            parts["Outlying rows"] = "0"
        counts = [VALIDATION] if "file" in data.spec else [VALIDATION, TEST]
        return parts | {
            f"{part.capitalize()} rows": number(data.spec[part]) for part in counts if part in data.spec
        }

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
            return ()
        return (
            "Each replication is one split of the same real data, so the Monte Carlo errors describe the "
            "splits and not new data.",
        )


_quantities = cache(regression_quantities)


def training_key(draw_key: str, generator: Call | None, spec: dict[str, Any]) -> str:
    return content_key(draw_key, generator and generator.key, spec)


def _estimands(given: tuple[str, ...], names: tuple[str, ...], d: int | None) -> tuple[str, ...]:
    """Each by its variable's name where there are names, and else by its position."""
    found = []
    for name in given:
        if name in names:
            found.append(name)
        elif name.isdecimal() and 1 <= int(name) <= (d or int(name)):
            found.append(names[int(name) - 1] if names else str(int(name)))
        else:
            choice = (
                unknown("variable", name, names)
                if names
                else f"'{name}' is no position from 1 to d{f', which is {d}' if d else ''}."
            )
            raise Problem(("estimands",), choice)
    return tuple(dict.fromkeys(found))
