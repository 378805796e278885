"""Data that cross between Python and R keep their meaning, or are refused by name."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.plugins.plugin import Plugin
from simstudy.plugins.r import RGenerator, close_sessions
from simstudy.plugins.returns import BadReturn
from tests.r_support import need, needs_r

pytestmark = needs_r


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    """Evaluates R code, in which `x` is a value from Python, and converts the result for Python."""
    folder = tmp_path_factory.mktemp("r")
    (folder / "e.R").write_text("e <- function(code, x) eval(parse(text = code, encoding = 'UTF-8'))")
    function = RGenerator(Plugin("e.R:e", "r", str(folder), "e.R", "e"), truth_is_stated=True)
    yield lambda code, x=None: function.call((), {"code": code, "x": x}).converted()
    close_sessions()


def column(values, dtype=None):
    return pd.Series(values, dtype=dtype)


DAY = datetime.date(2020, 2, 29)
NOON = pd.Timestamp("2020-07-01 12:00:00.25")

COLUMNS = {
    'factor(c("active", NA), c("placebo", "active"))': pd.Categorical(
        ["active", None], ["placebo", "active"]
    ),
    "factor(c(50, 0), c(0, 10, 50))": pd.Categorical([50, 0], [0, 10, 50]),
    "factor(c(1, 0.5), c(1, 0.5))": pd.Categorical([1, 0.5], [1, 0.5]),
    "factor(c(TRUE, FALSE))": pd.Categorical([True, False]),
    'ordered(c("low", "high"), c("low", "high"))': pd.Categorical(["low", "high"], ["low", "high"], True),
    'factor(c("a", NA), c("z", "a"))': pd.arrays.ArrowExtensionArray(
        pa.DictionaryArray.from_arrays([1, None], ["z", "a"])
    ),
    "c(1.5, NA)": column([1.5, None]),
    "c(2.5, NA)": column([2.5, None], "Float32"),
    "c(1L, -2L)": column([1, -2]),
    "c(1L, NA)": column([1, None], "Int64"),
    "c(2L, NA)": column([2, None], object),
    "c(3L, NA)": column([3, None], "int64[pyarrow]"),
    "c(2^40, -2^31)": column([2**40, -(2**31)]),
    "c(TRUE, NA)": column([True, None], "boolean"),
    "c(FALSE, NA)": column([False, np.nan], object),
    'c("é", NA)': column(["é", None]),
    'c("NA", NA)': column(["NA", pd.NA], object),
    "c(NA, NA)": column([None, None]),
    "c(1i, 2)": column([1j, 2]),
    'as.Date(c("2020-02-29", NA))': column([DAY, None]),
    'as.POSIXct(c("2020-07-01 12:00:00.25", NA), "UTC")': column([NOON, None]),
    'as.POSIXct(c("2020-07-01 12:00:00.25", NA), "Asia/Tokyo")': column(
        [NOON.tz_localize("Asia/Tokyo"), None]
    ),
    'as.difftime(c(90, NA), units = "secs")': column([pd.Timedelta(90, "s"), None]),
}


@pytest.mark.parametrize("typed", COLUMNS)
def test_a_column_arrives_as_it_would_be_typed_in_r(evaluate, typed):
    assert evaluate(f"identical(x, data.frame(a = {typed}))", pd.DataFrame({"a": COLUMNS[typed]})) is True


VALUES = {
    "c(1, NA, NaN)": np.ma.masked_array([1, 2, np.nan], [0, 1, 0]),
    "matrix(c(1L, 3L, NA, 4L), 2)": np.ma.masked_equal([[1, 2], [3, 4]], 2),
    "c(TRUE, NA)": np.ma.masked_array([True, True], [0, 1]),
    'c("a", NA)': np.ma.masked_array(["a", "b"], [0, 1]),
    'c("b", NA)': ["b", None],
    "c(1, 2.5, NA)": [1, 2.5, None],
    'c("c", NA, NA)': ["c", np.nan, pd.NA],
    "c(FALSE, NA)": [False, np.nan],
    "c(2, NA, NaN)": list(np.ma.masked_array([2, 3, np.nan], [0, 1, 0])),
    'as.POSIXct(c("2020-07-01 12:00:00.25", NA), "UTC")': [NOON, pd.NaT],
    "NA": pd.NaT,
    "100": 100,
    'list(1, "a", TRUE)': (1, "a", True),
    "list(a = NULL, b = list(c = 1:2))": {"a": None, "b": {"c": np.array([1, 2])}},
    'as.Date(c("2020-02-29", NA))': np.array([DAY, "NaT"], "datetime64[D]"),
    'as.Date("2020-02-29")': DAY,
    "c(b = 1, a = 2)": pd.Series({"b": 1.0, "a": 2.0}),
    'factor("b", c("b", "a"))': pd.Categorical(["b"], ["b", "a"]),
    'data.frame(a = 1:2, row.names = c("u", "v"))': pd.DataFrame({"a": [1, 2]}, ["u", "v"]),
    "data.frame(a = 1:2)": pd.DataFrame({"a": [1, 2]}, [7, 7]),
    "data.frame(k = 1L, x = 0.5)": np.array([(1, 0.5)], [("k", int), ("x", float)]),
    'data.frame(k = c(1L, NA), t = c("a", NA))': pl.DataFrame({"k": [1, None], "t": ["a", None]}),
}


@pytest.mark.parametrize("typed", VALUES)
def test_other_values_arrive_as_they_would_be_typed_in_r(evaluate, typed):
    assert evaluate(f"identical(x, {typed})", VALUES[typed]) is True


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (column([2**53 + 1]), "would round 9007199254740993"),
        (column([2**70 + 1]), "type int"),
        (column(["a", 1]), "int and str"),
        (column([[1, 2]]), "type list"),
        (column(["a\0"], object), "NUL"),
        (column([pd.Timestamp("2020-01-01 00:00:00.000000001")]), "nanoseconds"),
        (column([pd.Timestamp("2020-01-01 00:00+02:30")]), "time zone"),
        (column(pd.period_range("2020", periods=1, freq="M")), "Period"),
        (pd.Categorical([1], [1, "1"]), "the same when written as text"),
    ],
)
def test_a_column_that_r_cannot_hold_is_refused_by_name(evaluate, values, reason):
    with pytest.raises(BadReturn, match=f"the column 'odd' of .* cannot be passed to R: .*{reason}"):
        evaluate("x", pd.DataFrame({"odd": values}))


def test_data_from_r_arrive_as_pandas_would_hold_them(evaluate):
    found = evaluate("""data.frame(
        arm = factor(c("active", NA), c("placebo", "active")), grade = ordered(2:1, 2:1), count = 1:2,
        gaps = c(1L, NA), flag = c(NA, TRUE), x = c(NA, 0.5), scaled = scale(c(-1, 1), scale = FALSE),
        word = c(iconv("é", "UTF-8", "latin1"), NA), day = as.Date(c("2020-02-29", NA)),
        wait = as.difftime(c(2, NA), units = "hours"), row.names = c("u", "v"))""")
    columns = {
        "arm": pd.Categorical(["active", None], ["placebo", "active"]),
        "grade": pd.Categorical(["2", "1"], ["2", "1"], ordered=True),
        "count": [1, 2],
        "gaps": pd.array([1, None]),
        "flag": pd.array([None, True]),
        "x": [np.nan, 0.5],
        "scaled": [-1.0, 1.0],
        "word": ["é", None],
        "day": np.array([DAY, "NaT"], "datetime64[us]"),
        "wait": np.array([7200 * 10**6, "NaT"], "timedelta64[us]"),
    }
    pd.testing.assert_frame_equal(found, pd.DataFrame(columns, ["u", "v"]))
    with np.errstate(all="raise"):
        assert np.isnan(found["x"].to_numpy() + 1)[0]


def test_lists_matrices_and_names_from_r(evaluate):
    found = evaluate(
        "list(n = 3L, X = matrix(1:6, 2), k = c(1L, NA), b = c(z = 1, a = 2), Z = cbind(u = 1:2))"
    )
    assert found["n"] == 3
    assert found["X"].tolist() == [[1, 3, 5], [2, 4, 6]]
    assert found["k"].tolist() == [1, None]
    assert list(found["b"].items()) == [("z", 1), ("a", 2)]
    assert found["Z"].to_dict("list") == {"u": [1, 2]}


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("survival::Surv(1:2, 0:1)", "Surv"),
        ("I(list(1, 2:3))", "several values"),
        ("I(diag(2))", "several values"),
        ("addNA(factor(c('a', NA)))", "NA is one of its levels"),
        ("as.Date(c(0, Inf), '1970-01-01')", "infinite"),
        ("structure(1:2, class = 'units')", "units"),
    ],
)
def test_a_column_that_python_cannot_hold_is_refused_by_name(evaluate, code, reason):
    need("survival")
    with pytest.raises(BadReturn, match=f"the column 'odd' of the data cannot be passed .*{reason}"):
        evaluate(f"d <- data.frame(a = 1:2); d$odd <- {code}; d")


WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4)
MOMENTS = st.datetimes(datetime.datetime(1950, 1, 1), datetime.datetime(2037, 1, 1))


@st.composite
def frames(draw):
    rows = draw(st.integers(0, 5))

    def values(each):
        return draw(st.lists(st.none() | each, min_size=rows, max_size=rows))

    def categories():
        levels = draw(st.lists(WORDS, min_size=1, unique=True))
        return pd.Categorical(values(st.sampled_from(levels)), levels, draw(st.booleans()))

    def moments():
        zone = draw(st.sampled_from(["UTC", "Europe/Paris"]))
        return column(values(MOMENTS), "datetime64[us]").dt.tz_localize("UTC").dt.tz_convert(zone)

    makers = [
        lambda: column(values(st.floats()), float),
        lambda: column(values(st.integers(-(2**53), 2**53) | st.integers(-9, 9)), "Int64"),
        lambda: column(values(st.booleans()), "boolean"),
        lambda: column(values(WORDS), object),
        lambda: column(values(st.timedeltas(datetime.timedelta(-999), datetime.timedelta(999))), "m8[us]"),
        categories,
        moments,
    ]
    names = draw(st.lists(WORDS.filter(bool), min_size=1, max_size=5, unique=True))
    return pd.DataFrame({name: draw(st.sampled_from(makers))() for name in names})


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(frames())
def test_a_data_frame_survives_the_way_there_and_back(evaluate, frame):
    # Reversing the rows shows that R took it for a data frame, and each column for what it is.
    back = evaluate("x[rev(seq_len(nrow(x))), , drop = FALSE]", frame)
    assert list(back) == list(frame)
    for name, sent in frame[::-1].items():
        assert back[name].isna().tolist() == sent.isna().tolist()
        assert back[name].dropna().tolist() == sent.dropna().tolist()
        if isinstance(sent.dtype, pd.CategoricalDtype):
            assert list(back[name].cat.categories) == list(sent.cat.categories)
            assert back[name].cat.ordered == sent.cat.ordered
        if isinstance(sent.dtype, pd.DatetimeTZDtype):
            assert back[name].dtype == sent.dtype
