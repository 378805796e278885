"""A study means what its author would take it to mean."""

import json

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.store.manifest import study_json, study_of
from simstudy.study.load import load_study
from simstudy.study.model import Replications
from simstudy.study.scalars import read_scalar

GRID = "  n: [100, 200]"


def parameters(study, method=1):
    return [scenario.methods[method].call.parameters for scenario in study.scenarios]


def test_numbers_in_exponent_form(load):
    study = load(
        {"replications: 10": "replications: 1e3", "0.03": "1e-2", "alpha: 1": "alpha: 1e-2, steps: 1e3"}
    )
    assert study.replications == Replications(1000, 1000)
    assert parameters(study, 0)[0] == {"t": 0.01}
    assert repr(parameters(study)[0]) == "{'alpha': 0.01, 'steps': 1000}"


@settings(derandomize=True, database=None)
@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers())
def test_a_number_as_python_prints_it_is_that_number(number):
    assert read_scalar(repr(number)) == number


def test_labels_stay_text_and_leading_zeros_are_decimal(load):
    grid = GRID + "\n  mode: [no, off, NO, 0.20, 1e3]"
    study = load({"seed: 1": "seed: 0123", "  A:": "  no:", GRID: grid, "alpha: 1": "alpha: $mode"})
    assert study.seed == 123
    assert study.method_labels == ("no", "B")
    assert study.factors["mode"] == {"no": "no", "off": "off", "NO": "NO", "0.20": 0.2, "1e3": 1000}
    assert [given["alpha"] for given in parameters(study)[:3]] == ["no", "off", "NO"]


def test_no_is_false_only_for_a_switch(load):
    study = load({"t: 0.03": "fit_intercept: no, refit: Off", "alpha: 1": "alpha: 1, centre: no, mode: no"})
    assert parameters(study, 0)[0] == {"fit_intercept": False, "refit": False}
    assert parameters(study)[0] == {"alpha": 1, "centre": False, "mode": "no"}


def test_a_list_without_spaces_is_a_list(load):
    assert load({"[1, 2, 0]": "[1,0,0.5,100]"}).scenarios[0].data.spec["beta"] == [1, 0, 0.5, 100]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_encodings_and_line_ends(study_file, encoding, newline):
    path = study_file({"  A:": "  Régression:"})
    clean = load_study(path)
    path.write_bytes(path.read_text(encoding="utf-8").replace("\n", newline).encode(encoding))
    assert study_json(load_study(path)) == study_json(clean)
    assert clean.method_labels[0] == "Régression"


def test_anchors_and_merge_keys(load):
    anchors = "definitions: [&one {use: mte, t: 1}, &two {t: 2, order: 3}]\ngrid:"
    study = load({"grid:": anchors, "{use: mte, t: 0.03}": "{order: 1, <<: [*one, *two]}"})
    assert parameters(study, 0)[0] == {"t": 1, "order": 1}


def test_levels_that_are_mappings_move_together(load):
    grid = "  size: {small: {n: 50, d: 3}, wide: {n: 80, d: 500}}"
    study = load({GRID: grid, "n: $n": "n: $size.n\n  d: $size.d"})
    shapes = [
        (scenario.levels["size"], scenario.data.spec["n"], scenario.data.spec["d"])
        for scenario in study.scenarios
    ]
    assert shapes == [("small", 50, 3), ("wide", 80, 500)]


def test_a_level_may_use_another_factor(load):
    grid = GRID + "\n  r: [0.3]\n  cov: {band: {ar1: $r}, flat: {equicorrelated: $r}}"
    study = load({GRID: grid, "{ar1: 0.5}": "$cov"})
    matrices = [scenario.data.spec["x"]["normal"]["cov"] for scenario in study.scenarios[:2]]
    assert matrices == [{"ar1": 0.3}, {"equicorrelated": 0.3}]


@pytest.mark.parametrize("indent", ["", "  "])
def test_exclusions_match_however_a_level_is_spelled(load, indent):
    grid = f"{GRID}\n  a: [0.10, 2]\n{indent}exclude: [{{n: 1e2, a: 0.1}}]"
    study = load({GRID: grid, "alpha: 1": "alpha: $a"})
    assert [scenario.title for scenario in study.scenarios] == [
        "n = 100, a = 2",
        "n = 200, a = 0.10",
        "n = 200, a = 2",
    ]


def test_two_dollars_are_a_dollar_sign(load):
    assert parameters(load({"alpha: 1": "alpha: $$n"}))[0] == {"alpha": "$n"}


def test_outliers_number_the_rounded_fraction(load):
    study = load({"  error:": "  outliers: {fraction: 0.077, y: cauchy}\n  error:"})
    assert [scenario.data.spec["outliers"]["count"] for scenario in study.scenarios] == [8, 15]


def test_a_rival_model_takes_what_it_omits_from_the_data(load):
    data = (
        load({"  error:": "  intercept: 3\n  outliers: {count: 1, beta: [-1]}\n  error:"})
        .scenarios[0]
        .data.spec
    )
    assert data["outliers"] == {"count": 1, "beta": [-1], "intercept": 3, "error": data["error"]}


def test_own_generators_measures_and_regressors(study_file):
    path = study_file()
    own = path.with_name("own.py")
    study = load_study(
        {
            "replications": {"min": 10, "max": 100, "mcse": {"largest": 0.1}},
            "grid": {"n": np.array([10, 20])},
            "data": {"use": f"{own}:draw", "n": "$n"},
            "methods": {"Lasso": {"use": "sklearn.linear_model:Lasso", "alpha": np.float64(0.1)}, 2: "mte"},
            "measures": ["tpr", {"use": f"{own}:largest", "statistic": "median"}],
        }
    )
    assert study.scenarios[1].data.generator.parameters == {"n": 20}
    assert study.method_labels == ("Lasso", "2")
    assert [(measure.name, measure.statistic) for measure in study.measures[-2:]] == [
        ("tpr", "rate"),
        ("largest", "median"),
    ]


def test_a_dict_is_read_like_its_file(study_file, monkeypatch):
    path = study_file()
    monkeypatch.chdir(path.parent)
    one, other = (study_json(load_study(each)) for each in (yaml.safe_load(path.read_text()), path))
    assert {key for key in one if one[key] != other[key]} == {"file", "content"}


def test_the_name_defaults_to_the_files_and_replications_can_be_replaced(study_file):
    study = load_study(study_file({"name: small\n": ""}), replications=7)
    assert (study.name, study.replications) == ("study", Replications(7, 7))


def test_a_study_survives_json(load):
    study = load(more="measures: [own.py:largest]\nfigures: {f: {x: n}}\ntables: {main: {rows: [n, method]}}")
    text = json.dumps(study_json(study))
    assert json.dumps(study_json(study_of(json.loads(text), study.folder))) == text


def test_spaced_levels_are_exact_and_their_labels_short(load):
    study = load({GRID: GRID + "\n  a: {logspace: [0.05, 6, 10]}", "alpha: 1": "alpha: $a"})
    assert list(study.factors["a"].values()) == pytest.approx(np.geomspace(0.05, 6, 10), rel=1e-11)
    assert list(study.factors["a"])[:3] == ["0.05", "0.0851", "0.145"]


def test_a_formula_may_stand_for_any_number_and_hold_a_comma(load):
    study = load({"alpha: 1": "alpha: {formula: max(n / 100, 1.5)}", "n: $n": "n: {formula: 0.1 * 3 * $n}"})
    assert [(each.data.spec["n"], each.methods[1].call.parameters["alpha"]) for each in study.scenarios] == [
        (30, 1.5),
        (60, 2),
    ]
