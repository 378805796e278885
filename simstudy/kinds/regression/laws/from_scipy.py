"""The laws of `scipy.stats`, made to draw what their moments describe, and quickly."""

import math
import warnings
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import RootModel
from scipy import stats

from simstudy.errors import suggestion, unknown
from simstudy.records import Floats
from simstudy.study.problems import Place, Problem, UnknownKey
from simstudy.study.validation import Number, validate

# scipy wraps these laws' draws into the standard circle after `loc` and `scale`.
_CIRCLES = {
    "vonmises": (-math.pi, math.pi),
    "vonmises_line": (-math.pi, math.pi),
    "wrapcauchy": (0, 2 * math.pi),
}
_TAILS = np.array([1e-4, 1e-8, 1e-12])


@cache
def _families() -> dict[str, Any]:
    kinds = stats.rv_continuous | stats.rv_discrete
    return {name: family for name, family in vars(stats).items() if isinstance(family, kinds)}


def _shapes(family: Any) -> list[str]:
    return family.shapes.replace(" ", "").split(",") if family.shapes else []


def read_parameters(name: str, given: Any, place: Place, own_laws: list[str]) -> dict[str, float]:
    if name not in _families():
        hint = suggestion(name, [*own_laws, *_families()])
        raise Problem(
            place, f"there is no law '{name}'.{hint} Use {', '.join(own_laws)} or a law of scipy.stats."
        )
    family = _families()[name]
    known = [*_shapes(family), "loc", *["scale"] * hasattr(family, "pdf")]
    if not isinstance(given, dict):
        raise Problem(place, f"name the parameters, as in {name}: {{{known[0]}: {given}}}.")
    for key in given.keys() - known:
        raise UnknownKey((*place, key), unknown(f"parameter of {name} called", key, known))
    if missing := [key for key in _shapes(family) if key not in given]:
        raise Problem(place, f"'{missing[0]}' is missing. Add it.")
    given = validate(RootModel[dict[str, Number]], given, place).root
    if np.isnan(family.support(**given)).any():
        raise Problem(place, f"these values are out of range. See the documentation of scipy.stats.{name}.")
    if name in _CIRCLES:
        low, high = (given.get("loc", 0) + given.get("scale", 1) * end for end in _CIRCLES[name])
        if low < _CIRCLES[name][0] or high > _CIRCLES[name][1]:
            raise Problem(
                place,
                f"scipy wraps {name} around a circle, so with this loc and scale it would draw another law.",
            )
    return given


class Standardised:
    """Draws the standard law, then scales and shifts, since scipy would round a shifted discrete law."""

    def __init__(self, name: str, parameters: dict[str, float]) -> None:
        self.family = _families()[name]
        self.loc, self.scale = parameters.get("loc", 0), parameters.get("scale", 1)
        self.shapes = [np.asarray(parameters[key]) for key in _shapes(self.family)]
        if name == "levy_stable":  # its place depends on its scale
            self.frozen, self.loc, self.scale = self.family(**parameters), 0, 1
        else:
            self.frozen = self.family(*self.shapes)
        self._is_direct = self._agrees_directly()

    def draw(self, rng: Generator, size: tuple[int, ...]) -> Floats:
        values = (
            self._direct(rng, size)
            if self._is_direct and size[0]
            else self.frozen.rvs(size, random_state=rng)
        )
        return np.asarray(values, dtype=np.float64) * self.scale + self.loc

    def _direct(self, rng: Generator, size: tuple[int, ...]) -> Any:
        """The sampler behind scipy's `rvs`, without the 40 microseconds of checks that come before it."""
        return self.family._rvs(*self.shapes, size=size, random_state=rng)

    def _agrees_directly(self) -> bool:
        try:
            direct = self._direct(np.random.default_rng(0), (2, 2))
        except Exception:
            return False
        return np.array_equal(direct, self.frozen.rvs((2, 2), random_state=np.random.default_rng(0)))

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and the variance, which is infinite where there is none.

        scipy's formulas can give a number where the integral diverges. Chebyshev's inequality exposes that.
        """
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            mean, variance = map(float, self.frozen.stats("mv"))
            if hasattr(self.family, "pdf") and not np.isfinite(self.frozen.support()).all() and variance >= 0:
                tails = np.array([self._quantiles(each) for each in (self.frozen.ppf, self.frozen.isf)])
                variance = math.inf if (_TAILS * (tails - mean) ** 2 > 1.01 * variance).any() else variance
        return mean * self.scale + self.loc, variance * self.scale**2 if variance >= 0 else math.inf

    def _quantiles(self, function: Any) -> Floats:
        """NaN unless the family has a closed form for them: scipy's search is slow and fails so far out."""
        if type(self.family)._ppf is stats.rv_continuous._ppf:
            return np.full(len(_TAILS), np.nan)
        found = function(_TAILS)
        return np.where(np.isfinite(found), found, np.nan)
