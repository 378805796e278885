"""The diagnostic figure of a fit."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
from scipy.special import ndtri

from simstudy.datafile.fitting import Analysis
from simstudy.estimators.summary import TITLES
from simstudy.records import Floats, Mask

MOST_POINTS = 5000
MOST_LABELS = 10
_LINEAR_SCALES = 5  # Where some residuals are wild, the axis is linear only within so many scales.
_INLIERS: dict[str, Any] = {
    "marker": "o",
    "markerfacecolor": "none",
    "color": "#0072B2",
    "label": "other rows",
}
_OUTLIERS: dict[str, Any] = {"marker": "x", "color": "#D55E00", "label": "outliers"}
_FEW_DOTS: dict[str, Any] = {"markersize": 4.5, "alpha": 1.0}
_MANY_DOTS: dict[str, Any] = {"markersize": 2.5, "alpha": 0.5}
_GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 0}


def save_diagnostics(analysis: Analysis, path: Path) -> None:
    """Draw the residuals against the fitted values, the rows and normal quantiles, and the rows' weights."""
    fit = analysis.summary.estimate
    rows = analysis.data.rows
    flagged = np.asarray(fit.outliers)
    scale = fit.extras["scale"]
    z = analysis.residuals / (scale or 1.0)  # An exact fit has the scale 0.
    z_label = "residual / scale" if scale else "residual"
    shown = _thin(z)

    figure = Figure(figsize=(9, 7), layout="constrained")
    (by_fit, by_row), (quantiles, weights) = figure.subplots(2, 2)
    for axes, x, y, x_label, y_label in [
        (by_fit, analysis.fitted, z, "fitted value", z_label),
        (by_row, rows, z, "data row", z_label),
        (weights, rows, fit.weights, "data row", "weight"),
    ]:
        _scatter(axes, x[shown], y[shown], flagged[shown])
        axes.set(xlabel=x_label, ylabel=y_label)
    _quantile_plot(quantiles, z[~flagged])
    quantiles.set(xlabel="normal quantile", ylabel=f"{z_label}, without the outliers")
    for axes in (by_fit, by_row):
        _residual_axis(axes, z)
    for axes in (by_row, weights):
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    by_fit.xaxis.set_major_locator(MaxNLocator(5))
    weights.set_ylim(-0.05, 1.05)
    _label_worst(by_row, rows[flagged], z[flagged])

    thinned = f" ({shown.size:,} drawn)" if shown.size < z.size else ""
    figure.suptitle(
        f"{TITLES[analysis.summary.method]}: {flagged.sum():,} of {z.size:,} rows flagged{thinned}"
    )
    figure.legend(handles=weights.lines, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=150)


def _thin(z: Floats) -> np.ndarray:
    """A sample of the rows that keeps the most extreme ones."""
    sample = np.random.default_rng(0).permutation(z.size)[:MOST_POINTS]
    return np.union1d(sample, np.argsort(np.abs(z))[-MOST_LABELS:])


def _quantile_plot(axes: Axes, z: Floats) -> None:
    ranks = np.linspace(0, z.size - 1, min(z.size, MOST_POINTS)).round().astype(int)
    normal_quantiles = ndtri((ranks + 0.5) / z.size)
    _scatter(axes, normal_quantiles, np.sort(z)[ranks], flagged=np.zeros(ranks.size, dtype=bool))
    axes.axline((0, 0), (1, 1), **_GUIDE)


def _scatter(axes: Axes, x: Floats, y: Floats, flagged: Mask) -> None:
    dots = _FEW_DOTS if x.size < 500 else _MANY_DOTS
    for part, style in ((~flagged, _INLIERS), (flagged, _OUTLIERS)):
        axes.plot(x[part], y[part], linestyle="none", **dots, **style)
    axes.spines[["top", "right"]].set_visible(False)


def _residual_axis(axes: Axes, z: Floats) -> None:
    axes.axhline(0, **_GUIDE)
    if np.abs(z).max() > 6 * _LINEAR_SCALES:  # One wild row would flatten all the others.
        axes.set_yscale("symlog", linthresh=_LINEAR_SCALES)
        axes.set_ylabel(f"{axes.get_ylabel()} (log beyond {_LINEAR_SCALES})")
        axes.yaxis.set_major_formatter("{x:g}")
    axes.margins(0.07)
    axes.autoscale_view()


def _label_worst(axes: Axes, rows: np.ndarray, z: Floats) -> None:
    """Number the worst rows, as far as the numbers do not run into each other."""
    taken: list[Bbox] = []
    for i in np.argsort(-np.abs(z))[:MOST_LABELS]:
        label = axes.annotate(str(rows[i]), (rows[i], z[i]), (3, 3), textcoords="offset points", fontsize=8)
        box = label.get_window_extent()
        if box.count_overlaps(taken):
            label.remove()
        else:
            taken.append(box)
