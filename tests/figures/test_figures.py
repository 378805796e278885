"""What a figure draws is what the summary holds."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest

from simstudy import run_study
from simstudy.errors import InputError
from simstudy.reporting.figures.data import FigureData
from simstudy.reporting.figures.drawing import caption, draw_figure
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
        *({"kind": kind} for kind in get_args(FigureKind) if kind not in ("line", "zip", "scatter")),
    ],
    ids=str,
)
def test_a_figure_with_nothing_to_show_still_says_what_failed(barren, keys):
    figure = draw_figure(FigureData(barren, lay_out_figure(barren.study, FigureSpec(**keys), barren.expand)))
    figure.draw_without_rendering()
    assert figure.get_suptitle() == "1 of 2 fits failed and is left out."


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


def source_of(summary, **keys):
    return FigureData(summary, lay_out_figure(summary.study, FigureSpec(**keys), summary.expand))


def reference_lines(axes):
    return [
        line.get_ydata()[0] for line in axes.lines if line.get_color() == "0.35" and line.get_marker() != "_"
    ]


@pytest.fixture(scope="module")
def estimates(tmp_path_factory):
    """A table of estimates, and its study. The null holds where effect is 0, and B has one wild fit."""
    folder = tmp_path_factory.mktemp("estimates")
    levels = {"effect": [0, 1], "nominal": [0.8, 0.9], "model": ["A", "B"], "id": range(40)}
    fits = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    rng = np.random.default_rng(0)
    fits["theta"] = rng.normal(fits["effect"])
    fits["se"] = rng.uniform(0.8, 1.2, len(fits))
    fits["n.obs"] = 10 + fits["effect"]
    fits.loc[40, "se"] = 50
    fits.to_csv(folder / "fits.csv", index=False)
    keys = {"estimate": "theta", "stderr": "se", "method": "model", "replication": "id", "truth": "effect"}
    study = {
        "estimates": keys | {"file": str(folder / "fits.csv"), "by": ["n.obs", "nominal"]},
        "discard": "stderr > 10",
        "measures": [
            {"name": "size", "of": "reject", "alpha": 0.1, "times": 100},
            {"name": "cover", "of": "coverage", "level": "$nominal", "times": 100},
            {"name": "efficiency", "of": "mse", "relative_to": "B"},
            {"name": "scaled", "of": "bias", "times": "$nominal"},
        ],
    }
    return fits, run_study(study, folder / "out").analysis


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"measures": "coverage"}, [[0.95], [0.95]]),
        ({"measures": "cover"}, [[80], [90]]),
        ({"measures": "size", "x": "nominal"}, [[10], []]),
        ({"measures": "cover", "baseline": "B"}, [[], []]),
        ({"measures": "efficiency"}, [[], []]),
        ({"measures": "coverage", "reference": 0.1}, [[0.1], [0.1]]),
        ({"measures": "coverage", "reference": []}, [[], []]),
        ({"measures": "bias", "kind": "distribution", "reference": [-9, 0]}, [[-9, 0], [-9, 0]]),
        ({"measures": "coverage", "kind": "nested_loop"}, [[0.95], []]),
    ],
    ids=str,
)
def test_reference_lines_are_in_the_measures_own_units(estimates, keys, expected):
    source = source_of(estimates[1], **keys)
    figure = draw_figure(source)
    assert [reference_lines(axes) for axes in figure.axes] == expected
    low, high = figure.axes[0].get_ylim()
    assert all(low < height < high for height in expected[0])
    assert ("Grey dashes" in caption(source)) == any(expected)


def test_a_level_that_varies_along_the_axis_is_marked_at_each_point(estimates):
    (axes,) = draw_figure(source_of(estimates[1], measures="cover", x="nominal", where={"n.obs": 10})).axes
    assert not reference_lines(axes)
    assert set(map(tuple, axes.lines[-1].get_xydata())) == {(0.8, 80), (0.9, 90)}


def test_a_scatter_shows_every_fit_that_is_not_discarded(estimates):
    fits, summary = estimates
    figure = draw_figure(source_of(summary, kind="scatter", where={"n.obs": 10, "nominal": 0.8}))
    assert [axes.get_title() for axes in figure.axes] == ["A", "B"]
    kept = fits.query("effect == 0 and nominal == 0.8 and model == 'B' and se <= 10")
    np.testing.assert_allclose(figure.axes[1].lines[0].get_xydata(), kept[["se", "theta"]])
    assert reference_lines(figure.axes[1]) == [0]
    assert figure.get_suptitle().startswith("1 of 80 fits is discarded, since stderr > 10.")


def test_a_ratio_of_measures_counts_the_fits_of_its_divisor(estimates):
    fits, summary = estimates
    source = source_of(summary, measures="efficiency", x="n.obs", where={"nominal": 0.8, "method": "A"})
    figure = draw_figure(source)
    mse = (
        fits.query("effect == 1 and nominal == 0.8")
        .groupby("model")["theta"]
        .agg(lambda x: ((x - 1) ** 2).mean())
    )
    assert figure.axes[0].lines[0].get_xydata()[1] == pytest.approx([11, mse["A"] / mse["B"]])
    assert "1 of 160 fits is discarded" in figure.get_suptitle()
    assert "divided by the same for B" in caption(source)


def test_a_figure_names_the_point_with_the_fewest_replications(dictated):
    def failing(levels):
        return ["error"] * int(levels["n"]) + [1] * (6 - int(levels["n"]))

    summary = dictated({"A": failing, "B": [1] * 5 + ["error"]}, factors={"n": [1, 3, 6]}).analysis
    note = " ".join(draw_figure(source_of(summary, measures="me")).get_suptitle().split())
    assert note.endswith("Results rest on as few as 3 of 6 replications (A, n = 3).")
    assert "as few as 2 of 6 replications (A, n = 3)" in caption(
        source_of(summary, measures="me", baseline="B")
    )


@pytest.mark.parametrize("kind", ["line", "nested_loop", "distribution"])
def test_a_figure_says_whose_infinite_values_it_cannot_draw(dictated, kind):
    summary = dictated({"A": [1, 2, {"coef": [1e200, 0]}], "B": [1, 2, 3]}, factors={"n": [1, 2]}).analysis
    figure = draw_figure(source_of(summary, kind=kind, measures="me"))
    assert figure.get_suptitle().startswith("Some fits of A have infinite values")


def test_a_zip_plot_has_a_dot_for_each_fit_that_drops_the_variable(dictated):
    fits = [{"coef": [0, 0], "stderr": [0, 0]}] * 3 + [{"coef": [1, 0], "stderr": [0.1, 0]}]
    (axes,) = draw_figure(source_of(dictated({"A": fits}, estimands=("1",)).analysis, kind="zip")).axes
    assert axes.collections[1].get_offsets()[:, 0].tolist() == [-1, -1, -1]


def test_a_distribution_of_ratios_is_defined_as_one(dictated):
    fits = [{"coef": [1, 0], "stderr": [size, size]} for size in (1, 2)]
    ratio = {"name": "width", "of": "ci_length", "relative_to": "B", "times": 100}
    summary = dictated({"A": fits, "B": fits}, measures=[ratio], estimands=("1",)).analysis
    text = caption(source_of(summary, kind="distribution", measures="width"))
    assert "width: the length of the 95% interval, over that of B on the same data, times 100." in text


def test_boxes_and_zip_plots_follow_each_scenarios_parameters(estimates):
    fits, summary = estimates
    where = {"n.obs": 11, "method": "A"}
    own = fits.query("effect == 1 and model == 'A'")
    (axes,) = draw_figure(source_of(summary, kind="distribution", measures="scaled", where=where)).axes
    medians = (own["nominal"] * (own["theta"] - 1)).groupby(own["nominal"]).median()
    assert list(axes.lines[0].get_ydata()) == pytest.approx(list(medians))
    assert "times nominal" in axes.get_ylabel()

    panels = draw_figure(source_of(summary, kind="zip", measures="cover", where=where)).axes
    for axes, (level, z) in zip(panels, {0.8: 1.28155, 0.9: 1.64485}.items(), strict=True):
        holds = [low <= 0 <= high for (low, _), (high, _) in axes.collections[0].get_segments()]
        assert np.mean(holds) == ((own["theta"] - 1).abs() <= z * own["se"])[own["nominal"] == level].mean()
        assert axes.lines[1].get_ydata()[0] < 100 * np.mean(holds) < axes.lines[2].get_ydata()[0]


def test_a_measure_of_the_one_estimand_can_place_the_points(estimates):
    summary = estimates[1]
    (axes,) = draw_figure(
        source_of(summary, measures="size", x="n.obs", at="truth", where={"nominal": 0.9})
    ).axes
    assert list(axes.lines[0].get_xdata()) == [0, 1]


def test_default_figures_draw_the_studys_own_measures(estimates):
    summary = estimates[1]
    trend = study_figures(summary.study, summary.expand)["trend"]
    assert [measure.family for measure in trend.measures] == ["size", "cover", "efficiency"]
    assert source_of(summary, kind="distribution").layout.measures[0].family == "rmse"


def test_rates_in_percent_neither_stretch_the_outcomes_nor_pass_for_frequencies(run):
    summary = run(
        """
        replications: 20
        data: {n: 10, beta: [1, 0]}
        methods: {A: own.py:shrunk}
        measures: [{name: csr, of: csr, times: 100}, {name: percent, of: selected, times: 100}]
        """
    ).analysis
    (axes,) = draw_figure(source_of(summary, kind="selection")).axes
    widths = [bar.get_width() for bar in axes.patches]
    assert sum(widths) == pytest.approx(1)
    assert 100 * widths[0] == pytest.approx(summary.measurement(summary.study.scenarios[0], "A", "csr").value)
    (axes,) = draw_figure(source_of(summary, kind="frequencies", measures="percent")).axes
    assert (axes.get_ylabel(), axes.get_ylim()) == ("percent", (-4, 104))


def test_boxes_of_pooled_errors_count_each_pass_once(run, tmp_path):
    pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["y", "x"]).to_csv(
        tmp_path / "real.csv", index=False
    )
    data = f"{{file: '{tmp_path / 'real.csv'}', response: y, split: {{folds: 4}}}}"
    summary = run(f"{{replications: 12, data: {data}, methods: {{A: own.py:shrunk}}}}").analysis
    source = source_of(summary, kind="distribution")
    (axes,) = draw_figure(source).axes
    passes = summary.values(summary.study.scenarios[0], "A", "rmspe")[::4]
    assert axes.collections[0].get_segments()[0][:, 1] == pytest.approx(np.percentile(passes, [5, 25]))
    assert "each whole pass" in caption(source)


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"figures": {"f": {"kind": "scatter"}}}, "name some: estimands"),
        ({"estimands": [1], "figures": {"f": {"kind": "scatter", "measures": "bias"}}}, "as they are"),
        (
            {"estimands": [1], "figures": {"f": {"kind": "frequencies", "measures": ["bias", "mse"]}}},
            "one measure",
        ),
        ({"figures": {"f": {"kind": "selection", "reference": 1}}}, "does not use this key"),
    ],
)
def test_a_figure_that_would_mislead_is_refused(more, reason):
    with pytest.raises(InputError, match=reason):
        load_study({"replications": 1, "data": {"n": 9, "beta": [1]}, "methods": {"A": "oracle"}} | more)


def test_distributions_of_measures_that_differ_only_in_a_parameter_are_told_apart(run):
    summary = run(
        """
        replications: 5
        data: {n: 20, beta: [1, 0]}
        methods: {Oracle: oracle}
        measures: [{name: short, of: ci_length, level: 0.5}, {name: long, of: ci_length, level: 0.99}]
        """
    ).analysis
    spec = FigureSpec(kind="distribution", measures=["short", "long"])
    source = FigureData(summary, lay_out_figure(summary.study, spec, summary.expand))
    assert [axes.get_ylabel() for axes in draw_figure(source).axes] == ["Length (short)", "Length (long)"]
    assert "short: the mean length of the nonzero slopes' 50% intervals" in caption(source)
    assert "long: the mean length of the nonzero slopes' 99% intervals" in caption(source)


def test_an_axis_names_a_picked_estimand_and_shows_no_rounding_error(run):
    summary = run(
        """
        replications: 5
        grid: {n: [20, 40]}
        data: {n: $n, beta: [3, 2]}
        estimands: [1, 2]
        methods: {A: own.py:shrunk, B: {use: own.py:shrunk, by: 1e-14}}
        """
    ).analysis
    (axes,) = draw_figure(source_of(summary, measures=["rmse[2]"], baseline="A")).axes
    assert axes.get_ylabel() == "RMSE, 2,\nratio to A"
    assert axes.get_ylim() == pytest.approx((0.95, 1.05), abs=0.01)
