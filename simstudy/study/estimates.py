"""From a study file's `estimates` to its scenarios. They stand in place of data, a grid and methods."""

from typing import Any

from simstudy.errors import InputError
from simstudy.records.keys import content_key
from simstudy.study.document import Document
from simstudy.study.grid import Grid
from simstudy.study.kinds import KIND_OF_ESTIMATES
from simstudy.study.model import IMPORTED, SUMMARY_COLUMNS, TRUTH, Call, DataSection, Method, Scenario
from simstudy.study.problems import Problem, check_label
from simstudy.study.scenarios import Combinations
from simstudy.study.schema import EstimatesSpec

ESTIMATES = "estimates"

_REFUSED_KEYS = {
    "replications": "the file fixes the replications, so their number or precision cannot be chosen",
    "data": "the estimates are read from a file, so no data are drawn",
    "methods": "the file names the methods, and none can be run or tuned without the data",
    "grid": "the columns under `by` are the factors",
    "exclude": "the file fixes the scenarios, of which a table's or figure's `where` can show some",
    "same_draws": "the estimates are read from a file, so no data are drawn",
    "estimands": "the one estimand is named after the `estimate` column",
    "timeout": "the estimates are read from a file, so nothing is fitted",
}


def refuse_keys_beside_estimates(content: dict[str, Any]) -> None:
    """Raise a `Problem` for the first key of a study file that cannot apply to estimates from a file."""
    for key, reason in _REFUSED_KEYS.items():
        if content.get(key) is not None:
            raise Problem((key,), f"{reason}. With `estimates`, leave `{key}` out.")


class EstimatesReader(Combinations):
    """The scenarios that a file of estimates has.

    Args:
        spec: The study file's `estimates`.
        document: The study file.
        folder: What the file's path is relative to.
    """

    kind = KIND_OF_ESTIMATES

    def __init__(self, spec: EstimatesSpec, document: Document, folder: str) -> None:
        from simstudy.study.estimates_file import read_estimates_file  # pandas is slow to import

        for name in spec.by:
            if name in SUMMARY_COLUMNS:
                raise Problem(
                    (ESTIMATES, "by"), f"'{name}' is a column of summary.csv. Rename it in the file."
                )
        try:
            self._file = read_estimates_file(spec, folder)
        except InputError as error:
            raise Problem((ESTIMATES, "file"), str(error)) from None
        self._spec = spec
        grid = Grid(document, {}, None)
        for name, values in self._file.factors.items():
            grid.add_factor(name, values, (ESTIMATES, "by"))
        super().__init__(grid, [scenario.levels for scenario in self._file.scenarios])

    def scenarios(self) -> tuple[Scenario, ...]:
        spec = self._spec
        methods = tuple(map(_method, self._file.methods))
        options = spec.model_dump(mode="json", exclude_defaults=True)
        scenarios = []
        for number, found in enumerate(self._file.scenarios):
            data = DataSection(
                spec=options,
                key=found.key,
                draw_key=found.key,
                features=(IMPORTED,) if spec.truth is None else (IMPORTED, TRUTH),
                estimands=(spec.estimate,),
                files={found.key: options},
                replications=len(found.identifiers),
            )
            scenarios.append(Scenario(number, found.levels, data, methods))
        return tuple(scenarios)


def _method(label: str) -> Method:
    check_label(label, (ESTIMATES, "method"))
    key = content_key(IMPORTED, label)
    return Method(label, Call(IMPORTED, {}, key, key))
