"""What the core asks of a kind of study.

The core draws, calls, stores and summarises named values, under three contracts:

    generator(rng) -> data, truth      method(data) -> named values      measure(fit, context) -> numbers

A kind says what those values mean. There are three: regression, estimation of anything else, and estimates
that were computed elsewhere.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple

from simstudy.records.batch import Batch, Values
from simstudy.records.measure import Quantity
from simstudy.study.model import DataRequest, DataSection, Method, Outline, Study, Tuning

_KINDS = {
    "regression": "simstudy.kinds.regression.kind:Regression",
    "estimation": "simstudy.kinds.estimation.kind:Estimation",
    "imported": "simstudy.kinds.estimation.imported:Imported",
}

DEFAULT_KIND = "regression"
"""The kind of a data section with no generator."""

KIND_WITH_TRUTH = "estimation"
"""The kind of a data section that has `truth` beside its generator."""

KIND_OF_ESTIMATES = "imported"
"""The kind of a study that has `estimates` in place of data and methods."""

Generate = Callable[[Any, int], Any]
"""A user's generator with its parameters, as a function of a random stream and the replication's number."""


class Split(NamedTuple):
    """The `arguments` of one fit in tuning, and a function that gives the errors of its result."""

    arguments: tuple[Any, ...]
    errors_of: Callable[[Any], Any]


class TuningLoss(NamedTuple):
    """Less is better, and `gaps` counts first, so that no candidate wins by leaving something out.

    Attributes:
        gaps: How many of the numbers that it is judged by a candidate lacks.
        size: The loss of the rest.
    """

    gaps: int
    size: float


class Context(ABC):
    """One replication. It draws each part of the data only when it is asked for."""

    used_test = False
    """True if the fit used the test rows, so changing them makes it stale."""

    @abstractmethod
    def record(self) -> Values:
        """Draw the data. Returns `digest_x` and `digest_y`, which identify it, and the truth to store."""

    @abstractmethod
    def detach(self) -> bool:
        """Copy what the generator might overwrite in its next call. Returns False if that cannot be done."""

    @abstractmethod
    def arguments(self) -> tuple[Any, ...]:
        """A copy of the data, as a method takes it."""

    @abstractmethod
    def supply(self, name: str, stored: Values | None = None) -> Any:
        """What a plug-in's parameter of this name is given. A measure's `stored` fit may save a draw."""

    @abstractmethod
    def score(self, result: Any) -> Values:
        """What is stored of a method's result, with `extras` as a dict. Raises `BadReturn` for a bad one."""

    @abstractmethod
    def restore(self, stored: Values) -> Any:
        """A stored fit, as a measure takes it."""

    @abstractmethod
    def tuning_splits(self, tuning: Tuning) -> Iterable[Split]:
        """The fits by which a candidate is judged: one for each fold, or else one to all the data."""

    @abstractmethod
    def tuning_loss(self, errors: list[Any], tuning: Tuning) -> TuningLoss:
        """How badly a candidate does, given its errors in each split."""

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write the data as .csv or .npz."""


def _no_columns(batch: Batch, with_vectors: bool) -> dict[str, Any]:
    return {}


@dataclass(frozen=True, kw_only=True)
class Offer:
    """What can be measured and shown of a study's data.

    Attributes:
        quantities: The built-in quantities, by name.
        numbered: Those with a number in their name, as functions of it. `bias_3` is under `bias`.
        defaults: The measures that the study has without asking.
        headline: The measures that its figures draw, unless it lists some of its own.
        figures: Further default figures by name, as a study file writes them.
        figure_measures: For a kind of figure that has a measure of its own, that measure.
        figure_subjects: For a kind of figure that only this kind of study has, what it shows.
        outcomes: The measures that a `selection` figure stacks, with their words. They add up to 1.
        per_fit: Quantities that `Results.replications` shows where they apply, whatever the measures.
        fit_columns: Gives further columns for it, from a batch and whether vectors are wanted.
        always_stored: Quantities that a run computes where they apply, so that any table can show them.
        notes: How to read the numbers of such data, for the notes under a table.
    """

    quantities: Mapping[str, Quantity]
    numbered: Mapping[str, Callable[[int], Quantity]] = field(default_factory=dict)
    defaults: Sequence[str]
    headline: Sequence[str]
    figures: Mapping[str, dict[str, Any]]
    figure_measures: Mapping[str, str]
    figure_subjects: Mapping[str, str] = field(default_factory=dict)
    outcomes: Mapping[str, str] = field(default_factory=dict)
    per_fit: Sequence[str]
    fit_columns: Callable[[Batch, bool], dict[str, Any]] = _no_columns
    always_stored: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Description:
    """A study's data in plain text, for the report.

    Attributes:
        model: Paragraphs on how the data arise.
        parts: For each data section, the text of each of its parts by heading.
        estimands: Paragraphs on what is estimated.
    """

    model: Sequence[str] = ()
    parts: Mapping[DataSection, Mapping[str, str]] = field(default_factory=dict)
    estimands: Sequence[str] = ()


class Kind(ABC):
    returns: ClassVar[type]
    """What its generators return."""
    arguments: ClassVar[tuple[str, ...]]
    """What messages call a method's leading arguments."""
    beside_generator: ClassVar[tuple[str, ...]]
    """Keys of the data section that are not the generator's parameters."""
    has_builtin_methods: ClassVar[bool] = False

    @property
    def takes_x_and_y(self) -> bool:
        """Whether a method is called as f(X, y)."""
        return self.arguments == ("X", "y")

    @abstractmethod
    def outline(self, result: Any, further: Iterable[Any] = ()) -> Outline:
        """What a generator's trial draw tells of its study. `further` makes more draws, as they are taken."""

    @abstractmethod
    def read_data(self, request: DataRequest) -> DataSection:
        """Check a data section and give it its keys, or raise a `Problem`."""

    @abstractmethod
    def check_method(self, method: Method, data: DataSection) -> tuple[str, ...]:
        """The parts of the data that the method's tuning reads. Raises ValueError if it is unsuited."""

    @abstractmethod
    def contexts(
        self, data: DataSection, generate: Generate | None, files: dict[str, Any], replications: Sequence[int]
    ) -> Callable[[int], Context]:
        """A function from any of these replications to its context."""

    @abstractmethod
    def offer(self, sections: Sequence[DataSection]) -> Offer:
        """The quantities, default measures and default figures of a study with these data."""

    @abstractmethod
    def disagreement(self, old: Values, new: Values) -> str:
        """How two fits to the same data differ by more than rounding, or nothing."""

    @abstractmethod
    def describe(self, sections: Sequence[DataSection]) -> Description:
        """These data, for the report."""

    def read_file(self, options: dict[str, Any], folder: str) -> Any:
        """The content of one of `DataSection.files`, for `contexts`."""
        raise NotImplementedError

    def imported_fits(self, study: Study) -> Iterator[list[Batch]]:
        """For each scenario of a study that `is_imported`, all the fits of each method."""
        raise NotImplementedError


@cache
def find_kind(name: str) -> Kind:
    return resolve_name(_KINDS[name])()


def all_kinds() -> dict[str, Kind]:
    return {name: find_kind(name) for name in _KINDS}
