import numpy as np
import pytest

from simstudy import run_study
from simstudy.analysis.published import compare_published
from simstudy.errors import InputError
from simstudy.study.load import load_study

STUDY = """
replications: 50
data: {n: 20, beta: [1, 0]}
methods: {Oracle: oracle}
measures: [{name: percent, of: csr, times: 100}, {name: scaled, of: me, times: 0.25}]
published: {source: a paper, replications: 50, values: [{%s}]}
"""


@pytest.fixture
def study(tmp_path):
    def write(figures):
        (tmp_path / "study.yaml").write_text(STUDY % figures, encoding="utf-8")
        return tmp_path / "study.yaml"

    return write


@pytest.mark.parametrize(
    ("figures", "cause"),
    [
        ("me_median: 0,450", "a comma has cut"),
        ("csr: 99.5", "write 99.5%"),
        ("percent: 120", "between 0 and 100"),
        ("me_median: 1e400", "too large"),
        ("me_median: 0.1 (1e400)", "too large"),
    ],
)
def test_a_figure_that_cannot_be_right_is_refused(study, figures, cause):
    with pytest.raises(InputError, match=cause):
        load_study(study(figures))


@pytest.mark.parametrize(
    ("figures", "value", "mcse"),
    [
        ("bias_1: \N{EN DASH}0.012", -0.012, None),
        ("me_median: 0.08 ± 0.01", 0.08, 0.01),
        ("me_median: 0.08 +/- 0.01", 0.08, 0.01),
        ("csr: 99.5% (0.2)", 0.995, 0.002),
        ("percent: 99.5%", 99.5, None),
        ("scaled: 45%", 0.45, None),
    ],
)
def test_a_figure_is_read_as_it_was_printed(study, figures, value, mcse):
    [cell] = load_study(study(figures)).published["cells"]
    assert (cell["value"], cell["mcse"]) == pytest.approx((value, mcse))


def test_a_figure_that_is_far_larger_differs(study, tmp_path):
    results = run_study(study("me_median: 1000000, percent: 100"), tmp_path / "out", jobs=1)
    compared = compare_published(results.analysis)
    assert [cell.verdict for cell in compared] == ["differs", "agrees"]
    assert compared[0].error == pytest.approx(np.sqrt(2) * compared[0].computed.mcse)


def test_the_comparison_keeps_every_digit_of_a_published_figure(study, tmp_path):
    run_study(study("me_median: 1234.567"), tmp_path / "out", jobs=1)
    assert ",1234.567," in (tmp_path / "out" / "comparison.csv").read_text()


def test_the_note_counts_only_the_failures_behind_the_compared_figures(dictated):
    figure = {"scenario": 0, "method": "A", "measure": "csr", "text": "1.0", "value": 1.0, "rounding": 0.05}
    published = {"source": "a paper", "replications": 3, "cells": [figure | {"mcse": None}]}
    results = dictated({"A": [1, 1, "error"], "B": [1, "error", "error"]}, published=published)
    assert "leave out 1 failed fit and 0 discarded" in results.table("markdown", name="published")


def test_measures_of_different_estimands_are_told_apart(tmp_path):
    study = {
        "replications": {"min": 10, "max": 10, "mcse": {"bias[2]": 5}},
        "data": {"n": 20, "beta": [1, 2]},
        "estimands": [1, 2],
        "methods": {"A": "sklearn.linear_model:Ridge"},
        "published": {
            "source": "a paper",
            "replications": 10,
            "values": [{"bias[1]": "0.0", "rmse[2]": "0.2"}],
        },
    }
    results = run_study(study, tmp_path / "out", jobs=1)
    for keys in ({"measures": ["bias[1]", "rmse[2]"]}, {"name": "published"}):
        text = results.table("markdown", **keys)
        assert "Bias: 1" in text
        assert "RMSE: 2" in text
    assert "5 for Bias, 2." in results.table("markdown")
