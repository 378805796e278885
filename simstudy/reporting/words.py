"""The wording that a study gives to its names."""

from collections.abc import Mapping
from typing import Any

from simstudy.records.measure import Measure
from simstudy.reporting.formats import Words, joined, plain
from simstudy.study.model import MEASURE, METHOD


def declared(label: Mapping[str, Any], default: str) -> Words:
    """The wording that a study file gives as `text`, `latex` or both."""
    words = plain(label.get("text") or default)
    return Words(words.text, label.get("latex") or words.latex)


class Glossary:
    """How a study's factors, levels, methods and measures are shown, given its `labels`."""

    def __init__(self, labels: Mapping[str, Mapping[str, Any]]) -> None:
        self._labels = labels

    def name(self, name: str, default: str | None = None) -> Words:
        return declared(self._labels.get(name, {}), default or name)

    def axis(self, axis: str) -> Words:
        return self.name(axis, axis.capitalize() if axis in (METHOD, MEASURE) else axis)

    def level(self, factor: str, label: str) -> Words:
        return self.name(factor) + " = " + self.name(label)

    def scenario(self, levels: Mapping[str, str]) -> Words:
        return joined(", ", (self.level(factor, label) for factor, label in levels.items()))

    def measure_parts(self, measure: Measure) -> tuple[Words, Words]:
        """The spanning header, which may be empty, and the heading under it."""
        if measure.name in self._labels:
            return Words(), self.name(measure.name)
        if measure.component is not None and measure.heading == measure.component:
            return self.name(measure.family, measure.group), self.name(measure.component)
        if measure.family in self._labels or not measure.group:
            return Words(), self.name(measure.family, measure.heading)
        return self.name(measure.group), plain(measure.heading)

    def measure(self, measure: Measure) -> Words:
        group, heading = self.measure_parts(measure)
        if not group.text:
            return heading
        if measure.heading == measure.component:
            return group + ", " + heading
        return group + ", " + (heading.text if heading.text.isupper() else heading.text.lower())
