"""What generators, methods and measures hand to each other.

Stored functions from notebooks name these classes by this module, so they must stay here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass
class Fit:
    """What a regression method returns.

    Args:
        coef: One slope for each column. Exactly 0 means that the variable is not selected.
        intercept: The intercept.
        stderr: One standard error for each slope.
        outliers: One flag for each row, true where the method takes it for an outlier.
        converged: False if the method stopped before it had converged.
        extras: Anything else to keep, by name. The measure `extras.KEY` summarises one entry.
        predictions: Set by simstudy, where a measure is given the fit of a model that is not linear. These
            are its predictions of the test rows.
        df: The degrees of freedom of Student's t, for intervals and tests that are formed from `stderr`.
            Without it they use the normal law.
        selected: One flag for each column, for a method that selects variables. It may then omit `coef`.
    """

    coef: Floats = None  # type: ignore[assignment]  # only a method that gives `selected` leaves it out
    intercept: float = 0.0
    stderr: Floats | None = None
    outliers: Mask | None = None
    converged: bool = True
    extras: dict[str, Any] = field(default_factory=dict)
    predictions: Floats | None = None
    df: float | None = None
    selected: Mask | None = None


@dataclass
class Dataset:
    """What the generator of a regression returns.

    Args:
        X: The covariates, n by d.
        y: The n responses.
        beta: The d true slopes. None if the truth has none, so that only test rows can judge a fit.
        second_moment: E[xx'], which model error needs. It is a d-by-d matrix, a structure such as
            `{"ar1": 0.5}`, or a law of x as a study file writes it. Only a linear model must give it.
        clean: One flag for each row, true where it is not contaminated. None means that all are clean.
        intercept: The true intercept.
        family: "gaussian" for a linear model, whatever the law of its errors. With "binomial" or "poisson",
            y follows the canonical link of intercept + x'beta.
    """

    X: Floats
    y: Floats
    beta: Any
    second_moment: Any = None
    clean: Mask | None = None
    intercept: float = 0.0
    family: str = "gaussian"


class Rows(NamedTuple):
    """Training, validation or test rows."""

    X: Floats
    y: Floats


@dataclass
class Truth:
    """What a measure, and the oracle, may know about the data set behind a regression fit.

    Attributes:
        beta: The true slopes.
        second_moment: E[xx']. It supports `@` on either side and `numpy.asarray`, and may never exist as a
            full matrix. None if a binomial or Poisson generator gives none.
        clean: One flag for each row, true where it is not contaminated.
        intercept: The true intercept.
        family: "gaussian", "binomial" or "poisson".
        unspoiled: Under `outliers: {cells}`, a method finds here the data set as it was before.
    """

    beta: Floats
    second_moment: Any
    clean: Mask
    intercept: float = 0.0
    family: str = "gaussian"
    unspoiled: Dataset | None = None


@dataclass
class Sample:
    """What the generator of a study of any estimator or test returns.

    Args:
        data: Whatever the methods take, such as a data frame.
        truth: The true value of each estimand by its name, or None where it has none.
    """

    data: Any
    truth: Mapping[str, float | None]


@dataclass
class Estimate:
    """What a method says of one estimand. Any part may be left out.

    An interval or a p-value that is left out is formed from `stderr` and `df`. One that is given is never
    replaced by another.

    Args:
        value: The estimate.
        stderr: Its standard error.
        lower: The lower end of the method's own interval.
        upper: The upper end. An interval with only one end is one-sided.
        p: The method's own p-value for the hypothesis that the estimand is 0.
        level: The level of the interval from `lower` to `upper`.
        df: The degrees of freedom of Student's t, for intervals and tests that are formed from `stderr`.
            Infinity stands for the normal law.
        converged: False if the method stopped before it had converged.
        extras: Anything else to keep, by name. The measure `extras.KEY` summarises one entry.
    """

    value: float | None = None
    stderr: float | None = None
    lower: float | None = None
    upper: float | None = None
    p: float | None = None
    level: float = 0.95
    df: float | None = None
    converged: bool = True
    extras: dict[str, Any] = field(default_factory=dict)
