"""Numbers and vectors as a description of the data writes them, in plain text."""

from collections.abc import Sequence

BETA = "\N{GREEK SMALL LETTER BETA}"
EPSILON = "\N{GREEK SMALL LETTER EPSILON}"
MINUS = "\N{MINUS SIGN}"
PRIME = "\N{PRIME}"
SQUARED = "\N{SUPERSCRIPT TWO}"
TIMES = "\N{MULTIPLICATION SIGN}"

_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
_MOST_ENTRIES = 20
_MOST_ZEROS = 6


def number(value: float) -> str:
    """A number with a true minus sign. A count has its thousands grouped."""
    is_count = isinstance(value, int) and abs(value) < 1e9
    text = f"{value:,}" if is_count else f"{value:.12g}"
    return text.replace("-", MINUS)


def percent(share: float) -> str:
    """A share of 1 in percent."""
    return f"{100 * share:.4g}%"


def vector(values: Sequence[float], length: int = 0) -> str:
    """`values` padded with zeros to `length`."""
    entries = [number(float(f"{value:.6g}")) for value in values[:_MOST_ENTRIES]]
    zeros = length - len(values)
    if len(values) > _MOST_ENTRIES:
        entries.append(_ELLIPSIS)
    elif zeros > _MOST_ZEROS:
        entries += ["0", _ELLIPSIS, "0"]
    else:
        entries += ["0"] * zeros
    return f"({', '.join(entries)})"
