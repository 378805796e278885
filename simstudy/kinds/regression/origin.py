"""Where a regression's rows come from: a design, a user's generator or a file of real data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from simstudy.estimators.families import GAUSSIAN
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import Spec
from simstudy.kinds.regression.outliers import OutliersSpec, OwnErrors
from simstudy.records import Dataset, Mask
from simstudy.records.batch import Values
from simstudy.records.streams import Streams
from simstudy.study import limits
from simstudy.study.kinds import Generate
from simstudy.study.model import TEST, TRUTH, VALIDATION, DataRequest, DataSection
from simstudy.study.problems import Problem
from simstudy.study.validation import Count, Section

DATA = ("data",)
"""The data section's place in a study file."""

SAME_DRAWS = "same_draws"
"""A key of the canonical form, where the section shares its draws with others."""

NO_SIGNAL = "no signal"
"""The feature of data whose slopes are all 0."""

UNCENTRED = "uncentred"
"""The feature of a design in which some covariate's mean is not 0."""

FamilyName = Annotated[
    Literal["gaussian", "binomial", "poisson"],
    Field(description="gaussian is the linear model. The others follow their canonical link."),
]


class FurtherRows(Section):
    """The keys that every data section of a regression may have."""

    outliers: OutliersSpec | None = None
    validation: Count | None = Field(
        default=None, description="Further rows, drawn and spoiled like the training rows."
    )
    test: Count | None = Field(default=None, description="Further rows, never spoiled by `outliers`.")

    def counts(self, d: int) -> dict[str, int]:
        """The number of validation rows and of test rows, where there are any."""
        counts = {}
        for part, count in ((VALIDATION, self.validation), (TEST, self.test)):
            if count:
                check_size(count, d, part)
                counts[part] = count
        return counts


def check_size(n: int, d: int, key: str) -> None:
    """Refuse n rows of d columns if they are too many. `key` is the one that gave n."""
    if n * d > limits.CELLS:
        message = f"a data set would hold {n:,} x {d:,} numbers, and the limit is {limits.CELLS:,}."
        raise Problem((*DATA, key), f"{message} Lower {key} or d.")


def family_of(spec: Spec) -> str:
    """The family of a data section's response. The canonical form leaves out the default."""
    return spec.get("family", GAUSSIAN)


class CheckedData(NamedTuple):
    """A checked data section. Apart from `deciding`, these become the fields of a `DataSection`.

    Attributes:
        spec: The canonical form.
        deciding: As much of it as decides the draws.
        size: The count of numbers in a data set.
        features: What is known of the truth.
        names: The variables' names, where they have any.
        pass_length: How many replications together hold every row out once.
        notes: Sentences that every table of these data must carry.
    """

    spec: Spec
    deciding: Spec
    size: int
    features: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    pass_length: int = 1
    notes: tuple[str, ...] = ()


class Origin(ABC):
    """Draws rows before any outliers. Without a truth, a data set's `beta` is None.

    Args:
        section: The data section.
        generate: The user's generator, if the section has one.
        files: The section's files.
        streams: The random streams of its training rows.
    """

    schema: ClassVar[type[Section]]

    def __init__(
        self, section: DataSection, generate: Generate | None, files: Files, streams: Streams
    ) -> None:
        self.spec = section.spec
        self.family = family_of(section.spec)
        self.has_slopes = TRUTH in section.features
        self.generate = generate
        self.files = files
        self.streams = streams

    @classmethod
    @abstractmethod
    def read(cls, given: Any, request: DataRequest, files: Files) -> CheckedData:
        """Check a data section that has passed the `schema`, or raise a `Problem`."""

    @abstractmethod
    def draw(self, rng: Generator, replication: int) -> Dataset:
        """The training rows, as arrays that nothing else holds."""

    @abstractmethod
    def draw_further(
        self, rng: Generator, replication: int, part: str, training: Callable[[], Dataset]
    ) -> Dataset:
        """The validation or the test rows. `training` gives the same replication's training rows."""

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """The parts of the data in plain text, by their headings in the report."""

    def truth(self, data: Dataset) -> Values:
        """What is stored of the truth with every fit."""
        return {}

    def second_moment(self, training: Callable[[], Dataset]) -> Any:
        """E[xx'], or None where it is not known."""
        return None

    def own_errors(self, replication: int) -> OwnErrors | None:
        """A way to draw more of this replication's errors, where their law is known."""
        return None

    def copies(self, replication: int) -> Mask:
        """For each training row after the first, whether it is a copy of the row before it."""
        data = self.draw(self.streams(replication), replication)
        return (np.diff(data.y) == 0) & (np.diff(data.X, axis=0) == 0).all(axis=1)
