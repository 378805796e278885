"""Files as people and programs save them give the clean file's data, or a message that names the cause."""

import bz2
import csv
import datetime
import gzip
import lzma
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simstudy.datafile.reading import Request, read_columns, read_data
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
    "a tab among spaces": CLEAN.replace(",", " ").replace(" b ", " \tb\t ", 1),
    "a tab for a space": CLEAN.replace(",", " ").replace(" 900", "\t900"),
    "spaces in the header and tabs below": HEADER.replace(",", " ") + BODY.replace(",", "\t"),
    "tabs in the header and spaces below": HEADER.replace(",", "\t") + BODY.replace(",", " "),
    "one row of spaces among tabs": CLEAN.replace(LINES[1], LINES[1].replace(",", " ")).replace(",", "\t"),
    "aligned with tabs": CLEAN.replace(",900", ",,900").replace("big,", "big,,").replace(",", "\t"),
    "write.table with a stray tab": '"x" "g" "big" "y"\n' + numbered(" ").replace(" 900", "\t900"),
    "indented with tabs": "".join("\t" + line.replace(",", " ") for line in [HEADER, *LINES]),
    "tabs at the ends of lines": CLEAN.replace(",", " ").replace("\n", "\t\n"),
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
    "mean, spread and a remark": CLEAN + "Mean,,4850.2,3.05\nSD,,6793.2,2.94\nn,,4,4\nChecked twice\n",
    "spread alone": CLEAN + "SD,,6793,2.9\n",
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
        (CLEAN.replace("x", ""), "no heading, but holds fractions"),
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


def test_a_late_tab_among_spaces(save):
    assert read(save("x y\n" + "1.5 2\n2.5 4\n" * 200 + "3.5 \t7\n")).y[-1] == 7


def test_a_tab_between_some_columns_and_a_space_between_others(save):
    data = read(save("x z\ty\n1.5 2\t3\n4 5.5\t7\n"))
    assert data.predictors.to_dict("list") == {"x": [1.5, 4], "z": [2, 5.5]}


@pytest.mark.parametrize("heading", ["dose", "daily dose"])
@pytest.mark.parametrize(("title", "end"), [("", ""), ("Trial of 2024\n", ""), ("", "\t")])
def test_spaces_stay_inside_the_cells_of_a_file_of_tabs(save, heading, title, end):
    data = read(save(f"{title}{heading}\ty\n" + f"10 mg\t1.5{end}\n20 mg\t2.5\n" * 2))
    assert data.predictors.to_dict("list") == {heading: ["10 mg", "20 mg"] * 2}


def test_an_empty_cell_keeps_its_place_in_a_file_of_tabs(save):
    data = read(save("town\tx\ty\nNew York\t\t1\nRome\t2.5\t3\nRome\t4\t7\nNew York\t1\t2\n"))
    assert (data.dropped.tolist(), data.y.tolist()) == ([1], [3, 7, 2])


@pytest.mark.parametrize(("suffix", "module"), [(".csv.gz", gzip), (".tsv.bz2", bz2), (".CSV.XZ", lzma)])
def test_compressed_text(save, suffix, module):
    content = module.compress(SAME["decimal commas"].replace("\n", "\r\n").encode())
    assert_clean(read(save(content, "data" + suffix)))
    for spoilt in (content[:-12], CLEAN.encode()):
        with pytest.raises(InputError, match="it is damaged, or is no"):
            read(save(spoilt, "data" + suffix))


XML_2003 = '<?xml version="1.0"?>\n<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Table/>'
WEB_PAGE = "<html><body><table><tr><td>x</td><td>y</td></tr></table></body></html>"


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (XML_2003, "data.xls", r"XML Spreadsheet 2003.*save it as \.xlsx"),
        (XML_2003.encode("utf-16"), "data.xml", "XML Spreadsheet 2003"),
        ("\ufeff" + WEB_PAGE, "data.xls", r"web page.*save it as \.xlsx"),
        (WEB_PAGE, "data.csv", "web page"),
        ("MIME-Version: 1.0\n", "data.xls", "web page"),
        (SAME["tabs"], "data.xls", r"plain text.*\.csv"),
        (SAME["tabs"].encode("utf-16"), "data.xlsx", r"plain text.*\.csv"),
        (b"PK\x03\x04\xff", "data.csv", "zip archive or a workbook"),
        (gzip.compress(CLEAN.encode()), "data.csv", r"gzip.*\.gz"),
        (gzip.compress(b"RDX3"), "data.RData", "R workspace.*saveRDS"),
        ('[{"x": 1, "y": 2}]', "data.json", "JSON"),
        ("", "data.xlsx", "it is empty"),
        ("ID;Price\n1;2\n", "data.csv", "no column 'y'"),
        ("PAR1,PAR2\n1,2\n", "data.csv", "no column 'y'"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_a_format_that_is_not_read_is_named(save, content, name, message):
    with pytest.raises(InputError, match=message):
        read(save(content, name))


def test_lines_are_counted_past_cells_that_hold_line_breaks(save):
    head = 'x,y,note\n1,2,"a\nb\nc"\n\n'
    with pytest.raises(InputError, match="line 6, column 'y'"):
        read(save(head + "3,1O,d\n"))
    with pytest.raises(InputError, match="line 6 has 4 cells"):
        read(save(head + "3,1,d,4\n"))


def test_columns_as_they_are_keep_gaps_identifiers_and_lines(save):
    text = 'Estimates\nid,Method,arm,Theta,se,note\n1,A,1,0.5,NA,"x\ny"\n\n2,B,2,,Inf,\n3,,1,-1,0.25\n'
    frame = read_columns(save(text), Request(response="theta", categorical=["arm"])).frame
    expected = {
        "theta": [0.5, np.nan, -1],
        "id": [1.0, 2, 3],
        "Method": pd.Categorical(["A", "B", None]),
        "arm": pd.Categorical(["1", "2", "1"]),
        "se": [np.nan, np.inf, 0.25],
        "note": pd.Categorical(["x y", None, None]),
    }
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected, pd.Index([3, 6, 7], name="line")))
    with pytest.raises(InputError, match="line 3, column 'Method'"):
        read_columns(save(text), Request(response="theta", numeric=["method"]))


def test_short_rows_keep_their_place(save):
    data = read(save('x,y,note\n1.5,2\n2.5,3,"two\nlines"\n3.5\n4.5,5\n'))
    assert (data.y.tolist(), data.rows.tolist(), data.dropped.tolist()) == ([2, 3, 5], [1, 2, 4], [3])


@pytest.mark.parametrize("label", ["mean", "Total"])
def test_a_group_named_like_a_footer_is_data(save, label):
    assert read(save(f"g,y\nb,1\n{label},2\nb,7\n{label},4\n")).y.tolist() == [1, 2, 7, 4]


@pytest.mark.parametrize("footer", ["", "Total,16.5,24\n", "Source: census\n"])
def test_south_dakota_is_data(save, footer):
    data = read(save("state,x,y\nND,1.5,4\nOH,7,9\nRI,3,5\nSD,5,6\n" + footer))
    assert data.y.tolist() == [4, 9, 5, 6]


def test_a_total_that_does_not_add_up_needs_a_decision(save):
    path = save(CLEAN + "7,average,100,2\n")
    with pytest.raises(InputError, match=r"line 6 is labelled 'average'.*--footer 1.*--footer 0"):
        read(path)
    assert_clean(read(path, footer=1))
    assert read(path, footer=0).y[-1] == 2


def test_the_centre_point_of_a_design_is_no_total(save):
    assert len(read(save("a,b,y\n-1,-1,-3\n1,0,1\n0,1,2\n0,0,0\n")).y) == 4


MATRIX = np.array([[0.5, -1, 3], [2, 4.25, 0], [-7, 8, 1.5], [1, 1, 6]])
NUMBERS = "".join(",".join(map(str, row)) + "\n" for row in MATRIX)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (NUMBERS, "x1 x2 x3"),
        (NUMBERS.replace(",", " "), "x1 x2 x3"),
        (NUMBERS.replace("\n", ",\n"), "x1 x2 x3"),
        ("Design,,\n\n" + NUMBERS, "x1 x2 x3"),
        ("a,b,c\n" + NUMBERS, "a b c"),
        ("Rows,4\na,b,c\nmg,kg,cm\n" + NUMBERS, "a b c"),
        ("# a b c\n" + NUMBERS.replace(",", " "), "a b c"),
        (pd.DataFrame(MATRIX, columns=list("abc")).to_csv(), "a b c"),
        (pd.DataFrame(MATRIX, columns=list("abc")).to_csv(sep=" ", index_label=False), "a b c"),
    ],
)
def test_a_design_matrix_keeps_every_row(save, content, names):
    frame = read_data(save(content), Request(response=None)).predictors
    assert (list(frame), frame.to_numpy().tolist()) == (names.split(), MATRIX.tolist())


@pytest.mark.parametrize("top", ["0,1,2", "900,902,904", "age,2020,2021"])
def test_a_first_row_that_may_be_a_header_needs_a_decision(save, top):
    path = save(f"{top}\n{NUMBERS}")
    with pytest.raises(InputError, match="`header: true` or `header: false`"):
        read_data(path, Request(response=None, option_spelling="{}:"))
    frame = read_data(path, Request(response=None, header=True)).predictors
    assert (list(frame), len(frame)) == (top.split(","), 4)
    assert len(read_data(path, Request(response=None, header=False, exclude=["x1"])).predictors) == 5


def test_the_decimal_commas_of_one_column_are_not_taken_for_row_names(save):
    with pytest.raises(InputError, match="line 2 has 2 cells, but the header has 1"):
        read_data(save("dose\n1,5\n2,25\n3,75\n"), Request(response=None))


def test_the_reader_loads_no_estimator():
    code = "import sys, simstudy.datafile.reading; print(*sys.modules)"
    assert not {"sklearn", "numba"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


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
    with pytest.raises(InputError, match="Choose one with `--sheet`"):
        read(path)
    with pytest.raises(InputError, match="no sheet 'third'"):
        read(path, sheet="third")
    assert_clean(read(path, sheet="second"))


@pytest.mark.parametrize("column", [0, 2, 3])
def test_formulas_with_no_saved_values_are_named(workbook, column):
    rows = [ROWS[0], *([*row[:column], "=1+1", *row[column + 1 :]] for row in ROWS[1:])]
    with pytest.raises(InputError, match=f"line 2, column '{ROWS[0][column]}' is a formula with no saved"):
        read(workbook(notes=[["none"]], data=rows))


def test_formulas_outside_the_data_do_no_harm(workbook):
    rows = [[*ROWS[0], "twice"], *([*row, "=2*A2"] for row in ROWS[1:]), ["Total", None, "=SUM(C2:C5)"]]
    assert_clean(read(workbook(data=rows), exclude=["twice"]))


def test_damaged_workbook(save):
    with pytest.raises(InputError, match="damaged"):
        read(save(b"PK\x03\x04" + bytes(100), "data.xlsx"))
