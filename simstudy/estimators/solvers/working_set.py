"""Lets a solver work on a few of many variables, and still reach the optimum over all of them."""

import numpy as np

from simstudy.estimators.compiling import Indices, Vector

FEW = 40  # variables, which are all worked on at once


def entrants(pull: Vector, thresholds: Vector, working: Indices) -> Indices:
    """The variables outside the working set whose pull most exceeds their threshold."""
    excess = pull - thresholds * (1 + 1e-10)
    excess[working] = 0
    violators = (excess > 0).nonzero()[0]
    return violators[np.argsort(-excess[violators])[: max(20, len(working) // 2)]]
