"""What is wrong with a study, and where."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""


class Problem(Exception):
    """Raised with a place in the study, which `load_study` turns into a file and a line."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place, self.message = place, message


class UnknownKey(Problem):
    """The fault is in the last key of the place, wherever its value was typed."""


@contextmanager
def under(*place: str) -> Iterator[None]:
    """Problems raised inside lie under this place."""
    try:
        yield
    except Problem as problem:
        raise type(problem)((*place, *problem.place), problem.message) from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The likely fix for a name that is not known, as a sentence with a space before it, or nothing."""
    lowered = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name.lower(), lowered, n=1):
        return f" Did you mean '{lowered[close[0]]}'?"
    if ":" in name:
        return " Put a space after the colon."
    if name.isdigit():
        return " Write decimals with a point, and thousands with no comma."
    return ""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    known = list(known)
    choices = f" Choose from: {', '.join(known)}." if known else ""
    return f"there is no {kind} '{name}'.{suggestion(name, known)}{choices}"


def check_label(label: str, place: Place) -> None:
    if not label.strip() or any(character < " " or character == "\x7f" for character in label):
        raise Problem(place, f"the label {label!r} must be visible text on one line.")
