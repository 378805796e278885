"""A study of any estimator or test, as the core meets it."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pydantic import RootModel

from simstudy.kinds.estimands import estimand_quantities
from simstudy.kinds.estimation.context import SampleContext, checked_sample
from simstudy.kinds.estimation.results import disagreement, read_estimates
from simstudy.kinds.terms import check_chosen
from simstudy.records import Sample
from simstudy.records.batch import Values
from simstudy.records.keys import content_key
from simstudy.records.streams import Streams
from simstudy.study.kinds import Context, Description, Generate, Kind, Offer
from simstudy.study.model import TRUTH, DataRequest, DataSection, Method, Outline
from simstudy.study.problems import Problem
from simstudy.study.validation import Number, validate

TruthSpec = RootModel[dict[str, Number | None]]


def _without_truth(data: DataSection) -> str:
    return "" if TRUTH in data.features else "the estimands have no true values"


_QUANTITIES = estimand_quantities(read_estimates, _without_truth)


class Estimation(Kind):
    """A generator draws any data, and each method estimates or tests the estimands."""

    returns = Sample
    arguments = ("data",)
    beside_generator = (TRUTH,)

    def outline(self, result: Any, further: Iterable[Any] = ()) -> Outline:
        truth = checked_sample(result).truth
        has_truth = not all(value is None or math.isnan(value) for value in truth.values())
        return Outline(estimands=tuple(truth), features=(TRUTH,) if has_truth else (), is_settled=has_truth)

    def read_data(self, request: DataRequest) -> DataSection:
        for key in request.given:
            if key != TRUTH:
                raise Problem(
                    ("data", key), f"{key} is for regressions, and this generator gives other data."
                )
        if request.estimands:
            raise Problem(("estimands",), "the data section names this study's estimands. Remove this key.")
        assert request.generator is not None
        draw_key = content_key(request.seed, request.identity)
        if TRUTH in request.given:
            truth = _read_truth(request.given[TRUTH])
            spec = {TRUTH: truth}
            outline = self.outline(Sample(None, truth))
            key = content_key(draw_key, request.generator.key, list(truth.items()))
        else:
            spec = {}
            outline = request.outline
            key = content_key(draw_key, request.generator.key)
        return DataSection(
            spec, key, draw_key, request.generator, features=outline.features, estimands=outline.estimands
        )

    def check_method(self, method: Method, data: DataSection) -> tuple[str, ...]:
        check_chosen(list(method.terms), data.estimands)
        tuning = method.tuning
        if tuning and (tuning.by != "oracle" or tuning.loss or _without_truth(data)):
            raise ValueError("these data are no regression, so tune by oracle, for the least squared error.")
        return ()

    def contexts(
        self, data: DataSection, generate: Generate | None, files: dict[str, Any], replications: Sequence[int]
    ) -> Callable[[int], Context]:
        assert generate is not None
        streams = Streams(data.draw_key, replications)
        stated_truth = data.spec.get(TRUTH)

        def context(replication: int) -> Context:
            return SampleContext(
                lambda: checked_sample(generate(streams(replication), replication), stated_truth)
            )

        return context

    def offer(self, sections: Sequence[DataSection]) -> Offer:
        if any(TRUTH in section.features for section in sections):
            defaults = ["bias", "emp_se", "model_se", "rmse", "coverage"]
            headline = ["rmse", "coverage"]
        else:
            defaults = ["emp_se", "model_se", "reject"]
            headline = ["reject"]
        return Offer(
            quantities=_QUANTITIES,
            defaults=defaults,
            headline=headline,
            figures={"errors": {"kind": "distribution", "measures": ["bias"]}, "intervals": {"kind": "zip"}},
            figure_measures={"zip": "coverage", "scatter": "estimate"},
            per_fit=("estimate", "stderr", "lower", "upper", "p", "truth"),
        )

    def disagreement(self, old: Values, new: Values) -> str:
        return disagreement(old, new)

    def describe(self, sections: Sequence[DataSection]) -> Description:
        names = ", ".join(dict.fromkeys(name for section in sections for name in section.estimands))
        parts = {
            section: {"True values": _listed(section.spec[TRUTH])} for section in sections if section.spec
        }
        return Description(parts=parts, estimands=[f"The estimands are: {names}."])


def _read_truth(given: Any) -> dict[str, float | None]:
    place = ("data", TRUTH)
    if not isinstance(given, dict) or not given:
        raise Problem(place, "name each estimand with its true value, as in truth: {effect: 0.5}.")
    return validate(TruthSpec, given, place).root


def _listed(truth: dict[str, float | None]) -> str:
    parts = []
    for name, value in truth.items():
        text = "none" if value is None else f"{value:g}"
        parts.append(f"{name} = {text}")
    return ", ".join(parts)
