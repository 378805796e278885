"""What a column of text cells holds: numbers, the labels of groups, or nothing to fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.datafile import numbers
from simstudy.datafile.table import ROW_NAMES, clean_text
from simstudy.errors import InputError
from simstudy.estimators.dummies import names_rows
from simstudy.records import Floats

MAX_LEVELS = 100
FEW_LEVELS = 10
_DATE = (
    r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]\pL{3,9}[- ]\d{2,4}|\pL{3,9} \d{1,2}, \d{4}|\d+:\d\d)\b"
)
_DRESSED_NUMBER = r"^[-(<>~≤≥$€£¥ ]*\pN[\pN.,]* ?[^\pN ]{0,6}$"
_ID_NAME = re.compile(r"(.* )?(id|identifier|uid|uuid)|id .*|unnamed \d+")
_SERIAL_NAME = re.compile(
    r"index|idx|key|row ?names?|(.* )?(no|nr|code)|"
    r"(row|obs|observation|case|record|serial|sample)( ?(id|num|number))?|(order|invoice|account) number"
)
_PERSON_NAME = re.compile(
    r"(subj|subject|patient|participant|respondent|user|customer) ?(id|no|nr|num|number)?"
)
_QUANTITY_NAME = re.compile(
    r"(.* )?([a-z]|time|trend|period|step|trial|(second|minute|hour|day|week|month|quarter|year)s?|"
    r"age|dose|dosage|level|conc|concentration|temp|temperature|size|depth|distance|experience)( .*)?"
)


@dataclass(frozen=True)
class LeftOut:
    reason: str


NAMES = LeftOut("names the rows")
IDENTIFIER = LeftOut("is an identifier")
DATES = LeftOut("holds dates or times")


@dataclass(frozen=True)
class Column:
    """`missing` replaces the usual spellings of an empty cell, and `mark` is the file's decimal mark."""

    name: str
    cells: pa.ChunkedArray
    lines: NDArray[np.int64]
    mark: str
    missing: Sequence[str]

    def as_response(self) -> Floats:
        values, odd = self._numbers()
        if odd.any():
            self._refuse(odd, "The response must be a number.")
        return values

    def as_labels(self) -> pd.Categorical:
        cells = self._blanked(numbers.MISSING_LABELS).combine_chunks().dictionary_encode()
        spellings = [clean_text(label) for label in cells.dictionary.to_pylist()]
        levels = sorted(set(spellings), key=_natural_order)
        codes = np.append(pd.Index(levels).get_indexer(spellings), -1)
        return pd.Categorical.from_codes(codes[cells.indices.fill_null(-1).to_numpy()], levels)

    def as_predictor(self) -> Floats | pd.Categorical | LeftOut:
        if self.name == ROW_NAMES:
            return NAMES
        values, odd = self._numbers()
        if self._identifies_groups(values):
            return self.as_labels()
        if not odd.any() and not np.isnan(values).all():
            return values
        labels = self._blanked(numbers.MISSING_LABELS).drop_null()
        levels = pc.unique(labels)
        if not len(labels):
            return LeftOut("is empty")
        if _mostly(levels, _DATE):
            return DATES
        if _ID_NAME.fullmatch(_words(self.name)):
            return IDENTIFIER
        too_varied = names_rows(len(levels), len(labels))
        if _meant_as_numbers(values, odd, levels, too_varied):
            self._refuse(odd, "Correct the cell, or give the column to --exclude or --categorical.")
        if len(labels) * 2 < len(self.cells):
            return LeftOut("is text, and mostly empty")
        if too_varied:
            return NAMES
        if len(levels) > MAX_LEVELS:
            raise InputError(
                f"column {self.name!r} has {len(levels):,} different labels. Give it to --exclude, "
                "or to --categorical for a dummy each."
            )
        return self.as_labels()

    def _identifies_groups(self, values: Floats) -> bool:
        """Whether this is like `site_id`: a few codes that repeat, which are groups and no quantity."""
        if not _ID_NAME.fullmatch(_words(self.name)) or (values % 1 > 0).any():
            return False
        cells = self._blanked(numbers.MISSING_LABELS).drop_null()
        levels = pc.count_distinct(cells).as_py()
        return len(cells) * 2 > len(self.cells) and levels <= min(FEW_LEVELS, len(cells) / 2)

    def _blanked(self, usual: Sequence[str]) -> pa.ChunkedArray:
        return numbers.blank_out(self.cells, ["", *self.missing] if self.missing else usual)

    def _numbers(self) -> tuple[Floats, NDArray[np.bool_]]:
        """The values, and which cells are neither a number nor missing."""
        cells = self.cells
        values = None if self.missing else numbers.parse_plain(cells, self.mark)
        if values is not None and np.isfinite(values).all():
            return values, np.zeros(len(values), dtype=bool)
        cells = self._blanked(numbers.MISSING_NUMBERS)
        values = numbers.parse(cells, self.mark)
        return values, ~np.isfinite(values) & cells.is_valid().to_numpy()

    def _refuse(self, odd: NDArray[np.bool_], advice: str) -> NoReturn:
        first, others = int(odd.argmax()), int(odd.sum()) - 1
        cell = self.cells[first].as_py().strip()
        fault = "is not a finite number"
        if numbers.is_number(cell) and ("," if self.mark == "." else ".") in cell:
            fault = f"is not a number with the decimal mark {self.mark!r}"
        raise InputError(
            f"line {self.lines[first]}, column {self.name!r}: {cell[:60]!r} {fault}"
            f"{f' (nor are {others:,} more)' if others else ''}. {advice}"
        )


def is_coded_date(name: str, values: Floats) -> bool:
    """Whether a numeric column holds a spreadsheet's day numbers, or dates like 20240131."""
    return "date" in _words(name).split() and bool(np.nanmin(values) > 10_000)


def is_identifier(name: str, values: Floats, *, leading: bool) -> bool:
    """Whether a numeric column labels the rows. A year, a day or a dose does not, even if it counts them."""
    words = _words(name)
    named_id, person, serial = (rule.fullmatch(words) for rule in (_ID_NAME, _PERSON_NAME, _SERIAL_NAME))
    if not (named_id or person or serial or leading):
        return False
    values = values[~np.isnan(values)]
    if (values != np.round(values)).any():
        return False
    distinct = np.unique(values).size
    if named_id or (person and distinct > 2) or (serial and distinct == values.size):
        return True
    # R's read.csv gives row names the heading X.
    return leading and counts_rows(values) and (name == "X" or not _QUANTITY_NAME.fullmatch(words))


def counts_rows(values: Floats) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _meant_as_numbers(values: Floats, odd: NDArray[np.bool_], levels: pa.Array, too_varied: bool) -> bool:
    """Whether a column with cells that are no numbers is a measurement all the same."""
    readable = values[np.isfinite(values)]
    if odd.any() and (readable.size >= odd.sum() or np.unique(readable).size * 2 > len(levels)):
        return True
    return (too_varied or len(levels) > FEW_LEVELS) and _mostly(levels, _DRESSED_NUMBER)


def _mostly(levels: pa.Array, pattern: str) -> bool:
    return pc.mean(pc.match_substring_regex(levels[:1000], pattern)).as_py() > 0.5


def _words(name: str) -> str:
    """`PatientID`, `patient_id` and `patient.id` are all `patient id`."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _natural_order(label: str) -> tuple[list[int | str], str]:
    parts = re.split("([0-9]{1,18})", label.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], label
