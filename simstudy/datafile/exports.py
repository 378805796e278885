"""A fit for other programs and for later: JSON, a CSV file with a line per row, and the figure."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from simstudy.datafile.fitting import Analysis
from simstudy.errors import InputError
from simstudy.estimators.summary import prediction_intervals, set_aside_reasons

_SUFFIXES = {"figure": (".png", ".pdf", ".svg"), "weights": (".csv", ".txt")}


def check_destinations(source: Path, **destinations: Path | None) -> None:
    """Refuse, before any work, to write over the data or where nothing can be written.

    Args:
        source: The file of data.
        destinations: The `figure` and the `weights` file, each None if it is not wanted.
    """
    taken = [source]
    for kind, path in destinations.items():
        if path is None:
            continue
        for other in taken:
            if _is_same_file(path, other):
                raise InputError(f"Writing {path} would overwrite {other}. Choose another name.")
        if path.suffix.lower() not in _SUFFIXES[kind]:
            raise InputError(
                f"Cannot write {path}: a {kind} file's name ends in {' or '.join(_SUFFIXES[kind])}."
            )
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
        taken.append(path)


def _is_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()


def save(analysis: Analysis, *, figure: Path | None, weights: Path | None) -> None:
    """Write the files that the user has asked for.

    Args:
        analysis: The data and the fit.
        figure: Where the diagnostic figure goes, if anywhere.
        weights: Where the CSV file of each row's residual and weight goes, if anywhere.
    """
    if weights:
        with _writing(weights):
            _write_weights(analysis, weights)
    if figure:
        from simstudy.datafile.diagnostics import save_diagnostics  # matplotlib is slow to import.

        with _writing(figure):
            save_diagnostics(analysis, figure)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot write {path}: {cause}.") from None


def as_json(analysis: Analysis) -> str:
    """The fit as JSON, in which a number that is not finite is null."""
    summary = analysis.summary
    fit = summary.estimate
    assert fit.stderr is not None
    table = summary.to_frame()
    intervals = {row.Index: [_finite(row.lower), _finite(row.upper)] for row in table.itertuples()}
    tuning: dict[str, object] = {
        name: _finite(fit.extras[name]) for name in ("scale", "t", "lam") if name in fit.extras
    }
    record: dict[str, object] = {
        "method": summary.method,
        "response": summary.response,
        "intercept": float(fit.intercept),
        "coefficients": dict(zip(summary.names, fit.coef.tolist(), strict=True)),
        "intercept_stderr": _finite(fit.intercept_stderr),
        "stderr": dict(zip(summary.names, map(_finite, fit.stderr), strict=True)),
        "intervals": intervals,
        "p": {term: _finite(p) for term, p in table["p"].items()},
        "kind": summary.kind(),
        "established": summary.established(),
        **tuning,
        "converged": bool(fit.converged),
        "rows_used": analysis.data.rows.size,
        "outliers": summary.outliers(),
        "dropped_rows": analysis.data.dropped.tolist(),
        "baselines": summary.baselines,
        "left_out": summary.left_out,
        "set_aside": set_aside_reasons(fit, summary.names),
        "notes": summary.notes,
    }
    return json.dumps(record, indent=2)


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _write_weights(analysis: Analysis, path: Path) -> None:
    """Every row below the file's header has a line, so that the columns can be pasted beside the data."""
    data = analysis.data
    fit = analysis.summary.estimate
    rows = np.arange(1, data.rows.size + data.dropped.size + 1)
    # For each row of the file, its place among the fitted rows, or null.
    places = pa.array(np.searchsorted(data.rows, rows), mask=np.isin(rows, data.dropped))
    lower, upper = prediction_intervals(fit, analysis.X, analysis.summary.alpha).T
    values = {
        "fitted": analysis.fitted,
        "residual": analysis.residuals,
        "weight": fit.weights,
        "outlier": np.asarray(fit.outliers, dtype=np.int8),
        "lower": lower,
        "upper": upper,
    }
    table = pa.table(values).take(places).add_column(0, "row", pa.array(rows))
    text = io.BytesIO()
    arrow_csv.write_csv(table, text)
    lines = np.array(text.getvalue().decode().splitlines(), object)
    # A spreadsheet shows an empty line as a row, and pandas and R skip it, so it must be alike in both files.
    empty_cells = "," * (table.num_columns - 1)
    fillers = [empty_cells if row.bare_text is None else row.bare_text for row in data.skipped]
    lines_above = [1 + row.rows_above for row in data.skipped]
    path.write_text("\n".join(np.insert(lines, lines_above, fillers)) + "\n", "utf-8", newline="\n")
