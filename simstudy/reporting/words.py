"""The words for a study's factors, levels, methods and measures."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from simstudy.records.measure import Measure, OwnStatistic, Quantile, Sort, Statistic
from simstudy.reporting.formats import Words, joined, plain
from simstudy.study.model import MEASURE, METHOD, Study
from simstudy.study.quantities import offer_for

_HEADINGS = {"mad": "MAD", "sd": "SD", "max": "Maximum"}
_NOUNS = {
    "mad": "unscaled median absolute deviation",
    "sd": "standard deviation",
    "max": "largest value",
}
# A p-value need not test 0: that of R's binom.test tests 0.5, and that of fisher.test an odds ratio of 1.
_OWN_TEST = "share of fits that reject at the {alpha} level (a fit with no p-value tests the value 0)"
_IN_PERCENT = ("level", "alpha", "keep")
# Labels that say nothing without their factor's name.
_VAGUE_LABELS = {
    *("true", "false", "yes", "no", "on", "off", "null", "none"),
    *("low", "medium", "high", "small", "large", "weak", "moderate", "strong"),
}


def declared(label: Mapping[str, Any], default: str) -> Words:
    """The wording that a study file gives as `text`, `latex` or both."""
    words = plain(label.get("text") or default)
    return Words(words.text, label.get("latex") or words.latex)


def with_full_stop(text: str) -> str:
    """The text as a sentence that ends."""
    return text if text.endswith((".", "?", "!")) else f"{text}."


def _statistic_heading(statistic: Statistic) -> str:
    if isinstance(statistic, Quantile):
        return f"{100 * statistic.share:g}%"
    if isinstance(statistic, OwnStatistic):
        return _function_name(statistic.use)
    return _HEADINGS.get(statistic, statistic.capitalize())


def _statistic_noun(statistic: Statistic) -> str:
    if isinstance(statistic, Quantile):
        return f"{100 * statistic.share:g}% quantile"
    if isinstance(statistic, OwnStatistic):
        return f"study's own statistic {_function_name(statistic.use)}"
    return _NOUNS.get(statistic, statistic)


def _function_name(use: str) -> str:
    return use.rpartition(":")[2].partition("@")[0]


def _scaling(measure: Measure) -> str:
    """Such as ", times 100". A multiplier that differs between the scenarios goes by its formula."""
    if "times" in measure.typed:
        return f", times {measure.typed['times']}"
    if measure.times != 1:
        return f", times {measure.times:g}"
    return ""


def _with_parameters(template: str, measure: Measure) -> str:
    for key in measure.quantity.parameters:
        template = template.replace(f"{{{key}}}", _setting(measure, key))
    return template


def _own_parameters(measure: Measure) -> str:
    """The parameters of a user's measure, which has no wording with places for them."""
    if not measure.is_own:
        return ""
    return "".join(f", with {key} = {_setting(measure, key)}" for key in measure.parameters)


def _setting(measure: Measure, key: str) -> str:
    """A parameter that differs between the scenarios goes by its factor or formula."""
    if key in measure.typed:
        return f"[{measure.typed[key]}]"
    value = measure.parameters[key]
    return f"{100 * value:g}%" if key in _IN_PERCENT and not measure.is_own else str(value)


def _quantity_heading(measure: Measure) -> str:
    """The mean or the median of an error is a bias, and no other statistic of it is."""
    quantity = measure.quantity
    if quantity.sort is Sort.SIGNED_ERROR and measure.statistic not in ("mean", "median"):
        return quantity.each_heading
    return quantity.heading


def _in_sentence(heading: str) -> str:
    return heading if heading.isupper() else heading.lower()


class Glossary:
    """How a study's factors, levels, methods and measures are shown, given its `labels`."""

    def __init__(self, study: Study) -> None:
        self._labels = study.labels
        self._factors = study.factors
        self._of_each_variable = offer_for(study).figure_measures.get("frequencies")
        self._uses = Counter(study.method_labels)  # How many methods and levels have each label.
        for levels in study.factors.values():
            self._uses.update(list(levels))
        self._speaks: dict[str, bool] = {}  # For each factor, whether all its labels speak for themselves.

    def name(self, name: str, default: str | None = None) -> Words:
        """The wording that `labels` gives this name, or else the `default`, or else the name itself."""
        return declared(self._labels.get(name, {}), default or name)

    def axis(self, axis: str) -> Words:
        """The heading of a factor, of the methods or of the measures."""
        return self.name(axis, axis.capitalize() if axis in (METHOD, MEASURE) else axis)

    def level(self, factor: str, label: str) -> Words:
        """A level with its factor, as in "n = 100"."""
        return self.name(factor) + " = " + self.name(label)

    def level_heading(self, factor: str, label: str) -> Words:
        """A level with its factor, unless the factor's labels speak for themselves, as "Cauchy" does."""
        if factor not in self._speaks:
            self._speaks[factor] = all(map(self._speaks_for_itself, self._factors[factor]))
        return self.name(label) if self._speaks[factor] else self.level(factor, label)

    def scenario(self, levels: Mapping[str, str]) -> Words:
        """Each level with its factor, as in "n = 100, error = Cauchy"."""
        return joined(", ", (self.level(factor, label) for factor, label in levels.items()))

    def measure_parts(self, measure: Measure) -> tuple[Words, Words]:
        """The spanning heading, which may be empty, and the heading under it."""
        if measure.name in self._labels:
            return Words(), self.name(measure.name)
        if measure.is_among_several:
            return self.family(measure), self.name(str(measure.component))
        return self._family_parts(measure)

    def measure(self, measure: Measure) -> Words:
        """The measure in one phrase, with its component if it is among several."""
        if measure.name in self._labels:
            return self.name(measure.name)
        if measure.is_among_several:
            return self.family(measure) + ", " + self.name(str(measure.component))
        return self.family(measure)

    def family(self, measure: Measure) -> Words:
        """The measure in one phrase, without its component."""
        spanning, heading = self._family_parts(measure)
        return spanning + ", " + _in_sentence(heading.text) if spanning.text else heading

    def component(self, measure: Measure) -> Words:
        """The measure's component. A bare number would not read as a name."""
        name = self.name(str(measure.component))
        return f"{self.component_noun(measure)} " + name if name.text.isdigit() else name

    def component_noun(self, measure: Measure) -> str:
        """What the measure has one value for each of."""
        if measure.is_own:
            return "component"
        return "variable" if measure.of == self._of_each_variable else "estimand"

    def definition(self, measure: Measure) -> str:
        """What a measure is, as words that can follow its name and a colon."""
        quantity = measure.quantity
        if measure.of == "reject" and _setting(measure, "null") == "0":
            text = _with_parameters(_OWN_TEST, measure)
        elif measure.statistic == quantity.statistic and quantity.meaning:
            text = _with_parameters(quantity.meaning, measure)
        else:
            text = f"{_statistic_noun(measure.statistic)} of {_with_parameters(quantity.each, measure)}"
        text += _own_parameters(measure)
        if measure.relative_to is not None:
            other = self.name(measure.relative_to).text
            if quantity.needs_reference:
                text += f" of {other}"
            elif measure.divides_fit_by_fit:
                text += f", each fit's over that of {other} on the same data"
            else:
                text += f", divided by the same for {other}"
        return text + _scaling(measure)

    def each_fit(self, measure: Measure) -> str:
        """What one fit's value of the measure is called, such as "Error" for a bias."""
        quantity = measure.quantity
        text = quantity.each_heading or self.name(quantity.heading).text
        if measure.relative_to is not None:
            text += f" over that of {self.name(measure.relative_to).text}"
        text += _scaling(measure)
        if measure.component is not None:
            text += f", {self.name(measure.component).text}"
        if measure.has_own_name and measure.parameters:  # Another measure may differ only in those.
            text += f" ({self.family(measure).text})"
        return text

    def each_fit_definition(self, measure: Measure) -> str:
        """What one fit's value of the measure is, with its parameters, its divisor and its scale."""
        text = _with_parameters(measure.quantity.each, measure) + _own_parameters(measure)
        if measure.relative_to is not None:
            text += f", over that of {self.name(measure.relative_to).text} on the same data"
        return text + _scaling(measure)

    def _family_parts(self, measure: Measure) -> tuple[Words, Words]:
        if measure.has_own_name or measure.family in self._labels:
            return Words(), self.name(measure.family)
        heading = self.name(_quantity_heading(measure))
        if measure.names_statistic:
            return heading, plain(_statistic_heading(measure.statistic))
        return Words(), heading

    def _speaks_for_itself(self, label: str) -> bool:
        text = self.name(label).text
        is_worded = label in self._labels or (len(text) > 1 and text[0].isalpha())
        return is_worded and text.lower() not in _VAGUE_LABELS and self._uses[label] == 1


def is_or_are(count: int) -> str:
    """The verb for so many fits, as in "1 of 120 fits is discarded"."""
    return "is" if count == 1 else "are"


def has_or_have(count: int) -> str:
    """The verb for so many fits, as in "1 of 120 fits has run"."""
    return "has" if count == 1 else "have"
