"""What the core asks of a kind of study.

The core draws, calls, stores and summarises named values, under three contracts:

    generator(rng) -> data, truth      method(data) -> named values      measure(fit, context) -> numbers

A kind says what those values mean. There are two: regression, and estimation of anything else.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

from simstudy.records.batch import Batch, Values
from simstudy.records.measure import Quantity
from simstudy.study.model import DataRequest, DataSection, Tuning

_KINDS = {
    "regression": "simstudy.kinds.regression.kind:Regression",
    "estimation": "simstudy.kinds.estimation.kind:Estimation",
}

DEFAULT_KIND = "regression"
"""The kind of a data section with no generator."""

Generate = Callable[[Any, int], Any]
"""A user's generator with its parameters, as a function of a random stream and the replication's number."""


class Context(ABC):
    """One replication. It draws each part of the data only when asked."""

    used_test = False
    """Set once a fit depends on the test rows, which it then does not outlive."""

    @abstractmethod
    def record(self) -> Values:
        """Draw the data. Returns `digest_x` and `digest_y`, which identify it, and the truth to store."""

    @abstractmethod
    def arguments(self) -> tuple[Any, ...]:
        """A copy of the data, as a method takes it."""

    @abstractmethod
    def supply(self, name: str, stored: Values | None = None) -> Any:
        """What a plug-in asked for by naming a parameter so. A measure's `stored` fit saves drawing again."""

    @abstractmethod
    def score(self, result: Any) -> Values:
        """What is stored of a method's result, with `extras` as a dict. Raises `BadReturn` for a bad one."""

    @abstractmethod
    def restore(self, stored: Values) -> Any:
        """A stored fit as a measure takes it."""

    @abstractmethod
    def tuning_loss(self, fit: Callable[..., Any], tuning: Tuning) -> tuple[float, Any]:
        """How badly `fit(*arguments)` does, and its result on all the data if that was needed."""

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write the data as .csv or .npz."""


class Kind(ABC):
    returns: ClassVar[type]
    """What its generators return."""
    arguments: ClassVar[tuple[str, ...]]
    """How a method's leading arguments are called in messages."""
    beside_generator: ClassVar[tuple[str, ...]] = ()
    """Keys of the data section that are not the generator's parameters."""
    has_builtin_methods: ClassVar[bool] = False
    per_fit: ClassVar[tuple[str, ...]] = ()
    """Quantities that `Results.replications` shows where they apply, whatever the measures."""
    always_stored: ClassVar[tuple[str, ...]] = ()
    """Quantities that a run computes where they apply, so that any table can show them later."""

    @abstractmethod
    def read_data(self, request: DataRequest) -> DataSection:
        """Check a data section and key it, or raise a `Problem`."""

    @abstractmethod
    def outline(self, result: Any) -> dict[str, Any]:
        """What a generator's result says of its studies, as plain data for `DataRequest.outline`."""

    @abstractmethod
    def check_tuning(self, tuning: Tuning, data: DataSection) -> tuple[str, ...]:
        """The parts of the data that this tuning reads. Raises ValueError where it cannot be done."""

    @abstractmethod
    def contexts(
        self, data: DataSection, generate: Generate | None, files: dict[str, Any], replications: Sequence[int]
    ) -> Callable[[int], Context]:
        """A function from any of these replications to its context."""

    @abstractmethod
    def quantities(self, estimands: tuple[str, ...]) -> dict[str, Quantity]:
        """The built-in quantities. In a name, J stands for any number from 1."""

    @abstractmethod
    def default_measures(self, data: DataSection) -> tuple[str, ...]: ...

    @abstractmethod
    def default_figures(self, measures: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Figures as a study file writes them. The first gives the headline measures."""

    @abstractmethod
    def disagreement(self, old: Values, new: Values) -> str:
        """How two fits to the same data differ by more than rounding, or nothing."""

    @abstractmethod
    def describe(self, data: DataSection) -> dict[str, str]:
        """The parts of a data section as HTML, by their headings in the report."""

    @abstractmethod
    def introduction(self, sections: Sequence[DataSection]) -> tuple[str, str]:
        """HTML for the report: what goes before the parts of the data, and the estimands."""

    def read_file(self, options: dict[str, Any], folder: str) -> Any:
        """The content of one of `DataSection.files`, for `contexts`."""
        raise NotImplementedError

    def fit_columns(self, batch: Batch, with_vectors: bool) -> dict[str, Any]:
        """Further columns of `Results.replications`, as arrays of numbers or as lists."""
        return {}

    def footnotes(self, data: DataSection) -> tuple[str, ...]:
        """What every table of such data must say."""
        return ()


@cache
def find_kind(name: str) -> Kind:
    return resolve_name(_KINDS[name])()


def all_kinds() -> dict[str, Kind]:
    return {name: find_kind(name) for name in _KINDS}
