"""The quantities that a study can name: its kind's, and those that every fit has."""

import re
from functools import lru_cache, partial

import numpy as np

from simstudy.records import Floats
from simstudy.records.batch import Batch, decode_extras
from simstudy.records.measure import Quantity, Sort, Stored
from simstudy.study.kinds import Offer, find_kind
from simstudy.study.model import IMPORTED, TEST, VALIDATION, DataSection, Study

EXTRAS = "extras."

_NUMBERED = re.compile(r"(?P<stem>.+)_(?P<number>[1-9][0-9]*)")


def _not_reported(data: DataSection) -> str:
    return "only the estimates are read from the file" if IMPORTED in data.features else ""


_OF_EVERY_FIT = {
    "seconds": Quantity(
        sort=Sort.LOSS,
        compute=lambda batch, _: batch.numbers("seconds"),
        heading="Seconds",
        each="the seconds per fit",
        meaning="mean seconds per fit",
        better="low",
        refuses=_not_reported,
    ),
    "converged": Quantity(
        sort=Sort.OUTCOME,
        compute=lambda batch, _: batch.numbers("converged") > 0,
        heading="Converged",
        each="whether the fit converged",
        meaning="share of the fits that converged, of those that did not fail",
        statistic="rate",
        better="high",
        refuses=_not_reported,
    ),
}


@lru_cache(maxsize=8)
def offer_for(study: Study) -> Offer:
    """What the study's kind can measure and show of its data."""
    return find_kind(study.kind).offer(study.sections)


def named_quantities(study: Study) -> dict[str, Quantity]:
    """Those with a fixed name."""
    return {**offer_for(study).quantities, **_OF_EVERY_FIT}


def find_quantity(study: Study, name: str) -> Quantity | None:
    """The built-in quantity of exactly this name, such as `me`, `bias_3` or `extras.lam`."""
    named = named_quantities(study)
    if name in named:
        return named[name]
    if name.startswith(EXTRAS) and name != EXTRAS:
        return _extra(name.removeprefix(EXTRAS))
    match = _NUMBERED.fullmatch(name)
    numbered = offer_for(study).numbered
    if match and match["stem"] in numbered:
        return numbered[match["stem"]](int(match["number"]))
    return None


def own_quantity(use: str, heading: str, asks: list[str]) -> Quantity:
    """A user's function, which `asks` for these parts of the data."""
    return Quantity(
        sort=Sort.REPORTED,
        compute=Stored(use),
        heading=heading,
        each="the study's own measure",
        refuses=partial(_lacks_rows, asks),
    )


def _lacks_rows(asks: list[str], data: DataSection) -> str:
    if IMPORTED in data.features and "data" in asks:
        return "it asks for the data, and a file of estimates has none"
    for part in (VALIDATION, TEST):
        if part in asks and part not in data.parts:
            return f"it asks for {part} rows, and the data have none"
    return ""


def _extra(key: str) -> Quantity:
    return Quantity(
        sort=Sort.REPORTED,
        compute=partial(_read_extra, key),
        heading=key,
        each=f"the value that a method reports as {key}",
        statistic="median",
        refuses=_not_reported,
    )


def _read_extra(key: str, batch: Batch, _: DataSection) -> Floats:
    values = np.full(len(batch), np.nan)
    for place, text in enumerate(batch.texts("extras")):
        value = decode_extras(text).get(key)
        if isinstance(value, int | float):
            values[place] = value
    return values


def refusal(study: Study, quantity: Quantity) -> str:
    """Why the quantity applies to none of the study's scenarios, or nothing if it applies to some."""
    if all(quantity.refuses(section) for section in study.sections):
        return quantity.refuses(study.sections[0])
    return ""
