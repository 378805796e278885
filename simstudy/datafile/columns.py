"""One column's cells, read as numbers or as labels."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.datafile import numbers
from simstudy.datafile.sheet import Sheet, clean_text
from simstudy.errors import InputError
from simstudy.records import Floats, Mask


class ParsedCells(NamedTuple):
    """Each cell's value, which is NaN where it has none, and which cells are neither numbers nor missing."""

    values: Floats
    is_text: Mask

    @property
    def is_odd(self) -> Mask:
        """The cells that cannot be fitted, and are not missing either."""
        return self.is_text | np.isinf(self.values)


class SheetColumn:
    """A column of a sheet.

    Args:
        sheet: The sheet.
        position: The column's position in it.
        mark: The decimal mark of numbers that are written as text.
        missing: What marks a missing value. If any are given, they replace the usual spellings.
    """

    def __init__(self, sheet: Sheet, position: int, mark: str, missing: Sequence[str]) -> None:
        self.sheet = sheet
        self.name = sheet.names[position]
        self.cells = sheet.columns[position]
        self.value_labels = sheet.value_labels.get(self.name, {})
        self._mark = mark
        codes_of_missing = [code for code, label in self.value_labels.items() if label in missing]
        self._missing = [*missing, *map(str, codes_of_missing)]
        if not sheet.is_typed:
            self._refuse_unsaved_formula()

    @property
    def stores_numbers(self) -> bool:
        return pa.types.is_integer(self.cells.type) or pa.types.is_floating(self.cells.type)

    @property
    def stores_text(self) -> bool:
        return pa.types.is_string(self.cells.type)

    @property
    def stores_categories(self) -> bool:
        return pa.types.is_dictionary(self.cells.type)

    @property
    def stores_times(self) -> bool:
        return pa.types.is_temporal(self.cells.type)

    @property
    def is_readable(self) -> bool:
        """False for such things as lists and matrices."""
        return self.stores_numbers or self.stores_text or self.stores_categories or self.stores_times

    def parsed(self) -> ParsedCells:
        """The cells as numbers, as far as they are. Codes that have labels give the codes."""
        no_text = np.zeros(len(self.cells), dtype=bool)
        if self.stores_numbers:
            return ParsedCells(self._stored_numbers(), no_text)
        if self.stores_text and not self._missing:
            # Most columns hold bare numbers, and need no search for the spellings of a missing value.
            values = numbers.parse_plain(self.cells, self._mark)
            if values is not None and np.isfinite(values).all():
                return ParsedCells(values, no_text)
        cells = self._text(usual_missing=numbers.MISSING_NUMBERS)
        values = numbers.parse(cells, self._mark)
        return ParsedCells(values, np.isnan(values) & cells.is_valid().to_numpy())

    def label_cells(self) -> pa.ChunkedArray:
        """The cells as text, and null where missing. A typed file has real gaps, so its NA is a label."""
        return self._text(usual_missing=("",) if self.sheet.is_typed else numbers.MISSING_LABELS)

    def as_numbers(self, *, may_be_infinite: bool = False) -> Floats:
        """The values, with NaN where one is missing. Any other cell is refused."""
        parsed = self.parsed()
        refused = parsed.is_text if may_be_infinite else parsed.is_odd
        if refused.any():
            self.refuse_cell(refused, "Every cell of this column must be a number.")
        return parsed.values

    def as_labels(self) -> pd.Categorical:
        """The labels. Their order is the file's own if it has one, and otherwise natural: 5mg, then 10mg."""
        encoded = self.label_cells().combine_chunks().dictionary_encode()
        spellings = encoded.dictionary.to_pylist()
        label_of = {spelling: self.value_label(spelling) or clean_text(spelling) for spelling in spellings}
        levels = list(dict.fromkeys(label_of[spelling] for spelling in self._in_order(spellings)))
        level_codes = pd.Index(levels).get_indexer(list(label_of.values()))
        level_codes = np.append(level_codes, -1)  # A missing cell has the index -1, and so the code -1.
        return pd.Categorical.from_codes(level_codes[encoded.indices.fill_null(-1).to_numpy()], levels)

    def value_label(self, spelling: str) -> str:
        """The label that the file gives to a code, or nothing."""
        code = float(spelling) if self.stores_numbers else spelling
        return self.value_labels.get(code, "")

    def refuse(self, doubt: str, *options: str) -> NoReturn:
        """Stop at a doubt about the whole column, and name the options that would let it be used."""
        advice = "Leave it out with `--exclude`"
        if options:
            advice += ", or use it with " + " or ".join(f"`--{option}`" for option in options)
        raise InputError(f"column {self.name!r} {doubt}. {advice}.")

    def refuse_cell(self, refused: Mask, advice: str) -> NoReturn:
        """Stop at the first of these cells, which should have been numbers."""
        first = int(refused.argmax())
        cell = str(self.cells[first].as_py()).strip()
        fault = "is not a finite number"
        if numbers.is_number(cell) and numbers.OTHER_MARK[self._mark] in cell:
            fault = f"is not a number with the decimal mark {self._mark!r}"
        others = int(refused.sum()) - 1
        if others:
            fault += f" (nor are {others:,} more)"
        raise InputError(f"{self.sheet.place(first)}, column {self.name!r}: {cell[:60]!r} {fault}. {advice}")

    def _refuse_unsaved_formula(self) -> None:
        index = pc.index(self.cells, numbers.UNSAVED).as_py()
        if index >= 0:
            raise InputError(
                f"{self.sheet.place(index)}, column {self.name!r} is a formula with no saved value. "
                "Open the workbook in Excel or LibreOffice, have it calculated, and save it."
            )

    @cached_property
    def _missing_numbers(self) -> Floats:
        """The marks of a missing value that are numbers. The user may type -99.9 for a file's -99,9."""
        marks = pa.chunked_array([self._missing], pa.string())
        values = numbers.parse(marks, self._mark)
        values = np.where(np.isnan(values), numbers.parse(marks, "."), values)
        return values[~np.isnan(values)]

    def _stored_numbers(self) -> Floats:
        values = self.cells.cast(pa.float64(), safe=False).to_numpy()
        missing = self._missing_numbers
        if pa.types.is_float32(self.cells.type):
            missing = missing.astype(np.float32)  # -99.9 is stored as the nearest such number.
        return np.where(np.isin(values, missing), np.nan, values)

    def _text(self, usual_missing: Sequence[str]) -> pa.ChunkedArray:
        if not self.is_readable:
            self.refuse("holds neither numbers nor text")
        cells = self.cells.cast(pa.string())
        if self.stores_numbers:
            return pc.if_else(np.isnan(self._stored_numbers()), None, cells)
        if not self._missing:
            return numbers.blank_out(cells, usual_missing)
        cells = numbers.blank_out(cells, ["", *self._missing])
        if self._missing_numbers.size:  # -999 may be written as -999.0.
            is_missing = np.isin(numbers.parse(cells, self._mark), self._missing_numbers)
            cells = pc.if_else(is_missing, None, cells)
        return cells

    def _in_order(self, spellings: list[str]) -> list[str]:
        if self.stores_numbers:
            return sorted(spellings, key=float)
        if self.stores_categories:
            declared = self.cells.combine_chunks().dictionary.cast(pa.string()).to_pylist()
            places = {level.strip(numbers.PADDING): place for place, level in enumerate(declared)}
            return sorted(spellings, key=places.__getitem__)
        return sorted(spellings, key=lambda spelling: _natural_order(clean_text(spelling)))


def _natural_order(label: str) -> tuple[list[int | str], str]:
    """Text and numbers alternate in the key, so that like is always compared with like."""
    parts: list[int | str] = list(re.split("([0-9]{1,18})", label.casefold()))
    parts[1::2] = map(int, parts[1::2])
    return parts, label
