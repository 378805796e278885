"""From the parameters `penalty` and `lam` to a penalty and a factor for each coefficient."""

import math

import numpy as np

from simstudy.estimators.compiling import Vector
from simstudy.estimators.design import Design
from simstudy.estimators.kernels.penalties import L1, LOG, MCP, SCAD, Penalty

_KINDS = {"adaptive_lasso": L1, "lasso": L1, "scad": SCAD, "mcp": MCP, "none": L1}


def is_unpenalised(design: Design, penalty: str, lam: str | float) -> bool:
    """Raises ValueError where only a penalty could make the fit unique."""
    unpenalised = penalty == "none" or lam == 0
    if unpenalised:
        require_enough_rows(design)
    return unpenalised


def require_enough_rows(design: Design) -> None:
    if len(design.Z) > len(design.y):
        raise ValueError(
            f"{len(design.y)} rows cannot determine {len(design.Z)} coefficients without a penalty"
        )


def penalty_of(
    design: Design, penalty: str, lam: str | float, start: Vector, scale: float
) -> tuple[Penalty, Vector]:
    """The adaptive lasso takes its factors from `start`, and keeps out the variables that are 0 there."""
    kind, factors = _KINDS[penalty], np.empty(len(start))
    factors.fill(1.0)  # np.ones takes three times as long, which shows in a small fit
    if lam == "log_n":
        lam = math.log(len(design.y)) / len(design.y)
        kind = LOG if penalty == "adaptive_lasso" else kind
    elif penalty == "adaptive_lasso":
        factors = np.divide(scale, np.abs(start), out=np.full(len(start), np.inf), where=start != 0)
    factors[: design.intercept] = 0
    return Penalty(kind, float(lam)), factors
