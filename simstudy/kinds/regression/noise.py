"""The errors of a built-in linear design: their law, `error_scale` and `snr`."""

import math
import re
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import RootModel

from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws import Spec, build_law
from simstudy.kinds.regression.laws.law import Draws
from simstudy.kinds.regression.notation import EPSILON, number
from simstudy.kinds.regression.origin import DATA
from simstudy.kinds.regression.slopes import build_slopes
from simstudy.plugins.returns import BadReturn
from simstudy.records import Floats
from simstudy.records.keys import content_key
from simstudy.records.streams import stream
from simstudy.study.formulas import evaluate, formula_text, names_in, refuse_unfilled
from simstudy.study.problems import Problem
from simstudy.study.validation import Positive, validate

_COVARIATE = re.compile(r"x([1-9][0-9]*)")

# The sample from which the moments of a formula for `error_scale` are estimated.
_SAMPLE_CELLS = 2 * 10**7
_FEWEST_SAMPLE_ROWS = 10**4
_MOST_SAMPLE_ROWS = 10**6
_SAMPLE_PIECES = 100
_LARGEST_RELATIVE_ERROR = 0.01

_scale_moments: dict[str, tuple[float, float]] = {}
"""Scenarios share these, since each sample takes up to a second to draw."""


class Errors:
    """Each error is drawn from the law, multiplied by `error_scale`, and then rescaled to `snr`.

    Args:
        spec: The design's canonical form.
        files: Its files.
    """

    def __init__(self, spec: Spec, files: Files) -> None:
        self._spec = spec
        self._files = files
        self._law = build_law(spec["error"], None, files)
        self._scale = spec.get("error_scale", 1)
        self._snr = spec.get("snr")

    def draw(self, rng: Generator, X: Floats, signal_variance: float) -> Draws:
        """An error for each row of X, where var(x'beta) is `signal_variance`."""
        errors, clean = self._law.draw(rng, len(X))
        if self._snr:
            errors *= self._row_scales(X) * math.sqrt(signal_variance / self._snr / self.variance_before_snr)
        elif self._scale != 1:
            errors *= self._row_scales(X)
        return Draws(errors, clean)

    def _row_scales(self, X: Floats) -> Any:
        if not isinstance(self._scale, str):
            return self._scale
        columns = {name: X[:, column] for name, column in _columns_in(self._scale).items()}
        scales = evaluate(self._scale, columns)
        if not np.isfinite(scales).all():
            raise BadReturn(f"error_scale, {self._scale}, is not finite in some row")
        return scales

    @cached_property
    def variance_before_snr(self) -> float:
        """The variance of the product of an error and its scale, which are independent."""
        if isinstance(self._scale, str):
            key = content_key(self._scale, self._spec["x"], self._spec["d"])
            if key not in _scale_moments:
                _scale_moments[key] = self._sample_scale_moments()
            mean, mean_square = _scale_moments[key]
        else:
            mean = self._scale
            mean_square = self._scale**2
        return mean_square * self._law.variance + (mean_square - mean**2) * float(self._law.mean[0]) ** 2

    def _sample_scale_moments(self) -> tuple[float, float]:
        """The mean and mean square of the scales, from one sample. The latter is infinite if too noisy."""
        d = self._spec["d"]
        x = build_law(self._spec["x"], d, self._files)
        rows = min(max(_SAMPLE_CELLS // d, _FEWEST_SAMPLE_ROWS), _MOST_SAMPLE_ROWS)
        rng = stream("error_scale", 0)
        scales = np.empty((_SAMPLE_PIECES, rows // _SAMPLE_PIECES))
        for piece in scales:
            piece[:] = self._row_scales(x.draw(rng, len(piece)).values)
        squares = np.square(scales)
        standard_error = squares.std() / math.sqrt(squares.size)
        if not standard_error <= _LARGEST_RELATIVE_ERROR * squares.mean():
            return float(scales.mean()), math.inf
        return float(scales.mean()), float(squares.mean())

    def describe(self) -> dict[str, str]:
        parts = {f"Errors, {EPSILON}": self._law.describe()}
        if "error_scale" in self._spec:
            parts["Each error is multiplied by"] = str(self._scale)
        if self._snr:
            parts["Errors are rescaled to the signal-to-noise ratio"] = number(self._snr)
        return parts


@lru_cache(maxsize=64)
def _columns_in(formula: str) -> dict[str, int]:
    return {name: int(name[1:]) - 1 for name in names_in(formula)}


def read_error_scale(given: Any, d: int) -> float | str:
    """A positive number, or the text of a formula in x1 to xd."""
    place = (*DATA, "error_scale")
    text = formula_text(given)
    if text is None:
        return validate(RootModel[Positive], given, place).root

    def is_covariate(name: str) -> bool:
        match = _COVARIATE.fullmatch(name)
        return match is not None and int(match[1]) <= d

    try:
        refuse_unfilled(given, is_covariate, ["x1"])
    except ValueError as error:
        raise Problem(place, f"{error} Here d is {d}.") from None
    return text


def check_snr(spec: Spec, files: Files) -> None:
    """Refuse a design whose errors cannot be rescaled to its `snr`."""
    place = (*DATA, "snr")
    try:
        variance = Errors(spec, files).variance_before_snr
    except BadReturn as error:
        raise Problem(place, str(error)) from None
    if not 0 < variance < math.inf:
        raise Problem(
            place,
            "snr needs errors with a variance that is positive, finite and not too erratic to simulate.",
        )
    beta = build_slopes(spec["beta"], spec["d"], files).draw(stream("trial", 0))
    if not build_law(spec["x"], spec["d"], files).variance_of(beta) > 0:
        fix = "Exclude this scenario, or give error its own sd."
        raise Problem(place, f"x'beta does not vary, so no errors give this ratio. {fix}")


def stored_error_variance(spec: Spec, signal_variance: Floats) -> Any:
    """The variance of a row's error, for a design that has `snr` or no formula for `error_scale`."""
    if "snr" in spec:
        return signal_variance / spec["snr"]
    return Errors(spec, Files()).variance_before_snr
