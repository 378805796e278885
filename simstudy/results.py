"""The results of a study, as Python code meets them."""

import math
import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.analysis.summary import SUMMARY_COLUMNS, Summary
from simstudy.errors import InputError, unknown
from simstudy.records.batch import OK, STATUSES, decode_extras
from simstudy.records.measure import Measure
from simstudy.reporting.formats import Table, render, save
from simstudy.reporting.published import PUBLISHED, comparison_table
from simstudy.reporting.tables import build_table, select
from simstudy.store.folder import Folder, outdated
from simstudy.study.kinds import find_kind
from simstudy.study.problems import Problem
from simstudy.study.schema import MAIN_TABLE
from simstudy.study.tables import changed_spec, table_specs

if TYPE_CHECKING:
    import pandas as pd

_FIT_COLUMNS = ("replication", "status", "message", "warnings", "converged", "seconds")


class Results:
    """A study and its stored fits. Nothing here fits anything, or needs the study's plug-ins."""

    def __init__(self, analysis: Summary, main_table: Table | None = None) -> None:
        self.analysis, self._main_table = analysis, main_table
        self.study = analysis.study
        self.folder = analysis.store.folder

    def __repr__(self) -> str:
        return f"<Results of {self.study.name!r} in {str(self.folder)!r}>"

    def _repr_html_(self) -> str:
        return self.table("html")

    def summary(self) -> "pd.DataFrame":
        """One row per scenario, method and measure, as in summary.csv."""
        import pandas as pd

        frame = pd.DataFrame(self.analysis.rows(), columns=[*self.study.factors, *SUMMARY_COLUMNS])
        return self._with_numeric_factors(frame)

    def replications(self, *, coefficients: bool = False) -> "pd.DataFrame":
        """One row per stored fit: what happened, its estimates, and its value of each measure.

        With `coefficients`, `coef` and `stderr` hold each fit's slopes and their standard errors. Where a
        factor has the name of one of the fit's columns, the latter ends in `_fit`.
        """
        import pandas as pd

        study, summary = self.study, self.analysis
        places = list(product(study.scenarios, study.method_labels))
        rows = [summary.fit_rows(*place) for place in places]
        if not sum(counts := list(map(len, rows))):
            return pd.DataFrame(columns=[*study.factors, "method", *_FIT_COLUMNS])
        columns = self._fit_columns(np.concatenate(rows), coefficients)
        kept = [summary.store.index["replication"][own] - 1 for own in rows]
        for name, measure in self._per_fit():
            values = [summary.values(*place, measure)[own] for place, own in zip(places, kept, strict=True)]
            columns[f"{name}_measure" if name in columns else name] = np.concatenate(values)
        levels = {
            factor: [study.level_value(factor, each.levels[factor]) for each, _ in places]
            for factor in study.factors
        }
        leading = {
            name: np.repeat(np.array(own, object), counts)
            for name, own in (levels | {"method": [label for _, label in places]}).items()
        }
        frame = pd.DataFrame(
            leading | {f"{name}_fit" if name in leading else name: own for name, own in columns.items()}
        )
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
        """A table as `text`, `markdown`, `latex`, `typst`, `html` or `csv`; or, written to `output`, `docx`.

        `name` picks one of the study file's tables, and `keys`, which are those of a table there, change it.
        """
        table = self.build_table(name, **keys)
        return render(table, format or "text", width) if output is None else save(table, format, output)

    def build_table(self, name: str = MAIN_TABLE, **keys: Any) -> Table:
        if self._main_table and name == MAIN_TABLE and not keys:
            return self._main_table
        specs = table_specs(self.study)
        if name == PUBLISHED and name not in specs and self.study.published:
            if keys:
                raise InputError(f"the comparison with published figures takes no {next(iter(keys))}.")
            return comparison_table(self.analysis)
        if name not in specs:
            raise InputError(unknown("table", name, [*specs, *[PUBLISHED] * bool(self.study.published)]))
        try:
            spec = changed_spec(specs[name], keys)
        except Problem as problem:
            raise InputError(f"{problem.place[0]}: {problem.message}") from None
        return build_table(select(self.analysis, spec), name)

    def _fit_columns(self, rows: Any, with_vectors: bool) -> dict[str, Any]:
        store, kind = self.analysis.store, find_kind(self.study.kind)
        index, columns = store.index[rows], dict[str, Any]()

        def put(places: Any, name: str, values: Any) -> None:
            kept = values.dtype if isinstance(values, np.ndarray) else object
            columns.setdefault(name, np.empty(len(rows), kept))[places] = np.fromiter(values, kept)

        for places, batch in store.batches(rows):
            put(places, "message", batch.texts("message"))
            put(places, "warnings", batch.texts("warnings"))
            put(places, "converged", (batch.numbers("converged") > 0) & (batch.numbers("status") == OK))
            put(places, "seconds", batch.numbers("seconds"))
            put(places, "extras", map(decode_extras, batch.texts("extras")))
            for own, alike in batch.by_width():
                for name, values in kind.fit_columns(alike, with_vectors).items():
                    put(places[own], name, values)
        status = np.array(STATUSES, object)[index["status"]]
        return {"replication": index["replication"].astype(np.int64), "status": status} | columns

    def _per_fit(self) -> Iterator[tuple[str, Measure]]:
        """Measures that differ only in their statistic share a column, named for their quantity."""
        summary = self.analysis
        estimates = [
            each
            for each in map(summary.builtin, find_kind(self.study.kind).per_fit)
            if not each.quantity.refuses(self.study.sections[0])
        ]
        named: dict[tuple[str, bool], Measure] = {}
        for measure in [
            *(each for each in summary.expand(estimates) if each.component),
            *summary.expand(self.study.measures),
        ]:
            is_plain = not measure.is_own and measure.family.startswith(measure.of)
            name = measure.of + measure.name.removeprefix(measure.family) if is_plain else measure.name
            if measure.of != "seconds" or not is_plain:
                named.setdefault((name, is_plain), measure)
        return ((name, measure) for (name, _), measure in named.items())

    def _with_numeric_factors(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """Levels that are typed as numbers become numbers, so that `n == 100` finds them."""
        for factor, levels in self.study.factors.items():
            if factor not in self.study.spaced and all(
                _is_own_label(label, value) for label, value in levels.items()
            ):
                frame[factor] = frame[factor].map(levels)
        return frame


def _is_own_label(label: str, value: Any) -> bool:
    try:
        return type(value) in (int, float) and float(label) == value
    except ValueError:
        return False


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Open the folder that `simstudy run` or `run_study` wrote."""
    store = Folder(Path(folder).expanduser()).store()
    return Results(Summary(store, outdated(store)))
