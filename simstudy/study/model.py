"""A resolved study: plain frozen records that need neither the study file nor its plug-ins."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from simstudy.records.measure import Measure

METHOD, MEASURE = "method", "measure"
"""The two axes of a table that are no factors."""

VALIDATION, TEST = "validation", "test"


@dataclass(frozen=True)
class Call:
    """A method or generator with its parameters. Neither key covers its code.

    `stream_key` goes by the parameters' meaning, and decides its random stream. `key` names its stored fits,
    and tells apart all that a plug-in could: 1 from 1.0, and the order of a mapping's keys.
    """

    use: str
    parameters: dict[str, Any]
    key: str
    stream_key: str


@dataclass(frozen=True)
class Tuning:
    """Of all combinations of the `candidates`, the one with the least `loss` is kept.

    `by` is validation, oracle or cv, the last with so many `folds`.
    """

    candidates: dict[str, list[Any]]
    by: str
    folds: int = 0
    loss: str | None = None


@dataclass(frozen=True)
class Method:
    """One method in one scenario.

    `asks` names the parameters that the context fills. `reads` names the parts of the data, beyond the
    training rows, that its fits depend on.
    """

    label: str
    call: Call
    asks: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    tuning: Tuning | None = None
    gives: str | None = None

    @property
    def knows_truth(self) -> bool:
        return "truth" in self.asks or (self.tuning is not None and self.tuning.by == "oracle")


@dataclass(frozen=True)
class DataRequest:
    """A data section as the study file has it, less the `generator` and its parameters.

    `identity` holds those that decide its draws, and `outline` describes a trial draw. `shared` names the
    keys that hold a factor of `same_draws`.
    """

    given: Any
    seed: int
    folder: str
    shared: frozenset[str] = frozenset()
    estimands: tuple[str, ...] = ()
    generator: Call | None = None
    identity: dict[str, Any] = field(default_factory=dict)
    outline: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class DataSection:
    """How one scenario's data are drawn. `spec` is plain data in its kind's own form.

    `draw_key` decides the draws. `key` covers the training rows and their truth, and `parts` has a key for
    each further part, such as the test rows. `features` says which measures apply. `names` are the
    variables', where they have any. `files` has the options of each file that is read, by a digest of its
    content. `size` is the count of numbers in a data set, where that is known.
    """

    spec: dict[str, Any]
    key: str
    draw_key: str
    generator: Call | None = None
    parts: dict[str, str] = field(default_factory=dict)
    features: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    estimands: tuple[str, ...] = ()
    files: dict[str, dict[str, Any]] = field(default_factory=dict)
    size: int = 0
    pass_length: int = 1
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Scenario:
    """One cell of the grid: its `number` among the study's, from 0, and a label for each factor."""

    number: int
    levels: dict[str, str]
    data: DataSection
    methods: tuple[Method, ...]

    @property
    def title(self) -> str:
        return ", ".join(f"{factor} = {label}" for factor, label in self.levels.items()) or "the one scenario"

    def method(self, label: str) -> Method:
        return next(method for method in self.methods if method.label == label)


@dataclass(frozen=True)
class Replications:
    """A fixed number (`min` equals `max`, no `mcse`), or a range and target standard errors by measure."""

    min: int
    max: int
    mcse: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Study:
    """All that a study file says, in the file's order.

    `factors` maps each factor to its levels, and a level's label to its value; the labels of a `spaced`
    factor are its values rounded. `folder` is the absolute path that plug-ins and data files are relative to.
    `file` is the study file's name there, and empty for a dict, whose `content` is kept instead. `inputs` has
    a digest of it and of each data file, by dependency. `defaults` has, by `use`, the default parameters of
    all that the study calls, and `asks` what each of the user's measures asks for. `measure_entries`,
    `tables`, `labels`, `figures` and `published` are checked plain data.
    """

    name: str
    kind: str
    seed: int
    replications: Replications
    factors: dict[str, dict[str, Any]]
    scenarios: tuple[Scenario, ...]
    folder: str
    file: str = ""
    content: Any = None
    measures: tuple[Measure, ...] = ()
    measure_entries: list[dict[str, Any]] = field(default_factory=list)
    spaced: tuple[str, ...] = ()
    timeout: float | None = None
    aims: str = ""
    inputs: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)
    asks: dict[str, list[str]] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    published: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def method_labels(self) -> tuple[str, ...]:
        """Every scenario has these methods, in this order."""
        return tuple(method.label for method in self.scenarios[0].methods)

    @cached_property
    def sections(self) -> list[DataSection]:
        """Scenarios that differ only in their methods share one."""
        return list(dict.fromkeys(scenario.data for scenario in self.scenarios))

    def level_value(self, factor: str, label: str) -> Any:
        """What summary.csv shows of a level."""
        return self.factors[factor][label] if factor in self.spaced else label
