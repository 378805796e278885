"""What a study's data and methods were, each told by only the factors that change it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from simstudy.estimators.catalog import METHODS, method_summary
from simstudy.reporting.words import Glossary
from simstudy.study.kinds import Description
from simstudy.study.model import Method, Study, Tuning
from simstudy.study.scalars import spelling

_MOST_CASES = 60


class Case(NamedTuple):
    """What holds under a condition such as "n = 100". The condition is empty if the text always holds."""

    condition: str
    text: str


@dataclass(frozen=True)
class Part:
    """One heading in the report's account of the data or the methods.

    Attributes:
        name: The heading.
        cases: What holds in which scenarios.
        omitted: How many further cases are not shown.
        note: Small print under the cases.
    """

    name: str
    cases: list[Case]
    omitted: int
    note: str = ""


def factor_words(study: Study) -> list[str]:
    """Each factor with its levels, as in "n (100, 200)"."""
    words = Glossary(study)
    found = []
    for factor, levels in study.factors.items():
        labels = ", ".join(words.name(label).text for label in levels)
        found.append(f"{words.name(factor).text} ({labels})")
    return found


def data_parts(study: Study, description: Description) -> list[Part]:
    """The generator, if there is one, and then each part that the study's kind describes."""
    by_section = {}
    for section in study.sections:
        texts = {}
        if section.generator:
            texts["Generator"] = _call(section.generator.use, section.generator.parameters)
        by_section[section] = {**texts, **description.parts.get(section, {})}
    parts = []
    for name in dict.fromkeys(name for texts in by_section.values() for name in texts):
        by_scenario = [by_section[scenario.data].get(name, "") for scenario in study.scenarios]
        parts.append(_part(study, name, by_scenario))
    return parts


def method_parts(study: Study) -> list[Part]:
    """Each method with its parameters, and a note of those that it leaves at their defaults."""
    words = Glossary(study)
    parts = []
    for place, label in enumerate(study.method_labels):
        by_scenario = [scenario.methods[place] for scenario in study.scenarios]
        calls = [_call(each.call.use, each.call.parameters | _tuned(each.tuning)) for each in by_scenario]
        parts.append(_part(study, words.name(label).text, calls, _left_at_defaults(study, by_scenario)))
    return parts


def _tuned(tuning: Tuning | None) -> dict[str, str]:
    """How each tuned parameter is chosen."""
    if tuning is None:
        return {}
    how = {
        "cv": f"{tuning.folds}-fold cross-validation",
        "validation": "the validation rows",
        "oracle": "an oracle",
    }[tuning.by]
    if tuning.loss:
        how += f", judged by {tuning.loss}"
    return {name: f"the best of {spelling(values)} by {how}" for name, values in tuning.candidates.items()}


def _call(use: str, parameters: dict[str, Any]) -> str:
    text = use
    if use in METHODS:
        text += f" ({method_summary(use)})"
    if parameters:
        text += f" with {_settings(parameters)}"
    return text


def _settings(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {spelling(value)}" for name, value in parameters.items())


def _left_at_defaults(study: Study, methods: Sequence[Method]) -> str:
    """The defaults that hold in some scenario. A factor may change what a method uses."""
    uses = list(dict.fromkeys(method.call.use for method in methods))
    sentences = []
    for use in uses:
        stated = [method.call.parameters for method in methods if method.call.use == use]
        left = {}
        for name, default in study.defaults.get(use, {}).items():
            if any(name not in parameters for parameters in stated):
                left[name] = default
        if left:
            opening = "Defaults" if len(uses) == 1 else f"Defaults of {use}"
            sentences.append(f"{opening}: {_settings(left)}.")
    return " ".join(sentences)


def _part(study: Study, name: str, texts: list[str], note: str = "") -> Part:
    """A part's cases, under the fewest factors that decide its text.

    `texts` has one entry for each scenario, which is empty where the part does not apply.
    """
    factors = list(study.factors)
    for factor in reversed(study.factors):
        without_it = [other for other in factors if other != factor]
        if _text_by_labels(study, texts, without_it) is not None:
            factors = without_it
    words = Glossary(study)
    cases = []
    for labels, text in (_text_by_labels(study, texts, factors) or {}).items():
        condition = words.scenario(dict(zip(factors, labels, strict=True)))
        cases.append(Case(condition.text, text))
    if all(map(_repeats_its_condition, cases)):
        cases = [Case("", "; ".join(case.text for case in cases))]
    cases = [case for case in cases if case.text]
    return Part(name, cases[:_MOST_CASES], max(len(cases) - _MOST_CASES, 0), note)


def _text_by_labels(study: Study, texts: list[str], factors: list[str]) -> dict[tuple[str, ...], str] | None:
    """The text for each combination of these factors' labels, or None if they do not decide it."""
    found: dict[tuple[str, ...], str] = {}
    for scenario, text in zip(study.scenarios, texts, strict=True):
        labels = tuple(scenario.levels[factor] for factor in factors)
        if found.setdefault(labels, text) != text:
            return None
    return found


def _repeats_its_condition(case: Case) -> bool:
    """As "n = 1000: 1,000" would."""
    _, _, level = case.condition.partition(" = ")
    return level == case.text.replace(",", "")
