"""Data that were drawn in another language, and stay in its format until Python needs them."""

import copy
from collections.abc import Callable
from typing import Any


class RData:
    """What a generator in R drew. Methods in R get exactly that, and those in Python a converted copy.

    Args:
        content: The data as R serialised them, which is also what an .rds file holds.
        digest: The number that tells them from other data.
        convert: Makes Python's data of `content`, or raises `BadReturn`.
    """

    def __init__(self, content: bytes, digest: float, convert: Callable[[bytes], Any]) -> None:
        self.content = content
        self.digest = digest
        self._convert = convert
        self._converted: Any = None

    def __deepcopy__(self, memo: Any) -> "RData":
        """They never change, since each method unpacks a copy of its own."""
        return self

    def converted(self) -> Any:
        """A new copy, as Python's arrays and data frames."""
        if self._converted is None:
            self._converted = self._convert(self.content)
        return copy.deepcopy(self._converted)


def in_python(value: Any) -> Any:
    """An argument as a plug-in in Python takes it."""
    if isinstance(value, RData):
        return value.converted()
    return value
