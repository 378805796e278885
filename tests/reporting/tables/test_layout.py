"""What a table's keys do to its rows, columns, numbers and notes."""

import numpy as np
import pytest

from simstudy.analysis.statistics import Measurement
from simstudy.errors import InputError
from simstudy.reporting.digits import decimals_for, format_number

ERRORS = np.random.default_rng(0).chisquare(4, 200)
RIGHT, WRONG = {"coef": [1, 0]}, {"coef": [1, 1]}


@pytest.fixture
def results(dictated):
    def scaled(by):
        return lambda levels: [by * int(levels["n"]) * (10 if levels["law"] == "t" else 1)] * 3

    return dictated(
        {"A": scaled(4), "B": scaled(1), "C": scaled(2)}, factors={"n": [1, 4], "law": ["normal", "t"]}
    )


def grid(table):
    """Each row's names, with its numbers by column."""
    return {
        row.names: {column.name: cell.number for column, cell in zip(table.columns, row.cells, strict=True)}
        for row in table.rows
    }


def notes(table):
    return " ".join(note.text for note in table.notes)


def test_the_default_is_laid_out_like_table_1(dictated):
    methods = {"Proposed": [1, 2, 3, 4, 100], "LAD": [WRONG] * 5}
    text = dictated(methods, factors={"n": [100]}).table(digits=3)
    assert text.split("\n\n")[1].splitlines() == [
        "--------------------------------------------------------",
        "                                            Model error",
        "                                           -------------",
        "n    Method      CSR  Under   Over   Miss  Median    MAD",
        "--------------------------------------------------------",
        "100  Proposed  1.000  0.000  0.000  0.000   3.000  1.000",
        "     LAD       0.000  0.000  1.000  0.000   1.000  0.000",
        "--------------------------------------------------------",
    ]
    assert "MAD is the unscaled" in " ".join(text.split("\n\n")[0].split())


def test_any_axis_goes_down_or_across(results):
    table = results.build_table(rows=["method", "law"], columns=["n"], measures="me_median", digits=0)
    assert list(grid(table))[:3] == [("A", "normal"), ("A", "t"), ("B", "normal")]
    assert grid(table)["C", "t"] == {"n=1": "20", "n=4": "80"}
    assert "Model error, median." in table.caption.text
    turned = results.build_table(rows=["me_median", "csr"], digits=0)
    assert grid(turned)["me_median",]["n=4 law=t C"] == "80"


def test_an_axis_left_out_joins_the_rows_and_is_never_averaged(results):
    table = results.build_table(rows=["n"], columns=["method", "csr"])
    assert [column.name for column in table.stub] == ["n", "law"]


def test_where_filters_and_orders_and_a_single_level_moves_to_the_caption(results):
    table = results.build_table(where={"n": [4.0, 1], "law": "t", "method": ["C", "A"]})
    assert list(grid(table)) == [("4", "C"), ("4", "A"), ("1", "C"), ("1", "A")]
    assert "For law = t." in table.caption.text


def test_sort_puts_the_best_method_first(results):
    assert [names[-1] for names in grid(results.build_table(sort="me_median"))][:3] == ["B", "C", "A"]


def test_an_excluded_scenario_leaves_a_gap(dictated):
    results = dictated({"A": [1, 1]}, factors={"n": [1, 2], "d": [3, 4]}, exclude=[{"n": "2", "d": "4"}])
    table = results.build_table(rows=["n"], columns=["d", "method", "csr"])
    assert list(grid(table)["2",].values()) == ["1.000", ""]
    with pytest.raises(InputError, match="excludes every scenario"):
        results.table(where={"n": 2, "d": 4})


def test_given_keys_change_a_named_table(dictated):
    named = {"wide": {"columns": ["method"], "measures": ["csr"], "digits": {"csr": 1}, "bold": True}}
    results = dictated({"A": [1, 1], "B": [4, 4]}, tables=named)
    assert grid(results.build_table("wide")) == {(): {"A": "1.0", "B": "1.0"}}
    changed = results.build_table("wide", rows=["method"], measures=["me_mean"], baseline="A")
    assert float(grid(changed)["B",]["me_mean"]) == 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rows": ["methd"]}, "rows: .*Did you mean 'method'"),
        ({"rows": ["n"], "columns": ["n"]}, "among the rows already"),
        ({"measures": ["me_medain"]}, "Did you mean 'me_median'"),
        ({"where": {"n": 3}}, "Choose from: 1, 4"),
        ({"where": {"m": 3}}, "no factor 'm'"),
        ({"where": {"n": []}}, "no level of 'n'"),
        ({"baseline": "a"}, "Did you mean 'A'"),
        ({"compare": "ratio"}, "needs a baseline"),
        ({"baseline": "A", "where": {"method": "A"}}, "no other method"),
        ({"baseline": "A", "bold": True}, "has no bold"),
        ({"bold": ["model_size"]}, "no best value"),
        ({"digits": -1}, "digits: .*-1"),
        ({"colums": ["n"]}, "Did you mean 'columns'"),
        ({"name": "other"}, "no table 'other'"),
        ({"format": "tex"}, "no format 'tex'"),
    ],
)
def test_bad_keys_are_refused_with_their_cause(results, keys, message):
    with pytest.raises(InputError, match=message):
        results.table(**keys)


def test_bold_marks_the_best_and_its_equals_but_never_the_oracle(dictated):
    methods = {"Oracle": ERRORS / 2, "A": ERRORS, "level": ERRORS[::-1] * 1.01, "worse": ERRORS * 1.5}
    table = dictated(methods).build_table(bold=True, measures=["me_median", "model_size"])
    assert [[cell.bold for cell in row.cells] for row in table.rows] == [
        [False, False],
        [True, False],
        [True, False],
        [False, False],
    ]
    assert "not ranked: Oracle" in notes(table)


def test_comparisons_with_a_baseline_come_with_intervals(dictated):
    results = dictated({"Oracle": ERRORS, "A": ERRORS * 1.25})
    table = results.build_table(baseline="Oracle", compare="ratio", measures="me_median", digits=2)
    ((cell,),) = [row.cells for row in table.rows]
    assert cell.number == "1.25"
    assert 1 < float(cell.bracket[0]) < 1.25 < float(cell.bracket[1])
    assert "Ratios to Oracle, paired" in table.caption.text
    assert "A ratio to 0" not in notes(table)
    assert "A ratio to 0" in notes(results.build_table(baseline="Oracle", compare="ratio"))


def test_failures_warnings_and_non_convergence_stand_under_every_table(dictated):
    shaky = [
        *[RIGHT] * 4,
        RIGHT | {"warnings": "hm"},
        *[RIGHT | {"converged": False}] * 2,
        "error",
        "error",
        "crash",
    ]
    results = dictated({"A": shaky, "B": [RIGHT] * 10}, factors={"n": [5]})
    for format in ("text", "markdown", "latex", "html"):
        for keys in ({}, {"baseline": "A"}, {"columns": ["method"], "common": True}):
            shown = " ".join(results.table(format, **keys).split())
            assert "A: 3 of 10 fits failed and are left out (n = 5: 7 used, 3 failed)" in shown
            assert "A: 2 of 10 fits did not converge" in shown
            assert "A: 1 of 10 fits gave a warning and is included" in shown
    assert [row.cells[0].fewer for row in results.build_table().rows] == [True, False]


def test_the_notes_of_a_common_table_count_the_fits_that_it_uses(dictated):
    shaky = RIGHT | {"warnings": "hm", "converged": False}
    methods = {"A": ["error", shaky, shaky, 1, 1], "B": [1, "error", 1, 0, 1], "C": [1, 1, 1, "error", 1]}
    ratio = {"name": "ratio", "of": "me", "relative_to": "B"}
    results = dictated(methods, factors={"n": [5]}, measures=[ratio])
    notes = " ".join(note.text for note in results.build_table(measures=["ratio"], common=True).notes)
    assert notes.count("(n = 5: 2 used, 1 failed)") == 3
    assert "A: 1 of 5 fits did not converge and is included" in notes
    assert "A: 1 of 5 fits gave a warning and is included" in notes
    assert "undefined" not in notes
    assert "infinite" not in notes


def test_a_caution_counts_no_discarded_fit(dictated):
    fits = [{"coef": [1, 1e-15], "converged": place > 0} for place in range(3)]
    notes = dictated({"A": fits}, discard="not converged").build_table(measures=["csr"]).notes
    assert any(note.text.startswith("A: 2 fits had a coefficient under") for note in notes)


def headings(table):
    return [[words.text for words in column.headings if words.text] for column in table.columns]


def test_the_caption_names_a_component_only_if_every_measure_has_one(dictated):
    results = dictated({"A": [1, 2]}, estimands=("1",))
    mixed = results.build_table(measures=["csr", "bias"])
    assert "Measured" not in mixed.caption.text
    assert headings(mixed) == [["CSR"], ["Bias", "1"]]
    assert "Measured: estimand 1." in results.build_table(measures=["bias", "rmse"]).caption.text
    assert "Measured: variable 2." in results.build_table(measures=["selected[2]"]).caption.text


def test_a_mean_says_so_beside_another_statistic(results):
    table = results.build_table(measures=["me", "me_median", "l2"])
    assert headings(table)[:2] == [["Model error", "Mean"], ["Model error", "Median"]]
    assert "Mean" not in headings(table)[2]


def test_common_keeps_only_replications_that_every_method_finished(dictated):
    results = dictated({"fragile": [1, 1, "error", "error"], "sturdy": [1, 1, 100, 100]})
    assert grid(results.build_table(digits=1))["sturdy",]["me_median"] == "50.5"
    table = results.build_table(common=True, digits=1)
    assert grid(table)["sturdy",]["me_median"] == "1.0"
    assert "every method finished: 2" in notes(table)


@pytest.mark.parametrize("fits", [[1, None, 1], []])
def test_an_unfinished_run_says_so(dictated, fits):
    table = dictated({"A": fits}, replications=5).build_table()
    assert "unfinished" in table.caption.text
    assert f"Unfinished: {5 - fits.count(1)} fits" in notes(table)


def test_a_rate_of_one_and_a_small_median_are_shown_for_what_they_are(dictated):
    results = dictated({"A": [0.0004] * 50})
    cells = results.build_table(brackets="interval", digits=3).rows[0].cells
    assert (cells[0].number, cells[0].bracket, cells[4].number) == ("1.000", ("0.929", "1.000"), "0.0004")
    assert "1.000 (0.020)" in results.table(brackets="mcse")


@pytest.mark.parametrize(
    ("value", "rate", "shown"),
    [
        (0.9996, True, "0.9996"),
        (0.9996, False, "1.000"),
        (-0.0, False, "0.000"),
        (-0.00004, False, "-0.00004"),
        (3e-12, False, "3.00e-12"),
        (2.5e9, False, "2.50e+09"),
        (np.inf, False, "inf"),
        (np.nan, False, ""),
    ],
)
def test_rounding_never_hides_what_a_value_is(value, rate, shown):
    assert format_number(value, 3, full_rate=1 if rate else None) == shown


def test_rates_from_a_thousand_replications_have_three_decimals(dictated):
    table = dictated({"A": [RIGHT] * 1000, "B": [RIGHT] * 999 + [WRONG]}).build_table()
    assert [row.cells[0].number for row in table.rows] == ["1.000", "0.999"]


def test_decimal_points_line_up(dictated):
    text = dictated({"A": ERRORS / 1000, "B": ERRORS, "C": [*ERRORS[1:] * 10, "error"]}).table(
        measures="me_median"
    )
    assert len({line.index(".") for line in text.splitlines() if line[:2] in ("A ", "B ", "C ")}) == 1


def test_digits_suit_the_precision_and_stay_alike_where_they_can():
    pairs = [(0.05812, 0.0014), (0.10049, 0.003), (0.02634, 0.0007), (116.234, 4.2), (0.000412, 0.00002)]
    decimals = decimals_for([Measurement(*pair) for pair in pairs], None, rates=False)
    shown = [format_number(value, count) for (value, _), count in zip(pairs, decimals, strict=True)]
    assert shown == ["0.058", "0.100", "0.026", "116.2", "0.00041"]


@pytest.mark.parametrize(("ratio", "shown"), [(1.048, "1.05"), (0.958, "0.96")])
def test_noisy_ratios_do_not_round_a_clear_one_to_1(dictated, ratio, shown):
    baseline = np.ones(40)
    noise = np.resize([-1, 1], 40)
    methods = {"Base": baseline, "Clear": ratio + 0.09 * noise, "A": 3 + 2 * noise, "B": 4 + 2 * noise}
    table = dictated(methods).build_table(measures="me", baseline="Base", compare="ratio")
    cell = table.rows[0].cells[0]
    assert cell.number == shown
    low, high = map(float, cell.bracket)
    assert not low <= 1 <= high


def test_brackets_can_hold_the_sd_over_the_replications(dictated):
    [cell] = dictated({"A": ERRORS}).build_table(measures="me", brackets="sd", digits=2).rows[0].cells
    assert (cell.number, cell.bracket) == (f"{ERRORS.mean():.2f}", (f"{ERRORS.std(ddof=1):.2f}",))


@pytest.mark.parametrize(("how", "expected"), [("max", "160"), ("min", "40"), ("mean", "100")])
def test_over_reduces_a_factor(results, how, expected):
    table = results.build_table(over={"n": how}, measures="me_median", digits=0, bold=True)
    assert grid(table)["t", "A"] == {"me_median": expected}
    assert [row.cells[0].bold for row in table.rows] == [False, True, False] * 2
    assert "over the 2 levels of n" in table.caption.text


def test_each_method_has_its_own_worst_case_in_a_comparison(dictated):
    methods = {"A": lambda at: [int(at["k"])] * 3, "B": lambda at: [12 - 3 * int(at["k"])] * 3}
    results = dictated(methods, factors={"k": [1, 2, 3]})
    table = results.build_table(over={"k": "max"}, measures="me", baseline="A", compare="ratio", digits=1)
    assert grid(table) == {("B",): {"me": "3.0"}}


@pytest.mark.parametrize(("wrong", "shown"), [(1, "99.7"), (0, "100")])
def test_a_rate_in_percent_is_shown_as_100_only_if_it_is(dictated, wrong, shown):
    percent = {"name": "percent", "of": "csr", "times": 100}
    results = dictated({"A": [RIGHT] * 299 + [WRONG] * wrong}, measures=[percent])
    assert grid(results.build_table(measures=["percent"], digits=0)) == {("A",): {"percent": shown}}
