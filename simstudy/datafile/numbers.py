"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.errors import InputError
from simstudy.records import Floats

PADDING = ' \t\n"\0\N{NO-BREAK SPACE}'
# Among labels, "None", "-" or "Na" may well be a group. Among numbers they can only mean that one is missing.
MISSING_LABELS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
MISSING_NUMBERS = (
    *MISSING_LABELS,
    *("na", "n.a.", "N.A.", "NAN", "None", "none", "missing", "Missing", ".", "?", "-", "--", "\\N"),
    *("\N{EN DASH}", "\N{EM DASH}", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!", "#NAME?"),
)
UNSAVED = "=?"  # Stands for a workbook's formula that has no saved value.
_MINUS = "\N{MINUS SIGN}"
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_SYMBOLS = "$€£¥%"
_SAMPLE_CELLS = 5000
OTHER_MARK = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    """The regular expression for a number with this decimal mark."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{OTHER_MARK[mark]}{_SPACERS}][0-9]{{3}})+"  # 1,200 or 1 200
    whole_part = f"(?:[0-9]+|{grouped})"
    digits = f"(?:{whole_part}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return f"^[-+{_MINUS}]?{digits}(?:[eE][-+]?[0-9]+)?$"


_PATTERNS = {mark: _pattern(mark) for mark in OTHER_MARK}
_EITHER = re.compile("|".join(_PATTERNS.values()))
_INFINITY = "^[-+]?(?i:inf|infinity)$"
_SYMBOL = f"[{_SPACERS}]*[{_SYMBOLS}][{_SPACERS}]*"


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return bool(_EITHER.match(cell.strip(PADDING + _SYMBOLS)))


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a spelling of a missing one."""
    return cell.strip(PADDING) not in MISSING_NUMBERS and not is_number(cell)


def has_number(row: Sequence[str]) -> bool:
    """Whether any of a row's cells is a number."""
    return any(map(is_number, row))


def count_words(row: Sequence[str]) -> int:
    """How many of a row's cells are neither numbers nor missing."""
    return sum(map(is_word, row))


def count_filled(row: Sequence[str]) -> int:
    """How many of a row's cells are not blank."""
    return sum(bool(cell.strip()) for cell in row)


def blank_out(cells: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """The cells without their padding, and null where missing."""
    cells = pc.utf8_trim(cells, PADDING)
    return pc.if_else(pc.is_in(cells, pa.array(missing)), None, cells)


def decimal_mark(columns: Sequence[pa.ChunkedArray], *, comma_separated: bool) -> str:
    """The mark that the cells prove: 1.5 does, and 1.234 or 1,234 does not. Doubt is refused.

    Args:
        columns: The columns that may hold numbers.
        comma_separated: Whether the file is, in which case 1.234 is taken for a decimal.
    """
    first_rows = max(2, _SAMPLE_CELLS // (len(columns) + 1))
    sample = [column[:first_rows] for column in columns]
    for searched in (sample, columns):  # The first rows mostly settle it, which spares a search of the rest.
        cells = _cells_with_a_mark(searched)
        fits_point = pc.match_substring_regex(cells, _PATTERNS["."]).to_numpy()
        fits_comma = pc.match_substring_regex(cells, _PATTERNS[","]).to_numpy()
        if (fits_point != fits_comma).any():
            return "." if fits_point.sum() >= fits_comma.sum() else ","
    ambiguous = cells.filter(pa.array(fits_point))
    if comma_separated:
        ambiguous = ambiguous.filter(pc.match_substring(ambiguous, ","))
    if len(ambiguous):
        cell = ambiguous[0].as_py()
        raise InputError(
            f"{cell!r} may mean {re.sub('[.,]', '', cell)} or {cell.replace(',', '.')}, and no other cell "
            "settles it. Name the decimal mark: `--decimal point`, or `--decimal comma`."
        )
    return "."


def _cells_with_a_mark(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    has_mark = pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ","))
    return pc.utf8_trim(cells.filter(has_mark), PADDING + _SYMBOLS)


def parse_plain(cells: pa.ChunkedArray, mark: str) -> Floats | None:
    """The values of a column of bare numbers, or None if it has any other cell. It is the quick `parse`."""
    if mark == ",":
        # A point then groups thousands. As an apostrophe, it makes the cast fail and not misread it.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "'"), ",", ".")
    with suppress(pa.ArrowInvalid):
        cells[:16].cast(pa.float64())  # A cast takes long to fail on a long column of text.
        return cells.cast(pa.float64()).to_numpy()
    return None


def parse(cells: pa.ChunkedArray, mark: str) -> Floats:
    """The value of each cell, or NaN where it is null or no number.

    A currency or percent sign counts only where every number has it, and 12% is 0.12 as in a spreadsheet.

    Args:
        cells: A column of text.
        mark: The decimal mark, "." or ",".
    """
    plain = parse_plain(cells, mark)
    if plain is not None:
        return plain
    cells = pc.utf8_trim(cells, PADDING)
    with_digits = cells.filter(pc.match_substring_regex(cells, "[0-9]"))
    shared_symbols = (sign for sign in _SYMBOLS if pc.all(pc.match_substring(with_digits, sign)).as_py())
    symbol = next(shared_symbols, None)
    if symbol:
        cells = pc.replace_substring_regex(cells, _SYMBOL, "", max_replacements=1)
    is_valid = pc.match_substring_regex(cells, f"{_PATTERNS[mark]}|{_INFINITY}")
    cells = pc.if_else(is_valid, cells, None)
    cells = pc.replace_substring_regex(cells, f"[{OTHER_MARK[mark]}{_SPACERS}]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, mark, "."), _MINUS, "-")
    values = np.asarray(cells.cast(pa.float64()).to_numpy())
    return values / 100 if symbol == "%" else values
