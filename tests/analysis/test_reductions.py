"""Tables whose numbers are made from several cells: `over`, `solve` and comparisons."""

import math

import numpy as np
import pytest
from scipy import stats

from simstudy import run_study
from simstudy.errors import InputError
from tests.analysis.dictated_fits import NOISE, biased


def numbers(results, **keys):
    return [cell.numbers for row in results.build_table(**keys).rows for cell in row.cells]


def selecting(rate, count=1000):
    return [{"coef": [1, float(place >= round(rate * count))]} for place in range(count)]


def test_the_worst_level_is_the_farthest_from_the_ideal(dictated):
    biases = {"1": 0.01, "2": -1, "3": -2}
    methods = {"A": lambda at: biased(biases[at["k"]]), "B": biased(0.02)}
    results = dictated(methods, factors={"k": [1, 2, 3]}, estimands=("1",))
    worst = numbers(results, measures=["bias", "coverage", "me"], over={"k": "worst"}, where={"method": "A"})
    assert [each["value"] for each in worst] == pytest.approx([-2, 0, 4.01], abs=0.001)
    assert "**" not in results.table("markdown", measures=["bias", "coverage"], over={"k": "max"}, bold=True)
    table = results.build_table(measures=["bias"], over={"k": "worst"}, bold=True)
    assert [row.cells[0].bold for row in table.rows] == [False, True]
    with pytest.raises(InputError, match="no best value, and so no worst"):
        results.table(measures=["model_size"], over={"k": "worst"})


def test_worst_biases_of_opposite_signs_are_not_averaged(dictated):
    methods = {"A": lambda at: biased(int(at["k"]) * int(at["sign"]))}
    results = dictated(methods, factors={"k": [1, 2], "sign": [-1, 1]}, estimands=("1",))
    over = {"k": "worst", "sign": "mean"}
    for keys in ({"measures": ["bias"]}, {"measures": ["coverage"]}, {"measures": ["me"], "sort": "bias"}):
        with pytest.raises(InputError, match="would cancel in a mean"):
            results.table(over=over, **keys)
    [loss] = numbers(results, measures=["me"], over=over)
    assert loss["value"] == pytest.approx(4.01, abs=0.001)
    [worst_mean] = numbers(results, measures=["bias"], over={"k": "mean", "sign": "worst"})
    assert abs(worst_mean["value"]) == pytest.approx(1.5)


def test_a_note_names_the_methods_whose_levels_cancel_in_a_mean(dictated):
    methods = {
        "Wild": lambda at: biased(int(at["k"]) * int(at["size"])),
        "Steady": biased(0.1),
        "Noisy": lambda at: biased(0.005 * int(at["k"])),
    }
    results = dictated(methods, factors={"k": [-1, 1], "size": [1, 2]}, estimands=("1",))

    def cancelling(**keys):
        notes = results.build_table(measures=["bias", "me"], notes=False, **keys).notes
        return [note.text.partition(": ")[2] for note in notes if "cancel" in note.text]

    for over in ({"k": "mean"}, {"size": "mean", "k": "mean"}, {"k": "mean", "size": "worst"}):
        assert cancelling(over=over) == ["Bias, 1 (Wild)."]
    assert cancelling(over={"k": "mean"}, baseline="Wild") == ["Bias, 1 (Wild)."]
    assert not cancelling(over={"k": "mean"}, where={"method": ["Steady", "Noisy"]})
    assert not cancelling(over={"size": "mean"})
    assert not cancelling(over={"k": "worst"})


def test_a_mean_of_ratios_to_zero_says_why_it_is_infinite(dictated):
    ratios = [
        {"name": name, "of": "me", "statistic": name, "relative_to": "B"} for name in ("mean", "median")
    ]
    results = dictated({"A": [1, 1, 1, 1, 1], "B": [0, 0, 1, 1, 1]}, measures=ratios)
    notes = " ".join(note.text for note in results.build_table(measures=["mean"], notes=False).notes)
    assert "is infinite in 2 of 5 fits of A." in notes
    assert "where the value of B is 0." in notes
    assert "infinite" not in results.table(measures=["median"])


def test_a_mean_says_how_many_fits_make_it_infinite(dictated):
    table = dictated({"A": [1, 1, {"coef": [1e200, 0]}]}).build_table(measures=["me"], notes=False)
    assert table.notes[0].text.endswith(" is infinite in 1 of 3 fits of A.")


def partly_infinite(at):
    count = int(at["k"])
    return [{"coef": [1e200, 0]}] * count + [2] * (9 - count)


def test_infinite_fits_are_counted_also_where_the_median_is_finite(dictated):
    results = dictated({"A": partly_infinite}, factors={"k": [1, 8]})
    assert "is infinite in 9 of 18 fits of A." in results.table("markdown", measures=["me_median"])


@pytest.mark.parametrize("how", ["mean", "min", "max", "worst"])
def test_an_infinite_loss_is_never_among_the_best(dictated, how):
    results = dictated({"A": partly_infinite, "B": np.linspace(1, 2, 9)}, factors={"k": [7, 8]})
    table = results.build_table(measures=["me"], over={"k": how}, bold=True)
    assert [row.cells[0].bold for row in table.rows] == [False, True]


def test_a_difference_of_rates_stays_within_one(dictated):
    results = dictated({"A": selecting(1, 20), "B": selecting(0, 20)})
    [found] = numbers(results, measures=["csr"], baseline="B")
    assert found["low"] < found["value"] == found["high"] == 1


def test_two_worst_cases_that_many_levels_contest_have_no_paired_interval(dictated):
    rng = np.random.default_rng(0)
    methods = dict.fromkeys("AB", lambda _: rng.chisquare(4, 30))
    results = dictated(methods, factors={"k": range(20)})
    [found] = numbers(results, measures=["me"], over={"k": "max"}, baseline="B")
    assert math.isfinite(found["value"])
    assert math.isnan(found["low"])


@pytest.mark.parametrize(("hits", "interval"), [(18, [70, 97]), (20, [84, 100])])
def test_a_rate_in_percent_keeps_wilsons_interval(dictated, hits, interval):
    results = dictated({"A": selecting(hits / 20, 20)}, measures=[{"name": "pc", "of": "csr", "times": 100}])
    [found] = numbers(results, measures=["pc"], brackets="interval")
    assert [round(found["low"]), round(found["high"])] == interval


@pytest.mark.parametrize("measure", ["me", "me_median", "bias_1"])
def test_methods_that_differ_by_rounding_are_level(dictated, measure):
    errors = np.random.default_rng(0).chisquare(4, 200)
    table = dictated({"A": errors, "B": errors * (1 + 4e-16)}).build_table(measures=[measure], bold=True)
    assert [row.cells[0].bold for row in table.rows] == [True, True]


def power(n):
    return stats.nct.sf(stats.t.ppf(0.975, 2 * n - 2), 2 * n - 2, 0.5 * math.sqrt(n / 2))


@pytest.mark.parametrize("grid", [[50, 60, 70, 80], [20, 50, 100, 200], [100, 20, 50]])
def test_solve_finds_the_sample_size_of_a_t_test(dictated, grid):
    results = dictated({"A": lambda at: selecting(power(int(at["n"])))}, factors={"n": grid})
    [found] = numbers(results, measures=["csr"], solve={"n": 0.8})
    assert found["value"] == pytest.approx(63.77, abs=0.4)
    assert 58 < found["low"] < 63.77 < found["high"] < 70
    assert "The value of n at which CSR reaches 0.8" in results.table(
        "markdown", measures="csr", solve={"n": 0.8}
    )


@pytest.mark.parametrize(
    ("rates", "reason"),
    [([0.2, 0.4, 0.6], "is below"), ([0.9, 0.95, 1], "is above"), ([0.7, 0.9, 0.7], "more than once")],
)
def test_solve_gives_no_number_outside_the_grid_or_for_two_crossings(dictated, rates, reason):
    results = dictated({"A": lambda at: selecting(rates[int(at["n"])], 100)}, factors={"n": [0, 1, 2]})
    keys = {"measures": ["csr"], "solve": {"n": 0.8}}
    assert math.isnan(numbers(results, **keys)[0]["value"])
    assert reason in results.table("markdown", notes=False, **keys)


@pytest.mark.parametrize(("target", "is_solved"), [(0.5, False), (1.5, True)])
def test_solve_does_not_take_a_worst_bias_that_changes_sign_for_a_crossing(dictated, target, is_solved):
    biases = {"1": {"1": 0.9, "2": 1, "3": 2}, "2": {"1": -1, "2": -0.9, "3": -0.9}}
    methods = {"A": lambda at: biased(biases[at["k"]][at["n"]])}
    results = dictated(methods, factors={"k": [1, 2], "n": [1, 2, 3]}, estimands=("1",))
    keys = {"measures": ["bias"], "over": {"k": "worst"}, "solve": {"n": target}}
    solution = numbers(results, **keys)[0]["value"]
    assert 2 < solution < 3 if is_solved else math.isnan(solution)
    assert ("from one side of its ideal" in results.table("markdown", **keys)) != is_solved


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"solve": {"n": 0.8}}, "one measure"),
        ({"solve": {"law": 0.8}, "measures": "csr"}, "different numbers"),
        ({"solve": {"n": 0.8}, "measures": "csr", "bold": True}, "the table shows n"),
    ],
)
def test_solve_is_refused_where_it_means_nothing(dictated, keys, reason):
    with pytest.raises(InputError, match=reason):
        dictated({"A": [1, 2]}, factors={"n": [1, 2], "law": ["a", "b"]}).table(**keys)


@pytest.mark.parametrize(("divisor", "has_error"), [(0.001, False), (0.5, True)])
def test_what_is_made_from_a_ratio_has_no_error_if_its_divisor_may_be_zero(dictated, divisor, has_error):
    methods = {"A": biased(1), "B": biased(2), "C": lambda at: biased(divisor if at["k"] == "1" else 1)}
    relative = {"name": "relative", "of": "bias", "relative_to": "C"}
    results = dictated(methods, factors={"k": [1, 2]}, measures=[relative], estimands=("1",))
    keys = {"measures": ["relative"], "brackets": "mcse"}
    [mean] = numbers(results, over={"k": "mean"}, where={"method": "A"}, **keys)
    [difference] = numbers(results, baseline="B", where={"method": "A", "k": 1}, **keys)
    assert [mean["value"], difference["value"]] == pytest.approx([(1 / divisor + 1) / 2, -1 / divisor])
    assert [math.isfinite(mean["mcse"]), math.isfinite(difference["mcse"])] == [has_error, has_error]


def test_a_heading_drops_the_factor_only_where_its_labels_speak_for_themselves(dictated):
    results = dictated(
        {"A": [1, 2]}, factors={"errors": ["Normal", "Cauchy"], "n": [5, 10], "size": ["small", "big"]}
    )
    table = results.build_table(measures=["me"], rows=["method"])
    assert [words.text for words in table.columns[0].headings] == ["Normal", "n = 5", "size = small"]


def test_without_notes_a_table_keeps_only_its_counts(dictated):
    text = dictated({"A": [1, 2, "error"]}).table("markdown", notes=False, brackets="mcse")
    assert "1 of 3 fits failed" in text
    assert "share of fits" not in text


def spread(mean, count=20):
    return list(mean + 0.01 * np.linspace(-1, 1, count))


@pytest.fixture
def unbalanced(dictated):
    """A's errors are largest at b = 1, which has two levels of a. B's are at b = 2, which has one."""
    means = {"A": {"11": 8, "21": 4, "12": 1}, "B": {"11": 1, "21": 3, "12": 5}}
    methods = {name: lambda at, own=own: spread(own[at["a"] + at["b"]]) for name, own in means.items()}
    return dictated(methods, factors={"a": [1, 2], "b": [1, 2]}, exclude=[{"a": "2", "b": "2"}])


@pytest.mark.parametrize(("how", "first", "second"), [("mean", 3.5, 3.5), ("max", 6, 5), ("min", 1, 2)])
def test_a_comparison_is_of_the_numbers_shown_where_the_grid_has_gaps(unbalanced, how, first, second):
    keys = {"measures": ["me"], "over": {"a": "mean", "b": how}}
    assert [each["value"] for each in numbers(unbalanced, **keys)] == pytest.approx([first, second])
    [difference] = numbers(unbalanced, baseline="B", **keys)
    assert difference["value"] == pytest.approx(first - second)
    [ratio] = numbers(unbalanced, baseline="B", compare="ratio", **keys)
    assert ratio["value"] == pytest.approx(first / second)
    assert unbalanced.table(bold=True, **keys)


def test_a_mean_of_unequal_means_has_the_error_of_their_weighted_sum(unbalanced):
    found = numbers(unbalanced, measures=["me"], over={"a": "mean", "b": "mean"}, brackets="mcse")
    assert found[0]["mcse"] == pytest.approx(stats.sem(spread(0)))  # the scenarios share their noise


def test_the_caption_counts_the_levels_that_are_reduced(unbalanced):
    caption = unbalanced.build_table(over={"a": "mean"}).caption.text
    assert "over 1 to 2 of the 2 levels of a; the grid has gaps, so the numbers are not all over" in caption


def test_the_caption_tells_of_gaps_that_leave_equally_many_levels(dictated):
    gaps = [{"a": "1", "b": "1"}, {"a": "3", "b": "2"}]
    results = dictated({"A": [1, 2]}, factors={"a": [1, 2, 3], "b": [1, 2]}, exclude=gaps)
    assert "over 2 of the 3 levels of a; the grid" in results.build_table(over={"a": "mean"}).caption.text


def test_extremes_at_different_levels_each_keep_their_own_replications(dictated):
    rising = list(np.linspace(10, 11, 20))
    methods = {
        "A": lambda at: rising if at["k"] == "1" else spread(1),
        "B": lambda at: spread(1) if at["k"] == "1" else spread(5, 10) + ["error"] * 10,
    }
    results = dictated(methods, factors={"k": [1, 2]})
    [found] = numbers(results, measures=["me"], over={"k": "max"}, baseline="B")
    assert found["value"] == pytest.approx(10.5 - 5)


@pytest.mark.parametrize("how", ["max", "worst"])
def test_the_extremes_of_a_comparison_are_found_among_the_shared_replications(dictated, how):
    methods = {
        "A": lambda at: spread(1) + spread(100) if at["k"] == "1" else spread(6, 40),
        "B": lambda at: spread(1) + ["error"] * 20 if at["k"] == "1" else spread(2, 40),
    }
    results = dictated(methods, factors={"k": [1, 2]})
    [found] = numbers(results, measures=["me"], over={"k": how}, baseline="B", compare="ratio")
    assert found["value"] == pytest.approx(6 / 2)


def test_a_far_worse_number_is_not_bold_for_a_tie_on_the_shared_replications(dictated):
    results = dictated({"A": spread(1) + ["error"] * 20, "B": spread(1) + spread(100)})
    table = results.build_table(measures="me", bold=True)
    assert [row.cells[0].bold for row in table.rows] == [True, False]
    assert any("wholly worse than the best one's is never marked" in note.text for note in table.notes)


def test_a_worst_bias_of_unclear_sign_has_an_interval_on_both_sides(dictated):
    fits = {"1": [{"coef": [1.03 + noise, 0]} for noise in NOISE], "2": biased(0.01)}
    results = dictated({"A": lambda at: fits[at["k"]]}, factors={"k": [1, 2]}, estimands=("1",))
    [worst] = numbers(results, measures=["bias"], over={"k": "worst"}, brackets="interval")
    expected = stats.ttest_1samp(0.03 + NOISE, 0).confidence_interval()
    assert (worst["low"], worst["high"]) == pytest.approx(expected)


def test_methods_that_share_no_replication_are_ranked_by_their_own_intervals(dictated):
    results = dictated({"A": spread(1) + ["error"] * 20, "B": ["error"] * 20 + spread(5)})
    assert [row.cells[0].bold for row in results.build_table(measures="me", bold=True).rows] == [True, False]


def test_a_tail_of_the_errors_is_not_better_for_being_near_zero(dictated):
    tail = {"name": "tail", "of": "bias", "statistic": {"quantile": 0.9}}
    results = dictated({"A": biased(0), "B": biased(-0.128)}, estimands=("1",), measures=[tail])
    assert "**" not in results.table("markdown", measures="tail", bold=True)


def test_an_sd_beside_a_mean_over_levels_says_what_it_is_of(unbalanced):
    table = unbalanced.table("markdown", measures="me", over={"a": "mean"}, brackets="sd")
    assert "include the spread between them" in table


def test_a_mean_is_marked_if_any_level_has_fewer_replications_than_its_own_plan(tmp_path):
    rows = ["n,trial,effect", "1,1,NA", *(f"1,{trial},{trial}" for trial in range(2, 11))]
    rows += [f"2,{trial},{trial}" for trial in range(1, 6)]
    (tmp_path / "fits.csv").write_text("\n".join(rows), encoding="utf-8")
    estimates = {"file": str(tmp_path / "fits.csv"), "estimate": "effect", "replication": "trial"}
    results = run_study({"estimates": estimates | {"by": ["n"], "truth": 0}}, tmp_path / "out")
    assert "From fewer replications" in results.table(measures="bias", over={"n": "mean"})
    assert "From fewer replications" not in results.table(measures="bias", where={"n": 2})


def test_the_rate_of_convergence_counts_the_fits_that_are_discarded(dictated):
    fits = [{"coef": [1, 0], "converged": place > 0} for place in range(4)]
    results = dictated({"A": [*fits, "error"]}, measures=["converged"], discard="not converged")
    summary = results.summary().set_index("measure")
    assert summary.loc["converged", ["value", "used"]].tolist() == [0.75, 4]
    assert summary.loc["csr", "used"] == 3


def test_a_mean_of_contested_extremes_keeps_an_interval_that_bold_can_use(dictated):
    rng = np.random.default_rng(0)
    methods = {"A": lambda _: rng.chisquare(4, 50), "B": lambda _: 10 * rng.chisquare(4, 50)}
    results = dictated(methods, factors={"k": range(3), "n": range(2)})
    keys = {"measures": ["me"], "brackets": "interval"}
    table = results.build_table(over={"k": "worst", "n": "mean"}, bold=True, **keys)
    assert [row.cells[0].bold for row in table.rows] == [True, False]
    by_level = numbers(results, over={"k": "worst"}, where={"method": "A"}, **keys)
    assert table.rows[0].cells[0].numbers["low"] == pytest.approx(np.mean([each["low"] for each in by_level]))


def test_methods_that_differ_by_rounding_differ_by_exactly_zero(dictated):
    errors = np.random.default_rng(0).chisquare(4, 200)
    gain = {"name": "gain", "of": "relative_precision", "relative_to": "B"}
    results = dictated({"A": errors, "B": errors * (1 + 4e-15)}, measures=[gain], estimands=("1",))
    [found] = numbers(results, measures=["me"], baseline="B")
    assert (found["value"], found["low"], found["high"]) == (0, 0, 0)
    assert "e-" not in results.table(measures=["gain"], brackets="mcse")


def test_a_caption_says_that_the_measure_is_reduced_before_it_is_solved(dictated):
    methods = {"A": lambda at: selecting(int(at["n"]) / 10 + int(at["k"]) / 20, 20)}
    results = dictated(methods, factors={"n": [3, 9], "k": [0, 1]})
    table = results.table("markdown", measures="csr", solve={"n": 0.8}, over={"k": "max"})
    assert "The measure is taken as its largest value over the 2 levels of k." in table
