"""Files that declare their types, as pandas, polars, ReadStat and R write them."""

import shutil
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars
import pyreadstat
import pytest

from simstudy.datafile.reading import Request, read_columns, read_data
from simstudy.errors import InputError

X = [1.234, 0.0, np.nan, -2.5, 1 / 3, 12.5]
Y = [3.5, 4.25, 1.0, -1.0, 2.0, 9.75]
ARMS = ["placebo", "active"] * 3
TRIAL = pd.DataFrame(
    {
        "id": range(1, 7),
        "x": X,
        "arm": pd.Categorical(ARMS, ["placebo", "unused", "active"]),
        "region": ["NA", "Zürich", "NA", "NA", "Zürich", "Zürich"],
        "visit": pd.date_range("2024-01-01", periods=6),
        "y": Y,
    }
)
CODED = TRIAL.assign(arm=[1, 2] * 3)
ARM_LABELS = {"arm": {1: "placebo", 2: "active", 3: "unused"}}
R_TRIAL = """
d <- data.frame(id = 1:6, x = c(1.234, 0, NA, -2.5, 1 / 3, 12.5),
  arm = factor(rep(c("placebo", "active"), 3), c("placebo", "unused", "active")),
  region = c("NA", "Z\\u00fcrich")[c(1, 2, 1, 1, 2, 2)], visit = as.Date("2024-01-01") + 0:5,
  y = c(3.5, 4.25, 1, -1, 2, 9.75))
"""
WRITERS = {
    "pandas.parquet": TRIAL.to_parquet,
    "indexed.parquet": TRIAL.set_index("id").to_parquet,
    "filtered.parquet": TRIAL.set_axis([9, 4, 7, 1, 0, 3]).to_parquet,
    "polars.parquet": polars.from_pandas(TRIAL).write_parquet,
    "pandas.dta": lambda path: TRIAL.to_stata(path, write_index=False, version=118),
    "old.DTA": lambda path: TRIAL.to_stata(path, write_index=False, version=114),
    "trial.sav": lambda path: pyreadstat.write_sav(CODED, path, variable_value_labels=ARM_LABELS),
    "trial.zsav": lambda path: pyreadstat.write_sav(
        CODED, path, variable_value_labels=ARM_LABELS, compress=True
    ),
}


def read(path, **options):
    return read_data(path, Request(response="y", **options))


def assert_is_the_trial(data):
    assert data.left_out == {"id": "is an identifier", "visit": "holds dates or times"}
    assert data.dropped.tolist() == [3]
    assert data.y.tolist() == np.delete(Y, 2).tolist()
    assert data.predictors.to_dict("list") == TRIAL[["x", "arm", "region"]].drop(2).to_dict("list")
    assert list(data.predictors["arm"].cat.categories) == ["placebo", "active"]


@pytest.fixture
def rds(tmp_path):
    if not shutil.which("Rscript"):
        pytest.skip("needs R")

    def write(code):
        script = f"{R_TRIAL}\n{code}\nsaveRDS(d, 'data.rds')"
        subprocess.run(["Rscript", "-"], input=script, text=True, cwd=tmp_path, check=True)
        return tmp_path / "data.rds"

    return write


@pytest.fixture
def spss(tmp_path):
    def write(values, labels, **options):
        path = tmp_path / "data.sav"
        frame = pd.DataFrame({"a": values, "y": Y})
        pyreadstat.write_sav(frame, path, variable_value_labels={"a": labels}, **options)
        return path

    return write


@pytest.fixture
def parquet(tmp_path):
    def write(values):
        pd.DataFrame({"a": values, "z": Y[::-1], "y": Y}).to_parquet(tmp_path / "data.parquet")
        return tmp_path / "data.parquet"

    return write


@pytest.mark.parametrize("name", WRITERS)
def test_numbers_labels_gaps_and_dates_arrive_as_they_were_saved(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_is_the_trial(read(tmp_path / name))


@pytest.mark.parametrize(
    "code",
    [
        "",
        'class(d) <- c("tbl_df", "tbl", "data.frame"); d$visit <- as.POSIXct(d$visit)',
        "d$visit[2] <- NA; d$x <- scale(d$x, FALSE, FALSE); rownames(d) <- letters[1:6]",
        'd$arm <- structure(rep(1:2, 3), labels = c(placebo = 1, active = 2), class = "haven_labelled")',
    ],
    ids=["data frame", "tibble", "scaled column and row names", "labels from haven"],
)
def test_a_data_frame_from_r(rds, code):
    assert_is_the_trial(read(rds(code)))


def test_gaps_of_every_type_and_odd_columns_from_r(rds):
    path = rds(
        "d <- data.frame(y = 1:3, i = c(1L, NA, 3L), flag = c(TRUE, NA, FALSE), s = c('a', NA, 'b'));"
        "d$f <- factor(c(10, NA, 5)); d$m <- matrix(1:6, 3); d$l <- list(1, 2:3, 'a');"
        "d$big <- structure(c(1, 2, 3) * 2^-1074, class = 'integer64')"
    )
    frame = read_columns(path, Request(response="y", exclude=["m", "l"])).frame
    assert frame.index.name == "row"
    assert frame.loc[2].isna().tolist() == [False, True, True, True, True, False]
    assert frame.loc[3].tolist() == [3, 3, "FALSE", "b", "5", 3]
    assert read(path).left_out == dict.fromkeys("ml", "holds neither numbers nor text")


@pytest.mark.parametrize(
    ("code", "message"),
    [("d <- lm(y ~ x, d)", "holds no data frame"), ("names(d)[1] <- 'x'", "2 columns are named 'x'")],
)
def test_what_is_refused_from_r(rds, code, message):
    with pytest.raises(InputError, match=message):
        read(rds(code))


def test_the_extra_for_rds_is_named(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(InputError, match=r'pip install "simstudy\[rds\]"'):
        read(save(b"X\n", "data.rds"))


def test_sas_keeps_zeros_and_dates(tmp_path):
    pyreadstat.write_xport(TRIAL.astype({"arm": str}), tmp_path / "data.xpt")
    data = read(tmp_path / "data.xpt")
    assert data.predictors["x"].tolist() == [1.234, 0, -2.5, 1 / 3, 12.5]
    assert data.left_out["visit"] == "holds dates or times"


def test_labelled_codes_can_be_asked_for_as_numbers(spss):
    path = spss([0, 1] * 3, {0: "no", 1: "yes"})
    assert read(path).predictors["a"].tolist() == ["no", "yes"] * 3
    assert read(path, numeric=["a"]).predictors["a"].tolist() == [0, 1] * 3
    assert read_data(path, Request(response="a")).y.tolist() == [0, 1] * 3


def test_a_quantity_with_a_labelled_code_never_becomes_dummies_or_keeps_the_code_unasked(spss):
    ages = [31, 45, 999, 31, 52, 45]
    path = spss(ages, {999: "refused"})
    with pytest.raises(InputError, match=r"labels for only some of its values: 999 is 'refused'.*--missing"):
        read(path)
    assert read(path, missing=["999"]).predictors["a"].tolist() == [31, 45, 31, 52, 45]
    assert list(read(path, categorical=["a"]).predictors["a"].cat.categories) == ["31", "45", "52", "refused"]
    declared_missing = spss(ages, {999: "refused"}, missing_ranges={"a": [999]})
    assert read(declared_missing).predictors["a"].tolist() == [31, 45, 31, 52, 45]


def test_a_missing_value_can_be_named_by_its_label(spss):
    path = spss([1, 2, 9, 1, 2, 1], {1: "no", 2: "yes", 9: "refused"})
    assert read(path, missing=["refused"]).dropped.tolist() == [3]


def test_codes_that_share_a_label_stay_apart(spss):
    path = spss([1, 2, 3] * 2, {1: "low", 2: "other", 3: "other"})
    assert list(read(path).predictors["a"].cat.categories) == ["low", "other (2)", "other (3)"]


@pytest.mark.parametrize(
    ("values", "levels"),
    [(pd.Categorical([0, 10, 50] * 2), ["0", "10", "50"]), ([True, False] * 3, ["FALSE", "TRUE"])],
)
def test_categories_of_numbers_and_flags_are_labels(parquet, values, levels):
    assert list(read(parquet(values)).predictors["a"].cat.categories) == levels


def test_stored_numbers_are_exact_whatever_their_type_or_the_decimal_mark(parquet):
    values = [1.234, 2.345, 0.1, 7.001, 1.234, 5.5]
    for stored in (values, [Decimal(str(value)) for value in values], pd.array(values, "Float64")):
        assert read(parquet(stored), decimal="comma").predictors["a"].tolist() == values


def test_numbers_stored_as_text_need_a_decision(parquet):
    path = parquet(["01", "07", "12"] * 2)
    with pytest.raises(InputError, match=r"stored as text.*--numeric.*--categorical"):
        read(path)
    assert read(path, numeric=["a"]).predictors["a"].tolist() == [1, 7, 12] * 2


def test_an_infinite_value_is_refused_by_its_row(parquet):
    with pytest.raises(InputError, match="row 2, column 'a': 'inf' is not a finite number"):
        read(parquet([1, np.inf, np.inf, np.inf, 1, 1]))


@pytest.mark.parametrize("suffix", [".parquet", ".dta", ".sav", ".sas7bdat", ".xpt", ".rds"])
def test_a_damaged_or_absent_file(save, tmp_path, suffix):
    with pytest.raises(InputError, match=f"it is damaged, or is no {suffix} file"):
        read(save(b"\x07" * 2000, "data" + suffix))
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / f"absent{suffix}")
