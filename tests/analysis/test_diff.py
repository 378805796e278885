"""The changes that `diff` finds between two versions of a study, and the causes that it names."""

import pytest

from simstudy.reporting.diff import compare_studies
from tests.analysis.dictated_fits import NOISE, biased


def test_diff_sees_a_change_of_over_and_lists_what_tables_show_first(dictated):
    def version(how, shift):
        methods = {"A": lambda at: int(at["k"]) + NOISE**2, "Hidden": shift + NOISE**2}
        main = {"measures": ["me"], "over": {"k": how}, "where": {"method": ["A"]}}
        return dictated(methods, factors={"k": [1, 2]}, tables={"main": main}).analysis

    changes = compare_studies(version("max", 0), version("mean", 5)).changes
    assert (changes[0].table, changes[0].cause, changes[0].old - changes[0].new) == (
        "main",
        "table",
        pytest.approx(0.5),
    )
    assert {(change.method, change.is_shown) for change in changes[1:]} == {("Hidden", False)}


def causes(old, new, measure, method="A", table=""):
    changes = compare_studies(old.analysis, new.analysis).changes
    wanted = measure, method, table
    return [change.cause for change in changes if (change.measure, change.method, change.table) == wanted]


def test_diff_blames_no_code_where_added_replications_move_the_mean_estimate(dictated):
    keys = {"measures": ["bias_eliminated_coverage"], "estimands": ("1",)}
    old, new = (dictated({"A": biased(0)[:count]}, **keys) for count in (100, 200))
    assert causes(old, new, "bias_eliminated_coverage[1]") == ["replications"]


def test_diff_sees_new_estimates_behind_the_same_standard_errors(dictated):
    keys = {"measures": ["relative_error_se"], "estimands": ("1",)}
    old = dictated({"A": biased(0)[:100]}, **keys)
    new = dictated({"A": biased(0)[::-1]}, **keys)
    assert causes(old, new, "relative_error_se[1]") == ["code and replications"]


def test_diff_names_an_edited_discard_only_where_it_leaves_out_other_fits(dictated):
    def version(discard, other):
        ratio = {"name": "ratio", "of": "me", "relative_to": "A"}
        return dictated({"A": [1, 2, 9], "B": other}, measures=["me", ratio], discard=discard)

    old = version("me > 10", [1, 2, 3])
    new = version("me > 5", [1, 2, 3])
    assert causes(old, new, "me") == causes(old, new, "ratio", "B") == ["discard"]
    assert causes(old, version("me > 5", [1, 2, 4]), "me", "B") == ["code"]


def test_diff_traces_a_common_table_to_another_methods_failures(dictated):
    def version(count, **others):
        main = {"measures": ["me"], "common": True}
        methods = {label: fits[:count] for label, fits in ({"A": biased(0)} | others).items()}
        return dictated(methods, tables={"main": main})

    old = version(100, B=biased(0))
    failing = ["error"] * 10 + biased(0)[10:]
    assert causes(old, version(100, B=failing), "me", table="main") == ["code"]
    assert causes(old, version(150, B=failing), "me", table="main") == ["code and replications"]
    assert causes(old, version(150, B=biased(1)), "me", table="main") == ["replications"]
    with_another = version(150, B=biased(0), C=failing)
    assert causes(old, with_another, "me", table="main") == ["replications and table"]


def test_diff_sees_no_new_leader_where_a_tie_changes_its_order(dictated):
    errors = NOISE**2
    old = dictated({"A": errors, "B": errors * (1 + 4e-16)})
    new = dictated({"A": errors * (1 + 4e-16), "B": errors})
    assert compare_studies(old.analysis, new.analysis).render("text") == "No number changed.\n"
