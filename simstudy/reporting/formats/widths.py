"""The estimate of how wide text is in print.

Lengths are in points, for type of 10 points. The characters' widths are those of Computer Modern, rounded.
It is LaTeX's usual font and wider than the others that journals use, so what fits in it fits in them.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len

from simstudy.reporting.formats.latex_text import latex_words, printed_text
from simstudy.reporting.formats.table import Cell
from simstudy.reporting.formats.words import Words

_SPACE = 3.4
_CHARACTERS_BY_WIDTH = {
    2.8: ".,:;!'|[]il",
    _SPACE: " -fj",
    3.9: "()rstI",
    4.5: "cez",
    5.0: "0123456789ago/*?_",
    5.6: "bdhknpquvxyJS",
    8.4: "mw%&=+<>\N{MINUS SIGN}",
    10.0: "MW",
}
_WIDTHS = {character: width for width, characters in _CHARACTERS_BY_WIDTH.items() for character in characters}
_CAPITAL = 7.4
_OTHER_CHARACTER = 6.0
_BOLD_FACTOR = 1.15


class Line(NamedTuple):
    """One line of a label or heading."""

    text: str
    width: float


@lru_cache(maxsize=4096)
def text_width(text: str) -> float:
    """The width of plain text on one line."""
    return sum(map(_character_width, text))


def cell_width(cell: Cell) -> float:
    """The width of a number with its bracket. A mark hangs in the gap between columns, and adds nothing."""
    number = _number_width(cell.number)
    if cell.bold:
        number *= _BOLD_FACTOR
    return number + _number_width(cell.bracket_text + cell.padding)


def wrap_text(words: Words, limit: float) -> list[Line]:
    """The plain text in lines no wider than `limit`. A word that is wider gets a line to itself."""
    return _wrap(words.text.split(), limit, text_width)


def wrap_latex(words: Words, limit: float) -> list[Line]:
    """The same for the LaTeX, which is never broken inside braces or mathematics."""
    return _wrap(latex_words(words.latex), limit, lambda word: text_width(printed_text(word)))


def _wrap(words: Iterable[str], limit: float, width_of: Callable[[str], float]) -> list[Line]:
    lines: list[Line] = []
    for word in words:
        width = width_of(word)
        if lines and lines[-1].width + _SPACE + width <= limit:
            lines[-1] = Line(f"{lines[-1].text} {word}", lines[-1].width + _SPACE + width)
        else:
            lines.append(Line(word, width))
    return lines or [Line("", 0.0)]


def _character_width(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if character.isupper():
        return _CAPITAL
    # A combining accent fills no cell of a terminal, and a Chinese character fills two.
    return _OTHER_CHARACTER * cell_len(character)


def _number_width(number: str) -> float:
    """A hyphen is printed as a minus sign, and an exponent as a power of ten."""
    return text_width(number.replace("-", "\N{MINUS SIGN}").replace("e", "+10"))
