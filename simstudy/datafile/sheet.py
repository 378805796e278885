"""The cells of a file below its header, in named columns."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simstudy.datafile.numbers import PADDING, UNSAVED
from simstudy.errors import InputError
from simstudy.estimators.summary import listing

ROW_NAMES = "the unnamed first column"
NO_ROWS = "it has no rows of data below the header."

ValueLabels = Mapping[float | str, str]


@dataclass(frozen=True)
class Sheet:
    """What was read from a file.

    Attributes:
        names: The columns' names.
        columns: Their cells. These are text, unless the file is typed.
        lines: The line of the file on which each row begins, or in a typed file the row's number, from 1.
        notes: Sentences that say what was skipped.
        separator: What stands between the cells of a text file.
        is_typed: Whether the file declares its columns' types, as Parquet and Stata do.
        value_labels: For each column whose codes have labels, as in Stata, the label of each code.
        skipped_lines: The lines of the blank rows and of the row of units, in order, once these are dropped.
        bare_lines: By its number, each line of a text file that is empty or holds only spaces.
    """

    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.int64]
    notes: tuple[str, ...] = ()
    separator: str | None = None
    is_typed: bool = False
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    skipped_lines: Sequence[int] = ()
    bare_lines: Mapping[int, str] = field(default_factory=dict)

    @property
    def row_count(self) -> int:
        return self.lines.size

    @property
    def line_word(self) -> str:
        """What a message calls one of `lines`."""
        return "row" if self.is_typed else "line"

    def place(self, index: int) -> str:
        """Where the user finds a row, such as "line 12"."""
        return f"{self.line_word} {self.lines[index]}"

    def row(self, index: int) -> list[str]:
        """A row's cells, as text without padding."""
        cells = (str(column[index]) for column in self.columns)
        return [cell.strip(PADDING).replace(UNSAVED, "") for cell in cells]

    def cut(self, kept: slice, note: str) -> Self:
        """Only these rows, with a note on those that are gone."""
        columns = [column[kept] for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[kept], notes=(*self.notes, note))

    def position(self, name: str) -> int:
        """Find a column by name, forgiving letter case and spaces where only one fits."""
        if name in self.names:
            return self.names.index(name)
        matches = [position for position, own in enumerate(self.names) if name_key(own) == name_key(name)]
        if len(matches) != 1:
            raise no_such_column(name, self.names)
        return matches[0]

    def positions(self, entries: Sequence[str]) -> list[int]:
        """Find the columns that these entries of an option name."""
        return [self.position(name) for name in split_names(entries, self.names)]


def split_names(entries: Sequence[str], known: Sequence[str]) -> list[str]:
    """Each entry is one of the known names, which may hold a comma, or several with commas between them."""
    names = []
    for entry in entries:
        names += [entry] if entry in known else entry.split(",")
    return names


def clean_text(text: str) -> str:
    """With single spaces, none at the ends, and one way of writing each accented letter."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    """What two spellings of a column's name have in common. numpy puts # before a header."""
    return clean_text(name).casefold().removeprefix("# ")


def no_such_column(name: str, names: Sequence[str]) -> InputError:
    """The error for a name that is not among the columns' names."""
    known = {name_key(own): own for own in names if own.strip()}
    closest = get_close_matches(name_key(name), known, n=1)
    hint = f" Did you mean {known[closest[0]]!r}?" if closest else ""
    if "~" in name or "+" in name:
        hint += " Formulas are not read: name the response alone, and list the predictors with commas."
    listed = listing(known.values(), len(known))
    return InputError(f"there is no column {name!r}.{hint} The columns are: {listed}")


def repeated_name(name: str, count: int) -> InputError:
    """The error for a name that `count` columns share."""
    return InputError(f"{count} columns are named {name!r}. Rename all but one.")
