"""Whether a column is a quantity, the labels of groups, or nothing to fit.

A column is left out only where its values bear that out. Where they leave doubt, it is refused.
docs/reference/data-files.md has the rules.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.datafile.columns import ParsedCells, SheetColumn
from simstudy.datafile.sheet import ROW_NAMES
from simstudy.estimators.dummies import names_rows
from simstudy.records import Floats

MAX_LEVELS = 100
FEW_LEVELS = 10


class LeftOut(NamedTuple):
    """A column is no predictor, for this reason."""

    reason: str


_NAMES = LeftOut("names the rows")
_IDENTIFIER = LeftOut("is an identifier")
_DATES = LeftOut("holds dates or times")
_EMPTY = LeftOut("is empty")

# These patterns are for Arrow, in which \pL is any letter and \pN any digit.
_YEAR = r"(1[6-9]|20)\d\d"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\.?"
_WEEKDAY = r"\pL+,? "
_DATE_FORMS = (
    rf"{_YEAR}([-/.]\d\d?){{2}}",  # 2024-03-01
    rf"(\d\d?[-/.]){{2}}{_YEAR}",  # 1/3/2024
    rf"\d\d?\.?[- ]\pL{{3,9}}\.?[- ]{_YEAR}",  # 1. März 2024
    rf"\d\d?[-/ ]?{_MONTH}[-/ ]?\d\d",  # 01MAR24
    rf"{_MONTH} \d\d?\pL*,? .*{_YEAR}",  # March 1st, 2024
    r"\d{8}T\d\d",  # 20240301T08
    r"\d\d?:\d\d ?[ap]m",  # 8:30 am
    r"([\d/.-]+ )?\d\d?(:[0-5]\d){2}\b",  # 8:30:00
    r"[\d/.-]{6,8} \d\d?:\d\d",  # 1/3/24 8:30
)
_DATE = f"(?i)^({_WEEKDAY})?({'|'.join(_DATE_FORMS)})"
_DATE_OR_LABEL = r"^(\d\d?([-/.]\d\d?){2}|[0-2]?\d:[0-5]\d)$"  # 10-10-10 or 1:20
_NUMBER_WITH_UNIT = r"^[-(<>=~≤≥$€£¥ ]*\pN[\pN.,]* ?[^\pN ]{0,6}$"  # 7.5 kg or ~3
_DETECTION_LIMIT = r"^[<>≤≥]=? ?\d"  # <0.5

# Headings are matched in lower case, with spaces between their words.
_PERSON = "subj|subject|patient|participant|respondent|user|customer"
_THING = (
    f"{_PERSON}|row|obs|observation|case|record|serial|sample|order|person|student|animal|plant|plot|unit"
)
_ROW_ID = re.compile(rf"u*id|unnamed \d+|row ?(names?)?|obs|{_PERSON}|({_THING}) ?(id|no|nr|num|number)")
_ANY_ID = re.compile("(.* )?(u*id|identifier)|id .*")
_SERIAL = re.compile(f"index|idx|key|num|number|nummer|(.* )?(no|nr|code)|{_THING}")
_QUANTITY = re.compile(
    r"(.* )?([a-z]|time|trend|period|step|trial|(second|minute|hour|day|week|month|quarter|year)s?|"
    r"age|dose|dosage|level|conc|concentration|temp|temperature|size|depth|distance|experience)( .*)?"
)
_COUNTER_NAMES = ("#", "X", "...1", "S.No", "S.No.")  # R heads row names X or ...1.


class _Heading:
    """What a column's name suggests that it holds."""

    def __init__(self, name: str) -> None:
        # PatientID, patient_id and patient.id are all "patient id".
        spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
        self.text = " ".join(re.findall(r"[^\W\d_]+|\d+", spaced)).lower()
        self.is_row_id = bool(_ROW_ID.fullmatch(self.text))  # id, subject or sample no
        self.is_any_id = bool(_ANY_ID.fullmatch(self.text))  # id or tree id
        self.is_serial = bool(_SERIAL.fullmatch(self.text))  # index or plot
        self.is_quantity = bool(_QUANTITY.fullmatch(self.text))  # day or dose


def as_predictor(column: SheetColumn, *, is_asked: bool, is_first: bool) -> Floats | pd.Categorical | LeftOut:
    """A column's values, or the reason to leave it out.

    Args:
        column: The column.
        is_asked: Whether the user named it as a predictor, so that its numbers are no identifiers.
        is_first: Whether it stands where a count of the rows usually does.
    """
    if column.stores_times:
        return _DATES
    if not column.is_readable:
        return LeftOut("holds neither numbers nor text")
    if column.stores_categories or _has_labelled_codes(column):
        return _declared_groups(column)
    parsed = column.parsed()
    if parsed.is_odd.any() or np.isnan(parsed.values).all():
        return _from_text(column, parsed, is_asked)
    predictor = _from_numbers(column, parsed.values, is_asked, is_first)
    if isinstance(predictor, np.ndarray) and column.sheet.is_typed and column.stores_text:
        column.refuse("holds numbers that are stored as text", "numeric", "categorical")
    return predictor


def counts_rows(values: Floats) -> bool:
    """Whether the values are 1, 2, 3 and so on, or start from 0."""
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _has_labelled_codes(column: SheetColumn) -> bool:
    """Whether every code that occurs has a label. Labels on only some numbers leave doubt."""
    if not column.value_labels:
        return False
    codes = pc.unique(column.label_cells().drop_null()).to_pylist()
    labelled = [code for code in codes if column.value_label(code)]
    if labelled and len(labelled) < len(codes) and column.stores_numbers:
        example = f"{labelled[0]} is {column.value_label(labelled[0])!r}"
        column.refuse(
            f"has labels for only some of its values: {example}. If these mark missing values, give their "
            "codes to `--missing`. Otherwise it may hold a quantity or groups",
            "numeric",
            "categorical",
        )
    return bool(labelled)


def _declared_groups(column: SheetColumn) -> pd.Categorical | LeftOut:
    labels = column.as_labels()
    level_count = len(labels.categories)
    if not level_count:
        return _EMPTY
    if names_rows(level_count, labels.notna().sum()):
        return _NAMES
    _refuse_too_many_levels(column, level_count)
    return labels


def _from_numbers(
    column: SheetColumn, values: Floats, is_asked: bool, is_first: bool
) -> Floats | pd.Categorical | LeftOut:
    known = values[~np.isnan(values)]
    are_whole = (known == np.floor(known)).all()
    if column.name == ROW_NAMES:
        are_rising = (np.diff(known) > 0).all()  # As the times of a series are.
        if not are_whole and not are_rising:
            column.refuse("has no heading, but holds fractions in no order", "numeric")
        return _NAMES
    if not are_whole:
        return values
    heading = _Heading(column.name)
    if heading.is_any_id and _are_group_codes(known):
        return column.as_labels()
    if is_asked:
        return values
    if _are_dates(column, heading, known):
        return _DATES
    if _are_identifiers(column, heading, known, is_first):
        return _IDENTIFIER
    return values


def _are_dates(column: SheetColumn, heading: _Heading, integers: Floats) -> bool:
    if "date" not in heading.text.split() or integers.min() <= 10_000:
        return False
    are_day_numbers = integers.max() < 60_000  # As in a spreadsheet.
    are_written_dates = integers.min() > 19_000_000 and integers.max() < 21_000_000  # 20240131
    if "to date" in heading.text or not (are_day_numbers or are_written_dates):
        column.refuse("may hold dates or a quantity", "numeric")
    return True


def _are_identifiers(column: SheetColumn, heading: _Heading, integers: Floats, is_first: bool) -> bool:
    """True where heading and values agree that they are. Where the two disagree, the column is refused."""
    is_headed_id = heading.is_row_id or heading.is_any_id
    if counts_rows(integers):
        if column.name in _COUNTER_NAMES or (heading.is_serial and not heading.is_quantity):
            return True
        if is_first and not heading.is_quantity and not is_headed_id:
            column.refuse("counts the rows, as an identifier or a quantity might", "numeric")
    if not is_headed_id and not heading.is_serial:
        return False
    distinct = np.unique(integers)
    if distinct.size <= 2 and not heading.is_any_id:
        return False  # A flag, such as patient = 0 or 1.
    are_distinct = distinct.size == integers.size
    are_codes = _are_codes(distinct) and not heading.is_quantity
    if heading.is_row_id and (are_distinct or are_codes):
        return True
    if heading.is_any_id and are_distinct and are_codes:
        return True
    if is_headed_id or are_distinct:
        column.refuse("may hold identifiers or a quantity", "numeric", "categorical")
    return False


def _are_codes(distinct: Floats) -> bool:
    """Whether sorted whole numbers were handed out in turn, or are all equally long. Years are not."""
    low = int(distinct[0])
    high = int(distinct[-1])
    are_years = 1800 <= low <= high <= 2100
    run_in_turn = high - low < max(2 * distinct.size, FEW_LEVELS) and not are_years
    are_equally_long = low >= 10_000 and len(str(low)) == len(str(high))
    return low >= 0 and (run_in_turn or are_equally_long)


def _are_group_codes(integers: Floats) -> bool:
    distinct = np.unique(integers)
    return distinct.size <= min(FEW_LEVELS, integers.size / 2) and _are_codes(distinct)


def _from_text(column: SheetColumn, parsed: ParsedCells, is_asked: bool) -> pd.Categorical | LeftOut:
    labels = column.label_cells().drop_null()
    if not len(labels):
        return _EMPTY
    if column.name == ROW_NAMES:
        return _NAMES
    levels = pc.unique(labels)
    heading = _Heading(column.name)
    seldom_repeat = names_rows(len(levels), len(labels))
    are_many = len(levels) > FEW_LEVELS

    if _share_matching(levels, _DATE) > 0.5:
        return _DATES
    if _share_matching(levels, _DATE_OR_LABEL) == 1:
        if seldom_repeat or re.search("date|time", heading.text):
            return _DATES
        if not is_asked:
            column.refuse("may hold dates, times or the labels of groups", "categorical")

    if heading.is_any_id and seldom_repeat:
        return _IDENTIFIER
    if heading.is_any_id and are_many and not is_asked:
        if heading.is_row_id:
            return _IDENTIFIER
        column.refuse("may hold identifiers or the labels of groups", "categorical")

    have_units = (seldom_repeat or are_many) and _share_matching(levels, _NUMBER_WITH_UNIT) > 0.5
    if parsed.is_odd.any() and (column.stores_numbers or have_units or _are_measurements(parsed, levels)):
        advice = "Correct the cell, or give the column to `--exclude` or `--categorical`."
        column.refuse_cell(parsed.is_odd, advice)

    row_count = len(column.cells)
    if len(labels) < row_count / 2:
        if not seldom_repeat and len(labels) > max(5, row_count / 10):
            column.refuse("is mostly empty, but its labels repeat. Fill in the rest if they are a group")
        return LeftOut("is text, and mostly empty")
    if seldom_repeat:
        return _NAMES
    _refuse_too_many_levels(column, len(levels))
    return column.as_labels()


def _are_measurements(parsed: ParsedCells, levels: pa.Array) -> bool:
    """Whether the numbers among some text show that every cell was meant to be one."""
    numbers = parsed.values[np.isfinite(parsed.values)]
    if not numbers.size:
        return False
    fill_most_cells = numbers.size >= parsed.is_odd.sum()
    make_most_levels = np.unique(numbers).size > len(levels) / 2
    have_fractions = bool((numbers % 1).any())
    have_limits = _share_matching(levels, _DETECTION_LIMIT) > 0
    return fill_most_cells or make_most_levels or have_fractions or have_limits


def _refuse_too_many_levels(column: SheetColumn, count: int) -> None:
    if count > MAX_LEVELS:
        column.refuse(f"has {count:,} different labels", "categorical")


def _share_matching(levels: pa.Array, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(levels[:1000], pattern)).as_py()
