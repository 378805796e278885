"""The laws of `scipy.stats`, made to draw what their moments describe."""

import math
import warnings
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import RootModel
from scipy import stats

from simstudy.errors import suggestion, unknown
from simstudy.kinds.regression.files import Files
from simstudy.kinds.regression.laws.law import LAWS, Draws, Law
from simstudy.kinds.regression.notation import number
from simstudy.records import Floats
from simstudy.study.problems import Place, Problem, UnknownKey
from simstudy.study.validation import Number, validate

# scipy wraps these laws' draws into this range after it has applied `loc` and `scale`.
_CIRCLES = {
    "vonmises": (-math.pi, math.pi),
    "vonmises_line": (-math.pi, math.pi),
    "wrapcauchy": (0, 2 * math.pi),
}
_TAIL_PROBABILITIES = np.array([1e-4, 1e-8, 1e-12])

_Parameters = RootModel[dict[str, Number]]


class _Moments(NamedTuple):
    """The variance is infinite where there is none."""

    mean: float
    variance: float


class ScipyLaw(Law):
    """A law of `scipy.stats`. As covariates, its columns are independent."""

    def __init__(self, scipy_name: str, parameters: Any, d: int | None, files: Files) -> None:
        super().__init__(parameters, d, files)
        self.scipy_name = scipy_name
        self._sampler = _sampler(scipy_name, **parameters)

    def draw(self, rng: Generator, n: int) -> Draws:
        return Draws(self._sampler.draw(rng, (n, *self.shape)))

    @property
    def mean(self) -> Floats:
        return self._as_row(self._sampler.moments.mean)

    def covariance_times(self, vectors: Floats) -> Floats:
        return self._sampler.moments.variance * vectors

    def describe(self) -> str:
        parameters = ", ".join(f"{key} = {number(value)}" for key, value in self.parameters.items())
        text = f"scipy.stats.{self.scipy_name}({parameters})"
        if self.d:
            text += ", independently in each column"
        return text


def read_parameters(name: str, given: Any, place: Place) -> dict[str, float]:
    """Check that scipy.stats has a law of this name with these parameters, and return them.

    Args:
        name: The law's name.
        given: Its parameters, as the study file has them.
        place: Where it stands in the study file.
    """
    distributions = _distributions()
    if name not in distributions:
        hint = suggestion(name, [*LAWS, *distributions])
        fix = f"Use {', '.join(LAWS)} or a law of scipy.stats, written as in {{t: {{df: 3}}}}."
        raise Problem(place, f"there is no law '{name}'.{hint} {fix}")
    distribution = distributions[name]
    required = _shape_names(distribution)
    known = [*required, "loc"]
    if isinstance(distribution, stats.rv_continuous):
        known.append("scale")

    if not isinstance(given, dict):
        raise Problem(place, f"name the parameters, as in {name}: {{{known[0]}: {given}}}.")
    for key in given:
        if key not in known:
            raise UnknownKey((*place, key), unknown(f"parameter of {name} called", key, known))
    for key in required:
        if key not in given:
            raise Problem(place, f"'{key}' is missing. Add it.")
    parameters = validate(_Parameters, given, place).root
    if np.isnan(distribution.support(**parameters)).any():
        raise Problem(place, f"these values are out of range. See the documentation of scipy.stats.{name}.")
    if name in _CIRCLES and _leaves_circle(name, parameters):
        raise Problem(
            place,
            f"scipy wraps {name} around a circle, so with this loc and scale it would draw another law.",
        )
    return parameters


@cache
def _distributions() -> dict[str, Any]:
    kinds = stats.rv_continuous | stats.rv_discrete
    return {name: each for name, each in vars(stats).items() if isinstance(each, kinds)}


def _shape_names(distribution: Any) -> list[str]:
    return (distribution.shapes or "").replace(",", " ").split()


def _leaves_circle(name: str, parameters: dict[str, float]) -> bool:
    start, end = _CIRCLES[name]
    loc = parameters.get("loc", 0)
    scale = parameters.get("scale", 1)
    return loc + scale * start < start or loc + scale * end > end


class _Sampler:
    """Draws the standard law, then scales and shifts, since scipy would round a shifted discrete law."""

    def __init__(self, name: str, /, **parameters: float) -> None:
        self.distribution = _distributions()[name]
        self.shapes = [np.asarray(parameters[key]) for key in _shape_names(self.distribution)]
        if name == "levy_stable":  # its location depends on its scale, so scipy must apply both
            self.frozen = self.distribution(**parameters)
            parameters = {}
        else:
            self.frozen = self.distribution(*self.shapes)
        self.loc = parameters.get("loc", 0)
        self.scale = parameters.get("scale", 1)
        self._may_skip_checks = self._draws_alike_without_checks()

    def draw(self, rng: Generator, size: tuple[int, ...]) -> Floats:
        if self._may_skip_checks and size[0]:
            values = self._draw_without_checks(rng, size)
        else:
            values = self.frozen.rvs(size, random_state=rng)
        return np.asarray(values, dtype=np.float64) * self.scale + self.loc

    def _draw_without_checks(self, rng: Generator, size: tuple[int, ...]) -> Any:
        """The sampler behind scipy's `rvs`, whose checks take half the time of a small replication."""
        return self.distribution._rvs(*self.shapes, size=size, random_state=rng)

    def _draws_alike_without_checks(self) -> bool:
        try:
            unchecked = self._draw_without_checks(np.random.default_rng(0), (2, 2))
        except Exception:  # the sampler is private, so it may change
            return False
        return np.array_equal(unchecked, self.frozen.rvs((2, 2), random_state=np.random.default_rng(0)))

    @cached_property
    def moments(self) -> _Moments:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            mean, variance = map(float, self.frozen.stats("mv"))
            if not variance >= 0 or self._tails_are_too_heavy(mean, variance):
                variance = math.inf
        return _Moments(mean * self.scale + self.loc, variance * self.scale**2)

    def _tails_are_too_heavy(self, mean: float, variance: float) -> bool:
        """scipy can give a variance where the integral diverges. Chebyshev's inequality shows it."""
        if not isinstance(self.distribution, stats.rv_continuous) or np.isfinite(self.frozen.support()).all():
            return False
        if type(self.distribution)._ppf is stats.rv_continuous._ppf:
            return False  # its quantiles have no closed form, and scipy's search fails so far out
        quantiles = np.array([self.frozen.ppf(_TAIL_PROBABILITIES), self.frozen.isf(_TAIL_PROBABILITIES)])
        least_variance = _TAIL_PROBABILITIES * (quantiles - mean) ** 2
        return bool((np.isfinite(quantiles) & (least_variance > 1.01 * variance)).any())


# Scenarios mostly share their laws. Building each only once halves the time to load a large grid.
_sampler = lru_cache(maxsize=256)(_Sampler)
