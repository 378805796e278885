"""Lines of LaTeX or Typst source, laid out as a person would type them."""

from collections.abc import Iterable, Sequence

_LONGEST_PADDED = 40  # A longer entry does not push the other rows' entries along.


def indented(lines: Iterable[str]) -> list[str]:
    """The lines, one level further in."""
    return [f"  {line}" for line in lines]


def in_columns(rows: Sequence[Sequence[str]], stub_count: int) -> list[list[str]]:
    """Pad the entries so that they stand in columns, with labels flush left and numbers flush right.

    Args:
        rows: The source of each row's entries.
        stub_count: How many entries at the start of a row are labels.
    """
    lengths = [min(max(map(len, column)), _LONGEST_PADDED) for column in zip(*rows, strict=True)]
    padded = []
    for row in rows:
        labels = map(str.ljust, row[:stub_count], lengths)
        numbers = map(str.rjust, row[stub_count:], lengths[stub_count:])
        padded.append([*labels, *numbers])
    return padded
