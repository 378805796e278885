"""Labels that look like two spellings of one group. They are pointed out, and never merged."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches

import pandas as pd

from simstudy.errors import counted

_MOST_REMARKS = 3  # For one column.
_RARE = 2  # A label in up to so many rows may be a slip of the finger.
_COMMON = 5  # It is compared with the labels that are at least so many times as frequent.
_MOST_COMPARED = 200
_SHORTEST_HELD = 3  # Letters. A shorter label is found inside others by chance.
_NUMBER = r"(?:^-)?\d+(?:[.,]\d+)?"
# Letters, numbers and such signs as tell A+ from A- and <5 from >5.
_MEANINGFUL = re.compile(rf"[^\W\d_]|{_NUMBER}|[+<>=≤≥#%]|-$")


def remarks_on_spelling(name: str, labels: pd.Categorical) -> list[str]:
    """A sentence for each pair of a column's labels that may stand for the same group."""
    counts = labels.value_counts().sort_values(ascending=False, kind="stable").to_dict()
    remarks = []
    for usual, other, relation in _similar_pairs(counts):
        pair = [f"{label!r} ({counted(counts[label], 'row')})" for label in (usual, other)]
        remarks.append(
            f"Column {name!r} has the labels {' and '.join(pair)}, which {relation}. Each is a level."
        )
    if len(remarks) > _MOST_REMARKS:
        more = counted(len(remarks) - _MOST_REMARKS, "more such pair")
        remarks[_MOST_REMARKS:] = [f"Column {name!r} has {more}."]
    return remarks


def _similar_pairs(counts: dict[str, int]) -> Iterator[tuple[str, str, str]]:
    """A label, a less frequent one like it, and how they are alike. `counts` has the most frequent first."""
    seen: dict[tuple[str, ...], str] = {}
    for label in counts:
        key = _essence(label)
        if key in seen and label.casefold() == seen[key].casefold():
            yield seen[key], label, "differ only in letter case"
        elif key in seen:
            yield seen[key], label, "differ only in punctuation, spaces or accents"
        else:
            seen[key] = label
            if counts[label] <= _RARE and len(counts) <= _MOST_COMPARED:
                for usual in _nearly_the_same(label, counts):
                    yield usual, label, "are spelt nearly alike"


def _essence(label: str) -> tuple[str, ...]:
    """The label without its letter case, accents, spaces and idle punctuation."""
    decomposed = unicodedata.normalize("NFKD", label.casefold())
    return tuple(_MEANINGFUL.findall(decomposed)) or (label,)


def _nearly_the_same(rare: str, counts: dict[str, int]) -> list[str]:
    """The common label that a rare one holds or is close to, if any. Site 1 and Site 12 are not close."""
    common = {label.casefold(): label for label, count in counts.items() if count >= _COMMON * counts[rare]}
    rare = rare.casefold()
    for label in common:
        if len(label) >= _SHORTEST_HELD and re.search(re.escape(label) + r"(?!\w)", rare):
            return [common[label]]  # As in <b>North</b>, or North (checked).
    numbers = re.findall(_NUMBER, rare)
    candidates = [label for label in common if re.findall(_NUMBER, label) == numbers]
    return [common[match] for match in get_close_matches(rare, candidates, n=1, cutoff=0.75)]
