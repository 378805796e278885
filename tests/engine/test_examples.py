import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from statsmodels.stats.power import TTestIndPower

from simstudy import load_results, run_study

ROOT = Path(__file__).parents[2]


def test_a_method_a_generator_and_a_measure_of_ones_own(project):
    shutil.copytree(ROOT / "examples", "examples")
    assert project.cli("run", "examples/hard_threshold/study.yaml", "--replications", 20).status == 0
    fit = ["--method", "Threshold", "--where", "spread=1", "--where", "cut=2", "--replication", 7]
    replayed = project.cli("replay", "results/hard_threshold", *fit, "--save", "seven.csv")
    assert replayed.status == 0
    assert "It agrees with the stored fit" in replayed.out + replayed.err
    assert project.cli("verify", "results/hard_threshold", "--sample", 5).status == 0
    results = load_results("results/hard_threshold")
    assert not results.summary()["failed"].any()
    fits = results.replications(coefficients=True)
    np.testing.assert_allclose(
        fits["largest_error"], np.abs(np.stack(fits["coef"]) - [2, 1, 0, 0, 0]).max(axis=1)
    )

    y, *columns = np.loadtxt("seven.csv", delimiter=",", skiprows=1).T
    [coef] = fits.query("method == 'Threshold' and spread == 1 and cut == 2 and replication == 7")["coef"]
    np.testing.assert_allclose(coef[coef != 0], np.linalg.lstsq(np.transpose(columns)[:, coef != 0], y)[0])


def example(name, replications):
    return run_study(ROOT / "examples" / name / "study.yaml", "out", jobs=1, replications=replications)


def test_a_comparison_on_real_data(project):
    shipped = load_diabetes(as_frame=True, scaled=False).frame
    np.testing.assert_allclose(pd.read_csv(ROOT / "examples/real_data/diabetes.csv"), shipped)
    errors = example("real_data", 6).summary().query("measure == 'rmspe'").set_index(["spoiled", "method"])
    assert errors["value"][0.1, "MTE"] < 62 < errors["value"][0.1, "Lasso"]


def test_a_tests_size_and_power(project):
    rates = example("size_and_power", 500).summary().query("measure == 'reject[effect]'")
    rates = rates.set_index(["spread", "effect", "method"])["value"]
    assert rates[3, 0, "Welch"] == pytest.approx(0.05, abs=0.03)
    assert rates[3, 0, "Student"] > 0.15
    assert rates[1, 1, "Student"] == pytest.approx(TTestIndPower().power(1, 10, 0.05, ratio=3), abs=0.06)


def test_angrist_and_pischkes_standard_errors_agree_with_the_published_ones(project):
    assert not example("robust_errors", 300).summary()["failed"].any()
    comparison = pd.read_csv("out/comparison.csv")
    assert len(comparison) == 18
    assert (comparison["z"].abs() < 3).all()


def test_the_t_tests_sample_size_is_that_of_the_noncentral_t(project):
    shown = example("sample_size", 500).table("text")
    lower, upper = map(float, re.search(r"t test .* \[(.*), (.*)\]", shown).groups())
    assert 55 < lower < TTestIndPower().solve_power(0.5, alpha=0.05, power=0.8) < upper < 75


def test_a_worst_case_over_contamination(project):
    results = example("worst_case", 5)
    worst = results.summary().query("measure == 'me_median'").groupby(["method", "leverage"])["value"].max()
    shown = pd.read_csv(io.StringIO(results.table("csv", brackets="none", bold=False)), index_col="method")
    np.testing.assert_allclose(shown.sort_index(), worst.unstack())


def test_a_study_from_a_notebook(project):
    notebook = {"__name__": "__main__"}
    for cell in json.loads((ROOT / "examples/notebook/study.ipynb").read_text())["cells"]:
        exec("".join(cell["source"]) * (cell["cell_type"] == "code"), notebook)
    assert set(notebook["results"].summary()["used"]) == {50}
