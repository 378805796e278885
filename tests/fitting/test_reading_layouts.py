"""Files as people and programs save them give the clean file's data, or a message that names the cause."""

import csv
import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simstudy.datafile.reading import Request, read_data
from simstudy.errors import InputError

ROWS = [
    ["x", "g", "big", "y"],
    [1.5, "a", 1200.5, 3.1],
    [-2.25, "b", 15000, 4.2],
    [3.125, "a", 2300.25, 5.9],
    [0.5, "b", 900, -1],
]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def numbered(separator):
    return "".join(f'"{i}"{separator}{line.replace(",", separator)}' for i, line in enumerate(LINES, 1))


SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "".join("".join(f"{cell:>10}" for cell in row) + "\n" for row in ROWS),
    "space after comma": CLEAN.replace(",", ", ").replace(" a", ' "a"'),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": "".join(
        '"' + line.replace(";", '","') + '"\n' for line in EUROPEAN.splitlines()
    ),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"').replace("15000", '"15,000"'),
    "thousands points": EUROPEAN.replace("1200,5", "1.200,5").replace("15000", "15.000"),
    "thousands spaces": EUROPEAN.replace("1200,5", "1\u00a0200,5").replace("15000", "15\u202f000"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "exponent": CLEAN.replace("15000", "1.5E+04"),
    "title": "Growth of plants, 2024\n\n" + CLEAN,
    "title as a spreadsheet saves it": "Growth,,,\n,,,\n" + CLEAN,
    "details above": "Response,y\nRows,4\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "groups above the header": "inputs,,,output\n" + CLEAN,
    "units": HEADER + "mg,,lux,cm\n" + BODY,
    "dashes for units": HEADER + "-,,-,-\n" + BODY,
    "blank rows": HEADER + "\n" + LINES[0] + ",,,\n   \n" + "".join(LINES[1:]) + "\n,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",\n"),
    "empty first column": "".join("," + line for line in [HEADER, *LINES]),
    "source below": CLEAN + "\nSource: our lab, room two, left, top, shelf\n",
    "total and mean": CLEAN + "Total,,19400.75,12.2\nMean,,4850.19,3.05\n",
    "totals in any language": CLEAN + "2.875,Summe,19400.75,12.2\n",
    "write.csv": '"","x","g","big","y"\n' + numbered(","),
    "write.csv2": '"";"x";"g";"big";"y"\n' + numbered(";").replace(".", ","),
    "write.table": '"x" "g" "big" "y"\n' + numbered(" "),
    "write.table with decimal commas": '"x" "g" "big" "y"\n' + numbered(" ").replace(".", ","),
    "write.table with tabs": "x\tg\tbig\ty\n" + numbered("\t"),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "code fence": f"```csv\n{CLEAN}```\n",
    "header in another case": CLEAN.replace("y", " Y "),
}


def read(path, **options):
    return read_data(path, Request(response="y", **options))


def assert_clean(data):
    assert data.predictors.to_dict("list") == {
        "x": [1.5, -2.25, 3.125, 0.5],
        "g": ["a", "b", "a", "b"],
        "big": [1200.5, 15000, 2300.25, 900],
    }
    assert data.y.tolist() == [3.1, 4.2, 5.9, -1]
    assert data.rows.tolist() == [1, 2, 3, 4]
    assert not data.dropped.size


@pytest.mark.parametrize("name", SAME)
def test_same_as_the_clean_file(save, name):
    assert_clean(read(save(SAME[name])))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (HEADER, "no rows of data"),
        ("1,2\n3,4\n", "no header"),
        (CLEAN.replace("y", "yy"), "no column 'y'. Did you mean 'yy'"),
        (CLEAN.replace("big", "y"), "2 columns are named 'y'"),
        (CLEAN.replace("15000", "15,000"), "line 3 has 5 cells, but the header has 4"),
        (CLEAN.replace(",", " ").replace(" 15000", ""), "line 3 has 3 cells"),
        ('x,y,note\n1,2,"5 inch\n2,3,a\n3,5,b\n', "line 2 opens a quotation mark"),
        (CLEAN.replace(",b,15000", ',"b,15000'), "line 3 opens a quotation mark"),
        ("x\tg\ty\tz\t\n" + numbered("\t"), "column 5 has values but no name"),
        (CLEAN.replace("g,", "é,", 1).encode("cp1252"), "not utf-8 text.*--encoding cp1252"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        ("x;y\n1.234;5\n12.500;7\n", "'1.234' may mean 1234 or 1.234.*--decimal"),
        ('x,y\n"1,234",5\n"12,500",7\n', "'1,234' may mean 1234 or 1.234"),
        (
            EUROPEAN.replace("0,5;b", "0.5;b"),
            "line 5, column 'x': '0.5' is not a number with the decimal mark ','",
        ),
    ],
)
def test_refusals_name_the_cause(save, content, message):
    with pytest.raises(InputError, match=f"data.csv: .*{message}"):
        read(save(content))


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "absent.csv")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_named_encoding(save, encoding):
    assert_clean(read(save(("Größe\n" + CLEAN).encode(encoding)), encoding=encoding))


@pytest.mark.parametrize(("mark", "x"), [(".", [1.234, 12.5]), (",", [1234, 12500])])
def test_named_decimal_mark(save, mark, x):
    assert read(save("x;y\n1.234;5\n12.500;7\n"), decimal=mark).predictors["x"].tolist() == x


def test_a_late_cell_settles_the_decimal_mark(save):
    data = read(save("x;y\n" + "1.234;5\n" * 3000 + "2;0,5\n"))
    assert (data.predictors["x"].iloc[0], data.y[-1]) == (1234, 0.5)


def test_short_rows_keep_their_place(save):
    data = read(save('x,y,note\n1.5,2\n2.5,3,"two\nlines"\n3.5\n4.5,5\n'))
    assert (data.y.tolist(), data.rows.tolist(), data.dropped.tolist()) == ([2, 3, 5], [1, 2, 4], [3])


@pytest.mark.parametrize("label", ["mean", "Total"])
def test_a_group_named_like_a_footer_is_data(save, label):
    assert read(save(f"g,y\nb,1\n{label},2\nb,7\n{label},4\n")).y.tolist() == [1, 2, 7, 4]


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    values=st.lists(st.tuples(*[st.floats(-1e12, 1e12)] * 2), min_size=1, max_size=8),
    dialect=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (",", ","), (" ", ".")]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    index=st.booleans(),
)
def test_what_pandas_writes_comes_back_exactly(save, values, dialect, quoting, index):
    frame = pd.DataFrame([*values, (0.25, np.pi)], columns=["x", "y"])
    data = read(save(frame.to_csv(sep=dialect[0], decimal=dialect[1], quoting=quoting, index=index)))
    assert data.predictors.to_dict("list") == {"x": frame["x"].tolist()}
    assert data.y.tolist() == frame["y"].tolist()


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.XLSX")
        return tmp_path / "data.XLSX"

    return write


def test_workbook_with_notes_a_title_and_an_offset(workbook):
    rows = [[], [None, "Growth"], [], *([None, *row] for row in ROWS), [None, "Total", None, 19400.75, 12.2]]
    assert_clean(read(workbook(notes=[["y", "the growth"], ["x", "the dose"]], data=rows, empty=[])))


def test_workbook_cells_of_every_type(workbook):
    rows = [[1.234 + i, f"{i}.5", i % 2 == 0, datetime.date(2024, 1, 1 + i % 2), i * i] for i in range(4)]
    data = read(workbook(data=[["x", "text", "flag", "day", "y"], *rows, [1, "#N/A", True, None, 2]]))
    assert data.predictors.iloc[0].tolist() == [1.234, 0.5, "TRUE"]
    assert (data.left_out, data.dropped.tolist()) == ({"day": "holds dates or times"}, [5])


def test_two_sheets_of_data_need_a_choice(workbook):
    path = workbook(first=[["x", "y"], [1, 2], [4, 3]], second=ROWS)
    with pytest.raises(InputError, match="Choose one with --sheet"):
        read(path)
    with pytest.raises(InputError, match="no sheet 'third'"):
        read(path, sheet="third")
    assert_clean(read(path, sheet="second"))


def test_damaged_workbook(save):
    with pytest.raises(InputError, match="damaged"):
        read(save(CLEAN, "data.xlsx"))
