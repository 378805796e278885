"""Real data: each replication is one split of a file's rows."""

import math
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simstudy.estimators.families import FAMILIES, GAUSSIAN
from simstudy.kinds.regression.files import Files, FileSpec
from simstudy.kinds.regression.laws import Spec
from simstudy.kinds.regression.notation import number
from simstudy.kinds.regression.origin import DATA, CheckedData, FamilyName, FurtherRows, Origin
from simstudy.kinds.regression.outliers import has_rival, read_outliers
from simstudy.plugins.returns import BadReturn
from simstudy.records import Dataset, Floats, Integers, Mask
from simstudy.records.streams import stream
from simstudy.study.decimals import share_of
from simstudy.study.model import TEST, VALIDATION, DataRequest
from simstudy.study.problems import Problem
from simstudy.study.validation import Name, Number, PositiveCount, Section

_SPLIT = (*DATA, "split")

Portion = Annotated[Number, Field(gt=0, lt=1)]


class SplitSpec(Section):
    train: Portion | None = Field(default=None, description="The share of the rows to train on.")
    folds: Annotated[PositiveCount, Field(ge=2)] | Literal["n"] | None = Field(
        default=None, description="Each replication holds out one fold. The letter n leaves out one row."
    )
    validation: Portion | None = Field(
        default=None, description="The share to take from the rest, for validation."
    )


class RealDataSpec(FileSpec, FurtherRows):
    """A file of real data, split anew in each replication."""

    response: Name = Field(description="The column to explain.")
    family: FamilyName = "gaussian"
    split: Literal["bootstrap"] | SplitSpec = Field(default=SplitSpec.model_construct(train=0.7))


class _Split(NamedTuple):
    """The training rows in the file's order, and the rows held out in a random one."""

    training: Integers
    held_out: Integers


class RealData(Origin):
    """The rows of a file, split at random, into folds, or by the bootstrap."""

    schema = RealDataSpec

    @classmethod
    def read(cls, given: RealDataSpec, request: DataRequest, files: Files) -> CheckedData:
        matrix = files.read(given, DATA)
        n, d = matrix.X.shape
        if given.test is not None:
            raise Problem(
                (*DATA, "test"), "the rows that a split leaves over are the test set. Remove this key."
            )
        deciding: Spec = {"n": n} | _read_split(given.split, n)
        training = training_rows(deciding)
        validation = _validation_rows(given, n)
        test = _held_out_rows(deciding) - validation
        if training < 2 or test < 1:
            raise Problem(_SPLIT, f"with {n:,} complete rows, this leaves too few to train or to test on.")
        spec: Spec = deciding | {"file": matrix.digest, "d": d, TEST: test}
        if given.family != GAUSSIAN:
            _check_response(matrix.y, given)
            spec["family"] = given.family

        outliers = read_outliers(given.outliers, None, d, given.family, files)
        if has_rival(outliers):
            raise Problem((*DATA, "outliers"), "real data have no true model to vary. Give x, y or shift.")
        if outliers.get("count", 0) > training:
            raise Problem((*DATA, "outliers", "count"), f"there are only {training} training rows to spoil.")
        if outliers:
            spec["outliers"] = outliers
        if validation:
            spec[VALIDATION] = validation
        return CheckedData(spec, deciding, n * d, names=matrix.names, pass_length=spec.get("folds", 1))

    def draw(self, rng: Generator, replication: int) -> Dataset:
        return self._rows(self._split(rng, replication).training)

    def draw_further(
        self, rng: Generator, replication: int, part: str, training: Callable[[], Dataset]
    ) -> Dataset:
        held_out = self._split(self.streams(replication), replication).held_out
        validation = self.spec.get(VALIDATION, 0)
        if len(held_out) <= validation:
            raise BadReturn("left no row to test on")
        if part == VALIDATION:
            return self._rows(held_out[:validation])
        return self._rows(held_out[validation:])

    def copies(self, replication: int) -> Mask:
        return np.diff(self._split(self.streams(replication), replication).training) == 0

    def _split(self, rng: Generator, replication: int) -> _Split:
        n = self.spec["n"]
        if "train" in self.spec:
            training, held_out = np.split(rng.permutation(n), [self.spec["train"]])
        elif "folds" in self.spec:
            # The replications of one pass share an order of the rows.
            passes_before, fold = divmod(replication - 1, self.spec["folds"])
            order = stream(f"{self.streams.key} folds", passes_before).permutation(n)
            in_fold = np.arange(n) % self.spec["folds"] == fold
            training = order[~in_fold]
            held_out = order[in_fold]
        else:
            training = rng.integers(n, size=n)
            times_drawn = np.bincount(training, minlength=n)
            held_out = rng.permutation(np.flatnonzero(times_drawn == 0))
        return _Split(np.sort(training), held_out)

    def _rows(self, rows: Integers) -> Dataset:
        matrix = self.files.contents[self.spec["file"]]
        return Dataset(matrix.X[rows], matrix.y[rows], beta=None, family=self.family)

    def describe(self) -> dict[str, str]:
        options = self.files.options[self.spec["file"]]
        return {
            "Real data": f"{options['file']}, with the response {options['response']}",
            "Rows, n": number(self.spec["n"]),
            "Columns, d": number(self.spec["d"]),
            "Split": self._describe_split(),
        }

    def _describe_split(self) -> str:
        if "train" in self.spec:
            return f"{self.spec['train']:,} rows at random to train on; the rest are held out"
        if "folds" not in self.spec:
            return "a bootstrap sample to train on; the rest are held out"
        if self.spec["folds"] == self.spec["n"]:
            return "leave-one-out cross-validation; each replication holds out one row"
        return f"{self.spec['folds']}-fold cross-validation; each replication holds out one fold"


def _read_split(given: str | SplitSpec, n: int) -> Spec:
    if isinstance(given, str):
        return {"split": given}
    if (given.train is None) == (given.folds is None):
        raise Problem(_SPLIT, "a split is {train: share}, {folds: count} or bootstrap.")
    if given.train is not None:
        return {"train": share_of(given.train, n)}
    if given.folds == "n":
        return {"folds": n}
    if given.folds and given.folds > n:
        fix = "Write folds: n to leave out one row at a time."
        raise Problem((*_SPLIT, "folds"), f"{n:,} complete rows are too few for {given.folds:,} folds. {fix}")
    return {"folds": given.folds}


def training_rows(spec: Spec) -> int:
    """The fewest training rows of any replication, for a design or a file."""
    n = spec["n"]
    if "folds" in spec:
        return n - math.ceil(n / spec["folds"])
    if "train" in spec:
        return spec["train"]
    return n


def _held_out_rows(spec: Spec) -> int:
    """The fewest rows that a replication holds out."""
    n = spec["n"]
    if "folds" in spec:
        return n // spec["folds"]
    if "train" in spec:
        return n - spec["train"]
    return n // 4  # the bootstrap leaves out 37% on average, and seldom under a quarter


def _validation_rows(given: RealDataSpec, n: int) -> int:
    if isinstance(given.split, str) or not given.split.validation:
        return given.validation or 0
    if given.validation:
        raise Problem((*DATA, "validation"), "the split has a share of validation rows too. Remove one.")
    return share_of(given.split.validation, n)


def _check_response(y: Floats, given: RealDataSpec) -> None:
    family = FAMILIES[given.family]
    wrong = y[~family.allows(y)]
    if wrong.size:
        rule = f"a {family.name} response is {family.responses}"
        raise Problem((*DATA, "family"), f"{given.response} has the value {wrong[0]:.6g}, and {rule}.")
