"""What is wrong with a study, and where."""

from collections.abc import Iterator
from contextlib import contextmanager

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""


class Problem(Exception):
    """Raised with a place in the study, which `load_study` turns into a file and a line."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place
        self.message = message


class UnknownKey(Problem):
    """The fault is in the last key of the place, wherever its value was typed."""


@contextmanager
def under(*place: str | int) -> Iterator[None]:
    """Problems raised inside lie under this place."""
    try:
        yield
    except Problem as problem:
        raise type(problem)((*place, *problem.place), problem.message) from None


def check_label(label: str, place: Place) -> None:
    """Refuse a label that a table could not show."""
    has_control_character = any(character < " " or character == "\x7f" for character in label)
    if has_control_character or not label.strip():
        raise Problem(place, f"the label {label!r} must be visible text on one line.")
