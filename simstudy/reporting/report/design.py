"""What a study's scenarios and methods were, told by the factors that change them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from simstudy.estimators.catalog import METHODS, method_summary
from simstudy.reporting.words import Glossary
from simstudy.study.kinds import find_kind
from simstudy.study.model import Method, Study
from simstudy.study.scalars import spelling

_MOST_CASES = 60


@dataclass(frozen=True)
class Part:
    """Each case is a condition, which is empty where there is only one, and what then holds."""

    name: str
    cases: list[tuple[str, str]]
    omitted: int
    note: str = ""


def factor_words(study: Study) -> list[str]:
    words = Glossary(study)
    return [
        f"{words.name(factor).text} ({', '.join(words.name(label).text for label in levels)})"
        for factor, levels in study.factors.items()
    ]


def data_parts(study: Study) -> list[Part]:
    description = find_kind(study.kind).describe(study.sections)
    described = {
        data: ({"Generator": _call(data.generator.use, data.generator.parameters)} if data.generator else {})
        | dict(description.parts.get(data, {}))
        for data in study.sections
    }
    names = dict.fromkeys(name for parts in described.values() for name in parts)
    return [
        _part(study, name, [described[each.data].get(name, "") for each in study.scenarios]) for name in names
    ]


def method_parts(study: Study) -> list[Part]:
    parts = []
    for methods in zip(*(scenario.methods for scenario in study.scenarios), strict=True):
        calls = [_call(method.call.use, method.call.parameters | _tuned(method)) for method in methods]
        name = Glossary(study).name(methods[0].label).text
        parts.append(_part(study, name, calls, _left_at_defaults(study, methods)))
    return parts


def _tuned(method: Method) -> dict[str, str]:
    if not (tuning := method.tuning):
        return {}
    by = {
        "cv": f"{tuning.folds}-fold cross-validation",
        "validation": "the validation rows",
        "oracle": "an oracle",
    }[tuning.by]
    loss = f", for the least {tuning.loss}" if tuning.loss else ""
    return {
        name: f"the best of {spelling(values)} by {by}{loss}" for name, values in tuning.candidates.items()
    }


def _call(use: str, parameters: dict[str, Any]) -> str:
    name = f"{use} ({method_summary(use)})" if use in METHODS else use
    return f"{name} with {_settings(parameters)}" if parameters else name


def _settings(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {spelling(value)}" for name, value in parameters.items())


def _left_at_defaults(study: Study, methods: Sequence[Method]) -> str:
    notes = []
    for use in (uses := dict.fromkeys(method.call.use for method in methods)):
        always = set.intersection(
            *(set(method.call.parameters) for method in methods if method.call.use == use)
        )
        if left := {name: value for name, value in study.defaults.get(use, {}).items() if name not in always}:
            notes.append(f"Defaults{f' of {use}' if len(uses) > 1 else ''}: {_settings(left)}.")
    return " ".join(notes)


def _part(study: Study, name: str, texts: list[str], note: str = "") -> Part:
    """`texts` has one entry for each scenario, which is empty where the part does not apply."""

    def cases(factors: list[str]) -> list[tuple[tuple[str, ...], str]]:
        conditions = (tuple(scenario.levels[factor] for factor in factors) for scenario in study.scenarios)
        return [case for case in dict.fromkeys(zip(conditions, texts, strict=True)) if case[1]]

    deciding = list(study.factors)
    for factor in reversed(study.factors):
        fewer = [other for other in deciding if other != factor]
        if len(found := cases(fewer)) == len(dict(found)):
            deciding = fewer
    words = Glossary(study)
    told = [
        (words.scenario(dict(zip(deciding, labels, strict=True))).text, text)
        for labels, text in cases(deciding)
    ]
    if all(condition.partition(" = ")[2] == text.replace(",", "") for condition, text in told):
        told = [("", "; ".join(text for _, text in told))]  # rather than "n = 100: 100"
    return Part(name, told[:_MOST_CASES], max(len(told) - _MOST_CASES, 0), note)
