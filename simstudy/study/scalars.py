"""What an unquoted word in a study file means. PyYAML's own rules misread 1e-3, no, 0123 and 1:30."""

import re
from typing import Any

from simstudy.records.keys import canonical

_INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]{3})*")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WITH_COLONS = re.compile(r"[-+]?[0-9.]+(:[0-9.]+)+")
_WITH_COMMAS = re.compile(r"[-+]?[0-9]+(,[0-9]+)+(\.[0-9]*)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_WORDS_OF_FLOATS = {".inf": "inf", "+.inf": "inf", "-.inf": "-inf", ".nan": "nan"}

SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
"""Text, except as the value of a parameter that takes true or false."""


def read_scalar(text: str) -> bool | int | float | str | None:
    """The value of an unquoted word. Raises ValueError for a number that could be read in two ways."""
    word = text.lower().replace("\N{MINUS SIGN}", "-")
    if word in _WORDS or text == "None":
        return _WORDS.get(word)
    if word in _WORDS_OF_FLOATS:
        return float(_WORDS_OF_FLOATS[word])
    if _INTEGER.fullmatch(word):
        return int(word)
    if _DECIMAL.fullmatch(word):
        if "e" in word:
            return canonical(float(word))  # 1e3 is how people write a count
        return float(word)
    if _WITH_COLONS.fullmatch(word):
        raise ValueError(f"{text} is not a number or a range. List the values, as in [1, 2, 3], or quote it.")
    if _WITH_COMMAS.fullmatch(word):
        raise ValueError(
            f"{text} is ambiguous. Write decimals with a point, thousands with no comma, lists in brackets."
        )
    return text


def spelling(value: Any) -> str:
    """A value as it would be typed in a study file."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {spelling(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(spelling, value)) + "]"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
