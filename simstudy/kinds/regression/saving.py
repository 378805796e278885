"""One replication's data as a file, for `simstudy replay --save`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.kinds.regression.generated import clean_rows
from simstudy.records import Dataset, Rows
from simstudy.records.fitted import column_names


def save_csv(path: Path, data: Dataset, names: Sequence[str]) -> None:
    """Write y and then the covariates.

    Args:
        path: The file.
        data: The training rows.
        names: The variables' names. Without any, they are x1, x2 and so on.
    """
    names = names or column_names(data.X.shape[1])
    response = "y"
    while response in names:  # A file's predictor may be called y.
        response += "_"
    header = ",".join(_csv_field(name) for name in [response, *names])
    table = np.column_stack([data.y, data.X])
    with path.open("wb") as file:
        np.savetxt(file, table, fmt="%.17g", delimiter=",", header=header, comments="", encoding="utf-8")


def save_npz(path: Path, data: Dataset, further: Mapping[str, Rows]) -> None:
    """Write all of a replication's arrays.

    Args:
        path: The file.
        data: The training rows, with their truth.
        further: The validation and the test rows, by their part's name.
    """
    arrays: dict[str, Any] = {"X": data.X, "y": data.y, "clean": clean_rows(data)}
    if data.beta is not None:
        arrays["beta"] = data.beta
        arrays["intercept"] = data.intercept
    for part, rows in further.items():
        arrays[f"X_{part}"] = rows.X
        arrays[f"y_{part}"] = rows.y
    with path.open("wb") as file:
        np.savez(file, **arrays)


def _csv_field(name: str) -> str:
    if name.startswith(("=", "+", "-", "@")):  # a spreadsheet would take it for a formula
        name = f"'{name}"
    if set(name) & set('",\n'):
        return '"' + name.replace('"', '""') + '"'
    return name
