"""A resolved study: plain frozen records that need neither the study file nor its plug-ins."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from simstudy.records.measure import Measure, OwnStatistic

METHOD = "method"
MEASURE = "measure"
"""These are the two axes of a table that are no factors."""

SUMMARY_COLUMNS = (METHOD, MEASURE, "value", "mcse", "used", "failed")
"""Those of summary.csv after the factors, so no factor may have one of these names."""

VALIDATION = "validation"
TEST = "test"
"""These are the further parts that data may have."""

TRUTH = "truth"
"""The feature of data whose true values are known, and the parameter by which a plug-in asks for them."""

IMPORTED = "imported"
"""The feature of data whose estimates were computed elsewhere, and the `use` of their methods."""


@dataclass(frozen=True)
class Call:
    """A method or a generator with its parameters. Neither key covers its code.

    Attributes:
        use: What is called.
        parameters: What it is given.
        key: Names its stored fits. It tells apart all that a plug-in could, such as 1 from 1.0.
        stream_key: Decides its random stream. It goes by what the parameters mean.
    """

    use: str
    parameters: dict[str, Any]
    key: str
    stream_key: str


@dataclass(frozen=True)
class Tuning:
    """How a method's parameters are chosen in each replication.

    Attributes:
        candidates: The values of each tuned parameter. Every combination is tried.
        by: validation, oracle or cv.
        folds: The number of folds, for cv.
        loss: What is made least, or None for the kind's default.
    """

    candidates: dict[str, list[Any]]
    by: str
    folds: int = 0
    loss: str | None = None


@dataclass(frozen=True)
class Method:
    """One method in one scenario.

    Attributes:
        label: What tables call it.
        call: What is called.
        asks: The parameters that the replication fills, such as `rng`.
        reads: The parts of the data, beyond the training rows, that its fits depend on.
        tuning: How its parameters are chosen, if any are.
        gives: Where one call gives several methods' results, the entry that is this one's.
        terms: A fitted model's name for each estimand that it calls otherwise, or None for one that it lacks.
    """

    label: str
    call: Call
    asks: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    tuning: Tuning | None = None
    gives: str | None = None
    terms: dict[str, str | None] = field(default_factory=dict)

    @property
    def knows_truth(self) -> bool:
        """Whether it is told the true values, or is tuned by them."""
        return TRUTH in self.asks or (self.tuning is not None and self.tuning.by == "oracle")


class Outline(NamedTuple):
    """What a trial draw tells of a generator's data.

    Attributes:
        details: Plain data in the kind's own form, such as the shape of a data set.
        estimands: The estimands that it names.
        features: Which measures apply.
        is_settled: False if a draw in another scenario might show that more measures apply.
    """

    details: Mapping[str, Any] = {}
    estimands: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    is_settled: bool = True


@dataclass(frozen=True)
class DataRequest:
    """One scenario's data section, for its kind to read.

    Attributes:
        given: The section as the study file has it, less the generator and its parameters.
        seed: The study's seed.
        folder: What paths are relative to.
        shared: The keys that hold a factor of `same_draws`.
        estimands: Those that the study file names.
        generator: The user's generator, if there is one.
        identity: Its name, and those of its parameters that decide the draws.
        outline: What a trial draw told of it.
    """

    given: Any
    seed: int
    folder: str
    shared: frozenset[str] = frozenset()
    estimands: tuple[str, ...] = ()
    generator: Call | None = None
    identity: dict[str, Any] = field(default_factory=dict)
    outline: Outline = field(default_factory=Outline)


@dataclass(frozen=True, eq=False)
class DataSection:
    """How one scenario's data are drawn.

    Attributes:
        spec: Plain data, in its kind's own form.
        key: Covers the training rows and their truth, and so names the stored fits.
        draw_key: Decides the draws.
        generator: The user's generator, if there is one.
        parts: A key for each further part, such as the test rows.
        features: What the data have, which tells the measures that apply.
        names: The variables' names, where they have any.
        estimands: The estimands' names.
        files: The options of each file that is read, by a digest of its content.
        size: The count of numbers in a data set, where that is known.
        pass_length: So many replications together hold every row out once. It is 1 without folds.
        notes: Sentences that every table of these data must carry.
        replications: How many there are, where a file of estimates fixes that. Otherwise 0.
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
    replications: int = 0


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
        """The method with this label, as it is called here."""
        return next(method for method in self.methods if method.label == label)


@dataclass(frozen=True)
class Replications:
    """A fixed number (`min` equals `max`, no `mcse`), or a range and target standard errors by measure."""

    min: int
    max: int
    mcse: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Study:
    """All that a study file says, in the file's order. Fields that are not listed are as the file has them.

    Attributes:
        kind: The name of its kind.
        factors: For each factor, each level's value by its label.
        folder: The absolute path that plug-ins and data files are relative to.
        file: The study file's name there. It is empty for a study that was given as a dict.
        content: That dict, for such a study.
        measures: The default measures, and then the study's own.
        measure_entries: The latter as plain data.
        spaced: The factors whose labels are their values, rounded.
        inputs: A digest of the study file and of each file that it names, by dependency.
        defaults: The default parameters of all that the study calls, by `use`.
        asks: What each of the user's measures asks for, by `use`.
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
    discard: str = ""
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
    def axes(self) -> dict[str, dict[str, Any]]:
        """The factors and then `method`, whose levels have labels and no values."""
        return {**self.factors, METHOD: dict.fromkeys(self.method_labels)}

    @cached_property
    def sections(self) -> list[DataSection]:
        """Scenarios that differ only in their methods share one."""
        return list(dict.fromkeys(scenario.data for scenario in self.scenarios))

    @property
    def uses(self) -> list[str]:
        """All that it calls: methods, generators, and the user's measures and statistics."""
        statistics = (measure.statistic for measure in self.measures)
        return [
            *self.defaults,
            *self.asks,
            *(each.use for each in statistics if isinstance(each, OwnStatistic)),
        ]

    @property
    def is_imported(self) -> bool:
        """Whether its fits are read from a file of estimates, so that no method is ever called."""
        return IMPORTED in self.scenarios[0].data.features

    def takes_others(self, measure: Measure) -> bool:
        """Whether it is a user's measure that is given every method's fit."""
        return "others" in self.asks.get(measure.of, ()) and "others" not in measure.parameters

    def level_value(self, factor: str, label: str) -> Any:
        """What summary.csv shows of a level."""
        return self.factors[factor][label] if factor in self.spaced else label
