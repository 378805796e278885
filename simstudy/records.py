"""What generators, methods and measures hand to each other."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass
class Fit:
    """What a method returns.

    `stderr` has one entry per coefficient, and `outliers` one flag per row.
    """

    coef: Floats
    intercept: float = 0.0
    stderr: Floats | None = None
    outliers: Mask | None = None
    converged: bool = True
    extras: dict[str, Any] = field(default_factory=dict)


@dataclass
class Dataset:
    """What a data generator returns.

    `second_moment` is E[xx'] as a d-by-d matrix. `clean` flags the uncontaminated rows; None means all.
    """

    X: Floats
    y: Floats
    beta: Floats
    second_moment: Any
    clean: Mask | None = None
    intercept: float = 0.0


@dataclass
class Truth:
    """What a measure, and the oracle, may know about the data set behind a fit.

    `second_moment` supports `@` on either side and `numpy.asarray`, and may never exist as a full matrix.
    """

    beta: Floats
    second_moment: Any
    clean: Mask
    intercept: float = 0.0
