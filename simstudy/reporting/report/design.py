"""What a study's scenarios and methods were, told by the factors that change them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from simstudy.reporting.report import formulas
from simstudy.reporting.words import Glossary
from simstudy.study.document import spelling
from simstudy.study.model import Method, Study

_MOST_CASES = 60

Data = dict[str, Any]

_PARTS: dict[str, Callable[[Data], str]] = {
    "Rows, n": lambda data: formulas.number(data["n"]),
    "Columns, d": lambda data: formulas.number(data["d"]),
    "Slopes, \N{GREEK SMALL LETTER BETA}": lambda data: formulas.vector(data["beta"], data["d"]),
    "Intercept": lambda data: formulas.number(data.get("intercept", 0)),
    "Covariates, x": lambda data: formulas.law(data["x"], of_row=True),
    "Errors, \N{GREEK SMALL LETTER EPSILON}": lambda data: formulas.law(data["error"], of_row=False),
    "Outlying rows": lambda data: formulas.number(data.get("outliers", {}).get("count", 0)),
    "Outliers": lambda data: formulas.outliers(data["outliers"], data["d"]) if "outliers" in data else "",
}


_BUILT_IN = {
    "mte": "penalised maximum tangent likelihood",
    "lad_lasso": "penalised least absolute deviations",
    "ls_lasso": "penalised least squares",
    "huber_lasso": "penalised Huber loss",
    "esl_lasso": "penalised exponential squared loss",
    "sparse_lts": "sparse least trimmed squares",
    "m": "unpenalised M-estimation",
    "mm": "unpenalised MM-estimation",
    "oracle": "least squares on the true variables",
}


@dataclass(frozen=True)
class Part:
    """Each case is a condition, which is empty where there is only one, and what then holds."""

    name: str
    cases: list[tuple[str, str]]
    omitted: int
    note: str = ""


def factor_words(study: Study) -> list[str]:
    words = Glossary(study.labels)
    return [
        f"{words.name(factor).text} ({', '.join(words.name(label).text for label in levels)})"
        for factor, levels in study.factors.items()
    ]


def data_parts(study: Study) -> list[Part]:
    sections = [scenario.data for scenario in study.scenarios]
    texts = {
        name: ["" if "use" in data else tell(data) for data in sections] for name, tell in _PARTS.items()
    }
    if any("use" in data for data in sections):
        texts = {
            "Generator": [_call(data) if "use" in data else "the model above" for data in sections]
        } | texts
    return [_part(study, name, each) for name, each in texts.items() if any(each)]


def method_parts(study: Study) -> list[Part]:
    parts = []
    for methods in zip(*(scenario.methods for scenario in study.scenarios), strict=True):
        calls = [_call({"use": method.use, **method.parameters}) for method in methods]
        name = Glossary(study.labels).name(methods[0].label).text
        parts.append(_part(study, name, calls, _left_at_defaults(study, methods)))
    return parts


def _call(given: Data) -> str:
    parameters = {name: value for name, value in given.items() if name != "use"}
    use = given["use"]
    name = f"{use} ({_BUILT_IN[use]})" if use in _BUILT_IN else use
    return f"{name} with {_settings(parameters)}" if parameters else name


def _settings(parameters: Data) -> str:
    return ", ".join(f"{name} = {spelling(value)}" for name, value in parameters.items())


def _left_at_defaults(study: Study, methods: Sequence[Method]) -> str:
    notes = []
    for use in (uses := dict.fromkeys(method.use for method in methods)):
        always = set.intersection(*(set(method.parameters) for method in methods if method.use == use))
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
    words = Glossary(study.labels)
    told = [
        (words.scenario(dict(zip(deciding, labels, strict=True))).text, text)
        for labels, text in cases(deciding)
    ]
    if all(condition.partition(" = ")[2] == text.replace(",", "") for condition, text in told):
        told = [("", "; ".join(text for _, text in told))]  # rather than "n = 100: 100"
    return Part(name, told[:_MOST_CASES], max(len(told) - _MOST_CASES, 0), note)
