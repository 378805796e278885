"""With `split: {folds}`, errors of prediction are pooled over a pass, and passes are what is independent."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from simstudy import run_study

MEASURES = ["mape", "mean_ape", {"name": "trimmed", "of": "trimmed_rmspe", "keep": 0.75}]


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(20, 2)), columns=["a", "b"])
    frame["y"] = frame["a"] + rng.standard_t(2, 20)
    frame.to_csv("rows.csv", index=False)
    return frame


def run(folds, replications, **keys):
    study = {
        "replications": replications,
        "data": {"file": "rows.csv", "response": "y", "split": {"folds": folds}},
        "methods": {"LS": "sklearn.linear_model:LinearRegression"},
        "measures": MEASURES,
    }
    return run_study(study | keys, "out", jobs=1, checks=False)


def test_leave_one_out_errors_are_those_of_all_the_rows(rows):
    predictions = cross_val_predict(LinearRegression(), rows[["a", "b"]], rows["y"], cv=LeaveOneOut())
    errors = np.sort(abs(rows["y"] - predictions))
    found = run(20, 20).summary().set_index("measure")
    expected = [
        np.sqrt(np.mean(errors**2)),
        np.sqrt(np.mean(errors[:15] ** 2)),
        np.median(errors),
        errors.mean(),
    ]
    assert found.loc[["rmspe", "trimmed", "mape", "mean_ape"], "value"].tolist() == pytest.approx(expected)
    assert found["mcse"].isna().all()


def test_the_error_is_that_of_whole_passes_and_a_partial_one_is_left_out(rows):
    results = run(5, 52, measures=["seconds"])
    fits = results.replications()
    found = results.summary().set_index("measure")
    passes = fits.groupby((fits["replication"] - 1) // 5)["rmspe"].mean().dropna()
    assert found.loc["rmspe", ["value", "mcse", "used"]].tolist() == pytest.approx(
        [passes.mean(), stats.sem(passes), 50]
    )
    assert found.loc["seconds", "used"] == 52
    assert "pooled over each whole pass" in results.table("markdown")


def test_no_fit_has_the_pooled_error_of_a_pass_with_a_discarded_fold(rows):
    largest = run(5, 20, measures=["model_size"], estimands=["a"]).replications()["estimate[a]"].nlargest(2)
    fits = run(5, 20, estimands=["a"], discard=f"estimate > {largest.mean()}").replications()
    in_its_pass = fits.index // 5 == largest.index[0] // 5
    assert list(fits["rmspe"].isna()) == list(in_its_pass & ~fits["discarded"])
