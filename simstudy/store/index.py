"""The index of a store: the few fields of every row that are kept in memory."""

from enum import IntFlag

import numpy as np

from simstudy.records import Integers

INDEX = np.dtype(
    [
        ("cell", np.int32),  # its number among the study's cells, or -1 if it is none of them
        ("replication", np.int32),
        ("dependencies", np.int32),  # a place in `Store.dependency_sets`
        ("surroundings", np.int32),  # a place in `Store.surroundings_keys`
        ("file", np.int32),  # a place in `Store.files`
        ("status", np.int8),
        ("retry", np.int8),  # 1 for a failure that the next run tries again
        ("marks", np.int8),
        ("seconds", np.float64),
        ("digest_x", np.float64),
        ("digest_y", np.float64),
        ("fingerprint", np.int64),  # a hash of its result
        ("inputs_digest", np.int64),  # for a measure's value, a hash of the fits that it was computed from
    ]
)


class Mark(IntFlag):
    """What a later run found out about some rows."""

    DISCARDED = 1  # by --fresh
    DIFFERS = 2  # the code no longer gives these values, though it may again
    UNREPEATABLE = 4  # the code gives other values at each call
    EXTRAS_VARY = 8  # only its extras do, as a timing would
    CONFIRMED = 16  # a check found that they still hold in other surroundings


def distinct(numbers: Integers) -> list[int]:
    """The distinct values among small numbers from 0, in order. Unlike `np.unique`, this needs no sort."""
    return np.flatnonzero(np.bincount(numbers)).tolist()


def groups(labels: Integers) -> list[Integers]:
    """For each distinct label in order, the places that have it."""
    if not len(labels):
        return []
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
