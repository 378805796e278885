"""The results of a study, as Python code meets them."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.analysis.replications import replication_columns
from simstudy.analysis.selection import Selection
from simstudy.analysis.summary import Summary
from simstudy.errors import InputError, unknown
from simstudy.reporting.formats import Table, render, save
from simstudy.reporting.published import PUBLISHED, comparison_table
from simstudy.reporting.tables import build_table
from simstudy.store.folder import Folder, outdated
from simstudy.study.model import SUMMARY_COLUMNS
from simstudy.study.problems import Problem
from simstudy.study.schema import MAIN_TABLE
from simstudy.study.tables import changed_spec, table_specs

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """A study and its stored fits. Nothing here fits anything, or needs the study's plug-ins.

    `run_study` and `load_results` return one.

    Args:
        analysis: The measures of the stored fits.
        main_table: The main table, if a run has just built it.

    Attributes:
        folder: The results folder.
        study: The study, as it was run.
    """

    def __init__(self, analysis: Summary, main_table: Table | None = None) -> None:
        self.analysis = analysis
        self.study = analysis.study
        self.folder = analysis.store.folder
        self._main_table = main_table

    def __repr__(self) -> str:
        return f"<Results of {self.study.name!r} in {str(self.folder)!r}>"

    def _repr_html_(self) -> str:
        return self.table("html")

    def summary(self) -> "pd.DataFrame":
        """One row for each scenario, method and measure, as in summary.csv but with every digit."""
        import pandas as pd

        frame = pd.DataFrame(self.analysis.rows(), columns=[*self.study.factors, *SUMMARY_COLUMNS])
        return self._with_numeric_factors(frame)

    def replications(self, *, coefficients: bool = False) -> "pd.DataFrame":
        """One row for each stored fit: what happened, its estimates, and its value of each measure.

        Where a factor has the name of one of the fit's columns, the latter ends in `_fit`.

        Args:
            coefficients: Whether to add `coef` and `stderr`, which hold each fit's slopes and their errors.
        """
        import pandas as pd

        frame = pd.DataFrame(replication_columns(self.analysis, coefficients))
        return self._with_numeric_factors(frame.infer_objects())

    def table(
        self,
        format: str | None = None,
        name: str = MAIN_TABLE,
        *,
        output: str | os.PathLike[str] | None = None,
        width: float = math.inf,
        **keys: Any,
    ) -> str:
        """A table from the stored fits.

        Args:
            format: `text`, `markdown`, `latex`, `typst`, `html`, `csv` or `docx`. By default the name of
                `output` decides, and without one it is text.
            name: Which of the study file's tables to start from.
            output: A file to write the table to. A Word table needs one.
            width: For text, the number of characters beyond which the table is cut into panels.
            **keys: Any keys of a table in the study file, such as `rows` or `bold`. They replace its own.

        Returns:
            The table's text, or the name of the file that was written.
        """
        table = self.build_table(name, **keys)
        if output is None:
            return render(table, format or "text", width)
        return save(table, format, output)

    def build_table(self, name: str = MAIN_TABLE, **keys: Any) -> Table:
        """The table that `table` would write, in no format yet."""
        if self._main_table and name == MAIN_TABLE and not keys:
            return self._main_table
        specs = table_specs(self.study)
        if name not in specs:
            return self._comparison(name, list(specs), keys)
        try:
            spec = changed_spec(specs[name], keys)
        except Problem as problem:
            raise InputError(f"{problem.place[0]}: {problem.message}") from None
        return build_table(Selection(self.analysis, spec), name)

    def _comparison(self, name: str, tables: list[str], keys: dict[str, Any]) -> Table:
        """The only table that the study file does not list is that of the published figures."""
        if self.study.published:
            tables.append(PUBLISHED)
        if name not in tables:
            raise InputError(unknown("table", name, tables))
        if keys:
            raise InputError(f"the comparison with published figures takes no {next(iter(keys))}.")
        return comparison_table(self.analysis)

    def _with_numeric_factors(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """Levels that are typed as numbers become numbers, so that `n == 100` finds them."""
        for factor, levels in self.study.factors.items():
            is_typed_as_numbers = all(_is_own_label(label, value) for label, value in levels.items())
            if is_typed_as_numbers and factor not in self.study.spaced:
                frame[factor] = frame[factor].map(levels)
        return frame


def _is_own_label(label: str, value: Any) -> bool:
    try:
        return type(value) in (int, float) and float(label) == value
    except ValueError:
        return False


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Open the results of a study. This runs none of the study's code.

    Args:
        folder: The folder that `simstudy run` or `run_study` wrote.
    """
    store = Folder(Path(folder).expanduser()).store()
    return Results(Summary(store, outdated(store)))
