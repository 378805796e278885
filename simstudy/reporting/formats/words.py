"""Wording in plain text and in LaTeX at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from simstudy.reporting.formats.latex_text import escape_latex


@dataclass(frozen=True)
class Words:
    """A piece of wording. Adding a string to it adds plain text.

    Attributes:
        text: What every format but LaTeX shows.
        latex: The same as LaTeX source.
    """

    text: str = ""
    latex: str = ""

    def __add__(self, other: "Words | str") -> "Words":
        if isinstance(other, str):
            other = plain(other)
        return Words(self.text + other.text, self.latex + other.latex)

    def __radd__(self, other: str) -> "Words":
        return plain(other) + self


@lru_cache(maxsize=4096)
def plain(text: str) -> Words:
    """Text on one line, with nothing in it that could steer a terminal."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return Words(text, escape_latex(text))


def joined(separator: str, parts: Iterable[Words]) -> Words:
    """The parts, with plain text between them."""
    parts = list(parts)
    between = plain(separator)
    text = between.text.join(part.text for part in parts)
    latex = between.latex.join(part.latex for part in parts)
    return Words(text, latex)
