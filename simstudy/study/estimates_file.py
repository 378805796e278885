"""Reads a file of estimates that were computed elsewhere: a row for each scenario, method and replication."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.datafile.reading import Request, read_columns
from simstudy.datafile.sheet import name_key
from simstudy.errors import InputError
from simstudy.plugins.dependencies import digest_now
from simstudy.records import Floats, Mask
from simstudy.records.keys import canonical, content_key, digest_bytes
from simstudy.study import limits
from simstudy.study.schema import EstimatesSpec

log = logging.getLogger("simstudy")

_NUMBERS = ("estimate", "stderr", "lower", "upper", "p", "df", "truth")
_READING_OPTIONS = {"missing", "decimal", "sheet", "encoding", "footer"}
_LEVEL_FIGURES = 12  # so that 0.1 + 0.2 and 0.3 are one level


@dataclass(frozen=True)
class FileScenario:
    """The rows of one scenario.

    Attributes:
        levels: Its label of each factor.
        identifiers: What the file calls its replications, in order. They are all numbers or all text.
        numbers: By a key such as `stderr`, a row for each method and a column for each replication. It is NaN
            where the file has no number.
        key: A digest of all this, and of what else decides the measures.
    """

    levels: dict[str, str]
    identifiers: Any
    numbers: dict[str, Floats]
    key: str


@dataclass(frozen=True)
class EstimatesFile:
    """`factors` has each level's value by its label, and `methods` the methods' labels."""

    factors: dict[str, dict[str, Any]]
    methods: list[str]
    scenarios: list[FileScenario]


def read_estimates_file(spec: EstimatesSpec, folder: str) -> EstimatesFile:
    """Read and check the file, or raise InputError with the line at fault.

    Args:
        spec: The study file's `estimates`.
        folder: What its `file` is relative to.
    """
    path = Path(folder, Path(spec.file).expanduser())
    return _read(path, digest_now(f"file {path}", folder, {}), spec)


@lru_cache(maxsize=1)
def _read(path: Path, _digest: str, spec: EstimatesSpec) -> EstimatesFile:
    """A run needs the file twice: to lay out the study, and to store the estimates."""
    frame = _read_frame(path, spec)
    if not spec.replication:
        _refuse_unnamed_groups(path, spec, named=list(frame.columns))
    try:
        for name in spec.naming_columns:
            _refuse(frame, frame[name].isna(), f"{name} is missing, so the row belongs nowhere")
        numbers = _checked_numbers(frame, spec)
        return _arranged(frame, numbers, spec)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_frame(path: Path, spec: EstimatesSpec) -> pd.DataFrame:
    given = [getattr(spec, key) for key in _NUMBERS if key != "estimate"]
    numeric = [name for name in given if isinstance(name, str)]
    request = Request(
        response=spec.estimate,
        predictors=[*spec.naming_columns, *numeric],
        numeric=numeric,
        # Scenarios and methods are often called null or NA.
        verbatim=[name for name in spec.naming_columns if name != spec.replication],
        option_spelling="{}:",
        **spec.model_dump(include=_READING_OPTIONS),
    )
    if not request.predictors:  # an empty list would stand for every column
        request = replace(request, response=None, predictors=[spec.estimate], numeric=[spec.estimate])
    columns = read_columns(path, request)
    for note in columns.notes:
        log.warning(f"{path.name}: {note}")
    return columns.frame


def _refuse_unnamed_groups(path: Path, spec: EstimatesSpec, named: list[str]) -> None:
    """With no replications to repeat, several methods or scenarios would be pooled unnoticed."""
    options = spec.model_dump(include=_READING_OPTIONS)
    whole = read_columns(path, Request(response=spec.estimate, option_spelling="{}:", **options)).frame
    named_keys = {name_key(name) for name in named}
    by_keys = {name_key(name) for name in spec.by}
    scenario = [name for name in whole.columns if name_key(name) in by_keys]
    for name in whole.columns:
        if name_key(name) in named_keys:
            continue
        sizes = whole.groupby([*scenario, name], observed=True, dropna=False).size()
        splits_a_scenario = len(sizes) > (whole.groupby(scenario, observed=True).ngroups if scenario else 1)
        is_balanced = sizes.min() == sizes.max() > 1
        if splits_a_scenario and (is_balanced or name_key(name) == "method"):
            raise InputError(
                f"{path}: the column '{name}' divides the rows into groups, which would be pooled. Name the "
                "columns under `method`, `by` and `replication`, so that each row has its own place."
            )


def _refuse(frame: pd.DataFrame, is_wrong: Mask, fault: str) -> None:
    """Raise InputError for the first of these rows, if there is one."""
    places = frame.index[is_wrong]
    if len(places):
        others = f" The same holds for {len(places) - 1:,} more." if len(places) > 1 else ""
        raise InputError(f"{frame.index.name} {places[0]}: {fault}.{others}")


def _checked_numbers(frame: pd.DataFrame, spec: EstimatesSpec) -> dict[str, Floats]:
    """A value in each row, for each of `_NUMBERS` that the study gives as a column or as one number."""
    numbers = {}
    for key in _NUMBERS:
        given = getattr(spec, key)
        if isinstance(given, str):
            numbers[key] = frame[given].to_numpy(float)
        elif given is not None:
            numbers[key] = np.full(len(frame), given, float)
    _, stderr, lower, upper, p, df, truth = (
        numbers.get(key, np.full(len(frame), np.nan)) for key in _NUMBERS
    )
    _refuse(frame, stderr < 0, f"the standard error {spec.stderr} is negative")
    _refuse(frame, lower > upper, f"the interval is reversed, since {spec.lower} is above {spec.upper}")
    _refuse(frame, (p < 0) | (p > 1), f"the p-value {spec.p} is not between 0 and 1")
    _refuse(frame, df <= 0, f"the degrees of freedom {spec.df} are not positive")
    _refuse(frame, np.isinf(truth), f"the true value {spec.truth} is infinite")
    return numbers


def _arranged(frame: pd.DataFrame, numbers: dict[str, Floats], spec: EstimatesSpec) -> EstimatesFile:
    labels = pd.DataFrame({name: _labels(frame[name]) for name in spec.by}, index=frame.index)
    methods = pd.Categorical.from_codes(np.zeros(len(frame), int), [spec.estimate])
    if spec.method:
        methods = _labels(frame[spec.method])
    scenario = np.zeros(len(frame), int)
    if spec.by:
        scenario = labels.groupby(list(spec.by), observed=True).ngroup().to_numpy()
    if scenario.max() >= limits.SCENARIOS:
        raise InputError(
            f"`by` makes {scenario.max() + 1:,} scenarios, and the limit is {limits.SCENARIOS:,}."
        )
    identifiers = frame[spec.replication] if spec.replication else frame.groupby(scenario).cumcount() + 1.0
    replication, distinct = pd.factorize(identifiers, sort=True)
    places = pd.DataFrame({"scenario": scenario, "method": methods.codes, "replication": replication})
    _refuse_duplicates(frame, places, spec)
    method_labels = list(methods.categories)
    factors = {}
    for name in spec.by:
        factors[name] = {label: _value(label) for label in labels[name].cat.categories}
    scenarios = _scenarios(places, labels, method_labels, np.asarray(distinct), numbers, spec)
    return EstimatesFile(factors, method_labels, list(scenarios))


def _labels(column: pd.Series) -> pd.Categorical:
    """Numbers become labels in increasing order. Text keeps the order that the reader gave it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(column).remove_unused_categories()
    codes, values = pd.factorize(column, sort=True)
    if len(values) > limits.SCENARIOS:
        raise InputError(f"{column.name} has {len(values):,} values, too many for scenarios or methods.")
    label_codes, labels = pd.factorize(pd.Index([_number_label(value) for value in values]))
    return pd.Categorical.from_codes(label_codes[codes], labels)


def _number_label(value: float) -> str:
    if value.is_integer():
        return str(canonical(value))
    if float(np.float32(value)) == value:
        return str(np.float32(value))  # Stata's 0.1 would otherwise be 0.10000000149
    return str(canonical(float(f"{value:.{_LEVEL_FIGURES}g}")))


def _value(label: str) -> Any:
    """A level as figures, `solve` and measures use it: a number where it is one."""
    try:
        number = float(label)
    except ValueError:
        return label
    return canonical(number) if np.isfinite(number) else label


def _refuse_duplicates(frame: pd.DataFrame, places: pd.DataFrame, spec: EstimatesSpec) -> None:
    repeats = np.flatnonzero(places.duplicated())
    if not len(repeats):
        return
    second = repeats[0]
    first = (places == places.iloc[second]).all(axis=1).argmax()
    shared = ", ".join(f"{name} = {canonical(frame[name].iloc[second])}" for name in spec.naming_columns)
    word = frame.index.name
    others = f" {len(repeats) - 1:,} more rows are repeats too." if len(repeats) > 1 else ""
    raise InputError(
        f"{word} {frame.index[second]} repeats {word} {frame.index[first]}: both have {shared}.{others} "
        "Remove the repeats or, if another column tells them apart, name it under `by` or `method`."
    )


def _scenarios(
    places: pd.DataFrame,
    labels: pd.DataFrame,
    methods: list[str],
    identifiers: Any,
    numbers: dict[str, Floats],
    spec: EstimatesSpec,
) -> Iterator[FileScenario]:
    """Lay each scenario's numbers out by method and replication, which pairs the methods.

    Args:
        places: Each row's scenario, method and replication, as numbers from 0.
        labels: Each row's label of each factor.
        methods: The methods' labels.
        identifiers: The replications' identifiers.
        numbers: Each row's numbers.
        spec: The study file's `estimates`.
    """
    method = places["method"].to_numpy()
    replication = places["replication"].to_numpy()
    for _, rows in sorted(places.groupby("scenario").indices.items()):
        present, position = np.unique(replication[rows], return_inverse=True)
        if len(methods) * len(present) > limits.REPLICATIONS:
            raise InputError(
                f"{len(methods):,} methods by {len(present):,} replications are more than the limit of "
                f"{limits.REPLICATIONS:,} in a scenario. Check which columns `method` and `replication` name."
            )
        tables = {}
        for key, values in numbers.items():
            tables[key] = np.full((len(methods), len(present)), np.nan)
            tables[key][method[rows], position] = values[rows]
        levels = {name: labels[name].iloc[rows[0]] for name in spec.by}
        own = identifiers[present]
        digests = {key: digest_bytes(table.tobytes()) for key, table in tables.items()}
        of_identifiers = digest_bytes(repr(own.tolist()).encode())
        key = content_key(spec.estimate, spec.level, levels, methods, of_identifiers, digests)
        yield FileScenario(levels, own, tables, key)
