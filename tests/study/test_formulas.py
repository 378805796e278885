import math
from fractions import Fraction

import numpy as np
import pytest

from simstudy.study.decimals import share_of
from simstudy.study.formulas import check_formula, evaluate, fill_formula, names_in


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ceil(0.07 * 100)", 7),
        ("floor(0.29 * 100)", 29),
        ("int(-0.29 * 100)", -29),
        ("floor((1 - 0.9999) * 10000)", 1),
        ("floor(log(1000) / log(10))", 3),
        ("round(0.07 * 150)", 10),
        ("round(3.5)", 4),
        ("ceil(7.000001)", 8),
        ("ceil(1e-20)", 1),
        ("1 // 0.1", 10),
        ("1 % 0.1", 0),
        ("-7 // 2", -4),
        ("7.5 % 2", 1.5),
        ("(10^15 + 1) % 10", 1),
        ("10^15 + 1 > 10^15", 1),
        ("0.1 + 0.2 == 0.3", 1),
        ("0.1 + 0.2 != 0.3", 0),
        ("0.1 * 3 > 0.3", 0),
        ("0.1 * 3 <= 0.3", 1),
        ("sign(0.1 * 3 - 0.3)", 0),
        ("1e-20 < 1e-15", 1),
        ("1 < 2 < 2", 0),
        ("1 < 2 <= 2 and not (0 or 0)", 1),
        ("2 and 3", 1),
    ],
)
def test_a_formula_comes_out_as_on_paper(text, expected):
    assert fill_formula(text, {}) == expected


def test_rounding_agrees_with_exact_fractions():
    percents, sizes = np.meshgrid(np.arange(1, 100), np.arange(10, 400, 10))
    exact = [Fraction(int(percent * n), 100) for percent, n in zip(percents.flat, sizes.flat, strict=True)]
    values = {"share": percents.ravel() / 100, "n": sizes.ravel()}
    for name, function in {"floor": math.floor, "ceil": math.ceil, "round": round, "int": int}.items():
        assert evaluate(f"{name}(share * n)", values).tolist() == list(map(function, exact))
    assert list(map(share_of, values["share"], values["n"])) == list(map(round, exact))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("stderr > 10", [0, 1, 0, 1]),
        ("stderr != 1", [0, 1, 0, 1]),
        ("stderr >= stderr", [1, 1, 0, 1]),
        ("not converged or stderr > 100", [0, 0, 1, 1]),
        ("not(converged)", [0, 0, 1, 0]),
        ("0.5 < extras.lambda < 2.5 and converged", [0, 1, 0, 0]),
        ("-converged + lambda", [0, 0, 1, 0]),
    ],
)
def test_conditions_hold_element_by_element(text, expected):
    values = {
        "stderr": np.array([1, 20, np.nan, np.inf]),
        "converged": np.array([True, True, False, True]),
        "extras.lambda": np.arange(4),
        "lambda": 1,
    }
    assert evaluate(text, values).tolist() == expected


def test_the_names_of_a_formula_are_not_its_words_or_functions():
    assert names_in("not order and max(extras.lam, 1e3) > pi or $note") == ["order", "extras.lam", "note"]


@pytest.mark.parametrize(
    "text", ["a if b else c", "a in b", "a is b", "a & b", "a[0]", "sqrt(1, 2)", "a = 1"]
)
def test_other_python_is_refused(text):
    with pytest.raises(ValueError, match="A formula has"):
        check_formula(text)


def test_a_factor_called_pi_is_the_factor(load):
    study = load({"n: [100, 200]": "pi: [0.25, 0.5]", "n: $n": "n: {formula: 100 * pi}"})
    assert [scenario.data.spec["n"] for scenario in study.scenarios] == [25, 50]


def test_pi_is_the_constant_otherwise(load):
    study = load({"n: $n": "n: {formula: round(n0 * pi)}", "n: [100, 200]": "n0: [100]"})
    assert study.scenarios[0].data.spec["n"] == 314
