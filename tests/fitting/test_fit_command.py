import json
import os
import sys

import numpy as np
import pandas as pd
import pytest

from simstudy import LADLasso, MTELasso
from simstudy.cli import main


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    """Run `simstudy fit` on a frame or a file, and return its status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(data, *options):
        if isinstance(data, pd.DataFrame):
            data.to_csv("data.csv", index=False)
            data = "data.csv"
        monkeypatch.setattr(sys, "argv", ["simstudy", "fit", str(data), "--response", "growth", *options])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", MTELasso()),
        (
            "--t 1e-2 --order 1 --penalty scad --lam 0.2 --refit",
            MTELasso(t=0.01, order=1, penalty="scad", lam=0.2, refit=True),
        ),
        (
            "--method lad_lasso --scale 1 --lam log_n --no-intercept",
            LADLasso(scale=1, lam="log_n", fit_intercept=False),
        ),
        (
            "--force NOISE,dose --group-dummies --no-shrink",
            MTELasso(force=[3, 0], group_dummies=True, shrink=False),
        ),
        ("--lam cv_1se --gamma 2", MTELasso(lam="cv_1se", gamma=2)),
        ("--penalty elastic_net --l1-ratio 0.8", MTELasso(penalty="elastic_net", l1_ratio=0.8)),
    ],
)
def test_json_equals_the_python_fit(fit, plants, options, model):
    status, out, _ = fit(plants, "--format", "json", *options.split())
    model.fit(plants.drop(columns="growth"), plants["growth"])
    record = json.loads(out)
    assert status == 0
    assert record["coefficients"] == pytest.approx(dict(zip(model.coef_names_, model.coef_, strict=True)))
    assert (record["intercept"], record["scale"]) == pytest.approx((model.intercept_, model.scale_))
    assert record["outliers"] == (np.flatnonzero(model.outliers_) + 1).tolist()


def test_a_column_of_frequencies(fit, plants):
    counts = np.arange(80) % 3
    weighted = json.loads(fit(plants.assign(seen=counts), "--frequency", "Seen", "--format", "json")[1])
    repeated = json.loads(fit(plants.loc[plants.index.repeat(counts)], "--format", "json")[1])
    assert weighted["coefficients"] == pytest.approx(repeated["coefficients"])
    assert (weighted["kind"], weighted["established"]) == ("sparse", ["dose", "soil[sand]", "light"])


def test_row_numbers_survive_dropped_rows(fit, plants):
    plants.loc[[0, 5, 79], "light"] = np.nan
    _, out, err = fit(plants, "--format", "json", "--weights", "weights.csv")
    record, weights = json.loads(out), pd.read_csv("weights.csv", index_col="row")
    assert (record["outliers"], record["dropped_rows"]) == ([4, 11, 30], [1, 6, 80])
    assert "Dropped 3 of 80 rows" in err
    assert weights.index[weights["outlier"] == 1].tolist() == [4, 11, 30]
    assert (weights["lower"] < weights["fitted"]).sum() == (weights["fitted"] < weights["upper"]).sum() == 77
    assert weights.index[weights["weight"].isna()].tolist() == [1, 6, 80]
    assert (weights["fitted"] + weights["residual"]).dropna().tolist() == pytest.approx(
        plants.dropna()["growth"].tolist()
    )


def assert_aligned(data, weights):
    growth = pd.to_numeric(data["growth"], errors="coerce")
    assert weights["outlier"].count() == 79
    both = pd.concat([growth, weights], axis=1).dropna(subset="outlier")
    assert (both["fitted"] + both["residual"]).tolist() == pytest.approx(both["growth"].tolist())


@pytest.mark.parametrize(
    ("blanks", "newline"), [([""], "\r\n"), ([",,,,,"], "\n"), (["", ",,,,,", "  "], "\n")]
)
def test_weights_line_up_with_a_file_that_has_blank_rows_and_units(fit, plants, save, blanks, newline):
    plants.loc[5, "light"] = np.nan
    plants["remark"] = ["two\n\nparagraphs"] + [""] * 79
    header = ",".join(plants)
    rows = [plants.loc[[row]].to_csv(index=False, header=False).strip() for row in plants.index]
    lines = [header, *blanks, "mg,,lux,dB,cm,", *rows[:2], *blanks, *rows[2:20], *blanks, *rows[20:], *blanks]
    path = save(newline.join(lines) + newline)
    record = json.loads(fit(path, "--format", "json", "--weights", "weights.csv")[1])
    assert (record["outliers"], record["dropped_rows"]) == ([4, 11, 30], [6])
    assert f"do not count blank rows (lines {7 + len(blanks)}, " in record["notes"][-1]

    def as_in_a_spreadsheet(name):
        return pd.read_csv(name, skip_blank_lines=False)

    for read in (pd.read_csv, as_in_a_spreadsheet):
        assert_aligned(read(path), read("weights.csv"))


def test_weights_line_up_with_a_workbook_that_has_blank_rows(fit, plants):
    plants.loc[5, "light"] = np.nan
    plants.reindex([*range(20), -1, -1, *range(20, 80)]).to_excel("data.xlsx", index=False, startrow=3)
    assert "do not count blank rows (lines 25, 26)" in fit("data.xlsx", "--weights", "weights.csv")[1]
    assert_aligned(pd.read_excel("data.xlsx", header=3, engine="openpyxl"), pd.read_csv("weights.csv"))


def test_weights_line_up_with_rows_that_were_seen_several_times_or_never(fit, plants):
    plants["seen"] = [np.nan, *np.arange(1, 80) % 3]
    record = json.loads(fit(plants, "--frequency", "seen", "--format", "json", "--weights", "weights.csv")[1])
    assert record["outliers"] == [11, 30]
    assert_aligned(plants, pd.read_csv("weights.csv"))


def test_text_says_what_was_not_used(fit, plants):
    plants = plants.assign(plant_id=range(100, 180), again=plants["dose"]).rename(
        columns={"light": "[/b]light"}
    )
    _, out, _ = fit(plants)
    for part in (
        "[/b]light",
        "Left out: plant_id (is an identifier)",
        "again (repeats dose)",
        "from 1): 4, 11, 30",
    ):
        assert part in out


@pytest.mark.parametrize(
    ("name", "opening", "constant"), [("f.PNG", b"\x89PNG", False), ("f.pdf", b"%PDF", True)]
)
def test_figure(fit, plants, tmp_path, name, opening, constant):
    assert fit(plants.assign(growth=1) if constant else plants, "--figure", name)[0] == 0
    assert (tmp_path / name).read_bytes().startswith(opening)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--weights ./data.csv", "would overwrite data.csv"),
        ("--weights link.csv", "would overwrite data.csv"),
        ("--weights f.png --figure f.png", "would overwrite f.png"),
        ("--weights absent/w.csv", "no folder absent"),
        ("--figure f.doc", "ends in .png"),
        ("--weights w.xlsx", "ends in .csv"),
        ("--weights folder.csv", "Cannot write folder.csv"),
        ("--method lad_lasso --t 0.1", "lad_lasso has no parameter t"),
        ("--method lad_lasso --penalty ridge", "ridge"),
        ("--force dosis", "Did you mean 'dose'"),
        ("--frequency soil", "needs a column of counts"),
        ("--frequency dose", "is no count"),
        ("--exclude dosis", "Did you mean 'dose'"),
    ],
)
def test_bad_input(fit, plants, tmp_path, options, message):
    (tmp_path / "data.csv").touch()
    (tmp_path / "folder.csv").mkdir()
    os.link("data.csv", "link.csv")
    status, out, err = fit(plants, *options.split())
    assert (status, out) == (2, "")
    assert message in err
    assert pd.read_csv("data.csv").shape == plants.shape
