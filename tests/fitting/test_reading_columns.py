"""Which columns are predictors, and of what kind."""

import pytest

from simstudy.datafile.reading import Request, read_data
from simstudy.errors import InputError

N = 30
COUNT = list(range(1, N + 1))
DECIMALS = [f"{i * 7 % 31}.5" for i in COUNT]


@pytest.fixture
def read(save):
    """Read a file whose first column is the given one, followed by z and y."""

    def run(name, cells, **options):
        lines = [f'"{cell}",{i * 11 % 13}.25,{i * 5 % 17}.75\n' for i, cell in enumerate(cells)]
        return read_data(save(f"{name},z,y\n" + "".join(lines)), Request(response="y", **options))

    return run


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("id", COUNT, "is an identifier"),
        ("PatientID", [1000 + i // 3 for i in COUNT], "is an identifier"),
        ("subject", [i // 5 for i in COUNT], "is an identifier"),
        ("sample_no", [i * 37 % 101 for i in COUNT], "is an identifier"),
        ("Unnamed: 0", [i * 2 for i in COUNT], "is an identifier"),
        ("rownames", [i * 2 for i in COUNT], "is an identifier"),
        ("X", COUNT, "is an identifier"),
        ("...1", COUNT, "is an identifier"),
        ("#", COUNT, "is an identifier"),
        ("Nummer", COUNT, "is an identifier"),
        ("site id", [f"{i}A" for i in COUNT], "is an identifier"),
        ("car", [f"model {i}" for i in COUNT], "names the rows"),
        ("when", [f"{1 + i % 3}/02/2024" for i in COUNT], "holds dates or times"),
        ("visit date", [45000 + i for i in COUNT], "holds dates or times"),
        ("when", [f"2024-03-0{1 + i % 3}T08:00:00Z" for i in COUNT], "holds dates or times"),
        ("when", [f"0{1 + i % 3}MAR2024" for i in COUNT], "holds dates or times"),
        ("when", [f"Fri, {1 + i % 3} Mar 24" for i in COUNT], "holds dates or times"),
        ("when", [f"March {1 + i % 3}rd, 2024" for i in COUNT], "holds dates or times"),
        ("when", [f"3/{i}/24" for i in COUNT], "holds dates or times"),
        ("when", [f"8:1{i % 3}:00" for i in COUNT], "holds dates or times"),
        ("start time", [f"8:1{i % 3}" for i in COUNT], "holds dates or times"),
        ("date", [20240100 + i for i in COUNT], "holds dates or times"),
        ("tree_id", [100 + i * 7 % 31 for i in COUNT], "is an identifier"),
        ("tree_id", [700_000 + i * 7919 for i in COUNT], "is an identifier"),
        ("No.", COUNT, "is an identifier"),
        ("remark", ["rain", "rain", *[""] * 28], "is text, and mostly empty"),
        ("spare", ["", "NA"] * 15, "is empty"),
    ],
)
def test_left_out(read, name, cells, reason):
    data = read(name, cells)
    assert (data.left_out, list(data.predictors), data.rows.size) == ({name: reason}, ["z"], N)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("year", [1990 + i for i in COUNT]),
        ("dose", COUNT),
        ("Day", COUNT),
        ("x1", COUNT),
        ("patient", [i % 2 for i in COUNT]),
        ("acid", [i * 3 for i in COUNT]),
        ("ID", [i + 0.5 for i in COUNT]),
        ("NO", [i % 7 for i in COUNT]),
        ("3", [i * 37 % 101 for i in COUNT]),
        ("atomic number", [i * 37 % 101 for i in COUNT]),
    ],
)
def test_real_numeric_predictors_are_kept(read, name, values):
    assert read(name, values).predictors[name].tolist() == values


@pytest.mark.parametrize("codes", [["1", "2", "7"], ["A", "B", "C"]])
def test_a_few_identifiers_that_repeat_are_groups(read, codes):
    assert list(read("site_id", codes * 10).predictors["site_id"].cat.categories) == codes


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("NO", [i * 37 % 101 for i in COUNT]),
        ("price code", [i * 3 for i in COUNT]),
        ("pipe_ID", [50, 80, 150] * 10),
        ("pipe_ID", [50 + i * 37 % 101 for i in COUNT]),
        ("ID", [50, 80, 150] * 10),
        ("yearID", [1990 + i for i in COUNT]),
        ("yearID", [1990 + i % 5 for i in COUNT]),
        ("school_id", [i // 2 for i in COUNT]),
        ("generation", COUNT),
        ("sales to date", [20_000 + i * i for i in COUNT]),
    ],
)
def test_numbers_that_leave_doubt_are_refused_until_an_option_settles_it(read, name, values):
    with pytest.raises(InputError, match=f"column '{name}'.*--exclude.*--numeric"):
        read(name, values)
    assert read(name, values, numeric=[name]).predictors[name].tolist() == values
    assert list(read(name, values, exclude=[name]).predictors) == ["z"]


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("dilution", ["1:10", "1:20", "1:50"]),
        ("fertiliser", ["5-15-30", "10-10-10", "20-10-5"]),
        ("teamID", [f"T{i}" for i in range(15)]),
    ],
)
def test_labels_that_leave_doubt_are_refused_until_an_option_settles_it(read, name, labels):
    with pytest.raises(InputError, match=f"column '{name}'.*--exclude.*--categorical"):
        read(name, labels * 10)
    assert list(read(name, labels * 10, categorical=[name]).predictors[name].cat.categories) == labels


def test_a_flag_that_is_blank_for_no_is_not_taken_for_remarks(read):
    with pytest.raises(InputError, match="'smoker' is mostly empty, but its labels repeat"):
        read("smoker", ["yes", "", ""] * 10)


def test_messages_can_name_the_keys_of_a_study_file(read):
    with pytest.raises(InputError, match="`exclude:`, or use it with `numeric:`"):
        read("generation", COUNT, option_spelling="{}:")
    assert "`exclude:`" in read("day", COUNT, option_spelling="{}:").notes[0]


def test_a_kept_counter_is_pointed_out(read):
    assert "counts the rows" in read("day", COUNT).notes[0]


def test_choosing_columns(read):
    assert list(read("id", COUNT, predictors=["Z,id"]).predictors) == ["z", "id"]
    assert list(read("a", DECIMALS, exclude=["z"]).predictors) == ["a"]
    assert list(read("a", [10, 2, 1] * 10, categorical=["a"]).predictors["a"].cat.categories) == [
        "1",
        "2",
        "10",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictors": ["nme"]}, "no column 'nme'. Did you mean 'name'"),
        ({"predictors": ["y"]}, "is the response"),
        ({"predictors": ["name"]}, r"cannot fit name \(names the rows\)"),
        ({"exclude": ["z"]}, "no column to predict from"),
    ],
)
def test_bad_choices(read, options, message):
    with pytest.raises(InputError, match=message):
        read("name", [f"n{i}" for i in COUNT], **options)


@pytest.mark.parametrize("spelling", ["", " ", "NA", "n/a", "NaN", "NULL", ".", "?", "-", "#N/A", "#DIV/0!"])
def test_missing_numbers_drop_the_row_and_keep_the_numbering(read, spelling):
    data = read("a", [DECIMALS[0], spelling, *DECIMALS[2:]])
    assert (data.dropped.tolist(), data.rows[:2].tolist()) == ([2], [1, 3])
    assert data.notes == ["Dropped 1 of 30 rows for empty cells in a (1): data row 2."]


def test_empty_cells_of_an_unused_column_drop_nothing(read):
    assert read("a", ["", *DECIMALS[1:]], exclude=["a"]).rows.size == N


def test_own_spelling_of_missing(read):
    assert read("a", ["-999", *DECIMALS[1:]], missing=["-999"]).dropped.tolist() == [1]
    assert read("region", ["EU", "NA", "?"] * 10, missing=["?"]).predictors["region"].iloc[1] == "NA"


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["None", "Na", "-"], ["-", "Na", "None"]),
        (["10mg", "5mg", " 5mg "], ["5mg", "10mg"]),
        (["\u00e9", "e\u0301", "a"], ["a", "\u00e9"]),
        (["18 to 25", "26 bis 40", "<18"], ["18 to 25", "26 bis 40", "<18"]),
        (["1:1", "1:2", "1:100"], ["1:1", "1:2", "1:100"]),
        (["0", "low", "high"], ["0", "high", "low"]),
    ],
)
def test_labels(read, cells, levels):
    data = read("g", cells * 10)
    assert (list(data.predictors["g"].cat.categories), data.rows.size) == (levels, N)


@pytest.mark.parametrize(
    ("cells", "cell"),
    [
        ([*DECIMALS[:4], "1O.5", *DECIMALS[5:]], "line 6, column 'a': '1O.5'"),
        (["1", "2", "3"] * 9 + ["1", "2", "l"], "line 31, column 'a': 'l'"),
        (["<0.5"] * 20 + DECIMALS[:10], "'<0.5'.*nor are 19 more"),
        ([f"{cell} kg" for cell in DECIMALS], "'7.5 kg'"),
        (["<0.5", "7", "<1"] * 10, "line 2, column 'a': '<0.5'"),
        (["ND", "0.7", "trace"] * 10, "line 2, column 'a': 'ND'"),
        (["inf", *DECIMALS[1:]], "'inf' is not a finite number"),
        (["5%", *DECIMALS[1:]], "'5%'"),
        (["$5", *(f"€{cell}" for cell in DECIMALS[1:])], r"'\$5'"),
    ],
)
def test_a_spoilt_numeric_column_never_becomes_dummies(read, cells, cell):
    with pytest.raises(InputError, match=cell):
        read("a", cells)


@pytest.mark.parametrize(
    ("cell", "value"), [("$1,200.50", 1200.5), ("-$5", -5), ("3.5 €", 3.5), ("12.5%", 0.125)]
)
def test_money_and_percentages(read, cell, value):
    assert read("a", [cell] * N).predictors["a"].tolist() == [value] * N


@pytest.mark.parametrize(
    "slip",
    [
        "NORTH",
        "North.",
        "north,",
        "'North'",
        "North?",
        "No rth",
        "Nörth",
        "Nrth",
        "Norht",
        "<b>North</b>",
        "North (sic)",
    ],
)
def test_a_label_that_is_spelt_in_two_ways_is_pointed_out_and_kept(read, slip):
    data = read("region", ["North", "South"] * 14 + ["North", slip])
    (note,) = data.notes
    assert f"'North' (15 rows) and {slip!r} (1 row)" in note
    assert slip in data.predictors["region"].cat.categories


def test_two_frequent_spellings_are_pointed_out(read):
    (note,) = read("region", ["North East", "North-East", "South"] * 10).notes
    assert "differ only in punctuation" in note


@pytest.mark.parametrize(
    "labels",
    [
        ["A+", "A-", "A"] * 10,
        ["male", "female"] * 15,
        ["1.5 mg", "15 mg", "-15 mg"] * 10,
        ["North", "East"] * 14 + ["North", "South"],
        ["Site 1", "Site 2"] * 14 + ["Site 1", "Site 12"],
    ],
)
def test_labels_that_really_differ_get_no_remark(read, labels):
    assert read("g", labels, categorical=["g"]).notes == []


def test_hundreds_of_labels_need_a_decision(read):
    with pytest.raises(InputError, match="150 different labels"):
        read("town", [f"town {i % 150}" for i in range(600)])


def test_a_response_of_labels_is_refused(save):
    with pytest.raises(InputError, match=r"line 2, column 'y': 'yes'.*must be a number"):
        read_data(save("x,y\n1,yes\n2,no\n"), Request(response="y"))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("y,x\n1.5,-999.0\n2.5,3.1\n4,-999\n5,2.2\n", "-999"),
        ("y,x\n1.5,-9.99e2\n2.5,3.1\n4,-999\n5,2.2\n", "-999.0"),
        ("y;x\n1,5;-999,00\n2,5;3,1\n4;-999\n5;2,2\n", "-999"),
        ("y;x\n1,5;-99,90\n2,5;3,1\n4;-99,9\n5;2,2\n", "-99.9"),
        ("y,x\n99.0,1.5\n2.5,3.1\n99,1.5\n5,2.2\n", "99"),
    ],
)
@pytest.mark.parametrize("categorical", [[], ["x"]])
def test_a_number_marks_a_missing_value_however_the_file_writes_it(save, text, code, categorical):
    data = read_data(save(text), Request(response="y", missing=[code], categorical=categorical))
    assert data.dropped.tolist() == [1, 3]
    assert data.y.tolist() == [2.5, 5]


def test_a_repeated_name_never_displaces_another_column(save):
    with pytest.raises(InputError, match="2 columns are named 'x'"):
        read_data(save("y,x,x,x (2)\n1.5,2.1,3.3,4.4\n2.5,3.1,1.1,7.7\n"), Request(response="y"))


def test_whole_numbers_with_a_space_after_each_comma(save):
    data = read_data(save("a, b, y\n5, 200, 3\n2, 310, 9\n7, 150, 4\n"), Request(response="y"))
    assert data.predictors.to_dict("list") == {"a": [5, 2, 7], "b": [200, 310, 150]}


def test_details_that_name_the_response_are_not_taken_for_the_header(save):
    rows = "1.5,2.5\n2.5,1.1\n3,7\n"
    with pytest.raises(InputError, match="two rows above the data name 'y', in different columns"):
        read_data(save("Response,y\n\ny,x\n" + rows), Request(response="y"))
    assert read_data(save("y,x\nY,Dose\n" + rows), Request(response="y")).y.tolist() == [1.5, 2.5, 3]
