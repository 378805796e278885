"""A finished table, with every number rounded and nothing yet in any format."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from simstudy.reporting.formats.words import Words

FEWER = "†"
BOLD = Words("Marked *", "Bold")  # Opens the note on the best numbers. Plain text has a star for bold type.
NO_VALUE = "\N{EN DASH}"
UNBROKEN_ROWS = 20  # A block of up to so many rows stays on one page.


@dataclass(frozen=True)
class Cell:
    """One entry of a table.

    Attributes:
        numbers: The unrounded `value`, and any other numbers that CSV may show.
        number: The value as it is printed. It is empty where there is no value.
        bracket: A standard error, or the two ends of an interval, as printed.
        bold: Whether this is the best method, or level with it.
        fewer: Whether the value comes from fewer replications than planned.
        padding: Unseen text, such as ".00", that lines the decimal point up with the column's others.
    """

    numbers: Mapping[str, float] = field(default_factory=dict)
    number: str = ""
    bracket: tuple[str, ...] = ()
    bold: bool = False
    fewer: bool = False
    padding: str = ""

    @property
    def bracket_text(self) -> str:
        """What follows the number, with the space before it."""
        if not self.bracket:
            return ""
        return " " + in_brackets(self.bracket)

    @property
    def mark(self) -> str:
        return FEWER if self.fewer else ""


@dataclass(frozen=True)
class Column:
    """A column of numbers or of row labels.

    Attributes:
        name: Heads the column in a CSV file.
        headings: One for each row of the header, the top one first. All but the last may span columns.
    """

    name: str
    headings: tuple[Words, ...]

    @property
    def heading(self) -> Words:
        """The column's own heading, which stands under any that span it."""
        return self.headings[-1]


@dataclass(frozen=True)
class Row:
    """A row of the table's body.

    Attributes:
        names: The row's labels as the study file spells them.
        labels: The row's labels as they are printed, one for each column of the stub.
        cells: One for each column of numbers.
    """

    names: tuple[str, ...]
    labels: tuple[Words, ...]
    cells: tuple[Cell, ...]


class Span(NamedTuple):
    """A heading over neighbouring columns of numbers. It is blank over those that have none."""

    columns: range
    heading: Words


@dataclass(frozen=True)
class Table:
    """A table that any format can write.

    Attributes:
        name: Names the table in a document's references.
        title: The caption's first sentence.
        conventions: The rest of the caption, with a space before it.
        stub: The columns of row labels.
        columns: The columns of numbers.
        rows: The body.
        notes: The paragraphs under the table.
        csv_numbers: Those of a cell's `numbers` that get a CSV column beside its `value`.
        environment: The LaTeX environment.
    """

    name: str
    title: Words
    conventions: Words
    stub: tuple[Column, ...]
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    notes: tuple[Words, ...]
    csv_numbers: tuple[str, ...] = ()
    environment: str = "auto"

    @property
    def caption(self) -> Words:
        return self.title + self.conventions

    @property
    def label(self) -> str:
        """What a document's references call the table."""
        return "tab:" + re.sub(r"[^\w:.-]", "-", self.name)

    def notes_for_bold_type(self) -> list[str]:
        """The notes as text, for formats that show the best in bold and not with a star."""
        texts = []
        for note in self.notes:
            if note.text.startswith(BOLD.text) and note.latex.startswith(BOLD.latex):
                texts.append(BOLD.latex + note.text.removeprefix(BOLD.text))
            else:
                texts.append(note.text)
        return texts

    def spans(self) -> list[list[Span]]:
        """The header's rows above the last, without those that are wholly blank."""
        header_rows = []
        for depth in range(1, len(self.columns[0].headings)):
            spans = []
            start = 0
            upper_headings = [column.headings[:depth] for column in self.columns]
            for headings, run in groupby(upper_headings):
                stop = start + len(list(run))
                spans.append(Span(range(start, stop), headings[-1]))
                start = stop
            if any(span.heading.text for span in spans):
                header_rows.append(spans)
        return header_rows

    def blocks(self) -> list[list[Row]]:
        """Runs of rows that differ only in their last label."""
        return [list(run) for _, run in groupby(self.rows, key=lambda row: row.names[:-1])]

    def with_columns(self, kept: range) -> "Table":
        """The same rows, with only these columns of numbers."""
        if len(kept) == len(self.columns):
            return self
        rows = tuple(Row(row.names, row.labels, row.cells[kept.start : kept.stop]) for row in self.rows)
        return replace(self, columns=self.columns[kept.start : kept.stop], rows=rows)


def in_brackets(numbers: Sequence[str]) -> str:
    """A standard error in parentheses, or the ends of an interval in square brackets."""
    if len(numbers) == 1:
        return f"({numbers[0]})"
    low, high = numbers
    return f"[{low}, {high}]"


def block_labels(block: Sequence[Row]) -> Iterator[tuple[tuple[Words, ...], Row]]:
    """Each row of a block with the labels to print. Those that the rows share stand in the first only."""
    first, *others = block
    yield first.labels, first
    blanks = (Words(),) * (len(first.labels) - 1)
    for row in others:
        yield blanks + row.labels[-1:], row
