"""Data files in a study: real data, and fixed design matrices. They are read as `simstudy fit` reads them."""

import json
import logging
from dataclasses import dataclass, field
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
    file: str = Field(description="A file of data, relative to the study file.")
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
    """The complete rows of a file, as numbers.

    Attributes:
        X: The predictors, with dummies for categories.
        y: The response. It is empty for a design matrix.
        names: The names of X's columns.
        digest: Covers the numbers and the names, and not how the file spells them.
        dropped: How many rows were left out because they have a missing value.
    """

    X: Floats
    y: Floats
    names: tuple[str, ...]
    digest: str
    dropped: int


def read_file(options: dict[str, Any], folder: str) -> FileMatrix:
    """Read the file that a `FileSpec`'s options name, relative to the study's folder."""
    path = Path(folder, Path(options["file"]).expanduser())
    version = None
    if path.is_file():
        status = path.stat()
        version = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    settings = {key: value for key, value in options.items() if key != "file"}
    return _read(path, version, json.dumps(settings))


@lru_cache(maxsize=8)
def _read(path: Path, _version: object, settings: str) -> FileMatrix:
    """Scenarios share one reading of each version of a file."""
    from simstudy.datafile.reading import Request, read_data
    from simstudy.estimators.dummies import Encoding

    request: dict[str, Any] = {"response": None, **json.loads(settings)}
    data = read_data(path, Request(**request, option_spelling="{}:"))
    try:
        encoding = Encoding.learn(data.predictors, fit_intercept=True)
        X = np.array(encoding.matrix(data.predictors), order="C")
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not X.shape[1]:
        raise InputError(f"{path}: it has no column to predict from.")
    for note in data.notes:
        log.warning(f"{path.name}: {note}")
    for name, reason in (data.left_out | encoding.left_out()).items():
        log.warning(f"{path.name}: Left out: {name} ({reason}).")
    y = np.array(data.y, np.float64)
    names = tuple(encoding.names())
    digest = digest_bytes(X.tobytes() + y.tobytes() + repr(names).encode())
    return FileMatrix(X, y, names, digest, len(data.dropped))


@dataclass
class Files:
    """The files of one data section.

    Attributes:
        folder: What their paths are relative to.
        options: How each is read, by the digest of its content.
        contents: What each holds, by the same digest.
    """

    folder: str = "."
    options: dict[str, Any] = field(default_factory=dict)
    contents: dict[str, FileMatrix] = field(default_factory=dict)

    def read(self, spec: FileSpec, place: Place) -> FileMatrix:
        """Read a file that is named at this place in the study file, and add it to these."""
        keys = {*FileSpec.model_fields, "response"}
        options = spec.model_dump(mode="json", include=keys, exclude_defaults=True)
        try:
            matrix = read_file(options, self.folder)
        except InputError as error:
            raise Problem((*place, "file"), str(error)) from None
        self.options[matrix.digest] = options
        self.contents[matrix.digest] = matrix
        return matrix

    def notes(self) -> list[str]:
        """A sentence for each file that lost rows."""
        notes = []
        for digest, matrix in self.contents.items():
            if matrix.dropped:
                name = Path(self.options[digest]["file"]).name
                used = len(matrix.X)
                notes.append(
                    f"Missing values dropped {matrix.dropped:,} of the {matrix.dropped + used:,} rows of "
                    f"{name}, so the study uses {used:,}."
                )
        return notes
