"""The axes of a figure's panels: their scales, ticks and labels."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from simstudy.records import Floats
from simstudy.reporting.figures.canvas import CHARACTERS_PER_INCH, Panel, wrapped
from simstudy.reporting.figures.data import FigureData

_LOGARITHMIC_BEYOND = 20  # the ratio of the largest value to the smallest
_MOST_DECADES = 8
_ROUNDING = 1e-9
_INCHES_PER_DIGIT = 0.07
_CHARACTERS_PER_SLANTED_LABEL = 2.5
_Y_LABEL_INCHES = 2.1


def is_logarithmic(source: FigureData, axis: str, by_default: bool) -> bool:
    """Whether an axis is logarithmic.

    Args:
        source: What the figure draws. Its key `log` decides, unless that is `auto`.
        axis: "x" or "y".
        by_default: Whether the values suit such an axis.
    """
    if source.spec.log == "auto":
        return by_default
    return source.spec.log in (axis, "both")


def is_spread_out(values: Floats) -> bool:
    """Whether the finite values are positive, and so far apart that a logarithmic axis suits them."""
    finite = values[np.isfinite(values)]
    return bool(finite.size and 0 < finite.min() * _LOGARITHMIC_BEYOND < finite.max())


def tick_label(value: float) -> str:
    """A number with its thousands grouped, and with a true minus sign."""
    return f"{value:,g}".replace("-", "\N{MINUS SIGN}")


def make_logarithmic(axes: Axes, name: str, values: Floats) -> None:
    """Make an axis logarithmic. If any value is zero or negative, it is linear around zero.

    Args:
        axes: The panel's axes.
        name: "x" or "y".
        values: Those drawn along that axis.
    """
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not sizes.size:
        return
    axis = getattr(axes, f"{name}axis")
    set_scale = getattr(axes, f"set_{name}scale")
    span = sizes.max() / sizes.min()
    if np.nanmin(values) <= 0:
        smallest = max(sizes.min(), sizes.max() / 10**_MOST_DECADES)
        set_scale("symlog", linthresh=10 ** math.floor(math.log10(smallest)))
    else:
        set_scale("log")
        # Powers of ten alone would leave a short axis with too few ticks.
        if span <= 4:
            axis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 6, 8)))
        elif span < 100:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: tick_label(value)))
    axis.set_minor_formatter(NullFormatter())


def share_y(source: FigureData, panels: Sequence[Panel], values: Floats, label: str) -> None:
    """Give one measure's panels one vertical axis.

    Args:
        source: What the figure draws.
        panels: The measure's panels.
        values: Those drawn in them, which decide the scale.
        label: The axis's label.
    """
    first, *others = (panel.axes for panel in panels)
    for axes in others:
        axes.sharey(first)  # before the scale is set, or they would take its ticks alone
    is_rate = panels[0].measure.is_rate and source.layout.baseline is None
    # In a figure of rates and other measures, `log` is meant for the others.
    stays_linear = is_rate and not all(measure.is_rate for measure in source.layout.measures)
    if not stays_linear and is_logarithmic(source, "y", is_spread_out(values) and not is_rate):
        make_logarithmic(first, "y", values)
    finite = values[np.isfinite(values)]
    if finite.size and np.allclose(finite, finite[0], rtol=_ROUNDING, atol=0):  # magnify no rounding error
        first.update_datalim([(0, 0.95 * finite[0]), (0, 1.05 * finite[0])], updatex=False)
    first.autoscale(axis="y")
    for panel in panels:
        panel.axes.grid(axis="y")
        if panel.axes is first or panel.is_leftmost:
            panel.axes.set_ylabel("\n".join(wrapped(line, _Y_LABEL_INCHES) for line in label.splitlines()))
        else:
            panel.axes.tick_params(labelleft=False)


def name_steps(panel: Panel, labels: list[str]) -> None:
    """Put these labels at 0, 1, 2, ... along the horizontal axis, slanted where they would collide."""
    characters_per_step = panel.inches * CHARACTERS_PER_INCH / len(labels)
    stride = math.ceil(_CHARACTERS_PER_SLANTED_LABEL / characters_per_step)
    ticks = range(0, len(labels), stride)
    upright = [wrapped(label, panel.inches / len(labels)) for label in labels]
    unbroken = " ".join(labels).split() + "\n".join(upright).splitlines()
    if max(map(len, unbroken), default=0) + 1 <= characters_per_step:
        panel.axes.set_xticks(ticks, upright[::stride])
    else:
        slanted = [wrapped(label, 1.5) for label in labels]
        panel.axes.set_xticks(ticks, slanted[::stride], rotation=35, ha="right", rotation_mode="anchor")
    panel.axes.set_xlim(-0.5, len(labels) - 0.5)


def side_by_side(source: FigureData, series_number: int, step_count: int) -> Floats:
    """Where one series stands at each of the steps 0, 1, 2, ..., beside the others.

    Args:
        source: What the figure draws.
        series_number: The place of this series among the figure's, from 0.
        step_count: How many steps the axis has.
    """
    offset = (series_number + 0.5) / len(source.series) - 0.5
    return np.arange(step_count, dtype=np.float64) + 0.8 * offset


def number_steps(source: FigureData, panel: Panel, places: Floats) -> None:
    """Give a panel a numeric horizontal axis.

    Args:
        source: What the figure draws.
        panel: The panel.
        places: Where the figure's points lie along the axis, in rising order.
    """
    axes = panel.axes
    axes.update_datalim(np.column_stack([places, places]), updatey=False)
    # Where there is room, the ticks stand at the levels that were run.
    candidates = [] if source.layout.at else [places]
    if is_logarithmic(source, "x", _looks_geometric(places)):
        make_logarithmic(axes, "x", places)
        axes.autoscale(axis="x")
        low, high = axes.get_xlim()
        usual = np.array([tick for tick in axes.get_xticks() if low <= tick <= high])
        candidates += [usual[::stride] for stride in range(1, len(usual))]
    else:
        axes.autoscale(axis="x")
        axes.locator_params(axis="x", nbins=max(2, int(panel.inches * 2.5)))
    for ticks in candidates:
        if _has_room(panel, ticks):
            axes.set_xticks(ticks, _tick_labels(source, ticks))
            axes.set_xticks([], minor=True)
            return


def _tick_labels(source: FigureData, ticks: Floats) -> list[str]:
    """The levels of `linspace` and `logspace` go by their rounded labels, as in tables."""
    rounded = {}
    if set(source.layout.along) & set(source.study.spaced):
        rounded = {place: float(label) for label, place in (source.layout.positions or {}).items()}
    return [tick_label(rounded.get(tick, tick)) for tick in ticks]


def _has_room(panel: Panel, ticks: Floats) -> bool:
    scaled = panel.axes.xaxis.get_transform().transform
    inches_per_unit = panel.inches / np.ptp(scaled(np.array(panel.axes.get_xlim())))
    gaps = np.diff(scaled(ticks)) * inches_per_unit
    lengths = np.array([len(tick_label(tick)) for tick in ticks])
    digits_between = (lengths[1:] + lengths[:-1]) / 2 + 1
    return bool(np.all(gaps > _INCHES_PER_DIGIT * digits_between))


def _looks_geometric(places: Floats) -> bool:
    """Whether sorted places are much more evenly spaced in their logarithms."""
    positive = places[places > 0]
    if places[0] < 0 or len(positive) <= 2:
        return False
    return _evenness(np.log(positive)) > 2 * _evenness(positive)


def _evenness(places: Floats) -> float:
    """The smallest gap between sorted places, as a share of their range."""
    return float(np.diff(places).min() / np.ptp(places))
