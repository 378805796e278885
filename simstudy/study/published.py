"""The `published` key of a study file: someone else's figures, cell by cell."""

import logging
import math
import re
from decimal import Decimal
from typing import Any

from simstudy.errors import InputError, counted
from simstudy.records.measure import Measure
from simstudy.study.document import Document
from simstudy.study.grid import find_label
from simstudy.study.model import METHOD, Study
from simstudy.study.problems import Place, Problem
from simstudy.study.scalars import spelling
from simstudy.study.schema import PublishedSpec
from simstudy.study.tables import find_shown_measure

log = logging.getLogger("simstudy")

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_FIGURE = re.compile(
    rf"(?P<value>[-+]?{_NUMBER})\s*%?"
    rf"(?:\s*\(\s*(?P<in_parentheses>{_NUMBER})\s*%?\s*\)|\s*(?:±|\+/?-)\s*(?P<after_sign>{_NUMBER})\s*%?)?"
)
_DASHES = re.compile("[\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}]")


def read_published(spec: PublishedSpec, study: Study, document: Document) -> dict[str, Any]:
    """The figures as plain data. Each cell has its `scenario`'s number, and the `rounding` of its last digit.

    A copy of a study may drop levels and methods, so rows for which it has no place are passed over.
    """
    scenarios: dict[tuple[str | None, ...], int] = {
        tuple(scenario.levels.values()): scenario.number for scenario in study.scenarios
    }
    cells = []
    unplaced = []
    for index, row in enumerate(spec.values):
        place: Place = ("published", "values", index)
        typed = _as_typed(row, place, document)
        at = {axis: _label(axis, labels, typed.pop(axis, None), place) for axis, labels in study.axes.items()}
        method = at.pop(METHOD)
        scenario = scenarios.get(tuple(at.values()))
        if scenario is None or method is None:
            unplaced.append(place)
            continue
        for name, text in typed.items():
            try:
                figure = _read_figure(text, find_shown_measure(study, name).at(scenario))
            except InputError as error:
                raise Problem((*place, name), str(error)) from None
            cells.append({"scenario": scenario, "method": method, "measure": name, **figure})
    if unplaced:
        message = (
            f"the study has no such levels or method, so {counted(len(unplaced), 'row')} cannot be compared."
        )
        log.warning(str(document.error(Problem(unplaced[0], message))))
    return {"source": spec.source, "replications": spec.replications, "cells": cells} if cells else {}


def _as_typed(row: dict[str, Any], place: Place, document: Document) -> dict[str, str]:
    """The row's entries with all their digits, less the empty ones."""
    typed = {}
    for key, value in row.items():
        if value is not None:
            typed[key] = document.unquoted.get((*place, key), spelling(value))
        elif key[:1].isdigit():  # inside braces, YAML cuts 0,450 at its comma
            advice = "Write decimals with a point, and thousands with no comma."
            raise Problem((*place, key), f"a comma has cut a figure in two before '{key}'. {advice}")
    return typed


def _label(axis: str, labels: dict[str, Any], typed: str | None, place: Place) -> str | None:
    if typed is not None:
        return find_label(labels, typed)
    if len(labels) > 1:
        raise Problem(place, f"say which {axis} these figures are for: {', '.join(labels)}.")
    return next(iter(labels))


def _one_percent(measure: Measure) -> float:
    """What 1% is in the measure's own units. A `times` such as 1 / sigma^2 is no change of units."""
    if measure.quantity.percent_change:
        return measure.times
    if measure.is_rate or measure.times == 100:
        return measure.times / 100
    return 0.01


def _read_figure(text: str, measure: Measure) -> dict[str, Any]:
    match = _FIGURE.fullmatch(_DASHES.sub("-", text.strip()))
    if not match:
        examples = "0.050, 3.06 (0.31), 0.08 ± 0.01 or 33.3%"
        raise InputError(f"expected a figure as it was printed, such as {examples}, but found '{text}'.")
    unit = _one_percent(measure) if "%" in text else 1.0
    printed = Decimal(match["value"])
    value = float(printed) * unit
    rounding = float(Decimal("0.5").scaleb(int(printed.as_tuple().exponent))) * unit
    error = match["in_parentheses"] or match["after_sign"]
    mcse = float(error) * unit if error else None
    if not math.isfinite(value + rounding + (mcse or 0)):
        raise InputError(f"{text} is too large to be a number here.")
    if measure.is_rate and not measure.is_own and not 0 <= value <= measure.times:
        advice = f"If it is a percentage, write {match['value']}%."
        raise InputError(
            f"{measure.name} lies between 0 and {measure.times:g}, so it cannot be {text}. {advice}"
        )
    return {"text": text, "value": value, "mcse": mcse, "rounding": rounding}
