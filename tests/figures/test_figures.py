"""What a figure draws is what the summary holds."""

from typing import get_args

import numpy as np
import pytest

from simstudy.reporting.figures.data import FigureData
from simstudy.reporting.figures.drawing import draw_figure
from simstudy.reporting.figures.style import Style
from simstudy.study.figures import lay_out_figure, study_figures
from simstudy.study.load import load_study
from simstudy.study.schema import FigureKind, FigureSpec

ONE_PANEL = {"noise": "low", "by": "0.1"}


def scenario(summary, n, noise="low", by="0.1"):
    return next(s for s in summary.study.scenarios if s.levels == {"n": str(n), "noise": noise, "by": by})


def test_a_line_passes_through_the_estimates_within_their_band(summary, draw):
    (axes,) = draw(x="n", where=ONE_PANEL).axes
    estimates = [summary.measurement(scenario(summary, n), "Shrunk", "me_median") for n in (20, 40, 80)]
    assert axes.lines[1].get_xydata().tolist() == [
        [n, e.value] for n, e in zip((20, 40, 80), estimates, strict=True)
    ]
    band = set(axes.collections[1].get_paths()[0].vertices[:, 1])
    assert band == {end for estimate in estimates for end in (estimate.low, estimate.high)}


def test_other_factors_make_panels_and_excluded_scenarios_are_skipped(draw):
    figure = draw(x="n", where={"by": 0})
    assert [axes.get_title() for axes in figure.axes] == ["noise = low", "noise = high"]
    assert list(figure.axes[1].lines[0].get_xdata()) == [20, 80]
    assert figure.axes[0].get_ylim() == figure.axes[1].get_ylim()
    low, high = figure.axes[0].get_ylim()
    assert all(low < y < high for axes in figure.axes for line in axes.lines for y in line.get_ydata())


def test_panels_share_a_logarithmic_axis(draw):
    first, second = draw(x="n", where={"by": 0}, log="y").axes
    assert (
        first.transScale.transform([(20, 0.1)])[0, 1] == second.transScale.transform([(20, 0.1)])[0, 1] == -1
    )


def test_a_baseline_gives_ratios(summary, draw):
    (axes,) = draw(x="n", where=ONE_PANEL, baseline="Plain").axes
    shrunk, plain = (
        summary.measurement(scenario(summary, 20), m, "me_median").value for m in ("Shrunk", "Plain")
    )
    assert axes.lines[0].get_ydata()[0] == pytest.approx(shrunk / plain)
    assert axes.lines[0].get_color() == Style(1).colour


def test_the_axis_can_be_a_number_in_each_level_or_a_measure(draw):
    (axes,) = draw(x="noise.sd", where={"n": 20, "by": 0}).axes
    assert list(axes.lines[0].get_xdata()) == [0.5, 2]
    (axes,) = draw(x="by", at="extras.by", where={"n": 20, "noise": "low"}).axes
    assert [list(line.get_xdata()) for line in axes.lines] == [[0, 0], [0, 0.1]]


def test_zero_stays_on_a_logarithmic_axis(draw):
    (axes,) = draw(x="by", where={"n": 20, "noise": "low"}, log="x").axes
    assert axes.get_xlim()[0] <= 0


def test_boxes_show_the_quantiles(summary, draw):
    (axes,) = draw(kind="distribution", x="n", where=ONE_PANEL | {"method": "Plain"}).axes
    errors = summary.values(scenario(summary, 80), "Plain", "me_median")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["80", "20", "40"]
    assert axes.lines[0].get_ydata()[0] == pytest.approx(np.median(errors))
    assert axes.collections[0].get_segments()[0][:, 1] == pytest.approx(np.percentile(errors, [5, 25]))


def test_selection_bars_begin_with_the_correct_share_and_fill_their_row(summary, draw):
    (axes,) = draw(kind="selection", x="n", where={"n": 20, "noise": "high", "by": 0, "method": "Plain"}).axes
    widths = [bar.get_width() for bar in axes.patches]
    assert widths[0] == summary.measurement(scenario(summary, 20, "high", "0"), "Plain", "csr").value
    assert sum(widths) == pytest.approx(1)


def test_nested_loops_show_every_scenario_above_its_levels(summary, draw):
    top, factors = draw(kind="nested_loop", where={"method": "Shrunk"}).axes
    expected = [summary.measurement(each, "Shrunk", "me_median").value for each in summary.study.scenarios]
    assert list(top.lines[1].get_ydata()) == expected
    ranks = [np.unique(steps.get_data().values, return_inverse=True)[1].tolist() for steps in factors.patches]
    assert ranks == [[0, 0, 0, 0, 1, 1, 1, 1, 2, 2], [0, 0, 1, 1, 0, 0, 1, 1, 0, 0], [0, 1] * 5]


def test_series_differ_without_colour():
    assert len({(Style(index).line["marker"], Style(index).dashes) for index in range(50)}) == 50


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([1, 1], ["model_error", "selection"]),
        ([3, 1], ["trend", "model_error", "selection"]),
        ([3, 2], ["overview", "trend", "model_error", "selection"]),
        ([200, 1], ["trend"]),
        ([30, 30], ["overview"]),
    ],
)
def test_default_figures_suit_the_grid(sizes, expected):
    grid = {name: range(1, size + 1) for name, size in zip("ab", sizes, strict=True)}
    content = {
        "replications": 1,
        "grid": grid,
        "data": {"n": "$a", "beta": ["$b", 0]},
        "methods": {"A": "mte"},
    }
    assert list(study_figures(load_study(content), list)) == expected


@pytest.fixture(scope="module", params=["{}", "{n: [5]}"], ids=["no grid", "one level"])
def barren(run, request):
    """One replication, a method that always fails, and errors of exactly zero."""
    n = 5 if request.param == "{}" else "$n"
    return run(
        f"""
        replications: 1
        grid: {request.param}
        data: {{n: {n}, beta: [0], error: {{constant: 0}}}}
        methods: {{Exact: own.py:shrunk, Never: own.py:broken}}
        """
    ).analysis


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "keys",
    [
        {"log": "both"},
        {"baseline": "Exact"},
        {"at": "tpr"},
        *({"kind": kind} for kind in get_args(FigureKind)[1:-1]),
    ],
    ids=str,
)
def test_a_figure_with_nothing_to_show_still_says_what_failed(barren, keys):
    figure = draw_figure(FigureData(barren, lay_out_figure(barren.study, FigureSpec(**keys), barren.expand)))
    figure.draw_without_rendering()
    assert figure.get_suptitle() == "1 of 2 fits failed and are left out."


def test_many_short_worded_labels_do_not_collide(run):
    levels = ", ".join(f"{share}0% at {share}: {{rows: 2{share}}}" for share in range(1, 10))
    results = run(
        f"{{replications: 3, grid: {{n: {{{levels}}}, b: [1, 2]}}, data: {{n: $n.rows, beta: [$b]}}, "
        "methods: {A: own.py:shrunk}}"
    )
    summary = results.analysis
    figure = draw_figure(
        FigureData(summary, lay_out_figure(summary.study, FigureSpec(x="n", measures=["csr"])))
    )
    assert {label.get_rotation() for label in figure.axes[0].get_xticklabels()} == {35}


def test_frequencies_show_each_variables_share(summary, draw):
    (axes,) = draw(kind="frequencies", where={"n": 20, "noise": "high", "by": 0, "method": "Plain"}).axes
    shares = [
        summary.measurement(scenario(summary, 20, "high", "0"), "Plain", f"selected[{j}]").value
        for j in "123"
    ]
    assert list(axes.lines[0].get_ydata()) == shares


def test_a_zip_plot_changes_colour_at_the_coverage(run):
    summary = run("{replications: 200, estimands: 1, data: {n: 5, beta: [1]}, methods: {A: oracle}}").analysis
    layout = lay_out_figure(summary.study, FigureSpec(kind="zip"), summary.expand)
    (axes,) = draw_figure(FigureData(summary, layout)).axes
    holds = [low <= 0 <= high for (low, _), (high, _) in axes.collections[0].get_segments()]
    assert holds == sorted(holds, reverse=True)
    assert np.mean(holds) == summary.measurement(summary.study.scenarios[0], "A", "coverage[1]").value < 1
