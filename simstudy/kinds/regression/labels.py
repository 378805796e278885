"""Which column of X each of a method's labels belongs to."""

import re
from collections.abc import Sequence

import numpy as np

_NUMBERED = re.compile(r"(?P<before>.*?)(?P<number>\d+)(?P<after>\D*)")


def order_of_labels(labels: list[str], names: Sequence[str]) -> list[int] | None:
    """The place of each column among the labels, or None if that is in doubt.

    A method is never told the variables' `names`, so labels such as X1, X2, X3 are positions.

    Args:
        labels: Those of the values that a method returned.
        names: The variables' names, if they have any.
    """
    by_position = _order_of_positions(labels)
    by_name = None
    if sorted(labels) == sorted(names):
        by_name = [labels.index(name) for name in names]
    is_in_order = by_position == list(range(len(labels)))
    if by_position and by_name and by_position != by_name and not is_in_order:
        return None
    return by_position or by_name


def _order_of_positions(labels: list[str]) -> list[int] | None:
    """The order that sorts labels such as 0, 1, 2 or x3, x1, x2. None if they are no such series."""
    matches = [match for match in map(_NUMBERED.fullmatch, labels) if match]
    patterns = {(match["before"], match["after"]) for match in matches}
    positions = [int(match["number"]) for match in matches]
    from_0_or_1 = (list(range(len(labels))), list(range(1, len(labels) + 1)))
    if len(patterns) != 1 or sorted(positions) not in from_0_or_1:
        return None
    return np.argsort(positions).tolist()
