"""A study whose estimates were computed elsewhere. They are stored as a method's own would be."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from simstudy.errors import InputError
from simstudy.kinds.estimation.context import SampleContext
from simstudy.kinds.estimation.kind import Estimation
from simstudy.kinds.estimation.results import column
from simstudy.records import Floats
from simstudy.records.batch import ABSENT, OK, Batch, Column, Ragged
from simstudy.records.keys import canonical
from simstudy.study.kinds import Context, Description, Generate, Offer
from simstudy.study.model import DataSection, Study
from simstudy.study.schema import EstimatesSpec

if TYPE_CHECKING:
    from simstudy.study.estimates_file import FileScenario

_IDENTIFIER = "identifier"
_HEADINGS = {
    "stderr": "Standard errors",
    "lower": "Lower ends",
    "upper": "Upper ends",
    "p": "P-values",
    "df": "Degrees of freedom",
    "truth": "True values",
}


class Imported(Estimation):
    """It has the measures of any estimator, but no data and no methods to call."""

    def imported_fits(self, study: Study) -> Iterator[list[Batch]]:
        from simstudy.study.estimates_file import read_estimates_file  # pandas is slow to import

        spec = EstimatesSpec(**study.sections[0].spec)
        scenarios = read_estimates_file(spec, study.folder).scenarios
        if [found.key for found in scenarios] != [section.key for section in study.sections]:
            raise InputError(f"{spec.file} changed while it was being read. Run the study again.")
        for found in scenarios:
            yield [_fits(found, method, spec) for method in range(len(study.method_labels))]

    def read_file(self, options: dict[str, Any], folder: str) -> None:
        """A user's measure is given the stored fits, and needs nothing else of the file."""

    def contexts(
        self, data: DataSection, generate: Generate | None, files: dict[str, Any], replications: Sequence[int]
    ) -> Callable[[int], Context]:
        return lambda _: SampleContext(_no_data)

    def offer(self, sections: Sequence[DataSection]) -> Offer:
        return replace(super().offer(sections), fit_columns=_identifiers)

    def describe(self, sections: Sequence[DataSection]) -> Description:
        spec = sections[0].spec
        parts = {"Estimates": f"the column {spec['estimate']}"}
        for key, heading in _HEADINGS.items():
            if key in spec:
                given = spec[key]
                parts[heading] = f"the column {given}" if isinstance(given, str) else f"{given:g}"
        model = f"The estimates were computed elsewhere, and read from {Path(spec['file']).name}."
        if "method" in spec:
            model += f" The methods are paired by the column {spec['replication']}."
        estimands = [f"The estimand is {spec['estimate']}."]
        return Description(model=[model], parts=dict.fromkeys(sections, parts), estimands=estimands)


def _no_data() -> NoReturn:
    raise InputError("a file of estimates has no data sets.")


def _fits(found: "FileScenario", method: int, spec: EstimatesSpec) -> Batch:
    """One method's fits in one scenario, with a row for every replication that any method has there."""
    count = len(found.identifiers)
    fields = {key: table[method] for key, table in found.numbers.items()}
    fields["value"] = fields.pop("estimate")
    results = [fields[key] for key in ("value", "lower", "upper", "p") if key in fields]
    has_result = np.isfinite(results).any(axis=0)
    # A method with no interval, p-value or df in any row has none of its own. Otherwise a gap stays a gap.
    if _has_any(fields, "lower") or _has_any(fields, "upper"):
        fields.setdefault("lower", np.full(count, -np.inf))
        fields.setdefault("upper", np.full(count, np.inf))
        fields["level"] = np.full(count, spec.level)
    elif _has_any(fields, "df"):  # a level with no ends keeps a normal interval from being formed
        fields["level"] = np.where(np.isnan(fields["df"]), spec.level, np.nan)
    if _has_any(fields, "p"):
        fields["has_p"] = np.ones(count)
    columns: dict[str, Column] = {column(key, spec.estimate): values for key, values in fields.items()}
    messages = [b""] * count
    for place in np.flatnonzero(~has_result):
        identifier = f"{spec.replication or 'row'} = {canonical(found.identifiers[place])}"
        messages[place] = f"no estimate in the file: {identifier}".encode()
    columns |= {
        "replication": np.arange(1, count + 1),
        "status": np.where(has_result, OK, ABSENT),
        "converged": has_result.astype(np.int64),
        "message": Ragged.of("text", messages),
        _IDENTIFIER: found.identifiers,
    }
    if found.identifiers.dtype.kind != "f":
        columns[_IDENTIFIER] = Ragged.of("text", [text.encode() for text in found.identifiers])
    return Batch(count, columns)


def _has_any(fields: dict[str, Floats], key: str) -> bool:
    return key in fields and not np.isnan(fields[key]).all()


def _identifiers(batch: Batch, with_vectors: bool) -> dict[str, Any]:
    """What the file calls each replication."""
    if isinstance(batch.columns[_IDENTIFIER], Ragged):
        return {_IDENTIFIER: batch.texts(_IDENTIFIER)}
    return {_IDENTIFIER: canonical(batch.numbers(_IDENTIFIER).tolist())}
