"""From the parameters `penalty`, `lam` and their like to a penalty and a factor for each coefficient."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.estimators.compiling import Vector
from simstudy.estimators.criteria import Criterion, Validation
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.penalties import L1, LOG, MCP, SCAD, Penalty
from simstudy.estimators.parameters import CRITERIA

CONCAVE = {"scad": SCAD, "mcp": MCP}


class Penalisation(NamedTuple):
    """The parameters with which a method is told how to penalise. The manual describes each.

    Attributes:
        penalty: The penalty's name.
        lam: Its strength, or the rule that chooses it.
        l1_ratio: The lasso's share of the elastic net.
        gamma: The adaptive lasso's exponent.
        folds: For cross-validation.
        validation: The user's pair (X, y), for tuning by validation.
    """

    penalty: str = "lasso"
    lam: str | float = 0.0
    l1_ratio: float = 0.5
    gamma: float = 1.0
    folds: int = 10
    validation: Validation = None

    @property
    def is_off(self) -> bool:
        return self.penalty == "none" or self.lam == 0

    @property
    def is_tuned(self) -> bool:
        """Whether lam is chosen along a path."""
        return self.lam in CRITERIA

    @property
    def is_adaptive(self) -> bool:
        return self.penalty == "adaptive_lasso"

    @property
    def l1_share(self) -> float:
        """The share of lam that falls on |b|. The rest falls on b^2 / 2."""
        if self.penalty == "elastic_net":
            return float(self.l1_ratio)
        return float(self.penalty != "ridge")

    def criterion(self) -> Criterion:
        """The one that `lam` names, for least squares."""
        return Criterion(str(self.lam), self.validation, int(self.folds))

    def check(self, groups: object = None) -> None:
        """Refuse an option that would be ignored."""
        if self.l1_ratio != 0.5 and self.penalty != "elastic_net":
            raise ValueError(
                f"l1_ratio belongs to the penalty elastic_net, but the penalty is {self.penalty}"
            )
        if self.gamma != 1 and not self.is_adaptive:
            raise ValueError(
                f"gamma belongs to the penalty adaptive_lasso, but the penalty is {self.penalty}"
            )
        if self.gamma != 1 and self.lam in ("auto", "log_n"):
            raise ValueError(f"gamma has no part in the rule lam={self.lam!r}. Give lam a number, or 'cv'")
        if groups is not None and self.lam != "auto" and self.penalty not in ("none", "ridge"):
            raise ValueError(
                f"columns can be selected in groups only where lam is auto, but it is {self.lam}"
            )

    def terms(self, design: Design, start: Vector, scale: float) -> tuple[Penalty, Vector]:
        """The penalty and each coefficient's factor. A lam that is yet to be tuned is given as 0.

        The adaptive lasso takes its factors from `start`, and keeps out the variables that are 0 there.
        """
        kind = CONCAVE.get(self.penalty, L1)
        factors = design.unit_factors()
        if self.lam == "log_n":
            n = len(design.y)
            return Penalty(LOG if self.is_adaptive else kind, math.log(n) / n), factors
        if self.is_adaptive:
            with np.errstate(divide="ignore", over="ignore"):
                factors[design.forced :] = (scale / np.abs(start[design.forced :])) ** self.gamma
        return Penalty(kind, 0.0 if self.is_tuned else float(self.lam)), factors

    def lam_at(self, evidence: float, n: int) -> float:
        """About the lam at which the penalty drops a variable with that squared z-value."""
        size = math.sqrt(evidence / n)
        return size ** (1 + self.gamma) if self.is_adaptive else size
