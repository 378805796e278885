import numpy as np
import pandas as pd
import pytest

from simstudy import Dataset, run_study
from simstudy.errors import InputError
from simstudy.kinds.regression.context import RegressionData
from simstudy.kinds.regression.files import read_file
from simstudy.kinds.regression.saving import save_csv
from simstudy.study.load import load_study
from simstudy.study.model import Tuning

REAL = {"file": "rows.csv", "response": "y"}
METHODS = {"LS": "sklearn.linear_model:LinearRegression"}


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["a", "b", "y"])
    frame.to_csv("rows.csv", index=False)
    return frame


def section_of(data):
    return load_study({"replications": 1, "data": data, "methods": METHODS}).sections[0]


@pytest.mark.parametrize(
    ("outliers", "telling"),
    [
        ({"fraction": 0.4, "shift": "normal"}, lambda X, y: X[:, 0]),
        ({"fraction": 0.4, "x": "normal"}, lambda X, y: y),
        ({"cells": 0.4, "x": "normal"}, lambda X, y: y),
        (None, lambda X, y: y),
    ],
)
def test_the_copies_of_a_row_never_fall_on_both_sides_of_a_fold(outliers, telling):
    section = section_of(REAL | {"split": "bootstrap", "outliers": outliers})
    contents = {digest: read_file(options, ".") for digest, options in section.files.items()}
    context = RegressionData(section, None, contents, [])(1)
    fitted = [telling(*split.arguments) for split in context.tuning_splits(Tuning({}, "cv", folds=5))]
    everything = telling(*context.arguments())
    assert len(fitted) == 5
    assert len(set(everything)) < 40
    for rows in fitted:
        assert np.isin(everything, rows).sum() == len(rows) < 50


@pytest.mark.parametrize(
    "data",
    [
        REAL,
        {"x": {"file": "rows.csv"}, "beta": [1]},
        {"n": 9, "beta": [1], "d": 3, "outliers": {"count": 1, "x": {"file": "rows.csv"}}},
    ],
)
def test_every_table_says_how_many_rows_a_sparse_column_dropped(rows, data):
    rows.loc[15:, "b"] = np.nan
    rows.to_csv("rows.csv", index=False)
    results = run_study({"replications": 2, "data": data, "methods": METHODS}, "out", jobs=1, checks=False)
    for form in ("text", "markdown", "latex", "html"):
        assert "dropped 35 of the 50 rows of rows.csv" in " ".join(results.table(form).split())


def test_a_complete_file_has_no_such_note():
    assert not any("dropped" in note for note in section_of(REAL).notes)


def test_the_letter_n_asks_for_leave_one_out():
    by_letter, by_number = (section_of(REAL | {"split": {"folds": folds}}) for folds in ("n", 50))
    assert by_letter.key == by_number.key
    assert (by_letter.pass_length, section_of(REAL).pass_length) == (50, 1)
    with pytest.raises(InputError, match="too few for 51 folds"):
        section_of(REAL | {"split": {"folds": 51}})


def test_validation_rows_are_given_in_one_way_only():
    with pytest.raises(InputError, match="the split has a share of validation rows too"):
        section_of(REAL | {"validation": 5, "split": {"train": 0.5, "validation": 0.3}})


def test_files_whose_rows_would_be_paired_are_no_independent_blocks():
    blocks = [{"size": 1, "file": "rows.csv", "predictors": [name]} for name in "ab"]
    design = {"beta": [1, 1], "x": {"blocks": blocks}}
    with pytest.raises(InputError, match="Put their columns in one file"):
        section_of(design | {"n": 50})
    assert section_of(design | {"n": 20}).spec["d"] == 2


def test_saved_data_keep_the_response_apart_from_a_predictor_called_y(rows, tmp_path):
    data = Dataset(rows[["b", "y"]].to_numpy(), rows["a"].to_numpy(), beta=None)
    save_csv(tmp_path / "saved.csv", data, names=("b", "y"))
    pd.testing.assert_frame_equal(pd.read_csv("saved.csv"), rows.rename(columns={"a": "y_"}))
