"""Real data: each replication is one split of a file's rows."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from markupsafe import Markup
from numpy.random import Generator
from pydantic import Field

from simstudy.kinds.regression.files import Files, FileSpec
from simstudy.kinds.regression.laws import Spec
from simstudy.kinds.regression.notation import number
from simstudy.kinds.regression.origin import DATA, FurtherRows, Origin
from simstudy.kinds.regression.outliers import has_rival, read_outliers
from simstudy.plugins.returns import BadReturn
from simstudy.records import Dataset, Integers
from simstudy.records.streams import stream
from simstudy.study.model import TEST, VALIDATION, DataRequest
from simstudy.study.problems import Problem
from simstudy.study.validation import Name, Number, PositiveCount, Section

Portion = Annotated[Number, Field(gt=0, lt=1)]


class SplitSpec(Section):
    train: Portion | None = Field(default=None, description="The share of the rows to train on.")
    folds: Annotated[PositiveCount, Field(ge=2)] | None = Field(
        default=None, description="Each replication holds out one fold."
    )
    validation: Portion | None = Field(
        default=None, description="The share to take from the rest, for validation."
    )


class RealDataSpec(FileSpec, FurtherRows):
    """A file of real data, split anew in each replication."""

    response: Name = Field(description="The column to explain.")
    split: Literal["bootstrap"] | SplitSpec = Field(default=SplitSpec.model_construct(train=0.7))


class RealData(Origin):
    """With folds, so many replications hold every row out once. With the bootstrap, the rows that
    were not drawn are held out."""

    schema = RealDataSpec

    @classmethod
    def read(
        cls, given: RealDataSpec, request: DataRequest, files: Files
    ) -> tuple[Spec, Spec, dict[str, Any]]:
        matrix, split, place = files.read(given, DATA), given.split, (*DATA, "split")
        n, d = matrix.X.shape
        if given.test is not None:
            raise Problem(
                (*DATA, "test"), "the rows that a split leaves over are the test set. Remove this key."
            )
        deciding: Spec = {"n": n}
        if isinstance(split, str):
            deciding["split"], training, spare = split, n, n // 4
        elif (split.train is None) == (split.folds is None):
            raise Problem(place, "a split is {train: share}, {folds: count} or bootstrap.")
        elif split.folds:
            deciding["folds"], training, spare = split.folds, n - -(-n // split.folds), n // split.folds
        else:
            deciding["train"] = training = round((split.train or 0) * n)
            spare = n - training
        validation = given.validation or round(n * (getattr(split, "validation", None) or 0))
        if training < 2 or spare <= validation:
            raise Problem(place, f"with {n:,} complete rows, this leaves too few to train or to test on.")
        outliers = read_outliers(given.outliers, None, d, files)
        if has_rival(outliers):
            raise Problem((*DATA, "outliers"), "real data have no true model to vary. Give x, y or shift.")
        if outliers.get("count", 0) > training:
            raise Problem((*DATA, "outliers", "count"), f"there are only {training} training rows to spoil.")
        spec = deciding | {"file": matrix.digest, "d": d, TEST: spare - validation}
        spec |= ({"outliers": outliers} if outliers else {}) | (
            {VALIDATION: validation} if validation else {}
        )
        return spec, deciding, {"names": matrix.names, "size": n * d}

    def draw(self, rng: Generator, replication: int) -> Dataset:
        return self._rows(self._split(rng, replication)[0])

    def draw_further(
        self, rng: Generator, replication: int, part: str, training: Callable[[], Dataset]
    ) -> Dataset:
        _, rest = self._split(self.streams(replication), replication)
        validation = self.spec.get(VALIDATION, 0)
        if len(rest) <= validation:
            raise BadReturn("left no row to test on")
        return self._rows(rest[:validation] if part == VALIDATION else rest[validation:])

    def _split(self, rng: Generator, replication: int) -> tuple[Integers, Integers]:
        """The training rows in the file's order, and the rest in a random one."""
        n = self.spec["n"]
        if "train" in self.spec:
            training, rest = np.split(rng.permutation(n), [self.spec["train"]])
        elif "folds" in self.spec:
            repeat, fold = divmod(replication - 1, self.spec["folds"])
            order = stream(f"{self.streams.key} folds", repeat).permutation(n)
            held_out = np.arange(n) % self.spec["folds"] == fold
            training, rest = order[~held_out], order[held_out]
        else:
            training = rng.integers(n, size=n)
            rest = rng.permutation(np.flatnonzero(np.bincount(training, minlength=n) == 0))
        return np.sort(training), rest

    def _rows(self, rows: Integers) -> Dataset:
        matrix = self.files.contents[self.spec["file"]]
        return Dataset(matrix.X[rows], matrix.y[rows], None, None)  # type: ignore[arg-type]

    def describe(self) -> dict[str, str]:
        spec, options = self.spec, self.files.options[self.spec["file"]]
        split = (
            f"{spec.get('folds')}-fold cross-validation, one fold in each replication"
            if "folds" in spec
            else "a bootstrap sample to train on"
        )
        return {
            "Real data": Markup("<code>{}</code>, with the response <code>{}</code>").format(
                options["file"], options["response"]
            ),
            "Rows, n": number(spec["n"]),
            "Columns, d": number(spec["d"]),
            "Split": (f"{spec['train']:,} rows at random to train on" if "train" in spec else split)
            + "; the rest are held out",
        }
