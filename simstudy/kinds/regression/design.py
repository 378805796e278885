"""The built-in design: a linear, logistic or Poisson model with the linear predictor intercept + x'beta."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator, Field

from simstudy.estimators.families import FAMILIES, GAUSSIAN
from simstudy.kinds.regression.files import Files, FileSpec
from simstudy.kinds.regression.laws import Law, NumberLaw, RowLaw, Spec, build_law, read_law, without_marks
from simstudy.kinds.regression.laws.law import Draws, clean_in_both
from simstudy.kinds.regression.noise import Errors, check_snr, read_error_scale
from simstudy.kinds.regression.notation import BETA, number
from simstudy.kinds.regression.origin import (
    DATA,
    NO_SIGNAL,
    SAME_DRAWS,
    UNCENTRED,
    CheckedData,
    FamilyName,
    FurtherRows,
    Origin,
    check_size,
)
from simstudy.kinds.regression.outliers import OwnErrors, has_rival, read_outliers
from simstudy.kinds.regression.slopes import (
    ListedSlopes,
    SlopesForm,
    build_slopes,
    check_length,
    is_pattern,
    read_slopes,
)
from simstudy.records import Dataset, Floats
from simstudy.records.batch import Values
from simstudy.records.streams import Streams, stream
from simstudy.study import limits
from simstudy.study.kinds import Generate
from simstudy.study.model import TRUTH, DataRequest, DataSection
from simstudy.study.problems import Problem
from simstudy.study.validation import Number, Positive, PositiveCount, as_list, validate

_Fixable = Literal["x", "beta"]
_Fixed = Annotated[
    tuple[_Fixable, ...], BeforeValidator(as_list, json_schema_input_type=_Fixable | list[_Fixable] | None)
]


class DesignSpec(FurtherRows):
    """A model with the linear predictor intercept + x'beta."""

    n: PositiveCount | None = Field(default=None, description="Rows.")
    beta: SlopesForm = Field(description="The true slopes.")
    d: PositiveCount | None = Field(default=None, description="Columns; pads `beta` with zeros.")
    intercept: Number = 0
    family: FamilyName = "gaussian"
    x: RowLaw = Field(default="normal", description="The covariates' law.")
    error: NumberLaw = Field(default=None, description="The errors' law; normal by default.")
    error_scale: Annotated[Any, Field(json_schema_extra={"type": "number"})] = Field(
        default=None, description="Multiplies each row's error: a formula in x1, x2, ..."
    )
    snr: Positive | None = Field(
        default=None, description="Rescales the errors so that var(x'beta) / var(error) is this."
    )
    fixed: _Fixed | None = Field(
        default=None, description="What is drawn once for each scenario, and not anew in each replication."
    )


class LinearModel(Origin):
    """Rows from the laws that the data section names."""

    schema = DesignSpec

    def __init__(
        self, section: DataSection, generate: Generate | None, files: Files, streams: Streams
    ) -> None:
        super().__init__(section, generate, files, streams)
        self.n = self.spec["n"]
        self.d = self.spec["d"]
        self.intercept = float(self.spec.get("intercept", 0))
        self.x = build_law(self.spec["x"], self.d, files)
        self._slopes = build_slopes(self.spec["beta"], self.d, files)
        self._fixed = self.spec.get("fixed", ())
        self._slope_streams = streams.part("beta")
        self._response_streams = streams.part("error")

    @classmethod
    def read(cls, given: DesignSpec, request: DataRequest, files: Files) -> CheckedData:
        n, d, names = _read_shape(given, files)
        spec: Spec = {"n": n, "d": d, "beta": read_slopes(given.beta, d, (*DATA, "beta"), files)}
        if given.intercept:
            spec["intercept"] = given.intercept
        spec |= _read_response(given, d, files)
        spec["x"], covariates = _read_covariates(given.x, n, d, files)
        if "snr" in spec:
            check_snr(spec, files)
        fixed = set(given.fixed or ())
        if isinstance(spec["beta"], list):  # they are fixed anyway, so saying so changes no draw
            fixed.discard("beta")
        if fixed:
            spec["fixed"] = sorted(fixed)
        outliers = read_outliers(given.outliers, n, d, given.family, files)
        if has_rival(outliers):
            outliers = _with_own_model(outliers, spec)
        if outliers:
            spec["outliers"] = outliers

        deciding = without_marks({key: value for key, value in spec.items() if key not in request.shared})
        features = [TRUTH]
        if not spec["beta"]:
            features.append(NO_SIGNAL)
        if not np.allclose(covariates.mean, 0):
            features.append(UNCENTRED)
        return CheckedData(spec | given.counts(d), deciding, n * d, tuple(features), names)

    def draw(self, rng: Generator, replication: int) -> Dataset:
        if "x" in self._fixed:
            X, clean = self._fixed_covariates
            covariates = Draws(X.copy(), None if clean is None else clean.copy())
        else:
            covariates = self.x.draw(rng, self.n)
        if SAME_DRAWS in self.spec:  # so that a change in how x is drawn leaves the errors as they were
            rng = self._response_streams(replication)
        return self._with_response(covariates, rng, replication)

    def draw_further(
        self, rng: Generator, replication: int, part: str, training: Callable[[], Dataset]
    ) -> Dataset:
        covariates = self.x.draw(rng, self.spec[part])
        if SAME_DRAWS in self.spec:
            rng = rng.spawn(1)[0]
        return self._with_response(covariates, rng, replication)

    def _with_response(self, covariates: Draws, rng: Generator, replication: int) -> Dataset:
        X = covariates.values
        beta = self._beta(replication)
        signal = self._slopes.times(X, beta)
        if self.family == GAUSSIAN:
            errors = self._draw_errors(rng, X, beta)
            y = errors.values + signal + self.intercept
            clean = clean_in_both(covariates.clean, errors.clean)
        else:
            y = FAMILIES[self.family].draw(rng, signal + self.intercept)
            clean = covariates.clean
        return Dataset(X, y, beta, self.x.second_moment, clean, self.intercept, self.family)

    @cached_property
    def _fixed_covariates(self) -> Draws:
        return self.x.draw(stream(f"{self.streams.key} fixed x", 0), self.n)

    @cached_property
    def _fixed_beta(self) -> Floats | None:
        """The slopes, if every replication has the same."""
        if isinstance(self._slopes, ListedSlopes):
            return self._slopes.values
        if "beta" in self._fixed:
            return self._slopes.draw(stream(f"{self.streams.key} fixed beta", 0))
        return None

    def _beta(self, replication: int) -> Floats:
        if self._fixed_beta is not None:
            return self._fixed_beta
        return self._slopes.draw(self._slope_streams(replication))

    @cached_property
    def _errors(self) -> Errors:
        return Errors(self.spec, self.files)

    def _draw_errors(self, rng: Generator, X: Floats, beta: Floats) -> Draws:
        return self._errors.draw(rng, X, self._truth_of(beta)["signal_variance"])

    def own_errors(self, replication: int) -> OwnErrors:
        return lambda rng, X: self._draw_errors(rng, X, self._beta(replication)).values

    def truth(self, data: Dataset) -> Values:
        return self._truth_of(data.beta)

    def _truth_of(self, beta: Floats) -> Values:
        if self._fixed_beta is not None:
            return self.fixed_truth
        return self._compute_truth(beta)

    @cached_property
    def fixed_truth(self) -> Values:
        """The truth of a design whose slopes never vary."""
        return self._compute_truth(self._beta(0))

    def _compute_truth(self, beta: Floats) -> Values:
        signal_variance = self.x.variance_of(beta)
        signal_mean = float(self.x.mean.dot(beta))
        return {
            "beta": beta,
            "true_intercept": self.intercept,
            "null_error": signal_variance + signal_mean**2,
            "signal_variance": signal_variance,
        }

    def second_moment(self, training: Callable[[], Dataset]) -> Any:
        return self.x.second_moment

    def copies(self, replication: int) -> Any:
        return np.zeros(self.n - 1, dtype=bool)

    def describe(self) -> dict[str, str]:
        once = "; drawn once for each scenario"
        slopes = self._slopes.describe()
        if "beta" in self._fixed:
            slopes += once
        elif not isinstance(self._slopes, ListedSlopes):
            slopes += "; drawn anew in each replication"
        covariates = self.x.describe()
        if "x" in self._fixed:
            covariates += once
        parts = {
            "Rows, n": number(self.n),
            "Columns, d": number(self.d),
            f"Slopes, {BETA}": slopes,
            "Intercept": number(self.spec.get("intercept", 0)),
            "Covariates, x": covariates,
        }
        if self.family == GAUSSIAN:
            parts |= self._errors.describe()
        return parts


class _Shape(NamedTuple):
    n: int
    d: int
    names: tuple[str, ...]


def _read_shape(given: DesignSpec, files: Files) -> _Shape:
    """n, d and the variables' names, from whichever keys tell them."""
    n = given.n
    d = given.d or _columns_of_blocks(given.x)
    names: tuple[str, ...] = ()
    if isinstance(given.x, dict) and "file" in given.x:
        place = (*DATA, "x")
        matrix = files.read(validate(FileSpec, given.x, place), place)
        names = matrix.names
        n = n or len(matrix.X)
        d = d or len(names)
        if n > len(matrix.X):
            raise Problem((*DATA, "n"), f"{given.x['file']} has only {len(matrix.X):,} complete rows.")
    if n is None:
        raise Problem(DATA, "'n' is missing. Add it.")
    if d is None:
        d = _columns_of_slopes(given.beta)
    if d <= 0:
        raise Problem((*DATA, "beta"), "there are no columns. List some slopes, or set d.")
    if d > limits.COLUMNS:
        raise Problem((*DATA, "d"), f"d is {d:,}, and the limit is {limits.COLUMNS:,} columns.")
    check_size(n, d, "n")
    if isinstance(given.beta, list):
        check_length(given.beta, d, (*DATA, "d"))
    return _Shape(n, d, names)


def _columns_of_blocks(x: Any) -> int | None:
    """The sum of the blocks' sizes, if x is made of blocks and each has one."""
    if not isinstance(x, dict) or not isinstance(x.get("blocks"), list):
        return None
    total = 0
    for block in x["blocks"]:
        if not isinstance(block, dict) or type(block.get("size")) is not int:
            return None
        total += block["size"]
    return total or None


def _columns_of_slopes(beta: Any) -> int:
    if is_pattern(beta):
        raise Problem((*DATA, "beta"), "these slopes do not say how many columns there are. Add d.")
    if isinstance(beta, list):
        return len(beta)
    return 1  # `read_slopes` will say what is wrong with them


def _read_covariates(given: Any, n: int, d: int, files: Files) -> tuple[Spec, Law]:
    """The canonical form of their law, and the law itself."""
    place = (*DATA, "x")
    spec = read_law(given, d, place, files)
    files_in_blocks = [files.contents[block["file"]] for block in spec.get("blocks", ()) if "file" in block]
    if sum(len(matrix.X) == n for matrix in files_in_blocks) > 1:
        raise Problem(
            place,
            f"blocks must be independent, but each file of {n:,} rows is used in its own order, which pairs "
            "their rows. Put their columns in one file.",
        )
    law = build_law(spec, d, files)
    if not math.isfinite(law.variance):
        raise Problem(
            place,
            "these covariates have no finite second moment, so model error is undefined. "
            "A t law needs df above 2; wilder rows can go under outliers.",
        )
    return spec, law


def _read_response(given: DesignSpec, d: int, files: Files) -> Spec:
    """The keys that say how y is formed from the linear predictor."""
    if given.family != GAUSSIAN:
        for key in ("error", "error_scale", "snr"):
            if getattr(given, key) is not None:
                reason = f"a {given.family} response is drawn from its mean, and has no added error."
                raise Problem((*DATA, key), f"{key} belongs to a linear model: {reason} Remove this key.")
        return {"family": given.family}
    law = "normal" if given.error is None else given.error
    spec: Spec = {"error": read_law(law, None, (*DATA, "error"), files)}
    if given.error_scale is not None:
        spec["error_scale"] = read_error_scale(given.error_scale, d)
    if given.snr is not None:
        spec["snr"] = given.snr
    return spec


def _with_own_model(outliers: Spec, spec: Spec) -> Spec:
    """Fill in a rival model's omitted keys from the design, so that stating them changes no draw."""
    own: Spec = {}
    if isinstance(spec["beta"], list):
        own["beta"] = spec["beta"]
    if "intercept" in spec:
        own["intercept"] = spec["intercept"]
    if "error" in spec and not spec.keys() & {"snr", "error_scale"}:
        own["error"] = spec["error"]
    rival = own | outliers
    # The canonical form omits an intercept of 0, unless `has_rival` might then find no key of a rival model.
    if rival.get("intercept") == 0 and own.keys() & {"beta", "error"}:
        del rival["intercept"]
    return rival
