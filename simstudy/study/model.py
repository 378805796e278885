"""A resolved study: plain frozen records that need neither the study file nor its plug-ins."""

from dataclasses import asdict, dataclass, field
from typing import Any

from simstudy.measure_names import Measure


@dataclass(frozen=True)
class Method:
    """One method in one scenario, with grid levels filled in.

    `key` covers `use` and the parameters that differ from their defaults; never the label or the code.
    """

    label: str
    use: str
    parameters: dict[str, Any]
    key: str


@dataclass(frozen=True)
class Scenario:
    """One cell of the grid.

    `levels` maps each factor to a label. `data` is a user's generator (`use` and its parameters), or else the
    canonical form that `simstudy.data.design.Design` takes. `draw_key` covers the seed and all that decides
    the draws; `key` adds the `contaminant` marks, and so covers the truth too. Scenarios that differ only in
    their methods' parameters have the same keys.
    """

    levels: dict[str, str]
    data: dict[str, Any]
    key: str
    draw_key: str
    methods: tuple[Method, ...]

    @property
    def title(self) -> str:
        return ", ".join(f"{factor} = {label}" for factor, label in self.levels.items()) or "the one scenario"


@dataclass(frozen=True)
class Replications:
    """A fixed number (`min` equals `max`, no `mcse`), or a range and target standard errors by measure."""

    min: int
    max: int
    mcse: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    """All that a study file says, in the file's order.

    `factors` maps each factor to its levels, and a level's label to its value. `measures` begins with the six
    standard ones, and `own_measures` maps the name of each of the user's to its `use`. `folder` is the
    absolute path that plug-in files are relative to. `defaults` has, by `use`, the default parameters of
    all that the study calls. `tables`, `labels` and `figures` are checked plain data.
    """

    name: str
    seed: int
    replications: Replications
    factors: dict[str, dict[str, Any]]
    scenarios: tuple[Scenario, ...]
    measures: tuple[Measure, ...]
    folder: str
    timeout: float | None = None
    aims: str = ""
    own_measures: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def method_labels(self) -> tuple[str, ...]:
        """Every scenario has these methods, in this order."""
        return tuple(method.label for method in self.scenarios[0].methods)

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dump`. The order of its keys matters."""
        return asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Study":
        parts: dict[str, Any] = {
            "replications": Replications(**content["replications"]),
            "scenarios": tuple(_scenario_from_json(scenario) for scenario in content["scenarios"]),
            "measures": tuple(Measure(**measure) for measure in content["measures"]),
        }
        return cls(**(content | parts))


def _scenario_from_json(content: dict[str, Any]) -> Scenario:
    methods = tuple(Method(**method) for method in content["methods"])
    return Scenario(**{**content, "methods": methods})
