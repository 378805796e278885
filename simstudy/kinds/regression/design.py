"""The built-in design: y = intercept + x'beta + error."""

import math
import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Annotated, Any

import numpy as np
from markupsafe import Markup
from numpy.random import Generator
from pydantic import Field, RootModel

from simstudy.kinds.regression.files import Files, FileSpec
from simstudy.kinds.regression.laws import Law, NumberLaw, RowLaw, Spec, build_law, read_law, without_marks
from simstudy.kinds.regression.notation import number
from simstudy.kinds.regression.origin import DATA, NO_SIGNAL, TRUTH, FurtherRows, Origin, check_size
from simstudy.kinds.regression.outliers import OwnErrors, has_rival, read_outliers
from simstudy.kinds.regression.slopes import Slopes, SlopesForm, is_pattern, read_slopes
from simstudy.plugins.returns import BadReturn
from simstudy.records import Dataset, Floats, Mask
from simstudy.records.batch import Values
from simstudy.records.streams import Streams, stream
from simstudy.study import limits
from simstudy.study.formulas import evaluate, formula_text, names_in, refuse_unfilled
from simstudy.study.kinds import Generate
from simstudy.study.model import DataRequest, DataSection
from simstudy.study.problems import Problem
from simstudy.study.validation import Number, Positive, PositiveCount, validate

SHARED = "same_draws"

_COVARIATE = re.compile(r"x([1-9][0-9]*)")
_SCALE_CELLS, _SCALE_ROWS = 2 * 10**7, 10**6
_SCALE_PRECISION = 0.01


class DesignSpec(FurtherRows):
    """y = intercept + x'beta + error."""

    n: PositiveCount | None = Field(default=None, description="Rows.")
    beta: SlopesForm = Field(description="The true slopes.")
    d: PositiveCount | None = Field(default=None, description="Columns; pads `beta` with zeros.")
    intercept: Number = 0
    x: RowLaw = Field(default="normal", description="The covariates' law.")
    error: NumberLaw = Field(default="normal", description="The errors' law.")
    error_scale: Annotated[Any, Field(json_schema_extra={"type": "number"})] = Field(
        default=None, description="Multiplies each row's error: a formula in x1, x2, ..."
    )
    snr: Positive | None = Field(
        default=None, description="Rescales the errors so that var(x'beta) / var(error) is this."
    )


class LinearModel(Origin):
    schema = DesignSpec

    def __init__(
        self, section: DataSection, generate: Generate | None, files: Files, streams: Streams
    ) -> None:
        super().__init__(section, generate, files, streams)
        spec = self.spec
        self.n, self.d, self.intercept = spec["n"], spec["d"], float(spec.get("intercept", 0))
        self.x, self.error = build_law(spec["x"], self.d, files), build_law(spec["error"], None, files)
        self.slopes = Slopes(spec["beta"], self.d, files)
        self._slope_streams = streams.part("beta")
        # So that a change in how one part is drawn leaves the other as it was.
        self._error_streams = streams.part("error") if SHARED in spec else None
        self._is_scaled = "snr" in spec or "error_scale" in spec

    @classmethod
    def read(cls, given: DesignSpec, request: DataRequest, files: Files) -> tuple[Spec, Spec, dict[str, Any]]:
        n, d, names = _shape(given, files)
        spec: Spec = {
            "n": n,
            "d": d,
            "beta": read_slopes(given.beta, d, (*DATA, "beta"), files, (*DATA, "d")),
        }
        spec |= {"intercept": given.intercept} if given.intercept else {}
        spec |= {
            "error": read_law(given.error, None, (*DATA, "error"), files),
            "x": read_law(given.x, d, (*DATA, "x"), files),
        }
        if not math.isfinite(build_law(spec["x"], d, files).variance):
            raise Problem(
                (*DATA, "x"),
                "these covariates have no finite second moment, so model error is undefined. "
                "A t law needs df above 2; wilder rows can go under outliers.",
            )
        if given.error_scale is not None:
            spec["error_scale"] = _read_scale(given.error_scale, d)
        if given.snr is not None:
            spec["snr"] = given.snr
            _check_snr(spec, files)
        if outliers := read_outliers(given.outliers, n, d, files):
            spec["outliers"] = _with_own_model(outliers, spec)
        deciding = without_marks({key: value for key, value in spec.items() if key not in request.shared})
        features = (TRUTH,) if spec["beta"] else (TRUTH, NO_SIGNAL)
        return spec | given.counts(d), deciding, {"features": features, "names": names, "size": n * d}

    def draw(self, rng: Generator, replication: int) -> Dataset:
        return self._rows(
            rng, self._error_streams(replication) if self._error_streams else rng, replication, self.n
        )

    def draw_further(
        self, rng: Generator, replication: int, part: str, training: Callable[[], Dataset]
    ) -> Dataset:
        return self._rows(rng, rng.spawn(1)[0] if self._error_streams else rng, replication, self.spec[part])

    def _rows(self, for_x: Generator, for_errors: Generator, replication: int, n: int) -> Dataset:
        beta = self._beta(replication)
        X, clean_x = self.x.draw(for_x, n)
        y, clean = self._errors(for_errors, X, beta)
        y += self.slopes.times(X, beta)
        if self.intercept:
            y += self.intercept
        if clean_x is not None:
            clean = clean_x if clean is None else clean & clean_x
        return Dataset(X, y, beta, self.x.second_moment, clean, self.intercept)

    def _beta(self, replication: int) -> Floats:
        fixed = self.slopes.fixed
        return self.slopes.draw(self._slope_streams(replication)) if fixed is None else fixed

    def _errors(self, rng: Generator, X: Floats, beta: Floats) -> tuple[Floats, Mask | None]:
        errors, clean = self.error.draw(rng, len(X))
        if self._is_scaled:
            errors *= _row_scales(self.spec.get("error_scale", 1), X) * self._snr_factor(beta)
        return errors, clean

    def _snr_factor(self, beta: Floats) -> float:
        if "snr" not in self.spec:
            return 1.0
        signal = (
            self.fixed_truth["signal_variance"] if beta is self.slopes.fixed else self.x.variance_of(beta)
        )
        return math.sqrt(signal / self.spec["snr"] / self._error_variance)

    @cached_property
    def _error_variance(self) -> float:
        return _error_variance(self.spec, self.files)

    def truth(self, data: Dataset) -> Values:
        return self.fixed_truth if data.beta is self.slopes.fixed else self._truth(data.beta)

    @cached_property
    def fixed_truth(self) -> Values:
        return self._truth(self._beta(0))

    def _truth(self, beta: Floats) -> Values:
        signal = self.x.variance_of(beta)
        null_error = signal + float(self.x.mean.dot(beta)) ** 2
        return {
            "beta": beta,
            "true_intercept": self.intercept,
            "null_error": null_error,
            "signal_variance": signal,
        }

    def second_moment(self, training: Callable[[], Dataset]) -> Any:
        return self.x.second_moment

    def own_errors(self, replication: int) -> OwnErrors:
        return lambda rng, X: self._errors(rng, X, self._beta(replication))[0]

    def describe(self) -> dict[str, str]:
        parts = {
            "Rows, n": number(self.n),
            "Columns, d": number(self.d),
            "Slopes, \N{GREEK SMALL LETTER BETA}": self.slopes.formula(),
            "Intercept": number(self.spec.get("intercept", 0)),
            "Covariates, x": self.x.formula(),
            "Errors, \N{GREEK SMALL LETTER EPSILON}": self.error.formula(),
        }
        if "error_scale" in self.spec:
            parts["Each error is multiplied by"] = Markup("<code>{}</code>").format(self.spec["error_scale"])
        if "snr" in self.spec:
            parts["Errors are rescaled to the signal-to-noise ratio"] = number(self.spec["snr"])
        return parts


def _shape(given: DesignSpec, files: Files) -> tuple[int, int, tuple[str, ...]]:
    """n, d and the variables' names, from whichever keys tell them."""
    n, d, names, x = given.n, given.d, tuple[str, ...](), given.x if isinstance(given.x, dict) else {}
    if "file" in x:
        matrix = files.read(validate(FileSpec, x, (*DATA, "x")), (*DATA, "x"))
        n, d, names = n or len(matrix.X), d or len(matrix.names), matrix.names
        if n > len(matrix.X):
            raise Problem((*DATA, "n"), f"{x['file']} has only {len(matrix.X):,} complete rows.")
    blocks = x.get("blocks") if isinstance(x.get("blocks"), list) else []
    sizes = [block.get("size") if isinstance(block, dict) else None for block in blocks or [None]]
    if d is None and all(type(size) is int for size in sizes):
        d = sum(sizes)  # type: ignore[arg-type]
    if n is None:
        raise Problem(DATA, "'n' is missing. Add it.")
    if d is None and is_pattern(given.beta):
        raise Problem((*DATA, "beta"), "these slopes do not say how many columns there are. Add d.")
    d = d or (len(given.beta) if isinstance(given.beta, list) else 1)
    if d <= 0:
        raise Problem((*DATA, "beta"), "there are no columns. List some slopes, or set d.")
    if d > limits.COLUMNS:
        raise Problem((*DATA, "d"), f"d is {d:,}, and the limit is {limits.COLUMNS:,} columns.")
    check_size(n, d, "n")
    return n, d, names


def _with_own_model(outliers: Spec, spec: Spec) -> Spec:
    """A rival model is written out in full where it can be, so that leaving out a key changes no draw."""
    if not has_rival(outliers):
        return outliers
    own = {"beta": spec["beta"]} if isinstance(spec["beta"], list) else {}
    own |= {"intercept": spec["intercept"]} if "intercept" in spec else {}
    own |= {} if spec.keys() & {"snr", "error_scale"} else {"error": spec["error"]}
    return {
        key: value
        for key, value in (own | outliers).items()
        if (key, value) != ("intercept", 0) or not own.keys() - {"intercept"}
    }


def _read_scale(given: Any, d: int) -> Any:
    place = (*DATA, "error_scale")
    if (text := formula_text(given)) is None:
        return validate(RootModel[Positive], given, place).root
    try:
        refuse_unfilled(
            given, lambda name: (match := _COVARIATE.fullmatch(name)) and int(match[1]) <= d, ["x1"]
        )
    except ValueError as error:
        raise Problem(place, f"{error} Here d is {d}.") from None
    return text


@lru_cache(maxsize=64)
def _columns_in(text: str) -> dict[str, int]:
    return {name: int(name[1:]) - 1 for name in names_in(text)}


def _row_scales(scale: Any, X: Floats) -> Any:
    if not isinstance(scale, str):
        return scale
    scales = evaluate(scale, {name: X[:, column] for name, column in _columns_in(scale).items()})
    if not np.isfinite(scales).all():
        raise BadReturn(f"error_scale, {scale}, is not finite in some row")
    return scales


def _check_snr(spec: Spec, files: Files) -> None:
    place = (*DATA, "snr")
    try:
        variance = _error_variance(spec, files)
    except BadReturn as error:
        raise Problem(place, str(error)) from None
    if not 0 < variance < math.inf:
        raise Problem(
            place,
            "snr needs errors with a variance that is positive, finite and not too erratic to simulate.",
        )
    slopes = Slopes(spec["beta"], spec["d"], files)
    if not build_law(spec["x"], spec["d"], files).variance_of(slopes.draw(stream("trial", 0))) > 0:
        raise Problem(
            place,
            "x'beta does not vary, so no errors give this ratio. Exclude this scenario, or give error its "
            "own sd.",
        )


def _error_variance(spec: Spec, files: Files) -> float:
    """With `error_scale`, and before `snr`."""
    error, scale = build_law(spec["error"], None, files), spec.get("error_scale", 1)
    first, second = (
        _scale_moments(scale, build_law(spec["x"], spec["d"], files))
        if isinstance(scale, str)
        else (scale, scale**2)
    )
    return second * error.variance + (second - first**2) * float(error.mean[0]) ** 2


@lru_cache(maxsize=16)
def _scale_moments(scale: str, x: Law) -> tuple[float, float]:
    """The mean and mean square of the scales, from one fixed sample. The latter is infinite if too noisy."""
    rows, rng = min(max(_SCALE_CELLS // (x.d or 1), 10**4), _SCALE_ROWS), stream("error_scale", 0)
    scales = np.concatenate(
        [np.broadcast_to(_row_scales(scale, x.draw(rng, rows // 100)[0]), rows // 100) for _ in range(100)]
    )
    squares = np.square(scales)
    is_precise = squares.std() <= _SCALE_PRECISION * squares.mean() * math.sqrt(len(squares))
    return float(scales.mean()), float(squares.mean()) if is_precise else math.inf


def stored_error_variance(spec: Spec, signal_variance: Floats) -> Any:
    """The variance of a row's error, for a design that has `snr` or no formula for `error_scale`."""
    return signal_variance / spec["snr"] if "snr" in spec else _error_variance(spec, Files())
