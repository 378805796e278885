"""Cutting a table into panels, which every format shares."""

from itertools import combinations, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.reporting.formats.panels import Widths, cut_into_panels, even_parts


@pytest.mark.parametrize(
    ("shape", "room", "lengths"),
    [
        ("wide", 18, [18]),
        ("wide", 11, [6, 6, 6]),
        ("wide", 5, [3, 3] * 3),
        ("wide", 2, [2] * 9),
        ("wide", 0, [1] * 18),
        ("usual", 5, [3, 3]),
    ],
)
def test_panels_are_even_and_end_between_spans(tables, shape, room, lengths):
    table = getattr(tables, shape)
    panels = cut_into_panels(table, Widths([], [1] * len(table.columns), gap=0), room)
    assert list(map(len, panels)) == lengths
    assert [column for panel in panels for column in panel] == list(range(len(table.columns)))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=8), st.integers(9, 30))
def test_no_division_has_fewer_or_more_even_parts(sizes, room):
    def totals(ends):
        return [sum(sizes[start:stop]) for start, stop in pairwise([0, *ends])]

    def cost(ends):
        return len(ends), sum(total**2 for total in totals(ends))

    count = len(sizes)
    every = [[*cuts, count] for k in range(count) for cuts in combinations(range(1, count), k)]
    fitting = [ends for ends in every if max(totals(ends)) <= room]
    found = [part.stop for part in even_parts(sizes, room)]
    assert found in fitting
    assert cost(found) == min(map(cost, fitting))
