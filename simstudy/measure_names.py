"""The measures that a study file can name. Importing this module computes none of them."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

from simstudy.errors import InputError

Statistic = Literal["rate", "mean", "median", "mad"]
Better = Literal["low", "high"]

INTERVAL_LEVEL = 0.95
OWN = "own."
EXTRAS = "extras."
BIAS = "bias_"


@dataclass(frozen=True)
class Measure:
    """One `statistic`, over replications, of one number per fit: the `quantity`.

    `better` is a direction, the ideal value, or None where no method can be called the best. Neighbouring
    measures of one `group` share a spanning header.
    """

    name: str
    quantity: str
    statistic: Statistic
    better: Better | float | None
    heading: str
    definition: str
    group: str = ""


def _rate(name: str, better: Better | float | None, heading: str, definition: str) -> Measure:
    return Measure(name, name, "rate", better, heading, definition)


def _family(quantity: str, group: str, what: str, better: Better | float | None) -> list[Measure]:
    """The median, MAD and mean of one quantity."""
    median = Measure(f"{quantity}_median", quantity, "median", better, "Median", f"median of {what}", group)
    mad = f"unscaled median absolute deviation of {what}"
    return [
        median,
        replace(median, name=f"{quantity}_mad", statistic="mad", better="low", heading="MAD", definition=mad),
        replace(
            median, name=f"{quantity}_mean", statistic="mean", heading="Mean", definition=f"mean of {what}"
        ),
    ]


_CATALOG = [
    _rate("csr", "high", "CSR", "share of fits that select exactly the true variables"),
    _rate("under", "low", "Under", "share of fits that miss a true variable and add none"),
    _rate("over", "low", "Over", "share of fits that keep every true variable and add another"),
    _rate("miss", "low", "Miss", "share of fits that miss a true variable and add another"),
    *_family("me", "Model error", "the model error", "low"),
    *_family("l2", "L2 error", "the Euclidean distance from the true slopes", "low"),
    _rate("tpr", "high", "TPR", "mean share of the true variables that are selected"),
    _rate("fpr", "low", "FPR", "mean share of the other variables that are selected"),
    Measure("model_size", "model_size", "mean", None, "Size", "mean number of selected variables"),
    _rate("empty", None, "Empty", "share of fits that select no variable"),
    _rate(
        "coverage",
        INTERVAL_LEVEL,
        "Coverage",
        "mean share of the true nonzero slopes inside their 95% intervals, a dropped one counting as outside",
    ),
    _rate("outlier_tpr", "high", "Outlier TPR", "mean share of the contaminated rows that are flagged"),
    _rate("outlier_fpr", "low", "Outlier FPR", "mean share of the clean rows that are flagged"),
    Measure("seconds", "seconds", "mean", "low", "Seconds", "mean seconds per fit"),
]

BUILTIN_MEASURES = {measure.name: measure for measure in _CATALOG}
STANDARD_MEASURES = ("csr", "under", "over", "miss", "me_median", "me_mad")

_BIAS_NAME = re.compile(rf"({BIAS}([1-9][0-9]*))(?:_(median|mad|mean))?")
_EXTRAS_NAME = re.compile(rf"({re.escape(EXTRAS)}(.+?))(?:_(median|mad|mean))?")


def find_measure(name: str) -> Measure | None:
    """The built-in measure of that name: one of the catalog, `bias_J` or `extras.KEY`."""
    if match := _BIAS_NAME.fullmatch(name):
        group, what = f"Bias of slope {match[2]}", f"the estimate of slope {match[2]} less its true value"
        return _member(match, _family(match[1], group, what, 0.0), default="mean")
    if match := _EXTRAS_NAME.fullmatch(name):
        what = f"the value that a method reports as {match[2]}"
        return _member(match, _family(match[1], match[2], what, None), default="median")
    return BUILTIN_MEASURES.get(name)


def _member(match: re.Match[str], family: list[Measure], default: Statistic) -> Measure:
    chosen = next(measure for measure in family if measure.statistic == (match[3] or default))
    return replace(chosen, name=match[0])


def builtin_measure(name: str) -> Measure:
    """Like `find_measure`, but an unknown name is refused with the likely fix."""
    if measure := find_measure(name):
        return measure
    close = get_close_matches(name.lower(), BUILTIN_MEASURES, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    raise InputError(
        f"there is no measure '{name}'.{hint} Built in: {', '.join(BUILTIN_MEASURES)}, bias_J (J from 1) "
        "and extras.KEY. Your own is written file.py:name."
    )


def own_measure(name: str, statistic: Statistic = "mean", better: Better | None = None) -> Measure:
    """A user's measure, whose value for each fit is in the store."""
    word = {"rate": "rate", "mean": "mean", "median": "median", "mad": "unscaled median absolute deviation"}
    definition = f"{word[statistic]} of the study's own measure"
    return Measure(name, OWN + name, statistic, better, name, definition)
