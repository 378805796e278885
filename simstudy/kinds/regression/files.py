"""Data files in a study: real data, and fixed design matrices. They are read as `simstudy fit` reads them."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from simstudy.errors import InputError
from simstudy.records import Floats
from simstudy.records.keys import digest_bytes
from simstudy.study.problems import Place, Problem
from simstudy.study.validation import Count, Name, Names, Section

log = logging.getLogger("simstudy")


class FileSpec(Section):
    file: str = Field(description="A CSV file or a workbook, relative to the study file.")
    predictors: Names = Field(default=(), description="Use only these columns.")
    exclude: Names = Field(default=(), description="Leave these columns out.")
    categorical: Names = Field(default=(), description="Make dummies of these, whatever they hold.")
    numeric: Names = Field(default=(), description="Take these for quantities, whatever their headings.")
    missing: Names = Field(default=(), description="What marks a missing value.")
    decimal: Literal["point", "comma"] | None = None
    sheet: Name | None = None
    encoding: str = "utf-8"
    header: bool | None = Field(default=None, description="Whether the first row holds names.")
    footer: Count | None = Field(default=None, description="How many rows at the end are no data.")


@dataclass(frozen=True)
class FileMatrix:
    """`y` is empty for a design matrix. `digest` covers the numbers and names, and not their spelling."""

    X: Floats
    y: Floats
    names: tuple[str, ...]
    digest: str


def read_file(options: dict[str, Any], folder: str) -> FileMatrix:
    path = Path(folder, Path(options["file"]).expanduser())
    status = path.stat() if path.is_file() else None
    settings = tuple(
        (key, tuple(value) if isinstance(value, list) else value)
        for key, value in options.items()
        if key != "file"
    )
    return _read(path, status and (status.st_mtime_ns, status.st_ctime_ns, status.st_size), settings)


@lru_cache(maxsize=8)
def _read(path: Path, _version: object, settings: tuple[tuple[str, Any], ...]) -> FileMatrix:
    from simstudy.datafile.reading import Request, read_data
    from simstudy.estimators.dummies import Encoding

    request: dict[str, Any] = {"response": None, **dict(settings)}
    data = read_data(path, Request(**request, option_spelling="{}:"))
    try:
        encoding = Encoding.learn(data.predictors, fit_intercept=True)
        X = np.array(encoding.matrix(data.predictors), order="C")
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not X.shape[1]:
        raise InputError(f"{path}: it has no column to predict from.")
    for note in [
        *data.notes,
        *(f"Left out: {name} ({why})." for name, why in (data.left_out | encoding.left_out()).items()),
    ]:
        log.warning(f"{path.name}: {note}")
    y, names = np.array(data.y, np.float64), tuple(encoding.names())
    return FileMatrix(X, y, names, digest_bytes(X.tobytes() + y.tobytes() + repr(names).encode()))


class Files:
    """The files of one data section: the `options` and the `contents` of each, by its digest."""

    def __init__(
        self,
        folder: str = ".",
        options: dict[str, Any] | None = None,
        contents: dict[str, FileMatrix] | None = None,
    ) -> None:
        self.folder, self.options, self.contents = folder, options or {}, contents or {}

    def read(self, spec: FileSpec, place: Place) -> FileMatrix:
        options = spec.model_dump(
            mode="json", include={*FileSpec.model_fields, "response"}, exclude_defaults=True
        )
        try:
            matrix = read_file(options, self.folder)
        except InputError as error:
            raise Problem((*place, "file"), str(error)) from None
        self.options[matrix.digest], self.contents[matrix.digest] = options, matrix
        return matrix
