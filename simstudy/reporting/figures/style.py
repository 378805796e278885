"""The look that all figures share."""

from dataclasses import dataclass
from typing import Any

WIDTH = 6.5  # inches: the text width of a letter page

SETTINGS: dict[str, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,  # or ticks near 1 would read as 0
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0.8,
    "text.parse_math": False,  # a label with dollar signs stays text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 200,
}

GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.6, "zorder": 1}
REFERENCE: dict[str, Any] = {"color": "0.35", "linewidth": 0.8, "dashes": (6, 3), "zorder": 1.8}

# Okabe and Ito's colours, less the yellow. The three lists have coprime lengths, so styles repeat late.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*", "h")
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2.2, 2.2))


@dataclass(frozen=True)
class Style:
    """The look of the series with this `index`. Markers and dashes tell series apart where colour cannot."""

    index: int

    @property
    def colour(self) -> str:
        return _COLOURS[self.index % len(_COLOURS)]

    @property
    def dashes(self) -> tuple[float, ...]:
        return _DASHES[self.index % len(_DASHES)]

    @property
    def layer(self) -> float:
        """Earlier series lie on top: the first method is usually the one of interest."""
        return 2 + 1 / (self.index + 1)

    @property
    def point(self) -> dict[str, Any]:
        """Matplotlib's keywords for a marker. Every other one is hollow."""
        face = "white" if self.index % 2 else self.colour
        return {"color": self.colour, "marker": _MARKERS[self.index % len(_MARKERS)], "markerfacecolor": face}

    @property
    def line(self) -> dict[str, Any]:
        """Matplotlib's keywords for a line with markers."""
        return self.point | {"dashes": self.dashes}
