"""Numbers and vectors as the report writes them."""

from collections.abc import Sequence

_MOST_ENTRIES = 20


def number(value: float) -> str:
    text = f"{value:,}" if isinstance(value, int) and abs(value) < 1e9 else f"{value:.12g}"
    return text.replace("-", "\N{MINUS SIGN}")


def vector(values: Sequence[float], length: int = 0) -> str:
    """`values` padded with zeros to `length`."""
    zeros = max(length - len(values), 0)
    entries = [number(float(f"{value:.6g}")) for value in values[:_MOST_ENTRIES]]
    if len(values) > _MOST_ENTRIES:
        return f"({', '.join(entries)}, \N{HORIZONTAL ELLIPSIS})"
    entries += ["0"] * zeros if zeros <= 6 else ["0", "\N{HORIZONTAL ELLIPSIS}", "0"]
    return f"({', '.join(entries)})"
