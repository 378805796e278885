"""Binary and count responses, each with its canonical link.

`eta` is the linear predictor, intercept + x'beta.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from simstudy.records import Floats, Mask

GAUSSIAN = "gaussian"
"""The family of the linear model, whatever the law of its errors. It has no entry in `FAMILIES`."""

BINOMIAL = "binomial"
POISSON = "poisson"


class Family(ABC):
    """The law of a response, given its linear predictor."""

    name: ClassVar[str]
    responses: ClassVar[str]
    """What a response may be, in words."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The inverse of the link."""

    @abstractmethod
    def link(self, mean: Floats) -> Floats:
        """The linear predictor with this mean. It is infinite at the edge of the range, and NaN beyond."""

    @abstractmethod
    def variance(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def residuals(self, y: Floats, eta: Floats) -> Floats:
        """y less its mean."""

    @abstractmethod
    def deviances(self, y: Floats, eta: Floats) -> Floats:
        """For each row, twice the log-likelihood by which it falls short of a perfect prediction."""

    @abstractmethod
    def draw(self, rng: Generator, eta: Floats) -> Floats: ...

    @abstractmethod
    def allows(self, y: Floats) -> Mask:
        """Which of these numbers can be a response."""


class Binomial(Family):
    """Logistic regression. The formulas keep their precision where a probability is nearly 0 or 1."""

    name = BINOMIAL
    responses = "0 or 1"

    def mean(self, eta: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -eta))

    def link(self, mean: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.log(mean) - np.log1p(-mean)

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta) * self.mean(-eta)

    def residuals(self, y: Floats, eta: Floats) -> Floats:
        signs = 2 * y - 1
        return signs * self.mean(-signs * eta)

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        signs = 2 * y - 1
        return 2 * np.logaddexp(0, -signs * eta)

    def draw(self, rng: Generator, eta: Floats) -> Floats:
        return (rng.random(len(eta)) < self.mean(eta)).astype(np.float64)

    def allows(self, y: Floats) -> Mask:
        return (y == 0) | (y == 1)


class Poisson(Family):
    """Log-linear regression of counts."""

    name = POISSON
    responses = "a count: 0, 1, 2 and so on"

    _LARGEST_MEAN = 1e15  # beyond it, a float cannot hold every count

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def link(self, mean: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.log(mean)

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta)

    def residuals(self, y: Floats, eta: Floats) -> Floats:
        return y - self.mean(eta)

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        with np.errstate(all="ignore"):
            y_log_ratio = np.where(y > 0, y * (np.log(y) - eta), 0)
            return 2 * (y_log_ratio - self.residuals(y, eta))

    def draw(self, rng: Generator, eta: Floats) -> Floats:
        means = self.mean(eta)
        if means.max(initial=0) > self._LARGEST_MEAN:
            raise ValueError(
                f"a row's mean count is exp({eta.max():.3g}), which is too large to draw. Use smaller slopes "
                "or covariates"
            )
        return rng.poisson(means).astype(np.float64)

    def allows(self, y: Floats) -> Mask:
        return np.isfinite(y) & (y >= 0) & (y == np.rint(y))


FAMILIES: dict[str, Family] = {BINOMIAL: Binomial(), POISSON: Poisson()}
