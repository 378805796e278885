"""What a measure is: a quantity for each fit, and a statistic of it over the replications."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal, NamedTuple

from simstudy.records.keys import canonical_text, digest_bytes

INTERVAL_LEVEL = 0.95


class Quantile(NamedTuple):
    """The statistic below which this share of the values lie."""

    share: float


class OwnStatistic(NamedTuple):
    """A user's function of all of a scenario's values, as FILE:name."""

    use: str


Statistic = str | Quantile | OwnStatistic
"""Text names a built-in one: rate, mean, median, mad, sd, max, rms, emp_se or variance."""

SPREADS = ("mad", "sd", "emp_se", "variance")

Better = Literal["low", "high"] | float | None
"""A direction, the ideal value, or None where no method can be called the best."""


class Sort(Enum):
    """What a quantity is, which decides the statistics and options that make sense for it."""

    OUTCOME = auto()
    """Yes or no in each fit, such as whether its interval covers. Only its rate means anything."""
    SHARE = auto()
    """A share in each fit, such as that of the true variables which it selects."""
    LOSS = auto()
    """A size that is never negative, such as a fit's model error or its time."""
    SIGNED_ERROR = auto()
    """An estimate less its true value."""
    NUMBER = auto()
    """Any other number of one fit, such as an estimate or a model's size."""
    REPORTED = auto()
    """A number that a user's own code gives, so that only the user knows what it is."""
    OVERALL = auto()
    """Defined only over the replications, such as the mean squared error. It has one statistic."""


class Stored(NamedTuple):
    """A computation that needs more than the stored fit, so that a run makes it and stores the result.

    Attributes:
        name: What the store knows it by. For a user's measure, this is its FILE:name.
        function: A built-in one's `f(fit, test, **parameters)`, and None for a user's.
        part: The entry of its result that is wanted, if it gives several quantities at once.
    """

    name: str
    function: Callable[..., Any] | None = None
    part: str | None = None


class Derived(NamedTuple):
    """Values that depend on the scenario's other replications, and so cannot be computed fit by fit.

    Attributes:
        inputs: The quantities that they are computed from.
        function: Takes one array for each input, with a value for each replication.
        remark: What a table says if the last input varies between replications.
    """

    inputs: tuple["Quantity", ...]
    function: Callable[..., Any]
    remark: str


class Caution(NamedTuple):
    """Flags the fits whose values may mislead. Tables count them, and finish "3 fits" with the `remark`."""

    compute: Callable[..., Any]
    remark: str


def _applies_to_all(_: Any) -> str:
    return ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Quantity:
    """A number for each fit, or one for each of several components such as estimands.

    Attributes:
        sort: What it is.
        compute: A function `f(batch, data, **parameters)` of many stored fits and their data section. It
            returns an array, with NaN where the quantity is undefined, or a mapping of arrays by component.
        heading: What tables call it.
        each: What it is in one fit, as in "the model error". It may name parameters, as in "{level}".
        meaning: What its usual statistic is, where "mean of" and `each` would not say it well.
        each_heading: What one fit's value is called, if not by the `heading`: an error, and not a bias.
        formula: Its definition as text and as LaTeX.
        statistic: The usual statistic.
        better: Which values are better.
        ideal_parameter: The parameter that holds the ideal value, as `level` does for a coverage.
        parameters: The parameters that it takes, with their defaults.
        fixed_parameters: Those that a study may not set, since only a computation that it shares uses them.
        alternatives: If a study gives one of these parameters, the name stands for that other quantity.
        instead: For each statistic that is refused, the measure that was probably meant. A quantity
            with any such entry has its usual statistic only.
        refuses: A function of a data section. It gives the reason why the quantity does not apply, or "".
        components: A function of a data section, which gives the names of the components.
        by_section: Whether `compute` needs each fit's own data section. Otherwise it gets one that has the
            same names, estimands and features, so that many scenarios are computed at once.
        trials: For a share, a function like `compute` that counts what it is a share of.
        caution: Flags the fits whose values may mislead.
        by_pass: The quantity that takes its place where each replication holds out one fold.
        pool: Makes one number of the vectors that are stored for the fits of one pass over the folds.
        divisor: Another quantity of the same fits, by whose measure this one's is divided.
        needs_reference: Whether it needs `relative_to`, and divides that method's measure by this one's.
        percent_change: Whether its ratio is shown as 100 (ratio - 1).
    """

    sort: Sort
    compute: Callable[..., Any] | Stored | Derived
    heading: str
    each: str
    meaning: str = ""
    each_heading: str = ""
    formula: tuple[str, str] | None = None
    statistic: str = "mean"
    better: Better = None
    ideal_parameter: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    fixed_parameters: tuple[str, ...] = ()
    alternatives: Mapping[str, "Quantity"] = field(default_factory=dict)
    instead: Mapping[str, str] = field(default_factory=dict)
    refuses: Callable[[Any], str] = _applies_to_all
    components: Callable[[Any], Sequence[str]] | None = None
    by_section: bool = False
    trials: Callable[..., Any] | None = None
    caution: Caution | None = None
    by_pass: "Quantity | None" = None
    pool: Callable[..., float] | None = None
    divisor: "Quantity | None" = None
    needs_reference: bool = False
    percent_change: bool = False

    @property
    def has_one_statistic(self) -> bool:
        """Whether any statistic but the usual one is refused."""
        return self.sort in (Sort.OUTCOME, Sort.OVERALL) or bool(self.instead)


@dataclass(frozen=True, kw_only=True, eq=False)
class Measure:
    """One statistic of one quantity.

    Attributes:
        name: What the study and its tables know it by.
        of: The quantity's name.
        quantity: The quantity.
        statistic: What is taken over the replications.
        parameters: The quantity's parameters.
        relative_to: The label of the method that it is divided by.
        times: What it is multiplied by.
        stated_better: What the study says of the better values, if it does.
        component: For a quantity with several values, the one that is meant. None stands for all.
        is_among_several: Whether other components of it are shown too.
        is_default: Whether it is there by default, and not because the study asks for it.
        has_own_name: Whether the study gave it its name.
        names_statistic: Whether its heading must say which statistic it is.
        variants: The measure in each scenario, if it is not the same in all.
        typed: What the study file has for each option that differs between the scenarios.
        fallback: What is meant instead if no fit has a value of it. `extras.t_mean` is the entry called
            t_mean, or else the mean of the entry called t.
    """

    name: str
    of: str
    quantity: Quantity
    statistic: Statistic
    parameters: dict[str, Any] = field(default_factory=dict)
    relative_to: str | None = None
    times: float = 1
    stated_better: Better = None
    component: str | None = None
    is_among_several: bool = False
    is_default: bool = False
    has_own_name: bool = False
    names_statistic: bool = False
    variants: tuple["Measure", ...] = ()
    typed: dict[str, str] = field(default_factory=dict)
    fallback: "Measure | None" = None

    def at(self, scenario: int) -> "Measure":
        """The measure in the scenario of this number."""
        if not self.variants:
            return self
        return replace(self.variants[scenario], name=self.name, component=self.component)

    def for_component(self, component: str, is_among_several: bool = False) -> "Measure":
        """The measure of one component, which is called as in `bias[effect]`."""
        name = f"{self.name}[{component}]"
        return replace(self, name=name, component=component, is_among_several=is_among_several)

    @property
    def family(self) -> str:
        """Its name without the component."""
        if self.component is None:
            return self.name
        return self.name.removesuffix(f"[{self.component}]")

    @property
    def stored(self) -> Stored | None:
        """The computation that a run makes for it, if it needs one."""
        compute = self.quantity.compute
        return compute if isinstance(compute, Stored) else None

    @property
    def is_own(self) -> bool:
        """Whether its quantity is a user's function."""
        return self.stored is not None and self.stored.function is None

    @cached_property
    def source(self) -> str:
        """A text that is the same for all measures which take their values from one computation."""
        name = self.stored.name if self.stored else self.of
        if self.variants:
            sources = " ".join(variant.source for variant in self.variants)
            return f"{name} {digest_bytes(sources.encode())}"
        return f"{name} {canonical_text(self.parameters)}"

    @property
    def counts_discarded(self) -> bool:
        """Whether discarded fits count. Without them, the rate of convergence could be 1 by definition."""
        return self.of == "converged"

    @property
    def divides_fit_by_fit(self) -> bool:
        """Whether each fit's value is divided by that of the method in `relative_to`, on the same data."""
        is_loss = self.quantity.sort in (Sort.LOSS, Sort.REPORTED) and self.statistic != "rate"
        return is_loss and self.relative_to is not None

    @property
    def is_ratio(self) -> bool:
        """Whether it is the ratio of two measures, so that no single fit has a value of it."""
        divides_measures = self.relative_to is not None and not self.divides_fit_by_fit
        return divides_measures or self.quantity.divisor is not None

    @property
    def is_rate(self) -> bool:
        """Whether it lies between 0 and `times`."""
        return self.statistic == "rate" and self.relative_to is None

    @property
    def better(self) -> Better:
        """Which values are better, in the units that tables show."""
        if self.stated_better is not None:
            return self.stated_better
        quantity = self.quantity
        if self.statistic != quantity.statistic:
            if self.statistic in SPREADS:
                return "low"
            if self.statistic == "max" or isinstance(self.statistic, OwnStatistic):
                return None
        ideal = quantity.better
        if quantity.ideal_parameter:
            ideal = float(self.parameters[quantity.ideal_parameter])
        if not isinstance(ideal, float):
            return ideal
        # A ratio to another method says nothing of which is nearer to the ideal, and nor does a tail.
        is_tail = isinstance(self.statistic, Quantile) and self.statistic.share != 0.5
        if self.relative_to is not None or is_tail:
            return None
        return ideal * self.times
