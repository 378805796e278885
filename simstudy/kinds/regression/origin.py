"""Where a regression's rows come from: a design, a user's generator or a file of real data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from numpy.random import Generator
from pydantic import Field

from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import Spec
from simstudy.kinds.regression.outliers import OutliersSpec, OwnErrors
from simstudy.records import Dataset
from simstudy.records.batch import Values
from simstudy.records.streams import Streams
from simstudy.study import limits
from simstudy.study.kinds import Generate
from simstudy.study.model import TEST, VALIDATION, DataRequest, DataSection
from simstudy.study.problems import Problem
from simstudy.study.validation import Count, Section

DATA = ("data",)
TRUTH, NO_SIGNAL = "truth", "no signal"
"""The features of data whose slopes are known, and of those whose slopes are all 0."""


class FurtherRows(Section):
    outliers: OutliersSpec | None = None
    validation: Count | None = Field(
        default=None, description="Further rows, drawn and spoiled like the training rows."
    )
    test: Count | None = Field(default=None, description="Further rows, never spoiled by `outliers`.")

    def counts(self, d: int) -> dict[str, int]:
        counts = {part: count for part in (VALIDATION, TEST) if (count := getattr(self, part))}
        for part, count in counts.items():
            check_size(count, d, part)
        return counts


def check_size(n: int, d: int, key: str) -> None:
    if n * d > limits.CELLS:
        message = f"a data set would hold {n:,} x {d:,} numbers, and the limit is {limits.CELLS:,}."
        raise Problem((*DATA, key), f"{message} Lower {key} or d.")


class Origin(ABC):
    """Draws rows before any outliers. Without a truth, a data set's `beta` is None."""

    schema: ClassVar[type[Section]]

    def __init__(
        self, section: DataSection, generate: Generate | None, files: Files, streams: Streams
    ) -> None:
        self.spec, self.files, self.streams = section.spec, files, streams

    @classmethod
    @abstractmethod
    def read(cls, given: Any, request: DataRequest, files: Files) -> tuple[Spec, Spec, dict[str, Any]]:
        """The canonical form, as much of it as decides the draws, and further fields of the `DataSection`."""

    @abstractmethod
    def draw(self, rng: Generator, replication: int) -> Dataset:
        """The training rows, as arrays that nothing else holds."""

    @abstractmethod
    def draw_further(
        self, rng: Generator, replication: int, part: str, training: Callable[[], Dataset]
    ) -> Dataset:
        """The validation or the test rows."""

    def truth(self, data: Dataset) -> Values:
        """What is stored of it with every fit."""
        return {}

    def second_moment(self, training: Callable[[], Dataset]) -> Any:
        return None

    def own_errors(self, replication: int) -> OwnErrors | None:
        return None

    @abstractmethod
    def describe(self) -> dict[str, str]: ...
