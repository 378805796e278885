"""What a measure is: a quantity for each fit, and a statistic of it over the replications."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from simstudy.records.keys import canonical_text

Statistic = Literal["rate", "mean", "median", "mad", "sd", "max", "rms", "emp_se"] | float
"""A number stands for that quantile."""

Better = Literal["low", "high"] | float | None
"""A direction, the ideal value, or None where no method can be called the best."""

INTERVAL_LEVEL = 0.95
OF_SPREAD = ("mad", "sd", "emp_se")

_STATISTICS = {
    "rate": ("Rate", "rate"),
    "mean": ("Mean", "mean"),
    "median": ("Median", "median"),
    "mad": ("MAD", "unscaled median absolute deviation"),
    "sd": ("SD", "standard deviation"),
    "max": ("Maximum", "largest value"),
    "rms": ("RMS", "root mean square"),
    "emp_se": ("SD", "standard deviation"),
}


def statistic_words(statistic: Statistic) -> tuple[str, str]:
    """A heading, and a noun for definitions."""
    if isinstance(statistic, str):
        return _STATISTICS[statistic]
    return f"{100 * statistic:g}%", f"{100 * statistic:g}% quantile"


@dataclass(frozen=True)
class Quantity:
    """A number for each fit, NaN where it is undefined, or a mapping of several such numbers.

    `compute` is a function `f(batch, data, **parameters)` of many stored fits, which is called whenever they
    are read. Or it is the `use` of a function `f(fit, ...)`, which may ask for what is not stored: a run
    calls it and stores the result, of which `part` picks one entry.

    `what` names the number, and `definition` its usual `statistic`; `formula` is in text and in LaTeX. For a
    share, `trials` counts what it is a share of. Of a data section, `refuses` gives the reason why the
    quantity does not apply, and `components` the names in its mapping. `data` has the names, estimands and
    features of the batch's sections, and is their one section if `by_section`. `caution` flags the fits whose
    values may mislead, which tables count.
    """

    compute: Callable[..., Any] | str
    heading: str
    what: str
    statistic: Statistic = "mean"
    better: Better = None
    definition: str = ""
    refuses: Callable[[Any], str] = lambda _: ""
    components: Callable[[Any], Sequence[str]] | None = None
    by_section: bool = False
    caution: "Quantity | None" = None
    parameters: dict[str, float] = field(default_factory=dict)
    trials: Callable[..., Any] | None = None
    part: str | None = None
    formula: tuple[str, str] | None = None
    function: Callable[..., Any] | None = None


@dataclass(frozen=True, eq=False)
class Measure:
    """One `statistic` of the `quantity` that goes by the name `of`.

    Each fit's value is divided by that of the method `relative_to`, and multiplied by `times`. Where the
    quantity has several values, the measure stands for one measure per `component`. Neighbouring measures of
    one `group` share a spanning heading. A `default` measure is one that the study did not ask for by name.
    """

    name: str
    of: str
    quantity: Quantity
    statistic: Statistic
    better: Better
    heading: str
    definition: str
    group: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    relative_to: str | None = None
    times: float = 1
    component: str | None = None
    default: bool = False

    @cached_property
    def source(self) -> str:
        """The same for all measures that take their values from one computation."""
        compute = self.quantity.compute
        return f"{compute if isinstance(compute, str) else self.of} {canonical_text(self.parameters)}"

    @property
    def is_own(self) -> bool:
        return self.of == self.quantity.compute

    @property
    def family(self) -> str:
        """Its name without the component."""
        return self.name if self.component is None else self.name.removesuffix(f"[{self.component}]")

    def for_component(self, component: str) -> "Measure":
        return replace(self, name=f"{self.name}[{component}]", component=component)
