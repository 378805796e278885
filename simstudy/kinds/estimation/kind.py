"""Studies that are no regression: a generator gives any data and true values, and methods give estimates."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from simstudy.errors import InputError, unknown
from simstudy.kinds.estimands import PER_FIT, Estimates, estimand_quantities
from simstudy.plugins.returns import BadReturn, finite_number, number, sort_of
from simstudy.records import Estimate, Sample
from simstudy.records.batch import Batch, Values, close
from simstudy.records.digests import digest_any
from simstudy.records.keys import content_key
from simstudy.records.measure import Quantity
from simstudy.records.streams import Streams
from simstudy.study.kinds import Context, Generate, Kind
from simstudy.study.model import DataRequest, DataSection, Tuning
from simstudy.study.problems import Problem

_FIELDS = ("value", "stderr", "lower", "upper", "p", "level")


@lru_cache(maxsize=4096)
def _columns(estimand: str) -> tuple[str, ...]:
    """The stored names of `Estimates`' fields."""
    return tuple(f"{field}[{estimand}]" for field in Estimates._fields)


def _estimands(stored: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(name.partition("[")[2][:-1] for name in stored if name.endswith("]")))


def _read(batch: Batch, _: DataSection) -> dict[str, Estimates]:
    return {name: Estimates(*map(batch.numbers, _columns(name))) for name in _estimands(batch.columns)}


def _without_truth(data: DataSection) -> str:
    return "" if "truth" in data.features else "the generator gives no true values"


_QUANTITIES = estimand_quantities(_read, _without_truth)


def _checked_truth(sample: Any) -> dict[str, float]:
    if not isinstance(sample, Sample):
        raise BadReturn(f"returned {sort_of(sample)}, not a simstudy.Sample")
    if not hasattr(sample.truth, "items") or not len(sample.truth):
        raise BadReturn(
            f"returned {sort_of(sample.truth)} as the truth, not a dict of estimands and their values"
        )
    return {
        str(name): math.nan if value is None else number(value, f"the true {name}")
        for name, value in sample.truth.items()
    }


def _copied(data: Any) -> Any:
    """`deepcopy`, with a short cut for what data usually are."""
    kind = type(data)
    if kind is np.ndarray and data.dtype.kind != "O":
        return data.copy()
    if kind is dict:
        return {key: _copied(item) for key, item in data.items()}
    return kind(map(_copied, data)) if kind in (tuple, list) else copy.deepcopy(data)


class SampleContext(Context):
    def __init__(self, generate: Generate, streams: Streams, replication: int) -> None:
        self._generate, self._streams, self._replication = generate, streams, replication
        self._data: Any = None
        self._truth: dict[str, float] = {}

    def _draw(self) -> None:
        if not self._truth:
            sample = self._generate(self._streams(self._replication), self._replication)
            self._truth, self._data = _checked_truth(sample), sample.data

    def record(self) -> Values:
        self._draw()
        truth = {_columns(name)[-1]: value for name, value in self._truth.items()}
        return {"digest_x": digest_any(self._data), "digest_y": digest_any(list(truth.values())), **truth}

    def arguments(self) -> tuple[Any, ...]:
        self._draw()
        return (_copied(self._data),)

    def supply(self, name: str, stored: Values | None = None) -> Any:
        if name == "truth" and stored:
            return {each: stored.get(_columns(each)[-1]) for each in _estimands(stored)}
        return self.arguments()[0] if name == "data" else None

    def score(self, result: Any) -> Values:
        is_one = self._is_one_estimate(result)
        if is_one and len(self._truth) > 1:
            raise BadReturn(
                f"returned {sort_of(result)}, not a dict with an entry for each of {', '.join(self._truth)}"
            )
        values: Values = {}
        for name, estimate in [(next(iter(self._truth)), result)] if is_one else result.items():
            if str(name) not in self._truth:
                raise BadReturn(
                    f"returned an estimate of '{name}', but {unknown('estimand', str(name), self._truth)}"
                )
            _add_estimate(values, str(name), estimate)
        if not values:
            raise BadReturn("returned no estimate")
        return values

    def _is_one_estimate(self, result: Any) -> bool:
        """Rather than a mapping by estimand. R gives an estimate's fields as a mapping too."""
        return not hasattr(result, "items") or all(
            key in _FIELDS and key not in self._truth for key, _ in result.items()
        )

    def restore(self, stored: Values) -> Any:
        found = {}
        for name in _estimands(stored):
            columns = zip(_FIELDS, _columns(name), strict=False)
            if given := {field: stored[column] for field, column in columns if column in stored}:
                found[name] = Estimate(**given)
        return found

    def tuning_loss(self, fit: Callable[..., Any], tuning: Tuning) -> tuple[float, Any]:
        values = self.score(result := fit(*self.arguments()))
        errors = (values.get(_columns(name)[0], math.nan) - truth for name, truth in self._truth.items())
        return sum(error * error for error in errors if not math.isnan(error)), result

    def save(self, path: Path) -> None:
        [data] = self.arguments()
        if isinstance(data, tuple):
            data = {f"data{place}": item for place, item in enumerate(data, 1)}
        named = data if hasattr(data, "keys") else {"data": data}
        arrays = {str(name): np.asarray(named[name]) for name in named.keys()}  # noqa: SIM118 (a data frame too)
        if path.suffix.lower() == ".npz":
            with path.open("wb") as file:
                np.savez(file, **arrays)  # type: ignore[arg-type]
        elif len({array.shape for array in arrays.values()}) == 1 and all(
            array.ndim == 1 for array in arrays.values()
        ):
            import pandas as pd

            pd.DataFrame(arrays).to_csv(path, index=False)
        else:
            raise InputError("these data are not columns of one length. Save them as .npz.")


def _add_estimate(values: Values, name: str, given: Any) -> None:
    columns = _columns(name)
    if not isinstance(given, Estimate):
        fields = dict(given.items()) if hasattr(given, "items") else {}  # as from R
        if len(fields) <= 1 and not fields.keys() & _FIELDS:
            values[columns[0]] = finite_number(given, f"the estimate of {name}")
            return
        for key in fields.keys() - _FIELDS:
            raise BadReturn(f"returned '{key}' for {name}, which is none of {', '.join(_FIELDS)}")
        given = Estimate(**fields)
    if given.value is not None:
        values[columns[0]] = finite_number(given.value, f"the estimate of {name}")
    if given.stderr is not None:
        values[columns[1]] = stderr = number(given.stderr, "a standard error")
        if stderr < 0:
            raise BadReturn(f"returned a negative standard error for {name}")
    if given.lower is not None or given.upper is not None:
        lower = -math.inf if given.lower is None else number(given.lower, "a lower end")
        upper = math.inf if given.upper is None else number(given.upper, "an upper end")
        if lower > upper or not 0 < given.level < 1:
            raise BadReturn(f"returned the interval [{lower:g}, {upper:g}] of level {given.level} for {name}")
        values[columns[2]], values[columns[3]] = math.nan if math.isnan(upper) else lower, upper
        values[columns[5]] = float(given.level)
    if given.p is not None:
        values[columns[4]] = p = number(given.p, "a p-value")
        if p < 0 or p > 1:
            raise BadReturn(f"returned the p-value {p:g} for {name}")


class Estimation(Kind):
    returns = Sample
    arguments = ("data",)
    per_fit = PER_FIT

    def read_data(self, request: DataRequest) -> DataSection:
        for key in request.given:
            raise Problem(("data", key), f"{key} is for regressions, and this generator returns a Sample.")
        if request.estimands:
            raise Problem(("estimands",), "the generator names this study's estimands. Remove this key.")
        assert request.generator is not None
        draw_key, outline = content_key(request.seed, request.identity), request.outline
        key, features = content_key(draw_key, request.generator.key), ("truth",) * outline["has_truth"]
        return DataSection(
            {}, key, draw_key, request.generator, features=features, estimands=outline["estimands"]
        )

    def outline(self, result: Any) -> dict[str, Any]:
        truth = _checked_truth(result)
        return {"estimands": tuple(truth), "has_truth": not all(map(math.isnan, truth.values()))}

    def check_tuning(self, tuning: Tuning, data: DataSection) -> tuple[str, ...]:
        if tuning.by != "oracle" or tuning.loss or _without_truth(data):
            raise ValueError(
                "a study that is no regression can tune only by oracle, for the least squared error."
            )
        return ()

    def contexts(
        self, data: DataSection, generate: Generate | None, files: dict[str, Any], replications: Sequence[int]
    ) -> Callable[[int], Context]:
        assert generate is not None
        streams = Streams(data.draw_key, replications)
        return lambda replication: SampleContext(generate, streams, replication)

    def quantities(self, estimands: tuple[str, ...]) -> dict[str, Quantity]:
        return _QUANTITIES

    def default_measures(self, data: DataSection) -> tuple[str, ...]:
        return (
            ("emp_se", "model_se", "reject")
            if _without_truth(data)
            else ("bias", "emp_se", "model_se", "rmse", "coverage")
        )

    def default_figures(self, measures: Sequence[str]) -> dict[str, dict[str, Any]]:
        headline = [name for name in ("rmse", "coverage", "reject") if name in measures] or list(measures[:1])
        figures: dict[str, dict[str, Any]] = {"headline": {"measures": headline}}
        if "bias" in measures:
            figures["errors"] = {"kind": "distribution", "measures": ["bias"]}
        if "coverage" in measures:
            figures["intervals"] = {"kind": "zip"}
        return figures

    def disagreement(self, old: Values, new: Values) -> str:
        for name in _estimands(old | new):
            before, now = (
                [values.get(column, math.nan) for column in _columns(name)] for values in (old, new)
            )
            if not close(before[:4], now[:4]) or not close([before[4], 1e-6], [now[4], 1e-6]):
                return f"the estimates of {name} differ"
        return ""

    def describe(self, data: DataSection) -> dict[str, str]:
        return {}

    def introduction(self, sections: Sequence[DataSection]) -> tuple[str, str]:
        names = ", ".join(sections[0].estimands)
        return "", Markup(
            "<p>The generator names the estimands, and gives their true values: {}.</p>"
        ).format(names)
